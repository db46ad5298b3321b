//! Refusing a run that is too large, before it allocates.

use std::sync::{Condvar, Mutex, PoisonError};

use collsim_base::{Error, ErrorKind, OptionName, Rank, Result};
use collsim_engine::Abort;

use crate::tally::Tally;

/// A fault spoils folding, and fast-forward needs many rounds of every connection before it can jump.
const CONNECTIONS_TOO_MANY_TO_REPEAT: f64 = 100_000.0;
/// Steps cost less than connections, so a run may have this many for each connection of its limit.
const STEPS_PER_CONNECTION: u64 = 16;
const HOPS_PER_CONNECTION: u64 = 6;
const TOO_FEW_TO_WAIT: u64 = 10_000;
const MAX_TIMELINE_FLOWS: u64 = 2_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Memory grows with connections, and with lanes, which count as such.
    pub connections: u64,
    /// Run time grows with the flows that the shortcuts leave.
    pub flows: u64,
    /// For a run that an estimate can replace: the flows after whose time it is given up.
    pub effort: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: 6_000_000, flows: 2_000_000_000, effort: u64::MAX }
    }
}

/// The connections of the runs under way, on all threads.
static IN_MEMORY: (Mutex<u64>, Condvar) = (Mutex::new(0), Condvar::new());

/// A run's place in memory, until it is dropped.
pub(crate) struct Room(u64);

impl Drop for Room {
    fn drop(&mut self) {
        if self.0 > 0 {
            *IN_MEMORY.0.lock().unwrap_or_else(PoisonError::into_inner) -= self.0;
            IN_MEMORY.1.notify_all();
        }
    }
}

impl Limits {
    pub(crate) fn check_ranks(&self, ranks: Rank) -> Result<()> {
        self.check_built(ranks as usize, 0)
    }

    /// Waits until a run fits beside those on other threads, so that the limit holds for all of them together.
    pub(crate) fn room_for(&self, work: Tally) -> Room {
        let needed =
            work.connections.max(work.steps / STEPS_PER_CONNECTION as f64).max(work.hops / HOPS_PER_CONNECTION as f64)
                as u64;
        if needed < TOO_FEW_TO_WAIT {
            return Room(0);
        }
        let taken = IN_MEMORY.0.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = IN_MEMORY.1.wait_while(taken, |taken| *taken > 0 && *taken + needed > self.connections);
        *taken.unwrap_or_else(PoisonError::into_inner) += needed;
        Room(needed)
    }

    pub(crate) fn check(&self, all: Tally, shortcuts: bool, faults: bool) -> Result<()> {
        self.check_built(all.connections as usize, all.steps as u64)?;
        self.check_hops(all.hops as u64)?;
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
        Err(Error::too_large(message).with_hint(format!(
            "reduce the ranks or channels, or choose an algorithm with fewer peers; \
             {}, where a command has it, raises the limit at about 500 bytes of memory each",
            OptionName::MaxConnections
        )))
    }

    /// The links on all routes together.
    pub(crate) fn hops(&self) -> u64 {
        self.connections.saturating_mul(HOPS_PER_CONNECTION).max(1 << 20)
    }

    pub(crate) fn check_hops(&self, hops: u64) -> Result<()> {
        if hops <= self.hops() { Ok(()) } else { Err(self.too_many_hops(hops)) }
    }

    /// A packet on one link counts as a flow.
    pub(crate) fn check_packets(&self, crossings: f64) -> Result<()> {
        if crossings <= self.flows as f64 {
            return Ok(());
        }
        Err(Error::too_large(format!("the packets of this run would cross links more often than the limit of {} times", self.flows))
            .with_hint(format!(
                "reduce the size or the ranks, raise packets.payload, or run flows with {} auto; {}, where a command has it, raises \
                 the limit at some tens of millions a second",
                OptionName::Fidelity,
                OptionName::MaxFlows
            )))
    }

    pub(crate) fn error(&self, failure: Abort) -> Error {
        match failure {
            Abort::TooManyFlows(flows) => self.too_many_flows(flows),
            Abort::TooManyHops(hops) => self.too_many_hops(hops),
            Abort::Cancelled => Error::new(failure.to_string()).counted_as(ErrorKind::Cancelled),
            other => Error::new(other.to_string()),
        }
    }

    fn too_many_hops(&self, hops: u64) -> Error {
        Error::too_large(format!("the routes of this run cross {hops} links or more, and the limit is {}", self.hops()))
            .with_hint(format!(
                "reduce the ranks, or route with `fixed`; {}, where a command has it, raises the limit",
                OptionName::MaxConnections
            ))
    }

    pub(crate) fn too_many_flows(&self, flows: u64) -> Error {
        Error::too_large(format!("this run has about {flows} flows to simulate, and the limit is {}", self.flows))
            .with_hint(format!(
                "reduce the ranks or the size, or allow the shortcuts (faults and {} hinder them); \
             {}, where a command has it, raises the limit at some millions of flows a second",
                OptionName::NoShortcuts,
                OptionName::MaxFlows
            ))
    }
}

pub(crate) fn check_timeline(flows: u64) -> Result<()> {
    if flows <= MAX_TIMELINE_FLOWS {
        return Ok(());
    }
    let message = format!("a trace of this run would hold {flows} messages, and the limit is {MAX_TIMELINE_FLOWS}");
    Err(Error::too_large(message).with_hint("reduce the ranks or the size"))
}
