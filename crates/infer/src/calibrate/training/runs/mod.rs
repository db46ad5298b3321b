//! Run tables: each row brings its own model, layout and GPUs, and one set of rates serves all of a generation of GPU.

mod case;
mod sites;

use std::collections::{BTreeMap, BTreeSet};

pub use case::{RunCase, assumptions};
use collsim_base::{Assumption, Error, ErrorKind, Fidelity, Micros, Result, error_pct};
use collsim_jobs::training::TrainingSetup;
use collsim_machine::{Rates, System};
use collsim_measure::{Data, TrainingRun};
use collsim_workload::training::Layout;
use rayon::prelude::*;
use serde::Serialize;
pub use sites::Sited;
use sites::{Ready, Sites};

use super::fit::{StepTrial, fit};
use super::{CalibratedRates, FittedRate, record, with_training};
use crate::calibrate::{Accuracy, HoldOut};

const MAX_FOLDS: usize = 5;
/// With fewer models, one left out takes too much with it.
const MODELS_TO_SPARE_ONE: usize = 3;

/// A run beside its prediction, which is missing if the run cannot be simulated.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Judged {
    pub system: String,
    #[serde(flatten)]
    pub run: TrainingRun,
    pub parallel: Option<Layout>,
    pub predicted_us: Option<Micros>,
    pub predicted_low_us: Option<Micros>,
    pub predicted_high_us: Option<Micros>,
    pub error_pct: Option<f64>,
    pub fits: Option<bool>,
    /// Of tensors.
    pub predicted_memory_mib: Option<f64>,
    pub mfu: Option<f64>,
    pub fidelity: Option<Fidelity>,
    /// Why there is no prediction.
    pub error: Option<String>,
}

pub fn summary(rows: &[Judged]) -> Accuracy {
    Accuracy::of(rows.iter().filter_map(|row| row.error_pct))
}

/// At the device's own rates, unless others are given.
fn judge((system, case): Sited, ready: &Result<Ready>, rates: Option<&Rates>) -> Result<Judged> {
    let step =
        |Ready { trainer, layout, .. }: &Ready| trainer.step_at(rates.unwrap_or(&trainer.device().rates), *layout);
    let (step, error) = match ready.as_ref().map_err(Error::clone).and_then(step) {
        Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
        Err(error) => (None, Some(error.about(case.place()).message().into())),
        Ok(step) => (Some(step), None),
    };
    let (step, predicted_us) = (step.as_ref(), step.as_ref().map(|step| step.time.into()));
    // A fit's own rates have no record of their errors yet.
    let [predicted_low_us, predicted_high_us] =
        step.filter(|_| rates.is_none()).map_or([None; 2], |step| step.interval_us());
    Ok(Judged {
        predicted_low_us,
        predicted_high_us,
        system: system.name().into(),
        run: case.run.clone(),
        parallel: step.map(|step| step.layout),
        predicted_us,
        error_pct: predicted_us.zip(case.run.step_us).map(|(predicted, measured)| error_pct(predicted, measured)),
        fits: step.map(|step| step.fits),
        predicted_memory_mib: step.map(|step| step.peak_memory().as_mib()),
        mfu: step.and_then(|step| step.mfu),
        fidelity: step.map(|step| step.fidelity),
        error,
    })
}

/// A row for each case, and what was assumed of the devices. `advance` is told of each case that is done.
pub fn compare(
    system: &System,
    cases: &[&RunCase],
    setup: &TrainingSetup,
    advance: &(dyn Fn() + Sync),
) -> Result<(Vec<Judged>, BTreeSet<Assumption>)> {
    let cases = Vec::from_iter(cases.iter().map(|&case| (system, case)));
    let sites = Sites::of(&cases)?;
    let ready = sites.ready(&cases, setup)?;
    let rows = cases.par_iter().zip(&ready).map(|(&case, ready)| judge(case, ready, None)).inspect(|_| advance());
    Ok((
        rows.collect::<Result<_>>()?,
        ready.iter().flatten().flat_map(|it| it.trainer.device().assumptions.clone()).collect(),
    ))
}

