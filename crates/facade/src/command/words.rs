//! Phrases that the commands' answers share.

use collsim_base::{Bytes, Fidelity, Micros, counted, in_series};
use collsim_infer::calibrate::Accuracy;
use collsim_machine::System;

/// Such as `6.556 ms (estimated; 90% interval 5.659 ms to 9.471 ms)`.
pub fn predicted(time: Micros, interval: Option<(Micros, Micros)>, fidelity: Fidelity) -> String {
    let interval = interval.map(|(low, high)| format!("90% interval {} to {}", low.in_words(), high.in_words()));
    let doubts =
        Vec::from_iter((fidelity == Fidelity::Estimated).then(|| "estimated".into()).into_iter().chain(interval));
    if doubts.is_empty() { time.in_words() } else { format!("{} ({})", time.in_words(), doubts.join("; ")) }
}

pub fn mean_error(accuracy: Accuracy) -> String {
    let Accuracy { mean_abs_error_pct: mean, median_abs_error_pct: median, max_abs_error_pct: worst, .. } = accuracy;
    format!("a mean error of {mean:.1}% (median {median:.1}%, worst {worst:.1}%)")
}

/// A sentence on its levels, from the inside out.
pub fn levels(system: &System) -> String {
    let tiers = system.fabric().tiers().iter().enumerate().filter(|(index, tier)| *index == 0 || tier.members > 1);
    let levels = Vec::from_iter(tiers.map(|(index, tier)| {
        let members = if index == 0 { counted(tier.members, "rank") } else { format!("{} of those", tier.members) };
        format!("{members} {} (`{}`)", tier.wiring_in_words(), tier.level.name)
    }));
    let opening = if levels.len() > 1 { "From the inside out, the" } else { "The" };
    format!("{opening} system is {}.", in_series(levels))
}

pub fn gib(size: Bytes) -> f64 {
    size.as_mib() / 1024.0
}
