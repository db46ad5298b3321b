use collsim_terms::{Error, Result, printable, read_by_name};
use collsim_units::Bytes;
use comfy_table::{CellAlignment, presets};
use serde::{Serialize, Serializer};
use serde_json::{Number, Value};
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::cell::{Cell, inert};

const SIZE: &str = "size_bytes";

/// How results are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
}

read_by_name!(Format as "format");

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
        let mut columns: Vec<_> = columns.iter().map(|&name| Column { name: name.into(), cells: Vec::new() }).collect();
        for (index, row) in rows.into_iter().enumerate() {
            let Ok(Value::Object(fields)) = serde_json::to_value(row) else {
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
        match format {
            Format::Json => json(self),
            _ if self.columns.is_empty() => String::new(),
            Format::Table => self.aligned(),
            // Rows of equal length, written to memory, cannot fail.
            Format::Csv => self.csv().unwrap_or_default(),
        }
    }

    fn row_count(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.len())
    }

    /// The cells as people read them.
    pub(crate) fn readable_rows(&self) -> impl Iterator<Item = Vec<String>> {
        (0..self.row_count()).map(|row| self.columns.iter().map(|column| column.readable(row)).collect())
    }

    fn aligned(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING);
        table.set_header(self.columns.iter().map(|column| printable(column.heading())));
        table.add_rows(self.readable_rows());
        for (shown, column) in table.column_iter_mut().zip(&self.columns) {
            shown.set_padding((0, 2));
            shown.set_cell_alignment(if column.is_numeric() { CellAlignment::Right } else { CellAlignment::Left });
        }
        table.trim_fmt() + "\n"
    }

    fn csv(&self) -> Option<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(self.columns.iter().map(|column| inert(&column.name))).ok()?;
        for row in 0..self.row_count() {
            writer.write_record(self.columns.iter().map(|column| column.cells[row].for_csv())).ok()?;
        }
        String::from_utf8(writer.into_inner().ok()?).ok()
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Row<'a>(&'a [Column], usize);
        impl Serialize for Row<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().map(|column| (&column.name, &column.cells[self.1])))
            }
        }
        serializer.collect_seq((0..self.row_count()).map(|row| Row(&self.columns, row)))
    }
}

impl Column {
    pub fn is_numeric(&self) -> bool {
        self.cells.iter().any(|cell| cell.number().is_some())
    }

    /// For people, who see sizes with their units.
    pub fn heading(&self) -> &str {
        if self.name == SIZE { "size" } else { &self.name }
    }

    fn readable(&self, row: usize) -> String {
        match self.cells[row].number().and_then(Number::as_u64) {
            Some(size) if self.name == SIZE => Bytes(size).to_string(),
            _ => self.cells[row].readable(),
        }
    }
}
