//! Measured rows as a fit weighs them.

use std::collections::{HashMap, HashSet};

use collsim_base::splitmix64;
use collsim_measure::Measurement;
use indexmap::IndexSet;

use super::cache::{PathCache, Structure};
use crate::calibrate::posterior::{Loss, Posterior, Residual, RowWeight};
use crate::calibrate::repeats::kinds;

/// The doublings of the size over which the rows of one curve share their errors.
const BAND: u32 = 4;
/// Of a lone row of the largest job. Predictions are mostly for larger ones, so a smaller job counts by the root of its size,
const WEIGHT: f64 = 3.0;
/// but for at least this share.
const LEAST_NEARNESS: f64 = 0.35;

/// The least noise that a fit assumes. On GPUs the model is not right to less; a package's reference may be a simulation.
const NOISE_OF_GPUS: f64 = 0.012;
const NOISE_OF_OTHERS: f64 = 0.003;

#[derive(Clone, Copy)]
pub(super) struct Observation {
    /// Among those of the cache.
    pub call: usize,
    microseconds: f64,
    row_weight: RowWeight,
}

#[derive(Clone)]
pub(super) struct Observations {
    pub rows: Vec<Observation>,
    /// Those that the rows are of.
    pub calls: Vec<usize>,
}

impl Observations {
    /// And one row for each of its calls.
    pub fn of<'a>(rows: &[&'a Measurement]) -> (Self, Vec<&'a Measurement>) {
        let (kinds, mut blocks, mut counts) = (kinds(rows), IndexSet::new(), HashMap::<_, f64>::new());
        let calls = Vec::from_iter(kinds.iter().map(|places| rows[places[0]]));
        let block = |it: &&'a Measurement| {
            let curve = (it.collective, it.ranks, it.nodes, &it.algorithm, it.protocol, it.channels, &it.topology);
            blocks.insert_full((curve, it.gating.map(|gating| (gating, it.dtype)), it.size.0.max(1).ilog2() / BAND)).0
        };
        let blocks = Vec::from_iter(calls.iter().map(block));
        blocks.iter().for_each(|&block| *counts.entry(block).or_default() += 1.0);
        let most = calls.iter().map(|it| it.ranks).max().unwrap_or(1);
        let rows = kinds.iter().zip(&blocks).enumerate().flat_map(|(call, (places, block))| {
            // Repeats count as one row, and a block as the root of its sizes.
            let nearness = (f64::from(calls[call].ranks) / f64::from(most)).sqrt().max(LEAST_NEARNESS);
            let weight = WEIGHT * nearness / (places.len() as f64 * counts[block].sqrt());
            let row_weight = RowWeight { weight, block: splitmix64(0, *block as u64) };
            places.iter().map(move |&place| Observation { call, microseconds: rows[place].time.0, row_weight })
        });
        (Self { rows: rows.collect(), calls: (0..calls.len()).collect() }, calls)
    }

    /// With the rows of some `calls` only, which are in order.
    pub fn of_calls(&self, calls: Vec<usize>) -> Self {
        Self { rows: self.rows.iter().copied().filter(|row| calls.binary_search(&row.call).is_ok()).collect(), calls }
    }

    /// The groups of rows that share their errors.
    pub fn blocks(&self) -> usize {
        self.rows.iter().map(|row| row.row_weight.block).collect::<HashSet<_>>().len()
    }

    /// Of each row, in log time.
    pub fn errors(&self, cache: &PathCache, structure: &Structure) -> Vec<f64> {
        self.residuals(cache, structure, &structure.at, 0.0).into_iter().map(|it| it.value).collect()
    }

    /// One whose noise suits the errors that `structure` leaves.
    pub fn loss(&self, cache: &PathCache, structure: &Structure) -> Loss {
        let least = if cache.start.has_gpus() { NOISE_OF_GPUS } else { NOISE_OF_OTHERS };
        Loss::for_errors(&self.errors(cache, structure), least)
    }

    /// Does some `work` on the posterior of the costs of `structure`.
    pub fn with_posterior<T>(
        &self,
        cache: &PathCache,
        structure: &Structure,
        loss: Loss,
        work: impl FnOnce(&Posterior) -> T,
    ) -> T {
        let model = |at: &[f64], softness: f64| self.residuals(cache, structure, at, softness);
        work(&Posterior::new(
            &model,
            self.rows.iter().map(|row| row.row_weight).collect(),
            &cache.parameters.priors,
            loss,
        ))
    }

    fn residuals(&self, cache: &PathCache, structure: &Structure, at: &[f64], softness: f64) -> Vec<Residual> {
        let slowdowns = cache.slowdowns(at);
        let paths = |row: &Observation| &cache.ways[structure.ways[row.call]].paths;
        self.rows.iter().map(|row| paths(row).residual(row.microseconds, &slowdowns, softness)).collect()
    }
}
