//! The traffic of an uneven all-to-all: N rows of N byte counts, as a spreadsheet or a script saves them.

use collsim_terms::{Error, Matrix, Result, Source};
use collsim_units::Bytes;

use crate::input::excerpt;
use crate::table::number::{DecimalMark, number_and_unit};

/// The first of these that the text has outside quotation marks parts its cells.
const DELIMITERS: [u8; 4] = *b"\t;, ";

struct Row {
    line: usize,
    cells: Vec<String>,
}

/// A heading above the columns, and one before each row, are passed over.
pub fn matrix(source: &Source) -> Result<Matrix> {
    let (delimiter, mut rows) = rows(source)?;
    let is_words = |cell: &String| !cell.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
    let headings = rows.iter().take_while(|row| row.cells.iter().all(is_words)).count();
    rows.drain(..headings);
    // Without headings of its own, pandas numbers the columns; and under an empty corner, the rows too.
    let is_numbered = |cells: &[String]| {
        [0, 1].iter().any(|&first| cells.iter().zip(first..).all(|(cell, n)| *cell == n.to_string()))
    };
    let has_corner = rows
        .first()
        .is_some_and(|row| is_words(&row.cells[0]) && is_numbered(&row.cells[1..]) && row.cells.len() == rows.len());
    if has_corner || rows.first().is_some_and(|row| row.cells.len() + 1 == rows.len() && is_numbered(&row.cells)) {
        rows.remove(0);
    }
    let is_labelled = |row: &Row| row.cells.len() == rows.len() + 1 && (headings > 0 || is_words(&row.cells[0]));
    if has_corner || rows.iter().all(is_labelled) {
        rows.iter_mut().for_each(|row| _ = row.cells.remove(0));
    }

    let ranks = rows.len();
    if ranks == 0 {
        return Err(Error::new(format!("{} holds no matrix", source.name)).with_hint("write N rows of N byte counts"));
    }
    let mark = DecimalMark::shown_by(rows.iter().flat_map(|row| &row.cells).map(String::as_str), delimiter);
    let mut cells = Vec::with_capacity(ranks * ranks);
    for (from, row) in rows.iter().enumerate() {
        let at = |to: usize, error: Error| {
            error
                .about(format!("row {}, column {} (from rank {from} to rank {to})", from + 1, to + 1))
                .at(source.line(row.line))
        };
        if row.cells.len() != ranks {
            let message = format!("the row has {} cells, and a matrix of {ranks} rows needs {ranks}", row.cells.len());
            return Err(at(row.cells.len().min(ranks), Error::new(message)));
        }
        for (to, cell) in row.cells.iter().enumerate() {
            cells.push(bytes(cell, mark).map_err(|error| at(to, error))?);
        }
    }
    Matrix::new(ranks as u32, |from, to| cells[from as usize * ranks + to as usize])
}

/// Those that hold anything, without the empty cells at their ends; and the delimiter.
fn rows(source: &Source) -> Result<(u8, Vec<Row>)> {
    let lines =
        source.text.lines().zip(1..).filter(|(text, _)| text.contains(char::is_alphanumeric) && !text.starts_with('#'));
    let last = lines.clone().last().map_or("", |(text, _)| text.trim());
    let is_used = |delimiter: &u8| last.split('"').step_by(2).any(|outside| outside.as_bytes().contains(delimiter));
    let (delimiter, mut rows) = (DELIMITERS.into_iter().find(is_used).unwrap_or(b','), Vec::new());
    for (text, line) in lines {
        let mut builder = csv::ReaderBuilder::new();
        let mut reader =
            builder.has_headers(false).trim(csv::Trim::All).delimiter(delimiter).from_reader(text.as_bytes());
        let record = reader.records().flatten().next().unwrap_or_default();
        let mut cells =
            Vec::from_iter(record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty()).map(String::from));
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        rows.push(Row { line, cells });
        // Headings may add one.
        Matrix::admit(rows.len().max(rows[rows.len() - 1].cells.len()) - 1)
            .map_err(|error| error.about(&source.name))?;
    }
    Ok((delimiter, rows))
}

fn bytes(cell: &str, mark: Option<DecimalMark>) -> Result<Bytes> {
    if let Ok(bytes) = cell.parse() {
        return Ok(Bytes(bytes));
    }
    if cell.is_empty() {
        return Err(Error::new("the cell is empty").with_hint("write 0 where nothing is sent"));
    }
    match number_and_unit(cell, mark)? {
        (number, _) if number.starts_with('-') => Err(Error::new(format!("`{}` is negative", excerpt(cell)))),
        (number, unit) => Ok(format!("{number} {unit}").trim().parse::<Bytes>()?),
    }
}
