//! What bus bandwidth means on the wire.

use collsim_base::{Bandwidth, Collective};
use collsim_machine::{System, Topology};
use collsim_measure::Measurement;

use crate::assume::{in_bits, wire};
use crate::health::finding::rate;
use crate::health::{Finding, Severity, SizeSeries};

/// The share of a NIC's rate that NCCL reckons on.
const PAYLOAD: f64 = 0.96;

/// `system` has the shape of `row`.
pub fn find(series: &SizeSeries, measured: &Measurement, system: &System, is_assumed: bool) -> Option<Finding> {
    let row = &wire::by_domain(measured, system.hosts_per_node());
    let (busbw, (capacity, links)) = (wire::busbw(row), capacity(row, system)?);
    let has_switch = system.fabric().tiers()[0].level.topology == Topology::Switch;
    let has_nvls = has_switch && system.nccl().search.nvls_channels > 0;
    let least = match row.nodes {
        1 if has_nvls => wire::through_gpu_links(row),
        1 => busbw,
        _ => wire::through_nics(row),
    };
    let (load, links) = (least.gb_s() / capacity.gb_s(), format!("the {} of {links}", rate(capacity)));
    let can_beat_ring = row.nodes > 1 || has_nvls;
    let needs_explaining = busbw.gb_s() > capacity.gb_s()
        || (row.collective == Collective::AllReduce && wire::is_large(row) && can_beat_ring);
    let (severity, text) = if load > 1.0 {
        let (severity, whose) = if is_assumed { (Severity::Note, "assumed") } else { (Severity::Warning, "described") };
        let (busbw, least) = (rate(busbw), rate(least));
        (
            severity,
            format!("busbw {busbw} needs at least {least} on the wire, above {links}: they are faster than {whose}"),
        )
    } else if needs_explaining && least.gb_s() < busbw.gb_s() {
        let ring =
            if busbw.gb_s() > capacity.gb_s() { "No ring could reach it" } else { "A ring would move all of it" };
        let how = match row.nodes {
            1 => "a switch that reduces (NVLS)",
            _ => "reducing inside each node first, as a tree does,",
        };
        let text = format!(
            "busbw {} is algbw x {:.3}, a convention and not a wire rate. {ring}; {how} needs {} on the wire, \
             {:.0}% of {links}",
            rate(busbw),
            row.collective.bus_factor(row.ranks),
            rate(least),
            100.0 * load
        );
        (Severity::Note, text)
    } else {
        return None;
    };
    let finding = series.finding(severity, "busbw", measured, text).with("measured_gb_s", busbw.gb_s());
    Some(finding.with("wire_gb_s", least.gb_s()).with("capacity_gb_s", capacity.gb_s()))
}

/// Of a node's NICs or, on one node, of a GPU's links. `None` where the topology has no one such figure.
fn capacity(row: &Measurement, system: &System) -> Option<(Bandwidth, String)> {
    let tier = system.fabric().tiers().get(usize::from(row.nodes > 1))?;
    let link = tier.level.bandwidth.least();
    match (tier.level.topology, row.nodes) {
        (Topology::Switch, 1) => Some((link, "a GPU's links".into())),
        (Topology::Full, 1) => Some((link.scaled((row.ranks - 1).into()), "a GPU's links".into())),
        (Topology::Switch, _) => nics(system).map(|(words, all)| (all, format!("a node's NICs ({words})"))),
        _ => None,
    }
}

/// Of a node: in words, and their rates together.
pub fn nics(system: &System) -> Option<(String, Bandwidth)> {
    let network = system.fabric().tiers().get(1).filter(|tier| tier.level.topology == Topology::Switch)?;
    let (count, each) = (network.planes(), network.level.bandwidth.least());
    Some((format!("{count} x {}", in_bits(each)), each.scaled(count.into())))
}

/// The most that the NICs allow a ring, whatever a calibration expects.
pub fn of_ring(row: &Measurement, system: &System) -> Option<(String, Bandwidth)> {
    let is_ring = !row.collective.is_point_to_point() && row.ranks_by_host.is_none();
    let (words, all) = nics(system).filter(|_| is_ring && row.nodes > system.hosts_per_node() && system.has_gpus())?;
    Some((format!("its NICs ({words}) allow a ring {:.0} to {}", all.gb_s() * PAYLOAD, rate(all)), all))
}
