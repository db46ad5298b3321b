//! Samples of the posterior. Each takes a structure by its probability, and is fitted to resampled rows under a resampled prior.

use collsim_base::Result;
use collsim_machine::{Fact, Member};
use rayon::prelude::*;

use super::cache::{PathCache, Structure};
use super::facts;
use super::observations::Observations;
use super::search::Weighed;

const MEMBERS: usize = 32;

/// They are told by how they differ from the first of the `structures`.
pub(super) fn draw(cache: &mut PathCache, observations: &Observations, structures: &[Weighed]) -> Result<Vec<Member>> {
    let (best, least) = &structures[0];
    let details = |it: &Structure| Vec::from_iter(it.facts.iter().copied().filter(|&fact| facts::is_detail(fact)));
    let alike = structures.iter().filter(|(it, _)| details(it) == details(best));
    let weights = Vec::from_iter(alike.map(|(it, deviance)| (it, ((least - deviance) / 2.0).exp())));
    let total: f64 = weights.iter().map(|it| it.1).sum();

    // Each structure gets members in proportion, and they share its weight.
    let (mut chosen, mut so_far) = (Vec::new(), 0.0);
    for (structure, weight) in weights {
        so_far += weight / total;
        let count = ((so_far * MEMBERS as f64).round() as usize).saturating_sub(chosen.len());
        chosen.extend(std::iter::repeat_n((structure, weight / total / count as f64), count));
        if count > 0 {
            cache.cover(structure, &observations.calls)?;
        }
    }
    let (cache, kept) = (&*cache, chosen.iter().map(|it| it.1).sum::<f64>());
    let (loss, own) = (observations.loss(cache, best), cache.parameters.slowdowns(&best.at));
    let member = |(seed, (structure, weight)): (usize, (&Structure, f64))| {
        let at = observations
            .with_posterior(cache, structure, loss, |it| it.resampled(seed as u64).mode_near(&structure.at));
        let slowdowns = cache.parameters.slowdowns(&at).into_iter().zip(&own);
        Member {
            weight: (weight / kept * 1e4).round().max(1.0) / 1e4,
            facts: difference(cache, &best.facts, &structure.facts),
            slowdowns: slowdowns.map(|(its, own)| (100.0 * (its.0 / own.0).ln()).round() as i16).collect(),
        }
    };
    Ok(chosen.into_par_iter().enumerate().map(member).collect())
}

/// The facts that turn a system of which those of `from` are true into one with those of `to`.
fn difference(cache: &PathCache, from: &[Fact], to: &[Fact]) -> Vec<Fact> {
    let undone = from.iter().filter(|it| !to.contains(it)).map(|&fact| facts::undone(fact, &cache.start));
    undone.chain(to.iter().copied().filter(|it| !from.contains(it))).collect()
}
