//! Finding what users name or pass: bundled files by their names, others by their paths, and text and values as such.

use std::path::{Path, PathBuf};

use collsim_base::{Error, Result, Source, unknown_name};
use collsim_infer::assume::file_of_network;
use collsim_machine::{System, SystemFile};
use collsim_measure::{Data, Hints, is_astra_network};
use collsim_report::{Format, Table};
use collsim_sim::Placement;
use collsim_study::{Resolver, Study};
use collsim_workload::trace::Recording;
use collsim_workload::training::{Defaults, Workload};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Task;
use crate::bundled::{self, Collection};

const MOST_FILES: usize = 100_000;

/// Of all the inputs of a command together.
pub fn admit_files(count: usize) -> Result<()> {
    match count > MOST_FILES {
        true => Err(Error::too_large(format!("there are more than the limit of {MOST_FILES} files"))),
        false => Ok(()),
    }
}

/// A system, study, workload, schedule, placement or data file. Strings and paths convert into `Named`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[non_exhaustive]
pub enum Input {
    /// A path or, where the option has them, a bundled name. `-` is standard input.
    Named(PathBuf),
    /// What the file would hold, and what to call it.
    Text { text: String, name: Option<String> },
    /// The keys of a TOML or JSON file, or the rows of a table.
    Value(Value),
}

impl<T: Into<PathBuf>> From<T> for Input {
    fn from(name: T) -> Self {
        Self::Named(name.into())
    }
}

impl Input {
    /// What to call it in a finding.
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Named(path) => path.display().to_string(),
            Self::Text { name: Some(name), .. } => name.clone(),
            _ => "data".into(),
        }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        if let Self::Named(path) = self { path.to_str() } else { None }
    }
}

impl Task<'_> {
    pub fn file(&self, path: &Path) -> Result<Source> {
        let path = self.reach(path)?;
        // Standard input may be a file too.
        let origin = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
        self.files_read.borrow_mut().extend(origin.canonicalize());
        Source::read(path)
    }

    /// That `input` names, if it names one.
    pub fn folder<'i>(&self, input: &'i Input) -> Option<&'i Path> {
        if let Input::Named(path) = input { self.reach(path).ok().filter(|path| path.is_dir()) } else { None }
    }

    /// But for hidden ones. What cannot be looked at stays, to be reported.
    pub fn files_under(&self, folder: &Path) -> Result<Vec<Input>> {
        let is_shown =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let entries = walkdir::WalkDir::new(self.reach(folder)?).sort_by_file_name().into_iter().filter_entry(is_shown);
        let paths =
            entries.map(|entry| entry.map_or_else(|it| it.path().unwrap_or(folder).into(), |it| it.into_path()));
        let files = paths.filter(|path: &PathBuf| path.is_file() || !path.exists()).take(MOST_FILES + 1);
        match Vec::from_iter(files.map(Input::from)) {
            files if files.is_empty() => Err(Error::new(format!("there is no file in {}", folder.display()))),
            files => admit_files(files.len()).map(|()| files),
        }
    }

    /// `what` stands for the name of one that has none.
    pub fn source(&self, input: &Input, what: &str) -> Result<Source> {
        match input {
            Input::Named(path) => self.file(path),
            Input::Text { text, name } => Source::decode(name.as_deref().unwrap_or(what), text.as_bytes()),
            Input::Value(Value::Array(rows)) if rows.iter().any(Value::is_object) => {
                Ok(Source::new(what, Table::of(rows)?.render(Format::Csv)))
            }
            Input::Value(value) => Ok(Source::new(what, format!("{value:#}"))),
        }
    }

    /// The name that results call it by, and its text. A path counts from `folder`.
    pub fn find(&self, kind: Collection, input: &Input, folder: &Path) -> Result<(String, Source)> {
        let source = match (input, input.name()) {
            (_, Some(name)) if let Some(source) = kind.get(name) => return Ok((name.into(), source)),
            (_, Some(name)) if !looks_like_path(name) && !self.reach(&folder.join(name)).is_ok_and(Path::exists) => {
                return Err(unknown_name(&format!("{} or file", kind.word), name, kind.names()));
            }
            (Input::Named(path), _) => self.file(&folder.join(path))?,
            // A Hugging Face model stays JSON.
            (Input::Value(Value::Object(keys)), _) if !keys.contains_key("model_type") => {
                // What `show` adds to a system is no part of its file.
                let mut keys = keys.clone();
                keys.shift_remove("derived").and_then(|_| keys.shift_remove("ranks"));
                let text = toml::to_string(&keys).map_err(|cause| Error::new(cause.to_string()).about(kind.word))?;
                Source::new(kind.word, text)
            }
            _ => self.source(input, kind.word)?,
        };
        let name = Path::new(input.name().unwrap_or(&source.name)).file_stem().unwrap_or_default();
        Ok((name.to_string_lossy().into(), source))
    }

    pub fn data(&self, source: &Source, hints: &Hints) -> Result<Data> {
        let reading = collsim_measure::read(source, hints)?;
        self.notes(reading.notes);
        self.assume(reading.assumptions);
        Ok(reading.data)
    }

    pub fn system_file(&self, input: &Input, folder: &Path) -> Result<SystemFile> {
        let is_example = |name: &str| {
            bundled::EXAMPLES.get(name).is_some() && !self.reach(&folder.join(name)).is_ok_and(Path::is_file)
        };
        let kind = if input.name().is_some_and(is_example) { bundled::EXAMPLES } else { bundled::SYSTEMS };
        let (name, mut source) = self.find(kind, input, folder)?;
        if is_astra_network(&source)
            && let Data::Network(dimensions) = self.data(&source, &Hints::default())?
        {
            source = Source::new(format!("{}, as a system file", source.name), file_of_network(&dimensions));
        }
        let mistaken = |hint| Error::new(format!("{} is no system file", source.name)).with_hint(hint);
        SystemFile::parse(&name, &source, bundled::catalog()?).map_err(|error| use_of(&source).map_or(error, mistaken))
    }

    pub fn system(&self, input: &Input) -> Result<System> {
        self.system_file(input, "".as_ref())?.configured(&[], None)
    }

    pub fn placement(&self, input: Option<&Input>) -> Result<Placement> {
        let named = |input: &Input| Placement::named(input.name().unwrap_or(""), |_| self.source(input, "placement"));
        input.map_or(Ok(Placement::Packed), named)
    }

    pub fn study(&self, input: &Input) -> Result<Study> {
        let (name, source) = self.find(bundled::STUDIES, input, "".as_ref())?;
        let folder = if let Input::Named(path) = input { path.parent() } else { None };
        Study::parse(&name, &source, &Folder { task: self, folder: folder.unwrap_or("".as_ref()) })
    }
}

