//! A trace's bytes: unzipped, limited, and recognised by how they start.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use collsim_terms::{Error, Result};
use collsim_units::Bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

const LARGEST: Bytes = Bytes::gib(4);
/// A gzipped file may grow so many times, or to the next size if that is more.
const MOST_GROWTH: u64 = 200;
const ALWAYS_ALLOWED: Bytes = Bytes::mib(256);
const LONGEST_LINE: Bytes = Bytes::mib(1);
const HEAD: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Chakra,
    /// Chakra's file of communicator groups.
    Groups,
    Goal,
    /// PyTorch's.
    Profile,
    SimAi,
}

pub struct Input<'a> {
    pub name: String,
    head: Vec<u8>,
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

impl<'a> Input<'a> {
    /// Of a file that has `size` bytes.
    pub fn new(name: &str, mut bytes: impl Read + 'a, size: u64) -> Result<Self> {
        let head = head_of(name, &mut bytes)?;
        let input = match head.starts_with(&[0x1f, 0x8b]) {
            true => {
                let limit = (Bytes(size) * MOST_GROWTH).clamp(ALWAYS_ALLOWED, LARGEST);
                let mut rest =
                    Limited { inner: MultiGzDecoder::new(Cursor::new(head).chain(bytes)), left: limit.0, limit };
                Self { name: name.into(), head: head_of(name, &mut rest)?, rest: Box::new(rest) }
            }
            false => Self {
                name: name.into(),
                head,
                rest: Box::new(Limited { inner: bytes, left: LARGEST.0, limit: LARGEST }),
            },
        };
        match size > LARGEST.0 {
            true => Err(Error::too_large(format!("{name} is larger than the limit of {LARGEST}"))),
            false => Ok(input),
        }
    }

    /// `None` if it is no trace.
    pub fn recognised(&self) -> Option<Format> {
        let mut text = Vec::new();
        _ = decoded(&self.head[..]).read_to_end(&mut text);
        let text = String::from_utf8_lossy(&text);
        if text.contains(|c: char| c.is_control() && !c.is_whitespace()) && crate::chakra::starts(&self.head) {
            return Some(Format::Chakra);
        }
        let text = text.trim_start();
        let Some(inside) = text.strip_prefix('{') else {
            let is_simai = text.lines().next()?.contains("model_parallel_NPU_group");
            let count = |line: &str| line.trim_start().strip_prefix("num_ranks")?.trim_start().chars().next();
            let is_goal = text.split(['\n', '\r']).filter_map(count).any(|first| first.is_ascii_digit());
            return [(is_simai, Format::SimAi), (is_goal, Format::Goal)].into_iter().find(|it| it.0).map(|it| it.1);
        };
        let is_profile =
            ["\"traceEvents\"", "\"deviceProperties\"", "\"distributedInfo\""].iter().any(|key| text.contains(key));
        let is_groups = inside.contains('[')
            && inside.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || "\":,[]}".contains(c));
        [(is_profile, Format::Profile), (is_groups, Format::Groups)].into_iter().find(|it| it.0).map(|it| it.1)
    }

    pub fn format(&self) -> Result<Format> {
        self.recognised().ok_or_else(|| {
            let error = Error::new(format!(
                "{} is {}",
                self.name,
                if self.head.is_empty() { "empty" } else { "no trace that collsim reads" }
            ));
            error.with_hint(match self.is_execution_trace() {
                true => "PyTorch's execution traces have no times: give the profiler's JSON, or convert both to Chakra",
                false => "the formats are PyTorch's profiler JSON, Chakra, GOAL and SimAI's workloads",
            })
        })
    }

    pub fn is_execution_trace(&self) -> bool {
        let head = String::from_utf8_lossy(&self.head);
        head.trim_start().starts_with('{') && ["\"schema\"", "\"nodes\""].iter().all(|key| head.contains(key))
    }

    pub(crate) fn bytes(self) -> impl BufRead + 'a {
        BufReader::with_capacity(HEAD as usize, Cursor::new(self.head).chain(self.rest))
    }

    pub(crate) fn text(self) -> impl BufRead + 'a {
        BufReader::with_capacity(HEAD as usize, decoded(Cursor::new(self.head).chain(self.rest)))
    }

    /// Calls `read` with each line and its number, and gives an error of that its place.
    pub(crate) fn for_lines(self, mut read: impl FnMut(&str, u32) -> Result<()>) -> Result<()> {
        let (name, mut text, mut line) = (self.name.clone(), self.text(), Vec::new());
        for number in 1..u32::MAX {
            line.clear();
            match (&mut text)
                .take(LONGEST_LINE.0)
                .read_until(b'\n', &mut line)
                .map_err(|cause| unreadable(&name, &cause))?
            {
                0 => break,
                length if length as u64 == LONGEST_LINE.0 => {
                    return Err(Error::too_large(format!("line {number} of {name} is longer than {LONGEST_LINE}")));
                }
                // Old Macs end lines with a carriage return.
                _ => String::from_utf8_lossy(&line).split('\r').try_for_each(|part| read(part, number)),
            }
            .map_err(|error| error.about(format!("{name}:{number}")))?;
        }
        Ok(())
    }
}

fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}
