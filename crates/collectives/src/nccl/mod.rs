//! How NCCL runs a collective: it searches the machine for channels, lets its tuner choose an algorithm and a
//! protocol, and cuts the call into chunks. The result is a [`Schedule`].

mod channels;
mod communicator;
mod costs;
mod environment;
mod kernels;
mod machine;
mod plan;
mod protocol;
mod release;
mod rings;
mod search;
mod settings;
mod tuner;
mod tuner_constants;

use std::sync::Arc;

pub use collsim_base::NcclAlgorithm as Algorithm;
use collsim_base::{Collective, Matrix, Protocol, Result};
pub use communicator::{Communicator, Wish};
pub use costs::{Costs, Kernel};
pub use environment::Environment;
pub use kernels::tree_height;
pub use machine::{Machine, Reducers, Wiring};
pub use plan::Plan;
pub use protocol::wire_factor;
pub use release::Version;
pub use search::{Graph, Graphs};
pub use settings::{Cpu, NicPath, Settings};
pub use tuner::Estimate;
pub use tuner_constants::{Constants, Shift};

use crate::schedule::algorithms::check_form;
use crate::schedule::{Call, Schedule, Sends};

impl<'a> Communicator<'a> {
    /// A `matrix` gives the sizes of an uneven all-to-all.
    pub fn plan(&self, call: Call, matrix: Option<Arc<Matrix>>, wish: Wish) -> Result<Plan> {
        self.plan_as(Sends { call, matrix }, (self, call), wish)
    }

    /// The ways in which its kernels could run a `schedule` that is not NCCL's, as MSCCL does: one for each protocol.
    pub fn hosts_of(&self, schedule: &Schedule, wished: Option<Protocol>) -> Result<Vec<Plan>> {
        let (call, channels) = (schedule.call, self.graphs.channels);
        let plan = |kernel, protocol| Plan { schedule: schedule.clone(), choice: None, protocol, kernel, channels };
        if call.collective.is_point_to_point() {
            let sends = Sends { call, matrix: schedule.matrix.clone() };
            return Ok(vec![plan(Kernel::PeerToPeer, kernels::p2p::protocol(self, &sends, wished)?)]);
        }
        let wish = Wish { algorithm: Some(Algorithm::Ring), protocol: wished, ..Wish::default() };
        let offered = self.estimates(Collective::AllReduce, call.size, wish)?;
        Ok(offered.iter().map(|it| plan(Kernel::of(it.algorithm, it.protocol), it.protocol)).collect())
    }

    /// With the algorithm, protocol, channels and chunks that a larger communicator takes for its call.
    pub fn plan_like(self, call: Call, larger: (&Self, Call), wish: Wish) -> Result<Plan> {
        Self { graphs: larger.0.graphs, tuned_for: larger.0.tuned_for, ..self }.plan_as(
            Sends { call, matrix: None },
            larger,
            wish,
        )
    }

    fn plan_as(&self, sends: Sends, (model, its_call): (&Self, Call), wish: Wish) -> Result<Plan> {
        let call = sends.call;
        if let Some(algorithm) = wish.algorithm {
            check_form(algorithm.name(), algorithm.collectives(), call.collective)?;
        }
        if call.collective.is_point_to_point() {
            return kernels::p2p::peer_to_peer(self, sends, wish.protocol);
        }
        let choice = model.choose(call.collective, its_call.size, wish)?;
        let Estimate { algorithm, protocol, .. } = choice;
        let channels = model.channels_for(its_call, algorithm, protocol);
        let schedule = kernels::collective(self, call, algorithm, protocol, channels)?;
        Ok(Plan { schedule, choice: Some(choice), protocol, kernel: Kernel::of(algorithm, protocol), channels })
    }
}
