//! What each of a calibration's members predicts.
//!
//! Members that would run a call in the same way share one run of the engine, and are priced on its critical path.

use collsim_base::{Collective, Fidelity, NcclAlgorithm, Protocol, Rank, Result};
use collsim_collectives::Algorithm;
use collsim_engine::Record;
use collsim_machine::{Calibration, Cost, Fact, LevelCost, Member, System};

use crate::{Options, Outcome, Placement, Request, Site, plan, simulate};

/// A larger system is stood in for by one of about this size, since a critical path is dear to record.
const PROBED_RANKS: Rank = 256;
/// Members with less of the weight than this could not move an end of the interval, so their way is not worth a run.
const LEAST_WEIGHT: f64 = 0.05;

pub(super) fn is_own_probe(system: &System, request: &Request) -> bool {
    Site::of(system, request).is_ok_and(|site| site.ranks <= PROBED_RANKS)
}

/// A run's critical path, as shares of its time.
pub(super) struct PricedPath {
    /// By their places among a record's costs.
    terms: Vec<(usize, f64)>,
    /// What no member moves.
    rest: f64,
}

impl PricedPath {
    pub fn of(system: &System, record: &Calibration, outcome: &Outcome) -> Self {
        let listed = |cost: Cost| {
            let key = cost.key(system);
            record.costs.iter().position(|known| *known == key)
        };
        let place = |cost: Cost| match cost {
            Cost::Level(level, LevelCost::Bandwidth | LevelCost::SharedBandwidth) => {
                listed(cost).or_else(|| listed(Cost::Level(level, LevelCost::Efficiency)))
            }
            _ => listed(cost),
        };
        let terms = outcome.shares.iter().filter_map(|it| Some((place(it.cost()?)?, it.time.us() / outcome.time.us())));
        let terms = Vec::from_iter(terms);
        Self { rest: (1.0 - terms.iter().map(|it| it.1).sum::<f64>()).max(0.0), terms }
    }

    /// The logarithm of the factor on its time, with the costs of `member` in place of those that it `ran` with.
    pub fn slowdown(&self, member: &Member, ran: Option<&Member>) -> f64 {
        let factor = |cost: usize| (member.slowdown(cost) - ran.map_or(0.0, |it| it.slowdown(cost))).exp();
        (self.rest + self.terms.iter().map(|&(cost, share)| share * factor(cost)).sum::<f64>()).ln()
    }
}

/// What tells two ways of running a call apart: NCCL's choices, and the links.
type Way = (Algorithm, Option<(Protocol, u32)>, Vec<Fact>);

fn way(system: &System, request: &Request, facts: &[Fact]) -> Option<Way> {
    let plan = plan(system, request).ok()?;
    let of_hardware = facts.iter().copied().filter(Fact::is_of_hardware).collect();
    Some((plan.algorithm, plan.nccl.map(|it| (it.protocol, it.channels)), of_hardware))
}

/// For each member of `record`, the logarithm of its time over that of the system's own `outcome`, which has the `path`.
/// A member that has no say has none.
pub(super) fn slowdowns(
    system: &System,
    record: &Calibration,
    (request, outcome, path): (&Request, &Outcome, &PricedPath),
    options: &Options,
) -> Result<Vec<Option<f64>>> {
    let members = &record.members;
    let mut slowdowns = Vec::from_iter(members.iter().map(|it| it.facts.is_empty().then(|| path.slowdown(it, None))));
    // A what-if states its own facts.
    if !request.algorithm.is_nccl() || !system.changes_since(record).is_empty() {
        return Ok(slowdowns);
    }
    let mut ways = Vec::<Option<Way>>::new();
    for (Member { facts, .. }, member_system) in members.iter().zip(system.member_systems()) {
        let known = members.iter().zip(&ways).find(|(other, _)| other.facts == *facts).map(|it| it.1.clone());
        ways.push(known.unwrap_or_else(|| way(member_system.as_ref()?, request, facts)));
    }
    let own = outcome.algorithm.clone().map(|it| (it, outcome.protocol.zip(outcome.channels), Vec::new()));
    for (first, way) in ways.iter().enumerate().filter(|(it, way)| way.is_some() && !ways[..*it].contains(way)) {
        let alike = Vec::from_iter((first..members.len()).filter(|&it| ways[it] == *way));
        let weight: f64 = alike.iter().map(|&it| members[it].weight).sum();
        if *way == own {
            alike.iter().for_each(|&it| slowdowns[it] = Some(path.slowdown(&members[it], None)));
        } else if let Some(member_system) = system.member_systems()[first].as_ref().filter(|_| weight >= LEAST_WEIGHT) {
            let fidelity = if is_own_probe(system, request) { Fidelity::Auto } else { Fidelity::Estimated };
            let slowed = member_system.slowed_as(record, &members[first]);
            let run = slowed.and_then(|it| simulate(&it, request, &Options { fidelity, ..recording(options) }));
            options.proceed()?;
            // A machine that cannot run the call is not the one that was asked about.
            let Ok(run) = run else { continue };
            let (path, whole) = (PricedPath::of(system, record, &run), (run.time.us() / outcome.time.us()).ln());
            alike
                .iter()
                .for_each(|&it| slowdowns[it] = Some(whole + path.slowdown(&members[it], Some(&members[first]))));
        }
    }
    Ok(slowdowns)
}

/// For a run that an interval needs, which must not depend on the caller's `options`.
pub(super) fn recording<'a>(options: &Options<'a>) -> Options<'a> {
    Options { record: Record::CriticalPath, is_cancelled: options.is_cancelled, ..Options::default() }
}

/// A run of `request` with its critical path, on fewer nodes if it has many.
pub(super) fn probe(system: &System, request: &Request, options: &Options) -> Result<Outcome> {
    if is_own_probe(system, request) {
        return simulate(system, request, &recording(options));
    }
    let (chosen, smaller, mut request) = (plan(system, request)?, shrunk(system)?, request.clone());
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
    simulate(&smaller, &request, &recording(options))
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
