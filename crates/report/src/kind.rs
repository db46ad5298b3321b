//! Telling the files that collsim writes from those of others.
//!
//! They carry no mark for the purpose, so each is known by what every release has written in it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};

use crate::{plot, trace};

/// What an output is, and so what it may replace.
#[derive(Clone, Copy)]
pub struct OutputKind {
    /// Completes "that file is not".
    pub name: &'static str,
    pub is_own: fn(&Path) -> bool,
}

/// The files that a command may write to a folder: a regular expression for their paths within it, and their kind.
pub type Members = [(&'static str, OutputKind)];

impl OutputKind {
    pub const PLOT: Self = Self { name: "a plot that collsim drew", is_own: |path| plot::is_painted(&head(path)) };
    pub const TRACE: Self = Self {
        name: "a timeline that collsim wrote",
        is_own: |path| head(path).strip_prefix(trace::START.as_bytes()).is_some_and(|rest| rest.starts_with(b"\n")),
    };
    pub const PAGE: Self = Self {
        name: "a report that collsim wrote",
        is_own: |path| {
            let marks = ["default-src 'none'; style-src 'unsafe-inline'; img-src data:", r#"<dl class="numbers">"#];
            let head = head(path);
            marks.iter().all(|mark| String::from_utf8_lossy(&head).contains(mark))
        },
    };

    pub const fn table(is_own: fn(&Path) -> bool) -> Self {
        Self { name: "a table that this command wrote", is_own }
    }
}

/// The start of a file, or nothing if it cannot be read.
pub fn head(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    _ = File::open(path).and_then(|file| file.take(1 << 16).read_to_end(&mut head));
    head
}

/// The columns of a table as collsim writes it, in CSV or JSON.
pub fn headings(path: &Path) -> Vec<String> {
    let head = head(path);
    match head.strip_prefix(b"[\n") {
        Some(rows) => {
            let first = serde_json::Deserializer::from_slice(rows).into_iter::<Map<String, Value>>().next();
            first.into_iter().flatten().flatten().map(|(name, _)| name).collect()
        }
        None => csv::Reader::from_reader(&head[..]).headers().into_iter().flatten().map(String::from).collect(),
    }
}

/// Whether a table has all of the `columns`, which should be such that only collsim writes them together.
pub fn has_columns(path: &Path, columns: &[&str]) -> bool {
    let headings = headings(path);
    columns.iter().all(|column| headings.iter().any(|it| it == column))
}
