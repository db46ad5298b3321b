//! A table that has been cut into a header and rows, and its cells as typed values.

use std::str::FromStr;

use collsim_base::{Bytes, Error, Micros, OptionName, Result, Time};
use csv::StringRecord;

use super::header::{KnownColumn, TableHeader};
use super::number::{DecimalMark, number_and_unit};
use crate::input::{DataInput, excerpt};
use crate::limits;
use crate::timings::micros;

pub struct ParsedTable<'a> {
    pub(super) input: &'a DataInput<'a>,
    pub(super) header: TableHeader,
    pub(super) records: Vec<(usize, StringRecord)>,
    pub(super) decimal_mark: Option<DecimalMark>,
}

impl ParsedTable<'_> {
    pub fn header_line(&self) -> usize {
        self.header.line
    }

    pub fn has(&self, column: &KnownColumn) -> bool {
        self.header.field(column).is_some()
    }

    /// The first heading that no column reads, and that has one of the lower-case `words`.
    pub fn unread_heading_with(&self, words: &[&str]) -> Option<&str> {
        let unread =
            self.header.cells.iter().zip(0..).filter(|(_, at)| self.header.positions().all(|read| read != *at));
        let has_word =
            |heading: &&str| heading.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|it| words.contains(&it));
        unread.map(|(heading, _)| excerpt(heading)).find(has_word)
    }

    /// The unit in a column's heading.
    pub fn unit(&self, column: &KnownColumn) -> Option<&'static str> {
        self.header.field(column)?.unit
    }

    /// Converts every row, giving an error the line of its row.
    pub fn rows<T>(&self, mut convert: impl FnMut(&TableRow) -> Result<T>) -> Result<Vec<T>> {
        let rows = self.records.iter().map(|(line, record)| TableRow { table: self, line: *line, record });
        rows.map(|row| convert(&row).map_err(|error| self.input.locate(row.line, error))).collect()
    }
}

pub struct TableRow<'a> {
    table: &'a ParsedTable<'a>,
    record: &'a StringRecord,
    pub line: usize,
}

/// A cell that is not empty. Its errors name its column.
pub struct TableCell<'a> {
    pub text: &'a str,
    table: &'a ParsedTable<'a>,
    column: &'static str,
    title: &'a str,
    heading_unit: Option<&'static str>,
}

/// Programs that write tables have their own words for an empty cell.
pub(super) fn is_placeholder(cell: &str) -> bool {
    ["", "-", "n/a", "na", "#n/a", "null"].iter().any(|word| word.eq_ignore_ascii_case(cell))
}

impl TableRow<'_> {
    /// `None` also where the cell only says that it has no value.
    pub fn optional(&self, column: &KnownColumn) -> Option<TableCell<'_>> {
        self.cell(column).filter(|cell| !is_placeholder(cell.text) && !cell.text.eq_ignore_ascii_case("nan"))
    }

    fn cell(&self, column: &KnownColumn) -> Option<TableCell<'_>> {
        let field = self.table.header.field(column)?;
        // A quotation mark after a space is no quote to the CSV reader.
        let text = Some(self.record.get(field.position)?.trim_matches('"')).filter(|text| !text.is_empty())?;
        let title = self.table.header.title(field);
        Some(TableCell { text, table: self.table, column: column.name(), title, heading_unit: field.unit })
    }

    pub fn ends_before(&self, column: &KnownColumn) -> bool {
        self.table.header.field(column).is_some_and(|field| field.position >= self.record.len())
    }

    pub fn get(&self, column: &KnownColumn) -> Result<TableCell<'_>> {
        if !self.table.has(column) {
            let name = column.name();
            return Err(Error::new(format!("the row needs a column `{name}`, and the table has none"))
                .with_hint(format!("add it, or pass `{} '{name}=HEADING'`", OptionName::Column)));
        }
        let missing = || Error::new(format!("the row has no {}", column.name())).with_hint("is the file cut off?");
        self.cell(column).ok_or_else(missing)
    }
}

impl TableCell<'_> {
    pub fn name<T: FromStr<Err = Error>>(&self) -> Result<T> {
        self.text.parse()
    }

    pub fn whole(&self) -> Result<u64> {
        let (number, unit) = self.number_and_unit()?;
        let whole = number.parse::<f64>().ok().filter(|it| unit.is_empty() && *it >= 0.0 && it.fract() == 0.0);
        let whole = whole.ok_or_else(|| Error::new(format!("`{}` is not a whole number", excerpt(self.text))));
        self.titled(whole.map(|whole| whole as u64))
    }

    /// Without a unit.
    pub fn number(&self) -> Result<f64> {
        let (number, unit) = self.number_and_unit()?;
        let number = number.parse().ok().filter(|_| unit.is_empty());
        self.titled(number.ok_or_else(|| Error::new(format!("`{}` is not a number", excerpt(self.text)))))
    }

    /// A number of ranks, nodes or the like.
    pub fn count(&self) -> Result<u32> {
        limits::count(self.title, self.whole()?)
    }

    pub fn count_or_zero(&self) -> Result<u32> {
        if self.whole()? == 0 { Ok(0) } else { self.count() }
    }

    pub fn flag(&self) -> Result<bool> {
        match self.text.to_lowercase().as_str() {
            "true" | "yes" => Ok(true),
            "false" | "no" => Ok(false),
            _ => Ok(self.whole()? != 0),
        }
    }

    pub fn size(&self) -> Result<Bytes> {
        self.size_reading_units_as(|unit| unit)
    }

    /// As [`Self::size`], but memory tools write `MB` for MiB.
    pub fn memory(&self) -> Result<Bytes> {
        self.size_reading_units_as(|unit| unit.strip_suffix(['B', 'b']).unwrap_or(unit))
    }

    fn size_reading_units_as(&self, meant: fn(&str) -> &str) -> Result<Bytes> {
        let (number, unit) = self.number_and_unit()?;
        let unit = if unit.is_empty() { self.heading_unit.unwrap_or_default() } else { unit };
        self.titled(format!("{number} {}", meant(unit)).parse().map_err(Error::from).and_then(limits::size))
    }

    pub fn time(&self) -> Result<Micros> {
        self.titled(limits::time(self.time_in(None)?))
    }

    /// A time that may be zero, and is in microseconds unless the table says otherwise.
    pub fn micros(&self) -> Result<Micros> {
        self.titled(limits::time_or_zero(self.time_in(Some("us"))?))
    }

    fn time_in(&self, usual_unit: Option<&str>) -> Result<Micros> {
        let (number, unit) = self.number_and_unit()?;
        let Some(unit) = Some(unit).filter(|unit| !unit.is_empty()).or(self.heading_unit).or(usual_unit) else {
            let Self { column, title, .. } = self;
            let hint = format!("pass `{} '{column}_us={title}'`, or the same with ns, ms or s", OptionName::Column);
            return Err(Error::new(format!("column `{title}` has no unit")).with_hint(hint));
        };
        let symbol = unit.strip_suffix("econds").or(unit.strip_suffix("ec")).unwrap_or(unit);
        let unit = self.titled(format!("1 {symbol}").parse::<Time>().map_err(Error::from))?;
        Ok(micros(&number, unit.ps().ilog10() as i32 - 6))
    }

    fn number_and_unit(&self) -> Result<(String, &str)> {
        self.titled(number_and_unit(self.text, self.table.decimal_mark))
    }

    fn titled<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.about(format_args!("column `{}`", self.title)))
    }
}
