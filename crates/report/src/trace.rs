//! Timelines in the Chrome trace format, which Perfetto opens.

use std::fmt::Write;

use collsim_base::{Counter, Slice};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::lanes::into_lanes;

pub(crate) const START: &str = r#"{"displayTimeUnit":"ns","traceEvents":["#;

/// Processes and threads are numbered in order of appearance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub slices: Vec<Slice>,
    pub counters: Vec<Counter>,
}

impl Trace {
    /// Viewers drop slices that overlap on a thread, so those go to further threads: `send`, `send (2)`, and so on.
    pub fn json(&self) -> String {
        let mut processes: IndexMap<&str, IndexMap<&str, Vec<&Slice>>> = IndexMap::new();
        for slice in &self.slices {
            processes.entry(&slice.process).or_default().entry(&slice.thread).or_default().push(slice);
        }
        self.counters.iter().for_each(|counter| _ = processes.entry(&counter.process).or_default());
        let (mut text, mut separator) = (String::from(START), "");
        let mut add = |event: Value| _ = write!(text, "{}\n{event}", std::mem::replace(&mut separator, ","));
        // A thread numbered like a process would be taken for its main thread.
        let mut tid = processes.len();
        for (pid, (process, threads)) in (1..).zip(processes) {
            add(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": process}}));
            for Counter { name, values, .. } in self.counters.iter().filter(|counter| counter.process == process) {
                for (time, value) in values {
                    add(json!({"ph": "C", "name": name, "pid": pid, "ts": time.us(), "args": {"value": value}}));
                }
            }
            for (thread, slices) in threads {
                for (number, lane) in (1..).zip(into_lanes(slices, |slice| (slice.start, slice.end))) {
                    tid += 1;
                    let name = if number == 1 { thread.into() } else { format!("{thread} ({number})") };
                    add(json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}}));
                    lane.iter().for_each(|slice| add(event(slice, pid, tid)));
                }
            }
        }
        text + "\n]}\n"
    }
}

fn event(slice: &Slice, pid: usize, tid: usize) -> Value {
    // Perfetto keeps nanoseconds. Rounding both ends before subtracting keeps neighbours from overlapping.
    let [start, end] = [slice.start, slice.end].map(|time| time.ps().saturating_add(500) / 1000);
    let [ts, dur] = [start, end.saturating_sub(start)].map(|ns| ns as f64 / 1e3);
    let mut event =
        json!({"ph": "X", "name": *slice.name, "cat": *slice.category, "pid": pid, "tid": tid, "ts": ts, "dur": dur});
    if let Some(bytes) = slice.bytes {
        event["args"] = json!({"bytes": bytes.0});
    }
    event
}
