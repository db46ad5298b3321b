//! What a system's file and settings say that is valid, but seldom meant.

use collsim_base::WhenFull;

use crate::Rates;
use crate::fabric::Level;
use crate::system::System;

impl System {
    /// What may surprise about the system, and about the times that it gives.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        self.remarks_on_keys().chain(self.remarks_on_times())
    }

    pub fn remarks_on_keys(&self) -> impl Iterator<Item = String> {
        let levels = self.fabric.tiers().iter().filter(|tier| tier.members > 3).map(|tier| &tier.level);
        let was_regridded = |level: &&Level| self.spec.changes.contains(&format!("{}.topology", level.name));
        let lines = levels.filter(|level| level.topology.is_grid() && level.shape.len() == 1).filter(was_regridded);
        let of_levels = lines.map(|Level { name, topology, shape, .. }| {
            format!(
                "`{name}` is a {topology} of one dimension, {shape:?}; to give it sides, set {name}.shape or the nodes"
            )
        });
        let idle_pause = self.spec.packets.filter(|it| it.pause.is_some() && it.when_full != WhenFull::Pause);
        let idle_pause = idle_pause.map(|_| "`packets.pause` has no effect unless `packets.when_full` is pause".into());
        let idle_fault = self.fabric.has_idle_random_fault().then(|| {
            "a random fault hits nothing: its `count` is 0, or its `share` is too small for this system".into()
        });
        of_levels.chain(self.fabric.idle_routing()).chain(idle_pause).chain(idle_fault).chain(self.nccl().env.remarks())
    }

    fn remarks_on_times(&self) -> impl Iterator<Item = String> {
        let (name, record) = (self.name(), self.spec.calibration.as_ref());
        let dated = record.filter(|record| !record.outdated.is_empty()).map(|_| {
            format!("{name} was calibrated under an earlier model of NCCL, and is less accurate: calibrate it again")
        });
        let aborts = (self.has_gpus() && self.fabric.has_dead_links()).then(|| {
            "the times are those of a job that starts after the failure: one that is running when a GPU or a NIC fails \
             hangs until its timeout and aborts"
                .into()
        });
        let has_rates = self.spec.training.fit.is_some() || !self.spec.training.workload.is_empty();
        let is_rate =
            move |key: &&String| has_rates && key.strip_prefix("training.").is_some_and(|it| Rates::KEYS.contains(&it));
        let of_rates =
            self.spec.changes.iter().filter(is_rate).map(|key| format!("{key} replaces the calibrated rate"));
        dated.into_iter().chain(aborts).chain(record.and_then(|record| record.caveat(name))).chain(of_rates)
    }
}
