//! The topology of one node as a system file.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use collsim_base::{Bandwidth, OptionName, Result, counted, unknown_name};
use collsim_machine::Catalog;
use collsim_measure::{Distance, GpuPair, Interconnect, LinkKind, MOST_NVLINKS, Nic, NodeTopology};
use petgraph::unionfind::UnionFind;

use super::{AssumedMachine, Generation, NodeLinks, in_bits};

/// One NVLink, one way. Only a generation that is faster than [`MOST_NVLINKS`] of them has faster ones.
const NVLINK: Bandwidth = Bandwidth::from_bytes_per_second(25_000_000_000);
/// NCCL's rates over the nominal ones.
const EFFECTIVE_GPU_LINK: f64 = 0.8;
const EFFECTIVE_PCIE: f64 = 24.0 / 31.5;
/// NCCL reckons that a CPU adds a fifth to the bytes that it passes between GPUs.
const THROUGH_CPU: f64 = 5.0 / 6.0;

/// A cluster of `nodes` such nodes, under a comment for each assumption, and those. `gpu` is a generation or a device's name.
pub fn file_of_node(
    node: &NodeTopology,
    gpu: Option<&str>,
    nodes: u32,
    catalog: &Arc<Catalog>,
) -> Result<(String, Vec<String>)> {
    let (generation, why) = generation(node, gpu, catalog)?;
    let mut machine = AssumedMachine::of_gpus(&generation, node.gpus, nodes);
    machine.cpu = (node.cpu_vendor.as_deref() == Some("AuthenticAMD")).then_some("amd");
    let comments = [
        format!("The GPU is taken for `{}`, {why}.", generation.name),
        set_links(&mut machine, node, &generation),
        set_nics(&mut machine, node),
        "Assumed: one non-blocking switch between nodes, and typical latencies and efficiencies.".into(),
    ];
    let further =
        format!("`{} N` sets the number of nodes, and `collsim calibrate` fits the rest to logs.", OptionName::Nodes);
    let head: String = comments.iter().chain([&further]).map(|it| format!("# {it}\n")).collect();
    Ok((head + &machine.to_string(), comments.into()))
}

fn generation(node: &NodeTopology, gpu: Option<&str>, catalog: &Arc<Catalog>) -> Result<(Generation, String)> {
    if let Some(gpu) = gpu {
        let unknown = || unknown_name("GPU", gpu, catalog.gpus().map(|(name, _)| name));
        return Ok((Generation::of_device(gpu, catalog).ok_or_else(unknown)?, "as asked".into()));
    }
    if let Some(known) = node.compute_capability.and_then(|it| Generation::of_compute_capability(it, catalog)) {
        return Ok((known, "by its compute capability".into()));
    }
    if let Some(known) = node.architecture.as_ref().and_then(|it| Generation::of_device(it, catalog)) {
        return Ok((known, "by its architecture".into()));
    }
    let with_nvlinks = |links: u32| {
        let total = NVLINK.scaled(links.into()).bytes_per_second();
        let linked = catalog.gpus().filter(|&(name, gpu)| {
            !gpu.compute_capability.is_empty() && Generation::new((name, gpu), catalog).has_gpu_links
        });
        linked.min_by_key(|(_, gpu)| gpu.node.bandwidth.bytes_per_second().abs_diff(total))
    };
    let guess = match &node.interconnect {
        Interconnect::NvSwitch { links_per_gpu, .. } => with_nvlinks(*links_per_gpu),
        Interconnect::Direct { kind: LinkKind::NvLink, pairs, .. } => {
            with_nvlinks(pairs.iter().filter(|pair| pair.gpus[0] == 0).fold(0, |sum, it| it.links.saturating_add(sum)))
        }
        Interconnect::Direct { .. } => {
            catalog.gpus().max_by_key(|(_, gpu)| (gpu.node.direct_up_to, Reverse(gpu.node.bandwidth)))
        }
        Interconnect::PcieOnly => return Ok((Generation::slowest(catalog)?, "assumed since it has only PCIe".into())),
        Interconnect::Unstated => None,
    };
    let (generation, why) = match guess {
        Some(entry) => (Generation::new(entry, catalog), "from its links"),
        None => (Generation::usual(catalog)?, "since the file names none"),
    };
    Ok((generation, format!("assumed {why}; `{} NAME` says otherwise", OptionName::Gpu)))
}

