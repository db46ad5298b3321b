//! The distinct calls of a trace.

use collsim_graph::{Call, CallId, CommunicatorId, Exchange};
use collsim_terms::{Error, Rank, Result};
use collsim_units::Bytes;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

const MOST_CALLS: usize = 1_000_000;

#[derive(Default)]
pub(super) struct Calls {
    pub all: Vec<Call>,
    /// Of each: which of the streams that use its communicator it belongs to.
    pub tracks: Vec<u16>,
    /// Their communicators follow those of the collectives.
    pub pairs: IndexSet<[Rank; 2], FxBuildHasher>,
    known: FxHashMap<(CommunicatorId, Exchange, Bytes, u16), CallId>,
}

impl Calls {
    pub fn of(&mut self, communicator: CommunicatorId, exchange: Exchange, size: Bytes, track: u16) -> Result<CallId> {
        if self.all.len() == MOST_CALLS && !self.known.contains_key(&(communicator, exchange, size, track)) {
            return Err(Error::too_large(format!(
                "the trace has more than the limit of {MOST_CALLS} calls that differ in ranks or size"
            )));
        }
        Ok(*self.known.entry((communicator, exchange, size, track)).or_insert_with(|| {
            self.all.push(Call { label: 0, communicator, exchange, size, times: 1, is_sized_exactly: false });
            self.tracks.push(track);
            self.all.len() as CallId - 1
        }))
    }
}
