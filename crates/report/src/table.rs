use collsim_base::{Error, Result};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::Content;
use crate::cell::Cell;
use crate::rows::{Format, NamedCells, print};

/// Indented JSON with a final newline. A value that JSON cannot hold gives `null`.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_else(|_| "null".into()) + "\n"
}

/// Rows under named columns. It serializes as an array of objects that each have every column.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub(crate) columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub name: String,
    cells: Vec<Cell>,
}

impl Table {
    /// From structs or maps. The columns are the fields of all rows, in order of first appearance.
    pub fn of(rows: impl IntoIterator<Item = impl Serialize>) -> Result<Self> {
        Self::with_columns(&[], rows)
    }

    /// Like [`Table::of`], but `columns` come first and are there even if no row has them.
    pub fn with_columns(columns: &[&str], rows: impl IntoIterator<Item = impl Serialize>) -> Result<Self> {
        Self::of_values(columns, &mut rows.into_iter().map(|row| serde_json::to_value(row).ok()))
    }

    fn of_values(columns: &[&str], rows: &mut dyn Iterator<Item = Option<Value>>) -> Result<Self> {
        let mut columns: Vec<_> = columns.iter().map(|&name| Column { name: name.into(), cells: Vec::new() }).collect();
        for (index, row) in rows.enumerate() {
            let Some(Value::Object(fields)) = row else {
                return Err(Error::new(format!("row {} of a table is not a set of named fields", index + 1)));
            };
            for (name, value) in fields {
                match columns.iter_mut().find(|column| column.name == name) {
                    Some(column) => column.cells.push(value.into()),
                    None => {
                        columns.push(Column { name, cells: [vec![Cell::Empty; index], vec![value.into()]].concat() })
                    }
                }
            }
            for column in &mut columns {
                column.cells.resize(index + 1, Cell::Empty);
            }
        }
        Ok(Self { columns })
    }

    #[must_use]
    pub fn without(mut self, columns: &[&str]) -> Self {
        self.columns.retain(|column| !columns.contains(&column.name.as_str()));
        self
    }

    /// Ends with a newline, unless there is nothing to print. Only [`Format::Table`] rounds.
    pub fn render(&self, format: Format) -> String {
        // Rows of equal length, written to memory, cannot fail.
        self.content(format).text().unwrap_or_default()
    }

    pub fn content(&self, format: Format) -> Content<'_> {
        Content::new(move |out| print(format, &self.names(), &|| Box::new(self.rows().map(Ok)), out))
    }

    fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    fn rows(&self) -> impl Iterator<Item = Vec<Cell>> {
        let count = self.columns.first().map_or(0, |column| column.cells.len());
        (0..count).map(|row| self.columns.iter().map(|column| column.cells[row].clone()).collect())
    }

    /// The cells as people read them.
    pub(crate) fn readable_rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.rows().map(|row| row.iter().zip(&self.columns).map(|(cell, it)| cell.readable_in(&it.name)).collect())
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let names = self.names();
        serializer.collect_seq(self.rows().map(|cells| NamedCells(&names, cells)))
    }
}

impl Column {
    pub fn is_numeric(&self) -> bool {
        self.cells.iter().any(|cell| cell.number().is_some())
    }
}
