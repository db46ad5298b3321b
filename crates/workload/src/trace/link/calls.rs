//! The distinct calls of a trace.

use std::collections::BTreeMap;

use collsim_base::{Bytes, Error, Micros, Rank, Result, Time};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::graph::{Call, CallId, CommunicatorId, Costs, Exchange};

const MOST_CALLS: usize = 1_000_000;

/// How long a call took in the recording, without waiting for late ranks.
#[derive(Clone, Copy, Debug)]
pub struct RecordedCall {
    pub call: CallId,
    /// How often the mean rank took part.
    pub runs: f64,
    pub time: Micros,
}

/// The runs of one call, each counted for every rank that recorded it.
#[derive(Clone, Copy)]
struct Runs {
    count: f64,
    total: Micros,
    least: Time,
    is_seen_whole: bool,
}

#[derive(Default)]
pub(super) struct LinkedCalls {
    pub all: Vec<Call>,
    /// For their matrices.
    pub costs: Costs,
    /// Whether an uneven all-to-all had to be made even.
    pub has_evened: bool,
    /// Of each: which of the streams that use its communicator it belongs to.
    pub tracks: Vec<u16>,
    /// Their communicators follow those of the collectives.
    pub pairs: IndexSet<[Rank; 2], FxBuildHasher>,
    known: FxHashMap<(CommunicatorId, Exchange, Bytes, u16), CallId>,
    runs: BTreeMap<CallId, Runs>,
}

impl LinkedCalls {
    pub fn of(&mut self, communicator: CommunicatorId, exchange: Exchange, size: Bytes, track: u16) -> Result<CallId> {
        if self.all.len() == MOST_CALLS && !self.known.contains_key(&(communicator, exchange, size, track)) {
            return Err(Error::too_large(format!(
                "the trace has more than the limit of {MOST_CALLS} calls that differ in ranks or size"
            )));
        }
        Ok(*self.known.entry((communicator, exchange, size, track)).or_insert_with(|| {
            self.all.push(Call::new(0, communicator, exchange, size));
            self.tracks.push(track);
            self.all.len() as CallId - 1
        }))
    }

    /// A run of `call` among so many `ranks`, of which so many were `seen`, and the least `time` among those.
    pub fn record(&mut self, call: CallId, [seen, ranks]: [usize; 2], time: Time) {
        let runs =
            self.runs.entry(call).or_insert(Runs { count: 0.0, total: Micros(0.0), least: time, is_seen_whole: true });
        runs.count += seen as f64;
        runs.total.0 += seen as f64 * time.us();
        runs.least = runs.least.min(time);
        runs.is_seen_whole &= seen == ranks;
    }

    /// Of so many `parts`. Where ranks were not seen, any run may have waited for them, and the shortest did so least.
    pub fn recorded(&self, parts: usize) -> Vec<RecordedCall> {
        let of = |(&call, runs): (&CallId, &Runs)| RecordedCall {
            call,
            runs: runs.count / parts as f64,
            time: if runs.is_seen_whole { Micros(runs.total.0 / runs.count) } else { runs.least.into() },
        };
        self.runs.iter().map(of).collect()
    }
}
