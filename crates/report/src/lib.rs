//! Tables, plots, pages and traces. Everything here renders plain data.

mod cell;
mod file;
mod lanes;
mod page;
mod plot;
mod table;
mod text;
mod trace;

pub use file::{check_writable, remove_leftovers, write_atomically};
pub use page::{Block, KeyNumber, Page, Section};
pub use plot::{
    Axis, Bar, Chart, Figure, Image, Link, Network, Node, Panels, Plot, Scale, Series, Style, Timeline, WIDTH, Win,
    WinnerMap,
};
pub use table::{Format, Table, json};
pub use text::rounded;
pub use trace::{Slice, Trace};
