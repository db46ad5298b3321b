//! What is assumed of a GPU: its maker's figures, and the rates of published runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use collsim_base::{Bandwidth, Bytes, Error, Result, Source, Time};
use collsim_machine::{Amount, DataFile, FlopRate, Fraction, Proportion, Rates, Training, document};
use serde::Deserialize;

/// The GPU that the nominal rates are given for.
const NOMINAL_GPU: &str = "a100";

/// As a natural logarithm.
const UNMOVED: f64 = 0.01;

/// What is assumed where a system's `[training]` section is silent.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defaults {
    pub(crate) memory: Bytes,
    pub(crate) reserve: Proportion,
    pub(crate) rates: Rates,
    nominal: Rates,
    gpu: BTreeMap<String, GpuRatings>,
    /// A GPU, and a section that was fitted to one table of published runs on it.
    #[serde(skip)]
    fitted: Vec<(String, Training)>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GpuRatings {
    pub memory: Bytes,
    pub peak: FlopRate,
    sustains: Fraction,
    pub bandwidth: Bandwidth,
    like: String,
    system: String,
    #[serde(default)]
    fp8: bool,
}

impl Defaults {
    /// `fitted` are files with a `[training]` section, each beside its GPU, unless it has rates for several.
    pub fn parse<'a>(source: &Source, fitted: impl IntoIterator<Item = (&'a str, Source)>) -> Result<Self> {
        let defaults: Self =
            document::typed(document::parse(source)?).map_err(|invalid| document::locate(source, invalid))?;
        let section = |(gpu, source): (&str, Source)| {
            let section = document::parse(&source)?.remove("training").map(Training::deserialize);
            let no_rates = || Error::new(format!("{} has no rates", source.name));
            let section = section.and_then(Result::ok).ok_or_else(no_rates)?;
            let of_each = section.gpu.iter().map(|(gpu, &rates)| {
                let mut own = section.clone();
                own.set_rates(rates);
                (gpu.clone(), own)
            });
            Ok(if section.gpu.is_empty() { vec![(gpu.into(), section)] } else { of_each.collect() })
        };
        Ok(Self { fitted: fitted.into_iter().map(section).collect::<Result<Vec<_>>>()?.concat(), ..defaults })
    }

    /// Without what was fitted.
    #[must_use]
    pub fn nominal(self) -> Self {
        Self { fitted: Vec::new(), ..self }
    }

    /// What the rates that `device` gets were fitted to.
    pub fn data_of(&self, device: &str) -> Vec<DataFile> {
        let fits = self.sections(self.family_of(device).unwrap_or_default()).filter_map(|section| section.fit.as_ref());
        fits.flat_map(|fit| fit.data.clone()).collect()
    }

    fn sections(&self, gpu: &str) -> impl Iterator<Item = &Training> {
        self.fitted.iter().filter(move |(own, _)| own == gpu).map(|(_, section)| section)
    }

    /// The GPU whose fitted rates `device` takes.
    pub fn family_of(&self, device: &str) -> Option<&str> {
        self.find(device).map(|(_, gpu)| gpu.like.as_str())
    }

    /// The bundled system that stands for a cluster of `device`.
    pub fn system_of(&self, device: &str) -> Option<&str> {
        self.find(device).map(|(_, gpu)| gpu.system.as_str())
    }

    /// `rates` or, if they have one rate for all kernels, the nominal ones at about their speed.
    pub fn by_kernel(&self, rates: Rates) -> Rates {
        if rates.memory_bandwidth != Bandwidth::UNLIMITED {
            return rates;
        }
        let (nominal, faster) = (self.nominal, rates.compute.0 / self.rates.compute.0);
        let memory_bandwidth = nominal.memory_bandwidth.scaled(faster);
        Rates { compute: FlopRate(nominal.compute.0 * faster), memory_bandwidth, ..nominal }
    }

    /// The name under which `device` is known.
    pub fn name_of(&self, device: &str) -> Option<&str> {
        self.find(device).map(|(name, _)| name)
    }

    pub(crate) fn find(&self, device: &str) -> Option<(&str, &GpuRatings)> {
        // Of equally long names the first is the model, as in `A100-PCIE`.
        let device = device.to_lowercase();
        let known =
            self.gpu.iter().filter_map(|(name, gpu)| Some(((name.len(), Reverse(device.find(name)?)), name, gpu)));
        known.max_by_key(|it| it.0).map(|(_, name, gpu)| (name.as_str(), gpu))
    }

    /// And where they come from, in words.
    pub(crate) fn rates_of(&self, name: &str, gpu: &GpuRatings) -> (Rates, String) {
        let scaled = |rates: Rates, from: &str, to: &str| {
            let rates = self.ratio(from, to).scaled(&rates);
            Rates { compute: FlopRate((rates.compute.0 / 1e11).round() * 1e11), ..rates }
        };
        let start = scaled(self.nominal, NOMINAL_GPU, &gpu.like);
        let fitted = Vec::from_iter(self.sections(&gpu.like).map(|section| section.laid_over(start)));
        if fitted.is_empty() {
            return (scaled(self.nominal, NOMINAL_GPU, name), format!("that are nominal for `{name}` GPUs"));
        }
        let change = if gpu.like == name { String::new() } else { format!(", scaled to `{name}`") };
        let source = format!("fitted to published runs on `{}` GPUs{change}", gpu.like);
        (scaled(geometric_mean(&fitted, &start), &gpu.like, name), source)
    }

    /// From one device to another. Where either is not known, they are taken to be alike.
    pub fn ratio(&self, from: &str, to: &str) -> GpuRatio {
        self.find(from).zip(self.find(to)).map_or(GpuRatio::SAME, |((_, model), (_, gpu))| GpuRatio {
            faster: gpu.peak.0 * gpu.sustains.0 / (model.peak.0 * model.sustains.0),
            wider: gpu.bandwidth.gb_s() / model.bandwidth.gb_s(),
            has_fp8: gpu.fp8,
        })
    }
}

