//! The network as packets: queues at output ports, and a transport between the ends of each connection.
//!
//! The switches, NSCC and the load balancers follow the Ultra Ethernet Consortium's simulator htsim, as `docs/how-it-works/packets.md`
//! describes them. `state.rs` has all the state; `switches.rs` and `hosts.rs` move it on.

mod balancer;
mod dcqcn;
mod hosts;
mod network;
mod nscc;
mod packet;
mod pausing;
mod port;
mod rng;
mod session;
mod state;
mod switches;
mod tuning;
mod wheel;

pub(crate) use network::Packets;
