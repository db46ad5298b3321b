//! How NCCL runs a collective: it searches the machine for channels, lets its tuner choose an algorithm and a
//! protocol, and cuts the call into chunks. The result is a [`Schedule`].

mod channels;
mod costs;
mod environment;
mod kernels;
mod machine;
mod protocol;
mod release;
mod rings;
mod search;
mod settings;
mod tuner;

pub use collsim_terms::NcclAlgorithm as Algorithm;
pub use costs::{Costs, Kernel};
pub use environment::Environment;
pub use kernels::tree_height;
pub use machine::{Machine, Reducers, Wiring};
pub use protocol::wire_factor;
pub use release::Version;
pub use search::{Graph, Graphs};
pub use settings::{NicPath, Settings};
pub use tuner::{Constants, Estimate, Shift};

use collsim_schedule::algorithms::check_form;
use collsim_schedule::{Call, Schedule};
use collsim_terms::{Dtype, Op, Protocol, Rank, Result};

/// What the caller fixes; the tuner chooses the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wish {
    pub algorithm: Option<Algorithm>,
    pub protocol: Option<Protocol>,
    pub dtype: Dtype,
    pub op: Op,
}

/// NCCL's way of running one call.
#[derive(Clone)]
pub struct Plan {
    pub schedule: Schedule,
    /// `None` for sends and receives, which the tuner has no part in.
    pub choice: Option<Estimate>,
    pub protocol: Protocol,
    pub kernel: Kernel,
    pub channels: u32,
}

/// NCCL, set up on one machine.
pub struct Communicator<'a> {
    settings: &'a Settings,
    machine: Machine,
    pub graphs: Graphs,
    /// The nodes and ranks that it cuts its chunks for.
    tuned_for: (u32, Rank),
}

impl<'a> Communicator<'a> {
    pub fn new(settings: &'a Settings, machine: Machine) -> Self {
        Self {
            settings,
            graphs: Graphs::search(settings, &machine),
            tuned_for: (machine.nodes, machine.ranks()),
            machine,
        }
    }

    pub fn plan(&self, call: Call, wish: Wish) -> Result<Plan> {
        self.plan_as(call, (self, call), wish)
    }

    /// With the algorithm, protocol, channels and chunks that a larger communicator takes for its call.
    pub fn plan_like(self, call: Call, larger: (&Self, Call), wish: Wish) -> Result<Plan> {
        Self { graphs: larger.0.graphs, tuned_for: larger.0.tuned_for, ..self }.plan_as(call, larger, wish)
    }

    fn plan_as(&self, call: Call, (model, its_call): (&Self, Call), wish: Wish) -> Result<Plan> {
        if let Some(algorithm) = wish.algorithm {
            check_form(algorithm.name(), algorithm.collectives(), call.collective)?;
        }
        if call.collective.is_point_to_point() {
            return kernels::peer_to_peer(self, call, wish.protocol);
        }
        let choice = model.choose(call.collective, its_call.size, wish)?;
        let Estimate { algorithm, protocol, .. } = choice;
        let channels = model.channels_for(its_call, algorithm, protocol);
        let schedule = kernels::collective(self, call, algorithm, protocol, channels)?;
        Ok(Plan { schedule, choice: Some(choice), protocol, kernel: Kernel::of(algorithm, protocol), channels })
    }
}
