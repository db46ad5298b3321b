//! How a prediction moves with what a calibration has left open: its spreads, along the critical path.

use std::collections::BTreeMap;

use collsim_base::{Collective, NcclAlgorithm, Rank, Result};
use collsim_collectives::Algorithm;
use collsim_engine::Record;
use collsim_machine::{Cost, LevelCost, Spread, System};

use crate::{Options, Outcome, Placement, Request, Site, plan, simulate};

/// A larger system is stood in for by one of about this size, since a critical path is dear to record.
const PROBED_RANKS: Rank = 256;
/// The spreads of keys that no fit has looked at. A link's rate is known better than its latency.
const UNFITTED_RATE: f64 = 0.1;
const UNFITTED_TIME: f64 = 0.5;

/// What one standard deviation of each independent error adds to the logarithm of a time.
#[derive(Clone, Debug, Default)]
pub struct Exposure {
    shared: Vec<f64>,
    own: BTreeMap<Cost, f64>,
}

pub(super) fn is_own_probe(system: &System, request: &Request) -> bool {
    Site::of(system, request).is_ok_and(|site| site.ranks <= PROBED_RANKS)
}

impl Exposure {
    /// Of an `outcome` with its critical path.
    pub(super) fn of(system: &System, outcome: &Outcome) -> Self {
        let mut exposure = Self::default();
        let Some(spreads) = system.spec().calibration.as_ref().map(|it| &it.spread) else {
            return exposure;
        };
        let mut slopes = BTreeMap::<Cost, f64>::new();
        for share in &outcome.shares {
            if let Some(cost) = share.cost().filter(|&cost| cost != Cost::Late) {
                *slopes.entry(cost).or_default() += share.time.us() / outcome.time.us();
            }
        }
        for (cost, slope) in slopes {
            let efficiency = || match cost {
                Cost::Level(level, LevelCost::Bandwidth | LevelCost::SharedBandwidth) => {
                    spreads.get(&Cost::Level(level, LevelCost::Efficiency).key(system))
                }
                _ => None,
            };
            let spread = spreads.get(&cost.key(system)).or_else(efficiency);
            let unfitted = if cost.is_rate() { UNFITTED_RATE } else { UNFITTED_TIME };
            exposure.own.insert(cost, slope * spread.map_or(unfitted, Spread::own));
            for (index, shared) in spread.into_iter().flat_map(Spread::shared).enumerate() {
                exposure.shared.resize(exposure.shared.len().max(index + 1), 0.0);
                exposure.shared[index] += slope * shared;
            }
        }
        exposure
    }

    /// Of `request`, from a run of its own; and the algorithm that runs.
    pub fn probe(system: &System, request: &Request, options: &Options) -> Result<(Self, Algorithm)> {
        let chosen = plan(system, request)?;
        let smaller = (!is_own_probe(system, request)).then(|| shrunk(system)).transpose()?;
        let mut request = request.clone();
        if let Some(smaller) = &smaller {
            if let Some(nccl) = chosen.nccl.filter(|nccl| nccl.tuner_time.is_some()) {
                (request.algorithm, request.protocol) = (chosen.algorithm.clone(), Some(nccl.protocol));
            }
            // Where a call is cut into a block for each rank, the blocks keep their size.
            let by_rank = matches!(request.algorithm, Algorithm::Nccl(Some(NcclAlgorithm::Ring)))
                && request.collective == Collective::AllReduce;
            if by_rank || request.collective.has_block_per_rank() {
                request.size.0 /= u64::from((chosen.schedule.call.ranks / smaller.fabric().ranks()).max(1));
            }
            (request.root, request.placement, request.ranks, request.matrix) = (0, Placement::Packed, None, None);
        }
        let system = smaller.as_ref().unwrap_or(system);
        let options =
            Options { record: Record::CriticalPath, is_cancelled: options.is_cancelled, ..Options::default() };
        // A schedule for a fixed number of ranks has no smaller form.
        let exposure = simulate(system, &request, &options).map(|run| Self::of(system, &run)).unwrap_or_default();
        options.proceed().map(|()| (exposure, chosen.algorithm))
    }

    pub fn covariance(&self, other: &Self) -> f64 {
        let shared: f64 = self.shared.iter().zip(&other.shared).map(|(a, b)| a * b).sum();
        shared + self.own.iter().filter_map(|(cost, own)| Some(own * other.own.get(cost)?)).sum::<f64>()
    }

    pub fn deviation(&self) -> f64 {
        self.covariance(self).sqrt()
    }
}

/// Without faults, and with fewer members on the outer levels. Four are enough for every role in a tree.
fn shrunk(system: &System) -> Result<System> {
    let (tiers, mut ranks) = (system.fabric().tiers(), system.fabric().ranks());
    let mut shapes = Vec::new();
    for (level, tier) in tiers.iter().enumerate().rev().take((tiers.len() - 1).max(1)) {
        let fewest = tier.members.min(if level > 1 { 2 } else { 4 });
        let members = (tier.members / ranks.div_ceil(PROBED_RANKS)).max(fewest);
        if let Some(shape) = tier.shape_for(members).ok().filter(|_| members < tier.members) {
            ranks = ranks / tier.members * members;
            shapes.push((level, shape));
        }
    }
    let smaller = system.rebuilt(|levels| shapes.into_iter().for_each(|(level, shape)| levels[level].shape = shape));
    smaller.or_else(|_| system.rebuilt(|_| {}))
}
