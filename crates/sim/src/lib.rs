//! The one evaluation: how long a call or a graph takes on a system, how sure that is, and why.
//!
//! A [`Scenario`] is evaluated over its seeds. Each run plans schedules (`plan/`), lowers them onto the fabric (`lower/`)
//! and executes the result on the engine (`execute/`). `call.rs` and `graph/` say what is lowered: all of the work or,
//! for an estimate, a miniature of a call (`estimate/`) and a footprint for each call of a graph.

mod call;
mod confidence;
mod crowding;
mod energy;
mod estimate;
mod execute;
mod explain;
mod fidelity;
mod graph;
mod limits;
mod lower;
mod options;
mod outcome;
mod placement;
mod plan;
mod queues;
mod request;
mod row;
mod scenario;
mod share;
mod site;
mod tally;
mod timing;

pub use call::{admit, is_estimated, simulate};
pub use collsim_engine::{PortSample, Record};
pub use confidence::{Confidence, Forecast, distance, extrapolations, lower_bound};
pub use energy::{LevelBytes, NetworkUse};
pub use explain::{Explanation, explain};
pub use graph::{Allocation, RoutedGraph};
pub use limits::Limits;
pub use lower::Watch;
pub use options::Options;
pub use outcome::{Done, Effort, Outcome, Ranks, Readings};
pub use placement::{AllocationRequest, Placement};
pub use plan::{NcclDecision, Plan, PlanChange, communicator, estimates, plan};
pub use queues::{CongestionSignals, MessageTimes, PacketTotals, PortQueue, Queues};
pub use request::Request;
pub use row::{CallRow, JudgedRow};
pub use scenario::{Prediction, Scenario, Subject, predict};
pub use share::{Cause, Part, Share};
pub use site::Site;
pub use timing::{Percentiles, Timing};
