//! The keys that a fit may move, and how far.

use std::collections::BTreeMap;

use collsim_base::{Result, Time};
use collsim_collectives::nccl::KernelFamily;
use collsim_machine::{Cost, FusedCost, KernelCost, LevelCost, Spec, System};
use strum::VariantArray;

use super::prior::{self, Family, Sigmas};
use super::views::VIEWS;
use crate::calibrate::posterior::Prior;

/// A parameter stays within this factor of its start.
const REACH: f64 = 1000.0;
/// Where an efficiency starts that the file leaves at 1, from which it could not be moved.
const HIGHEST_START: f64 = 0.95;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Time,
    Rate,
    Efficiency,
}

/// A key, moved by a number that is 0 at its start.
#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub cost: Cost,
    pub key: String,
    kind: Kind,
    /// In microseconds, GB/s or as a share.
    start: f64,
}

impl Parameter {
    /// The parameter that sets `cost`, if the system has a value for it or a fact can give it one.
    ///
    /// NCCL's search and tuner read nominal rates, so on GPUs a link's efficiency is fitted and its rate left alone.
    pub fn for_cost(system: &System, cost: Cost) -> Option<Self> {
        let level = if let Cost::Level(level, _) = cost { Some(&system.spec().levels[level]) } else { None };
        let has_one_rate =
            !system.has_gpus() && level.is_some_and(|it| it.links.is_empty() && it.bandwidth.listed().is_empty());
        let cost = match cost {
            Cost::Level(level, LevelCost::Bandwidth | LevelCost::SharedBandwidth) if !has_one_rate => {
                Cost::Level(level, LevelCost::Efficiency)
            }
            Cost::Level(_, LevelCost::Efficiency) => return None,
            Cost::Level(_, LevelCost::Latency) if !level?.latency.listed().is_empty() => return None,
            _ => cost,
        };
        let latent = || match cost {
            Cost::Level(_, LevelCost::FlitTime) => {
                Some(level?.latency.least().scaled(if system.has_gpus() { 1.0 } else { 0.2 }))
            }
            Cost::Kernel(KernelFamily::Ll, KernelCost::Rendezvous) => Some(system.nccl().ll.network_latency),
            _ => None,
        };
        let values = [system.value(cost), latent().map(Time::us)];
        let (kind, start) = match (cost, values.into_iter().flatten().find(|&start| start > 0.0)?) {
            (
                Cost::Level(_, LevelCost::Efficiency)
                | Cost::Kernel(_, KernelCost::Efficiency)
                | Cost::Fused(_, FusedCost::Efficiency),
                start,
            ) => (Kind::Efficiency, start.min(HIGHEST_START)),
            (_, start) => (if cost.is_rate() { Kind::Rate } else { Kind::Time }, start),
        };
        Some(Self { cost, key: cost.key(system), kind, start })
    }

    /// Whether `system` can pay it. Flits and a rendezvous are facts that not every machine has.
    pub fn is_part_of(&self, system: &System) -> bool {
        match self.cost {
            Cost::Level(level, LevelCost::FlitTime) => system.spec().levels[level].flit.is_some(),
            Cost::Kernel(kernel, KernelCost::Rendezvous) => {
                let costs = system.nccl().costs(kernel);
                !(costs.eager_size.is_zero() && costs.rendezvous.is_zero())
            }
            _ => true,
        }
    }

    /// The number that moves this to about the start of `other`.
    pub fn place_of(&self, other: &Self) -> f64 {
        let odds = |start: f64| if self.kind == Kind::Efficiency { start / (1.0 - start) } else { start };
        let reach = REACH.ln();
        reach * ((odds(other.start) / odds(self.start)).ln() / reach).clamp(-0.99, 0.99).atanh()
    }

    pub fn value(&self, at: f64) -> f64 {
        let factor = (REACH.ln() * (at / REACH.ln()).tanh()).exp();
        match self.kind {
            Kind::Efficiency => 1.0 / (1.0 + (1.0 / self.start - 1.0) / factor),
            _ => self.start * factor,
        }
    }

