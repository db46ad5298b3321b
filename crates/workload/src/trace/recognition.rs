//! Telling the format of a trace by how it starts.

use std::io::Read;

use collsim_base::{Error, Result, decoded};

use crate::trace::{TraceFormat, TraceInput};

impl<'a> TraceInput<'a> {
    /// The start of its text.
    fn start(&self) -> String {
        let mut text = String::new();
        _ = decoded(&self.head[..]).read_to_string(&mut text);
        text
    }

    /// `None` if it is no trace.
    pub fn recognised(&self) -> Option<TraceFormat> {
        let text = self.start();
        let object = text.trim_start().strip_prefix('{');
        let is_profile = |inside: &str| {
            ["\"traceEvents\"", "\"deviceProperties\"", "\"distributedInfo\""].iter().any(|key| inside.contains(key))
        };
        let is_groups = |inside: &str| {
            inside.contains('[')
                && inside.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || "\":,[]}".contains(c))
        };
        let is_binary = text.contains(|c: char| c.is_control() && !c.is_whitespace());
        match object {
            Some(inside) if is_profile(inside) => Some(TraceFormat::Profile),
            _ if is_binary && crate::trace::chakra::starts(&self.head) => Some(TraceFormat::Chakra),
            Some(inside) => is_groups(inside).then_some(TraceFormat::Groups),
            None if crate::trace::simai::starts(&text) => Some(TraceFormat::SimAi),
            None => crate::trace::goal::starts(&text).then_some(TraceFormat::Goal),
        }
    }

    /// Why it is refused, if it is a trace in a known format that cannot be replayed.
    pub fn refusal(&self) -> Option<Error> {
        let text = Some(self.start()).filter(|text| text.trim_start().starts_with(['{', '[']))?;
        let has = |word: &str| text.contains(&format!("\"{word}\""));
        let (what, hint) = match () {
            () if self.recognised().is_some() => return None,
            () if ["workload_graph", "COMP_NODE", "COMM_COLL_NODE", "COMM_SEND_NODE"].into_iter().any(has) => (
                "a Chakra trace in JSON form, which collsim does not read",
                "give the trace in Chakra's binary form, as files named NAME.RANK.et",
            ),
            () if has("schema") && has("nodes") => (
                "one of PyTorch's execution traces, which have no times",
                "give the profiler's JSON, or convert both to Chakra",
            ),
            () => return None,
        };
        Some(Error::new(format!("{} is {what}", self.name)).with_hint(hint))
    }

    pub fn format(&self) -> Result<TraceFormat> {
        let unknown = || {
            let what = if self.head.is_empty() { "empty" } else { "no trace that collsim reads" };
            Error::new(format!("{} is {what}", self.name))
                .with_hint("the formats are PyTorch's profiler JSON, Chakra, GOAL and SimAI's workloads")
        };
        self.recognised().ok_or_else(|| self.refusal().unwrap_or_else(unknown))
    }
}
