//! Resizing a system: to a node count, to a job, or to another NVLink domain.

use std::num::NonZeroU32;

use collsim_base::{Error, OptionName, Result, counted};

use super::System;

impl System {
    /// The ranks of one host: those of the innermost level, unless that spans several.
    pub fn ranks_per_host(&self) -> u32 {
        let node = self.fabric.tiers()[0].members;
        self.spec.host.gpus.map_or(node, |gpus| gpus.get().min(node))
    }

    /// The hosts that NCCL takes for one node.
    pub fn hosts_per_node(&self) -> u32 {
        self.fabric.tiers()[0].members.div_ceil(self.ranks_per_host())
    }

    /// What a measurement counts as `nodes`.
    pub fn hosts(&self) -> u32 {
        match self.spec.host.gpus {
            Some(_) => self.fabric.ranks() / self.fabric.tiers()[0].members * self.hosts_per_node(),
            None => self.fabric.nodes(),
        }
    }

    /// A copy whose outermost level has `nodes` members.
    pub fn with_nodes(&self, nodes: u32) -> Result<Self> {
        self.resized(&[(self.fabric.tiers().len() - 1, nodes)], None)
    }

    /// Itself or, if fewer than `ranks` of its ranks are alive, a copy whose outermost level has grown to hold them.
    pub fn holding(self, ranks: u32) -> Result<Self> {
        let (needed, top) = (ranks.saturating_add(self.fabric.dead_ranks().len() as u32), self.top());
        if needed <= self.fabric.ranks() {
            return Ok(self);
        }
        let step = top.step();
        let members = needed.div_ceil(top.member_ranks).div_ceil(step).saturating_mul(step);
        self.with_nodes(members).map_err(|error| error.about(format!("{} has no room for {ranks} ranks", self.name())))
    }

    /// Where NVLink domains span several hosts and a job of `ranks` needs more than one, a scheduler gives it equal segments,
    /// each within a domain. These are their possible sizes, of at least a third of a domain, and best first: those with the
    /// largest power of two, which keep the usual groups whole.
    pub fn segments(&self, ranks: u32) -> Vec<u32> {
        let (domain, host) = (self.fabric.tiers()[0].members, self.ranks_per_host());
        let is_possible =
            |size: &u32| ranks > domain && host < domain && ranks.is_multiple_of(*size) && size.is_multiple_of(host);
        let mut sizes = Vec::from_iter((domain.div_ceil(3)..=domain).rev().filter(is_possible));
        sizes.sort_by_key(|size| std::cmp::Reverse(size.trailing_zeros()));
        sizes
    }

    /// The ranks of the domains that a job of `ranks` takes in the best of those segments.
    pub fn room_for_segments(&self, ranks: u32) -> u32 {
        self.segments(ranks).first().map_or(ranks, |size| (ranks / size).saturating_mul(self.fabric.tiers()[0].members))
    }

    /// A copy whose innermost level joins the GPUs of `hosts` hosts.
    pub fn with_domain(&self, hosts: u32) -> Result<Self> {
        self.resized(&[(0, self.ranks_per_host().saturating_mul(hosts))], Some(self.ranks_per_host()))
    }

    /// A copy that a job of `ranks` ranks on `hosts` hosts fills. A job that uses part of each node keeps that part of
    /// its NICs.
    pub fn for_job(&self, ranks: u32, hosts: u32) -> Result<Self> {
        let (tiers, top) = (self.fabric.tiers(), self.fabric.tiers().len() - 1);
        let per_host = ranks.checked_div(hosts).filter(|per_host| per_host * hosts == ranks);
        let per_host = per_host.ok_or_else(|| {
            Error::new(format!(
                "{ranks} do not spread evenly over {hosts}",
                ranks = counted(ranks, "rank"),
                hosts = counted(hosts, "node")
            ))
        })?;
        let nodes = domains(hosts, self.hosts_per_node())?;
        let (per_node, mut sizes) = (ranks / nodes, Vec::new());
        let top_members = match top {
            0 if nodes == 1 || per_node == 1 => ranks,
            0 => return Err(Error::new(format!("{} has no level between nodes, for a job on {hosts}", self.name()))),
            _ => {
                sizes.push((0, per_node));
                // A job smaller than one member of an outer level stays inside it.
                let mut left = nodes;
                for (level, tier) in tiers.iter().enumerate().take(top).skip(1) {
                    if left < tier.members {
                        sizes.push((level, left));
                    } else if !left.is_multiple_of(tier.members) {
                        let name = &tier.level.name;
                        return Err(Error::new(format!("{hosts} nodes do not fill whole groups of `{name}`")));
                    }
                    left = left.div_ceil(tier.members);
                }
                left
            }
        };
        sizes.push((top, top_members));
        sizes.retain(|&(level, members)| members != tiers[level].members);
        self.resized(&sizes, self.spec.host.gpus.map(|_| per_host))
    }

    /// With so many members on some levels. A node keeps its NICs in proportion. A new shape does not count as a change.
    fn resized(&self, sizes: &[(usize, u32)], gpus_per_host: Option<u32>) -> Result<Self> {
        let tiers = self.fabric.tiers();
        let shapes =
            sizes.iter().map(|&(level, members)| tiers[level].shape_for(members)).collect::<Result<Vec<_>>>()?;
        self.edit(|spec| {
            spec.host.gpus = gpus_per_host.and_then(NonZeroU32::new).or(spec.host.gpus);
            for (&(level, members), shape) in sizes.iter().zip(shapes) {
                spec.levels[level].shape = shape;
                if let Some(network) = tiers.get(1).filter(|_| level == 0 && members != tiers[0].members) {
                    let ports = (u64::from(network.planes()) * u64::from(members)).div_ceil(tiers[0].members.into());
                    (spec.levels[1].ports, spec.levels[1].port_ranks) = (Some(ports as u32), None);
                }
            }
        })
    }
}

/// The fewest NVLink domains of `size` hosts over which a job's `hosts` spread evenly, filling each at least by half.
pub fn domains(hosts: u32, size: u32) -> Result<u32> {
    let fewest = hosts.div_ceil(size).max(1);
    (fewest..=(hosts.saturating_mul(2) / size).max(fewest)).find(|&count| hosts.is_multiple_of(count)).ok_or_else(
        || {
            Error::new(format!("{hosts} nodes do not spread evenly over NVLink domains of {size}"))
                .with_hint(format!("NCCL's nodes must be equal here; {} gives the hosts in each", OptionName::Domain))
        },
    )
}
