//! The network as flows: messages share resources at max-min fair rates, which change whenever one starts or ends.

mod alarms;
mod bundles;
mod network;
mod pace;
mod simplify;
mod solver;

pub(crate) use network::Flows;
pub(crate) use simplify::simplify;
