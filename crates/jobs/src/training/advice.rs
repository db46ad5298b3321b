//! What would shorten a step most, found by running it with each change.

use collsim_base::{Micros, Result, Time};
use collsim_machine::{Cost, FlopRate, LevelCost, Proportion, Rates};
use collsim_workload::training::Layout;
use rayon::prelude::*;
use serde::Serialize;

use crate::training::{Trainer, TrainingStep};

/// A change that saves less is not worth a word.
const LEAST_SAVING_PCT: f64 = 0.1;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TrainingAdvice {
    pub change: String,
    pub step_us: Micros,
    pub saves_pct: f64,
}

impl Trainer<'_> {
    /// Best first.
    pub fn advise(&self, step: &TrainingStep) -> Result<Vec<TrainingAdvice>> {
        let (layout, rates, all) = (step.layout, self.device.rates, Proportion(1.0));
        let Rates { dispatch, context_dispatch, expert_dispatch, paired_dispatch, .. } = rates;
        let [dispatch, context_dispatch, expert_dispatch, paired_dispatch] =
            [dispatch, context_dispatch, expert_dispatch, paired_dispatch].map(|it| it.scaled(0.5));
        let of_rates = [
            ("overlap all tensor traffic", Rates { tensor_overlap: all, ..rates }),
            (
                "overlap all traffic between replicas",
                Rates { gradient_overlap: all, parameter_overlap: all, prefetch: true, ..rates },
            ),
            ("overlap all expert traffic", Rates { expert_overlap: all, paired_overlap: all, ..rates }),
            ("a host twice as fast", Rates { dispatch, context_dispatch, expert_dispatch, paired_dispatch, ..rates }),
            ("products and attention a tenth faster", Rates { compute: FlopRate(1.1 * rates.compute.0), ..rates }),
        ];
        let of_rates =
            of_rates.par_iter().map(|(change, rates)| Ok((change.to_string(), self.time_at(rates, layout)?)));
        let of_links = self.system.fabric().tiers().par_iter().enumerate().map(|(level, tier)| {
            let faster =
                self.time_if(&rates, layout, |spec| spec.scale(Cost::Level(level, LevelCost::Bandwidth), 2.0))?;
            Ok((format!("twice the bandwidth of `{}`", tier.level.name), faster))
        });
        let mut changes: Vec<(String, Time)> = of_rates.chain(of_links).collect::<Result<_>>()?;
        let options =
            self.options_of(layout).into_par_iter().map(|option: Layout| Ok((self.time_at(&rates, option)?, option)));
        let best = options.collect::<Result<Vec<_>>>()?.into_iter().min();
        changes.extend(best.map(|(time, option)| (format!("the layout {option}"), time)));
        changes.sort_by_key(|&(_, time)| time);
        let advice = |(change, time): (String, Time)| TrainingAdvice {
            change,
            step_us: time.into(),
            saves_pct: 100.0 * (1.0 - time.us() / step.time_of_ranks.us()),
        };
        Ok(changes.into_iter().map(advice).filter(|advice| advice.saves_pct >= LEAST_SAVING_PCT).collect())
    }
}
