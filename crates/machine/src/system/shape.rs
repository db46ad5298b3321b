//! Resizing a system: to a node count, to a job, or to another NVLink domain.

use collsim_base::{Error, Result};

use crate::system::{Setting, System};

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
        self.reshaped(&[self.resizing(self.fabric.tiers().len() - 1, nodes)?])
    }

    /// Itself or, if fewer than `ranks` of its ranks are alive, a copy whose outermost level has grown to hold them.
    pub fn holding(self, ranks: u32) -> Result<Self> {
        let (needed, top) = (ranks.saturating_add(self.fabric.dead_ranks().len() as u32), self.top());
        if needed <= self.fabric.ranks() {
            return Ok(self);
        }
        let step = top.step();
        let members = needed.div_ceil(top.member_ranks).div_ceil(step).saturating_mul(step);
        self.with_nodes(members).map_err(|error| error.about(format!("{} has no room for {ranks} ranks", self.name)))
    }

    /// A copy whose innermost level joins the GPUs of `hosts` hosts.
    pub fn with_domain(&self, hosts: u32) -> Result<Self> {
        let mut settings = self.node_of(self.ranks_per_host().saturating_mul(hosts))?;
        settings.push(Setting::new("host.gpus", self.ranks_per_host()));
        self.reshaped(&settings)
    }

    /// A copy that a job of `ranks` ranks on `hosts` hosts fills. A job that uses part of each node keeps that part of
    /// its NICs.
    pub fn for_job(&self, ranks: u32, hosts: u32) -> Result<Self> {
        let (tiers, top) = (self.fabric.tiers(), self.fabric.tiers().len() - 1);
        let per_host = ranks.checked_div(hosts).filter(|per_host| per_host * hosts == ranks);
        let per_host =
            per_host.ok_or_else(|| Error::new(format!("{ranks} ranks do not spread evenly over {hosts} nodes")))?;
        let nodes = domains(hosts, self.hosts_per_node())?;
        let (per_node, mut settings) = (ranks / nodes, Vec::new());
        settings.extend(self.spec.host.gpus.map(|_| Setting::new("host.gpus", per_host)));
        let top_members = match top {
            0 if nodes == 1 || per_node == 1 => ranks,
            0 => return Err(Error::new(format!("{} has no level between nodes, for a job on {hosts}", self.name))),
            _ => {
                settings.extend(self.node_of(per_node)?);
                // A job smaller than one member of an outer level stays inside it.
                let mut left = nodes;
                for (level, tier) in tiers.iter().enumerate().take(top).skip(1) {
                    if left < tier.members {
                        settings.push(self.resizing(level, left)?);
                    } else if !left.is_multiple_of(tier.members) {
                        let name = &tier.level.name;
                        return Err(Error::new(format!("{hosts} nodes do not fill whole groups of `{name}`")));
                    }
                    left = left.div_ceil(tier.members);
                }
                left
            }
        };
        if top_members != tiers[top].members {
            settings.push(self.resizing(top, top_members)?);
        }
        self.reshaped(&settings)
    }

    /// A new shape does not count as an edit.
    fn reshaped(&self, settings: &[Setting]) -> Result<Self> {
        Ok(Self { edited: self.edited.clone(), ..self.with(settings)? })
    }

    /// The settings that give a node `ranks` ranks, with NICs in proportion.
    fn node_of(&self, ranks: u32) -> Result<Vec<Setting>> {
        let node = self.fabric.tiers()[0].members;
        if ranks == node {
            return Ok(Vec::new());
        }
        let mut settings = vec![self.resizing(0, ranks)?];
        if let Some(network) = self.fabric.tiers().get(1) {
            let ports = (u64::from(network.planes()) * u64::from(ranks)).div_ceil(node.into());
            settings.push(Setting::new("level.1.ports", ports as i64));
            settings.extend(network.level.port_ranks.as_ref().map(|_| Setting::unset("level.1.port_ranks")));
        }
        Ok(settings)
    }

    pub fn resizing(&self, level: usize, members: u32) -> Result<Setting> {
        let tier = &self.fabric.tiers()[level];
        Ok(Setting::new(format!("{}.shape", tier.level.name), tier.shape_for(members)?))
    }
}

/// The fewest NVLink domains of `size` hosts over which a job's `hosts` spread evenly, filling each at least by half.
pub fn domains(hosts: u32, size: u32) -> Result<u32> {
    let fewest = hosts.div_ceil(size).max(1);
    (fewest..=(hosts.saturating_mul(2) / size).max(fewest)).find(|&count| hosts.is_multiple_of(count)).ok_or_else(
        || {
            Error::new(format!("{hosts} nodes do not spread evenly over NVLink domains of {size}"))
                .with_hint("NCCL's nodes must be equal here; --domain gives the hosts in each")
        },
    )
}
