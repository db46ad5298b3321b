//! Fitting a few physical parameters, one set for all rows, to the logarithms of measured times.

mod choices;
mod descent;
mod doubts;
mod guesses;
mod loss;
mod objective;
mod parameter;
mod paths;
mod pool;
mod prior;
mod seeds;
mod views;

use std::collections::BTreeMap;

use collsim_base::Result;
use collsim_collectives::nccl::KernelFamily;
use collsim_machine::{Cost, KernelCost, Spread, System};
use collsim_measure::Measurement;
use collsim_sim::Options;
use descent::{Descent, FitBudget, Hurdle};
use doubts::Doubts;
use parameter::Parameter;
pub use pool::Pool;
use prior::{Family, Spreads};
use serde::Serialize;

use crate::calibrate::cases;

/// The least noise that a fit assumes. On GPUs the model is not right to less; a package's reference may be a simulation.
const NOISE_OF_GPUS: f64 = 0.012;
const NOISE_OF_OTHERS: f64 = 0.003;

const FIRST: FitBudget = FitBudget { rounds: 3, starts: 12 };
const TRIAL: FitBudget = FitBudget { rounds: 3, starts: 5 };
const LAST: FitBudget = FitBudget { rounds: 6, starts: 12 };

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Fitted {
    pub parameter: String,
    /// Of the next two; empty for a share.
    pub unit: &'static str,
    pub start: f64,
    pub fitted: f64,
    /// If not, it has stayed near its start, or stands in for another.
    pub determined: bool,
}

pub(crate) struct Fit {
    pub system: System,
    pub parameters: Vec<Fitted>,
    pub choices: Vec<String>,
    pub doubts: Vec<String>,
    pub spread: BTreeMap<String, Spread>,
}

pub(crate) fn fit(start: &System, pool: &Pool, rows: &[&Measurement], options: &Options) -> Result<Fit> {
    let rows = &crate::calibrate::repeats::thinned(rows);
    // An earlier record says nothing of the system that comes out.
    let start = &start.uncalibrated()?;
    let of_nccl = cases(start, rows.iter().copied()).iter().flatten().any(|case| case.request.algorithm.is_nccl());
    let (inherited, spreads) =
        if of_nccl { pool.inheritance(&start.with_gpus()?)? } else { (start.clone(), Spreads::new()) };
    let seeded = inherited.edit(|spec| seeds::sow(spec, rows, of_nccl))?;
    let noise = if of_nccl { NOISE_OF_GPUS } else { NOISE_OF_OTHERS };
    let (descent, aside) = Descent::new(seeded, rows, spreads, noise, options)?;
    let (mut best, mut choices) = (descent.explored()?.descended(FIRST)?, Vec::new());
    let mut try_out = |guesser: guesses::Guesser, bar: Hurdle| -> Result<bool> {
        let mut chosen = None;
        for (sentence, supposed) in guesser(&best, &best.system()?)? {
            // A guess under which some row cannot run is simply wrong.
            let Ok(Some(trial)) = supposed.and_then(|start| best.supposing(start, &aside)) else { continue };
            if trial.changed_rows() < bar.rows {
                continue;
            }
            let trial = trial.explored()?.descended(TRIAL)?;
            if trial.beats(&best, bar) {
                (best, chosen) = (trial, Some(sentence));
            }
        }
        choices.extend(chosen.as_ref().map(|sentence| format!("the data fits better if {sentence}")));
        Ok(chosen.is_some())
    };
    for &(guesser, bar) in if of_nccl { guesses::OF_NCCL } else { guesses::OF_OTHERS } {
        try_out(guesser, bar)?;
    }
    for _ in 0..if of_nccl { choices::MOST_SHIFTS } else { 0 } {
        if !try_out(choices::shift, choices::BAR)? {
            break;
        }
    }
    let descent = best.with_all_rows(aside, !choices.is_empty())?.descended(LAST)?;

    let doubts = Doubts::of(&descent, start);
    let fitted = descent.parameters.iter().zip(&descent.at).enumerate().map(|(index, (parameter, &at))| Fitted {
        parameter: parameter.key.clone(),
        unit: parameter.unit(),
        start: parameter.rounded(0.0),
        fitted: parameter.rounded(at),
        determined: doubts.is_determined(index),
    });
    let mut parameters: Vec<_> = fitted.collect();
    parameters.sort_by(|a, b| a.parameter.cmp(&b.parameter));

    // The kernels that no row ran follow their families.
    let others = Cost::of_kernels().filter(|_| of_nccl).filter_map(|cost| descent.parameter_for(cost, true));
    let others: Vec<_> = others.filter(|other| parameters.iter().all(|it| it.parameter != other.key)).collect();
    // But flags and small chunks hold the other protocols back on a network, which says little of its rate in bulk.
    let bulk = Cost::Kernel(KernelFamily::Simple, KernelCost::NetworkBandwidth).key(start);
    let is_rate = |it: &Parameter| it.family == Some(Family::NetworkRate);
    let lacks_bulk = others.iter().any(|it| it.key == bulk) && descent.parameters.iter().any(is_rate);
    let mut sentences = doubts.sentences();
    sentences.extend(lacks_bulk.then(|| {
        format!("no row ran Simple's rings or trees across nodes, as larger jobs do, so {bulk} keeps its start")
    }));
    let followers = others.iter().filter(|it| !(lacks_bulk && is_rate(it)));
    let moved = followers.map(|it| (it, descent.centre(it.family))).filter(|(_, at)| at.abs() > 0.01);
    let system = descent.system()?.edit(|spec| moved.for_each(|(it, at)| it.set(spec, at)))?;
    Ok(Fit { system, parameters, choices, doubts: sentences, spread: doubts.spreads(&others) })
}
