//! A cluster of equal nodes on one switch, and its system file.

use std::fmt;
use std::sync::Arc;

use collsim_base::{Assumption, Bandwidth, OptionName, Result, Source, counted};
use collsim_machine::{Catalog, System};
use collsim_measure::{GpuPair, LoggedVersion};

use super::Generation;
use super::gpu::no_gpu;

/// What two processes reach through shared memory, and the most usual NIC beside CPUs.
const CPU_COPY: Bandwidth = Bandwidth::from_bytes_per_second(10_000_000_000);
const CPU_NIC: Bandwidth = Bandwidth::from_bytes_per_second(12_500_000_000);

/// Of the links inside a node, and of those between nodes.
pub(super) const USUAL_EFFICIENCY: f64 = 0.85;
pub(super) const NETWORK_EFFICIENCY: f64 = 0.92;

/// Displays as a system file.
#[derive(Clone, Debug)]
pub struct AssumedMachine {
    /// `None` for ranks on CPUs.
    pub gpu: Option<String>,
    pub version: Option<LoggedVersion>,
    pub cpu: Option<&'static str>,
    pub algorithm: Option<&'static str>,
    pub gpus_per_process: Option<u32>,
    /// Where a node is an NVLink domain of several hosts.
    pub gpus_per_host: Option<u32>,
    pub ranks_per_node: u32,
    pub nodes: u32,
    pub links: NodeLinks,
    /// Of one link inside a node.
    pub link: Bandwidth,
    pub efficiency: f64,
    /// False where its GPU could reduce in a switch that this machine lacks.
    pub has_nvls: bool,
    /// So many ranks, and the link that they share to the others.
    pub bridges: Vec<(u32, Bandwidth)>,
    /// Of each node.
    pub nics: u32,
    /// The rank next to each NIC, unless they are spread evenly.
    pub nic_ranks: Option<Vec<u32>>,
    pub nic: Bandwidth,
}

/// How the ranks of a node reach each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeLinks {
    Switch,
    Pcie,
    Full,
    Graph(Vec<GpuPair>),
}

impl AssumedMachine {
    /// The machine that `generation` usually comes in.
    pub fn of_gpus(generation: &Generation, gpus: u32, nodes: u32) -> Self {
        let node = generation.node;
        // A smaller job may be on a part of a node with a switch, so only a whole set is taken to be linked pairwise.
        let (links, link) = match generation.has_gpu_links {
            true if gpus > 1 && gpus == node.direct_up_to => (NodeLinks::Full, share(node.bandwidth, gpus - 1)),
            true => (NodeLinks::Switch, node.bandwidth),
            false => (NodeLinks::Pcie, node.bandwidth),
        };
        Self {
            gpu: Some(generation.name.clone()),
            algorithm: Some("nccl"),
            links,
            link,
            efficiency: node.efficiency.unwrap_or(USUAL_EFFICIENCY),
            nics: gpus.div_ceil(node.gpus_per_nic.max(1)),
            nic: node.nic,
            ..Self::of_cpus(gpus, nodes)
        }
    }

    pub fn of_cpus(ranks_per_node: u32, nodes: u32) -> Self {
        Self {
            gpu: None,
            version: None,
            cpu: None,
            algorithm: None,
            gpus_per_process: None,
            gpus_per_host: None,
            ranks_per_node,
            nodes,
            links: NodeLinks::Switch,
            link: CPU_COPY,
            efficiency: USUAL_EFFICIENCY,
            has_nvls: true,
            bridges: Vec::new(),
            nics: 1,
            nic_ranks: None,
            nic: CPU_NIC,
        }
    }

    /// Joins the hosts into NVLink domains of `hosts` each.
    pub(super) fn join_hosts(&mut self, hosts: u32) {
        self.gpus_per_host = Some(self.ranks_per_node);
        (self.ranks_per_node, self.nics) = (self.ranks_per_node.saturating_mul(hosts), self.nics.saturating_mul(hosts));
        if self.links == NodeLinks::Full {
            self.link = self.link.scaled(self.gpus_per_host.map_or(1, |gpus| gpus - 1).into());
        }
        (self.nodes, self.links) = (self.nodes.div_ceil(hosts), NodeLinks::Switch);
    }

    pub(super) fn hosts_per_node(&self) -> u32 {
        self.gpus_per_host.map_or(1, |gpus| self.ranks_per_node / gpus)
    }

