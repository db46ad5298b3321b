//! The machines that a table's runs had.

use std::collections::BTreeMap;

use collsim_base::{Error, Fidelity, Rank, Result};
use collsim_jobs::training::{Trainer, TrainingSetup};
use collsim_machine::System;
use collsim_sim::Options;
use collsim_workload::training::{Accelerator, Layout, Workload};

use super::RunCase;

/// A run, and the system that stands for its machine.
pub type Sited<'a> = (&'a System, &'a RunCase<'a>);

/// A system's name, the GPUs that a run has on each host, and those that it has in each NVLink domain.
type Key<'a> = (&'a str, Option<u32>, Option<u32>);

/// Each system in the shapes that its runs give it, with the ranks of the largest.
pub(super) struct Sites<'a>(BTreeMap<Key<'a>, (System, Rank)>);

/// A case that can run.
pub(super) struct Ready<'a> {
    pub trainer: Trainer<'a>,
    pub workload: &'a Workload,
    pub layout: Layout,
}

fn key<'a>((system, RunCase { run, .. }): Sited<'a>) -> Key<'a> {
    let (host, domain) = (run.gpus_per_node.unwrap_or(system.ranks_per_host()), system.fabric().tiers()[0].members);
    // A domain that is one host, or that holds the whole job as the system's would, needs no other machine.
    let differs = |&gpus: &u32| (gpus > host || system.hosts_per_node() > 1) && (gpus < run.gpus || gpus > domain);
    let own = run.domain_gpus.filter(differs);
    (system.name(), run.gpus_per_node, own.or(system.segments(run.gpus).first().copied()))
}

impl<'a> Sites<'a> {
    pub fn of(cases: &[Sited<'a>]) -> Result<Self> {
        let mut largest = BTreeMap::<Key, (&System, Rank)>::new();
        for &sited @ (system, case) in cases.iter().filter(|(_, case)| case.job.is_ok()) {
            let (_, most) = largest.entry(key(sited)).or_insert((system, 0));
            *most = case.run.gpus.max(*most);
        }
        let shaped = |(key @ (_, per_host, domain), (system, gpus)): (Key<'a>, (&System, Rank))| {
            let has_network = system.fabric().tiers().len() > 1;
            let system = match per_host.filter(|&it| it != system.ranks_per_host() && has_network) {
                Some(each) => system.for_job(gpus.next_multiple_of(each), gpus.div_ceil(each))?,
                None => system.clone(),
            };
            let hosts = domain.filter(|_| has_network).map(|gpus| gpus.div_ceil(system.ranks_per_host()));
            let system = hosts.map_or(Ok(system.clone()), |hosts| system.with_domain(hosts))?;
            Ok((key, (system.holding(gpus)?, gpus)))
        };
        largest.into_iter().map(shaped).collect::<Result<_>>().map(Self)
    }

    pub fn ready(&'a self, cases: &[Sited<'a>], setup: &TrainingSetup<'a>) -> Result<Vec<Result<Ready<'a>>>> {
        let allocation = |(&key, (system, ranks)): (&Key<'a>, &(System, Rank))| {
            Ok((key, TrainingSetup { ranks: Some(*ranks), ..setup.clone() }.allocation(system)?))
        };
        let allocations = self.0.iter().map(allocation).collect::<Result<BTreeMap<_, _>>>()?;
        let options = Options { fidelity: Fidelity::Estimated, ..setup.options };
        let ready = |sited @ (_, case): Sited<'a>| {
            let (workload, layout) = case.job.as_ref().map_err(Error::clone)?;
            let (system, allocation) = (&self.0[&key(sited)].0, allocations[&key(sited)].clone());
            let device = Accelerator::of(system, workload, &setup.defaults, Some(case.gpu()))?;
            Ok(Ready { trainer: Trainer::on(system, allocation, workload, device, options), workload, layout: *layout })
        };
        Ok(cases.iter().copied().map(ready).collect())
    }
}
