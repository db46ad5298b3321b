//! Calls that are not simulated.

use collsim_base::Time;

/// Why a call is not simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub(crate) enum Gap {
    #[strum(to_string = "these calls have no size, which a profile with record_shapes=True would give")]
    NoShape,
    #[strum(to_string = "the trace gives no kind, size or peer for these calls")]
    Undescribed,
    #[strum(to_string = "a CUDA graph launched these kernels, so they have no size; profile with graphs turned off")]
    InGraph,
    #[strum(to_string = "the trace does not list the ranks of these calls' groups, as newer releases of PyTorch do")]
    NoGroup,
    #[strum(to_string = "the other side of these calls is not in the trace; give the profiles of all ranks")]
    NoPartner,
    #[strum(to_string = "SimAI, too, runs only ALLREDUCE, ALLGATHER, REDUCESCATTER and ALLTOALL")]
    UnknownToSimAi,
    #[strum(to_string = "the workload has no rows for the messages between a pipeline's stages")]
    BetweenStages,
}

/// Of some calls.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CallTally {
    /// How many have a recorded time, and the sum of that in microseconds.
    pub(super) timed: f64,
    pub(super) time: f64,
    pub untimed: f64,
}

impl CallTally {
    pub fn add(&mut self, time: Time) {
        *if time.is_zero() { &mut self.untimed } else { &mut self.timed } += 1.0;
        self.time += time.us();
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self { timed: self.timed + other.timed, time: self.time + other.time, untimed: self.untimed + other.untimed }
    }
}
