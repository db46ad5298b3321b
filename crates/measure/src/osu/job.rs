//! What the lines before a table show of its job. The table itself shows nothing.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::RanksByHost;
use crate::nccl_tests::Launch;

#[derive(Default)]
pub struct OsuJob {
    pub ranks: Option<u32>,
    pub nodes: Option<u32>,
    pub hosts: Vec<String>,
    pub ranks_by_host: Option<RanksByHost>,
    pub source: &'static str,
}

impl OsuJob {
    /// From the host of each rank, unless ranks are missing.
    pub fn listed(placement: &BTreeMap<u32, &str>) -> Option<Self> {
        let ranks = placement.keys().last()?.checked_add(1).filter(|&ranks| ranks as usize == placement.len())?;
        let mut counts = IndexMap::<&str, u32>::new();
        placement.values().for_each(|host| *counts.entry(host).or_default() += 1);
        Some(Self {
            ranks: Some(ranks),
            nodes: Some(counts.len() as u32),
            hosts: counts.keys().map(|&host| host.into()).collect(),
            ranks_by_host: RanksByHost::unequal(counts.into_values().collect()),
            source: "MPI's start-up lines",
        })
    }

    /// From a command that a script echoes, such as `mpirun -np 16 -N 8 osu_allreduce`.
    pub fn launched(words: &[&str]) -> Option<Self> {
        let program =
            words.iter().rposition(|word| word.rsplit('/').next().is_some_and(|it| it.starts_with("osu_")))?;
        let launch = Launch::parse(&Vec::from_iter(words[..program].iter().map(|&word| word.into()))).ok()?;
        Some(Self {
            ranks: Some(launch.processes?),
            nodes: launch.nodes,
            hosts: launch.hosts,
            ranks_by_host: RanksByHost::unequal(launch.processes_by_node),
            source: "the command before the run",
        })
    }
}
