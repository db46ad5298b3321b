//! A schedule as JSON: for each rank, steps such as `["send", peer, first_block, blocks]`.

use std::num::NonZeroU32;

use collsim_base::{Collective, Error, Rank, Result, Source, counted};
use serde::Deserialize;

use crate::schedule::algorithms::Custom;
use crate::schedule::{Buffer, Chunks, CollectiveCall, Lane, Peer, Schedule, Stripe};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: Option<String>,
    collective: Collective,
    /// Into which the buffer is cut; by default one for each rank.
    blocks: Option<NonZeroU32>,
    ranks: Option<Vec<Vec<Step>>>,
    /// Several such lists, which run side by side. Each lane talks to the same lane of its peers.
    #[serde(default)]
    lanes: Vec<Vec<Vec<Step>>>,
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
    let File { name, collective, blocks, ranks, lanes } =
        serde_json::from_str(&source.text).map_err(|cause| wrong(cause.to_string()).at(source.line(cause.line())))?;
    let lanes = match ranks {
        Some(only) if lanes.is_empty() => vec![only],
        None if !lanes.is_empty() && lanes.iter().all(|lane| lane.len() == lanes[0].len()) => lanes,
        _ => return Err(wrong("a schedule needs either `ranks`, or `lanes` that each list all ranks".into())),
    };
    let ranks = lanes[0].len() as Rank;
    let blocks = blocks.map_or(ranks, NonZeroU32::get);
    if ranks == 0 || (collective.has_block_per_rank() && !blocks.is_multiple_of(ranks)) {
        return Err(wrong(format!(
            "{blocks} cannot be shared among {ranks}",
            blocks = counted(blocks, "block"),
            ranks = counted(ranks, "rank")
        )));
    }
    let is_bad = |Step(verb, peer, first, count): &Step| match verb {
        Verb::Flush => peer.is_some(),
        _ => peer.and(*first).is_none() || !(1..=blocks).contains(&count.unwrap_or(1)),
    };
    let mut of_ranks = lanes.iter().flat_map(|lane| lane.iter().enumerate());
    if let Some((rank, step)) = of_ranks.find_map(|(rank, it)| Some((rank, it.iter().position(is_bad)?))) {
        let hint =
            format!("flush stands alone; the others take a peer, a first block and optionally 1 to {blocks} blocks");
        return Err(wrong(format!("step {step} of rank {rank} has the wrong numbers")).with_hint(hint));
    }
    let lanes = std::sync::Arc::new(lanes);
    let build = move |call: CollectiveCall, _: &_| {
        let (lanes, results) = (lanes.clone(), if call.is_in_place() { Buffer::Input } else { Buffer::Output });
        let lane_of = move |rank: Rank, steps: &[Step], channel: u32| {
            let mut lane = Lane::new();
            if collective == Collective::AllToAll && channel == 0 {
                let own = Chunks::run((rank * (blocks / ranks)).into(), blocks / ranks);
                lane.copy(own.clone(), own.in_buffer(results));
            }
            for Step(verb, peer, first, count) in steps {
                let peer = Peer::on(peer.unwrap_or(0).rem_euclid(ranks.into()) as Rank, channel);
                let chunks = Chunks::run(first.unwrap_or(0).rem_euclid(blocks.into()), count.unwrap_or(1));
                match verb {
                    Verb::Send => lane.send(peer, chunks),
                    Verb::Start => lane.start(peer, chunks),
                    Verb::Flush => lane.flush(),
                    Verb::Receive => lane.receive(peer, chunks.in_buffer(results)),
                    Verb::ReceiveAndAdd => lane.receive_and_add(peer, chunks.in_buffer(results)),
                };
            }
            lane
        };
        Schedule::new(call, vec![Stripe::new(call.size, blocks)], move |rank| {
            lanes.iter().zip(0..).map(|(steps, channel)| lane_of(rank, &steps[rank as usize], channel)).collect()
        })
    };
    Ok((Custom::new(name.as_deref().unwrap_or("custom"), collective, Some(ranks), build), ranks))
}
