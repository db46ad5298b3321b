//! One size under one algorithm.

use collsim_report::{NetworkPlot, Trace};
use collsim_sim::{Explanation, JudgedRow};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub(super) struct RunRow {
    #[serde(flatten)]
    pub judged: JudgedRow,
    /// The fastest of several algorithms at its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
    #[serde(skip)]
    pub loads: Vec<(u32, NetworkPlot)>,
    #[serde(skip)]
    pub trace: Trace,
}
