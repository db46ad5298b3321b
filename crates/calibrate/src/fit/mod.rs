//! Fitting a few physical parameters, one set for all rows, to the logarithms of measured times.

mod descent;
mod doubts;
mod guesses;
mod loss;
mod parameter;
mod paths;
mod seeds;

use collsim_measure::Measurement;
use collsim_system::System;
use collsim_terms::Result;
use serde::Serialize;

use crate::cases;
use descent::Descent;

/// Of simulating and minimising: for the fit, and to judge a guess.
const ROUNDS: usize = 6;
const TRIAL_ROUNDS: usize = 3;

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
}

pub(crate) fn fit(start: &System, rows: &[&Measurement]) -> Result<Fit> {
    let of_nccl = cases(start, rows.iter().copied()).iter().flatten().any(|case| case.request.algorithm.is_nccl());
    let seeded = start.with(&seeds::seeds(start, rows, of_nccl))?;
    let (descent, aside) = Descent::new(seeded, rows)?;
    let (mut best, mut choices) = (descent.explored()?.descended(TRIAL_ROUNDS)?, Vec::new());
    for guesser in if of_nccl { guesses::OF_NCCL } else { guesses::OF_OTHERS } {
        let mut chosen = None;
        for (sentence, settings) in guesser(&best, &best.system()?)? {
            // A guess under which some row cannot run is simply wrong.
            let Ok(Some(trial)) = best.supposing(&settings, &aside) else { continue };
            let trial = trial.explored()?.descended(TRIAL_ROUNDS)?;
            if trial.beats(&best) {
                (best, chosen) = (trial, Some(sentence));
            }
        }
        choices.extend(chosen.map(|sentence| format!("the data fits better if {sentence}")));
    }
    let descent = best.with_all_rows(aside, !choices.is_empty())?.descended(ROUNDS)?;

    let (system, (determined, doubts)) = (descent.system()?, doubts::doubts(&descent));
    let values = descent.parameters.iter().zip(&descent.at).zip(determined);
    let fitted = values.map(|((parameter, &at), determined)| Fitted {
        parameter: parameter.key.clone(),
        unit: parameter.unit(),
        start: parameter.rounded(0.0),
        fitted: parameter.rounded(at),
        determined,
    });
    let mut parameters: Vec<_> = fitted.collect();
    parameters.sort_by(|a, b| a.parameter.cmp(&b.parameter));
    Ok(Fit { system, parameters, choices, doubts })
}