/// Fits rates to the timed `cases` of `data`, for each generation of GPU from those that its first case is given. They become
/// those of `system`'s own section.
pub fn calibrate(
    system: &System,
    (data, cases): (&[(String, Data)], &[Sited]),
    setup: &TrainingSetup,
    hold_out: HoldOut,
    advance: &(dyn Fn(f64) + Sync),
) -> Result<CalibratedRates<Judged>> {
    let (sites, defaults) = (Sites::of(cases)?, &setup.defaults);
    let ready = sites.ready(cases, setup)?;
    let timed = cases
        .iter()
        .zip(&ready)
        .filter_map(|((_, case), ready)| Some((*case, ready.as_ref().ok()?, case.run.step_us?)));
    let timed = Vec::from_iter(timed);
    let Some(&(first, ..)) = timed.first() else {
        let cause =
            cases.iter().find_map(|(_, case)| case.job.as_ref().err().map(|error| error.clone().about(case.place())));
        return Err(cause.unwrap_or_else(|| {
            Error::new("no run has a step time to fit")
                .with_hint("`collsim validate` says whether each is expected to fit in memory")
        }));
    };
    // Rates are fitted for the GPU of a generation's first run, and are scaled to its others.
    let generation = |case: &RunCase| defaults.family_of(case.gpu()).or(defaults.family_of(first.gpu()));
    let leader = |case: &RunCase| timed.iter().position(|it| generation(it.0) == generation(case)).unwrap_or(0);
    let ratio = |case: &RunCase| defaults.ratio(timed[leader(case)].0.gpu(), case.gpu());
    let start = |leader: usize| defaults.by_kernel(timed[leader].1.trainer.device().rates);
    let trials = timed.par_iter().map(|&(case, Ready { trainer, layout, .. }, step)| {
        StepTrial::new(trainer, (&start(leader(case)), ratio(case)), *layout, step)
            .map_err(|error| error.about(case.place()))
    });
    let (trials, leaders) =
        (trials.collect::<Result<Vec<_>>>()?, BTreeSet::from_iter(timed.iter().map(|it| leader(it.0))));

    let (left_out, folds) = folds(&Vec::from_iter(timed.iter().map(|it| it.0)), hold_out)?;
    let is_in = |fold: &[&RunCase], case: &RunCase| fold.iter().any(|it| std::ptr::eq(*it, case));
    let without = |fold: &[&RunCase]| {
        let of_generation = |&own: &usize| {
            let seen = trials.iter().zip(&timed).filter(|(_, (case, ..))| leader(case) == own && !is_in(fold, case));
            let fitted = fit(&start(own), &Vec::from_iter(seen.map(|(trial, _)| trial)));
            advance(1.0 / ((folds.len() + 1) * leaders.len()) as f64);
            setup.options.proceed().map(|()| (own, fitted))
        };
        leaders.iter().map(of_generation).collect::<Result<BTreeMap<_, _>>>()
    };
    let rates_of = |fits: &Fits, case: &RunCase| super::parameters::rounded(ratio(case).scaled(&fits[&leader(case)].0));
    let judged = |fits: &Fits, fold: Option<&[&RunCase]>| -> Result<Vec<_>> {
        let wanted = cases.par_iter().zip(&ready).filter(|((_, case), _)| fold.is_none_or(|fold| is_in(fold, case)));
        wanted.map(|(&case, ready)| judge(case, ready, Some(&rates_of(fits, case.1)))).collect()
    };
    let held_out = folds.iter().map(|fold| judged(&without(fold)?, Some(fold))).collect::<Result<Vec<_>>>()?.concat();
    let fits = without(&[])?;

    let (rates, estimates) = fits[&0].clone();
    let runs = Vec::from_iter(timed.iter().map(|(_, ready, _)| (ready.workload, ready.layout)));
    let record = record::of(system, data, &runs, (left_out, summary(&held_out)), &estimates);
    let by_gpu =
        timed.iter().filter_map(|(case, ..)| Some((defaults.name_of(case.gpu())?.to_owned(), rates_of(&fits, case))));
    let by_gpu = Some(BTreeMap::from_iter(by_gpu)).filter(|all| all.len() > 1).unwrap_or_default();
    let own = system.spec().training.device.as_deref().or(system.spec().nccl.as_ref().map(|it| it.gpu.as_str()));
    let rates = own.and_then(|own| by_gpu.get(defaults.name_of(own)?)).copied().unwrap_or(rates);
    let system = with_training(system, |training| {
        training.set_rates(rates);
        (training.gpu, training.fit) = (by_gpu, Some(record.clone()));
    })?;
    Ok(CalibratedRates { system, estimates, fitted: judged(&fits, None)?, held_out, record })
}

/// By the place of a generation's first run.
type Fits = BTreeMap<usize, (Rates, Vec<FittedRate>)>;

/// What is left out in turn, in words and as sets of cases.
fn folds<'a, 'b>(cases: &[&'a RunCase<'b>], hold_out: HoldOut) -> Result<(&'static str, Vec<Vec<&'a RunCase<'b>>>)> {
    let dealt = |key: &dyn Fn(&RunCase) -> String| {
        let keys = Vec::from_iter(cases.iter().map(|case| key(case)).collect::<BTreeSet<_>>());
        let fold = |fold: usize| {
            cases
                .iter()
                .copied()
                .filter(|case| keys.binary_search(&key(case)).is_ok_and(|it| it % MAX_FOLDS == fold))
                .collect()
        };
        (keys.len(), (0..keys.len().min(MAX_FOLDS)).map(fold).collect())
    };
    let mut gpus = Vec::from_iter(cases.iter().map(|case| case.run.gpus));
    gpus.sort_unstable();
    let larger = Vec::from_iter(cases.iter().copied().filter(|case| case.run.gpus > gpus[(gpus.len() - 1) / 2]));
    let of_layout = |case: &RunCase| {
        case.job.as_ref().map(|(_, layout)| format!("{} {:?}", case.family(), layout.degrees())).unwrap_or_default()
    };
    Ok(match (hold_out, dealt(&|case| case.family()), dealt(&of_layout)) {
        (HoldOut::Topology, ..) => {
            return Err(Error::new("runs have no topology to hold out").with_hint("use largest, or none"));
        }
        (HoldOut::None, ..) => ("none", Vec::new()),
        (HoldOut::Largest, ..) if !larger.is_empty() => ("the runs on more GPUs than the median", vec![larger]),
        (_, (MODELS_TO_SPARE_ONE..=MAX_FOLDS, folds), _) => ("each model", folds),
        (_, (MODELS_TO_SPARE_ONE.., folds), _) => ("each fifth of the models", folds),
        (.., (2..=MAX_FOLDS, folds)) => ("each layout", folds),
        (.., (2.., folds)) => ("each fifth of the layouts", folds),
        _ => ("none", Vec::new()),
    })
}
