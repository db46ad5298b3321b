use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use collsim_terms::{Error, Result};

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
    written.map_err(|cause| Error::new(format!("cannot write {}: {}", path.display(), cause.kind())))
}

fn replace(path: &Path, bytes: &[u8], existing: Option<fs::Metadata>) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    if !folder.exists() {
        fs::create_dir_all(folder)?;
    }
    // The default temporary file would be readable by its owner alone.
    let mut file = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
