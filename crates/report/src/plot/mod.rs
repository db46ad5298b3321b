//! A plot lays itself out as a [`Drawing`], which is then painted as SVG or PNG.

mod axis;
mod chart;
mod drawing;
mod font;
mod frame;
mod front;
mod labels;
mod legend;
mod network;
mod paint;
mod palette;
mod timeline;
mod winner_map;

use std::path::Path;

pub(crate) use axis::number;
pub use axis::{Axis, Scale};
pub use chart::{Chart, Panels, Series, Style};
use collsim_base::{Error, Result};
pub(crate) use drawing::Drawing;
pub use drawing::Hotspot;
pub use front::{FrontPlot, PlotDesign};
pub use network::{Arrangement, NetworkPlot, NodeMap, PlotLink, PlotNode};
pub(crate) use network::{PartKind, Stub, TreePart, TreeRow, TreeRows};
pub(crate) use paint::is_painted;
use serde::Serialize;
pub use timeline::{Bar, Timeline};
pub use winner_map::{Win, WinnerMap};

/// The width of a plot in CSS pixels. Its height follows from what it shows.
pub const WIDTH: f64 = 860.0;

/// A plot for a page that lets people point at its parts.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    pub title: String,
    pub svg: String,
    pub size: (u32, u32),
    pub hotspots: Vec<Hotspot>,
}

/// What all plots can do. The same data always gives the same bytes.
pub trait Plot {
    #[doc(hidden)]
    fn draw(&self, width: f64) -> Drawing;

    fn svg(&self) -> Result<String> {
        self.draw(WIDTH).svg()
    }

    fn figure(&self, width: f64) -> Result<Figure> {
        let drawing = self.draw(width);
        Ok(Figure { svg: drawing.svg()?, size: drawing.size(1.0), title: drawing.title, hotspots: drawing.hotspots })
    }

    fn png(&self) -> Result<Vec<u8>> {
        self.draw(WIDTH).png()
    }

    fn image(&self, format: Image) -> Result<Vec<u8>> {
        match format {
            Image::Svg => self.svg().map(String::into_bytes),
            Image::Png => self.png(),
        }
    }
}

/// One below the other.
impl Plot for Vec<Box<dyn Plot>> {
    fn draw(&self, width: f64) -> Drawing {
        let mut drawing = Drawing::titled("", width);
        self.iter().for_each(|plot| drawing.inset((0.0, drawing.height), plot.draw(width)));
        drawing
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    Svg,
    Png,
}

impl Image {
    /// As the extension of `path` says.
    pub fn for_path(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("svg") => Ok(Self::Svg),
            Some("png") => Ok(Self::Png),
            _ => Err(Error::new(format!("cannot tell which image format {} should have", path.display()))
                .with_hint("end its name with .svg or .png")),
        }
    }
}
