//! Saving files so that they appear whole and together, or not at all.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use collsim_base::{Error, Result};
use same_file::Handle;
use tempfile::TempDir;

use crate::Content;

const UNFINISHED: &str = ".collsim-unfinished-";
const MOST_LINKS: usize = 40;

/// Whether `path` is a pipe, a device or an open descriptor such as `/dev/stdout`, which is written to and not replaced.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor = || path.starts_with("/dev/fd") || path.starts_with("/proc") || standard_stream(path).is_some();
    fs::metadata(path).is_ok_and(|it| !it.is_dir() && (!it.is_file() || is_descriptor()))
}

/// The one that a shell has sent to the file at `path`.
fn standard_stream(path: &Path) -> Option<Box<dyn Write>> {
    let file = path.is_file().then(|| Handle::from_path(path).ok())??;
    match [Handle::stdout(), Handle::stderr()].map(|stream| stream.is_ok_and(|it| it == file)) {
        [true, _] => Some(Box::new(io::stdout())),
        [_, true] => Some(Box::new(io::stderr())),
        _ => None,
    }
}

/// A reader that has stopped reading is no error.
pub fn write_stream(path: &Path, content: &Content) -> Result<()> {
    let written = match standard_stream(path) {
        Some(mut stream) => content.write_to(&mut stream),
        None => File::options().append(true).open(path).and_then(|mut stream| content.write_to(&mut stream)),
    };
    written.or_else(|it| if it.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(cannot_write(path)(it)) })
}

/// Where the file at `path` is or will be, once symbolic links are followed.
pub fn destination(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    let resolved = |known: &Path| {
        Some(known.canonicalize().ok()?.components().chain(path.strip_prefix(known).ok()?.components()).collect())
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.clone())
}

/// Finds, without leaving a trace, most of what would keep a file from being saved.
pub fn check_writable(path: &Path) -> Result<()> {
    let target = destination(path);
    let probe = || match fs::metadata(path) {
        _ if path.is_dir() || path.to_string_lossy().ends_with('/') => Err(io::ErrorKind::IsADirectory.into()),
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
        // Once the missing folder before it was made, `..` would lead to a file that nobody has looked at.
        _ if target.components().any(|it| it == Component::ParentDir) => Err(io::ErrorKind::NotFound.into()),
        _ => tempfile::tempfile_in(nearest_folder(&target)).map(drop),
    };
    probe().map_err(cannot_write(path))
}

/// Saves the `files` and removes the `stale` ones. If that fails, or `proceed` does, all stays as it was.
///
/// Missing folders are created, symbolic links followed, and a replaced file's permissions kept.
pub fn save(files: &[(PathBuf, Content)], stale: &[PathBuf], proceed: &dyn Fn() -> Result<()>) -> Result<()> {
    let (mut stage, mut departures, mut arrivals) = (Stage::default(), Vec::new(), Vec::new());
    // A single file takes its forerunner's place in one step.
    let is_set = files.len() + stale.len() > 1;
    for (path, content) in files {
        let target = destination(path);
        let staged = stage.place_near(&target).map_err(cannot_write(path))?;
        let written = write_like(&target, &staged, content, proceed);
        proceed().and(written.map_err(cannot_write(path)))?;
        departures.extend((is_set && target.is_file()).then(|| target.clone()));
        arrivals.push([staged, target]);
    }
    // The old files leave before the new ones come, so that not even a kill can mix them.
    let away = |path: &PathBuf| Ok([path.clone(), stage.place_near(path).map_err(cannot_write(path))?]);
    let departures = departures.iter().chain(stale).map(away).collect::<Result<Vec<_>>>()?;
    let moves = Vec::from_iter(departures.into_iter().chain(arrivals.into_iter().rev()));
    for (done, [from, to]) in moves.iter().enumerate() {
        if let Err(cause) = to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(from, to)) {
            moves[..done].iter().rev().for_each(|[from, to]| _ = fs::rename(to, from));
            return Err(cannot_write(if stage.holds(from) { to } else { from })(cause));
        }
    }
    Ok(())
}

/// Of processes that were killed while they saved to `folder`. A live one holds a lock on its own.
pub fn remove_leftovers(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (is_unfinished, path) = (entry.file_name().to_string_lossy().starts_with(UNFINISHED), entry.path());
        if is_unfinished && File::open(&path).is_ok_and(|it| it.try_lock().is_ok()) {
            _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
    }
}

/// Hidden folders that last until it is dropped. Each is beside its targets, since a file moves in one step only
/// within a file system.
#[derive(Default)]
struct Stage {
    rooms: BTreeMap<PathBuf, (TempDir, Option<File>)>,
    places: usize,
}

impl Stage {
    fn place_near(&mut self, target: &Path) -> io::Result<PathBuf> {
        let (room, _lock) = match self.rooms.entry(nearest_folder(target).into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let room = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(new.key())?;
                let lock = File::open(room.path()).ok().filter(|it| it.try_lock().is_ok());
                new.insert((room, lock))
            }
        };
        self.places += 1;
        Ok(room.path().join(self.places.to_string()))
    }

    fn holds(&self, path: &Path) -> bool {
        self.rooms.values().any(|(room, _)| path.starts_with(room))
    }
}

/// Writes `staged` with the permissions of `target`.
fn write_like(target: &Path, staged: &Path, content: &Content, proceed: &dyn Fn() -> Result<()>) -> io::Result<()> {
    let mut file = File::create_new(staged)?;
    fs::metadata(target).map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
    content.write_to(&mut Heeding(&mut file, proceed))?;
    file.sync_all()
}

/// A file that takes no more once the caller has cancelled.
struct Heeding<'a>(&'a mut File, &'a dyn Fn() -> Result<()>);

impl Write for Heeding<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1().map_err(io::Error::other).and_then(|()| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn nearest_folder(target: &Path) -> &Path {
    target.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(".".as_ref())
}

/// The cause itself would name the temporary file.
fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::cannot("write", path)(cause.kind().into())
}
