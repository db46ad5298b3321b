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

use collsim_base::{Collective, Matrix, NcclAlgorithm, Protocol, Result};
pub use communicator::{NcclCommunicator, Wish};
pub use costs::{KernelCosts, KernelFamily};
pub use environment::Environment;
pub use kernels::tree_height;
pub use machine::{NcclMachine, Reducers, Wiring};
pub use plan::NcclPlan;
pub use protocol::wire_factor;
pub use release::NcclVersion;
pub use search::{ChannelGraph, ChannelGraphs};
pub use settings::{Cpu, NicPath, Settings};
pub use tuner::TunerEstimate;
pub use tuner_constants::{Constants, Shift};

use crate::schedule::algorithms::check_form;
use crate::schedule::{CollectiveCall, Schedule, Sends};

impl<'a> NcclCommunicator<'a> {
    /// A `matrix` gives the sizes of an uneven all-to-all.
    pub fn plan(&self, call: CollectiveCall, matrix: Option<Arc<Matrix>>, wish: Wish) -> Result<NcclPlan> {
        self.plan_as(Sends { call, matrix }, (self, call), wish)
    }

    /// The ways in which its kernels could run a `schedule` that is not NCCL's, as MSCCL does: one for each protocol.
    pub fn hosts_of(&self, schedule: &Schedule, wished: Option<Protocol>) -> Result<Vec<NcclPlan>> {
        let (call, channels) = (schedule.call, self.graphs.channels);
        let plan = |kernel, protocol| NcclPlan {
            schedule: schedule.clone(),
            choice: None,
            protocol,
            kernel,
            channels,
            nodes: self.tuned_for.0,
        };
        if call.collective.is_point_to_point() {
            let sends = Sends { call, matrix: schedule.matrix.clone() };
            return Ok(vec![plan(KernelFamily::PeerToPeer, kernels::p2p::protocol(self, &sends, wished)?)]);
        }
        let wish = Wish { algorithm: Some(NcclAlgorithm::Ring), protocol: wished, ..Wish::default() };
        let offered = self.estimates(Collective::AllReduce, call.size, wish)?;
        Ok(offered.iter().map(|it| plan(KernelFamily::of(it.algorithm, it.protocol), it.protocol)).collect())
    }

    /// With the algorithm, protocol, channels and chunks that a larger communicator takes for its call.
    pub fn plan_like(self, call: CollectiveCall, larger: (&Self, CollectiveCall), wish: Wish) -> Result<NcclPlan> {
        let tuned_alike = Self { graphs: larger.0.graphs, tuned_for: larger.0.tuned_for, ..self };
        tuned_alike.plan_as(Sends { call, matrix: None }, larger, wish)
    }

    fn plan_as(&self, sends: Sends, (model, its_call): (&Self, CollectiveCall), wish: Wish) -> Result<NcclPlan> {
        let call = sends.call;
        if let Some(algorithm) = wish.algorithm {
            check_form(algorithm.name(), algorithm.collectives(), call.collective)?;
        }
        if call.collective.is_point_to_point() {
            return kernels::p2p::peer_to_peer(self, sends, wish.protocol);
        }
        let choice = model.choose(call.collective, its_call.size, wish)?;
        let TunerEstimate { algorithm, protocol, .. } = choice;
        let channels = model.channels_for(its_call, algorithm, protocol);
        let schedule = kernels::collective(self, call, algorithm, protocol, channels)?;
        let kernel = KernelFamily::of(algorithm, protocol);
        Ok(NcclPlan { schedule, choice: Some(choice), protocol, kernel, channels, nodes: self.tuned_for.0 })
    }
}
