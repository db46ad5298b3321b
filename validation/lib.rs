//! The files of this folder, built into the library.

pub static FILES: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR");
