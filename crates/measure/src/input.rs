//! What every reader is given: clean text, the user's hints, and a place for notes.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::str::FromStr;

use collsim_base::{Assumption, Error, OptionName, Result, Source};
use indexmap::IndexMap;

use crate::notes::Notes;
use crate::{Hints, Run, Timings, limits};

const LEFT_OUT: &str = "left out";

/// A kind of file, which holds a `T`.
pub struct DataFormat<T> {
    pub name: &'static str,
    pub recognises: fn(&DataInput) -> bool,
    pub read: fn(&DataInput) -> Result<T>,
}

pub struct DataInput<'a> {
    /// The source's lines, without terminal codes, carriage returns or no-break spaces.
    pub text: String,
    pub hints: &'a Hints,
    /// Whether it was read as a table with headings.
    pub has_columns: Cell<bool>,
    source: &'a Source,
    notes: RefCell<Notes>,
    /// By their gists.
    assumptions: RefCell<IndexMap<String, Notes>>,
}

impl<'a> DataInput<'a> {
    pub fn new(source: &'a Source, hints: &'a Hints) -> Self {
        let mut text = String::with_capacity(source.text.len() + 1);
        let line_end = if source.text.contains('\n') { '\n' } else { '\r' };
        for line in source.text.split(line_end) {
            // Line by line, so that an unfinished code cannot swallow the rows after it.
            let pieces = anstream::adapter::strip_str(line.trim_end_matches('\r'));
            text.extend(pieces.flat_map(str::chars).map(|c| if matches!(c, '\r' | '\u{a0}') { ' ' } else { c }));
            text.push('\n');
        }
        Self {
            text,
            hints,
            has_columns: Cell::new(false),
            source,
            notes: RefCell::default(),
            assumptions: RefCell::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// Each line, trimmed, with its number.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines().map(str::trim))
    }

    pub fn too_long_line(&self) -> Option<usize> {
        self.lines().find(|(_, text)| text.len() as u64 > limits::LINE.0).map(|(line, _)| line)
    }

    pub fn note(&self, line: usize, cause: impl Display) {
        self.notes.borrow_mut().add(line, cause.to_string());
    }

    pub fn assume(&self, line: usize, gist: impl Display, cause: impl Display) {
        self.assumptions.borrow_mut().entry(gist.to_string()).or_default().add(line, cause.to_string());
    }

    pub fn leave_out(&self, line: usize, cause: impl Display) {
        self.note(line, format_args!("{LEFT_OUT}: {cause}"));
    }

    pub fn error(&self, line: usize, message: impl Into<String>) -> Error {
        self.locate(line, Error::new(message))
    }

    pub fn locate(&self, line: usize, error: Error) -> Error {
        error.at(self.source.line(line))
    }

    /// Notes each option that `run` contradicts.
    pub fn note_unused_hints(&self, run: &Run) {
        self.note_unused(run.line, OptionName::Collective, self.hints.collective, run.collective);
        self.note_unused(run.line, OptionName::Ranks, self.hints.ranks, run.ranks);
        self.note_unused(run.line, OptionName::Nodes, self.hints.nodes, run.nodes);
    }

    pub fn note_unused<T: PartialEq + Display>(
        &self,
        line: usize,
        option: OptionName,
        hint: Option<T>,
        shown: Option<T>,
    ) {
        if let (Some(hint), Some(shown)) = (hint, shown)
            && hint != shown
        {
            self.note(line, format_args!("the file shows {shown}, so `{option} {hint}` does not apply to it"));
        }
    }

    /// The runs of a log that have something to show, unless none has a result or a failure.
    pub fn timings(&self, mut runs: Vec<Run>) -> Result<Timings> {
        runs.retain(|run| !run.rows.is_empty() || run.has_failed() || run.stops_early);
        if runs.iter().all(|run| run.rows.is_empty() && !run.has_failed()) {
            let cause =
                self.notes().into_iter().rfind(|note| note.contains(LEFT_OUT)).unwrap_or("is it cut off?".into());
            return Err(Error::new(format!("{} has no results that collsim can use", self.name())).with_hint(cause));
        }
        Ok(Timings { runs })
    }

    pub fn assumptions(&self) -> Vec<Assumption> {
        let with_gist = |(gist, notes): (&String, &Notes)| {
            Vec::from_iter(notes.texts(self.name()).into_iter().map(|sentence| Assumption::new(gist, sentence)))
        };
        self.assumptions.borrow().iter().flat_map(with_gist).collect()
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.borrow().texts(self.name())
    }
}

/// The start of `text`, short enough for a message.
pub fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

/// The value that `text` gives the field called `name`.
pub fn parse_field<T: FromStr>(name: impl Display, text: &str) -> Result<T> {
    text.parse().map_err(|_| Error::new(format!("`{}` is not a valid {name}", excerpt(text))))
}
