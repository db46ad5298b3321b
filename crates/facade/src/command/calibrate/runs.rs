//! A fit to run tables.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use collsim_base::{Error, Result, counted};
use collsim_infer::calibrate::Seen;
use collsim_infer::calibrate::training::runs::{self, RunCase, assumptions};
use collsim_machine::System;
use serde_json::json;

use super::{Calibrate, Fit, QUESTION, rates};
use crate::bundled::Files;
use crate::task::Task;

impl Calibrate {
    pub(super) fn fit_runs(&self, given: Option<System>, files: &Files, task: &Task) -> Result<Fit> {
        task.refuse(&[&QUESTION[..], &["workload"]].concat(), true, "on a run table")?;
        let (cases, mut setup) = (RunCase::gather(files)?, task.training(task.options())?);
        match self.pool.as_slice() {
            [] => {}
            [none] if none.name() == Some("none") => setup.defaults = setup.defaults.nominal(),
            _ => task.refuse(&["pool"], true, "on a run table, unless it is `none`")?,
        }
        let first_gpu = cases.first().and_then(|case| case.run.gpu.as_deref());
        let mut usual = BTreeMap::new();
        for case in cases.iter().filter(|_| given.is_none()) {
            if let Entry::Vacant(entry) = usual.entry(setup.defaults.system_of(case.gpu())) {
                entry.insert(self.data.system_of_runs(&self.system, case.run.gpu.as_deref(), task)?);
            }
        }
        let system_of = |gpu: Option<&str>| {
            given.as_ref().or_else(|| usual.get(&setup.defaults.system_of(gpu.unwrap_or_default())))
        };
        let system = system_of(first_gpu).ok_or_else(|| Error::new("the tables have no runs"))?;

        // A system that is named cannot stand for two generations of GPU.
        let family = |gpu: Option<&str>| gpu.and_then(|gpu| setup.defaults.family_of(gpu));
        let own = family(system.spec().nccl.as_ref().map(|it| it.gpu.as_str())).or(family(first_gpu));
        let (kept, others): (Vec<_>, Vec<_>) = cases
            .iter()
            .partition(|it| given.is_none() || family(it.run.gpu.as_deref()).is_none_or(|it| Some(it) == own));
        if let Some(other) = others.first() {
            let (gpu, name) = (other.run.gpu.as_deref().unwrap_or_default(), system.name());
            let (count, place) = (others.len(), other.place());
            let words = format!("{gpu} or another GPU than {name}'s is in {}, from {place} on", counted(count, "run"));
            if kept.is_empty() {
                return Err(Error::new(words).with_hint("name a system with their GPU, or leave out --system"));
            }
            task.note(format!("{words}; such runs are left out"));
        }
        task.assume(assumptions(&cases));
        let pooled = setup.defaults.data_of(first_gpu.unwrap_or_default());
        let is_pooled = Seen::of(files.iter().map(|(_, data)| data), &pooled) != Seen::No;
        if is_pooled && system.spec().training.compute.is_none() {
            task.note("the fit starts from rates that have seen these runs; --pool none starts from nominal ones");
        }

        let hold_out = self.hold_out.unwrap_or_default();
        let kept =
            Vec::from_iter(kept.into_iter().map(|case| (system_of(case.run.gpu.as_deref()).unwrap_or(system), case)));
        let calibrated = runs::calibrate(system, (files, &kept), &setup, hold_out, &task.meter("calibrating"))?;
        task.notes(calibrated.fitted.iter().flat_map(|row| &row.error).map(|error| format!("left out {error}")));
        let splits = [("held_out", &calibrated.held_out), ("seen", &calibrated.fitted)];
        let errors = splits.map(|(split, rows)| (split, "step", runs::summary(rows)));
        rates::report(json!(null), &calibrated, &errors, task)
    }
}
