//! Measured against simulated bandwidth at the large sizes.

use std::collections::HashMap;

use collsim_base::{Bytes, Collective, Error, Fidelity, OptionName, Result, counted};
use collsim_machine::{System, Topology};
use collsim_measure::Measurement;
use rayon::prelude::*;

use crate::assume::{Generation, Grade, wire};
use crate::health::expected::{ExpectedMachine, Machines};
use crate::health::finding::rate;
use crate::health::{Evidence, Finding, Severity, SizeSeries, Standard, busbw, causes, device};

/// The share of the expected bandwidth that may be missing: of a system that the user gave; of a guess; and of a guess
/// where the model is least sure, or wherever latency still counts.
const TOLERANCES: [f64; 3] = [0.3, 0.5, 0.6];
/// Smaller sizes measure only latency, which varies with the software.
const TESTS_LINKS_FROM: Bytes = Bytes::mib(1);
const MATTERS_FROM: Bytes = Bytes::mib(2);
/// Between these shares the most usual machine will do.
const NEAR: [f64; 2] = [0.85, 1.3];
/// A machine does not explain so many times its bandwidth.
const TOO_FAST: f64 = 2.0;

/// For each of `all`. Like runs share their simulations.
pub fn find(all: &[SizeSeries], standard: &Standard) -> Vec<Vec<Finding>> {
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for (index, series) in all.iter().enumerate() {
        let (run, row) = (series.run, series.best());
        let shown = (run.nccl_version.map(|it| [it.major, it.minor, it.patch]), run.startup.nics.values().max());
        alike.entry((series.setup, row.size, row.method, shown)).or_default().push(index);
    }
    let of_alike = |(_, indices): (_, Vec<usize>)| {
        let machines = Machines::new(all[indices[0]].run, all[indices[0]].best(), standard);
        let judged = |series| machines.as_ref().map_err(Error::clone).and_then(|it| judge(series, it, standard));
        let findings = |series| judged(series).unwrap_or_else(|error| vec![not_judged(series, &error)]);
        Vec::from_iter(indices.into_iter().map(|index| (index, findings(&all[index]))))
    };
    let mut found: Vec<_> = alike.into_par_iter().flat_map_iter(of_alike).collect();
    found.sort_by_key(|(index, _)| *index);
    found.into_iter().map(|(_, findings)| findings).collect()
}

fn not_judged(series: &SizeSeries, error: &Error) -> Finding {
    let (row, hint) = (series.best(), error.hint().map(|hint| format!(" ({hint})")).unwrap_or_default());
    let text = format!("busbw is {}, and is not judged: {}{hint}", rate(wire::busbw(row)), error.message());
    series.finding(Severity::Warning, "not_judged", row, text).showing(evidence(series, false))
}

fn evidence(series: &SizeSeries, vouches: bool) -> Evidence {
    match series.best().size >= TESTS_LINKS_FROM && !series.run.is_simulated {
        false => Evidence::Nothing,
        true if vouches && series.run.jobs_apart.is_none() => Evidence::Works,
        true => Evidence::Doubtful,
    }
}

/// A row against the machine that it is shown beside.
struct Ruling<'a> {
    machine: &'a ExpectedMachine,
    severity: Severity,
    /// Whether it shows that the machine works.
    vouches: bool,
    basis: String,
}

fn judge(series: &SizeSeries, machines: &Machines, standard: &Standard) -> Result<Vec<Finding>> {
    let (run, row, first) = (series.run, series.best(), machines.first()?);
    let Ruling { machine, severity, vouches, basis } = match standard.system {
        Some(_) => against_given(series, first, standard),
        None => against_usual(series, first, machines, standard),
    };
    let (measured, share) = (wire::busbw(row), machine.share(row));
    let expected = measured.scaled(1.0 / share);
    let ceiling = busbw::of_ring(row, &machine.system).filter(|_| standard.system.is_some());
    let text = format!(
        "busbw at {} is {}, {:.0}% of the {} {} {basis}{}{}",
        series.size(row),
        rate(measured),
        100.0 * share,
        rate(expected),
        if machine.fidelity == Fidelity::Estimated { "estimated for" } else { "expected of" },
        ceiling.as_ref().map(|(words, _)| format!("; {words}")).unwrap_or_default(),
        if wire::is_large(row) { "" } else { "; latency still counts at this size, so measure larger sizes too" }
    );
    let explained = busbw::find(series, row, &machine.system, standard.system.is_none());
    let is_faster = explained.as_ref().is_some_and(|it| it.severity == Severity::Warning);
    let has_other_gpu = standard.system.is_some_and(|system| device::find("", run, system).is_some());
    let shown =
        if is_faster && !has_other_gpu { Evidence::Nothing } else { evidence(series, vouches && !has_other_gpu) };
    let mut finding = series.finding(severity, "bandwidth", row, text).showing(shown);
    finding = finding.with("measured_gb_s", measured.gb_s()).with("expected_gb_s", expected.gb_s());
    finding = ceiling.into_iter().fold(finding, |it, (_, most)| it.with("ring_limit_gb_s", most.gb_s()));
    if severity < Severity::Note && share < TOO_FAST && wire::is_large(row) {
        finding.next = causes::of_shortfall(run, row, &first.system, first.share(row));
    }
    Ok([finding].into_iter().chain(explained).collect())
}

