//! The search for the structures that explain the rows. From the best so far, it weighs every one that differs in one fact.

use std::cmp::Reverse;

use collsim_base::{ErrorKind, Result, median};
use collsim_machine::Fact;
use rayon::prelude::*;

use super::cache::{PathCache, Structure};
use super::observations::Observations;
use super::{facts, shifts};
use crate::calibrate::cases;
use crate::calibrate::posterior::{Loss, Posterior};

/// A row that costs more than so many flows is run again only if the logarithm of its time has moved this far.
const CHEAP: u64 = 100_000;
const FAR: f64 = 0.15;
const MOST_MOVES: usize = 10;
/// A structure whose deviance is this much above the best has under 2% of its weight.
const HOPELESS: f64 = 8.0;
/// Of the promising ones, so many are fitted thoroughly after each move.
const MOST_CHECKED: usize = 6;

/// A structure, and twice the negative logarithm of its probability, but for a constant.
pub(super) type Weighed = (Structure, f64);

/// The deviance that a block of rows has under a model which is right but for noise.
const USUAL_MISFIT: f64 = 8.0;

/// On which neighbours are compared.
#[derive(Clone, Copy)]
struct Scale {
    loss: Loss,
    /// Where no structure explains the rows, the difference between two says less of which is true.
    temperature: f64,
}

pub(super) struct Search<'s, 'a> {
    pub cache: &'s mut PathCache<'a>,
    pub observations: &'s Observations,
    /// Told of the share that is done.
    pub report: &'s dyn Fn(f64),
}

impl Search<'_, '_> {
    /// The most probable structure that can be reached from `best`, and then its probable neighbours.
    pub fn run(&mut self, mut best: Structure) -> Result<Vec<Weighed>> {
        let (start, calls, mut of_software) = (&self.cache.start, &self.cache.calls, Vec::new());
        if !(start.has_gpus() && calls.iter().all(|call| call.is_fused())) {
            of_software = facts::of_software(start, &start.with_usual_nccl()?);
        }
        of_software
            .extend(facts::of_engines(start).filter(|_| calls.iter().any(|it| it.is_fused() && it.gating.is_none())));
        let (mut visited, mut weighed) = (Vec::new(), Vec::new());
        self.cache.explore(&best, &self.observations.calls)?;
        for moves in 0..MOST_MOVES {
            self.settle(&mut best, if moves == 0 { 3 } else { 1 })?;
            let neighbours = self.neighbours(&best, &of_software)?;
            weighed = self.weigh(&best, neighbours)?;
            visited.push(best.facts);
            best = weighed[0].0.clone();
            (self.report)(1.0 - 0.6f64.powi(moves as i32 + 1));
            if visited.contains(&best.facts) {
                break;
            }
        }
        Ok(weighed)
    }

    /// Minimises on the paths found so far, and runs the rows again, for so many `rounds`. A costly row's path holds for
    /// long, since most of its time is transfer.
    pub fn settle(&mut self, structure: &mut Structure, rounds: usize) -> Result<()> {
        for _ in 0..rounds {
            let others = [&self.cache.parameters.views()[..], &towards_start(&structure.at)].concat();
            let before = self.observations.errors(self.cache, structure);
            structure.at = self.fitted(structure, |it| it.mode(&structure.at, &others));
            let moves = self
                .observations
                .errors(self.cache, structure)
                .into_iter()
                .zip(before)
                .map(|(now, before)| now - before);
            let is_due = |&(call, by): &(usize, f64)| by.abs() > FAR || self.cache.cost(structure, call) <= CHEAP;
            let mut due = Vec::from_iter(
                self.observations.rows.iter().map(|row| row.call).zip(moves).filter(is_due).map(|it| it.0),
            );
            due.dedup();
            self.cache.simulate(structure, &structure.at, &due)?;
        }
        structure.at = self.fitted(structure, |it| it.mode_near(&structure.at));
        Ok(())
    }

    fn fitted(&self, structure: &Structure, mode: impl FnOnce(&Posterior) -> Vec<f64>) -> Vec<f64> {
        self.observations.with_posterior(self.cache, structure, self.observations.loss(self.cache, structure), mode)
    }

