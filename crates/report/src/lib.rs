//! Tables, plots, pages and traces. Everything here renders plain data.

mod file;
mod plot;
mod table;
mod text;

pub use file::write_atomically;
pub use plot::{Axis, Chart, Panels, Plot, Scale, Series, Style};
pub use table::{Format, Table, json};
pub use text::{printable, rounded};
