//! A result as users see it.

use collsim_base::{Collective, Dtype, Fidelity, GatingColumns, Micros, Protocol, Rank};
use collsim_machine::{System, Tier, Topology};
use serde::Serialize;

use crate::{Confidence, NetworkUse, Outcome, PacketTotals, Percentiles, Prediction, Request, Site, Timing};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CallRow {
    pub system: String,
    /// Of the outermost level.
    pub topology: Topology,
    pub collective: Collective,
    /// What ran.
    pub algorithm: String,
    pub protocol: Option<Protocol>,
    pub ranks: Rank,
    pub size_bytes: u64,
    pub time_us: Micros,
    pub algbw_gb_s: f64,
    pub busbw_gb_s: f64,
    /// By all ranks.
    pub bytes_sent: u64,
    /// Differs from `algorithm` where NCCL's tuner chose.
    pub requested: String,
    pub channels: Option<u32>,
    pub dtype: Dtype,
    /// As in a measurement table.
    pub nodes: u32,
    /// Such as `4x4 mesh in 3x2 torus`.
    pub levels: String,
    pub fidelity: Fidelity,
    #[serde(flatten)]
    pub gating: Option<GatingColumns>,
    #[serde(flatten)]
    pub percentiles: Option<Percentiles>,
    #[serde(flatten)]
    pub packets: Option<PacketTotals>,
    #[serde(skip)]
    pub would_queue: bool,
}

/// A result, and how far it can be trusted.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct JudgedRow {
    #[serde(flatten)]
    pub row: CallRow,
    pub bound_us: Micros,
    pub time_low_us: Option<Micros>,
    pub time_high_us: Option<Micros>,
    pub extrapolated: Option<bool>,
    #[serde(flatten)]
    pub network: NetworkUse,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl JudgedRow {
    pub fn new(system: &System, request: &Request, prediction: &Prediction) -> Self {
        let Confidence { bound, extrapolated, warnings, .. } = prediction.confidence.clone();
        let [time_low_us, time_high_us] = prediction.timing().interval_us();
        let row = CallRow::new(system, request, &prediction.outcome, prediction.timing());
        let network = NetworkUse::of(system.fabric(), &prediction.outcome.level_bytes, prediction.timing().time);
        Self { row, bound_us: bound.into(), time_low_us, time_high_us, extrapolated, network, warnings }
    }
}

impl CallRow {
    pub fn new(
        system: &System,
        request: &Request,
        outcome: &Outcome,
        Timing { time, percentiles, .. }: Timing,
    ) -> Self {
        let Site { ranks, hosts, .. } = Site::of(system, request).unwrap_or_else(|_| Site::whole(system));
        let algbw_gb_s = Micros::from(time).algbw(request.size);
        let describe = |tier: &Tier| format!("{} {}", tier.sides_in_words(), tier.kind());
        Self {
            system: system.name().into(),
            topology: system.top().level.topology,
            collective: request.collective,
            algorithm: outcome.algorithm_name().into(),
            protocol: outcome.protocol,
            ranks,
            size_bytes: request.size.0,
            time_us: time.into(),
            algbw_gb_s,
            busbw_gb_s: algbw_gb_s * request.collective.bus_factor(ranks),
            bytes_sent: outcome.bytes_sent.0,
            requested: request.algorithm.name().into(),
            channels: outcome.channels,
            dtype: request.dtype,
            nodes: hosts,
            levels: system.fabric().tiers().iter().map(describe).collect::<Vec<_>>().join(" in "),
            fidelity: outcome.fidelity,
            gating: GatingColumns::of(request.gating, request.size, request.dtype),
            percentiles,
            packets: outcome.packet_totals(),
            would_queue: outcome.would_queue,
        }
    }
}
