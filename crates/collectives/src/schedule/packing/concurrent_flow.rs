//! An all-to-all whose messages take routes of their own, chosen so that the fullest link has as little as can be.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use collsim_base::{Collective, Rank, Result};
use rustc_hash::FxHashSet;

use super::prices::{LinkUse, PricedLinks, sort_key, uses};
use super::{check_ranks, cut_off};
use crate::schedule::algorithms::check_form;
use crate::schedule::{Buffer, Chunks, CollectiveCall, Hop, Peer, Schedule};

pub const NAME: &str = "concurrent-flow";
pub const FORMS: &[Collective] = &[Collective::AllToAll];
/// Its messages all go at different rates, which takes long to simulate.
const MOST_RANKS: Rank = 128;

/// A job with fewer messages than this cuts them into parts, up to so many, so that the loads can be evened out.
const ENOUGH_MESSAGES: u32 = 2048;
const MOST_PARTS: u32 = 8;
const PASSES: u64 = 8;
/// No pass but the first two takes the search past looking at so many hops.
const EFFORT: u64 = 60_000_000;
/// What one more hop counts as, beside the last use of the fullest link. It keeps routes short where links are idle.
const PRICE_OF_A_HOP: f64 = 0.01;

struct Paths<'a> {
    hops: &'a [Hop],
    uses: Vec<Vec<LinkUse>>,
    /// The hops from each rank.
    exits: Vec<Vec<usize>>,
}

/// `hops` is called only if the call is within the limits.
pub fn spread(call: CollectiveCall, hops: impl FnOnce() -> Result<Vec<Hop>>) -> Result<Schedule> {
    check_form(NAME, FORMS, call.collective)?;
    check_ranks(NAME, call.ranks, MOST_RANKS, "`direct`")?;
    let (hops, ranks) = (hops()?, call.ranks);
    let parts = (ENOUGH_MESSAGES / ranks.pow(2)).clamp(1, MOST_PARTS);
    let routes = Paths::new(&hops, ranks).of_all(parts).ok_or_else(cut_off)?;

    let mut schedule = Schedule::single(call, ranks * parts, move |lane, rank| {
        let block = move |rank: Rank, part: u32| Chunks::block((rank * parts + part).into());
        let others = (1..ranks).flat_map(move |offset| (0..parts).map(move |part| ((rank + offset) % ranks, part)));
        let own = Chunks::run((rank * parts).into(), parts);
        lane.send_all(others.clone().map(|(peer, part)| (Peer::on(peer, part), block(peer, part))));
        lane.copy(own.clone(), own.in_buffer(Buffer::Output));
        others.for_each(|(peer, part)| {
            _ = lane.receive(Peer::on(peer, part), block(peer, part).in_buffer(Buffer::Output))
        });
    });
    schedule.stops =
        Some(Arc::new(move |from, to| routes[((to.channel * ranks + from) * ranks + to.rank) as usize].clone()));
    Ok(schedule)
}

impl<'a> Paths<'a> {
    fn new(hops: &'a [Hop], ranks: Rank) -> Self {
        let mut exits = vec![Vec::new(); ranks as usize];
        hops.iter().enumerate().for_each(|(number, hop)| exits[hop.from as usize].push(number));
        Self { hops, uses: hops.iter().map(|hop| uses(hop).collect()).collect(), exits }
    }

    /// The stops of each message, by its part, its sender and its receiver.
    fn of_all(&self, parts: u32) -> Option<Vec<Vec<Peer>>> {
        let (ranks, mut loads) = (self.exits.len(), PricedLinks::new(self.hops));
        let (mut paths, mut best) =
            (vec![Vec::<usize>::new(); parts as usize * ranks * ranks], (f64::INFINITY, Vec::new()));
        for pass in 0..(EFFORT / (paths.len() * self.hops.len()).max(1) as u64).clamp(2, PASSES) {
            // Pairs equally far apart take their turns together, so that the loads grow evenly.
            for (part, offset) in (0..parts as usize).flat_map(|part| (1..ranks).map(move |offset| (part, offset))) {
                let price_of_a_hop = PRICE_OF_A_HOP * loads.focus(2 * pass as u32);
                for (from, to) in (0..ranks).map(|from| (from, (from + offset) % ranks)) {
                    let path = &mut paths[(part * ranks + from) * ranks + to];
                    path.iter().for_each(|&hop| loads.add(&self.uses[hop], -1.0));
                    // The machine's own routes are the start, since those through switches are often the best.
                    let own =
                        self.exits[from].iter().copied().filter(|&hop| pass == 0 && self.hops[hop].to as usize == to);
                    let own = own.min_by_key(|&hop| sort_key(loads.price(&self.uses[hop])));
                    *path = own.map(|hop| vec![hop]).or_else(|| self.cheapest([from, to], &loads, price_of_a_hop))?;
                    path.iter().for_each(|&hop| loads.add(&self.uses[hop], 1.0));
                }
            }
            if loads.worst() < best.0 {
                best = (loads.worst(), paths.clone());
            }
        }
        let stops = |path: Vec<usize>| {
            // A message cannot hold one link twice. Such a one is left to the machine's own routing.
            let mut held = FxHashSet::default();
            let is_simple = path.iter().flat_map(|&hop| &self.uses[hop]).all(|it| held.insert(it.0));
            let kept = &path[if is_simple { 0 } else { path.len() - 1 }..];
            kept.iter().map(|&hop| Peer::on(self.hops[hop].to, self.hops[hop].channel)).collect()
        };
        Some(best.1.into_iter().map(stops).collect())
    }

    /// By Dijkstra's method.
    fn cheapest(&self, [from, to]: [usize; 2], loads: &PricedLinks, price_of_a_hop: f64) -> Option<Vec<usize>> {
        let (mut reached, mut next) =
            (vec![(f64::INFINITY, None); self.exits.len()], BinaryHeap::from([Reverse((0, from))]));
        reached[from].0 = 0.0;
        loop {
            let Reverse((key, rank)) = next.pop()?;
            let so_far = reached[rank].0;
            if rank == to {
                break;
            }
            for &hop in self.exits[rank].iter().filter(|_| key == sort_key(so_far)) {
                let (onward, price) =
                    (self.hops[hop].to as usize, so_far + loads.price(&self.uses[hop]) + price_of_a_hop);
                if price < reached[onward].0 {
                    reached[onward] = (price, Some(hop));
                    next.push(Reverse((sort_key(price), onward)));
                }
            }
        }
        let mut path =
            Vec::from_iter(std::iter::successors(reached[to].1, |&hop| reached[self.hops[hop].from as usize].1));
        path.reverse();
        Some(path)
    }
}
