//! How a connection carries its messages: all that a library's kernels add to the links under it.

use collsim_base::{Bandwidth, Protocol, Rank, Time};
use collsim_collectives::nccl::wire_factor;
use collsim_collectives::schedule::{Actor, ReducingSwitch};
use collsim_engine::Delivery;
use collsim_machine::{Cost, Fabric, KernelCost};

use super::Pipe;
use crate::plan::Placed;

pub(crate) struct Transport {
    /// The rate on the wire that the sender cannot exceed, and what sets it.
    pub limit: Option<(Bandwidth, Cost)>,
    /// What it adds to the links' latency.
    pub latencies: [Option<(Time, Cost)>; 2],
    pub delivery: Delivery,
}

impl Transport {
    pub fn of(fabric: &Fabric, job: &Placed, pipe: &Pipe) -> Self {
        let bare = Self { limit: None, latencies: [None; 2], delivery: Delivery::Whole };
        let Some(nccl) = &job.plan.nccl else { return bare };
        let node = &fabric.tiers()[0];
        let ends = [pipe.from, pipe.to.rank].map(|end| job.actor(end));
        let node_of = |actor: Actor| -> Option<Rank> {
            match actor {
                Actor::Rank(device) | Actor::Switch(ReducingSwitch { level: 0, over: device }) => {
                    Some(device / node.members)
                }
                Actor::Switch(_) => None,
            }
        };
        let gpus = ends.iter().filter(|end| matches!(end, Actor::Rank(_))).count();
        if gpus == 0 {
            return bare;
        }
        let on_wire =
            |rate: Bandwidth| rate.scaled(wire_factor(nccl.protocol) * nccl.guest.map_or(1.0, |it| it.channels));
        if node_of(ends[0]) != node_of(ends[1]) {
            // To a switch, a message passes the proxy and NIC of one end only.
            let proxies = nccl.costs.network_latency.scaled(gpus as f64 / 2.0);
            let latencies =
                [(proxies, nccl.cost(KernelCost::NetworkLatency)), (proxies.scaled(nccl.jitter), Cost::Jitter)]
                    .map(Some);
            // NCCL's lanes stage their chunks themselves. A guest's message is staged while it is sent.
            let staging =
                nccl.guest.map(|_| (on_wire(nccl.costs.network_bandwidth), nccl.cost(KernelCost::NetworkBandwidth)));
            let delivery = if nccl.guest.is_some() { Delivery::Whole } else { Delivery::Offloaded };
            return Self { limit: staging, latencies, delivery };
        }
        let (rate, cost) = nccl.rate;
        let of_channel = (pipe.from != pipe.to.rank).then_some((on_wire(rate), cost));
        let of_switch = nccl.costs.efficiency.filter(|_| gpus == 1).map(|share| {
            (node.level.bandwidth.least().scaled(share / f64::from(nccl.channels)), nccl.cost(KernelCost::Efficiency))
        });
        let limit = of_channel.into_iter().chain(of_switch).min();
        match nccl.protocol {
            Protocol::Simple => {
                Self { limit, latencies: [Some((nccl.costs.fence, nccl.cost(KernelCost::Fence))), None], ..bare }
            }
            _ if nccl.guest.is_some() => Self { limit, ..bare },
            // Receivers poll the flags of each line, and pass it on at once.
            _ => Self { limit, delivery: Delivery::Streamed, ..bare },
        }
    }
}
