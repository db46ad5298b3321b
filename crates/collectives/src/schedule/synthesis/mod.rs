//! A schedule made for a given network, after TACOS (Won et al., 2024): an all-gather is found greedily, and a
//! reduce-scatter is that all-gather run backwards. The times in here only steer the search.
//!
//! That pays every latency once, but fills the links badly, so where pipelined trees promise to be faster they run instead.

mod greedy;

use collsim_base::Collective::{AllGather, AllReduce, ReduceScatter};
use collsim_base::{Bytes, Collective, Rank, Result, Time};
use greedy::{Transfer, all_gather};

use crate::schedule::algorithms::check_form;
use crate::schedule::packing::forest::Forest;
use crate::schedule::packing::{check_ranks, cut_off};
use crate::schedule::{Chunks, CollectiveCall, Hop, Lane, Peer, Schedule};

pub const NAME: &str = "synthesized";
pub const FORMS: &[Collective] = &[AllReduce, AllGather, ReduceScatter];
pub const MAX_RANKS: Rank = 512;

/// Chunks for each rank and seed, in the order in which they are tried.
const ATTEMPTS: [(u32, u64); 8] = [(1, 0), (2, 0), (1, 1), (3, 1), (4, 1), (2, 2), (1, 2), (1, 3)];
/// No attempt but the first takes the search past about this many comparisons.
const EFFORT: u64 = 100_000_000;

/// `hops` and `forest` are called only if the call is within the limits.
pub fn synthesize(
    call: CollectiveCall,
    hops: impl FnOnce() -> Result<Vec<Hop>>,
    forest: impl FnOnce() -> Result<Forest>,
) -> Result<Schedule> {
    check_form(NAME, FORMS, call.collective)?;
    check_ranks(NAME, call.ranks, MAX_RANKS, "`forest`, `bucket` or `hierarchical`")?;
    let hops = Vec::from_iter(hops()?.into_iter().filter(|hop| hop.is_direct));
    let (ranks, mut effort) = (u64::from(call.ranks), 0);
    let affordable = ATTEMPTS.into_iter().take_while(|&(each, _)| {
        let (is_first, chunks) = (effort == 0, ranks * u64::from(each));
        effort += chunks * (ranks * chunks + 8 * hops.len() as u64);
        is_first || effort <= EFFORT
    });
    let found = affordable.filter_map(|(each, seed)| {
        let chunk = Bytes(call.size.0.div_ceil(ranks * u64::from(each)));
        Some((each, all_gather(&hops, call.ranks, each, chunk, seed)?))
    });
    let end = |transfers: &[Transfer]| transfers.iter().map(|transfer| transfer.arrival).max().unwrap_or_default();
    let (each, transfers) = found.min_by_key(|(_, transfers)| end(transfers)).ok_or_else(cut_off)?;
    let (forest, passes) = (forest()?, if call.collective == AllReduce { 2 } else { 1 });
    if forest.seconds < (end(&transfers) * passes).seconds() {
        return Ok(forest.schedule);
    }
    let events = events(&hops, call.ranks, &transfers);
    Ok(Schedule::single(call, call.ranks * each, move |lane, rank| write(lane, call, &events[rank as usize])))
}

/// One end of a transfer of the all-gather.
#[derive(Clone)]
struct Event {
    time: Time,
    sends: bool,
    peer: Peer,
    chunk: u32,
}

/// Each rank's events, in the order of the plan.
fn events(hops: &[Hop], ranks: Rank, transfers: &[Transfer]) -> Vec<Vec<Event>> {
    let mut events = vec![Vec::new(); ranks as usize];
    for &Transfer { hop, chunk, start, arrival } in transfers {
        let Hop { from, to, channel, .. } = hops[hop];
        events[from as usize].push(Event { time: start, sends: true, peer: Peer::on(to, channel), chunk });
        events[to as usize].push(Event { time: arrival, sends: false, peer: Peer::on(from, channel), chunk });
    }
    events.iter_mut().for_each(|own| own.sort_by_key(|event| (event.time, event.sends)));
    events
}

fn write(lane: &mut Lane, call: CollectiveCall, events: &[Event]) {
    if call.collective != AllGather {
        lane.phase("reduce-scatter");
        for &Event { sends, peer, chunk, .. } in events.iter().rev() {
            let chunk = Chunks::block(chunk.into());
            _ = if sends { lane.receive_and_add(peer, chunk) } else { lane.start(peer, chunk) };
        }
    }
    if call.collective != ReduceScatter {
        lane.phase("all-gather");
        for &Event { sends, peer, chunk, .. } in events {
            let chunk = Chunks::block(chunk.into());
            _ = if sends { lane.start(peer, chunk) } else { lane.receive(peer, chunk) };
        }
    }
    lane.flush();
}
