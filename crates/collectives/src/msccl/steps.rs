//! A schedule as JSON: for each rank, steps such as `["send", peer, first_block, blocks]`.

use std::num::NonZeroU32;

use collsim_base::{Collective, Error, Rank, Result, Source};
use serde::Deserialize;

use crate::schedule::algorithms::Custom;
use crate::schedule::{Buffer, Chunks, CollectiveCall, Schedule};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: Option<String>,
    collective: Collective,
    /// Into which the buffer is cut; by default one for each rank.
    blocks: Option<NonZeroU32>,
    ranks: Vec<Vec<Step>>,
}

#[derive(Deserialize)]
#[serde(expecting = r#"a step such as ["send", peer, first_block, blocks]"#)]
struct Step(Verb, #[serde(default)] Option<i64>, #[serde(default)] Option<i64>, #[serde(default)] Option<u32>);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Send,
    Start,
    Flush,
    Receive,
    ReceiveAndAdd,
}

/// The algorithm, and its ranks. Peers and blocks wrap round.
pub fn read(source: &Source) -> Result<(Custom, Rank)> {
    let wrong = |message: String| Error::new(message).about(&source.name);
    let File { name, collective, blocks, ranks: steps } =
        serde_json::from_str(&source.text).map_err(|cause| wrong(cause.to_string()).at(source.line(cause.line())))?;
    let (ranks, blocks) = (steps.len() as Rank, blocks.map_or(steps.len() as u32, NonZeroU32::get));
    if ranks == 0 || (collective.has_block_per_rank() && !blocks.is_multiple_of(ranks)) {
        return Err(wrong(format!("{blocks} blocks cannot be shared among {ranks} ranks")));
    }
    let is_bad = |Step(verb, peer, first, count): &Step| match verb {
        Verb::Flush => peer.is_some(),
        _ => peer.and(*first).is_none() || !(1..=blocks).contains(&count.unwrap_or(1)),
    };
    if let Some((rank, step)) =
        steps.iter().enumerate().find_map(|(rank, it)| Some((rank, it.iter().position(is_bad)?)))
    {
        let hint =
            format!("flush stands alone; the others take a peer, a first block and optionally 1 to {blocks} blocks");
        return Err(wrong(format!("step {step} of rank {rank} has the wrong numbers")).with_hint(hint));
    }
    let steps = std::sync::Arc::new(steps);
    let build = move |call: CollectiveCall, _: &_| {
        let (steps, results) = (steps.clone(), if call.is_in_place() { Buffer::Input } else { Buffer::Output });
        Schedule::single(call, blocks, move |lane, rank| {
            if collective == Collective::AllToAll {
                let own = Chunks::run((rank * (blocks / ranks)).into(), blocks / ranks);
                lane.copy(own.clone(), own.in_buffer(results));
            }
            for Step(verb, peer, first, count) in &steps[rank as usize] {
                let peer = peer.unwrap_or(0).rem_euclid(ranks.into()) as Rank;
                let chunks = Chunks::run(first.unwrap_or(0).rem_euclid(blocks.into()), count.unwrap_or(1));
                match verb {
                    Verb::Send => lane.send(peer, chunks),
                    Verb::Start => lane.start(peer, chunks),
                    Verb::Flush => lane.flush(),
                    Verb::Receive => lane.receive(peer, chunks.in_buffer(results)),
                    Verb::ReceiveAndAdd => lane.receive_and_add(peer, chunks.in_buffer(results)),
                };
            }
        })
    };
    Ok((Custom::new(name.as_deref().unwrap_or("custom"), collective, Some(ranks), build), ranks))
}
