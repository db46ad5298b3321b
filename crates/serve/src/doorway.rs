//! How a browser is sent to the page. Every user of a machine can read a command line, so the token stays off it.

use std::io::{self, Write};

use tempfile::NamedTempFile;

/// A file that only its owner can read, and that forwards a browser. It is removed when it is dropped.
pub fn doorway(address: &str) -> io::Result<NamedTempFile> {
    let create = |folder| tempfile::Builder::new().prefix("collsim-page-").suffix(".html").tempfile_in(folder);
    // A browser in a sandbox, as Ubuntu's are, sees neither the temporary folder nor hidden ones.
    let at_home = std::env::home_dir().and_then(|home| create(home).ok());
    let mut file = at_home.map_or_else(|| create(std::env::temp_dir()), Ok)?;
    write!(
        file,
        r#"<!doctype html><meta http-equiv="refresh" content="0;url={address}"><a href="{address}">collsim</a>"#
    )?;
    Ok(file)
}
