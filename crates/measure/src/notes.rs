//! What a reader inferred or left out, with lines that share a cause told together.

use std::collections::HashMap;

const MOST_CAUSES: usize = 1_000;
const MOST_LINES: usize = 10;

#[derive(Default)]
pub struct Notes {
    notes: Vec<Note>,
    by_cause: HashMap<String, usize>,
}

struct Note {
    cause: String,
    first_lines: Vec<usize>,
    count: usize,
}

impl Notes {
    pub fn add(&mut self, line: usize, mut cause: String) {
        if self.notes.len() >= MOST_CAUSES && !self.by_cause.contains_key(&cause) {
            cause = "more was inferred or left out than can be listed".into();
        }
        let at = *self.by_cause.entry(cause).or_insert_with_key(|cause| {
            self.notes.push(Note { cause: cause.clone(), first_lines: Vec::new(), count: 0 });
            self.notes.len() - 1
        });
        let note = &mut self.notes[at];
        note.count += 1;
        if note.count <= MOST_LINES {
            note.first_lines.push(line);
        }
    }

    /// Each as `file:line: cause`, in the order of their lines.
    pub fn texts(&self, file: &str) -> Vec<String> {
        let mut notes: Vec<_> = self.notes.iter().collect();
        notes.sort_by_key(|note| note.first_lines.first());
        notes.into_iter().map(|note| note.text(file)).collect()
    }
}

impl Note {
    fn text(&self, file: &str) -> String {
        let lines: Vec<_> = self.first_lines.iter().map(usize::to_string).collect();
        let others = match self.count {
            1 => String::new(),
            2..=MOST_LINES => format!(" (also at {})", lines[1..].join(", ")),
            count => format!(" (also at {} and {} more lines)", lines[1..].join(", "), count - MOST_LINES),
        };
        format!("{file}:{}: {}{others}", lines[0], self.cause)
    }
}
