use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use collsim_terms::{Error, Result};

const TEMPORARY: &str = ".collsim-unfinished-";

/// Writes a file so that a reader, or a crash, finds either the old contents or all of the new.
///
/// Missing folders are created, and symbolic links followed. A pipe or device is written to, not replaced.
pub fn write_atomically(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    let (path, bytes) = (path.as_ref(), bytes.as_ref());
    let written = match fs::metadata(path) {
        Ok(existing) if !existing.is_file() => fs::write(path, bytes),
        Ok(existing) => path.canonicalize().and_then(|target| replace(&target, bytes, Some(existing))),
        Err(_) => replace(&fs::read_link(path).map_or(path.into(), |target| path.with_file_name(target)), bytes, None),
    };
    written.map_err(cannot_write(path))
}

/// Finds, without leaving a trace, most of what would make [`write_atomically`] fail.
pub fn check_writable(path: &Path) -> Result<()> {
    let probe = || match fs::metadata(path) {
        _ if path.is_dir() || path.to_string_lossy().ends_with('/') => Err(io::ErrorKind::IsADirectory.into()),
        Ok(existing) if !existing.is_file() => Ok(()),
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
        _ => {
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            tempfile::tempfile_in(path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&path)).map(drop)
        }
    };
    probe().map_err(cannot_write(path))
}

/// Of writes to `folder` that were killed.
pub fn remove_leftovers(folder: &Path) {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let leftovers = files.filter(|file| file.file_name().to_string_lossy().starts_with(TEMPORARY));
    leftovers.for_each(|file| _ = fs::remove_file(file.path()));
}

/// The cause itself would name the temporary file.
fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::cannot("write", path)(cause.kind().into())
}

fn replace(path: &Path, bytes: &[u8], existing: Option<fs::Metadata>) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    if !folder.exists() {
        fs::create_dir_all(folder)?;
    }
    // The default temporary file would be readable by its owner alone.
    let mut file = tempfile::Builder::new().prefix(TEMPORARY).make_in(folder, |name| File::create_new(name))?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
