//! Which memory size and rates a workload gets on a system, and how far they can be trusted.

use std::collections::BTreeMap;

use collsim_system::{Rates, System, Training, TrainingFit, document};
use collsim_terms::{Result, Source};
use collsim_units::Bytes;
use serde::Deserialize;

use crate::{Layout, Workload};

/// What is assumed where a system's `[training]` section is silent.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defaults {
    memory: Bytes,
    rates: Rates,
    /// By `nccl.gpu`.
    gpu: BTreeMap<String, Training>,
}

impl Defaults {
    pub fn parse(source: &Source) -> Result<Self> {
        document::typed(document::parse(source)?).map_err(|invalid| document::locate(source, invalid))
    }
}

/// A system's device, as one workload finds it.
#[derive(Clone, Debug)]
pub struct Device {
    pub memory: Bytes,
    pub rates: Rates,
    pub fit: Option<TrainingFit>,
    /// What was assumed, in words.
    pub assumptions: Vec<String>,
}

impl Device {
    pub fn of(system: &System, workload: &Workload, defaults: &Defaults) -> Result<Self> {
        let (section, name) = (&system.spec().training, system.name());
        let gpu = system.has_nccl_section().then(|| system.nccl()).transpose()?.map(|nccl| nccl.gpu.to_lowercase());
        let typical = gpu.and_then(|gpu| defaults.gpu.get_key_value(&gpu));
        let kind = typical.map_or("an unknown device".into(), |(gpu, _)| format!("`{gpu}` GPUs"));
        let mut assumptions = Vec::new();

        let memory = section.memory.or(typical.and_then(|(_, gpu)| gpu.memory)).unwrap_or(defaults.memory);
        if section.memory.is_none() {
            assumptions.push(format!(
                "{name} gives no device memory; assuming {memory}, the default for {kind} (--set training.memory=…)"
            ));
        }

        let own = section.workload.iter().rfind(|own| own.name == workload.name);
        let edited =
            system.edited_keys().iter().filter(|key| key.starts_with("training.") && *key != "training.memory");
        assumptions.extend(edited.filter(|_| own.is_some()).map(|key| format!("{key} replaces the calibrated rate")));
        let rates = match own {
            Some(own) => own.rates,
            None => {
                let nominal = typical.map_or(defaults.rates, |(_, gpu)| gpu.laid_over(defaults.rates));
                let rates = section.laid_over(nominal);
                let source = section.compute.map_or(format!("the default for {kind}"), |_| "its default".into());
                assumptions.push(format!(
                    "{name} is not calibrated for {}; assuming an achieved {}, {source} \
                     (--set training.compute=…, or `collsim calibrate --workload`)",
                    workload.name, rates.compute
                ));
                rates
            }
        };
        Ok(Self { memory, rates, fit: own.and_then(|own| own.fit.clone()), assumptions })
    }

    /// The ways in which a run leaves the range that the rates were fitted on; `None` if they were not.
    pub fn extrapolations(&self, workload: &Workload, layout: Layout, nodes: u32) -> Option<Vec<&'static str>> {
        let fit = self.fit.as_ref()?;
        let ranges = [
            ("nodes", nodes, fit.nodes),
            ("dp", layout.dp, fit.dp),
            ("tp", layout.tp, fit.tp),
            ("pp", layout.pp, fit.pp),
            ("cp", layout.cp, fit.cp),
            ("sequence", workload.sequence, [fit.sequence; 2]),
        ];
        let outside = ranges.into_iter().filter(|(_, value, [least, most])| !(least..=most).contains(&value));
        let model = (workload.model.parameters() as u64 != fit.parameters).then_some("model");
        Some(outside.map(|(name, ..)| name).chain(model).collect())
    }
}
