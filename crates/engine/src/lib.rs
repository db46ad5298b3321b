//! Lanes and their messages in simulated time.
//!
//! A [`Program`] is a set of lanes, each running a short [`Code`] with loops. Lanes pass messages over FIFO
//! connections, and a network under them says when each has left. In the one of `flows/`, a message holds every
//! resource on its route at one max-min fair rate, or a share of that where the route is spread over many paths. All
//! arithmetic is on integers and no result depends on the order of simultaneous events. In that of `packets/`, a message
//! is cut into packets, which queue at each link, and a seed decides what is left to chance.

mod builder;
mod code;
mod controls;
mod ending;
mod event_loop;
mod flows;
mod fold;
mod ids;
mod journal;
mod network;
mod packet_log;
mod packet_net;
mod packets;
mod prefetch;
mod program;
mod queue;
mod run;

pub use builder::ProgramBuilder;
pub use code::{Code, MeterId, Phase, PortId, Tag};
pub use controls::{Controls, Record};
pub use ending::{Abort, Awaited, Ending, Interval, Waiter};
pub use ids::{BarrierId, ConnectionId, LaneId, ResourceId, SpreadId};
pub use journal::{Activity, Span, Stretch};
pub use packet_log::{PacketLog, PortHistory, PortSample};
pub use packet_net::{Fork, PacketNet, PacketRoute, PortHop, PortNumber, PortSpec};
pub use program::{Connection, Delivery, Port, Program};
pub use run::{run, run_with_packets};
