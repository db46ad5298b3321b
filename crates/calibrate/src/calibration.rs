//! A whole calibration: fits that are judged on held-out rows, then one on all rows.

use std::collections::BTreeSet;

use collsim_measure::{Data, Measurement};
use collsim_sim::Options;
use collsim_system::{Calibration, Setting, System};
use collsim_terms::{Error, Result};
use collsim_units::Bytes;

use crate::fit::{Fitted, fit};
use crate::{Comparison, HoldOut, Seen, Summary, compare, seen};

/// The share of held-out rows that a prediction's interval is made to cover.
const COVERAGE: f64 = 0.9;
/// A median error that says that the start is another machine.
const HOPELESS_PCT: f64 = 25.0;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Calibrated {
    /// Fitted on all rows, with a record of this calibration.
    pub system: System,
    pub parameters: Vec<Fitted>,
    /// Facts about the machine that the data overruled, in words.
    pub choices: Vec<String>,
    /// What the data cannot determine, in words.
    pub doubts: Vec<String>,
    /// Why the held-out error may mislead, in words.
    pub cautions: Vec<String>,
    pub folds: Vec<Fold>,
    /// The final fit on the rows that it saw.
    pub seen: Vec<Comparison>,
}

impl Calibrated {
    pub fn held_out(&self) -> Option<Summary> {
        summary(&self.folds)
    }

    pub fn seen_errors(&self) -> Summary {
        Summary::of(self.seen.iter().map(|row| row.error_pct))
    }
}

/// Rows that one fit was not shown, against that fit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fold {
    pub held_out: String,
    pub rows: Vec<Comparison>,
}

/// `start` gives the system that a fit starts from, and is shown only the rows that the fit sees.
/// `data` has the files that `rows` came from. `done` is told the share of the work that is done.
pub fn calibrate(
    start: &dyn Fn(&[&Measurement]) -> Result<System>,
    rows: &[&Measurement],
    data: &[(String, Data)],
    hold_out: HoldOut,
    done: &dyn Fn(f64),
) -> Result<Calibrated> {
    if rows.is_empty() {
        return Err(Error::new("there are no rows to calibrate on"));
    }
    let splits = hold_out.splits(rows)?;
    let (mut folds, mut cautions) = (Vec::new(), BTreeSet::new());
    for (label, held) in &splits {
        let pick = |wanted: bool| {
            rows.iter().zip(held).filter(|(_, held)| **held == wanted).map(|(row, _)| *row).collect::<Vec<_>>()
        };
        let (shown, hidden) = (pick(false), pick(true));
        let first = start(&shown)?;
        cautions.extend(caution(&first, &shown, &hidden, data));
        let compared = compare(&fit(&first, &shown)?.system, &hidden, &Options::default(), &|| {});
        folds.push(Fold { held_out: label.clone(), rows: compared.into_iter().collect::<Result<_>>()? });
        done(folds.len() as f64 / (splits.len() + 1) as f64);
    }
    let last = fit(&start(rows)?, rows)?;
    let seen = compare(&last.system, rows, &Options::default(), &|| {}).into_iter().collect::<Result<Vec<_>>>()?;
    if Summary::of(seen.iter().map(|row| row.error_pct)).median_abs_error_pct > HOPELESS_PCT {
        cautions.insert(
            "the fit is far off even on its own rows: check their ranks and nodes, or start from a closer system"
                .into(),
        );
    }
    let record = Calibration {
        data: seen::recorded(data),
        undetermined: last.parameters.iter().filter(|it| !it.determined).map(|it| it.parameter.clone()).collect(),
        ..record(&seen, &folds)
    };
    let record =
        toml::Value::try_from(record).map_err(|cause| Error::new(format!("cannot record the calibration: {cause}")))?;
    let system = last.system.with(&[Setting::new("calibration", record)])?.settled(|key| !key.starts_with("training."));
    Ok(Calibrated {
        system,
        parameters: last.parameters,
        choices: last.choices,
        doubts: last.doubts,
        cautions: cautions.into_iter().collect(),
        folds,
        seen,
    })
}

fn caution(start: &System, shown: &[&Measurement], hidden: &[&Measurement], data: &[(String, Data)]) -> Vec<String> {
    let earlier = start.spec().calibration.as_ref().map_or(&[][..], |record| &record.data);
    let fitted = (Seen::of(data.iter().map(|(_, data)| data), earlier) != Seen::No)
        .then(|| "the start was fitted to these measurements, so the held-out error is too low".into());
    let crosses_nodes = |rows: &[&Measurement]| rows.iter().any(|row| row.nodes > 1);
    let blind = (crosses_nodes(hidden) && !crosses_nodes(shown)).then(|| {
        "the first fit saw no run across nodes, so the held-out error and the intervals are those of a guess".into()
    });
    fitted.into_iter().chain(blind).collect()
}

fn held_out_errors(folds: &[Fold]) -> impl Iterator<Item = f64> {
    folds.iter().flat_map(|fold| &fold.rows).map(|row| row.error_pct)
}

fn summary(folds: &[Fold]) -> Option<Summary> {
    Some(Summary::of(held_out_errors(folds))).filter(|summary| summary.count > 0)
}

fn record(seen: &[Comparison], folds: &[Fold]) -> Calibration {
    fn distinct<T: Ord>(values: impl Iterator<Item = T>) -> Vec<T> {
        values.collect::<BTreeSet<_>>().into_iter().collect()
    }
    fn range<T: Ord + Default>(values: impl Iterator<Item = T> + Clone) -> [T; 2] {
        [values.clone().min().unwrap_or_default(), values.max().unwrap_or_default()]
    }
    let summary = summary(folds);
    let mut factors: Vec<_> = held_out_errors(folds).map(|error| (1.0 + error / 100.0).ln().abs().exp()).collect();
    factors.sort_by(f64::total_cmp);
    // The conformal rank: it allows for how few rows there are.
    let rank = ((factors.len() + 1) as f64 * COVERAGE).ceil() as usize;
    let rounded = |value: f64| (value * 1e3).ceil() / 1e3;
    Calibration {
        rows: seen.len(),
        collectives: distinct(seen.iter().map(|row| row.collective)),
        algorithms: distinct(seen.iter().map(|row| row.simulated_algorithm.clone())),
        topologies: distinct(seen.iter().filter_map(|row| row.topology.clone())),
        sizes: range(seen.iter().map(|row| Bytes(row.size_bytes))),
        nodes: range(seen.iter().map(|row| row.nodes)),
        ranks_per_node: range(seen.iter().map(|row| row.ranks / row.nodes)),
        hold_out: if folds.is_empty() {
            "none".into()
        } else {
            folds.iter().map(|fold| fold.held_out.as_str()).collect::<Vec<_>>().join(", then ")
        },
        rows_held_out: factors.len(),
        mean_abs_error_pct: summary.map(|summary| rounded(summary.mean_abs_error_pct)),
        median_abs_error_pct: summary.map(|summary| rounded(summary.median_abs_error_pct)),
        max_abs_error_pct: summary.map(|summary| rounded(summary.max_abs_error_pct)),
        interval_factor: factors.get(rank - 1).or(factors.last()).map(|&factor| rounded(factor)),
        ..Calibration::default()
    }
}
