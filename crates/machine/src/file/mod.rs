//! System files: reading them with exact errors, changing them by key, and writing them.

mod base;
mod format_1;
mod read;
mod remarks;
mod setting;
mod system_file;
mod write;

pub use setting::Setting;
pub use system_file::SystemFile;
