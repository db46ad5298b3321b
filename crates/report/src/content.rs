//! What is printed or saved.

use std::io::{self, BufWriter, Write};

use collsim_base::{Error, Result};
use serde::Serialize;

type Maker<'a> = dyn Fn(&mut dyn Write) -> io::Result<()> + Send + Sync + 'a;

/// Bytes that may be made only as they are written, so that a million rows never stand in memory as text.
pub struct Content<'a>(Box<Maker<'a>>);

impl<'a> Content<'a> {
    pub fn new(make: impl Fn(&mut dyn Write) -> io::Result<()> + Send + Sync + 'a) -> Self {
        Self(Box::new(make))
    }

    /// Indented, with a final newline. `null` gives nothing.
    pub fn json(value: &'a (impl Serialize + Sync)) -> Self {
        Self::new(move |out| {
            let mut start = [0; 4];
            if serde_json::to_writer(&mut start[..], value).is_ok() && start == *b"null" {
                return Ok(());
            }
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        })
    }

    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        self.0(&mut out).and_then(|()| out.flush())
    }

    pub fn text(&self) -> Result<String> {
        let mut bytes = Vec::new();
        let text = self.0(&mut bytes).and_then(|()| String::from_utf8(bytes).map_err(io::Error::other));
        text.map_err(|cause| Error::new(format!("cannot print the result: {cause}")))
    }
}

impl From<Vec<u8>> for Content<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self::new(move |out| out.write_all(&bytes))
    }
}

impl From<String> for Content<'_> {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

/// One after another.
impl FromIterator<Self> for Content<'_> {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let parts = Vec::from_iter(parts);
        Self::new(move |out| parts.iter().try_for_each(|part| part.0(out)))
    }
}
