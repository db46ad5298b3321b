//! Training runs against their measurements: how wrong a system's rates are for a workload, and better ones.

mod bench;
mod fit;
mod observed;
mod parameters;
mod record;
pub mod runs;

use std::collections::BTreeSet;

use bench::Bench;
pub use bench::{Compared, Values};
use collsim_base::{Error, Result};
use collsim_jobs::training::TrainingSetup;
use collsim_machine::{Rates, System, Training, TrainingFit, WorkloadRates};
use collsim_measure::Data;
use collsim_workload::training::{GpuRatio, Layout, Workload};
use fit::StepTrial;
use observed::{Observed, Timed};
pub use parameters::FittedRate;
use rayon::prelude::*;

use crate::calibrate::Accuracy;

/// With fewer layouts than this, one left out may take with it all that the data says of a kind of parallelism.
const LAYOUTS_TO_SPARE_ONE: usize = 5;
const EACH_CONFIGURATION: &str = "each configuration";
const MAX_FOLDS: usize = 16;

#[derive(Clone, Debug)]
pub struct CalibratedRates<Row = Compared> {
    /// With the rates added or replaced.
    pub system: System,
    pub estimates: Vec<FittedRate>,
    /// Every measurement, against the fit to all.
    pub fitted: Vec<Row>,
    /// Every time, against a fit that did not see it.
    pub held_out: Vec<Row>,
    pub record: TrainingFit,
}

impl<Row> CalibratedRates<Row> {
    /// Whether the held-out error is that of layouts which the fit saw in no form.
    pub fn spared_whole_layouts(&self) -> bool {
        self.record.hold_out != EACH_CONFIGURATION
    }
}

/// Every measurement in `data` beside its prediction: times first, then memory.
pub fn compare(
    system: &System,
    workload: &Workload,
    setup: &TrainingSetup,
    data: &[(String, Data)],
) -> Result<Vec<Compared>> {
    let observed = Observed::gather(workload, data)?;
    let shapes = observed.shapes(system)?;
    let bench = Bench::new(system.name(), &shapes, workload, setup)?;
    bench.compare_all(&bench.rates(), &observed)
}

/// Fits the workload's rates to the times in `data`, starting from those that `system` gives it.
pub fn calibrate(
    system: &System,
    workload: &Workload,
    setup: &TrainingSetup,
    data: &[(String, Data)],
    hold_out: bool,
) -> Result<CalibratedRates> {
    let observed = Observed::gather(workload, data)?;
    if observed.times.is_empty() {
        return Err(Error::new("there is no step trace or table of step times to fit")
            .with_hint("the memory model has nothing to fit; `collsim validate` compares it with a table"));
    }
    let shapes = observed.shapes(system)?;
    let bench = Bench::new(system.name(), &shapes, workload, setup)?;
    let (start, all): (_, Vec<_>) = (bench.rates(), observed.times.iter().collect());
    // What cannot be simulated is refused here, with its reason, and not in the midst of the fit.
    bench.compare_all(&start, &observed)?;

    let trial = |it: &'_ Timed| StepTrial::new(bench.trainer(it.layout), (&start, GpuRatio::SAME), it.layout, it.step);
    let trials = all.iter().map(|it| Ok(trial(it)?.profiled(&it.ranks))).collect::<Result<Vec<_>>>()?;
    let without =
        |fold: &[Layout]| fit::fit(&start, &Vec::from_iter(trials.iter().filter(|it| !fold.contains(&it.layout))));
    let (left_out, folds) = if hold_out { folds(&observed.times) } else { ("none", Vec::new()) };
    let predict = |fold: &Vec<Layout>| {
        bench.compare_times(
            &without(fold).0,
            &Vec::from_iter(all.iter().copied().filter(|it| fold.contains(&it.layout))),
        )
    };
    let held_out = folds.par_iter().map(predict).collect::<Result<Vec<_>>>()?.concat();
    let (rates, estimates) = without(&[]);

    let runs = Vec::from_iter(all.iter().map(|timed| (workload, timed.layout)));
    let record = record::of(system, data, &runs, (left_out, summary(&held_out, "step")), &estimates);
    let fitted = bench.compare_all(&rates, &observed)?;
    Ok(CalibratedRates { system: with_rates(system, workload, rates, &record)?, estimates, fitted, held_out, record })
}

/// Of the rows of one quantity.
pub fn summary(rows: &[Compared], quantity: &str) -> Accuracy {
    Accuracy::of(rows.iter().filter(|row| row.quantity == quantity).map(|row| row.error_pct))
}

/// What is left out in turn, in words and as sets of configurations. A layout goes with and without recomputation.
fn folds(times: &[Timed]) -> (&'static str, Vec<Vec<Layout>>) {
    let configurations = Vec::from_iter(times.iter().map(|timed| timed.layout).collect::<BTreeSet<_>>());
    let layouts: Vec<_> = configurations.chunk_by(|a, b| a.degrees() == b.degrees()).collect();
    let (name, units) = match layouts.len() {
        _ if configurations.len() == 1 => return ("none", Vec::new()),
        count if count < LAYOUTS_TO_SPARE_ONE => (EACH_CONFIGURATION, configurations.chunks(1).collect()),
        LAYOUTS_TO_SPARE_ONE..=MAX_FOLDS => ("each layout", layouts),
        _ => ("each sixteenth of the layouts", layouts),
    };
    let fold = |first: usize| units[first..].iter().step_by(MAX_FOLDS).flat_map(|unit| unit.iter().copied()).collect();
    (name, (0..units.len().min(MAX_FOLDS)).map(fold).collect())
}

fn with_rates(system: &System, workload: &Workload, rates: Rates, record: &TrainingFit) -> Result<System> {
    with_training(system, |training| {
        training.workload.retain(|other| other.name != workload.name);
        training.workload.push(WorkloadRates { name: workload.name.clone(), rates, fit: Some(record.clone()) });
    })
}

/// The fit has seen the earlier changes to that section.
fn with_training(system: &System, change: impl FnOnce(&mut Training)) -> Result<System> {
    system.edit(|spec| {
        change(&mut spec.training);
        spec.changes.retain(|key| key != "training" && !key.starts_with("training."));
    })
}
