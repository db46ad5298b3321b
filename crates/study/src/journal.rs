//! The record of a shard's finished points: a line of JSON that says what is being run, then a line for each point.
//!
//! Lines are only appended, so a kill can tear only the last. Readers stop before a torn line.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use collsim_base::{Error, OptionName, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::outcome::Fields;
use crate::{Shard, Study};

const RELEASE: &str = "the release of collsim";
const STUDY: &str = "the study";
/// Of every journal.
const START: &[u8] = br#"{"shard":""#;

/// A digest of each thing that the results depend on, beside what to call it.
type Fingerprint = Vec<(String, String)>;

/// Which journals a sweep builds on, and which it may replace.
pub struct JournalPolicy {
    inputs: Fingerprint,
    replaces_any: bool,
}

impl JournalPolicy {
    pub fn new(study: &Study, replaces_any: bool) -> Self {
        let digest = |name: &str, text: &str| (name.to_owned(), format!("{:016x}", xxh3_64(text.as_bytes())));
        let mut digests = vec![digest(RELEASE, env!("CARGO_PKG_VERSION")), digest(STUDY, &study.definition)];
        digests.extend(study.inputs.iter().map(|input| digest(&input.name, &input.text)));
        Self { inputs: digests, replaces_any }
    }

    /// Whether the points of a journal count. Those that another release found for the same study give way, whatever
    /// else differs, since the bundled systems change with the release.
    fn counts(&self, found: &Fingerprint, path: &Path) -> Result<bool> {
        let changed = self.inputs.iter().filter(|digest| !found.contains(digest)).map(|(name, _)| name.as_str());
        match Vec::from_iter(changed)[..] {
            [] => Ok(true),
            [RELEASE, ref others @ ..] if !others.contains(&STUDY) => Ok(false),
            [RELEASE, what, ..] | [what, ..] => {
                self.give_way(format!("{} is from a different sweep: {what} is not the same", path.display()))
            }
        }
    }

    fn give_way(&self, why_not: String) -> Result<bool> {
        let hint = format!("choose another {}, or pass {} to replace it", OptionName::Out, OptionName::Force);
        if self.replaces_any { Ok(false) } else { Err(Error::new(why_not).with_hint(hint)) }
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    shard: Shard,
    inputs: Fingerprint,
}

#[derive(Serialize, Deserialize)]
pub struct JournalEntry {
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
    /// `None` for a file that has no points which count, and may be replaced.
    pub fn open(path: &Path, expected: &JournalPolicy) -> Result<Option<Self>> {
        let (mut lines, mut line) =
            (BufReader::new(File::open(path).map_err(Error::cannot("read", path))?), Vec::new());
        lines.read_until(b'\n', &mut line).map_err(Error::cannot("read", path))?;
        if !line.ends_with(b"\n") && line.iter().zip(START).all(|(found, own)| found == own) {
            return Ok(None);
        }
        let Ok(Header { shard, inputs }) = serde_json::from_slice(&line) else {
            return expected.give_way(format!("{} is no shard of a sweep", path.display())).map(|_| None);
        };
        Ok(expected.counts(&inputs, path)?.then(|| Self { shard, lines, path: path.into(), length: line.len() as u64 }))
    }

    /// Hands each entry to `visit`.
    pub fn read(&mut self, mut visit: impl FnMut(JournalEntry)) -> Result<()> {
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
    pub fn resume(
        folder: &Path,
        shard: Shard,
        expected: &JournalPolicy,
        visit: impl FnMut(JournalEntry),
    ) -> Result<Self> {
        let path = folder.join(shard.file_name());
        std::fs::create_dir_all(folder).map_err(Error::cannot("create", folder))?;
        let file = File::options().create(true).append(true).open(&path).map_err(Error::cannot("write", &path))?;
        // Some clusters' file systems have no locks, and go without.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            let message = format!("another sweep is writing {}", path.display());
            return Err(Error::new(message)
                .with_hint(format!("wait for it, or give each process its own {}", OptionName::Shard)));
        }
        let mut reader = Reader::open(&path, expected)?;
        reader.as_mut().map(|reader| reader.read(visit)).transpose()?;
        file.set_len(reader.as_ref().map_or(0, |reader| reader.length)).map_err(Error::cannot("write", &path))?;
        let writer = Self { file: Mutex::new(file), path };
        if reader.is_none() {
            writer.append(&Header { shard, inputs: expected.inputs.clone() })?;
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
