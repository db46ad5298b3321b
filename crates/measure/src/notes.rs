//! What a reader inferred or left out, with lines that share a cause told together.

use collsim_base::counted;
use indexmap::IndexMap;

const MOST_CAUSES: usize = 1_000;
const MOST_LINES: usize = 10;

/// By cause: its first lines, and how many it has in all.
#[derive(Default)]
pub struct Notes(IndexMap<String, (Vec<usize>, usize)>);

impl Notes {
    pub fn add(&mut self, line: usize, mut cause: String) {
        if self.0.len() >= MOST_CAUSES && !self.0.contains_key(&cause) {
            cause = "more was inferred or left out than can be listed".into();
        }
        let (lines, count) = self.0.entry(cause).or_default();
        *count += 1;
        if *count <= MOST_LINES {
            lines.push(line);
        }
    }

    /// Each as `file:line: cause`, in the order of their lines.
    pub fn texts(&self, file: &str) -> Vec<String> {
        let mut notes = Vec::from_iter(&self.0);
        notes.sort_by_key(|(_, (lines, _))| lines[0]);
        let texts = notes.into_iter().map(|(cause, (lines, count))| {
            let later = Vec::from_iter(lines[1..].iter().map(usize::to_string)).join(", ");
            let others = match *count {
                1 => String::new(),
                2..=MOST_LINES => format!(" (also at {later})"),
                count => format!(" (also at {later} and {})", counted(count - MOST_LINES, "more line")),
            };
            format!("{file}:{}: {cause}{others}", lines[0])
        });
        texts.collect()
    }
}
