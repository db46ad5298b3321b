//! Delimited tables as people save them. The formats that are tables say which columns they want.

mod header;
pub(crate) mod number;
mod parsed;

use collsim_base::{Result, counted};
use csv::StringRecord;
use header::TableHeader;
pub use header::{KnownColumn, Schema};
pub(crate) use header::{reader, schema};
use number::DecimalMark;
pub use parsed::{ParsedTable, TableCell, TableRow};

use crate::input::{DataInput, excerpt};
use crate::limits;

impl Schema {
    pub fn recognises(&self, input: &DataInput) -> bool {
        self.header_line(input).is_some()
    }

    pub fn header_line(&self, input: &DataInput) -> Option<usize> {
        TableHeader::find(self, input).map(|header| header.line)
    }

    pub fn read<'a>(&self, input: &'a DataInput) -> Result<ParsedTable<'a>> {
        let header = TableHeader::find(self, input).ok_or_else(|| input.error(1, "the table has no header"))?;
        input.has_columns.set(true);
        header.check(self, input).map_err(|error| input.locate(header.line, error))?;
        for (line, _) in input.lines().take(header.line - 1).filter(|(_, text)| text.contains(char::is_alphanumeric)) {
            input.leave_out(line, "it is above the header");
        }
        let records = records(self, &header, input)?;
        if records.is_empty() {
            return Err(input.error(header.line, "the table has no rows below its header"));
        }
        let cells = records.iter().flat_map(|(_, record)| header.positions().filter_map(|at| record.get(at)));
        let decimal_mark = DecimalMark::shown_by(cells, header.delimiter);
        Ok(ParsedTable { input, header, records, decimal_mark })
    }
}

/// The data rows below the header, each with its line.
fn records(schema: &Schema, header: &TableHeader, input: &DataInput) -> Result<Vec<(usize, StringRecord)>> {
    let body = &input.text[header.end..];
    let mut records = Vec::new();
    for record in reader(body, header.delimiter).into_records() {
        let record = record.map_err(|cause| input.error(header.line, cause.to_string()))?;
        let Some(position) = record.position() else { continue };
        // The reader's position is that of the blank lines before a record.
        let blank_lines = body.bytes().skip(position.byte() as usize).take_while(|&byte| byte == b'\n').count();
        let line = header.line + position.line() as usize + blank_lines;
        if !record.as_slice().contains(char::is_alphanumeric) {
            continue;
        }
        if record.as_slice().contains('\n') {
            input.note(line, "a quotation mark makes the following lines part of this row");
        }
        if let Some(cause) = why_not_data(schema, header, &record) {
            input.leave_out(line, cause);
            continue;
        }
        if record.iter().skip(header.cells.len()).any(|cell| !cell.is_empty()) {
            let message =
                format!("the row has {} but the header has {}", counted(record.len(), "cell"), header.cells.len());
            return Err(input.error(line, message).with_hint("put a cell that holds the delimiter in double quotes"));
        }
        records.push((line, record));
        limits::rows(records.len()).map_err(|error| input.locate(line, error))?;
    }
    Ok(records)
}

fn why_not_data(schema: &Schema, header: &TableHeader, record: &StringRecord) -> Option<String> {
    const SUMMARIES: [&str; 6] = ["total", "totals", "sum", "average", "avg", "mean"];
    let has_no_value = |cell: &str| parsed::is_placeholder(cell) || cell.eq_ignore_ascii_case("none");
    let mut filled = record.iter().filter(|cell| !cell.is_empty());
    let first = filled.next()?;
    if record.get(0).is_some_and(|cell| cell.starts_with('#')) {
        return Some("it is a comment".into());
    }
    if record.iter().eq(&header.cells) {
        return Some("it repeats the header".into());
    }
    if SUMMARIES.iter().any(|word| word.eq_ignore_ascii_case(first)) {
        return Some("it sums up other rows".into());
    }
    if filled.next().is_none() && first.contains(' ') {
        return Some(format!("`{}` is not a row of the table", excerpt(first)));
    }
    let mut required = schema.required.iter().filter_map(|column| header.field(column));
    let empty = required.find(|field| record.get(field.position).is_some_and(has_no_value))?;
    Some(format!("it has no value under `{}`", header.title(empty)))
}