    /// The lists of facts that have one more than `best` has, one less, or one in place of its rival.
    fn neighbours(&self, best: &Structure, of_software: &[Fact]) -> Result<Vec<Vec<Fact>>> {
        let (fitted, errors) =
            (self.cache.parameters.set(&best.base, &best.at)?, self.observations.errors(self.cache, best));
        let mut rows = Vec::from_iter(self.observations.rows.iter().map(|it| self.cache.calls[it.call]).zip(errors));
        rows.sort_by_key(|(row, _)| Reverse(row.size));
        let excess = |level: usize| {
            let errors = Vec::from_iter(rows.iter().filter(|(row, _)| (row.nodes > 1) == (level > 0)).map(|it| it.1));
            median(errors[..errors.len().div_ceil(4)].iter().copied()).map_or(1.0, f64::exp)
        };
        let of_hardware = facts::of_hardware(&fitted, excess);
        // Repeats are one row to a shift.
        rows.dedup_by(|a, b| std::ptr::eq(a.0, b.0));
        let cases = cases(&best.base, rows.iter().map(|it| it.0)).into_iter().collect::<Result<Vec<_>>>()?;
        let shifts = shifts::promising(&cases, &Vec::from_iter(rows.iter().map(|it| it.1)))?;

        let without = |gone: &dyn Fn(Fact) -> bool| Vec::from_iter(best.facts.iter().copied().filter(|&it| !gone(it)));
        let new = of_software.iter().copied().chain(of_hardware).chain(shifts.into_iter().map(Fact::Shift));
        let more = new
            .filter(|it| !best.facts.contains(it))
            .map(|new| [without(&|it| facts::are_exclusive(it, new)), vec![new]].concat());
        Ok(more.chain(best.facts.iter().map(|&old| without(&|it| it == old))).collect())
    }

    /// `best` and those of its `neighbours` that have a chance, the most probable first.
    fn weigh(&mut self, best: &Structure, neighbours: Vec<Vec<Fact>>) -> Result<Vec<Weighed>> {
        let (observations, loss) = (self.observations, self.observations.loss(self.cache, best));
        let misfit = observations.with_posterior(self.cache, best, loss, |it| it.deviance(&best.at))
            / observations.blocks() as f64;
        let scale = Scale { loss, temperature: (misfit / USUAL_MISFIT).max(1.0) };
        let mut able = Vec::new();
        for structure in self.cache.structures(neighbours, &best.at) {
            match structure.and_then(|it| self.cache.cover(&it, &observations.calls).map(|()| it)) {
                Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
                // A structure under which some row cannot run is simply wrong.
                structure => able.extend(structure),
            }
        }
        let own = |it: &Structure| {
            Vec::from_iter(observations.calls.iter().copied().filter(|&call| it.ways[call] != best.ways[call]))
        };
        let (cache, mut weighed) = (&*self.cache, vec![fit(self.cache, observations, best.clone(), scale, &[])]);
        let mut screened: Vec<_> = able.into_par_iter().map(|it| fit(cache, observations, it, scale, &[])).collect();
        screened.sort_by(|a, b| a.1.total_cmp(&b.1));

        // A way that has been run once has one path, and another may bind at the costs that suit that one.
        let mut checked = 0;
        for (mut structure, mut deviance) in screened {
            let (least, own) = (weighed.iter().map(|it| it.1).fold(f64::INFINITY, f64::min), own(&structure));
            if !own.is_empty() {
                if deviance > least + HOPELESS || checked == MOST_CHECKED {
                    continue;
                }
                self.cache.explore(&structure, &own)?;
                structure = fit(self.cache, observations, structure, scale, &towards_start(&best.at)).0;
                self.cache.simulate(&structure, &structure.at, &own)?;
                ((structure, deviance), checked) = (fit(self.cache, observations, structure, scale, &[]), checked + 1);
            }
            weighed.push((structure, deviance));
        }
        weighed.sort_by(|a, b| a.1.total_cmp(&b.1));
        Ok(weighed)
    }
}

/// Half of the way back `from` a point, and all of it.
fn towards_start(from: &[f64]) -> [Vec<f64>; 2] {
    [0.5, 0.0].map(|share| from.iter().map(|at| share * at).collect())
}

/// From its own costs, and from some `other_starts`.
fn fit(
    cache: &PathCache,
    observations: &Observations,
    structure: Structure,
    scale: Scale,
    other_starts: &[Vec<f64>],
) -> Weighed {
    let (at, deviance) = observations.with_posterior(cache, &structure, scale.loss, |posterior| {
        let mode = posterior.mode(&structure.at, other_starts);
        let deviance = posterior.marginal_deviance(&mode);
        (mode, deviance)
    });
    let of_facts: f64 = structure.facts.iter().map(|&fact| -2.0 * facts::odds(fact).ln()).sum();
    (Structure { at, ..structure }, deviance / scale.temperature + of_facts)
}
