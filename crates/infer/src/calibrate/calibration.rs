//! A whole calibration: fits that are judged on held-out rows, then one on all rows.

use std::collections::BTreeSet;

use collsim_base::{Error, Result};
use collsim_machine::{Calibration, System};
use collsim_measure::{Data, Measurement};
use collsim_sim::Options;

use crate::calibrate::fit::{Fitted, Pool, fit};
use crate::calibrate::hold_out::Fold;
use crate::calibrate::predict::{make_network_sum, ran_on_collnet};
use crate::calibrate::{Accuracy, Comparison, HoldOut, Seen, compare, misses, record, seen};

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
    pub fn held_out(&self) -> Option<Accuracy> {
        summary(&self.folds)
    }

    pub fn seen_errors(&self) -> Accuracy {
        Accuracy::of(self.seen.iter().map(|row| row.error_pct))
    }

    /// With a `change` to its record, for what only the caller knows of the data.
    pub fn recording(self, change: impl FnOnce(&mut Calibration)) -> Result<Self> {
        Ok(Self { system: self.system.edit(|it| it.calibration.as_mut().map_or((), change))?, ..self })
    }

    /// The rows that the final fit saw and still misses by far.
    pub fn missed(&self) -> Vec<&Comparison> {
        self.seen.iter().filter(|row| misses::is_far(row)).collect()
    }

    /// The same, in a sentence for each way of running a collective.
    pub fn misses(&self) -> Vec<String> {
        misses::in_words(&self.missed())
    }
}

/// `start` gives the system that a fit starts from, and is shown only the rows that the fit sees.
/// `data` has the files that `rows` came from.
pub fn calibrate(
    start: &dyn Fn(&[&Measurement]) -> Result<System>,
    pool: &Pool,
    rows: &[&Measurement],
    data: &[(String, Data)],
    hold_out: HoldOut,
    options: &Options,
) -> Result<Calibrated> {
    if rows.is_empty() {
        return Err(Error::new("there are no rows to calibrate on"));
    }
    let (splits, progress, options) =
        (hold_out.splits(rows)?, options.progress, &Options { progress: None, ..*options });
    let fit_as = |number: usize, start: &System, rows: &[&Measurement]| {
        let report =
            |share: f64| _ = progress.inspect(|report| report((number as f64 + share) / (splits.len() + 1) as f64));
        fit(start, pool, rows, &Options { progress: Some(&report), ..*options })
    };
    let (mut folds, mut cautions) = (Vec::new(), BTreeSet::new());
    for (label, held) in &splits {
        let pick = |wanted: bool| {
            rows.iter().zip(held).filter(|(_, held)| **held == wanted).map(|(row, _)| *row).collect::<Vec<_>>()
        };
        let (shown, hidden) = (pick(false), pick(true));
        let first = start(&shown)?;
        cautions.extend(caution(&first, pool, &shown, &hidden, data));
        let compared = compare(&fit_as(folds.len(), &first, &shown)?.system, &hidden, options, &|| {});
        folds.push(Fold { held_out: label.clone(), rows: compared.into_iter().collect::<Result<_>>()? });
    }
    if crate::calibrate::repeats::thinned(rows).len() < rows.len() {
        cautions.insert(
            "where a row repeats more than three times, the fit sees its quartiles; the errors count all".into(),
        );
    }
    let last = fit_as(folds.len(), &start(rows)?, rows)?;
    let seen = compare(&last.system, rows, options, &|| {}).into_iter().collect::<Result<Vec<_>>>()?;
    if Accuracy::of(seen.iter().map(|row| row.error_pct)).median_abs_error_pct > HOPELESS_PCT {
        cautions.insert(
            "the fit is far off even on its own rows: check their ranks and nodes, or start from a closer system"
                .into(),
        );
    }
    let record = Calibration {
        data: seen::recorded(data),
        undetermined: last.parameters.iter().filter(|it| !it.determined).map(|it| it.parameter.clone()).collect(),
        pool: pool.data(),
        ..record::of(&last.system, &seen, &folds, summary(&folds), last.record)
    };
    let system = last.system.edit(|spec| {
        spec.calibration = Some(record);
        spec.changes.retain(|key| key.starts_with("training."));
        if rows.iter().any(|row| ran_on_collnet(row)) {
            make_network_sum(spec);
        }
    })?;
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

fn caution(
    start: &System,
    pool: &Pool,
    shown: &[&Measurement],
    hidden: &[&Measurement],
    data: &[(String, Data)],
) -> Vec<String> {
    let fitted = [start]
        .into_iter()
        .chain(&pool.0)
        .any(|earlier| Seen::by(earlier, data) != Seen::No)
        .then(|| "the start was fitted to these measurements, so the held-out error is too low".into());
    let crosses_nodes = |rows: &[&Measurement]| rows.iter().any(|row| row.nodes > start.hosts_per_node());
    let blind = (crosses_nodes(hidden) && !crosses_nodes(shown)).then(|| {
        "the first fit saw no run across nodes, so the held-out error and the intervals are those of a guess".into()
    });
    fitted.into_iter().chain(blind).collect()
}

fn summary(folds: &[Fold]) -> Option<Accuracy> {
    Some(Accuracy::of(folds.iter().flat_map(|fold| &fold.rows).map(|row| row.error_pct))).filter(|it| it.count > 0)
}
