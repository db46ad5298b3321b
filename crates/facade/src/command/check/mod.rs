mod files;
mod page;
mod request;
mod result;
mod role;

use collsim_base::{Assumption, Error, Fidelity, Result};
use collsim_infer::assume::file_of_node;
use collsim_infer::health;
use collsim_infer::health::{Assessment, Evidence, Standard, Tolerances};
use collsim_machine::System;
use collsim_measure::{Data, NodeTopology, Run};
use collsim_sim::Options;
pub use request::Check;
pub use result::Health;

use crate::bundled;
use crate::task::{Input, Task};

impl Check {
    pub(super) fn run(&self, task: &Task) -> Result<Health> {
        let knows_system = self.system.system.is_some() || !self.system.set.is_empty();
        let (given, tolerances) =
            (knows_system.then(|| self.data.system(&self.system, task)).transpose()?, self.tolerances()?);
        // Another known GPU than the system's is a finding.
        match self.data.generation() {
            Err(unknown) if knows_system => return Err(unknown),
            Err(unknown) => task.note(format!("{}, so one with only PCIe is assumed", unknown.message())),
            Ok(_) => task.note_idle(&["gpu"], knows_system, "beside --system, but to compare it with the system's"),
        }
        let (files, unread) = files::read(self, given.as_ref(), task)?;
        self.out.iter().try_for_each(|folder| task.claim_folder(folder, page::MEMBERS, |_| true))?;
        let runs =
            files.iter().filter_map(|(name, data)| if let Data::Timings(it) = data { Some((name, it)) } else { None });
        let runs = Vec::from_iter(runs.flat_map(|(name, timings)| timings.runs.iter().map(|run| (name.as_str(), run))));
        let nodes =
            files.iter().filter_map(|(name, data)| if let Data::Node(it) = data { Some((name, it)) } else { None });
        let system = match (&Vec::from_iter(nodes)[..], given) {
            ([], given) => given,
            ([(name, node), others @ ..], None) if others.iter().all(|it| it.1 == *node) => {
                Some(self.of_node(name, node, &runs, task)?)
            }
            ([.., (name, _)], _) => {
                return Err(Error::new(format!("{name} is a second description of the machine")).with_hint("give one"));
            }
        };

        let (catalog, options) = (bundled::catalog()?, self.options(task));
        let standard = Standard { system: system.as_ref(), catalog: &catalog, options: &options, tolerances };
        let Assessment { mut findings, hosts, pairs } = health::of_runs(&runs, &standard);
        for (name, data) in &files {
            if let Data::Profile(profile) = data {
                findings.extend(health::of_profile(name, profile, &standard));
            }
        }
        findings.extend(unread);
        findings.sort_by_key(|finding| (finding.severity, finding.evidence != Evidence::Doubtful));
        task.note_idle(&["gpu", "domain", "nodes"], runs.is_empty() && !knows_system, "on a profile without --system");
        task.note_idle(&["host_tolerance"], hosts.iter().all(|it| it.speed_pct.is_none()), "where no hosts compare");
        let health = Health::new(findings, hosts, system.is_some(), self);
        if let Some(folder) = &self.out {
            task.write_folder(folder, page::MEMBERS, page::files(&health, &pairs)?)?;
            task.note(format!("wrote report.html, hosts.csv and findings.csv in {}", folder.display()));
        }
        Ok(health)
    }

    fn options<'a>(&self, task: &'a Task) -> Options<'a> {
        let options = self.effort.options(task);
        Options { fidelity: if options.shortcuts { Fidelity::Auto } else { Fidelity::Exact }, ..options }
    }

    fn tolerances_pct(&self) -> [(&'static str, Option<f64>); 3] {
        [("tolerance", self.tolerance), ("host_tolerance", self.host_tolerance), ("dip_tolerance", self.dip_tolerance)]
    }

    fn tolerances(&self) -> Result<Tolerances> {
        let [bandwidth, host, dip] = self.tolerances_pct().map(|(key, pct)| {
            let wrong = || Error::new(format!("--{} takes a percentage above 0 and below 100", key.replace('_', "-")));
            pct.map(|pct| (pct > 0.0 && pct < 100.0).then_some(pct / 100.0).ok_or_else(|| wrong().blaming(key)))
                .transpose()
        });
        Ok(Tolerances { bandwidth: bandwidth?, host: host?, dip: dip? })
    }

    /// A cluster of such nodes. The logs' name for the GPU counts unless it says only that it is a PCIe card.
    fn of_node(&self, name: &str, node: &NodeTopology, runs: &[(&str, &Run)], task: &Task) -> Result<System> {
        let catalog = bundled::catalog()?;
        let has_links =
            |gpu: &&str| collsim_infer::assume::Generation::of_device(gpu, &catalog).is_some_and(|it| it.has_gpu_links);
        let (text, assumed) =
            file_of_node(node, runs.iter().filter_map(|(_, run)| run.gpu.as_deref()).find(has_links), 1, &catalog)?;
        task.assume(
            assumed.into_iter().map(|it| Assumption::new(format!("the usual rates where {name} gives none"), it)),
        );
        task.system(&Input::Text { text, name: Some(name.into()) })
    }
}
