//! One greedy search for an all-gather: in each tick, every idle hop takes the chunk that its receiver is least able
//! to get elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use collsim_base::{Bytes, Rank, Time, splitmix64};

use crate::schedule::Hop;

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub hop: usize,
    pub chunk: u32,
    pub start: Time,
    pub arrival: Time,
}

/// A hop, with its times in picoseconds.
struct Way {
    hop: usize,
    sending: u64,
    /// How many of the sender's chunks have been looked at, and those of them that the receiver may still want.
    seen: usize,
    offers: Vec<u32>,
}

/// Transfers in the order of their start that bring every rank the `each` chunks of every other; `None` if there are
/// none.
pub(super) fn all_gather(hops: &[Hop], ranks: Rank, each: u32, size: Bytes, seed: u64) -> Option<Vec<Transfer>> {
    // The cap keeps sums of times in range. Whether the real ones are is for the engine to say.
    let capped = |time: Time| time.ps().min(1 << 42);
    let sending = |hop: &Hop| hop.links.iter().map(|(_, rate)| capped(rate.time_for(size))).fold(1, u64::max);
    let way = |(hop, it)| Way { hop, sending: sending(it), seen: 0, offers: Vec::new() };
    let mut ways: Vec<_> = hops.iter().enumerate().map(way).collect();
    // Seed 0 prefers the next rank, which on a switch makes a ring.
    let ahead = |hop: usize| u64::from((hops[hop].to + ranks - hops[hop].from) % ranks);
    ways.sort_by_key(|way| (way.sending, if seed == 0 { ahead(way.hop) } else { splitmix64(seed, way.hop as u64) }));
    let tick = ways.iter().map(|way| way.sending.max(capped(hops[way.hop].latency) / 4)).min().unwrap_or(1);
    let mut feeds = vec![Vec::new(); ranks as usize];
    ways.iter().for_each(|way| feeds[hops[way.hop].from as usize].push((hops[way.hop].to, 1.0 / way.sending as f32)));

    let chunks = ranks * each;
    let cell = |rank: Rank, chunk: u32| (rank * chunks + chunk) as usize;
    let cells = cell(ranks, 0);
    // For each rank and chunk: when it is due, which transfer brings it, and how fast neighbours could.
    let (mut due, mut bringer, mut supply) = (vec![u64::MAX; cells], vec![None; cells], vec![0f32; cells]);
    let promise = |supply: &mut [f32], rank: Rank, chunk: u32| {
        feeds[rank as usize].iter().for_each(|&(to, rate)| supply[cell(to, chunk)] += rate);
    };
    let mut held = vec![Vec::new(); ranks as usize];
    for chunk in 0..chunks {
        held[(chunk / each) as usize].push(chunk);
        due[cell(chunk / each, chunk)] = 0;
        promise(&mut supply, chunk / each, chunk);
    }
    let links = hops.iter().flat_map(|hop| &hop.links).map(|(link, _)| link + 1).max().unwrap_or(0);
    let (mut free_at, mut copies) = (vec![0u64; links], vec![0u32; chunks as usize]);
    let (mut transfers, mut arriving, mut wakes) =
        (Vec::new(), BTreeMap::<u64, Vec<usize>>::new(), BTreeSet::from([0]));
    let nearest_tick = |time: u64| (time + tick / 2) / tick * tick;

    while let Some(now) = wakes.pop_first() {
        for index in arriving.remove(&now).into_iter().flatten() {
            let Transfer { hop, chunk, .. } = transfers[index];
            if bringer[cell(hops[hop].to, chunk)] == Some(index) {
                held[hops[hop].to as usize].push(chunk);
            }
        }
        for way in &mut ways {
            let hop = &hops[way.hop];
            loop {
                let leaves = hop.links.iter().map(|&(link, _)| free_at[link]).fold(now, u64::max);
                if nearest_tick(leaves) > now {
                    break;
                }
                let arrival = leaves + way.sending + capped(hop.latency);
                let usable = nearest_tick(arrival).max(now + tick);
                let own = &held[hop.from as usize];
                way.offers.extend(&own[std::mem::replace(&mut way.seen, own.len())..]);
                // A chunk under way on a slower hop is still on offer, as a last choice.
                way.offers.retain(|&chunk| due[cell(hop.to, chunk)] > usable);
                let scarcity = |&chunk: &u32| {
                    let cell = cell(hop.to, chunk);
                    (!due[cell], supply[cell].to_bits(), copies[chunk as usize], splitmix64(seed, cell as u64))
                };
                let Some(chunk) = way.offers.iter().copied().min_by_key(scarcity) else { break };
                for &(link, rate) in &hop.links {
                    free_at[link] = free_at[link].max(now) + capped(rate.time_for(size));
                    wakes.insert(nearest_tick(free_at[link]).max(now + tick));
                }
                due[cell(hop.to, chunk)] = usable;
                if bringer[cell(hop.to, chunk)].replace(transfers.len()).is_none() {
                    copies[chunk as usize] += 1;
                    promise(&mut supply, hop.to, chunk);
                }
                wakes.insert(usable);
                arriving.entry(usable).or_default().push(transfers.len());
                let (start, arrival) = (Time::from_ps(now), Time::from_ps(usable));
                transfers.push(Transfer { hop: way.hop, chunk, start, arrival });
            }
        }
    }
    let mut kept: Vec<_> = bringer.into_iter().flatten().collect();
    kept.sort_unstable();
    (kept.len() == cells - chunks as usize).then(|| kept.into_iter().map(|index| transfers[index]).collect())
}
