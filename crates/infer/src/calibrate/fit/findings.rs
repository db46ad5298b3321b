//! What a fit has found, and what its members disagree on, for people to read.

use collsim_machine::{Calibration, Fact};
use serde::Serialize;

use super::cache::{PathCache, Structure};
use super::facts::in_words;

/// A parameter counts as determined if its standard deviation is below this share of its value.
const DETERMINED: f64 = 0.25;
/// Two parameters that are correlated more than this stand in for each other.
const CONFOUNDED: f64 = 0.75;
/// The weight from which members with another fact are worth a word.
const NOTABLE: f64 = 0.15;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Fitted {
    pub parameter: String,
    /// Of the next two; empty for a share.
    pub unit: &'static str,
    pub start: f64,
    pub fitted: f64,
    /// If not, it has stayed near its start, or stands in for another.
    pub determined: bool,
}

/// The parameters that some row pays for, by their keys, each with its place among the costs of `record`.
pub(super) fn parameters(cache: &PathCache, best: &Structure, record: &Calibration) -> Vec<(usize, Fitted)> {
    let mut paid = Vec::from_iter(best.ways.iter().flat_map(|&way| cache.ways[way].paths.parameters()));
    paid.sort_by_key(|&place| &cache.parameters.all[place].key);
    paid.dedup();
    let fitted = |place: usize| {
        let (parameter, at, deviation) =
            (&cache.parameters.all[place], best.at[place], record.covariance(place, place).sqrt());
        let before =
            cache.parameters.priors[place].sigma * parameter.slowdown(0.0).1.abs().max(parameter.slowdown(at).1.abs());
        Fitted {
            parameter: parameter.key.clone(),
            unit: parameter.unit(),
            start: parameter.rounded(0.0),
            fitted: parameter.rounded(at),
            determined: deviation < DETERMINED.min(0.7 * before),
        }
    };
    paid.into_iter().map(|place| (place, fitted(place))).collect()
}

pub(super) fn choices(best: &Structure) -> Vec<String> {
    best.facts
        .iter()
        .map(|&fact| format!("the data fits better if {}, so the fit assumes that", in_words(fact)))
        .collect()
}

/// On the facts and the `parameters` that the members of `record` disagree on.
pub(super) fn doubts(parameters: &[(usize, Fitted)], record: &Calibration) -> Vec<String> {
    let (mut sentences, mut alone, mut told) = (Vec::new(), Vec::new(), Vec::new());
    let mut lasts = Vec::<Fact>::from_iter(record.members.iter().filter_map(|it| it.facts.last().copied()));
    lasts.dedup();
    for fact in lasts {
        let weight = record.mean(|it| f64::from(it.facts.last() == Some(&fact)));
        sentences.extend(
            (weight >= NOTABLE).then(|| format!("there is a chance of {:.0}% that {}", 100.0 * weight, in_words(fact))),
        );
    }
    let deviation = |place: usize| record.covariance(place, place).sqrt();
    for (place, Fitted { parameter: key, .. }) in parameters.iter().filter(|(_, it)| !it.determined) {
        let is_confounded =
            |other: usize| -record.covariance(*place, other) > CONFOUNDED * deviation(*place) * deviation(other);
        let others =
            Vec::from_iter(parameters.iter().filter(|it| is_confounded(it.0)).map(|it| it.1.parameter.as_str()));
        if others.is_empty() {
            alone.push(key.as_str());
        } else if !told.contains(&key.as_str()) {
            sentences.push(format!("the data cannot tell {key} from {}", others.join(" and ")));
            told.extend(others);
        }
    }
    sentences.extend((!alone.is_empty()).then(|| format!("the data says little of {}", alone.join(", "))));
    sentences
}
