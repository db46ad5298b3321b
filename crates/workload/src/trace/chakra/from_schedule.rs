//! A schedule as Chakra's sends and receives, the form in which ASTRA-sim takes a custom collective.

use collsim_base::{Error, Rank, Result};
use collsim_collectives::schedule::{Lane, Schedule, Step};
use rustc_hash::FxHashMap;

use super::proto::{COMPUTE, RECEIVE, SEND};
use super::write::{Files, Nodes, admit, message};
use crate::trace::Proceed;

pub fn of_schedule(schedule: &Schedule, proceed: Proceed) -> Result<Files> {
    if !schedule.switches.is_empty() {
        return Err(Error::new("Chakra has no nodes for switches that reduce").with_hint("choose another algorithm"));
    }
    let (mut files, mut count) = (Files::new(), 0u64);
    for rank in 0..schedule.call.ranks {
        let lanes = schedule.lanes(rank);
        let moves = lanes
            .iter()
            .flat_map(Lane::counted_steps)
            .filter(|(step, _)| matches!(step, Step::Start { .. } | Step::Receive { .. }));
        count = moves.map(|(_, runs)| runs).fold(count, u64::saturating_add);
        admit(count).and_then(|()| proceed())?;
        files.push(nodes(schedule, rank, &lanes).file(rank));
    }
    Ok(files)
}

fn nodes(schedule: &Schedule, rank: Rank, lanes: &[Lane]) -> Nodes {
    // By channel: the nodes at which one lane signals to another, and at which that waits.
    let (mut nodes, mut signals) = (Nodes::default(), FxHashMap::<u32, [Vec<u64>; 2]>::default());
    for (lane, stream) in lanes.iter().zip(0..) {
        let (mut last, mut started) = (Vec::new(), Vec::new());
        for (step, _) in lane.unrolled() {
            match step {
                Step::Start { to: peer, .. } | Step::Receive { from: peer, .. } if peer.rank == rank => {
                    last = vec![nodes.add("signal", COMPUTE, stream, &last, Vec::new())];
                    signals.entry(peer.channel).or_default()[usize::from(matches!(step, Step::Receive { .. }))]
                        .push(last[0]);
                }
                Step::Start { to, chunks } => {
                    let attr = message([rank, to.rank], to.channel, schedule.bytes(chunks).0);
                    started.push(nodes.add("send", SEND, stream, &last, attr));
                }
                Step::Receive { from, into, .. } => {
                    let attr = message([from.rank, rank], from.channel, schedule.bytes(into).0);
                    last = vec![nodes.add("receive", RECEIVE, stream, &last, attr)];
                }
                Step::Flush if !started.is_empty() => {
                    last = last.into_iter().max().into_iter().chain(started.drain(..)).collect()
                }
                _ => {}
            }
        }
    }
    for (signal, wait) in signals.into_values().flat_map(|[signals, waits]| signals.into_iter().zip(waits)) {
        nodes.0[wait as usize].data_deps.push(signal);
    }
    nodes
}
