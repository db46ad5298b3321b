//! The traffic of an uneven all-to-all: N rows of N byte counts, as a spreadsheet or a script saves them.

use std::collections::BTreeMap;

use collsim_base::{Bytes, Error, Matrix, Result, Source, counted};

use crate::Hints;
use crate::input::{DataInput, excerpt};
use crate::table::number::{DecimalMark, number_and_unit};
use crate::table::reader;

/// The first of these that the text has outside quotation marks parts its cells.
const DELIMITERS: [u8; 4] = *b"\t;, ";

struct Line {
    number: usize,
    cells: Vec<String>,
}

/// What stands round the numbers.
#[derive(Default)]
struct Headings {
    /// Titles, and the cell in the corner.
    titles: Vec<String>,
    columns: Vec<String>,
    rows: Vec<String>,
}

pub fn matrix(source: &Source) -> Result<Matrix> {
    let (delimiter, mut lines) = lines(source)?;
    let (headings, ranks) = (Headings::take_from(&mut lines), lines.len());
    if ranks == 0 {
        return Err(Error::new(format!("{} holds no matrix", source.name)).with_hint("write N rows of N byte counts"));
    }
    let mark = DecimalMark::shown_by(lines.iter().flat_map(|line| &line.cells).map(String::as_str), delimiter);
    let (unit, mut cells) = (headings.unit(), Vec::with_capacity(ranks * ranks));
    for (row, line) in lines.iter().enumerate() {
        let at = |column: usize, error: Error| {
            error.about(format!("row {}, column {}", row + 1, column + 1)).at(source.line(line.number))
        };
        if line.cells.len() != ranks {
            let message = format!(
                "the row has {}, and a matrix of {rows} needs {ranks}",
                counted(line.cells.len(), "cell"),
                rows = counted(ranks, "row")
            );
            return Err(at(line.cells.len().min(ranks), Error::new(message)));
        }
        for (column, cell) in line.cells.iter().enumerate() {
            cells.push(bytes(cell, mark, unit).map_err(|error| at(column, error))?);
        }
    }
    let [rows, columns] = headings.places(ranks);
    Matrix::new(ranks as u32, |from, to| cells[rows[from as usize] * ranks + columns[to as usize]])
        .map_err(|error| error.about(&source.name))
}

fn is_words(cell: &str) -> bool {
    !cell.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
}

/// Where each rank is among `labels` that differ only in a number, such as `rank 10`.
fn by_number(labels: &[String]) -> Option<Vec<usize>> {
    let is_digit = |c: char| c.is_ascii_digit();
    let stem = labels.first()?.replace(is_digit, "");
    let number = |label: &String| {
        label.trim_matches(|c| !is_digit(c)).parse::<u32>().ok().filter(|_| label.replace(is_digit, "") == stem)
    };
    let places = labels.iter().map(number).zip(0..).map(|(number, place)| Some((number?, place)));
    let places = places.collect::<Option<BTreeMap<_, _>>>()?;
    (places.len() == labels.len()).then(|| places.into_values().collect())
}

impl Headings {
    fn take_from(lines: &mut Vec<Line>) -> Self {
        let mut above = lines.iter().take_while(|line| line.cells.iter().all(|cell| is_words(cell))).count();
        // Without headings of its own, pandas numbers the columns, and perhaps the rows too.
        let is_numbering = |Line { cells, .. }: &Line| {
            let numbers = &cells[usize::from(is_words(&cells[0]))..];
            let ranks = by_number(numbers)
                .filter(|_| numbers.iter().all(|it| it.parse().is_ok_and(|it: usize| it <= numbers.len())));
            ranks.is_some() && numbers.len() + above + 1 == lines.len()
        };
        above += usize::from(lines.get(above).is_some_and(is_numbering));
        let mut titles = Vec::from_iter(lines.drain(..above).map(|line| line.cells));
        let ranks = lines.len();
        let mut columns = titles.pop_if(|last| last.len() >= ranks).unwrap_or_default();
        let corner = Vec::from_iter(columns.drain(..columns.len().saturating_sub(ranks)));
        let is_labelled =
            |line: &Line| line.cells.len() == ranks + 1 && (!columns.is_empty() || is_words(&line.cells[0]));
        let rows = match !corner.is_empty() || lines.iter().all(is_labelled) {
            true => lines.iter_mut().map(|line| line.cells.remove(0)).collect(),
            false => Vec::new(),
        };
        Self { titles: [titles.concat(), corner].concat(), columns, rows }
    }

