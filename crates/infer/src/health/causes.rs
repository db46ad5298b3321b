//! The likely cause of a shortfall, where its size or the debug lines show one.

use collsim_base::counted;
use collsim_machine::System;
use collsim_measure::{Measurement, Run};

use crate::assume::wire;

/// What 16 lanes of each generation carry as NCCL reckons, in GB/s.
const PCIE: [(u32, f64); 3] = [(3, 12.0), (4, 24.0), (5, 48.0)];
/// How nearly a rate must match PCIe's: a NIC's, and that between GPUs, which varies with the host.
const MATCHES: [f64; 2] = [0.1, 0.25];
/// And how nearly a whole number of NICs.
const OF_A_NIC: f64 = 0.3;

/// What to do about `row`, which has a `share` of what `system` would give in its shape.
pub fn of_shortfall(run: &Run, row: &Measurement, system: &System, share: f64) -> Option<String> {
    let row = &wire::by_domain(row, system.hosts_per_node());
    if row.nodes == 1 {
        return inside_node(run, row, system);
    }
    if !run.startup.on_sockets.is_empty() {
        return Some("mend the socket transport first, and run again".into());
    }
    let halving = (row.nodes > 2).then(|| {
        let runs = row.nodes.next_power_of_two().ilog2();
        format!(
            "if one host is the cause, find it by running on half of the suspects each time, which takes {runs} runs"
        )
    });
    let said = Vec::from_iter(between_nodes(run, row, system, share).into_iter().chain(halving));
    Some(said.join("; ")).filter(|said| !said.is_empty())
}

fn pcie_near(gb_s: f64, within: f64) -> Option<u32> {
    PCIE.into_iter().find(|(_, rate)| (gb_s / rate - 1.0).abs() < within).map(|(generation, _)| generation)
}

fn inside_node(run: &Run, row: &Measurement, system: &System) -> Option<String> {
    let (busbw, has_links) = (wire::busbw(row).gb_s(), system.nccl().nvlink);
    if run.startup.uses_shared_memory {
        return Some("the GPUs talk through the host's memory: check NCCL_P2P_DISABLE, ACS and the IOMMU".into());
    }
    let by_pcie = pcie_near(busbw, MATCHES[1]).filter(|_| has_links).map(|generation| {
        format!("that is the rate of PCIe {generation}, so the GPUs' own links may be down or unused: check `nvidia-smi topo -m`")
    });
    by_pcie.or_else(|| few_channels(run, 4))
}

fn few_channels(run: &Run, needed: u32) -> Option<String> {
    let channels = run.startup.channels.filter(|&channels| channels < needed)?;
    Some(format!(
        "NCCL made only {channels}: check NCCL_MAX_NCHANNELS and the topology that it sees",
        channels = counted(channels, "channel")
    ))
}

fn between_nodes(run: &Run, row: &Measurement, system: &System, share: f64) -> Option<String> {
    let network = system.fabric().tiers().get(1)?;
    let (nics, each) = (network.planes(), network.level.bandwidth.least().gb_s());
    let missing = run.startup.nics.iter().find(|&(_, &own)| own < nics / system.hosts_per_node());
    let shown = missing.map(|(host, own)| {
        format!("{host} uses only {own}: check `ibstat` and NCCL_IB_HCA", own = counted(own, "NIC"))
    });
    let copied = || {
        let host = run.startup.without_gpudirect.first()?;
        Some(format!("{host} has no GPUDirect RDMA: load nvidia-peermem, and check NCCL_NET_GDR_LEVEL"))
    };
    let through_each = wire::through_nics(row).gb_s() / f64::from(nics);
    // Where a sound run beats a ring, it leaves the NICs room, and its share is not theirs.
    let beats_ring = wire::busbw(row).gb_s() / share > f64::from(nics) * each;
    let share = if beats_ring { through_each / each / network.level.efficiency } else { share };
    let by_pcie = || {
        let generation = pcie_near(through_each, MATCHES[0]).filter(|_| through_each < 0.75 * each)?;
        Some(format!(
            "each NIC moves what PCIe {generation} carries: check the links' speed and width with `lspci -vv`"
        ))
    };
    let likely = Vec::from_iter(missing_nics(share, nics).into_iter().chain(by_pcie())).join(". Or ");
    shown.or_else(copied).or_else(|| few_channels(run, nics)).or(Some(likely).filter(|it| !it.is_empty()))
}

/// If `share` is that of a whole number of the `nics`.
fn missing_nics(share: f64, nics: u32) -> Option<String> {
    let left = (share * f64::from(nics)).round();
    let fits = (1.0..f64::from(nics)).contains(&left) && (share * f64::from(nics) - left).abs() < OF_A_NIC;
    fits.then(|| {
        format!(
            "it would be about so if only {left} of {nics} NICs worked, or if one NIC were slowed as much: check `ibstat`"
        )
    })
}
