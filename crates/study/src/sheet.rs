//! A study's rows as one table.

use std::sync::Arc;

use collsim_report::{Content, Format};
use indexmap::IndexSet;
use serde::{Serialize, Serializer};

use crate::outcome::{ERROR, Fields, StudyRow};

/// It is written row by row. It serializes as objects that each have every column.
pub struct Sheet<'a> {
    outcomes: &'a [StudyRow],
    columns: Vec<&'a str>,
}

impl<'a> Sheet<'a> {
    pub fn of(outcomes: &'a [StudyRow]) -> Self {
        // A failed row has only some of the columns.
        let whole = outcomes.iter().find(|outcome| outcome.text(ERROR).is_none());
        let kinds = outcomes.chunk_by(|a, b| Arc::ptr_eq(&a.columns, &b.columns)).map(|alike| &alike[0]);
        let columns = whole.into_iter().chain(kinds).flat_map(|outcome| outcome.columns.iter().map(String::as_str));
        Self { outcomes, columns: Vec::from_iter(IndexSet::<_>::from_iter(columns)) }
    }

    pub fn csv(self) -> Content<'a> {
        Content::new(move |out| Content::rows(Format::Csv, &[], || self.rows()).write_to(out))
    }

    fn rows(&self) -> impl Iterator<Item = Fields> {
        let field = |outcome: &StudyRow, column: &str| (column.into(), outcome.get(column).unwrap_or_default());
        self.outcomes.iter().map(move |outcome| self.columns.iter().map(|column| field(outcome, column)).collect())
    }
}

impl Serialize for Sheet<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows())
    }
}
