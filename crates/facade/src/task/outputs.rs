//! The rule for outputs: each replaces only a file of its own kind, and never an input, unless it is forced.
//!
//! A command claims its outputs once it has read its inputs, so that a refusal comes before the work.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use collsim_base::{Error, Result};
use collsim_report::{Content, Members, OutputKind, check_writable, is_stream, remove_leftovers, save, write_stream};
use collsim_workload::trace::chakra::Files;
use regex_lite::Regex;

use super::{Task, kinds};

impl Task<'_> {
    pub fn is_forced(&self) -> bool {
        self.given(&["force"]).next().is_some()
    }

    /// Refuses an output that cannot be written, or would replace what it may not.
    pub fn claim(&self, output: &Path, kind: OutputKind) -> Result<()> {
        if is_stream(self.reach(output)?) && !self.is_input(output) {
            return Ok(());
        }
        check_writable(output)?;
        self.objection(output, kind).map_or(Ok(()), |objection| self.object_to(output, &objection))
    }

    /// Refuses to replace `output`, unless that is forced.
    pub fn object_to(&self, output: &Path, objection: &str) -> Result<()> {
        if self.is_forced() {
            self.has_forced.set(true);
            return Ok(());
        }
        Err(Error::new(format!("{} would be overwritten, but it {objection}", output.display()))
            .with_hint("choose another name for the output, or pass --force to replace the file"))
    }

    /// The same for those of a folder's `members` that may be written, which `is_due` tells by their paths within it.
    pub fn claim_folder(&self, folder: &Path, members: &Members, is_due: impl Fn(&str) -> bool) -> Result<()> {
        let known = Folder::new(self.reach(folder)?, members)?;
        known.subfolders.iter().try_for_each(|subfolder| check_writable(&folder.join(subfolder).join("*")))?;
        let present = known.present();
        present.iter().filter(|it| is_due(&it.0)).try_for_each(|(name, kind)| self.claim(&folder.join(name), *kind))
    }

    pub fn write<'c>(&self, path: &Path, kind: OutputKind, content: impl Into<Content<'c>>) -> Result<()> {
        self.claim(path, kind)?;
        self.save(vec![(path.into(), content.into())], &[])
    }

    /// The `files` appear together, and the members that an earlier run wrote and this one does not are removed.
    pub fn write_folder(&self, path: &Path, members: &Members, files: Vec<(PathBuf, Content)>) -> Result<()> {
        let folder = Folder::new(self.reach(path)?, members)?;
        for (name, _) in &files {
            let unlisted = || Error::new(format!("collsim has a bug: {} is no file of its folder", name.display()));
            self.claim(&path.join(name), folder.kind_of(&name.to_string_lossy()).ok_or_else(unlisted)?)?;
        }
        let written = BTreeSet::from_iter(files.iter().map(|(name, _)| path.join(name)));
        let present = folder.present().into_iter().map(|(name, kind)| (path.join(name), kind));
        let is_stale = |(path, kind): &(PathBuf, OutputKind)| {
            let has_content = || fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0);
            !written.contains(path) && has_content() && self.objection(path, *kind).is_none()
        };
        let stale = Vec::from_iter(present.filter(is_stale).map(|(path, _)| path));
        folder.subfolders.iter().for_each(|subfolder| remove_leftovers(&path.join(subfolder)));
        self.save(files.into_iter().map(|(name, content)| (path.join(name), content)).collect(), &stale)
    }

    /// A trace of more ranks that stayed would be taken for a part of the new one, so each is claimed.
    pub fn claim_chakra(&self, folder: &Path) -> Result<()> {
        self.claim_folder(folder, kinds::CHAKRA, |_| true)
    }

    pub fn write_chakra(&self, folder: &Path, files: Files) -> Result<()> {
        let files = files.into_iter().map(|(name, bytes)| (name.into(), bytes.into()));
        self.write_folder(folder, kinds::CHAKRA, files.collect())?;
        self.note(format!("wrote Chakra's files to {}", folder.display()));
        Ok(())
    }

    fn is_input(&self, path: &Path) -> bool {
        path.is_file() && path.canonicalize().is_ok_and(|place| self.files_read.borrow().contains(&place))
    }

    /// Why the file at `path`, if there is one, has to stay. An empty one has nothing to lose.
    fn objection(&self, path: &Path, kind: OutputKind) -> Option<String> {
        let file = fs::metadata(path).ok()?;
        if self.is_input(path) {
            Some("is an input of this command".into())
        } else if file.permissions().readonly() || File::options().append(true).open(path).is_err() {
            Some("is write-protected".into())
        } else {
            (file.len() > 0 && !(kind.is_own)(path)).then(|| format!("is not {}", kind.name))
        }
    }

    fn save(&self, files: Vec<(PathBuf, Content)>, stale: &[PathBuf]) -> Result<()> {
        let (streams, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|(path, _)| is_stream(path));
        self.options().proceed()?;
        streams.iter().try_for_each(|(path, content)| write_stream(path, content))?;
        self.caller.saving(true);
        let saved = save(&files, stale, &|| self.options().proceed());
        self.caller.saving(false);
        saved
    }
}

struct Folder<'a> {
    path: &'a Path,
    members: Vec<(Regex, OutputKind)>,
    /// Those that members are in, each with its final slash.
    subfolders: BTreeSet<&'static str>,
}

impl<'a> Folder<'a> {
    fn new(path: &'a Path, members: &Members) -> Result<Self> {
        let subfolders = members.iter().map(|&(pattern, _)| pattern.rfind('/').map_or("", |end| &pattern[..=end]));
        let compiled = |&(pattern, kind): &(&str, OutputKind)| Regex::new(&format!("^{pattern}$")).map(|it| (it, kind));
        let compiled = members.iter().map(compiled).collect::<Result<_, _>>();
        Ok(Self { path, members: compiled.map_err(|it| Error::new(it.to_string()))?, subfolders: subfolders.collect() })
    }

    fn kind_of(&self, name: &str) -> Option<OutputKind> {
        self.members.iter().find(|(pattern, _)| pattern.is_match(name)).map(|&(_, kind)| kind)
    }

    /// What is there under a member's name, in order.
    fn present(&self) -> Vec<(String, OutputKind)> {
        let names = self.subfolders.iter().flat_map(|subfolder| {
            let entries = fs::read_dir(Path::new(".").join(self.path).join(subfolder)).into_iter().flatten().flatten();
            entries.map(move |entry| format!("{subfolder}{}", entry.file_name().to_string_lossy()))
        });
        let named = BTreeSet::from_iter(names).into_iter();
        named.filter_map(|name| self.kind_of(&name).map(|kind| (name, kind))).collect()
    }
}
