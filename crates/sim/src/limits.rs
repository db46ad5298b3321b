//! Refusing a run that is too large, before it allocates.

use collsim_schedule::{Lane, Step};
use collsim_terms::{Error, Rank, Result};
use rustc_hash::FxHashSet;

use crate::plan::Job;

/// A fault spoils folding, and fast-forward needs many rounds of every connection before it can jump.
const CONNECTIONS_TOO_MANY_TO_REPEAT: f64 = 100_000.0;
/// Steps cost less than connections, so a run may have this many for each connection of its limit.
const STEPS_PER_CONNECTION: u64 = 16;
const HOPS_PER_CONNECTION: u64 = 6;
const MAX_TIMELINE_FLOWS: u64 = 2_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Memory grows with connections, and with lanes, which count as such.
    pub connections: u64,
    /// Run time grows with the flows that the shortcuts leave.
    pub flows: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: 16_000_000, flows: 2_000_000_000 }
    }
}

/// Of one rank, or of a whole run.
#[derive(Clone, Copy, Default)]
struct Size {
    connections: f64,
    steps: f64,
    flows: f64,
}

impl Size {
    fn of(lanes: &[Lane]) -> Self {
        let (mut size, mut peers) = (Self::default(), FxHashSet::default());
        for (step, runs) in lanes.iter().flat_map(Lane::counted_steps) {
            size.steps += 1.0;
            if let Step::Start { to, .. } = step {
                size.flows += runs as f64;
                peers.insert((to.rank, to.channel));
            }
        }
        Self { connections: peers.len().max(lanes.len()) as f64, ..size }
    }
}

impl Limits {
    pub(crate) fn check_ranks(&self, ranks: Rank) -> Result<()> {
        self.check_built(ranks as usize, 0)
    }

    /// Estimates from a few ranks. The least of them counts, so that an odd rank refuses nothing; the count is
    /// checked again as the program is built.
    pub(crate) fn check_estimate(&self, jobs: &[Job], shortcuts: bool, faults: bool) -> Result<()> {
        let mut all = Size::default();
        for schedule in jobs.iter().map(|job| &job.plan.schedule) {
            let ranks = schedule.call.ranks;
            let samples = [ranks / 3, ranks - 1].map(|rank| Size::of(&schedule.lanes(rank)));
            all.connections += f64::from(ranks) * samples[0].connections.min(samples[1].connections);
            all.steps += f64::from(ranks) * samples[0].steps.min(samples[1].steps);
            all.flows += f64::from(ranks) * samples[0].flows.min(samples[1].flows);
        }
        self.check_built(all.connections as usize, all.steps as u64)?;
        let no_help = !shortcuts || (faults && all.connections > CONNECTIONS_TOO_MANY_TO_REPEAT);
        if no_help && all.flows > self.flows as f64 { Err(self.too_many_flows(all.flows as u64)) } else { Ok(()) }
    }

    pub(crate) fn check_built(&self, connections: usize, steps: u64) -> Result<()> {
        let needed = (connections as u64).max(steps / STEPS_PER_CONNECTION);
        // The engine numbers connections in 29 bits.
        if needed <= self.connections.min(1 << 28) {
            return Ok(());
        }
        let message =
            format!("this run needs about {needed} connections or more, and the limit is {}", self.connections);
        Err(Error::too_large(message).with_hint(
            "reduce the ranks or channels, or choose an algorithm with fewer peers; \
             --max-connections, where a command has it, raises the limit at about 300 bytes of memory each",
        ))
    }

    /// The links on all routes together.
    pub(crate) fn hops(&self) -> u64 {
        self.connections.saturating_mul(HOPS_PER_CONNECTION).max(1 << 20)
    }

    pub(crate) fn check_hops(&self, hops: u64) -> Result<()> {
        if hops <= self.hops() { Ok(()) } else { Err(self.too_many_hops(hops)) }
    }

    pub(crate) fn too_many_hops(&self, hops: u64) -> Error {
        Error::too_large(format!("the routes of this run cross {hops} links or more, and the limit is {}", self.hops()))
            .with_hint(
                "reduce the ranks, or route with `fixed`; --max-connections, where a command has it, raises the limit",
            )
    }

    pub(crate) fn too_many_flows(&self, flows: u64) -> Error {
        Error::too_large(format!("this run has about {flows} flows to simulate, and the limit is {}", self.flows))
            .with_hint(
                "reduce the ranks or the size, or allow the shortcuts (faults and --no-shortcuts hinder them); \
             --max-flows, where a command has it, raises the limit at some millions of flows a second",
            )
    }
}

pub(crate) fn check_timeline(flows: u64) -> Result<()> {
    if flows <= MAX_TIMELINE_FLOWS {
        return Ok(());
    }
    let message = format!("a trace of this run would hold {flows} messages, and the limit is {MAX_TIMELINE_FLOWS}");
    Err(Error::too_large(message).with_hint("reduce the ranks or the size"))
}
