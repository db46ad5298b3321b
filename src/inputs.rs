//! Finding what users name: bundled files by their names, and others by their paths.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use collsim_calibrate::start::file_of_network;
use collsim_measure::{Data, Hints, is_astra_network};
use collsim_report::write_atomically;
use collsim_sim::Placement;
use collsim_study::{Library, Study};
use collsim_system::System;
use collsim_terms::{Error, Result, Source, unknown_name};
use collsim_training::{Defaults, Workload};

use crate::bundled::{self, Kind};

/// The inputs of one task. It remembers the files that it has read, so that no output replaces one of them.
pub struct Inputs<'a> {
    paths: RefCell<Vec<PathBuf>>,
    /// Is told what a reader has inferred or left out.
    note: &'a dyn Fn(&str),
}

impl<'a> Inputs<'a> {
    pub fn new(note: &'a dyn Fn(&str)) -> Self {
        Self { paths: RefCell::default(), note }
    }

    pub fn quiet() -> Self {
        Self::new(&|_| {})
    }

    pub fn having_read(paths: Vec<PathBuf>) -> Self {
        Self { paths: paths.into(), ..Self::quiet() }
    }

    pub fn into_paths(self) -> Vec<PathBuf> {
        self.paths.into_inner()
    }

    pub fn file(&self, path: &Path) -> Result<Source> {
        // Standard input may be a file too.
        let origin = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
        self.paths.borrow_mut().extend(origin.canonicalize());
        Source::read(path)
    }

    /// A bundled file, or else one by its path from `folder`; and the name that results call it by.
    pub fn find(&self, kind: Kind, name_or_path: &str, folder: &Path) -> Result<(String, Source)> {
        if let Some(source) = kind.get(name_or_path) {
            return Ok((name_or_path.into(), source));
        }
        let path = folder.join(name_or_path);
        let is_path = name_or_path == "-" || name_or_path.contains(['/', '\\']) || name_or_path.ends_with(".toml");
        if !is_path && !path.exists() {
            return Err(unknown_name(&format!("{} or file", kind.word), name_or_path, kind.names()));
        }
        Ok((path.file_stem().unwrap_or_default().to_string_lossy().into(), self.file(&path)?))
    }

    pub fn data(&self, source: &Source, hints: &Hints) -> Result<Data> {
        let reading = collsim_measure::read(source, hints)?;
        reading.notes.iter().for_each(|note| (self.note)(note));
        Ok(reading.data)
    }

    pub fn system(&self, name_or_path: &str) -> Result<System> {
        self.from("".as_ref()).system(name_or_path)
    }

    pub fn placement(&self, name_or_path: &str) -> Result<Placement> {
        Placement::named(name_or_path, |path| self.file(path.as_ref()))
    }

    pub fn study(&self, name_or_path: &str) -> Result<Study> {
        let (name, source) = self.find(bundled::STUDIES, name_or_path, "".as_ref())?;
        Study::parse(&name, &source, &self.from(Path::new(name_or_path).parent().unwrap_or("".as_ref())))
    }

    /// These inputs, with paths that count from `folder`.
    pub fn from(&self, folder: &Path) -> impl Library {
        Folder { inputs: self, folder: folder.into() }
    }

    /// Refuses an output that is one of the inputs read so far.
    pub fn protect(&self, output: &Path) -> Result<()> {
        if output.canonicalize().is_ok_and(|target| target.is_file() && self.paths.borrow().contains(&target)) {
            let message = format!("{} is an input of this command, and would be overwritten", output.display());
            return Err(Error::new(message).with_hint("choose another name for the output"));
        }
        Ok(())
    }

    pub fn write(&self, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        self.protect(path).and_then(|()| write_atomically(path, content))
    }

    /// Writes none of the files if one is an input.
    pub fn write_all(&self, folder: &Path, files: &[(PathBuf, impl AsRef<[u8]>)]) -> Result<()> {
        files.iter().try_for_each(|(name, _)| self.protect(&folder.join(name)))?;
        files.iter().try_for_each(|(name, content)| write_atomically(folder.join(name), content))
    }
}

struct Folder<'a> {
    inputs: &'a Inputs<'a>,
    folder: PathBuf,
}

impl Library for Folder<'_> {
    fn system(&self, name_or_path: &str) -> Result<System> {
        let (name, mut source) = self.inputs.find(bundled::SYSTEMS, name_or_path, &self.folder)?;
        if is_astra_network(&source)
            && let Data::Network(dimensions) = self.inputs.data(&source, &Hints::default())?
        {
            source = Source::new(format!("{}, as a system file", source.name), file_of_network(&dimensions));
        }
        System::parse(&name, &source, bundled::catalog()?)
    }

    fn workload(&self, name_or_path: &str) -> Result<(Workload, Vec<Source>)> {
        let (name, source) = self.inputs.find(bundled::WORKLOADS, name_or_path, &self.folder)?;
        let mut sources = vec![Source::new(name_or_path, &source.text)];
        let read = |path: &Path| {
            let name = path.strip_prefix(&self.folder).unwrap_or(path).display().to_string();
            self.inputs.file(path).inspect(|config| sources.push(Source::new(name, &config.text)))
        };
        Ok((Workload::parse(&name, &source, read)?, sources))
    }

    fn training_defaults(&self) -> Result<Defaults> {
        bundled::training_defaults()
    }

    fn file(&self, path: &str) -> Result<Source> {
        self.inputs.file(&self.folder.join(path))
    }
}
