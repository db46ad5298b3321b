//! The part of a machine that a job runs on.

use collsim_base::{Rank, Result, counted};
use collsim_machine::System;

use crate::Request;
use crate::plan::layout::{as_box, node_sizes};

pub struct Site {
    /// In order; `None` for the whole machine.
    pub devices: Option<Vec<Rank>>,
    pub ranks: Rank,
    /// What a measurement counts as `nodes`.
    pub hosts: u32,
    /// Whether it leaves one group of the innermost level.
    pub crosses_nodes: bool,
}

impl Site {
    pub fn whole(system: &System) -> Self {
        let ranks = system.fabric().ranks();
        Self { devices: None, ranks, hosts: system.hosts(), crosses_nodes: ranks > system.fabric().tiers()[0].members }
    }

    pub fn of(system: &System, request: &Request) -> Result<Self> {
        let (fabric, places) = (system.fabric(), request.placement.places(system.fabric(), request.ranks)?);
        let Some(mut devices) = places.filter(|it| it.len() < fabric.ranks() as usize) else {
            return Ok(Self::whole(system));
        };
        devices.sort_unstable();
        let host = |device: &Rank| device / (fabric.ranks() / system.hosts());
        let (ranks, hosts) = (devices.len() as Rank, devices.chunk_by(|a, b| host(a) == host(b)).count() as u32);
        Ok(Self { crosses_nodes: node_sizes(fabric, &devices).len() > 1, devices: Some(devices), ranks, hosts })
    }

    /// What may surprise about running `request` here.
    pub fn remarks(&self, system: &System, request: &Request) -> Vec<String> {
        let (fabric, Some(devices)) = (system.fabric(), &self.devices) else { return Vec::new() };
        let (dead, sizes) = (fabric.dead_ranks(), node_sizes(fabric, devices));
        let left_out = (!dead.is_empty()).then(|| {
            let named = Vec::from_iter(dead.iter().take(8).map(Rank::to_string)).join(", ");
            let more = if dead.len() > 8 { ", and more" } else { "" };
            format!(
                "the job has {}, and leaves out the devices that are down: {named}{more}",
                counted(self.ranks, "rank")
            )
        });
        let irregular = match request.algorithm.is_nccl() {
            true => sizes.iter().any(|&size| size != sizes[0]).then_some(
                "the job's nodes are unequal: NCCL gets the channels of the smallest, and only its rings and trees are \
                 simulated; no measurement has checked that",
            ),
            false => (fabric.tiers().iter().any(|tier| tier.dimensions.len() > 1) && as_box(fabric, devices).is_none())
                .then_some("the job's devices form no box, so the textbook algorithms see them as one ring"),
        };
        left_out.into_iter().chain(irregular.map(String::from)).collect()
    }
}
