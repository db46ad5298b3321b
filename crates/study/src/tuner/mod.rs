//! A study's winners as a file for NCCL's example tuner plugin.
//!
//! No row can leave a call to NCCL: the plugin runs it on one channel if no row matches, or if its row says -1 channels.
//! So every row says 0, which leaves the count to NCCL, and rows of NCCL's own choices cover what the study left out.

mod group;
mod pick;

use std::collections::{BTreeMap, BTreeSet};

use collsim_base::{Bytes, Collective, NcclAlgorithm, Protocol, Result, printable};
use collsim_machine::System;
use group::{Range, TunerChoice, TunerGroup};
use indexmap::{IndexMap, IndexSet};
use pick::{Pick, chosen, verdict};
use rayon::prelude::*;

use crate::axis::column;
use crate::contest::{Case, Contest};
use crate::outcome::StudyRow;
use crate::{Results, StudySummary};

const COLLECTIVES: [Collective; 5] = [
    Collective::AllReduce,
    Collective::AllGather,
    Collective::ReduceScatter,
    Collective::Broadcast,
    Collective::Reduce,
];
/// The sizes of the communicators that get rows of their own, beside those that divide a swept one. The plugin reads
/// through the rows at every call, so not all can.
const USUAL_NODES: [u32; 16] = [1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32, 48, 64, 128, 256];
const MOST_TOLD: usize = 3;
const MOST_FILES: usize = 32;
/// The plugin reads lines of up to 255 bytes, and a character takes up to four.
const LONGEST_NAME: usize = 60;
/// The first NCCL that can load a build of the plugin which works.
const FIRST_VERSION: &str = "2.28.0";
const HEADER: &str = "\
# Load with NCCL_TUNER_PLUGIN=libnccl-tuner-example.so NCCL_TUNER_CONFIG_FILE=<this file>.
# Build the plugin from NCCL 2.30.3 or later, since earlier ones crash when a row matches. It needs NCCL 2.28 or later.
# The first row that matches a call counts.
# collective_type,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks,numPipeOps,regBuff
";

/// One file for each machine, since a row can tell only collectives, sizes and node counts apart.
pub fn add_files(results: &Results, summary: &mut StudySummary) -> Result<()> {
    let mut machine_axes = results.varied();
    machine_axes
        .retain(|axis| ![column::ALGORITHM, column::PROTOCOL, column::COLLECTIVE, column::NODES].contains(axis));
    let mut machines: IndexMap<String, Vec<&StudyRow>> = IndexMap::new();
    // The rows of a file are for whole systems.
    let is_whole = |it: &StudyRow| results.study.point(it.point).is_whole_and_sound();
    for outcome in results.outcomes.iter().filter(|outcome| is_tunable(outcome) && is_whole(outcome)) {
        machines.entry(outcome.name(&machine_axes)).or_default().push(outcome);
    }
    for (index, (machine, outcomes)) in machines.iter().take(MOST_FILES).enumerate() {
        let name: String =
            if machines.len() == 1 { "nccl_tuner.conf".into() } else { format!("nccl_tuner-{}.conf", index + 1) };
        let about = [&results.study.title, machine].into_iter().filter(|text| !text.is_empty());
        let about = about.map(|text| format!("# {}\n", printable(text).chars().take(LONGEST_NAME).collect::<String>()));
        let (rows, notes) = rows(results, outcomes, &name)?;
        summary.notes.extend(notes.into_iter().filter(|_| index < MOST_TOLD));
        summary.files.push((name.into(), (about.collect::<String>() + HEADER + &rows).into()));
    }
    if machines.is_empty() {
        summary.notes.push("there is no tuner file, since no row ran an algorithm of NCCL's on a whole system".into());
    }
    if machines.len() > MOST_FILES {
        summary.notes.push(format!("tuner files cover the first {MOST_FILES} of {} machines", machines.len()));
    }
    Ok(())
}

/// Whether a file that starts with `head` is one of these.
pub fn is_own(head: &[u8]) -> bool {
    HEADER.lines().next().is_some_and(|first| String::from_utf8_lossy(head).lines().take(3).any(|line| line == first))
}

fn is_tunable(outcome: &StudyRow) -> bool {
    chosen(outcome).is_some()
        && COLLECTIVES.iter().any(|collective| outcome.text(column::COLLECTIVE) == Some(collective.name()))
}

