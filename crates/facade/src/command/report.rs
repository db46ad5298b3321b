//! What all results can do.

use std::io;

use collsim_base::{Result, printable};
use collsim_report::{Content, Figure, Format, Table, WIDTH};
use serde::Serialize;

const ONLY_IN_JSON: &str = "level_bytes";

/// Nobody outside can name it, and so nobody can implement [`Report`].
pub trait Json {
    fn json(&self) -> Content<'_>;
}

impl<T: Serialize + Sync> Json for T {
    fn json(&self) -> Content<'_> {
        Content::json(self)
    }
}

/// The result of a command.
pub trait Report: Json + Send + Sync {
    /// What was asked for, in a sentence, which [`Format::Table`] begins with. `None` for a listing or a file.
    fn answer(&self) -> Option<String> {
        None
    }

    /// What follows the answer.
    #[doc(hidden)]
    fn text(&self) -> Result<Content<'_>>;

    #[doc(hidden)]
    fn csv(&self) -> Result<Content<'_>>;

    #[doc(hidden)]
    fn content(&self, format: Format) -> Result<Content<'_>> {
        match format {
            Format::Json => Ok(self.json()),
            Format::Csv => self.csv(),
            _ => {
                let answer = self.answer().map(|answer| format!("{}\n\n", printable(&answer)).into());
                Ok(answer.into_iter().chain([self.text()?]).collect())
            }
        }
    }

    /// As the command prints it. Empty where the result is only in files.
    fn render(&self, format: Format) -> Result<String> {
        self.content(format)?.text()
    }

    /// The same, row by row, for results whose text would fill the memory.
    fn print(&self, format: Format, out: &mut dyn io::Write) -> io::Result<()> {
        self.content(format).map_err(io::Error::other)?.write_to(out)
    }

    /// False if the error is too large, the schedule wrong or the log not shown to be healthy, or if a search finds no
    /// layout that fits, or no design that keeps the limits.
    fn is_yes(&self) -> bool {
        true
    }

    /// What the command exits with: 0 for yes, 1 for no, and 3 where it cannot tell.
    fn status(&self) -> u8 {
        u8::from(!self.is_yes())
    }

    /// Each as SVG.
    fn plots(&self) -> Result<Vec<String>> {
        Ok(self.figures(WIDTH)?.into_iter().map(|figure| figure.svg).collect())
    }

    #[doc(hidden)]
    fn figures(&self, _width: f64) -> Result<Vec<Figure>> {
        Ok(Vec::new())
    }
}

/// A result that is one table.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Rows {
    pub(crate) table: Table,
    /// The columns that the terminal's table leaves out, to stay readable.
    #[serde(skip)]
    pub(crate) details: &'static [&'static str],
}

impl Rows {
    pub(crate) fn of(rows: impl IntoIterator<Item = impl Serialize>) -> Result<Self> {
        Ok(Self { table: Table::of(rows)?, details: &[] })
    }
}

impl Report for Rows {
    fn text(&self) -> Result<Content<'_>> {
        Ok(self.table.clone().without(self.details).render(Format::Table).into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        Ok(self.table.content(Format::Csv))
    }
}

pub fn csv(rows: impl IntoIterator<Item = impl Serialize>) -> Result<Content<'static>> {
    Ok(Table::of(rows)?.without(&[ONLY_IN_JSON]).render(Format::Csv).into())
}

/// For the terminal, without the `details` columns.
pub fn aligned(rows: impl IntoIterator<Item = impl Serialize>, details: &[&str]) -> Result<String> {
    Ok(Table::of(rows)?.without(details).without(&[ONLY_IN_JSON]).render(Format::Table))
}
