use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use collsim_report::{check_writable, remove_leftovers, write_atomically};
use collsim_terms::{Error, Result};
use collsim_trace::chakra::Files;

use super::Task;

impl Task<'_> {
    /// Refuses, before any time is spent, an output that cannot be written or is one of the inputs read so far.
    pub fn claim(&self, output: &Path) -> Result<()> {
        if self
            .reach(output)?
            .canonicalize()
            .is_ok_and(|target| target.is_file() && self.files_read.borrow().contains(&target))
        {
            let message = format!("{} is an input of this command, and would be overwritten", output.display());
            return Err(Error::new(message).with_hint("choose another name for the output"));
        }
        check_writable(output)
    }

    pub fn write(&self, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        self.options().proceed()?;
        self.claim(path).and_then(|()| write_atomically(path, content))
    }

    /// A trace's files. Those of an earlier one with more ranks would be taken for a part of it.
    pub fn write_chakra(&self, folder: &Path, files: Files) -> Result<()> {
        let stale = folder.join(format!("trace.{}.et", files.iter().filter(|(name, _)| name.ends_with(".et")).count()));
        if self.reach(&stale)?.exists() {
            return Err(Error::new(format!("{} is of a job with more ranks", stale.display()))
                .with_hint("write to an empty folder"));
        }
        self.write_all(folder, &Vec::from_iter(files.into_iter().map(|(name, bytes)| (name.into(), bytes))))?;
        self.note(format!("wrote Chakra's files to {}", folder.display()));
        Ok(())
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
