use std::cell::RefCell;
use std::path::Path;

use collsim_calibrate::start::given_or_assumed;
pub use collsim_calibrate::{HoldOut, Summary as Accuracy};
use collsim_calibrate::{Pool, calibrate, compare, runs};
use collsim_measure::{Hints, Measurement, Run};
use collsim_sim::Options;
use collsim_terms::Result;

use super::System;
use crate::bundled::{self, Files};
use crate::inputs::Inputs;

/// Timed collectives, from logs and tables.
///
/// ```
/// use collsim::{HoldOut, Measurements, System};
///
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
    /// Over all rows.
    pub accuracy: Accuracy,
    /// Of each row, in the order of the files, in % of what was measured. Positive where the prediction is too slow.
    pub errors_pct: Vec<f64>,
}

impl Measurements {
    /// Any files of timings that `collsim import` reads without options.
    pub fn read(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let notes = RefCell::new(Vec::new());
        let note = |note: &str| notes.borrow_mut().push(note.to_owned());
        let inputs = Inputs::new(&note);
        let read =
            |path: &Path| inputs.file(path).and_then(|it| Ok((it.name.clone(), inputs.data(&it, &Hints::default())?)));
        let files = paths.into_iter().map(|path| read(path.as_ref())).collect::<Result<Files>>()?;
        runs(&files)?;
        Ok(Self { files, notes: notes.take() })
    }

    /// What the readers inferred, and each row that they left out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// How wrong `system` is on these rows. A row that it cannot run is an error.
    pub fn validate(&self, system: &System) -> Result<Validation> {
        let compared = compare(&system.0, &rows(&self.runs()?), &Options::default(), &|| {});
        let errors_pct = compared.into_iter().map(|row| Ok(row?.error_pct)).collect::<Result<Vec<_>>>()?;
        Ok(Validation { accuracy: Accuracy::of(errors_pct.iter().copied()), errors_pct })
    }

    /// Fits a system's physical parameters. Without a `start`, one is assumed from the GPU and the jobs in the logs.
    pub fn calibrate(&self, start: Option<&System>, hold_out: HoldOut) -> Result<Calibration> {
        let runs = self.runs()?;
        let (rows, given, catalog) = (rows(&runs), start.map(|system| &system.0), bundled::catalog()?);
        let start = |seen: &[&Measurement]| given_or_assumed(given, &runs, seen, catalog.clone());
        let (whole, assumed) = start(&rows)?;
        let pool = Pool::of_generation(bundled::systems()?, &whole, &self.files);
        let fit = calibrate(&|seen| Ok(start(seen)?.0), &pool, &rows, &self.files, hold_out, &|_| {})?;
        Ok(Calibration {
            held_out: fit.held_out(),
            seen: fit.seen_errors(),
            notes: [assumed, pool.note().into_iter().collect(), fit.misses(), fit.choices, fit.doubts, fit.cautions]
                .concat(),
            system: System(fit.system),
        })
    }

    fn runs(&self) -> Result<Vec<&Run>> {
        Ok(runs(&self.files)?.into_iter().map(|(_, run)| run).collect())
    }
}

fn rows<'a>(runs: &[&'a Run]) -> Vec<&'a Measurement> {
    runs.iter().flat_map(|run| &run.rows).collect()
}
