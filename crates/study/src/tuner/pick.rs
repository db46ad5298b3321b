//! The faster of a study's winner and NCCL's own choice, so that a tuner file is never predicted to do harm.

use collsim_sim::{Algorithm, Request, plan, simulate};
use collsim_system::System;
use collsim_units::Bytes;

use crate::Results;
use crate::axis::column;
use crate::contest::Heat;
use crate::outcome::Outcome;

/// What to run at one size that the study tried.
pub struct Pick<'a> {
    pub size: Bytes,
    pub choice: String,
    /// Of the study's winner against NCCL's own choice, which is picked if this is below zero.
    saving_pct: f64,
    winner: &'a Outcome,
}

impl<'a> Pick<'a> {
    pub fn new(results: &Results, system: &System, heat: &Heat<'a>) -> Option<Self> {
        let chosen = |outcome: &Outcome| choice(outcome.text("algorithm")?, outcome.text(column::PROTOCOL)?);
        let (size, winner) = (heat.size?, heat.winner());
        let tried = results.study.point(winner.outcome.point).requests(system).ok()?.pop()?;
        let request = Request { algorithm: Algorithm::Nccl(None), protocol: None, ..tried };
        let against_own = own_choice(system, &request).and_then(|own| {
            let known = heat.ranking.iter().find(|it| chosen(it.outcome).as_ref() == Some(&own)).map(|it| it.time.0);
            let time = known.or_else(|| Some(simulate(system, &request, &results.options).ok()?.time.us()))?;
            (time > 0.0).then(|| (own, 100.0 * (1.0 - winner.time.0 / time)))
        });
        let (choice, saving_pct) = match against_own {
            Some((own, saving_pct)) if saving_pct < 0.0 => (own, saving_pct),
            other => (chosen(winner.outcome)?, other.map_or(0.0, |(_, saving_pct)| saving_pct)),
        };
        Some(Self { size, choice, saving_pct, winner: winner.outcome })
    }
}

/// What a file with these picks is worth, in words.
pub fn verdict(file: &str, picks: &[Pick]) -> Option<String> {
    let best = picks.iter().max_by(|a, b| a.saving_pct.total_cmp(&b.saving_pct))?;
    let count = |wanted: fn(f64) -> bool| picks.iter().filter(|pick| wanted(pick.saving_pct)).count();
    let mut text = format!("{file} beats NCCL's own choice in {} of {} calls", count(|it| it > 0.0), picks.len());
    if best.saving_pct > 0.0 {
        let call = best.winner.name(&[column::COLLECTIVE, column::NODES]);
        text += &format!(", saving up to {:.0}% ({call}, {})", best.saving_pct, best.size);
    }
    let kept = count(|it| it < 0.0);
    text.extend((kept > 0).then(|| format!("; in {kept} it keeps that choice, which beats all that the study tried")));
    Some(text)
}

/// As the plugin writes it.
fn choice(algorithm: &str, protocol: &str) -> Option<String> {
    Some(format!("{},{protocol}", algorithm.strip_prefix("nccl-")?.replace('-', "_")))
}

pub fn own_choice(system: &System, request: &Request) -> Option<String> {
    let plan = plan(system, request, None).ok()?;
    choice(&plan.algorithm, plan.nccl?.protocol.name())
}
