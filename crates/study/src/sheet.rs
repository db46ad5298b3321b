//! A study's rows as one table.

use std::sync::Arc;

use collsim_report::{Format, Table};
use collsim_terms::Result;
use indexmap::IndexSet;
use serde::{Serialize, Serializer};

use crate::outcome::{ERROR, Fields, Outcome};

/// It is written row by row. It serializes as objects that each have every column.
pub struct Sheet<'a> {
    outcomes: &'a [Outcome],
    columns: Vec<&'a str>,
}

impl<'a> Sheet<'a> {
    pub fn of(outcomes: &'a [Outcome]) -> Self {
        // A failed row has only some of the columns.
        let whole = outcomes.iter().find(|outcome| outcome.text(ERROR).is_none());
        let kinds = outcomes.chunk_by(|a, b| Arc::ptr_eq(&a.columns, &b.columns)).map(|alike| &alike[0]);
        let columns = whole.into_iter().chain(kinds).flat_map(|outcome| outcome.columns.iter().map(String::as_str));
        Self { outcomes, columns: Vec::from_iter(IndexSet::<_>::from_iter(columns)) }
    }

    pub fn csv(&self) -> Result<String> {
        let render = |rows: &[Outcome]| {
            Table::with_columns(&self.columns, rows.iter().map(Outcome::fields)).map(|table| table.render(Format::Csv))
        };
        let header: String = render(&[])?;
        let mut text = header.clone();
        for rows in self.outcomes.chunks(4096) {
            text += &render(rows)?[header.len()..];
        }
        Ok(text)
    }
}

impl Serialize for Sheet<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let row = |outcome: &Outcome| {
            Fields::from_iter(self.columns.iter().map(|&it| (it.into(), outcome.get(it).unwrap_or_default())))
        };
        serializer.collect_seq(self.outcomes.iter().map(row))
    }
}