    /// Of the cells that have none.
    fn unit(&self) -> &str {
        let mut words = self.titles.iter().flat_map(|title| title.split(|c: char| !c.is_alphabetic()));
        words
            .find(|word| word.len() > 1 && word.ends_with(['B', 'b']) && format!("1 {word}").parse::<Bytes>().is_ok())
            .unwrap_or("")
    }

    /// The row and the column of each rank: by the numbers in the labels, or else in the order of the columns.
    fn places(&self, ranks: usize) -> [Vec<usize>; 2] {
        let columns = by_number(&self.columns).unwrap_or_else(|| (0..ranks).collect());
        let row_of = BTreeMap::from_iter(self.rows.iter().zip(0..));
        let as_columns = columns.iter().map(|&column| row_of.get(self.columns.get(column)?).copied());
        let as_columns = as_columns.collect::<Option<Vec<_>>>().filter(|_| row_of.len() == ranks);
        [by_number(&self.rows).or(as_columns).unwrap_or_else(|| columns.clone()), columns]
    }
}

/// Those that hold anything, without the empty cells at their ends; and the delimiter.
fn lines(source: &Source) -> Result<(u8, Vec<Line>)> {
    if let Ok(rows) = serde_json::from_str::<Vec<Vec<serde_json::Number>>>(&source.text) {
        let line = |row: Vec<_>| Line { number: 1, cells: row.iter().map(ToString::to_string).collect() };
        Matrix::admit(rows.len()).map_err(|error| error.about(&source.name))?;
        return Ok((b',', rows.into_iter().map(line).collect()));
    }
    let clean = DataInput::new(source, &Hints::default()).text;
    let lines =
        clean.lines().zip(1..).filter(|(text, _)| text.contains(char::is_alphanumeric) && !text.starts_with('#'));
    let last = lines.clone().last().map_or("", |(text, _)| text.trim());
    let is_used = |delimiter: &u8| last.split('"').step_by(2).any(|outside| outside.as_bytes().contains(delimiter));
    let (delimiter, mut rows) = (DELIMITERS.into_iter().find(is_used).unwrap_or(b','), Vec::new());
    for (text, number) in lines {
        let record = reader(text, delimiter).records().flatten().next().unwrap_or_default();
        let mut cells =
            Vec::from_iter(record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty()).map(String::from));
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        rows.push(Line { number, cells });
        // Headings may add one.
        Matrix::admit(rows.len().max(rows[rows.len() - 1].cells.len()) - 1)
            .map_err(|error| error.about(&source.name))?;
    }
    Ok((delimiter, rows))
}

fn bytes(cell: &str, mark: Option<DecimalMark>, usual_unit: &str) -> Result<Bytes> {
    if let (Ok(bytes), "") = (cell.parse(), usual_unit) {
        return Ok(Bytes(bytes));
    }
    if cell.is_empty() {
        return Err(Error::new("the cell is empty").with_hint("write 0 where nothing is sent"));
    }
    match number_and_unit(cell, mark)? {
        (number, _) if number.starts_with('-') => Err(Error::new(format!("`{}` is negative", excerpt(cell)))),
        (number, "") => Ok(format!("{number} {usual_unit}").trim().parse::<Bytes>()?),
        (number, unit) => Ok(format!("{number} {unit}").trim().parse::<Bytes>()?),
    }
}
