//! A study's winners as a file for NCCL's example tuner plugin.
//!
//! The plugin runs a call on one channel if its row says -1 channels, and also if no row matches it. So every row
//! says 0, which leaves the count to NCCL, and the rows cover every call.

mod pick;

use std::collections::BTreeMap;

use collsim_sim::{Algorithm, Options, Request};
use collsim_system::System;
use collsim_terms::{Collective, Result, printable};
use collsim_units::Bytes;
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::axis::column;
use crate::contest::Contest;
use crate::outcome::Outcome;
use crate::{Results, Summary};
use pick::{Pick, choice_for, verdict};

const COLLECTIVES: [Collective; 5] = [
    Collective::AllReduce,
    Collective::AllGather,
    Collective::ReduceScatter,
    Collective::Broadcast,
    Collective::Reduce,
];
const MOST_TOLD: usize = 3;
const MOST_FILES: usize = 32;
/// The plugin reads lines of up to 255 bytes, and a character takes up to four.
const LONGEST_NAME: usize = 60;
const HEADER: &str = "\
# Load with NCCL_TUNER_PLUGIN=libnccl-tuner-example.so NCCL_TUNER_CONFIG_FILE=<this file>.
# Where the study found nothing faster, a row keeps what NCCL is predicted to choose by itself.
# collective_type,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks,numPipeOps,regBuff
";

/// One file for each machine, since a row can tell only collectives, sizes and node counts apart.
pub fn add_files(results: &Results, summary: &mut Summary) -> Result<()> {
    let mut machine_axes = results.varied();
    machine_axes
        .retain(|axis| ![column::ALGORITHM, column::PROTOCOL, column::COLLECTIVE, column::NODES].contains(axis));
    let mut machines: IndexMap<String, Vec<&Outcome>> = IndexMap::new();
    // The rows of a file are for whole systems.
    let is_whole = |it: &Outcome| results.study.point(it.point).is_whole_and_sound();
    for outcome in results.outcomes.iter().filter(|outcome| is_tunable(outcome) && is_whole(outcome)) {
        machines.entry(outcome.name(&machine_axes)).or_default().push(outcome);
    }
    for (index, (machine, outcomes)) in machines.iter().take(MOST_FILES).enumerate() {
        let name: String =
            if machines.len() == 1 { "nccl_tuner.conf".into() } else { format!("nccl_tuner-{}.conf", index + 1) };
        let about = [&results.study.title, machine].into_iter().filter(|text| !text.is_empty());
        let about = about.map(|text| format!("# {}\n", printable(text).chars().take(LONGEST_NAME).collect::<String>()));
        let (rows, picks) = rows(results, outcomes)?;
        summary.notes.extend(verdict(&name, &picks).filter(|_| index < MOST_TOLD));
        summary.files.push((name.into(), (about.collect::<String>() + HEADER + &rows).into()));
    }
    if machines.len() > MOST_FILES {
        summary.notes.push(format!("tuner files cover the first {MOST_FILES} of {} machines", machines.len()));
    }
    Ok(())
}

fn is_tunable(outcome: &Outcome) -> bool {
    outcome.text("algorithm").is_some_and(|name| name.starts_with("nccl-"))
        && COLLECTIVES.iter().any(|collective| outcome.text(column::COLLECTIVE) == Some(collective.name()))
}

fn rows<'a>(results: &Results, outcomes: &[&'a Outcome]) -> Result<(String, Vec<Pick<'a>>)> {
    let rivals = vec!["algorithm", column::PROTOCOL];
    let contest = Contest::new(outcomes.iter().copied(), rivals, vec![column::NODES, column::COLLECTIVE]);
    let (mut text, mut all_picks) = (String::new(), Vec::new());
    for cases in contest.cases.chunk_by(|a, b| a.sample().number("ranks") == b.sample().number("ranks")) {
        let system = results.study.point(cases[0].sample().point).system()?;
        let (ranks, per_node) = (system.fabric().ranks(), system.fabric().tiers()[0].members);
        for collective in COLLECTIVES {
            let swept = cases.iter().find(|case| case.sample().text(column::COLLECTIVE) == Some(collective.name()));
            let heats = swept.map_or(&[][..], |case| &case.heats);
            let picks: Vec<_> = heats.par_iter().filter_map(|heat| Pick::new(results, &system, heat)).collect();
            for (least, most, choice) in ranges(&choices(&system, collective, &picks, &results.options)) {
                text +=
                    &format!("{},{least},{most},{choice},0,{},{ranks},-1,-1\n", spelled(collective), ranks / per_node);
            }
            all_picks.extend(picks);
        }
    }
    text += "# Any other communicator, which the plugin would otherwise run on one channel.\n";
    text.extend(COLLECTIVES.map(|it| format!("{},0,{},ring,simple,0,-1,-1,-1,-1\n", spelled(it), u64::MAX)));
    Ok((text, all_picks))
}

fn spelled(collective: Collective) -> String {
    collective.name().replace('_', "")
}

/// The picks, what is best between them and, at doubling sizes below and above them, NCCL's own choices.
fn choices(system: &System, collective: Collective, picks: &[Pick], options: &Options) -> BTreeMap<Bytes, String> {
    let mut choices: BTreeMap<_, _> = picks.iter().map(|pick| (pick.size, pick.choice.clone())).collect();
    choices.par_extend(picks.par_windows(2).flat_map_iter(|pair| pair[0].up_to(&pair[1], system, options)));
    let own = |size: Bytes| {
        let request = Request::new(system, collective, size, Some(Algorithm::Nccl(None))).ok()?;
        Some((size, choice_for(system, &request)?))
    };
    let is_swept = |size: &Bytes| choices.range(..=size).next().is_some() && choices.range(size..).next().is_some();
    let others: Vec<_> =
        (3..=34).map(|power| Bytes(1 << power)).filter(|size| !is_swept(size)).filter_map(own).collect();
    choices.extend(others);
    choices
}

/// Inclusive ranges that cover all sizes. The choice changes at the geometric mean of two neighbours.
fn ranges(choices: &BTreeMap<Bytes, String>) -> Vec<(u64, u64, &str)> {
    let (mut ranges, mut least, mut choices) = (Vec::new(), 0, choices.iter().peekable());
    while let Some((size, choice)) = choices.next() {
        let most = match choices.peek() {
            Some((_, next)) if *next == choice => continue,
            Some((next, _)) => (u128::from(size.0) * u128::from(next.0)).isqrt() as u64,
            None => u64::MAX,
        };
        ranges.push((least, most, choice.as_str()));
        least = most.saturating_add(1);
    }
    ranges
}
