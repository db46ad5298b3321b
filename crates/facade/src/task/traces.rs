//! Finding traces: files, folders of them, and text.

use std::fs::File;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use collsim_base::{Error, Rank, Result};
use collsim_machine::System;
use collsim_workload::trace::{Recording, Replayable, TraceFormat, TraceInput};

use super::{Input, Task};

impl Task<'_> {
    fn open(&self, input: &Input) -> Result<TraceInput<'static>> {
        let Input::Named(path) = input else {
            return self.source(input, "trace").and_then(|it| TraceInput::new(&it.name, Cursor::new(it.text), 0));
        };
        self.files_read.borrow_mut().extend(self.reach(path)?.canonicalize());
        let file = File::open(path).map_err(Error::cannot("read", path))?;
        let size = file.metadata().map_or(0, |it| it.len());
        TraceInput::new(&path.display().to_string(), file, size)
    }

    /// What can be read only once, such as standard input, as its text.
    pub fn rereadable(&self, input: &Input) -> Result<Input> {
        let Input::Named(path) = input else { return Ok(input.clone()) };
        if self.reach(path)?.is_file() || path.is_dir() {
            return Ok(input.clone());
        }
        self.file(path).map(|source| Input::Text { text: source.text, name: Some(source.name) })
    }

    /// `None` for what is no trace. A folder has the format of its first.
    pub fn trace_format(&self, input: &Input) -> Result<Option<TraceFormat>> {
        for file in self.trace_files(input)? {
            let file = self.open(&file)?;
            file.refusal().map_or(Ok(()), Err)?;
            if let Some(format) = file.recognised().filter(|&format| format != TraceFormat::Groups) {
                return Ok(Some(format));
            }
        }
        Ok(None)
    }

    /// Itself or, of a folder, the traces in it. If it has none, the profiles in its subfolders.
    pub fn trace_files(&self, input: &Input) -> Result<Vec<Input>> {
        let Some(folder) = self.folder(input) else { return Ok(vec![input.clone()]) };
        let entries = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.map_err(Error::cannot("read", folder))?;
        paths.retain(|path| {
            path.is_file() && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        });
        paths.sort();
        // A damaged trace must be reported, and not passed over.
        let is_named_so =
            |path: &Path| path.extension().is_some_and(|it| ["et", "gz", "goal"].iter().any(|own| it == *own));
        let (mut traces, mut refused) = (Vec::new(), Vec::new());
        for path in paths {
            match self.open(&(&path).into()) {
                Ok(file) if file.refusal().is_some() => refused.push(path.into()),
                file if is_named_so(&path) || file.as_ref().is_ok_and(|it| it.recognised().is_some()) => {
                    traces.push(path.into())
                }
                _ => {}
            }
        }
        if traces.is_empty() {
            let is_profile = |input: &Input| match self.open(input) {
                Ok(file) => file.recognised() == Some(TraceFormat::Profile),
                Err(_) => input.label().ends_with(".json.gz"),
            };
            traces.extend(self.files_under(folder).into_iter().flatten().filter(is_profile));
        }
        // One in a format that is not read is named only if nothing else is there to replay.
        Ok(if traces.is_empty() { refused } else { traces })
    }

    /// Of one job.
    pub fn recording(&self, inputs: &[Input]) -> Result<Recording> {
        let mut files = Vec::new();
        for input in inputs {
            let own = self.trace_files(input)?;
            if let Some(folder) = self.folder(input) {
                let all = std::fs::read_dir(folder).map_or(0, Iterator::count);
                if all > own.len() {
                    let (others, folder) = (all - own.len(), folder.display());
                    self.note(format!("left out what is not a trace: {others} of the {all} entries of {folder}"));
                }
            }
            files.extend(own);
        }
        let advance = self.meter("reading");
        let opened = files.iter().map(|file| self.open(file)).inspect(|_| advance(1.0 / files.len() as f64));
        collsim_workload::trace::read(opened, &|| self.options().proceed())
    }

    /// On so many `ranks`, if they are asked for.
    pub fn linked(&self, recording: Recording, system: &System, ranks: Option<Rank>) -> Result<Replayable> {
        let mut replayable = collsim_jobs::replay::link(recording, system, ranks, &self.options())?;
        self.notes(std::mem::take(&mut replayable.notes));
        Ok(replayable)
    }
}
