//! Printing rows one at a time.

use std::io::{self, Write};

use collsim_base::{printable, read_by_name};
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::Value;
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};
use unicode_width::UnicodeWidthStr;

use crate::Content;
use crate::cell::{Cell, heading, inert};

const GAP: usize = 2;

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

impl<'a> Content<'a> {
    /// Structs or maps, printed as a [`Table`](crate::Table) without its `hidden` columns would be, but never held.
    /// The first row names the columns, so no other may have more.
    pub fn rows<I>(format: Format, hidden: &[&'a str], rows: impl Fn() -> I + Send + Sync + 'a) -> Self
    where
        I: Iterator<Item: Serialize>,
    {
        Self::named_by(1, format, hidden, rows)
    }

    /// The same where any row may bring columns of its own, which takes a further pass.
    pub fn ragged_rows<I>(format: Format, hidden: &[&'a str], rows: impl Fn() -> I + Send + Sync + 'a) -> Self
    where
        I: Iterator<Item: Serialize>,
    {
        Self::named_by(usize::MAX, format, hidden, rows)
    }

    /// The first so many rows name the columns.
    fn named_by<I>(first: usize, format: Format, hidden: &[&'a str], rows: impl Fn() -> I + Send + Sync + 'a) -> Self
    where
        I: Iterator<Item: Serialize>,
    {
        let hidden = hidden.to_vec();
        Self::new(move |out| {
            let mut known = serde_json::Map::new();
            for row in rows().take(first) {
                known.extend(serde_json::to_value(row)?.as_object_mut().map(std::mem::take).unwrap_or_default());
            }
            let names = Vec::from_iter(known.keys().map(String::as_str).filter(|name| !hidden.contains(name)));
            let cells = |row| cells(serde_json::to_value(row)?, &names, &hidden);
            print(format, &names, &|| Box::new(rows().map(cells)), out)
        })
    }
}

fn cells(row: Value, names: &[&str], hidden: &[&str]) -> io::Result<Vec<Cell>> {
    let Value::Object(fields) = row else { return Err(io::Error::other("a row is not a set of named fields")) };
    let mut cells = vec![Cell::Empty; names.len()];
    for (name, value) in fields.into_iter().filter(|(name, _)| !hidden.contains(&name.as_str())) {
        let unknown = || io::Error::other(format!("the table has no column `{name}`"));
        cells[names.iter().position(|it| *it == name).ok_or_else(unknown)?] = value.into();
    }
    Ok(cells)
}

type Rows<'a> = dyn Fn() -> Box<dyn Iterator<Item = io::Result<Vec<Cell>>> + 'a> + 'a;

/// Ends with a newline, unless there is nothing to print. Only [`Format::Table`] rounds.
pub(crate) fn print(format: Format, names: &[&str], rows: &Rows, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Json => json(names, rows, out),
        _ if names.is_empty() => Ok(()),
        Format::Table => aligned(names, rows, out),
        Format::Csv => csv(names, rows, out),
    }
}

/// It serializes as an object.
pub(crate) struct NamedCells<'a>(pub &'a [&'a str], pub Vec<Cell>);

impl Serialize for NamedCells<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(&self.1))
    }
}

fn json(names: &[&str], rows: &Rows, out: &mut dyn Write) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::pretty(&mut *out);
    let mut array = serializer.serialize_seq(None)?;
    for row in rows() {
        array.serialize_element(&NamedCells(names, row?))?;
    }
    array.end()?;
    writeln!(out)
}

fn csv(names: &[&str], rows: &Rows, out: &mut dyn Write) -> io::Result<()> {
    // The conversion that the csv crate offers would hide a closed pipe.
    let cause = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(names.iter().map(|name| inert(name))).map_err(cause)?;
    rows().try_for_each(|row| writer.write_record(row?.iter().map(Cell::for_csv)).map_err(cause))?;
    writer.flush()
}

/// Goes through the rows twice: to measure the columns, and to print them.
fn aligned(names: &[&str], rows: &Rows, out: &mut dyn Write) -> io::Result<()> {
    let headings = Vec::from_iter(names.iter().map(|name| printable(heading(name))));
    let mut columns = Vec::from_iter(headings.iter().map(|heading| (heading.width(), false)));
    for row in rows() {
        for ((cell, name), (width, is_numeric)) in row?.iter().zip(names).zip(&mut columns) {
            *width = cell.readable_in(name).width().max(*width);
            *is_numeric |= cell.number().is_some();
        }
    }
    let mut print_line = |texts: Vec<String>| {
        let mut line = String::new();
        for (text, &(width, is_numeric)) in texts.iter().zip(&columns) {
            let room = width.saturating_sub(text.width());
            let [before, after] = if is_numeric { [room, GAP] } else { [0, room + GAP] };
            line.extend([&" ".repeat(before), text, &" ".repeat(after)].map(String::as_str));
        }
        writeln!(out, "{}", line.trim_end())
    };
    print_line(headings)?;
    rows().try_for_each(|row| print_line(row?.iter().zip(names).map(|(cell, name)| cell.readable_in(name)).collect()))
}
