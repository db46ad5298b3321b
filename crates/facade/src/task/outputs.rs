use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use collsim_report::{check_writable, remove_leftovers, write_atomically};
use collsim_terms::{Error, Result};

use super::Task;

impl Task<'_> {
    /// Refuses, before any time is spent, an output that cannot be written or is one of the inputs read so far.
    pub fn claim(&self, output: &Path) -> Result<()> {
        if output.canonicalize().is_ok_and(|target| target.is_file() && self.files_read.borrow().contains(&target)) {
            let message = format!("{} is an input of this command, and would be overwritten", output.display());
            return Err(Error::new(message).with_hint("choose another name for the output"));
        }
        check_writable(output)
    }

    pub fn write(&self, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        self.options().proceed()?;
        self.claim(path).and_then(|()| write_atomically(path, content))
    }

    /// Writes none of the files if one cannot be claimed.
    pub fn write_all(&self, folder: &Path, files: &[(PathBuf, impl AsRef<[u8]>)]) -> Result<()> {
        self.options().proceed()?;
        let paths: Vec<_> = files.iter().map(|(name, _)| folder.join(name)).collect();
        paths.iter().try_for_each(|path| self.claim(path))?;
        BTreeSet::from_iter(paths.iter().filter_map(|path| path.parent())).into_iter().for_each(remove_leftovers);
        paths.iter().zip(files).try_for_each(|(path, (_, content))| write_atomically(path, content))
    }
}
