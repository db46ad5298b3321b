//! Run tables: each row brings its own model, layout and GPUs, and one set of rates serves them all.

mod case;

use std::collections::{BTreeMap, BTreeSet};

pub use case::{RunCase, assumptions};
use collsim_base::{Error, ErrorKind, Fidelity, Micros, Result, error_pct};
use collsim_jobs::training::{Trainer, TrainingSetup};
use collsim_machine::{Rates, System};
use collsim_measure::{Data, TrainingRun};
use collsim_sim::Options;
use collsim_workload::training::{Accelerator, Layout, Workload};
use rayon::prelude::*;
use serde::Serialize;

use super::fit::{StepTrial, fit};
use super::{CalibratedRates, record, with_training};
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

/// `system` with room for the largest run, by the GPUs that runs have in a node.
fn grown(system: &System, cases: &[&RunCase]) -> Result<BTreeMap<Option<u32>, System>> {
    let mut most = BTreeMap::new();
    for RunCase { run, .. } in cases.iter().filter(|case| case.job.is_ok()) {
        most.entry(run.gpus_per_node).and_modify(|most| *most = run.gpus.max(*most)).or_insert(run.gpus);
    }
    let grown = |(per_node, gpus): (Option<u32>, u32)| {
        match per_node.filter(|&it| it != system.ranks_per_host()) {
            Some(each) if system.fabric().tiers().len() > 1 => {
                system.for_job(gpus.next_multiple_of(each), gpus.div_ceil(each))
            }
            _ => system.clone().holding(gpus),
        }
        .map(|system| (per_node, system))
    };
    most.into_iter().map(grown).collect()
}

/// A case that can run.
struct Ready<'a> {
    trainer: Trainer<'a>,
    workload: &'a Workload,
    layout: Layout,
}

fn ready<'a>(
    systems: &'a BTreeMap<Option<u32>, System>,
    cases: &[&'a RunCase],
    setup: &TrainingSetup<'a>,
) -> Result<Vec<Result<Ready<'a>>>> {
    let lab = |(&per_node, system): (&Option<u32>, &'a System)| {
        let ranks =
            cases.iter().filter(|it| it.job.is_ok() && it.run.gpus_per_node == per_node).map(|it| it.run.gpus).max();
        Ok((per_node, TrainingSetup { ranks, ..setup.clone() }.lab(system)?))
    };
    let labs = systems.iter().map(lab).collect::<Result<BTreeMap<_, _>>>()?;
    let options = Options { fidelity: Fidelity::Estimated, ..setup.options };
    let ready = |RunCase { run, job, .. }: &'a RunCase| {
        let (workload, layout) = job.as_ref().map_err(Error::clone)?;
        let (system, lab) = (&systems[&run.gpus_per_node], labs[&run.gpus_per_node].clone());
        let device = Accelerator::of(system, workload, &setup.defaults, Some(run.gpu.as_deref().unwrap_or_default()))?;
        Ok(Ready { trainer: Trainer::on(system, lab, workload, device, options), workload, layout: *layout })
    };
    Ok(cases.iter().copied().map(ready).collect())
}

/// At the device's own rates, unless others are given.
fn judge(system: &System, case: &RunCase, ready: &Result<Ready>, rates: Option<&Rates>) -> Result<Judged> {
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
) -> Result<(Vec<Judged>, BTreeSet<String>)> {
    let systems = grown(system, cases)?;
    let ready = ready(&systems, cases, setup)?;
    let rows =
        cases.par_iter().zip(&ready).map(|(case, ready)| judge(system, case, ready, None)).inspect(|_| advance());
    Ok((
        rows.collect::<Result<_>>()?,
        ready.iter().flatten().flat_map(|it| it.trainer.device().assumptions.clone()).collect(),
    ))
}

/// Fits the rates of `system`'s own section to the timed `cases` of `data`, starting from those that it gives the first.
pub fn calibrate(
    system: &System,
    (data, cases): (&[(String, Data)], &[&RunCase]),
    setup: &TrainingSetup,
    hold_out: HoldOut,
    advance: &(dyn Fn(f64) + Sync),
) -> Result<CalibratedRates<Judged>> {
    let systems = grown(system, cases)?;
    let ready = ready(&systems, cases, setup)?;
    let timed =
        cases.iter().zip(&ready).filter_map(|(case, ready)| Some((*case, ready.as_ref().ok()?, case.run.step_us?)));
    let timed = Vec::from_iter(timed);
    let Some((_, first, _)) = timed.first() else {
        let cause =
            cases.iter().find_map(|case| case.job.as_ref().err().map(|error| error.clone().about(case.place())));
        return Err(cause.unwrap_or_else(|| {
            Error::new("no run has a step time to fit")
                .with_hint("`collsim validate` says whether each is expected to fit in memory")
        }));
    };
    let start = setup.defaults.by_kernel(first.trainer.device().rates);
    let trials = timed.par_iter().map(|&(case, Ready { trainer, layout, .. }, step)| {
        StepTrial::new(trainer, &start, *layout, step).map_err(|error| error.about(case.place()))
    });
    let trials = trials.collect::<Result<Vec<_>>>()?;

    let (left_out, folds) = folds(&Vec::from_iter(timed.iter().map(|it| it.0)), hold_out)?;
    let without = |fold: &[&RunCase]| {
        let seen = trials.iter().zip(&timed).filter(|(_, (case, ..))| !fold.iter().any(|it| std::ptr::eq(*it, *case)));
        let fitted = fit(&start, &Vec::from_iter(seen.map(|(trial, _)| trial)));
        advance(1.0 / (folds.len() + 1) as f64);
        setup.options.proceed().map(|()| fitted)
    };
    let judged = |rates: &Rates, is_wanted: &(dyn Fn(&RunCase) -> bool + Sync)| -> Result<Vec<_>> {
        let wanted = cases.par_iter().zip(&ready).filter(|(case, _)| is_wanted(case));
        wanted.map(|(case, ready)| judge(system, case, ready, Some(rates))).collect()
    };
    let predict =
        |fold: &Vec<&RunCase>| judged(&without(fold)?.0, &|case| fold.iter().any(|it| std::ptr::eq(*it, case)));
    let held_out = folds.iter().map(predict).collect::<Result<Vec<_>>>()?.concat();
    let (rates, estimates) = without(&[])?;

    let runs = Vec::from_iter(timed.iter().map(|(_, ready, _)| (ready.workload, ready.layout)));
    let record = record::of(system, data, &runs, (left_out, summary(&held_out)), &estimates);
    let fitted = judged(&rates, &|_| true)?;
    let system = with_training(system, |training| {
        training.set_rates(rates);
        training.fit = Some(record.clone());
    })?;
    Ok(CalibratedRates { system, estimates, fitted, held_out, record })
}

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