/// What to do with a file that was taken for a system.
fn use_of(source: &Source) -> Option<&'static str> {
    match collsim_measure::read(source, &Hints::default()).map(|it| it.data) {
        Ok(Data::Timings(_)) => Some("`collsim calibrate` makes one from these measurements"),
        Ok(Data::Node(_)) => Some("`collsim import` makes one from this topology"),
        _ => source.text.trim_start().starts_with("<algo").then_some("pass a schedule with --schedule"),
    }
}

fn looks_like_path(name: &str) -> bool {
    name == "-" || name.contains(['/', '\\']) || name.ends_with(".toml")
}

/// What a study in `folder` names.
struct Folder<'a> {
    task: &'a Task<'a>,
    folder: &'a Path,
}

impl Resolver for Folder<'_> {
    fn system(&self, name_or_path: &str) -> Result<SystemFile> {
        self.task.system_file(&name_or_path.into(), self.folder)
    }

    fn workload(&self, name_or_path: &str) -> Result<(Workload, Vec<Source>)> {
        let (name, source) = self.task.find(bundled::WORKLOADS, &name_or_path.into(), self.folder)?;
        let mut sources = vec![Source::new(name_or_path, &source.text)];
        let read = |path: &Path| {
            let name = path.strip_prefix(self.folder).unwrap_or(path).display().to_string();
            self.task.file(path).inspect(|config| sources.push(Source::new(name, &config.text)))
        };
        Ok((Workload::parse(&name, &source, read)?, sources))
    }

    fn trace(&self, path: &str) -> Result<Option<Recording>> {
        let (place, is_bundled) = (self.folder.join(path), bundled::WORKLOADS.get(path).is_some());
        let (is_there, input) = (self.task.reach(&place).is_ok_and(Path::exists), Input::from(place));
        let is_trace = !is_bundled
            && is_there
            && (self.task.folder(&input).is_some() || self.task.trace_format(&input)?.is_some());
        is_trace.then(|| self.task.recording(&[input])).transpose()
    }

    fn training_defaults(&self) -> Result<Defaults> {
        bundled::training_defaults()
    }

    fn file(&self, path: &str) -> Result<Source> {
        self.task.file(&self.folder.join(path))
    }
}
