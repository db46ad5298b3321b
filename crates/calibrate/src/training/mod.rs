//! Training runs against their measurements: how wrong a system's rates are for a workload, and better ones.

mod bench;
mod fit;
mod observed;
mod parameters;

pub use bench::{Compared, Values};
pub use parameters::Estimate;

use std::collections::BTreeSet;

use collsim_measure::Data;
use collsim_system::{Rates, Setting, System, TrainingFit, WorkloadRates};
use collsim_terms::{Error, Result};
use collsim_training::{Layout, Setup, Workload};
use rayon::prelude::*;

use crate::{Summary, seen};
use bench::Bench;
use observed::{Observed, Timed};

/// With fewer layouts than this, one left out may take with it all that the data says of a kind of parallelism.
const LAYOUTS_TO_SPARE_ONE: usize = 5;
const EACH_CONFIGURATION: &str = "each configuration";
const MAX_FOLDS: usize = 16;

#[derive(Clone, Debug)]
pub struct Calibrated {
    /// With the workload's rates added or replaced.
    pub system: System,
    pub estimates: Vec<Estimate>,
    /// Every measurement, against the fit to all.
    pub fitted: Vec<Compared>,
    /// Every time, against a fit that did not see it.
    pub held_out: Vec<Compared>,
    pub record: TrainingFit,
}

impl Calibrated {
    /// Whether the held-out error is that of layouts which the fit saw in no form.
    pub fn spared_whole_layouts(&self) -> bool {
        self.record.hold_out != EACH_CONFIGURATION
    }
}

/// Every measurement in `data` beside its prediction: times first, then memory.
pub fn compare(system: &System, workload: &Workload, setup: &Setup, data: &[(String, Data)]) -> Result<Vec<Compared>> {
    let observed = Observed::gather(workload, data)?;
    let shapes = observed.shapes(system)?;
    let bench = Bench::new(system.name(), &shapes, workload, setup)?;
    bench.compare_all(&bench.rates(), &observed)
}

/// Fits the workload's rates to the times in `data`, starting from those that `system` gives it.
pub fn calibrate(
    system: &System,
    workload: &Workload,
    setup: &Setup,
    data: &[(String, Data)],
    hold_out: bool,
) -> Result<Calibrated> {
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

    let (left_out, folds) = if hold_out { folds(&observed.times) } else { ("none", Vec::new()) };
    let predict = |fold: &Vec<Layout>| {
        let (unseen, seen): (Vec<_>, Vec<_>) = all.iter().partition(|timed| fold.contains(&timed.layout));
        bench.compare_times(&fit::fit(&bench, &start, &seen).0, &unseen)
    };
    let held_out = folds.par_iter().map(predict).collect::<Result<Vec<_>>>()?.concat();
    let (rates, estimates) = fit::fit(&bench, &start, &all);

    let range = |of: &dyn Fn(Layout) -> u32| {
        let values = all.iter().map(|timed| of(timed.layout));
        [values.clone().min(), values.max()].map(Option::unwrap_or_default)
    };
    let steps = Some(summary(&held_out, "step")).filter(|steps| steps.count > 0);
    let rounded = |percent: f64| (percent * 100.0).round() / 100.0;
    let record = TrainingFit {
        data: seen::recorded(data),
        configurations: all.len(),
        parameters: workload.model.parameters() as u64,
        sequence: workload.sequence(),
        nodes: range(&|layout| layout.nodes(system)),
        dp: range(&|layout| layout.dp),
        tp: range(&|layout| layout.tp),
        pp: range(&|layout| layout.pp),
        cp: range(&|layout| layout.cp),
        hold_out: left_out.into(),
        mean_abs_error_pct: steps.map(|steps| rounded(steps.mean_abs_error_pct)),
        max_abs_error_pct: steps.map(|steps| rounded(steps.max_abs_error_pct)),
        undetermined: estimates.iter().filter(|it| !it.determined).map(|it| it.parameter.into()).collect(),
    };
    let fitted = bench.compare_all(&rates, &observed)?;
    Ok(Calibrated { system: with_rates(system, workload, rates, &record)?, estimates, fitted, held_out, record })
}

/// Of the rows of one quantity.
pub fn summary(rows: &[Compared], quantity: &str) -> Summary {
    Summary::of(rows.iter().filter(|row| row.quantity == quantity).map(|row| row.error_pct))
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
    let mut all = system.spec().training.workload.clone();
    all.retain(|other| other.name != workload.name);
    all.push(WorkloadRates { name: workload.name.clone(), rates, fit: Some(record.clone()) });
    let all = toml::Value::try_from(all).map_err(|cause| Error::new(format!("cannot write the rates: {cause}")))?;
    Ok(system.with(&[Setting::new("training.workload", all)])?.settled(|key| key.starts_with("training.")))
}