    pub(super) fn assumptions(&self) -> Vec<Assumption> {
        let (ranks, link) = (self.ranks_per_node, self.link);
        let how = match self.links {
            NodeLinks::Full => "a link between each pair",
            NodeLinks::Pcie => "a PCIe link each",
            NodeLinks::Switch | NodeLinks::Graph(_) => "a link each to a switch",
        };
        let node = Assumption::new(
            format!("links of {link} inside a node"),
            format!("the {ranks} ranks of a node are assumed to have {how}, of {link}"),
        );
        let nics = self.nics_in_words();
        let nics = Assumption::new(
            format!("NICs of {nics}"),
            format!("each node is assumed to have NICs of {nics}, on a non-blocking switch"),
        );
        let domain = self.gpus_per_host.map(|_| {
            let (hosts, option) = (counted(self.hosts_per_node(), "host"), OptionName::Domain);
            Assumption::new(
                format!("NVLink domains of {hosts}"),
                format!("up to {hosts} form one NVLink domain, which is one node to NCCL ({option} says otherwise)"),
            )
        });
        domain.into_iter().chain((ranks > 1).then_some(node)).chain([nics]).collect()
    }

    pub(super) fn nics_in_words(&self) -> String {
        format!("{} x {}", self.nics, in_bits(self.nic))
    }

    fn write_node(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (topology, latency) = match self.links {
            NodeLinks::Switch => ("switch", 250),
            NodeLinks::Pcie => ("switch", 500),
            NodeLinks::Full => ("full", 500),
            NodeLinks::Graph(_) => ("graph", 500),
        };
        writeln!(f, "\n[[level]]\nname = \"node\"\ntopology = \"{topology}\"\nshape = [{}]", self.ranks_per_node)?;
        writeln!(f, "bandwidth = \"{}\"\nefficiency = {}\nlatency = \"{latency} ns\"", self.link, self.efficiency)?;
        if !self.bridges.is_empty() {
            let bridges =
                self.bridges.iter().map(|(members, rate)| format!("{{ members = {members}, bandwidth = \"{rate}\" }}"));
            writeln!(f, "bridges = [{}]", bridges.collect::<Vec<_>>().join(", "))?;
        }
        if let NodeLinks::Graph(pairs) = &self.links {
            writeln!(f, "links = [")?;
            for GpuPair { gpus, links } in pairs {
                writeln!(f, "  {{ between = {gpus:?}, bandwidth = \"{}\" }},", self.link.scaled(f64::from(*links)))?;
            }
            writeln!(f, "]")?;
        }
        Ok(())
    }

    fn write_network(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "\n[[level]]\nname = \"network\"\ntopology = \"switch\"\nshape = [{}]", self.nodes)?;
        writeln!(f, "ports = {}", self.nics)?;
        if let Some(ranks) = &self.nic_ranks {
            writeln!(f, "port_ranks = {ranks:?}")?;
        }
        writeln!(f, "bandwidth = \"{}\"\nefficiency = {NETWORK_EFFICIENCY}\nlatency = \"500 ns\"", in_bits(self.nic))
    }
}

impl fmt::Display for AssumedMachine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let optional = |f: &mut fmt::Formatter, key: &str, value: Option<&str>| {
            value.map_or(Ok(()), |value| writeln!(f, "{key} = \"{value}\""))
        };
        let kind = self.gpu.as_deref().unwrap_or("ranks");
        writeln!(f, "format = 2\ndescription = \"{} {kind} a node\"", self.ranks_per_node)?;
        optional(f, "algorithm", self.algorithm)?;
        writeln!(f, "\n[host]\ncall = \"{} us\"", if self.gpu.is_some() { 4 } else { 1 })?;
        if let Some(gpus) = self.gpus_per_process {
            writeln!(f, "gpus_per_process = {gpus}")?;
        }
        if let Some(gpus) = self.gpus_per_host {
            writeln!(f, "gpus = {gpus}")?;
        }
        self.write_node(f)?;
        self.write_network(f)?;
        if let Some(gpu) = &self.gpu {
            writeln!(f, "\n[nccl]\ngpu = \"{gpu}\"")?;
            optional(f, "version", self.version.map(|version| version.to_string()).as_deref())?;
            optional(f, "cpu", self.cpu)?;
            if self.links == NodeLinks::Pcie {
                writeln!(f, "nvlink = false")?;
            }
            if !self.has_nvls {
                writeln!(f, "search.nvls_channels = 0")?;
            }
        }
        Ok(())
    }
}

fn share(whole: Bandwidth, parts: u32) -> Bandwidth {
    Bandwidth::from_gb_s((whole.gb_s() / f64::from(parts) * 1e3).round() / 1e3)
}

/// As NICs are sold.
pub fn in_bits(rate: Bandwidth) -> String {
    format!("{} Gb/s", rate.bytes_per_second() as f64 * 8.0 / 1e9)
}

impl Generation {
    /// The one that a system file gets if it names none.
    pub fn usual(catalog: &Arc<Catalog>) -> Result<Self> {
        let bare = System::parse("", &Source::new("", AssumedMachine::of_cpus(1, 1).to_string()), catalog.clone())?;
        Self::of_device(&bare.nccl().gpu, catalog).ok_or_else(no_gpu)
    }
}
