//! The record of a shard's finished points: a line of JSON that says what is being run, then a line for each point.
//!
//! Lines are only appended, so a kill can tear only the last. Readers stop before a torn line.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use collsim_terms::{Error, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::outcome::Fields;
use crate::{Shard, Study};

/// A digest of each thing that the results depend on, beside what to call it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(Vec<(String, String)>);

impl Fingerprint {
    pub fn new(study: &Study) -> Self {
        let digest = |name: &str, text: &str| (name.to_owned(), format!("{:016x}", xxh3_64(text.as_bytes())));
        let mut digests =
            vec![digest("the release of collsim", env!("CARGO_PKG_VERSION")), digest("the study", &study.definition)];
        digests.extend(study.inputs.iter().map(|input| digest(&input.name, &input.text)));
        Self(digests)
    }

    fn check(&self, found: &Self, path: &Path) -> Result<()> {
        let Some((changed, _)) = self.0.iter().find(|digest| !found.0.contains(digest)) else { return Ok(()) };
        let message = format!("{} is from a different sweep: {changed} is not the same", path.display());
        Err(Error::new(message).with_hint("choose another --out, or delete that file to compute its points anew"))
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    shard: Shard,
    inputs: Fingerprint,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub point: usize,
    pub rows: Vec<Fields>,
    /// If a row failed: the effort options, since it may succeed under others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_under: Option<String>,
}

pub struct Reader {
    pub shard: Shard,
    lines: BufReader<File>,
    path: PathBuf,
    /// The bytes of the sound lines so far.
    length: u64,
}

impl Reader {
    /// `None` for a journal that has no whole first line yet.
    pub fn open(path: &Path, expected: &Fingerprint) -> Result<Option<Self>> {
        let (mut lines, mut line) =
            (BufReader::new(File::open(path).map_err(Error::cannot("read", path))?), Vec::new());
        lines.read_until(b'\n', &mut line).map_err(Error::cannot("read", path))?;
        if !line.ends_with(b"\n") {
            return Ok(None);
        }
        let foreign = || Error::new(format!("{} is no shard of a sweep", path.display())).with_hint("move it away");
        let header: Header = serde_json::from_slice(&line).map_err(|_| foreign())?;
        expected.check(&header.inputs, path)?;
        Ok(Some(Self { shard: header.shard, lines, path: path.into(), length: line.len() as u64 }))
    }

    /// Hands each entry to `visit`.
    pub fn read(&mut self, mut visit: impl FnMut(Entry)) -> Result<()> {
        let mut line = Vec::new();
        loop {
            line.clear();
            self.lines.read_until(b'\n', &mut line).map_err(Error::cannot("read", &self.path))?;
            let Some(entry) = line.strip_suffix(b"\n").and_then(|line| serde_json::from_slice(line).ok()) else {
                return Ok(());
            };
            visit(entry);
            self.length += line.len() as u64;
        }
    }
}

pub struct Writer {
    file: Mutex<File>,
    path: PathBuf,
}

impl Writer {
    /// Opens a shard's journal in `folder` for this process alone, and hands the entries that it has to `visit`.
    pub fn resume(folder: &Path, shard: Shard, inputs: &Fingerprint, visit: impl FnMut(Entry)) -> Result<Self> {
        let path = folder.join(shard.file_name());
        std::fs::create_dir_all(folder).map_err(Error::cannot("create", folder))?;
        let file = File::options().create(true).append(true).open(&path).map_err(Error::cannot("write", &path))?;
        // Some clusters' file systems have no locks, and go without.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            let message = format!("another sweep is writing {}", path.display());
            return Err(Error::new(message).with_hint("wait for it, or give each process its own --shard"));
        }
        let mut reader = Reader::open(&path, inputs)?;
        reader.as_mut().map(|reader| reader.read(visit)).transpose()?;
        file.set_len(reader.as_ref().map_or(0, |reader| reader.length)).map_err(Error::cannot("write", &path))?;
        let writer = Self { file: Mutex::new(file), path };
        if reader.is_none() {
            writer.append(&Header { shard, inputs: inputs.clone() })?;
        }
        Ok(writer)
    }

    /// Hands the line to the system at once, so that it outlives a kill. A crash of the machine may lose the last
    /// few lines, whose points then run again.
    pub fn append(&self, line: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(line).map_err(io::Error::from).map_err(Error::cannot("write", &self.path))?;
        line.push(b'\n');
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(&line).map_err(Error::cannot("write", &self.path))
    }
}