/// The rows of `file`, and notes on them.
fn rows(results: &Results, outcomes: &[&StudyRow], file: &str) -> Result<(String, Vec<String>)> {
    let rivals = vec!["algorithm", column::PROTOCOL];
    let contest = Contest::new(outcomes.iter().copied(), rivals, vec![column::NODES, column::COLLECTIVE]);
    let jobs = Vec::from_iter(contest.cases.chunk_by(|a, b| a.sample().number("ranks") == b.sample().number("ranks")));
    let system_of = |cases: &&[Case]| results.study.point(cases[0].sample().point).system();
    let systems = jobs.iter().map(system_of).collect::<Result<Vec<_>>>()?;
    let groups = systems.iter().map(TunerGroup::whole).collect::<Result<Vec<_>>>()?;
    let Some(first) = systems.first() else { return Ok(Default::default()) };
    let (mut text, mut all_picks, mut disabled) =
        (String::from("# The study's winners.\n"), Vec::new(), IndexSet::new());
    for ((cases, system), group) in jobs.iter().zip(&systems).zip(&groups) {
        for collective in COLLECTIVES {
            let swept = cases.iter().find(|case| case.sample().text(column::COLLECTIVE) == Some(collective.name()));
            let (heats, enabled) = (swept.map_or(&[][..], |case| &case.heats), group.enabled(collective));
            let winners = heats.iter().filter_map(|heat| chosen(heat.winner().outcome));
            disabled.extend(winners.filter(|pair| !enabled.contains(pair)).map(|pair| format!("`{pair}`")));
            let picks: Vec<_> = heats.par_iter().filter_map(|it| Pick::new(results, system, it, &enabled)).collect();
            let mut choices: BTreeMap<_, _> = picks.iter().map(|pick| (pick.size, pick.choice)).collect();
            choices.par_extend(picks.par_windows(2).flat_map_iter(|it| it[0].up_to(&it[1], system, &results.options)));
            text += &rows_of(collective, Some(group), &ranges(&choices));
            all_picks.extend(picks);
        }
    }
    text += "# What NCCL is predicted to choose by itself.\n";
    text += &own_choices(first, &groups)?;
    text += "# Any other call, which the plugin would otherwise run on one channel. The first enabled pair counts.\n";
    for collective in COLLECTIVES {
        let largest = groups.iter().max_by_key(|group| group.ranks);
        let mut ranges = largest.map(|group| group.plain_choices(collective)).unwrap_or_default();
        ranges.extend(last_resorts(&groups, collective).into_iter().map(|pair| (0, u64::MAX, pair)));
        text += &rows_of(collective, None, &ranges);
    }
    let disabled = (!disabled.is_empty()).then(|| {
        format!("{file} passes over winners where NCCL has them disabled: {}", Vec::from_iter(disabled).join(", "))
    });
    let notes = [verdict(file, &all_picks), disabled, too_old(first, file)?];
    Ok((text, notes.into_iter().flatten().collect()))
}

fn too_old(system: &System, file: &str) -> Result<Option<String>> {
    let version = system.nccl().version;
    Ok((version < FIRST_VERSION.parse()?).then(|| {
        format!("NCCL {version} cannot load {file}, whose rows follow its tuner; set nccl.version to 2.28 or later")
    }))
}

/// The rows of the `swept` communicators, and of the others that jobs on such a `system` are likely to have.
fn own_choices(system: &System, swept: &[TunerGroup]) -> Result<String> {
    let rows = |group: &TunerGroup| COLLECTIVES.map(|it| rows_of(it, Some(group), &group.own_choices(it))).concat();
    let parts = swept.iter().flat_map(|group| (1..=group.nodes).filter(|&nodes| group.nodes.is_multiple_of(nodes)));
    let gpus = |system: &System| system.fabric().tiers()[0].members;
    let mut text: String = swept.iter().map(rows).collect();
    for nodes in BTreeSet::from_iter(parts.chain(USUAL_NODES)) {
        // A system without a network, or with a fixed one, has no such jobs.
        let grown = system.clone().holding(nodes.saturating_mul(gpus(system)));
        let Some(system) = grown.ok().filter(|it| gpus(it) == gpus(system)) else { continue };
        let is_new = |group: &&TunerGroup| swept.iter().all(|it| (it.nodes, it.ranks) != (group.nodes, group.ranks));
        text.extend(TunerGroup::across(nodes, &system)?.iter().filter(is_new).map(rows));
    }
    Ok(text)
}

/// Without a `group`, they match any.
fn rows_of(collective: Collective, group: Option<&TunerGroup>, ranges: &[Range]) -> String {
    let name = collective.name().replace('_', "");
    let group = group.map_or("-1,-1".into(), |TunerGroup { nodes, ranks, .. }| format!("{nodes},{ranks}"));
    ranges.iter().map(|(least, most, pair)| format!("{name},{least},{most},{pair},0,{group},-1,-1\n")).collect()
}

/// Several, so that one is left if the job sets `NCCL_ALGO` or `NCCL_PROTO`. Those that need no special hardware lead.
fn last_resorts(groups: &[TunerGroup], collective: Collective) -> Vec<TunerChoice> {
    let enabled = Vec::from_iter(groups.iter().map(|group| group.enabled(collective)));
    let mut pairs = enabled.first().cloned().unwrap_or_default();
    pairs.retain(|pair| enabled.iter().all(|it| it.contains(pair)));
    pairs.sort_by_key(|it| (!it.is_plain(), it.1 != Protocol::Simple, it.0 != NcclAlgorithm::Ring));
    pairs
}

/// From the least size to the greatest. The choice changes at the geometric mean of two neighbours.
fn ranges(choices: &BTreeMap<Bytes, TunerChoice>) -> Vec<Range> {
    let mut least = choices.keys().next().map_or(0, |size| size.0);
    let (mut ranges, mut choices) = (Vec::new(), choices.iter().peekable());
    while let Some((size, choice)) = choices.next() {
        let most = match choices.peek() {
            Some((_, next)) if *next == choice => continue,
            Some((next, _)) => (u128::from(size.0) * u128::from(next.0)).isqrt() as u64,
            None => size.0,
        };
        ranges.push((least, most, *choice));
        least = most.saturating_add(1);
    }
    ranges
}
