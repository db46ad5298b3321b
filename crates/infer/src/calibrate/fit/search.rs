//! The search for the structures that explain the rows. From the best so far, it weighs every one that differs in one fact.

use std::cmp::Reverse;

use collsim_base::{ErrorKind, Result, median};
use collsim_machine::Fact;
use rayon::prelude::*;

use super::atlas::{Atlas, Structure};
use super::observations::Observations;
use super::{facts, shifts};
use crate::calibrate::cases;
use crate::calibrate::posterior::{Loss, Posterior};

/// A row that costs more than so many flows is run again only if the logarithm of its time has moved this far.
const CHEAP: u64 = 100_000;
const FAR: f64 = 0.15;
const MOST_MOVES: usize = 10;
/// A structure whose surprise is this much above the best has under 2% of its weight.
const HOPELESS: f64 = 8.0;
/// Of the promising ones, so many are fitted thoroughly after each move.
const MOST_CHECKED: usize = 6;

/// A structure, and twice the negative logarithm of its probability, but for a constant.
pub(super) type Weighed = (Structure, f64);

/// The surprise that a block of rows has under a model which is right but for noise.
const USUAL_MISFIT: f64 = 8.0;

/// On which neighbours are compared.
#[derive(Clone, Copy)]
struct Scale {
    loss: Loss,
    /// Where no structure explains the rows, the difference between two says less of which is true.
    temperature: f64,
}

pub(super) struct Search<'s, 'a> {
    pub atlas: &'s mut Atlas<'a>,
    pub observations: &'s Observations,
    /// Told of the share that is done.
    pub report: &'s dyn Fn(f64),
}

impl Search<'_, '_> {
    /// The most probable structure that can be reached from `best`, and then its probable neighbours.
    pub fn run(&mut self, mut best: Structure) -> Result<Vec<Weighed>> {
        let (start, calls, mut of_software) = (&self.atlas.start, &self.atlas.calls, Vec::new());
        if !(start.has_gpus() && calls.iter().all(|call| call.is_fused())) {
            of_software = facts::of_software(start, &start.with_usual_nccl()?);
        }
        of_software
            .extend(facts::of_engines(start).filter(|_| calls.iter().any(|it| it.is_fused() && it.gating.is_none())));
        let (mut visited, mut weighed) = (Vec::new(), Vec::new());
        self.atlas.explore(&best, &self.observations.calls)?;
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
            let others = [&self.atlas.parameters.views()[..], &towards_start(&structure.at)].concat();
            let before = self.observations.errors(self.atlas, structure);
            structure.at = self.fitted(structure, |it| it.mode(&structure.at, &others));
            let moves = self
                .observations
                .errors(self.atlas, structure)
                .into_iter()
                .zip(before)
                .map(|(now, before)| now - before);
            let is_due = |&(call, by): &(usize, f64)| by.abs() > FAR || self.atlas.cost(structure, call) <= CHEAP;
            let mut due = Vec::from_iter(
                self.observations.rows.iter().map(|row| row.call).zip(moves).filter(is_due).map(|it| it.0),
            );
            due.dedup();
            self.atlas.simulate(structure, &structure.at, &due)?;
        }
        structure.at = self.fitted(structure, |it| it.mode_near(&structure.at));
        Ok(())
    }

    fn fitted(&self, structure: &Structure, mode: impl FnOnce(&Posterior) -> Vec<f64>) -> Vec<f64> {
        self.observations.with_posterior(self.atlas, structure, self.observations.loss(self.atlas, structure), mode)
    }

    /// The lists of facts that have one more than `best` has, one less, or one in place of its rival.
    fn neighbours(&self, best: &Structure, of_software: &[Fact]) -> Result<Vec<Vec<Fact>>> {
        let (fitted, errors) =
            (self.atlas.parameters.set(&best.base, &best.at)?, self.observations.errors(self.atlas, best));
        let mut rows = Vec::from_iter(self.observations.rows.iter().map(|it| self.atlas.calls[it.call]).zip(errors));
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
            .map(|new| [without(&|it| facts::are_rivals(it, new)), vec![new]].concat());
        Ok(more.chain(best.facts.iter().map(|&old| without(&|it| it == old))).collect())
    }

    /// `best` and those of its `neighbours` that have a chance, the most probable first.
    fn weigh(&mut self, best: &Structure, neighbours: Vec<Vec<Fact>>) -> Result<Vec<Weighed>> {
        let (observations, loss) = (self.observations, self.observations.loss(self.atlas, best));
        let misfit = observations.with_posterior(self.atlas, best, loss, |it| it.surprise(&best.at))
            / observations.blocks() as f64;
        let scale = Scale { loss, temperature: (misfit / USUAL_MISFIT).max(1.0) };
        let mut able = Vec::new();
        for structure in self.atlas.structures(neighbours, &best.at) {
            match structure.and_then(|it| self.atlas.cover(&it, &observations.calls).map(|()| it)) {
                Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
                // A structure under which some row cannot run is simply wrong.
                structure => able.extend(structure),
            }
        }
        let own = |it: &Structure| {
            Vec::from_iter(observations.calls.iter().copied().filter(|&call| it.ways[call] != best.ways[call]))
        };
        let (atlas, mut weighed) = (&*self.atlas, vec![fit(self.atlas, observations, best.clone(), scale, &[])]);
        let mut screened: Vec<_> = able.into_par_iter().map(|it| fit(atlas, observations, it, scale, &[])).collect();
        screened.sort_by(|a, b| a.1.total_cmp(&b.1));

        // A way that has been run once has one path, and another may bind at the costs that suit that one.
        let mut checked = 0;
        for (mut structure, mut surprise) in screened {
            let (least, own) = (weighed.iter().map(|it| it.1).fold(f64::INFINITY, f64::min), own(&structure));
            if !own.is_empty() {
                if surprise > least + HOPELESS || checked == MOST_CHECKED {
                    continue;
                }
                self.atlas.explore(&structure, &own)?;
                structure = fit(self.atlas, observations, structure, scale, &towards_start(&best.at)).0;
                self.atlas.simulate(&structure, &structure.at, &own)?;
                ((structure, surprise), checked) = (fit(self.atlas, observations, structure, scale, &[]), checked + 1);
            }
            weighed.push((structure, surprise));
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
    atlas: &Atlas,
    observations: &Observations,
    structure: Structure,
    scale: Scale,
    other_starts: &[Vec<f64>],
) -> Weighed {
    let (at, surprise) = observations.with_posterior(atlas, &structure, scale.loss, |posterior| {
        let mode = posterior.mode(&structure.at, other_starts);
        let surprise = posterior.surprise_around(&mode);
        (mode, surprise)
    });
    let of_facts: f64 = structure.facts.iter().map(|&fact| -2.0 * facts::odds(fact).ln()).sum();
    (Structure { at, ..structure }, surprise / scale.temperature + of_facts)
}
