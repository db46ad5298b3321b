//! A design study's answer in sentences.

use collsim_base::rounded;

use super::{DesignChoice, Evaluation};
use crate::goal::{Aim, Goal, Resource};

/// In the unit that suits it.
pub fn duration(us: f64) -> String {
    let (unit, scale) = [("s", 1e6), ("ms", 1e3)].into_iter().find(|it| us >= it.1).unwrap_or(("µs", 1.0));
    format!("{} {unit}", rounded(us / scale))
}

fn joules(amount: f64) -> String {
    let units = [("MJ", 1e6), ("kJ", 1e3), ("J", 1.0), ("mJ", 1e-3)];
    let (unit, scale) = units.into_iter().find(|it| amount >= it.1).unwrap_or(("µJ", 1e-6));
    format!("{} {unit}", rounded(amount / scale))
}

/// Such as `3.1% more`.
fn compared(own: f64, other: f64) -> String {
    match 100.0 * (own / other - 1.0) {
        pct if pct.abs() < 0.05 => "the same".into(),
        pct => format!("{:.1}% {}", pct.abs(), if pct > 0.0 { "more" } else { "less" }),
    }
}

fn needs(design: &Evaluation) -> String {
    let amounts =
        design.amounts.each().map(|(resource, amount)| format!("{} {}", resource.name(), resource.shown(amount)));
    Vec::from_iter(amounts.chain(design.energy_j.map(|it| format!("energy {}", joules(it))))).join(", ")
}

/// A paragraph each.
pub fn conclusion(choice: &DesignChoice, goal: &Goal) -> Vec<String> {
    let counts = format!(
        "{} designs were timed. Of {} choices, {} exceed a limit, and {} were skipped since they cannot be built or cannot do the work.",
        choice.evaluations,
        choice.ranking.len() + choice.over_limits + choice.skipped,
        choice.over_limits,
        choice.skipped
    );
    let Some((best, fastest)) = choice.best.as_ref().zip(choice.fastest.as_ref()) else {
        return choice.nearest_miss.iter().map(|miss| nearest_miss(miss, goal)).chain([counts]).collect();
    };
    let margin =
        goal.within.map(|it| format!(" within {}% of the best time", (1e4 * it).round() / 100.0)).unwrap_or_default();
    let title = match goal.minimize {
        Aim::Time if choice.limits.is_empty() => "fastest design".into(),
        Aim::Time => "fastest design within the limits".into(),
        Aim::Cost => format!("cheapest design{margin}"),
        Aim::Energy => format!("design of least energy{margin}"),
    };
    let mut paragraphs = vec![format!(
        "The {title} is {}. The mix takes {} on it ({}).",
        best.design,
        duration(best.time()),
        needs(best)
    )];
    paragraphs.extend(
        (fastest.time() < best.time() && choice.runner_up.as_ref().is_none_or(|it| it.design != fastest.design))
            .then(|| format!("The fastest is {}", against(fastest, best, goal))),
    );
    paragraphs.extend(choice.runner_up.as_ref().map(|it| {
        let is_out = goal.minimize != Aim::Time && it.time() > goal.target(fastest.time());
        format!(
            "{} {}",
            if is_out { "No other choice is fast enough. The nearest is" } else { "The runner-up is" },
            against(it, best, goal)
        )
    }));
    paragraphs.push(doubts(best, choice.runner_up.as_ref(), goal.within.map(|_| goal.target(fastest.time()))));
    for (worth, (resource, _)) in choice.limits.iter().zip(goal.most.each()) {
        let (name, used) =
            (resource.name(), format!("{} of {}", resource.shown(worth.used), resource.shown(worth.most)));
        let unit = Some(resource.unit()).filter(|it| !it.is_empty()).unwrap_or("unit");
        paragraphs.push(match worth.binds {
            true => format!(
                "The limit on {name} binds: the fastest design takes {used}. A tenth more would save {:.1}% of the time, or {} for each {unit}.",
                worth.tenth_more_saves_pct,
                duration(worth.unit_more_saves_us)
            ),
            false => match worth.untried_from {
                Some(need) => format!(
                    "The fastest design takes {used}, and a tenth more {name} would save nothing. The next larger choice needs {}, and was not timed.",
                    resource.shown(need)
                ),
                None => format!("The limit on {name} does not bind, since a tenth more would save nothing. The fastest design takes {used}."),
            },
        });
    }
    paragraphs.into_iter().chain([counts]).collect()
}

fn against(other: &Evaluation, best: &Evaluation, goal: &Goal) -> String {
    let what = match goal.minimize {
        Aim::Energy => "energy",
        _ if best.amounts.cost.is_some() => "money",
        _ => "wire",
    };
    let (time, spent) = (compared(other.time(), best.time()), compared(goal.spent(other), goal.spent(best)));
    format!("{}, which takes {time} time and {spent} {what}.", other.design)
}

/// The winner's lead or slack, beside what is not known of its time.
fn doubts(best: &Evaluation, runner_up: Option<&Evaluation>, target: Option<f64>) -> String {
    let mut text = match best.time_low_us.zip(best.time_high_us) {
        Some((low, high)) => format!(
            "The winner's time is likely between {} and {}. Much of that error is common to all designs, so their order is surer than their times.",
            duration(low),
            duration(high)
        ),
        None => "The system is not calibrated, so the times have no interval: they are as good as its figures.".into(),
    };
    if let Some((low, high)) = best.time_p5_us.zip(best.time_p95_us).filter(|(low, high)| low < high) {
        text += &format!(" Over the seeds it takes {} to {} (5th to 95th percentile)", duration(low), duration(high));
        text += match (target, runner_up) {
            (Some(target), _) if high > target => ", so an unlucky seed is outside the margin.",
            (Some(_), _) => ", which stays within the margin.",
            (_, Some(other)) if high >= other.time_p5_us.unwrap_or(other.time()) => ", so chance can undo its lead.",
            (_, Some(_)) => ", which keeps its lead.",
            _ => ".",
        };
    }
    if best.parts.iter().any(|part| part.fidelity == "estimated") {
        text += " Some times are estimates, so take a difference of a few percent as a tie.";
    }
    if best.parts.iter().any(|part| part.extrapolated) {
        text += " The design goes beyond what the calibration saw.";
    }
    text
}

fn nearest_miss(miss: &Evaluation, goal: &Goal) -> String {
    let passed = |(resource, most): (Resource, f64)| match miss.amounts.get(resource) {
        Some(own) => (own > most)
            .then(|| format!("{} {} against {}", resource.name(), resource.shown(own), resource.shown(most))),
        None => Some(format!("no figure for its {}", resource.name())),
    };
    let passed = Vec::from_iter(goal.most.each().filter_map(passed)).join(", and ");
    format!("No design keeps the limits. The nearest miss is {}, with {passed}.", miss.design)
}
