//! Which memory size and rates a workload gets on a system, and how far they can be trusted.

use collsim_base::{Assumption, Bytes, OptionName, Result};
use collsim_machine::{FlopRate, Rates, System, TrainingFit};

use crate::graph::KernelTimes;
use crate::training::shard::{BF16, BYTES_PER_LOGIT, FP32};
use crate::training::{Defaults, Layout, Pipeline, Precision, Recompute, Workload};

/// The GPUs' fused losses keep the head's output and one copy at full precision.
const LOGIT_BYTES_ON_GPUS: f64 = BF16 + FP32;

/// Standard deviations of the logarithm of a step's time: the least that a fit is trusted to, that of a fit which held nothing
/// out, and that of rates which were fitted to other frameworks and clusters, or given by hand.
const LEAST_NOISE: f64 = 0.02;
const UNTESTED_NOISE: f64 = 0.05;
const UNFITTED_NOISE: f64 = 0.13;
/// The same for the model's own error, one step away from the runs of a fit.
const MODEL_ERROR: f64 = 0.05;

/// A system's device, as one workload finds it.
#[derive(Clone, Debug)]
pub struct Accelerator {
    pub memory: Bytes,
    /// What is left of it for tensors.
    pub room: Bytes,
    pub logit_bytes: f64,
    pub peak: Option<FlopRate>,
    pub rates: Rates,
    pub fit: Option<TrainingFit>,
    /// Whether that was to this workload alone.
    pub is_own_fit: bool,
    /// Whether its rates are more than a placeholder.
    is_known: bool,
    pub assumptions: Vec<Assumption>,
}

impl Accelerator {
    /// `ran_on` is the GPU of a measured run, as in `a100-80gb`, which goes before the system's.
    pub fn of(system: &System, workload: &Workload, defaults: &Defaults, ran_on: Option<&str>) -> Result<Self> {
        let (section, name) = (&system.spec().training, system.name());
        let own_gpu = system.spec().nccl.as_ref().map(|nccl| nccl.gpu.as_str());
        let gpu =
            [ran_on, section.device.as_deref(), own_gpu].into_iter().flatten().find_map(|device| defaults.find(device));
        let kind = gpu.map_or("an unknown device".into(), |(gpu, _)| format!("`{gpu}` GPUs"));
        let mut assumptions = Vec::new();

        // The name of a Grace Hopper gives the memory of its CPU.
        let is_of_gpu = |&size: &Bytes| gpu.is_none_or(|(_, gpu)| size.0 <= gpu.memory.0 + gpu.memory.0 / 5);
        let named = section.device.as_deref().and_then(memory_in_name).filter(is_of_gpu);
        let stated = ran_on.and_then(memory_in_name).or(section.memory).or(named);
        let memory = stated.or(gpu.map(|(_, gpu)| gpu.memory)).unwrap_or(defaults.memory);
        assumptions.extend(stated.is_none().then(|| {
            let set = OptionName::Set;
            Assumption::new(
                format!("{memory} a device"),
                format!(
                    "{name} gives no device memory; assuming {memory}, the default for {kind} ({set} training.memory=…)"
                ),
            )
        }));

        let own = section.workload.iter().rfind(|own| own.name == workload.name && ran_on.is_none());
        let fit = own.map_or(&section.fit, |own| &own.fit).clone();
        let (usual, source) = match gpu {
            Some((name, gpu)) if section.compute.is_none() => {
                let (rates, source) = defaults.rates_of(name, gpu);
                (
                    rates,
                    format!(
                        "the rates {source}, with {} in large matrix multiplications",
                        section.laid_over(rates).compute
                    ),
                )
            }
            // A `compute` by itself is the rate of every kernel.
            _ => {
                let loss_bandwidth = gpu.map_or(defaults.rates.loss_bandwidth, |(_, gpu)| gpu.bandwidth.scaled(0.4));
                let whose = section.compute.map_or(format!("the default for {kind}"), |_| "its default".into());
                let rates = Rates { loss_bandwidth, ..defaults.rates };
                (rates, format!("an achieved {}, {whose}", section.laid_over(rates).compute))
            }
        };
        assumptions.extend((own.is_none() && fit.is_none()).then(|| {
            let subject = if ran_on.is_some() { "these runs" } else { &workload.name };
            Assumption::new(
                format!("the usual {} of {kind}", section.laid_over(usual).compute),
                format!("{name} is not calibrated for {subject}; assuming {source} (`collsim calibrate` fits them)"),
            )
        }));
        let of_gpu = ran_on.and_then(|device| section.gpu.get(defaults.name_of(device)?)).copied();
        let rates = own.map(|own| own.rates).or(of_gpu).unwrap_or(section.laid_over(usual));
        assumptions.extend((workload.precision == Precision::Fp8 && rates.fp8_gain.0 == 0.0).then(|| {
            let set = OptionName::Set;
            Assumption::new(
                "no gain from fp8",
                format!("fp8 is not known to speed up matrix multiplications on {name} ({set} training.fp8_gain=…)"),
            )
        }));
        Ok(Self {
            memory,
            room: Bytes((memory.0 as f64 * (1.0 - section.reserve.unwrap_or(defaults.reserve).0)) as u64),
            logit_bytes: section
                .logit_bytes
                .map_or(if gpu.is_some() { LOGIT_BYTES_ON_GPUS } else { BYTES_PER_LOGIT }, |it| it.0),
            peak: section.peak.or(gpu.map(|(_, gpu)| gpu.peak)),
            rates,
            fit,
            is_own_fit: own.is_some(),
            is_known: gpu.is_some() || own.is_some() || section.compute.is_some(),
            assumptions,
        })
    }

