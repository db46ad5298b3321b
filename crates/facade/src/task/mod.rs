//! One request at work: who is told of it, what it reads and what it writes.

mod inputs;
pub mod kinds;
mod notes;
mod outputs;
mod traces;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use collsim_base::{Assumption, Error, Fidelity, Result};
use collsim_jobs::training::TrainingSetup;
use collsim_machine::SystemFile;
use collsim_report::Format;
use collsim_sim::Options;
pub use inputs::{Input, admit_files};

use crate::bundled;

/// Whoever makes a request. `()` hears nothing, and a `Mutex<Vec<String>>` collects the notes.
pub trait Caller: Sync {
    /// What was assumed or left out, or may mislead.
    fn note(&self, _text: &str) {}

    /// `Some(false)` gathers the assumptions into one note. Otherwise each has a note of its own, with its reason, and
    /// `Some(true)` is told if there are none.
    fn is_verbose(&self) -> Option<bool> {
        None
    }

    /// The share of an activity that is done.
    fn progress(&self, _activity: &str, _share: f64) {}

    /// One of several results, in words, as soon as it is known.
    fn interim(&self, _text: &str) {}

    /// Asked many times a second. Once it is true no more is written, and the call fails as cancelled.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// True before files are saved, and false after. A process that ends in between leaves unfinished files behind, so
    /// an interrupt should cancel the call instead.
    fn saving(&self, _has_begun: bool) {}

    /// How it will render the result, if it knows. What that would not show becomes notes, and what it could not hold is
    /// refused.
    fn format(&self) -> Option<Format> {
        None
    }

    /// False for a request from elsewhere. It can then name only what is bundled, and has to bring its files' texts.
    fn may_touch_files(&self) -> bool {
        true
    }

    /// The words that start collsim in a Slurm job.
    fn program(&self) -> Vec<String> {
        vec!["collsim".into()]
    }
}

impl Caller for () {}

impl Caller for Mutex<Vec<String>> {
    fn note(&self, text: &str) {
        self.lock().unwrap_or_else(PoisonError::into_inner).push(text.into());
    }
}

pub struct Task<'a> {
    pub caller: &'a dyn Caller,
    is_cancelled: Box<dyn Fn() -> bool + Sync + 'a>,
    may_touch_files: bool,
    /// The options that the request does not leave at their defaults.
    given: Vec<String>,
    /// So that no output replaces one of them.
    pub files_read: RefCell<Vec<PathBuf>>,
    /// Whether an output has replaced what it otherwise may not.
    pub has_forced: Cell<bool>,
    /// As it was before the settings, if there are any. It is kept since standard input cannot be read again.
    pub unchanged_system: RefCell<Option<SystemFile>>,
    /// The notes so far, so that none is given twice.
    noted: RefCell<BTreeSet<String>>,
    /// They are told when the work has ended.
    pub assumptions: RefCell<Vec<Assumption>>,
}

impl<'a> Task<'a> {
    pub fn new(caller: &'a dyn Caller, given: Vec<String>) -> Self {
        let (is_cancelled, may_touch_files) = (Box::new(|| caller.is_cancelled()), caller.may_touch_files());
        let (files_read, has_forced, unchanged_system, noted, assumptions) = Default::default();
        Self {
            caller,
            is_cancelled,
            may_touch_files,
            given,
            files_read,
            has_forced,
            unchanged_system,
            noted,
            assumptions,
        }
    }

    pub fn quiet() -> Self {
        Self::new(&(), Vec::new())
    }

    /// The same request, with its notes going elsewhere.
    pub fn heard_by<'b>(&'b self, caller: &'b dyn Caller) -> Task<'b> {
        let (is_cancelled, may_touch_files) = (Box::new(&self.is_cancelled), self.may_touch_files);
        Task { is_cancelled, may_touch_files, ..Task::new(caller, self.given.clone()) }
    }

    /// Every path that a request names passes here before it is looked at.
    pub fn reach<'p>(&self, path: &'p Path) -> Result<&'p Path> {
        let refusal = || Error::new(format!("{} is a file's name, and no file is opened here", path.display()));
        self.may_touch_files.then_some(path).ok_or_else(|| refusal().with_hint("give its text, or a bundled name"))
    }

    /// The usual ones, which heed the caller.
    pub fn options(&self) -> Options<'_> {
        Options { is_cancelled: &self.is_cancelled, ..Options::default() }
    }

    /// For training steps, which are exact where that is quick.
    pub fn training<'b>(&self, options: Options<'b>) -> Result<TrainingSetup<'b>> {
        let options = Options { fidelity: Fidelity::Auto, ..options };
        Ok(TrainingSetup { options, ..TrainingSetup::new(bundled::training_defaults()?) })
    }

    /// A function to call, from any thread, with each further share of `activity` that is done.
    pub fn meter(&self, activity: &'static str) -> impl Fn(f64) + Sync + use<'a> {
        const WHOLE: f64 = 1e12;
        let (caller, done) = (self.caller, AtomicU64::new(0));
        caller.progress(activity, 0.0);
        move |share| {
            let before = done.fetch_add((share * WHOLE) as u64, Ordering::Relaxed) as f64 / WHOLE;
            caller.progress(activity, (before + share).min(1.0));
        }
    }

    /// A function to call with the share of `activity` that is done. It fails once the caller has cancelled.
    pub fn watch(&self, activity: &'static str) -> impl Fn(f64) -> Result<()> {
        self.caller.progress(activity, 0.0);
        move |share| self.options().proceed().map(|()| self.caller.progress(activity, share.min(1.0)))
    }

    /// Those of the `options` that are given.
    pub fn given(&self, options: &[&'static str]) -> impl Iterator<Item = &'static str> {
        options.iter().copied().filter(|option| self.given.iter().any(|it| it == option))
    }

    /// Fails if one of the `options` is given although `is_idle`.
    pub fn refuse(&self, options: &[&'static str], is_idle: bool, why: &str) -> Result<()> {
        let refusal = |option| Error::new(without_effect(option, why)).with_hint("leave it out").blaming(option);
        self.given(options).find(|_| is_idle).map(refusal).map_or(Ok(()), Err)
    }

    /// The same, where that is harmless and a note will do.
    pub fn note_idle(&self, options: &[&'static str], is_idle: bool, why: &str) {
        self.notes(self.given(options).filter(|_| is_idle).map(|option| without_effect(option, why)));
    }
}

fn without_effect(option: &str, why: &str) -> String {
    format!("`--{}` has no effect {why}", option.replace('_', "-"))
}
