//! Numbers with decimal commas and thousands separators.

use collsim_base::{Error, Result};

use crate::input::excerpt;

/// Group digits in every locale that uses them.
const SPACERS: [char; 4] = [' ', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark that a table's cells agree on, which settles those like `1,234`.
    pub fn shown_by<'a>(cells: impl Iterator<Item = &'a str>, delimiter: u8) -> Option<Self> {
        let numbers = cells.map(|cell| split_unit(cell).0).filter(|number| number.contains(['.', ',']));
        let mut shown = numbers.filter_map(|number| match (Self::Point.read(number), Self::Comma.read(number)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        });
        match shown.next() {
            Some(first) => shown.all(|mark| mark == first).then_some(first),
            None => (delimiter == b',').then_some(Self::Point),
        }
    }

    /// `number` as Rust reads it, if it is well formed with this mark.
    fn read(self, number: &str) -> Option<String> {
        let (mark, separator) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (whole, fraction) = number.split_once(mark).map_or((number, None), |(a, b)| (a, Some(b)));
        let groups: Vec<_> = whole.split(|c| c == separator || SPACERS.contains(&c)).collect();
        if let [first, rest @ ..] = groups.as_slice()
            && !rest.is_empty()
        {
            let first = first.trim_start_matches(['+', '-']);
            let is_thousand = |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
            if !(1..=3).contains(&first.len()) || first.starts_with('0') || !rest.iter().all(is_thousand) {
                return None;
            }
        }
        let plain = fraction.map_or_else(|| groups.concat(), |fraction| format!("{}.{fraction}", groups.concat()));
        plain.parse::<f64>().is_ok().then_some(plain)
    }
}

/// A cell's number, with a decimal point and no separators, and the unit after it.
pub fn number_and_unit(cell: &str, table_mark: Option<DecimalMark>) -> Result<(String, &str)> {
    let (number, unit) = split_unit(cell);
    let plain = match (DecimalMark::Point.read(number), DecimalMark::Comma.read(number), table_mark) {
        (None, None, _) => return Err(Error::new(format!("`{}` is not a number", excerpt(cell)))),
        (Some(point), Some(comma), None) if point != comma => {
            let hint = "write the table's numbers with one kind of decimal mark and no thousands separators, \
                        or save it with commas between the cells";
            return Err(Error::new(format!("`{number}` could be {point} or {comma}")).with_hint(hint));
        }
        (_, Some(plain), Some(DecimalMark::Comma)) | (Some(plain), _, _) | (None, Some(plain), _) => plain,
    };
    Ok((plain, unit))
}

fn split_unit(cell: &str) -> (&str, &str) {
    let (number, unit) = cell.split_at(cell.rfind(|c: char| c.is_ascii_digit() || c == '.').map_or(0, |at| at + 1));
    (number, unit.trim())
}
