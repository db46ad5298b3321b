//! A trace's bytes: unzipped and limited.

use std::io;
use std::io::{BufRead, BufReader, Cursor, Read};

use collsim_base::{Bytes, Error, Result, decoded};
use flate2::read::MultiGzDecoder;

const LARGEST: Bytes = Bytes::gib(4);

/// Asked now and then; an error stops the work.
pub type Proceed<'a> = &'a dyn Fn() -> Result<()>;

/// A gzipped file may grow so many times, or to the next size if that is more.
const MOST_GROWTH: u64 = 200;
const ALWAYS_ALLOWED: Bytes = Bytes::mib(256);
const LONGEST_LINE: Bytes = Bytes::mib(1);
const HEAD: u64 = 1 << 16;

pub struct TraceInput<'a> {
    pub name: String,
    pub(super) head: Vec<u8>,
    rest: Box<dyn Read + 'a>,
}

/// Fails where [`Read::take`] would end quietly.
struct Limited<R> {
    inner: R,
    left: u64,
    limit: Bytes,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let too_large =
            || io::Error::new(io::ErrorKind::FileTooLarge, format!("unzipped, it passes the limit of {}", self.limit));
        self.left = self.left.checked_sub(count as u64).ok_or_else(too_large)?;
        Ok(count)
    }
}

fn head_of(name: &str, bytes: &mut dyn Read) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes.take(HEAD).read_to_end(&mut head).map_err(|cause| unreadable(name, &cause))?;
    Ok(head)
}

pub(crate) fn unreadable(name: &str, cause: &io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::FileTooLarge => Error::too_large(format!("{name}: {cause}")).with_hint("record fewer steps"),
        io::ErrorKind::UnexpectedEof => Error::new(format!("{name} is cut off")),
        _ => Error::new(format!("cannot read {name}: {cause}")),
    }
}

impl<'a> TraceInput<'a> {
    /// Of a file that has `size` bytes.
    pub fn new(name: &str, mut bytes: impl Read + 'a, size: u64) -> Result<Self> {
        let head = head_of(name, &mut bytes)?;
        let (head, rest): (_, Box<dyn Read>) = if head.starts_with(&[0x1f, 0x8b]) {
            let limit = (Bytes(size) * MOST_GROWTH).clamp(ALWAYS_ALLOWED, LARGEST);
            let mut rest = Limited { inner: MultiGzDecoder::new(Cursor::new(head).chain(bytes)), left: limit.0, limit };
            (head_of(name, &mut rest)?, Box::new(rest))
        } else {
            (head, Box::new(Limited { inner: bytes, left: LARGEST.0, limit: LARGEST }))
        };
        if size > LARGEST.0 {
            return Err(Error::too_large(format!("{name} is larger than the limit of {LARGEST}")));
        }
        Ok(Self { name: name.into(), head, rest })
    }

    pub(crate) fn bytes(self) -> impl BufRead + 'a {
        BufReader::with_capacity(HEAD as usize, Cursor::new(self.head).chain(self.rest))
    }

    pub(crate) fn json(self) -> impl Read + 'a {
        let text = WithoutControls { text: decoded(self.bytes()), is_in_string: false, is_escaped: false };
        BufReader::with_capacity(HEAD as usize, text)
    }

    /// Calls `read` with each line and its number, and gives an error of that its place.
    pub(crate) fn for_lines(self, mut read: impl FnMut(&str, u32) -> Result<()>) -> Result<()> {
        let (name, mut line) = (self.name.clone(), String::new());
        let mut text = BufReader::with_capacity(HEAD as usize, decoded(self.bytes()));
        for number in 1..u32::MAX {
            line.clear();
            match (&mut text).take(LONGEST_LINE.0).read_line(&mut line).map_err(|cause| unreadable(&name, &cause))? {
                0 => break,
                length if length as u64 == LONGEST_LINE.0 => {
                    return Err(Error::too_large(format!("line {number} of {name} is longer than {LONGEST_LINE}")));
                }
                _ => read(&line, number).map_err(|error| error.about(format!("{name}:{number}")))?,
            }
        }
        Ok(())
    }
}

/// Has spaces for control characters, which PyTorch writes into names and JSON forbids there.
struct WithoutControls<R> {
    text: R,
    is_in_string: bool,
    is_escaped: bool,
}

impl<R: Read> Read for WithoutControls<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        for byte in &mut buffer[..count] {
            self.is_in_string ^= *byte == b'"' && !self.is_escaped;
            self.is_escaped = *byte == b'\\' && !self.is_escaped;
            // Other line ends stay, for the line numbers of errors.
            if self.is_in_string || *byte != b'\n' {
                *byte = b' '.max(*byte);
            }
        }
        Ok(count)
    }
}
