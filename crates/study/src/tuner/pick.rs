//! The faster of a study's winner and NCCL's own choice, so that no tuned size is predicted to be slower.

use collsim_base::{Bytes, Protocol, Time};
use collsim_collectives::Algorithm;
use collsim_machine::System;
use collsim_sim::{Options, Request, Scenario, plan};
use indexmap::IndexMap;

use super::group::TunerChoice;
use crate::Results;
use crate::axis::column;
use crate::contest::Heat;
use crate::outcome::StudyRow;

/// What to run at one size that the study tried.
pub struct Pick<'a> {
    pub size: Bytes,
    pub choice: TunerChoice,
    /// Of the study's winner against NCCL's own choice, which is picked if this is below zero.
    saving_pct: f64,
    winner: &'a StudyRow,
    /// The winner's call.
    request: Request,
}

impl<'a> Pick<'a> {
    /// `None` if the study tried none of the `enabled` pairs.
    pub fn new(results: &Results, system: &System, heat: &Heat<'a>, enabled: &[TunerChoice]) -> Option<Self> {
        let winner = heat.ranking.iter().find(|it| chosen(it.outcome).is_some_and(|pair| enabled.contains(&pair)))?;
        let size = heat.size?;
        let tried = results.study.point(winner.outcome.point).requests(system).pop()?;
        let algorithm = winner.outcome.text("algorithm")?.parse().ok()?;
        let request = Request { algorithm, protocol: winner.outcome.text(column::PROTOCOL)?.parse().ok(), ..tried };
        let against_own = choice_for(system, &untuned(&request)).and_then(|own| {
            let known = heat.ranking.iter().find(|it| chosen(it.outcome) == Some(own)).map(|it| it.time.0);
            let time = known
                .or_else(|| Some(Scenario::of_call(system, &untuned(&request)).time(&results.options).ok()?.us()))?;
            (time > 0.0).then(|| (own, 100.0 * (1.0 - winner.time.0 / time)))
        });
        let (choice, saving_pct) = match against_own {
            Some((own, saving_pct)) if saving_pct < 0.0 => (own, saving_pct),
            other => (chosen(winner.outcome)?, other.map_or(0.0, |(_, saving_pct)| saving_pct)),
        };
        Some(Self { size, choice, saving_pct, winner: winner.outcome, request })
    }

    /// At each power of two between this size and the `next`: the fastest of their winners and NCCL's own choice.
    pub fn up_to(&self, next: &Self, system: &System, options: &Options) -> Vec<(Bytes, TunerChoice)> {
        let sizes = (0..u64::BITS).map(|power| Bytes(1 << power)).filter(|&size| self.size < size && size < next.size);
        let fastest = |size: Bytes| {
            let mut rivals = IndexMap::new();
            for request in [&untuned(&self.request), &self.request, &next.request] {
                let request = Request { size, ..request.clone() };
                rivals.extend(choice_for(system, &request).map(|choice| (choice, request)));
            }
            let time = |request: &Request| Scenario::of_call(system, request).time(options).unwrap_or(Time::NEVER);
            let is_open = rivals.len() > 1;
            let (choice, _) = rivals.into_iter().min_by_key(|(_, request)| is_open.then(|| time(request)))?;
            Some((size, choice))
        };
        sizes.filter_map(fastest).collect()
    }
}

/// What a file with these picks is worth, in words, unless the study tried only what NCCL chooses.
pub fn verdict(file: &str, picks: &[Pick]) -> Option<String> {
    let best =
        picks.iter().filter(|pick| pick.saving_pct != 0.0).max_by(|a, b| a.saving_pct.total_cmp(&b.saving_pct))?;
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

/// What a row of the study ran.
pub fn chosen(outcome: &StudyRow) -> Option<TunerChoice> {
    pair(&outcome.text("algorithm")?.parse().ok()?, outcome.text(column::PROTOCOL)?.parse().ok()?)
}

fn pair(algorithm: &Algorithm, protocol: Protocol) -> Option<TunerChoice> {
    if let Algorithm::Nccl(Some(algorithm)) = *algorithm { Some(TunerChoice(algorithm, protocol)) } else { None }
}

fn untuned(request: &Request) -> Request {
    Request { algorithm: Algorithm::Nccl(None), protocol: None, ..request.clone() }
}

/// What NCCL runs when it is asked for `request`.
fn choice_for(system: &System, request: &Request) -> Option<TunerChoice> {
    let plan = plan(system, request).ok()?;
    pair(&plan.algorithm, plan.nccl?.protocol)
}
