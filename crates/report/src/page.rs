//! A report as one HTML file that needs nothing else.

use collsim_base::{Error, Result};
use minijinja::{Environment, Value, context};
use serde::Serialize;

use crate::cell::heading_in_words;
use crate::plot::WIDTH;
use crate::{Plot, Table};

/// Each plot is laid out a second time at this width, since shrinking it would make its text too small.
const PHONE_WIDTH: f64 = 360.0;

/// All text is plain: none of it is read as markup.
#[derive(Default)]
pub struct Page {
    pub title: String,
    /// The answer, a paragraph each.
    pub conclusion: Vec<String>,
    pub key_numbers: Vec<KeyNumber>,
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct KeyNumber {
    /// With its unit.
    pub value: String,
    pub label: String,
}

pub struct Section {
    pub heading: String,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Paragraph(String),
    Plot {
        plot: Box<dyn Plot>,
        caption: String,
    },
    Table(Table),
    /// A figure for pairs of `names`, by row and column, and whether it is marked.
    Matrix {
        names: Vec<String>,
        cells: Vec<Vec<Option<(String, bool)>>>,
    },
    /// Preformatted text that stays folded until its name is clicked.
    Input {
        name: String,
        text: String,
    },
}

impl Page {
    pub fn html(&self) -> Result<String> {
        let sections = self.sections.iter().map(Section::fields).collect::<Result<Vec<_>>>()?;
        let Self { title, conclusion, key_numbers, .. } = self;
        // The name's extension turns escaping on.
        Environment::new()
            .render_named_str(
                "page.html",
                include_str!("page.html"),
                context! { title, conclusion, key_numbers, sections },
            )
            .map_err(|cause| Error::new(format!("cannot make the page: {cause}")))
    }
}

impl Section {
    pub fn new(heading: impl Into<String>, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { heading: heading.into(), blocks: blocks.into_iter().collect() }
    }

    fn fields(&self) -> Result<Value> {
        let blocks = self.blocks.iter().map(Block::fields).collect::<Result<Vec<_>>>()?;
        Ok(context! { heading => self.heading, blocks })
    }
}

impl Block {
    pub fn plot(plot: impl Plot + 'static, caption: impl Into<String>) -> Self {
        Self::Plot { plot: Box::new(plot), caption: caption.into() }
    }

    fn fields(&self) -> Result<Value> {
        Ok(match self {
            Self::Paragraph(text) => context! { kind => "paragraph", text },
            Self::Plot { plot, caption } => {
                let svg = |width| plot.draw(width).svg().map(Value::from_safe_string);
                context! { kind => "plot", caption, wide => svg(WIDTH)?, narrow => svg(PHONE_WIDTH)? }
            }
            Self::Table(table) => {
                let columns = table
                    .columns
                    .iter()
                    .map(|it| context! { name => heading_in_words(&it.name), numeric => it.is_numeric() });
                let (columns, rows) = (Value::from_iter(columns), Value::from_iter(table.readable_rows()));
                context! { kind => "table", columns, rows }
            }
            Self::Matrix { names, cells } => context! { kind => "matrix", names, cells },
            Self::Input { name, text } => context! { kind => "input", name, text },
        })
    }
}
