//! Reading a fleet's files, of which some may be unreadable.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use collsim_base::{Assumption, Error, Result, counted};
use collsim_infer::health::Finding;
use collsim_machine::System;
use collsim_measure::{Data, crash_in};
use collsim_workload::trace::TraceFormat;

use super::Check;
use super::page::NAMES;
use super::role::Role;
use crate::bundled::Files;
use crate::options::Counts;
use crate::task::{Input, Task, admit_files};

/// With more files, a note that they share is given once.
const FEW_FILES: usize = 3;

/// What could be read, and a finding for each file that could not. If that is all of them, it is an error.
pub fn read(check: &Check, system: Option<&System>, task: &Task) -> Result<(Files, Vec<Finding>)> {
    let (mut profiles, mut batches) = (Vec::new(), Vec::new());
    let inputs = expanded(check, task)?;
    Counts::check(&check.data.job, &Vec::from_iter(inputs.iter().map(Input::label)))?;
    for (input, number) in inputs.into_iter().zip(1..) {
        match input {
            Input::Text { text, name: None } => {
                batches.push(vec![Input::Text { text, name: Some(format!("data {number}")) }])
            }
            _ if matches!(task.trace_format(&input), Ok(Some(TraceFormat::Profile))) => profiles.push(input),
            _ => batches.push(vec![input]),
        }
    }
    batches.extend((!profiles.is_empty() || batches.is_empty()).then_some(profiles));

    let (notes, advance, count) = (Mutex::new(Vec::new()), task.meter("reading"), batches.len());
    let (reader, mut files, mut unread) = (task.heard_by(&notes), Files::new(), Vec::new());
    for batch in batches {
        task.options().proceed()?;
        let name = batch.first().map(Input::label).unwrap_or_default();
        let role = Role::of(&name);
        match check.data.read_these(&batch, check.system.nodes, system, &reader).map(judgeable) {
            Ok(Ok(own)) => files.extend(own),
            Ok(Err(error)) if !role.is_of_job() => unread.push((name, error, false)),
            Err(error) if error.key().is_some() => return Err(error),
            Ok(Err(error)) | Err(error) => {
                let source = batch.first().and_then(|input| reader.source(input, "data").ok());
                files.extend(source.as_ref().and_then(crash_in).map(|crash| (name.clone(), crash)));
                let is_named = |input: &Input| !matches!(input, Input::Named(_)) || check.data.files.contains(input);
                let is_due = |input| (role == Role::Unknown && is_named(input)) || !check.data.is_stray(input, task);
                let is_excused = source.is_some_and(|source| role.excuses(&source));
                unread.push((name, error, !is_excused && (role.is_of_job() || batch.iter().any(is_due))));
            }
        }
        advance(1.0 / count as f64);
    }
    task.files_read.borrow_mut().extend(reader.files_read.take());
    let assumptions = reader.assumptions.take();
    drop(reader);
    task.assume(if count > FEW_FILES { one_of_each(assumptions) } else { assumptions });
    let notes = notes.into_inner().unwrap_or_else(PoisonError::into_inner);
    task.notes(if count > FEW_FILES { tallied(notes) } else { notes });
    if files.iter().all(|(_, data)| matches!(data, Data::Node(_))) {
        let first = unread.into_iter().min_by_key(|(.., is_measurement)| !is_measurement);
        return Err(first.map_or_else(|| nothing_timed(&files[0].0), |(_, error, _)| error));
    }
    let findings = unread.iter().map(|(name, error, is_measurement)| Finding::unreadable(name, error, *is_measurement));
    Ok((files, findings.collect()))
}

fn nothing_timed(name: &str) -> Error {
    let hint = "check takes benchmark logs, measurement tables and profiles, and beside them a node's topology";
    Error::new(format!("{name} holds no timed collectives")).with_hint(hint)
}

fn judgeable(files: Files) -> Result<Files> {
    match files.iter().find(|(_, data)| !matches!(data, Data::Timings(_) | Data::Profile(_) | Data::Node(_))) {
        Some((name, _)) => Err(nothing_timed(name)),
        None => Ok(files),
    }
}

/// With the files under each folder in its place, but for earlier reports, which quote old crashes.
fn expanded(check: &Check, task: &Task) -> Result<Vec<Input>> {
    let is_report = |input: &Input| {
        matches!(input, Input::Named(path)
            if NAMES.iter().any(|name| path.ends_with(name)) && NAMES.iter().all(|name| path.with_file_name(name).is_file()))
    };
    let mut inputs = Vec::new();
    for input in &check.data.files {
        match task.folder(input) {
            Some(folder) => inputs.extend(task.files_under(folder)?.into_iter().filter(|it| !is_report(it))),
            None if check.data.files.len() > 1 && task.reach(input.label().as_ref()).is_ok() && is_report(input) => {}
            None => inputs.push(task.rereadable(input)?),
        }
        admit_files(inputs.len())?;
    }
    Ok(inputs)
}

/// Notes read `file:line: cause`.
fn tallied(notes: Vec<String>) -> Vec<String> {
    let mut causes = BTreeMap::<&str, (&str, usize)>::new();
    for note in &notes {
        causes.entry(note.split_once(": ").map_or(note, |(_, cause)| cause)).or_insert((note, 0)).1 += 1;
    }
    causes.into_values().map(|(first, count)| with_count(first, count)).collect()
}

fn one_of_each(mut assumptions: Vec<Assumption>) -> Vec<Assumption> {
    assumptions.sort_by(|a, b| a.gist.cmp(&b.gist));
    let first = |alike: &[Assumption]| Assumption::new(&alike[0].gist, with_count(&alike[0].sentence, alike.len()));
    assumptions.chunk_by(|a, b| a.gist == b.gist).map(first).collect()
}

fn with_count(first: &str, count: usize) -> String {
    if count == 1 { first.into() } else { format!("{first} (and in {})", counted(count - 1, "more place")) }
}
