//! What the data cannot determine, read from the covariance of the fitted parameters.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_1_SQRT_2;

use collsim_machine::{Cost, LevelCost, Spread, System, Tier};
use nalgebra::DMatrix;

use super::descent::Descent;
use super::parameter::Parameter;
use super::prior::Family;
use crate::calibrate::least_squares::covariance;

/// A parameter counts as determined if its standard deviation is below this share of its value.
const DETERMINED: f64 = 0.25;
/// Two parameters that are correlated more than this stand in for each other.
const CONFOUNDED: f64 = 0.7;

pub(super) struct Doubts<'a> {
    fit: &'a Descent<'a>,
    covariance: DMatrix<f64>,
    /// Levels that a guess has made faster although no row shows their rate, and by what factor.
    unproven: Vec<(usize, f64)>,
}

impl<'a> Doubts<'a> {
    pub fn of(fit: &'a Descent<'a>, stated: &System) -> Self {
        let (objective, unknowns) = (fit.objective(), fit.at.len());
        // Neighbouring rows share their errors, so they say less than their number suggests.
        let covariance = covariance(&objective.residuals(&fit.at, objective.loss.noisier(), 0.005), unknowns);
        let covariance = covariance.unwrap_or_else(|| DMatrix::identity(unknowns, unknowns));
        let doubts = Self { fit, covariance, unproven: Vec::new() };
        let rate = |tier: &Tier| f64::from(tier.planes()) * tier.level.bandwidth.least().gb_s();
        let tiers = fit.start.fabric().tiers().iter().zip(stated.fabric().tiers());
        let factors = tiers.map(|(guessed, stated)| rate(guessed) / rate(stated)).enumerate();
        let unproven = factors.filter(|&(level, factor)| factor > 1.0 && !doubts.knows_rate_of(level)).collect();
        Self { unproven, ..doubts }
    }

    fn knows_rate_of(&self, level: usize) -> bool {
        let efficiency = self.fit.parameters.iter().position(|it| it.cost == Cost::Level(level, LevelCost::Efficiency));
        efficiency.is_some_and(|it| self.is_determined(it))
    }

    fn deviation(&self, it: usize) -> f64 {
        self.covariance[(it, it)].sqrt()
    }

    pub fn is_determined(&self, it: usize) -> bool {
        let parameter = &self.fit.parameters[it];
        self.deviation(it) * parameter.slowdown(self.fit.at[it]).1.abs() < DETERMINED
            && self.deviation(it) < 0.7 * parameter.spread
    }

    /// On the parameters that are not determined.
    pub fn sentences(&self) -> Vec<String> {
        let (parameters, count) = (&self.fit.parameters, self.fit.parameters.len());
        let (mut sentences, mut alone, mut told) = (Vec::new(), Vec::new(), vec![false; count]);
        for it in (0..count).filter(|&it| !self.is_determined(it)) {
            let confounded = |&other: &usize| {
                other != it
                    && self.covariance[(it, other)].abs() > CONFOUNDED * self.deviation(it) * self.deviation(other)
            };
            let others: Vec<_> = (0..count).filter(confounded).collect();
            if others.is_empty() {
                alone.push(parameters[it].key.as_str());
            } else if !told[it] {
                others.iter().for_each(|&other| told[other] = true);
                let keys: Vec<_> = others.iter().map(|&other| parameters[other].key.as_str()).collect();
                sentences.push(format!("the data cannot tell {} from {}", parameters[it].key, keys.join(" and ")));
            }
        }
        sentences.extend((!alone.is_empty()).then(|| format!("the data says little of {}", alone.join(", "))));
        sentences.extend(self.unproven.iter().map(|&(level, factor)| {
            let level = &self.fit.start.spec().levels[level].name;
            format!(
                "`{level}` is taken to carry {factor:.0} times what was stated, but no row shows its rate; \
                 intervals allow for both, and a system file of the real links narrows them"
            )
        }));
        sentences
    }

    /// Of the fitted parameters, and of `others`, which no row pays for and only their families move.
    pub fn spreads(&self, others: &[Parameter]) -> BTreeMap<String, Spread> {
        let (fit, unknowns, families) = (self.fit, self.fit.at.len(), Family::ALL.len());
        // With the families first, their rows of the Cholesky factor are short.
        let unknown = |place: usize| (place + unknowns - families) % unknowns;
        let turned = DMatrix::from_fn(unknowns, unknowns, |a, b| self.covariance[(unknown(a), unknown(b))]);
        let factor = turned.cholesky().map_or_else(|| DMatrix::identity(unknowns, unknowns), |it| it.unpack());
        let spread = |parameter: &Parameter, at: f64, own: f64, row: Option<usize>| {
            let slope = parameter.slowdown(at).1;
            let shared = row.into_iter().flat_map(|row| (0..=row).map(move |column| (row, column)));
            (parameter.key.clone(), Spread::new(own * slope.abs(), shared.map(|cell| factor[cell] * slope)))
        };
        let fitted =
            fit.parameters.iter().enumerate().map(|(index, it)| spread(it, fit.at[index], 0.0, Some(families + index)));
        let unpaid =
            others.iter().map(|it| spread(it, fit.centre(it.family), it.spread, it.family.map(|it| it as usize)));
        // The stated rate is as likely as the guessed one.
        let guessed = self.unproven.iter().map(|&(level, by)| {
            (Cost::Level(level, LevelCost::Efficiency).key(&fit.start), Spread::new(by.ln() * FRAC_1_SQRT_2, []))
        });
        fitted.chain(unpaid).chain(guessed).collect()
    }
}
