//! What a fit inherits from other machines: a prior mean and standard deviation for each cost of their kernels.

use collsim_base::{Assumption, Result, in_series};
use collsim_machine::{Cost, DataFile, System};
use collsim_measure::Data;

use super::parameter::Parameter;
use super::prior::{self, Family, Sigmas};
use crate::calibrate::Seen;

/// How far a cost's logarithm differs between two machines of one generation, beyond what their families share.
const BETWEEN_MACHINES: f64 = 0.25;
/// A few members can agree by chance, so they must do so by this factor more than the prior alone would make them.
const BEYOND_CHANCE: f64 = 1.5;

/// Calibrated systems.
#[derive(Clone, Debug, Default)]
pub struct Pool(pub Vec<System>);

impl Pool {
    /// Those of the `known` systems whose GPUs are of the generation of `heir`'s, which are no variants of others, and which
    /// have not seen `files`.
    pub fn of_generation(known: Vec<System>, heir: &System, files: &[(String, Data)]) -> Self {
        let generation = |it: &System| it.has_gpus().then(|| it.catalog().generation(&it.nccl().gpu));
        let is_kin = |other: &System| generation(heir).is_some_and(|own| generation(other) == Some(own));
        Self(
            known
                .into_iter()
                .filter(|other| is_kin(other) && other.spec().changes.is_empty() && Seen::by(other, files) == Seen::No)
                .collect(),
        )
    }

    /// What the fit will inherit, in words.
    pub fn assumption(&self) -> Option<Assumption> {
        let names = in_series(self.0.iter().map(System::name));
        let sentence = format!("the costs of the GPU that the data does not determine are taken from {names}");
        (!self.0.is_empty())
            .then(|| Assumption::new("similar systems' costs where the data leaves them open", sentence))
    }

    pub(crate) fn data(&self) -> Vec<DataFile> {
        self.0.iter().flat_map(|system| &system.spec().calibration).flat_map(|record| record.data.clone()).collect()
    }

    /// `heir` with other starts for the costs that it has at their usual values, and how sure those are.
    pub(super) fn inheritance(&self, heir: &System) -> Result<(System, Sigmas)> {
        let (usual, mut starts, mut sigmas) = (heir.with_usual_nccl()?, Vec::new(), Sigmas::new());
        let inherited = |&cost: &Cost| {
            Family::of(cost).map_or(cost == Cost::ChannelLaunch, Family::is_of_gpu)
                && heir.value(cost) == usual.value(cost)
        };
        for cost in Cost::of_kernels().filter(inherited) {
            let Some(usual) = Parameter::for_cost(heir, cost) else { continue };
            let own = prior::sigma(cost, heir);
            let prior_sigma = own.hypot(Family::of(cost).map_or(0.0, Family::sigma));
            let found: Vec<_> = self.0.iter().filter_map(|other| finding(other, cost, &usual)).collect();
            if !found.is_empty() {
                let (centre, sigma) = consensus(&found, prior_sigma);
                sigmas.insert(cost, sigma.min(own));
                starts.push((usual, centre));
            }
        }
        Ok((heir.edit(|spec| starts.iter().for_each(|(parameter, at)| parameter.set(spec, *at)))?, sigmas))
    }
}

/// Where the data of `other` put `cost`, counted from the `usual` value, and how much that weighs.
fn finding(other: &System, cost: Cost, usual: &Parameter) -> Option<(f64, f64)> {
    let record = other.spec().calibration.as_ref()?;
    let place = record.costs.iter().position(|key| *key == usual.key)?;
    // What its members know beyond their prior.
    let precision = 1.0 / record.covariance(place, place).max(1e-4) - BEYOND_CHANCE / prior::sigma(cost, other).powi(2);
    let at = usual.place_of(&Parameter::for_cost(other, cost)?);
    (precision > 0.0).then(|| (at, 1.0 / (1.0 / precision + BETWEEN_MACHINES.powi(2))))
}

/// The weighted mean of what was `found` and of the usual value, and its standard deviation on one more machine. A machine that is
/// far from the others counts for little, since a fit blames its kernels for what is odd about its network.
fn consensus(found: &[(f64, f64)], prior_sigma: f64) -> (f64, f64) {
    let (mut centre, mut sigma) = (0.0, prior_sigma);
    for _ in 0..8 {
        let weights =
            found.iter().map(|&(at, weight)| (at, weight / (1.0 + ((at - centre) / prior_sigma).powi(2)).powi(2)));
        let total = weights.clone().map(|(_, weight)| weight).sum::<f64>() + prior_sigma.powi(-2);
        let mean = weights.clone().map(|(at, weight)| at * weight).sum::<f64>() / total;
        let scatter = weights.map(|(at, weight)| (at - mean).powi(2) * weight).sum::<f64>() / total;
        (centre, sigma) = (mean, (scatter + 1.0 / total).sqrt());
    }
    (centre, sigma)
}