    /// By what factor the time spent on this parameter grows at `at`, and the slope of that factor's logarithm.
    pub fn slowdown(&self, at: f64) -> (f64, f64) {
        let (ratio, slope) = (self.value(at) / self.start, 1.0 - (at / REACH.ln()).tanh().powi(2));
        match self.kind {
            Kind::Time => (ratio, slope),
            Kind::Rate => (1.0 / ratio, -slope),
            Kind::Efficiency => (1.0 / ratio, -slope * (1.0 - self.value(at))),
        }
    }

    pub fn unit(&self) -> &'static str {
        match self.kind {
            Kind::Time if matches!(self.cost, Cost::Jitter | Cost::Stalls) => "",
            Kind::Time => "us",
            Kind::Rate => "GB/s",
            Kind::Efficiency => "",
        }
    }

    /// To five digits, which is how files and reports show it.
    pub fn rounded(&self, at: f64) -> f64 {
        format!("{:.4e}", self.value(at)).parse().unwrap_or(self.start)
    }

    pub fn set(&self, spec: &mut Spec, at: f64) {
        // A time of zero would leave the critical path, and could not be moved again.
        spec.set(self.cost, self.rounded(at).max(if self.kind == Kind::Time { 1e-6 } else { 0.0 }));
    }
}

/// All that a fit moves. Its unknowns are a number for each parameter and, after those, one for each family.
pub(super) struct Parameters {
    pub all: Vec<Parameter>,
    /// One for each unknown.
    pub priors: Vec<Prior>,
    by_cost: BTreeMap<Cost, usize>,
}

impl Parameters {
    pub fn of(start: &System, inherited: &Sigmas, is_open: impl Fn(&Cost) -> bool) -> Self {
        let (mut all, mut by_cost) = (Vec::<Parameter>::new(), BTreeMap::new());
        for (cost, parameter) in
            Cost::all(start).filter(is_open).filter_map(|cost| Some((cost, Parameter::for_cost(start, cost)?)))
        {
            let known = all.iter().position(|known| known.cost == parameter.cost);
            by_cost.insert(cost, known.unwrap_or(all.len()));
            all.extend(known.is_none().then_some(parameter));
        }
        let of_parameters = all.iter().map(|&Parameter { cost, .. }| Prior {
            sigma: inherited.get(&cost).copied().unwrap_or(prior::sigma(cost, start)),
            degrees_of_freedom: prior::degrees_of_freedom(cost),
            parent: Family::of(cost).map(|family| all.len() + family as usize),
        });
        let of_families = Family::VARIANTS.iter().map(|it| Prior {
            sigma: it.sigma(),
            degrees_of_freedom: Prior::NORMAL,
            parent: None,
        });
        Self { priors: of_parameters.chain(of_families).collect(), all, by_cost }
    }

    /// The one that sets `cost`.
    pub fn place_of(&self, cost: Cost) -> Option<usize> {
        self.by_cost.get(&cost).copied()
    }

    /// [`Parameter::slowdown`] for each.
    pub fn slowdowns(&self, at: &[f64]) -> Vec<(f64, f64)> {
        self.all.iter().zip(at).map(|(parameter, &at)| parameter.slowdown(at)).collect()
    }

    /// For each of the [`VIEWS`], how far it moves each unknown.
    pub fn views(&self) -> [Vec<f64>; VIEWS.len()] {
        let families = || Family::VARIANTS.iter().map(|_| 0.0);
        VIEWS.map(|view| self.all.iter().map(|it| view(it.cost)).chain(families()).collect())
    }

    /// `system` with their values `at` a point.
    pub fn set(&self, system: &System, at: &[f64]) -> Result<System> {
        self.set_some(system, at, |_| true)
    }

    /// The same for those whose places are `wanted`.
    pub fn set_some(&self, system: &System, at: &[f64], wanted: impl Fn(usize) -> bool) -> Result<System> {
        let own =
            self.all.iter().zip(at).enumerate().filter(|(place, (it, _))| wanted(*place) && it.is_part_of(system));
        let own = own.map(|(_, own)| own);
        system.edit(|spec| own.for_each(|(parameter, &at)| parameter.set(spec, at)))
    }
}
