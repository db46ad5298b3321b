//! Finds a table's header, and the columns and units that it names.

use collsim_base::{Error, OptionName, Result, unknown_name};
use csv::StringRecord;

use crate::input::{DataInput, excerpt};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// What a kind of table has in its header.
pub struct Schema {
    pub required: &'static [KnownColumn],
    pub optional: &'static [KnownColumn],
}

/// Declares a constant for each of a format's columns, and the `SCHEMA` of them all.
macro_rules! schema {
    (required { $($required:ident = $column:expr;)+ } optional { $($optional:ident = $other:expr;)* }) => {
        $(const $required: KnownColumn = $column;)+
        $(const $optional: KnownColumn = $other;)*
        const SCHEMA: Schema = Schema { required: &[$($required),+], optional: &[$($optional),*] };
    };
}
pub(crate) use schema;

/// How far down a header is looked for.
const TITLE_LINES: usize = 100;
const LONGEST_HEADER: usize = 1 << 14;
const MOST_COLUMNS: usize = 256;

/// A column that a format reads.
pub struct KnownColumn {
    /// The headings that it goes by, in lower case and without a unit. The first is its own.
    names: &'static [&'static str],
    /// The units that may follow a name.
    units: &'static [&'static str],
}

impl KnownColumn {
    pub const fn plain(names: &'static [&'static str]) -> Self {
        Self { names, units: &[] }
    }

    pub const fn time(names: &'static [&'static str]) -> Self {
        Self { names, units: &["ps", "ns", "us", "ms", "s", "nsec", "usec", "msec", "sec", "seconds"] }
    }

    pub const fn size(names: &'static [&'static str]) -> Self {
        Self { names, units: &["B", "byte", "bytes", "KiB", "MiB", "GiB", "kB", "MB", "GB"] }
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    /// If `heading` means this column: by which of its names, and with what unit.
    fn match_heading(&self, heading: &Heading) -> Option<(usize, Option<&'static str>)> {
        self.names.iter().enumerate().find_map(|(index, name)| {
            match name.split('_').try_fold(heading.key.as_str(), |rest, word| rest.strip_prefix(word))? {
                "" => Some((index, None)),
                // `times` is a plural, not a time in seconds.
                "s" if heading.is_one_word && !self.units.is_empty() => Some((index, None)),
                rest => self.units.iter().find(|unit| unit.eq_ignore_ascii_case(rest)).map(|unit| (index, Some(*unit))),
            }
        })
    }
}

struct Heading {
    key: String,
    is_one_word: bool,
}

impl Heading {
    fn new(text: &str) -> Self {
        Self { key: key(text), is_one_word: text.chars().all(char::is_alphabetic) }
    }
}

/// What is left of a heading without its case and punctuation. A letter that could not be decoded stays, since
/// without it `µs` would be seconds.
fn key(heading: &str) -> String {
    let counts = |c: &char| c.is_alphanumeric() || *c == char::REPLACEMENT_CHARACTER;
    let letters = heading.chars().flat_map(char::to_lowercase).filter(counts);
    letters.map(|c| if matches!(c, 'µ' | 'μ') { 'u' } else { c }).collect()
}

/// Where a column is in one table.
pub struct Field {
    column: &'static str,
    pub position: usize,
    pub unit: Option<&'static str>,
    /// Of several headings that mean one column, the lowest wins: the user's choice, then the order of its names.
    precedence: usize,
}

pub struct TableHeader {
    pub line: usize,
    /// The offset of the text after it.
    pub end: usize,
    pub delimiter: u8,
    pub cells: StringRecord,
    /// In order of precedence.
    fields: Vec<Field>,
}

impl TableHeader {
    /// The first line that, split at one of the delimiters, names all the required columns.
    pub fn find(schema: &Schema, input: &DataInput) -> Option<Self> {
        let mut end = 0;
        (1..=TITLE_LINES).zip(input.text.split_inclusive('\n')).find_map(|(line, text)| {
            end += text.len();
            let delimiters = DELIMITERS.into_iter().filter(|delimiter| text.as_bytes().contains(delimiter));
            let is_candidate =
                text.len() <= LONGEST_HEADER && (!input.hints.columns.is_empty() || may_name(schema, text));
            delimiters.take_while(|_| is_candidate).find_map(|delimiter| {
                let cells =
                    reader(text, delimiter).into_records().next()?.ok().filter(|cells| cells.len() <= MOST_COLUMNS)?;
                let header = Self { line, end, delimiter, fields: fields(schema, &cells, input), cells };
                schema.required.iter().all(|column| header.field(column).is_some()).then_some(header)
            })
        })
    }

    pub fn field(&self, column: &KnownColumn) -> Option<&Field> {
        self.fields.iter().find(|field| field.column == column.name())
    }

    pub fn title(&self, field: &Field) -> &str {
        excerpt(self.cells.get(field.position).unwrap_or_default())
    }

    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().map(|field| field.position)
    }

    /// Refuses a header that leaves a choice open, and notes the choices that were made.
    pub fn check(&self, schema: &Schema, input: &DataInput) -> Result<()> {
        let columns = || schema.required.iter().chain(schema.optional);
        let option = OptionName::Column;
        for (name, heading) in &input.hints.columns {
            if !self.cells.iter().any(|cell| key(cell) == key(heading)) {
                input.note(self.line, format_args!("no column is headed `{heading}`, so `{option}` does not apply"));
            } else if columns().all(|column| column.match_heading(&Heading::new(name)).is_none()) {
                return Err(unknown_name(&format!("`{option}` name"), name, columns().map(KnownColumn::name)));
            }
        }
        for column in columns() {
            let mut fields = self.fields.iter().filter(|field| field.column == column.name());
            let Some(chosen) = fields.next() else { continue };
            let title = self.title(chosen);
            match fields.next() {
                Some(other) if other.precedence == chosen.precedence => {
                    let name = chosen.unit.map_or(column.name().into(), |unit| format!("{}_{unit}", column.name()));
                    let message = format!("both `{title}` and `{}` could be the {}", self.title(other), column.name());
                    return Err(
                        Error::new(message).with_hint(format!("rename one, or pass `{option} '{name}={title}'`"))
                    );
                }
                Some(other) if chosen.precedence > 0 => {
                    input.note(self.line, format_args!("`{title}` is read, not `{}`", self.title(other)));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// A quick look at a whole line, since splitting it is slow.
fn may_name(schema: &Schema, line: &str) -> bool {
    let line = key(line);
    schema.required.iter().all(|column| column.names.iter().any(|name| line.contains(&key(name))))
}

fn fields(schema: &Schema, cells: &StringRecord, input: &DataInput) -> Vec<Field> {
    let field = |(position, cell): (usize, &str)| {
        let renamed = input.hints.columns.iter().find(|(_, heading)| key(heading) == key(cell));
        let heading = Heading::new(renamed.map_or(cell, |(name, _)| name));
        schema.required.iter().chain(schema.optional).find_map(|column| {
            let (index, unit) = column.match_heading(&heading)?;
            let precedence = if renamed.is_some() { 0 } else { index + 1 };
            Some(Field { column: column.name(), position, unit, precedence })
        })
    };
    let mut fields: Vec<_> = cells.iter().enumerate().filter_map(field).collect();
    fields.sort_by_key(|field| field.precedence);
    fields
}

pub fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter).from_reader(text.as_bytes())
}
