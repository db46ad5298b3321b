//! Sizes that are out of line with their neighbours.

use collsim_base::Bytes;

use crate::assume::wire::{algbw, busbw, is_large};
use crate::health::finding::{duration, rate};
use crate::health::{Finding, Severity, SizeSeries};

const OUT_OF_LINE: f64 = 2.0;
/// Below this, changes of protocol and noise make such steps on healthy machines too.
const MATTERS_FROM: Bytes = Bytes::mib(2);
const DIP_TOLERANCE: f64 = 0.2;
/// From this size for each rank, bandwidth has stopped rising.
const PLATEAU_FROM: Bytes = Bytes::mib(16);

pub fn find(series: &SizeSeries) -> Option<Finding> {
    let rows = &series.rows;
    // A size should take no longer than a larger one, and have no less bandwidth than sizes on both sides of it.
    let mut slowness = vec![0.0; rows.len()];
    let (mut shortest, mut fastest) = (f64::INFINITY, 0.0_f64);
    let best_before = rows.iter().scan(0.0_f64, |best, row| Some(std::mem::replace(best, best.max(algbw(row).gb_s()))));
    for (index, before) in best_before.collect::<Vec<_>>().into_iter().enumerate().rev() {
        let (time, rate) = (rows[index].time.0, algbw(rows[index]).gb_s());
        slowness[index] = (time / shortest).max(before.min(fastest) / rate);
        (shortest, fastest) = (shortest.min(time), fastest.max(rate));
    }
    let slow: Vec<_> = rows.iter().zip(slowness).filter(|&(_, factor)| factor >= OUT_OF_LINE).collect();
    let matters = |size: Bytes| size >= MATTERS_FROM;
    let &(worst, factor) =
        slow.iter().max_by(|a, b| matters(a.0.size).cmp(&matters(b.0.size)).then(a.1.total_cmp(&b.1)))?;
    let others = match slow[..] {
        [(first, _), .., (last, _)] => {
            format!("; {} sizes from {} to {} are out of line", slow.len(), series.size(first), series.size(last))
        }
        _ => String::new(),
    };
    let time = duration(worst.time);
    let text = format!("{} takes {time}, {factor:.1} times what its neighbours suggest{others}", series.size(worst));
    let severity = if matters(worst.size) { Severity::Problem } else { Severity::Warning };
    Some(series.finding(severity, "outlier", worst, text).with("factor", factor))
}

/// The large size that is furthest under the sizes on both sides of it, or under the next where the curve is flat.
pub fn dip(series: &SizeSeries, tolerance: Option<f64>) -> Option<Finding> {
    let (rows, speed) = (&series.rows, |at: usize| algbw(series.rows[at]).gb_s());
    let share = |at: usize| {
        let is_on_plateau = rows[at].size >= (PLATEAU_FROM * rows[at].ranks.into()).max(Bytes::mib(256));
        let (before, after) = (at.checked_sub(1).map(speed).or(is_on_plateau.then(|| speed(at + 1)))?, speed(at + 1));
        (is_large(rows[at]) && speed(at) < before.min(after)).then(|| (rows[at], speed(at) / (before * after).sqrt()))
    };
    let (row, share) = (0..rows.len() - 1).filter_map(share).min_by(|a, b| a.1.total_cmp(&b.1))?;
    (1.0 - share > tolerance.unwrap_or(DIP_TOLERANCE.max(series.scatter()))).then(|| {
        let (size, own) = (series.size(row), rate(busbw(row)));
        let text =
            format!("busbw dips to {own} at {size}, {:.0}% under what its neighbours suggest", 100.0 * (1.0 - share));
        let next =
            "run that size again; if it stays, NCCL changes its algorithm there, and NCCL_ALGO shows which is better";
        series.finding(Severity::Warning, "dip", row, text).with("factor", 1.0 / share).then(next)
    })
}
