//! Inferring what ran. Where the tuner's choice explains some rows badly and a rival explains them well, a shift of the
//! tuner's constants makes it choose that rival, on other node counts too.

use std::collections::{BTreeMap, BTreeSet};

use collsim_base::{Bytes, NcclAlgorithm, Protocol, Result};
use collsim_collectives::Algorithm;
use collsim_collectives::nccl::{Shift, TunerEstimate};
use collsim_machine::System;
use collsim_sim::{Request, estimates, simulate};
use rayon::prelude::*;

use super::descent::{Descent, Hurdle};
use super::guesses::{Guess, suppose_of_nccl};
use super::objective::Objective;
use super::paths::{CriticalPaths, slowdowns};
use crate::calibrate::{RowCall, cases};

/// On a latency or a bandwidth, the mildest first.
const FACTORS: [f64; 10] = [0.85, 1.2, 0.7, 1.4, 0.5, 2.0, 0.35, 3.0, 0.2, 5.0];
pub(super) const MOST_SHIFTS: usize = 4;
/// A run of sizes, and not one odd row.
pub(super) const BAR: Hurdle = Hurdle { rows: 2, gain: 30.0, share: 0.3 };
/// The error in log time from which a row asks for another explanation.
const WRONG: f64 = 0.1;
/// Shifts for which the parameters are fitted anew.
const REFITTED: usize = 6;

/// A row's number, and what it would run.
type Switch = (usize, NcclAlgorithm, Protocol);

/// The one further shift that promises most, if any does.
pub(super) fn shift(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let cases = cases(system, fit.rows.iter().map(|row| row.measurement)).into_iter().collect::<Result<Vec<_>>>()?;
    let rivals = cases.iter().map(|case| estimates(&case.system, &case.request)).collect::<Result<Vec<_>>>()?;
    let known = &system.nccl().tuner.shifts;
    let (now, errors) = (fit.judgement(), fit.errors().collect::<Vec<_>>());
    let mut candidates = candidates(&rivals, known);
    // Most of the rows that change must be wrong now.
    let is_wrong = |&&(row, ..): &&Switch| errors[row].abs() > WRONG;
    candidates
        .retain(|switches, _| switches.iter().filter(is_wrong).count() >= BAR.rows.max(switches.len().div_ceil(2)));

    let unseen = unseen_rivals(&cases)?;
    candidates.retain(|_, &mut shift| switches(&unseen, known, shift).is_empty());

    let run = |&switch @ (row, algorithm, protocol): &Switch| {
        let (algorithm, protocol) = (Algorithm::Nccl(Some(algorithm)), Some(protocol));
        Ok((
            switch,
            simulate(&cases[row].system, &Request { algorithm, protocol, ..cases[row].request.clone() }, &fit.options)?,
        ))
    };
    let needed: BTreeSet<_> = candidates.keys().flatten().collect();
    let (mut other, mut paths) = (fit.clone(), BTreeMap::<_, CriticalPaths>::new());
    for (switch, simulation) in needed.into_par_iter().map(run).collect::<Result<Vec<_>>>()? {
        let path = other.path_of(&simulation);
        paths.entry(switch).or_default().add(path, &slowdowns(&other.parameters, &other.at));
    }

    let supposing = |switches: &[Switch]| {
        let mut objective = Objective { loss: now.loss, ..other.objective() };
        switches.iter().for_each(|switch| objective.rows[switch.0].1 = &paths[switch]);
        objective
    };
    let mut ranked: Vec<_> = candidates.iter().map(|(it, shift)| (supposing(it).value(&other.at), it, shift)).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let refitted = ranked.into_par_iter().take(REFITTED).map(|(_, switches, shift)| {
        let objective = supposing(switches);
        let at = objective.minimum(&other.at, 0);
        let after: Vec<_> = objective.errors(&at, 0.0).map(|error| error.value).collect();
        let harms = switches.iter().any(|&(row, ..)| is_harm(errors[row], after[row]));
        (!harms).then(|| (objective.value(&at), switches, *shift))
    });
    let best = refitted.flatten().min_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 < now.value(&fit.at));
    Ok(best.map(|(_, switches, shift)| guess(fit, shift, switches)).into_iter().collect())
}

/// The loss cares little how wrong an outlier is, so it would trade one for a few good rows. Only a spike, which was far
/// slower than predicted anyway, may get worse.
fn is_harm(before: f64, after: f64) -> bool {
    after.abs() > before.abs() + 0.25 && before.max(after) > -0.5
}

/// For each way in which a shift can change what the rows run, the mildest that does.
fn candidates(rivals: &[Vec<TunerEstimate>], known: &[Shift]) -> BTreeMap<Vec<Switch>, Shift> {
    let mut pairs: Vec<Shift> = Vec::new();
    for pair in rivals.iter().flatten().map(TunerEstimate::unshifted) {
        pairs.extend((!pairs.contains(&pair)).then_some(pair));
    }
    let mut candidates = BTreeMap::new();
    for (factor, pair) in FACTORS.into_iter().flat_map(|factor| pairs.iter().map(move |&pair| (factor, pair))) {
        for shift in [Shift { latency: factor, ..pair }, Shift { bandwidth: factor, ..pair }] {
            candidates.entry(switches(rivals, known, shift)).or_insert(shift);
        }
    }
    candidates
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

fn guess(fit: &Descent, shift: Shift, switches: &[Switch]) -> Guess {
    let ran: BTreeSet<_> = switches.iter().map(|(_, algorithm, protocol)| format!("{algorithm} {protocol}")).collect();
    let (what, factor) = if shift.latency == 1.0 { ("bandwidth", shift.bandwidth) } else { ("latency", shift.latency) };
    let sentence = format!(
        "{} rows ran {}, as if the tuner took the {what} of {} {} {} to be {factor} times its table's",
        switches.len(),
        Vec::from_iter(ran).join(" or "),
        shift.algorithm,
        shift.protocol,
        if shift.across_nodes { "across nodes" } else { "on one node" },
    );
    suppose_of_nccl(fit, sentence, |nccl| nccl.tuner.shifts.push(shift))
}
