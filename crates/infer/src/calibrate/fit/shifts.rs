//! What else may have run. Where the tuner's choice explains some rows badly, a shift of its constants makes it choose a
//! rival, on other node counts too.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use collsim_base::{Bytes, NcclAlgorithm, Protocol, Result};
use collsim_collectives::Algorithm;
use collsim_collectives::nccl::{Shift, TunerEstimate};
use collsim_sim::{Request, estimates};

use crate::calibrate::RowCall;

/// On a latency or a bandwidth, the mildest first.
const FACTORS: [f64; 10] = [0.85, 1.2, 0.7, 1.4, 0.5, 2.0, 0.35, 3.0, 0.2, 5.0];
/// The error in log time from which a row asks for another explanation.
const WRONG: f64 = 0.1;
/// That are tried at a time.
const MOST: usize = 24;

/// A row's number, and what it would run.
type Switch = (usize, NcclAlgorithm, Protocol);

/// The mildest for each way of changing what the `cases` run, if that changes mostly those with large `errors`.
pub(super) fn promising(cases: &[RowCall], errors: &[f64]) -> Result<Vec<Shift>> {
    let Some(known) = cases.first().map(|case| &case.system.nccl().tuner.shifts) else { return Ok(Vec::new()) };
    let rivals = cases.iter().map(|case| estimates(&case.system, &case.request)).collect::<Result<Vec<_>>>()?;
    let (unseen, mut pairs, mut shifts) = (unseen_rivals(cases)?, Vec::<Shift>::new(), BTreeMap::new());
    for pair in rivals.iter().flatten().map(TunerEstimate::unshifted) {
        pairs.extend((!pairs.contains(&pair)).then_some(pair));
    }
    for (factor, pair) in FACTORS.into_iter().flat_map(|factor| pairs.iter().map(move |&pair| (factor, pair))) {
        for shift in [Shift { latency: factor, ..pair }, Shift { bandwidth: factor, ..pair }] {
            shifts.entry(switches(&rivals, known, shift)).or_insert(shift);
        }
    }
    let wrong = |switches: &[Switch]| switches.iter().filter(|it| errors[it.0].abs() > WRONG).count();
    // A run of sizes, and not one odd row.
    shifts.retain(|rows, &mut shift| {
        wrong(rows) >= rows.len().div_ceil(2).max(2) && switches(&unseen, known, shift).is_empty()
    });
    let mut shifts = Vec::from_iter(shifts);
    shifts.sort_by_key(|(rows, _)| Reverse(2 * wrong(rows) as i64 - rows.len() as i64));
    Ok(shifts.into_iter().take(MOST).map(|(_, shift)| shift).collect())
}

fn switches(rivals: &[Vec<TunerEstimate>], known: &[Shift], shift: Shift) -> Vec<Switch> {
    let shifted = [known, &[shift]].concat();
    let switch = |(row, rivals): (usize, &Vec<TunerEstimate>)| {
        let new =
            TunerEstimate::best(rivals, &shifted).filter(|&new| Some(new) != TunerEstimate::best(rivals, known))?;
        Some((row, new.algorithm, new.protocol))
    };
    rivals.iter().enumerate().filter_map(switch).collect()
}

/// Of calls far smaller or larger than any row of their shape. The data cannot say what those run, so no shift may
/// change it.
fn unseen_rivals(cases: &[RowCall]) -> Result<Vec<Vec<TunerEstimate>>> {
    let mut shapes = BTreeMap::<_, (&RowCall, Bytes, Bytes)>::new();
    for case @ RowCall { system, request } in cases.iter().filter(|it| it.request.algorithm == Algorithm::Nccl(None)) {
        let shape = (request.collective, system.fabric().ranks(), system.hosts());
        let (_, least, most) = shapes.entry(shape).or_insert((case, request.size, request.size));
        (*least, *most) = (request.size.min(*least), request.size.max(*most));
    }
    let beyond = shapes.into_values().flat_map(|(case, least, most)| {
        let sizes =
            (3..36).step_by(2).map(|power| Bytes(1 << power)).filter(move |&it| it * 4 < least || it > most * 4);
        sizes.map(move |size| estimates(&case.system, &Request { size, ..case.request.clone() }))
    });
    beyond.collect()
}
