use std::path::Path;
use std::sync::{Mutex, PoisonError};

use collsim_base::{Error, Result};
pub use collsim_infer::calibrate::{Accuracy, HoldOut};
use collsim_infer::calibrate::{compare, runs};
use collsim_measure::Hints;
use collsim_sim::Options;

use super::System;
use crate::bundled::Files;
use crate::command::Calibrate;
use crate::command::usable::Selection;
use crate::task::Task;

/// Timed collectives, from logs and tables.
///
/// ```
/// use collsim::{HoldOut, Measurements, System};
///
/// # std::env::set_current_dir("../..").unwrap();
/// let measured = Measurements::read(["validation/sip6/sip_allreduce_latency.csv"])?;
/// let start = System::load("sip6")?.with("sip.bandwidth=10 GB/s")?;
/// let fit = measured.calibrate(Some(&start), HoldOut::Sizes)?;
/// assert!(fit.seen.mean_abs_error_pct < measured.validate(&start)?.accuracy.mean_abs_error_pct);
/// # Ok::<(), collsim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Measurements {
    files: Files,
    notes: Vec<String>,
}

/// A system fitted to [`Measurements`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Calibration {
    /// Fitted on all rows.
    pub system: System,
    /// Of a first fit, on the rows that it was not shown. `None` if none could be held out.
    pub held_out: Option<Accuracy>,
    /// Of `system`, on the rows that it was fitted to.
    pub seen: Accuracy,
    /// What was assumed, what the data overruled or cannot determine, and why `held_out` may mislead, in words.
    pub notes: Vec<String>,
}

/// A system against [`Measurements`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Validation {
    /// Over the rows that ran.
    pub accuracy: Accuracy,
    /// Of each of those, in the order of the files, in % of what was measured. Positive where the prediction is too slow.
    pub errors_pct: Vec<f64>,
    /// The rows that the system cannot run: their places among all, and why.
    pub left_out: Vec<(usize, Error)>,
}

impl Measurements {
    /// Any files of timings that `collsim import` reads without options.
    pub fn read(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let read = |task: &Task, path: &Path| {
            task.file(path).and_then(|it| Ok((it.name.clone(), task.data(&it, &Hints::default())?)))
        };
        let (files, notes) =
            noting(|task| paths.into_iter().map(|it| read(task, it.as_ref())).collect::<Result<Files>>())?;
        runs(&files)?;
        Ok(Self { files, notes })
    }

    /// What the readers inferred, and each row that they left out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// How wrong `system` is on these rows, but for those that move no data and those of failed runs. As on the command
    /// line, rows that it cannot run are left out, unless all are.
    pub fn validate(&self, system: &System) -> Result<Validation> {
        let selection = Selection::of(&self.files, Some(&system.0), &Task::quiet())?;
        let rows = Vec::from_iter(selection.rows().map(|(_, row)| row));
        let compared = compare(&system.0, &rows, &Options::default(), &|| {});
        let left_out =
            Vec::from_iter(compared.iter().enumerate().filter_map(|(row, it)| Some((row, it.clone().err()?))));
        if let Some((_, error)) = left_out.first().filter(|_| left_out.len() == rows.len()) {
            return Err(error.clone());
        }
        let errors_pct = Vec::from_iter(compared.into_iter().flatten().map(|row| row.error_pct));
        Ok(Validation { accuracy: Accuracy::of(errors_pct.iter().copied()), errors_pct, left_out })
    }

    /// Fits a system's physical parameters. Without a `start`, one is assumed from the GPU and the jobs in the logs.
    pub fn calibrate(&self, start: Option<&System>, hold_out: HoldOut) -> Result<Calibration> {
        let request = Calibrate { hold_out: Some(hold_out), ..Calibrate::default() };
        let ((fit, _), notes) = noting(|task| request.fit_collectives(start.map(|it| &it.0), &self.files, task))?;
        let (held_out, seen, misses) = (fit.held_out(), fit.seen_errors(), fit.misses());
        let notes = [notes, misses, fit.choices, fit.doubts].concat();
        Ok(Calibration { system: System(fit.system), held_out, seen, notes })
    }
}

/// What `work` gives, and its notes.
fn noting<T>(work: impl FnOnce(&Task) -> Result<T>) -> Result<(T, Vec<String>)> {
    let notes = Mutex::default();
    let task = Task::new(&notes, Vec::new());
    let result = work(&task)?;
    task.tell_assumptions();
    drop(task);
    Ok((result, notes.into_inner().unwrap_or_else(PoisonError::into_inner)))
}
