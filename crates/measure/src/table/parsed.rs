//! A table that has been cut into a header and records.

use csv::StringRecord;

use crate::input::{DataInput, excerpt};
use crate::table::header::{KnownColumn, TableHeader};
use crate::table::number::DecimalMark;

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
}