fn against_given<'a>(series: &SizeSeries, machine: &'a ExpectedMachine, standard: &Standard) -> Ruling<'a> {
    let row = series.best();
    // What sound networks give an all-to-all varies widely.
    let is_unsure = !wire::is_large(row) || (machine.replaces_fit && row.collective == Collective::AllToAll);
    let usual = TOLERANCES[if is_unsure { 2 } else { 0 }];
    let tolerance = standard.tolerances.bandwidth.unwrap_or(usual.max(series.scatter()));
    let severity = match 1.0 - machine.share(row) {
        missing if missing > tolerance && row.size >= MATTERS_FROM => Severity::Problem,
        missing if missing > tolerance / 2.0 => Severity::Warning,
        _ => Severity::Note,
    };
    // Noise may excuse a shortfall, but does not show that the links work.
    let vouches = 1.0 - machine.share(row) <= standard.tolerances.bandwidth.unwrap_or(usual);
    let basis = match machine.system.name() {
        name if machine.replaces_fit => {
            let is_fitted = standard.system.is_some_and(|system| system.spec().calibration.is_some());
            let slower = if is_fitted { "calibration" } else { "default costs" };
            format!("{name}'s hardware when it is sound, which is faster than its {slower}")
        }
        name => name.into(),
    };
    Ruling { machine, severity, vouches, basis }
}

/// A shortfall against a guess is a problem only if no machine with that GPU would show it.
fn against_usual<'a>(
    series: &SizeSeries,
    first: &'a ExpectedMachine,
    machines: &'a Machines,
    standard: &Standard,
) -> Ruling<'a> {
    let (run, row, is_large) = (series.run, series.best(), wire::is_large(series.best()));
    let is_unsure = !is_large || row.collective.is_point_to_point();
    let [explains, excuses] = [if is_unsure { 2 } else { 0 }, if is_unsure { 2 } else { 1 }]
        .map(|kind| 1.0 - standard.tolerances.bandwidth.unwrap_or(TOLERANCES[kind].max(series.scatter())));
    let is_known = run.gpu.as_ref().is_some_and(|gpu| Generation::of_device(gpu, standard.catalog).is_some());
    let has_links = first.system.nccl().nvlink;
    let is_on_sockets = !run.startup.on_sockets.is_empty() && row.nodes > 1;
    let possible = || machines.for_row(row).filter(|it| !(is_on_sockets && has_links && it.grade == Grade::Makeshift));
    let distance = |it: &ExpectedMachine| (it.grade, it.share(row).ln().abs());
    let nearest = match (NEAR[0]..=NEAR[1]).contains(&first.share(row)) {
        true => Some(first),
        false => (possible().filter(|it| it.share(row) >= explains))
            .min_by(|a, b| distance(a).partial_cmp(&distance(b)).unwrap_or(std::cmp::Ordering::Equal)),
    };
    let typical = |machine: &ExpectedMachine| format!("a typical machine ({})", in_words(&machine.system, row));
    let unsure = |what: &str| format!("{what} a guess, and {} gives a firm verdict", OptionName::System);
    let guess = match (&run.gpu, row.nodes > first.system.hosts_per_node()) {
        _ if is_on_sockets => "but it ran over sockets".into(),
        (None, _) => unsure("the data names no GPU, so all of it is"),
        (_, false) => unsure("its links are"),
        _ => unsure("the NICs are"),
    };
    let is_too_fast = |machine: &ExpectedMachine| machine.share(row) > TOO_FAST;
    let (machine, severity, vouches, remark) = match nearest {
        Some(it) if is_large && is_too_fast(it) && machines.for_row(row).all(is_too_fast) => {
            let remark =
                format!("; so this is another machine, which {} and {} can name", OptionName::Gpu, OptionName::Domain);
            (it, Severity::Warning, false, remark)
        }
        Some(it) if it.grade == Grade::Usual => (it, Severity::Note, true, String::new()),
        Some(it) => {
            let remark = format!("; a lesser machine ({}) would explain it", in_words(&it.system, row));
            let severity = if run.gpu.is_some() { Severity::Warning } else { Severity::Note };
            (first, severity, it.grade == Grade::Lesser || !is_large, remark)
        }
        None => {
            let is_beyond_doubt = is_known && is_large && possible().all(|it| it.share(row) < excuses);
            let severity = if is_beyond_doubt { Severity::Problem } else { Severity::Warning };
            (first, severity, false, "; no usual machine with that GPU is as slow".into())
        }
    };
    let remark = if is_on_sockets { String::new() } else { remark };
    Ruling { machine, severity, vouches, basis: format!("{}{remark}; {guess}", typical(machine)) }
}

fn in_words(system: &System, row: &Measurement) -> String {
    let (node, has_links) = (&system.fabric().tiers()[0], system.nccl().nvlink);
    let links = match node.level.topology {
        _ if !has_links => "on PCIe",
        Topology::Switch => "on a switch",
        _ => "linked in pairs",
    };
    let links = if node.members > 1 { format!(" {links} at {}", node.level.bandwidth.least()) } else { String::new() };
    let nics = busbw::nics(system)
        .filter(|_| row.nodes > system.hosts_per_node())
        .map(|(words, _)| format!(", with NICs of {words}"));
    format!("nodes of {}{links}{}", counted(node.members, "GPU"), nics.unwrap_or_default())
}