/// Says what it set, as does [`set_nics`].
fn set_links(machine: &mut AssumedMachine, node: &NodeTopology, generation: &Generation) -> String {
    let usual = match node.interconnect {
        // One leads to each other GPU of a board.
        Interconnect::Direct { kind: LinkKind::Xgmi, .. } => {
            AssumedMachine::of_gpus(generation, generation.node.direct_up_to, 1).link
        }
        _ => Bandwidth::from_gb_s(NVLINK.gb_s().max(generation.node.bandwidth.gb_s() / f64::from(MOST_NVLINKS))),
    };
    let nominal = |effective: &Option<Bandwidth>| {
        effective.map_or(usual, |rate| Bandwidth::from_gb_s((rate.gb_s() / EFFECTIVE_GPU_LINK + 1e-6).floor()))
    };
    let pcie = Bandwidth::from_gb_s(node.pcie_bandwidth.map_or(24.0, Bandwidth::gb_s) / EFFECTIVE_PCIE);
    let (links, link, said) = match &node.interconnect {
        Interconnect::NvSwitch { links_per_gpu, link_bandwidth } => {
            let link = nominal(link_bandwidth);
            let said = format!(
                "Each GPU has {links_per_gpu} to a switch, assumed to carry {link} each.",
                links_per_gpu = counted(links_per_gpu, "link")
            );
            (NodeLinks::Switch, link.scaled((*links_per_gpu).into()), said)
        }
        Interconnect::Direct { pairs, link_bandwidth, .. } if connects(pairs, node.gpus) => {
            let (link, width) = (nominal(link_bandwidth), pairs.first().map_or(1, |pair| pair.links));
            let is_full = pairs.len() as u32 == node.gpus * (node.gpus - 1) / 2;
            let said = format!("The GPUs are linked directly, by links assumed to carry {link} each.");
            match is_full && pairs.iter().all(|pair| pair.links == width) {
                true => (NodeLinks::Full, link.scaled(width.into()), said),
                false => (NodeLinks::Graph(pairs.clone()), link, said),
            }
        }
        Interconnect::Direct { pairs, link_bandwidth, .. } if let Some((size, links)) = islands(pairs, node.gpus) => {
            let between =
                Bandwidth::from_gb_s((pcie.gb_s() * EFFECTIVE_PCIE * THROUGH_CPU / machine.efficiency).round());
            (machine.bridges, machine.has_nvls) = (vec![(size, between)], false);
            let said = format!(
                "Links join the GPUs in sets of {size}, numbered set by set. Between those is PCIe, at {between}."
            );
            (NodeLinks::Switch, nominal(link_bandwidth).scaled(links.into()), said)
        }
        Interconnect::Direct { .. } => (
            NodeLinks::Pcie,
            pcie,
            format!("Direct links join only some GPUs, and unevenly, so PCIe at {pcie} is assumed for all."),
        ),
        Interconnect::PcieOnly => (NodeLinks::Pcie, pcie, format!("The GPUs have only PCIe, assumed to carry {pcie}.")),
        Interconnect::Unstated => return "The file shows no links between GPUs, so the usual ones are assumed.".into(),
    };
    (machine.links, machine.link) = (links, link);
    said
}

fn connects(pairs: &[GpuPair], gpus: u32) -> bool {
    let mut groups = UnionFind::<u32>::new(gpus as usize);
    let merges = pairs.iter().filter(|pair| groups.try_union(pair.gpus[0], pair.gpus[1]) == Ok(true)).count();
    merges + 1 == gpus as usize
}

/// Where every GPU is linked to all of its set, and the sets are equal: their size, and the fewest links of a GPU.
fn islands(pairs: &[GpuPair], gpus: u32) -> Option<(u32, u32)> {
    let of = |gpu: u32| pairs.iter().filter(move |pair| pair.gpus.contains(&gpu));
    let sets = Vec::from_iter((0..gpus).map(|gpu| BTreeSet::from_iter(of(gpu).flat_map(|pair| pair.gpus))));
    let is_alike =
        |set: &BTreeSet<u32>| set.len() == sets[0].len() && set.iter().all(|&gpu| sets[gpu as usize] == *set);
    let links = (0..gpus).map(|gpu| of(gpu).map(|pair| pair.links).sum()).min()?;
    sets.iter().all(is_alike).then(|| (sets[0].len() as u32, links))
}

fn set_nics(machine: &mut AssumedMachine, node: &NodeTopology) -> String {
    // Slower NICs, and those further from the GPUs, serve storage and management.
    let rank = |nic: &Nic| (nic.bandwidth.map(Bandwidth::bytes_per_second), !is_far(nic));
    let Some(best) = node.nics.iter().max_by_key(|nic| rank(nic)) else {
        return format!("The file shows no NIC, so {} is assumed.", machine.nics_in_words());
    };
    let mut ranks: Vec<_> = node.nics.iter().filter(|nic| rank(nic) == rank(best)).map(|nic| nic.nearest_gpu).collect();
    ranks.sort_unstable();
    let rate = match best.bandwidth {
        Some(rate) => {
            machine.nic = rate;
            format!("at {}", in_bits(rate))
        }
        None => {
            // Two ports of one card share its PCIe link.
            ranks.dedup();
            format!("at most one for a GPU, at an assumed {}", in_bits(machine.nic))
        }
    };
    (machine.nics, machine.nic_ranks) = (ranks.len() as u32, Some(ranks));
    format!("Of {} NICs, {} are taken to carry collectives, {rate}.", node.nics.len(), machine.nics)
}

fn is_far(nic: &Nic) -> bool {
    nic.distance > Distance::SeveralBridges
}
