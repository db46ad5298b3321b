use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Bytes, Error, Place, Result};

/// The text of an input, with the name that errors call it by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// The largest input that is read.
    pub const LIMIT: Bytes = Bytes::mib(256);

    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::decode("standard input", std::io::stdin());
        }
        let name = path.display().to_string();
        let file = std::fs::File::open(path).map_err(Error::cannot("read", &name))?;
        Self::decode(&name, file)
    }

    pub fn decode(name: &str, input: impl Read) -> Result<Self> {
        let mut input = input.take(Self::LIMIT.0 + 1);
        let mut text = String::new();
        decoded(&mut input).read_to_string(&mut text).map_err(Error::cannot("read", name))?;
        if input.limit() == 0 {
            return Err(Error::too_large(format!("{name} is larger than the limit of {}", Self::LIMIT)));
        }
        if text.contains('\0') {
            return Err(Error::new(format!("{name} is not a text file")).with_hint("save it as UTF-8 text"));
        }
        Ok(Self::new(name, text))
    }

    /// Line `line`, counted from 1.
    pub fn line(&self, line: usize) -> Place {
        let text = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        Place { file: self.name.clone(), line, text: printable(&text.chars().take(160).collect::<String>()) }
    }

    /// The line that holds the byte at `offset`.
    pub fn line_at(&self, offset: usize) -> Place {
        self.line(1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count())
    }
}

/// UTF-8 or, after a byte-order mark, UTF-16, as UTF-8. A byte that is no text becomes U+FFFD.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true).build(bytes)
}

/// `text` on one line, with a space for each character that would steer a terminal or break XML.
pub fn printable(text: &str) -> String {
    let steers = |c: char| {
        c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.replace(steers, " ")
}
