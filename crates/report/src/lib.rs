//! Tables, plots, pages and traces. Everything here renders or saves plain data.

mod cell;
mod content;
mod file;
mod kind;
mod lanes;
mod page;
mod plot;
mod rows;
mod table;
mod trace;
mod wiring;

pub use content::Content;
pub use file::{check_writable, destination, is_stream, remove_leftovers, save, write_stream};
pub use kind::{Members, OutputKind, has_columns, head, headings};
pub use page::{Block, KeyNumber, Page, Section};
pub use plot::{
    Arrangement, Axis, Bar, Chart, Figure, FrontPlot, Image, NetworkPlot, NodeMap, Panels, Plot, PlotDesign, PlotLink,
    PlotNode, Scale, Series, Style, Timeline, WIDTH, Win, WinnerMap,
};
pub use rows::Format;
pub use table::{Table, json};
pub use trace::Trace;
pub use wiring::{link_loads, topology};