/// How one GPU compares with another.
#[derive(Clone, Copy, Debug)]
pub struct GpuRatio {
    faster: f64,
    /// Of its memory.
    wider: f64,
    has_fp8: bool,
}

impl GpuRatio {
    pub const SAME: Self = Self { faster: 1.0, wider: 1.0, has_fp8: true };

    /// The other's `rates`, for this one.
    pub fn scaled(self, rates: &Rates) -> Rates {
        let widened = |rate: Bandwidth| if self.wider == 1.0 { rate } else { rate.scaled(self.wider) };
        Rates {
            compute: FlopRate(rates.compute.0 * self.faster),
            loss_bandwidth: widened(rates.loss_bandwidth),
            memory_bandwidth: widened(rates.memory_bandwidth),
            routing: rates.routing.scaled(1.0 / self.wider),
            half_width: Amount(rates.half_width.0 * self.faster / self.wider),
            fp8_gain: if self.has_fp8 { rates.fp8_gain } else { Amount(0.0) },
            ..*rates
        }
    }
}

/// Frameworks differ more than their runs do, so each table counts alike, however many rows it has. One that left a
/// rate at its `start` says nothing of it.
fn geometric_mean(all: &[Rates], start: &Rates) -> Rates {
    let mean_with = |of: fn(&Rates) -> f64, starts: usize| {
        let moved = Vec::from_iter(all.iter().map(|it| (of(it) / of(start)).ln()).filter(|by| by.abs() > UNMOVED));
        of(start) * (moved.iter().sum::<f64>() / (moved.len() + starts).max(1) as f64).exp()
    };
    // One framework hides much that the next does not, so for overlaps the start counts as one more table.
    let (mean, overlap) = (|of| mean_with(of, 0), |of| Proportion(mean_with(of, 1)));
    Rates {
        compute: FlopRate(mean(|it| it.compute.0)),
        loss_bandwidth: Bandwidth::from_gb_s(mean(|it| it.loss_bandwidth.gb_s())),
        collective_efficiency: Fraction(mean(|it| it.collective_efficiency.0)),
        collective_launch: Time::from_us(mean(|it| it.collective_launch.us())),
        dispatch: Time::from_us(mean(|it| it.dispatch.us())),
        context_dispatch: Time::from_us(mean(|it| it.context_dispatch.us())),
        forward_share: Fraction(mean(|it| it.forward_share.0)),
        expert_dispatch: Time::from_us(mean(|it| it.expert_dispatch.us())),
        relay_share: Fraction(mean(|it| it.relay_share.0)),
        routing: Time::from_us(mean(|it| it.routing.us())),
        paired_dispatch: Time::from_us(mean(|it| it.paired_dispatch.us())),
        attention_efficiency: Fraction(mean(|it| it.attention_efficiency.0)),
        expert_efficiency: Fraction(mean(|it| it.expert_efficiency.0)),
        half_width: Amount(mean(|it| it.half_width.0)),
        memory_bandwidth: Bandwidth::from_gb_s(mean(|it| it.memory_bandwidth.gb_s())),
        fp8_gain: Amount(mean(|it| it.fp8_gain.0)),
        tensor_overlap: overlap(|it| it.tensor_overlap.0),
        expert_overlap: overlap(|it| it.expert_overlap.0),
        paired_overlap: overlap(|it| it.paired_overlap.0),
        gradient_overlap: overlap(|it| it.gradient_overlap.0),
        parameter_overlap: overlap(|it| it.parameter_overlap.0),
        straggling: Proportion(mean(|it| it.straggling.0)),
        prefetch: true,
    }
}
