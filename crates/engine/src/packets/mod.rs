//! The network as packets: queues at output ports, and a transport between the ends of each connection.
//!
//! The switches, NSCC and the load balancers follow the Ultra Ethernet Consortium's simulator htsim, as `docs/how-it-works/packets.md`
//! describes them. `carrier.rs` has all the state; `switches.rs` and `hosts.rs` move it on.

mod carrier;
mod dcqcn;
mod dice;
mod entropies;
mod hosts;
mod network;
mod nscc;
mod packet;
mod pausing;
mod port;
mod session;
mod switches;
mod tuning;
mod wheel;

pub(crate) use network::Packets;
