//! What a calibrated system keeps of its data and its errors.

use std::collections::{BTreeMap, BTreeSet};

use collsim_base::{Bytes, min_max, quantile};
use collsim_machine::{Calibration, Coverage, System};

use crate::calibrate::model_error::model_error;
use crate::calibrate::{Accuracy, Comparison, Fold};

/// The share of rows that the noise's factor is made to hold.
const HELD: f64 = 0.9;
/// The least factor where the rows are too few to show that share.
const FACTOR_OF_FEW: f64 = 1.08;

pub(crate) fn of(
    system: &System,
    seen: &[Comparison],
    folds: &[Fold],
    errors: Option<Accuracy>,
    fitted: Calibration,
) -> Calibration {
    let held_out: Vec<_> = folds.iter().flat_map(|fold| &fold.rows).collect();
    let labels: Vec<_> = folds.iter().map(|fold| fold.held_out.as_str()).collect();
    let algorithms =
        BTreeMap::from_iter(seen.iter().flat_map(|row| &row.simulated_algorithm).map(|it| (it.name(), it)));
    Calibration {
        rows: seen.len(),
        collectives: distinct(seen.iter().map(|row| row.collective)),
        algorithms: algorithms.into_values().cloned().collect(),
        topologies: distinct(seen.iter().filter_map(|row| row.topology.clone())),
        sizes: min_max(seen.iter().map(|row| Bytes(row.size_bytes))),
        nodes: min_max(seen.iter().map(|row| row.nodes)),
        ranks_per_node: min_max(seen.iter().map(|row| row.ranks / row.nodes)),
        coverage: coverage(system, seen),
        hold_out: if folds.is_empty() { "none".into() } else { labels.join(", then ") },
        rows_held_out: held_out.len(),
        mean_abs_error_pct: errors.map(|it| rounded(it.mean_abs_error_pct)),
        median_abs_error_pct: errors.map(|it| rounded(it.median_abs_error_pct)),
        max_abs_error_pct: errors.map(|it| rounded(it.max_abs_error_pct)),
        interval_factor: Some(rounded(noise_factor(if held_out.is_empty() {
            seen.iter().collect()
        } else {
            held_out
        }))),
        model_error: model_error(seen),
        ..fitted
    }
}

fn coverage(system: &System, seen: &[Comparison]) -> Vec<Coverage> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for row in seen {
        let across_nodes = row.nodes > system.hosts_per_node() && system.fabric().tiers().len() > 1;
        groups.entry((row.collective, across_nodes)).or_default().push(row);
    }
    let coverage = groups.into_iter().map(|((collective, across_nodes), rows)| Coverage {
        collective,
        across_nodes,
        sizes: min_max(rows.iter().map(|row| Bytes(row.size_bytes))),
        nodes: min_max(rows.iter().map(|row| row.nodes)),
    });
    coverage.collect()
}

fn noise_factor(rows: Vec<&Comparison>) -> f64 {
    let factors = rows.iter().map(|row| (1.0 + row.error_pct / 100.0).ln().abs().exp());
    // The conformal rank: it allows for how few rows there are.
    let share = HELD * (rows.len() + 1) as f64 / rows.len() as f64 - 1e-9;
    quantile(factors, share).unwrap_or(1.0).max(if share > 1.0 { FACTOR_OF_FEW } else { 1.0 })
}

fn rounded(value: f64) -> f64 {
    (value * 1e3).ceil() / 1e3
}

fn distinct<T: Ord>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.collect::<BTreeSet<_>>().into_iter().collect()
}
