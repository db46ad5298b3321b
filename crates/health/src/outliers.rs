//! Sizes that are out of line with their neighbours.

use collsim_calibrate::start::wire::algbw;
use collsim_units::Bytes;

use crate::finding::duration;
use crate::{Finding, Series, Severity};

const OUT_OF_LINE: f64 = 2.0;
/// Below this, changes of protocol and noise make such steps on healthy machines too.
const MATTERS_FROM: Bytes = Bytes::mib(2);

pub fn find(series: &Series) -> Option<Finding> {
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
            format!("; {} sizes from {} to {} are out of line", slow.len(), first.size, last.size)
        }
        _ => String::new(),
    };
    let time = duration(worst.time);
    let text = format!("{} takes {time}, {factor:.1} times what its neighbours suggest{others}", worst.size);
    let severity = if matters(worst.size) { Severity::Problem } else { Severity::Warning };
    Some(series.finding(severity, "outlier", worst, text).with("factor", factor))
}
