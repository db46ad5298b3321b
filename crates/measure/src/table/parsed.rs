//! A table that has been cut into a header and records.

use csv::StringRecord;

use crate::input::{Input, excerpt};
use crate::table::header::{Column, Header};
use crate::table::number::DecimalMark;

pub struct Table<'a> {
    pub(super) input: &'a Input<'a>,
    pub(super) header: Header,
    pub(super) records: Vec<(usize, StringRecord)>,
    pub(super) decimal_mark: Option<DecimalMark>,
}

impl Table<'_> {
    pub fn header_line(&self) -> usize {
        self.header.line
    }

    pub fn has(&self, column: &Column) -> bool {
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
    pub fn unit(&self, column: &Column) -> Option<&'static str> {
        self.header.field(column)?.unit
    }
}