    /// With how far a step may be off. Each doubling of the nodes is a step away from the runs of the fit, and so is each
    /// other way of leaving them.
    pub fn kernel_times(&self, workload: &Workload, layout: Layout, nodes: u32) -> KernelTimes {
        let Some((fit, outside)) = self.fit.as_ref().zip(self.extrapolations(workload, layout, nodes)) else {
            let unfitted = KernelTimes::Predicted { noise: UNFITTED_NOISE, of_model: UNFITTED_NOISE };
            return if self.is_known { unfitted } else { KernelTimes::Assumed };
        };
        // The mean absolute error of a normal distribution is four fifths of its standard deviation.
        let noise = fit.mean_abs_error_pct.map_or(UNTESTED_NOISE, |percent| (percent / 80.0).max(LEAST_NOISE));
        let doublings = (f64::from(nodes) / f64::from(fit.nodes[1].max(1))).max(1.0).log2();
        KernelTimes::Predicted { noise, of_model: MODEL_ERROR * (doublings + outside.len() as f64).sqrt() }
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
            ("sequence", workload.sequence, fit.sequence),
        ];
        let outside = ranges.into_iter().filter(|(_, value, [least, most])| !(least..=most).contains(&value));
        let sizes = fit.parameters[0]..=fit.parameters[1];
        let model = (!sizes.contains(&(workload.model.parameters() as u64))).then_some("model");
        let unseen = features(workload, layout).filter(|feature| !fit.features.iter().any(|seen| seen == feature));
        Some(outside.map(|(name, ..)| name).chain(model).chain(unseen).collect())
    }
}

/// What a run uses that other runs say little about.
pub fn features(workload: &Workload, layout: Layout) -> impl Iterator<Item = &'static str> + use<> {
    let features = [
        ("ep", layout.ep > 1),
        ("vp", layout.vp > 1),
        ("fsdp", layout.zero_of(workload) >= 2),
        ("mb", layout.micro_batch_of(workload) > workload.micro_batch),
        ("noSP", layout.tp > 1 && !layout.sequence_parallel),
        ("SRC", layout.recompute == Recompute::Selective),
        ("zb", layout.pipeline == Pipeline::ZeroBubble),
        ("dual", layout.pipeline == Pipeline::Dual),
        ("fp8", workload.precision == Precision::Fp8),
    ];
    features.into_iter().filter_map(|(name, is_used)| is_used.then_some(name))
}

/// Makers count memory in GiB, and write GB.
fn memory_in_name(device: &str) -> Option<Bytes> {
    let size = |word: &str| word.strip_suffix("gb")?.parse::<u16>().ok().filter(|&size| size > 0);
    device.to_lowercase().split(['-', '_', ' ']).find_map(size).map(|size| Bytes::gib(size.into()))
}
