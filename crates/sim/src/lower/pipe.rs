use collsim_base::{Bytes, Rank, Result};
use collsim_collectives::schedule::{Actor, Lane, Peer, Step};
use collsim_machine::{Route, Router, Steering};
use rustc_hash::FxHashMap;

use super::nics;
use crate::plan::Placed;

/// A schedule's connection, and the traffic on it in one call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pipe {
    pub job: u32,
    pub from: Rank,
    pub to: Peer,
    pub largest: Bytes,
    pub wire_bytes: f64,
}

impl Pipe {
    pub fn new(job: u32, from: Rank, to: Peer) -> Self {
        Self { job, from, to, largest: Bytes::ZERO, wire_bytes: 0.0 }
    }

    /// Those on which `actor` sends to others, each with its payload.
    pub fn sent_by(job: &Placed, actor: Rank) -> Vec<(Self, f64)> {
        let (schedule, mut places, mut pipes) = (&job.plan.schedule, FxHashMap::default(), Vec::new());
        for (step, runs) in schedule.lanes(actor).iter().flat_map(Lane::counted_steps) {
            if let Step::Start { to, chunks } = step {
                let place = *places.entry((to.rank, to.channel)).or_insert_with(|| {
                    pipes.push((Self::new(0, actor, *to), 0.0));
                    pipes.len() - 1
                });
                let ((pipe, payload), bytes) = (&mut pipes[place], schedule.bytes(chunks));
                pipe.count(bytes, job.on_wire(bytes), runs as f64);
                *payload += runs as f64 * schedule.mean_bytes(chunks);
            }
        }
        pipes.retain(|(pipe, _)| pipe.to.rank != actor);
        pipes
    }

    pub fn route<'r>(&self, router: &'r mut Router, job: &Placed) -> Result<&'r Route> {
        if let Some(stops) = job.plan.schedule.stops.as_ref().filter(|_| self.from != self.to.rank) {
            let stops = stops(self.from, self.to).into_iter().filter_map(|it| Some((job.device(it.rank)?, it.channel)));
            return router.route_by(job.device(self.from).unwrap_or(self.from), stops);
        }
        let steering = Steering {
            rail: self.to.rail.and_then(|it| job.device(it)),
            choice: self.to.channel,
            ..Steering::default()
        };
        match [self.from, self.to.rank].map(|end| job.actor(end)) {
            [Actor::Rank(from), Actor::Rank(to)] => {
                router.route(from, to, nics::steer(router.fabric(), job, (self.from, self.to), [from, to], steering)?)
            }
            [Actor::Rank(rank), Actor::Switch(to)] => router.switch_route(rank, (None, to.level), steering, true),
            [Actor::Switch(from), Actor::Rank(rank)] => router.switch_route(rank, (None, from.level), steering, false),
            [Actor::Switch(from), Actor::Switch(to)] => {
                let (low, high) = if from.level < to.level { (from, to) } else { (to, from) };
                router.switch_route(low.over, (Some(low.level), high.level), steering, from == low)
            }
        }
    }

    pub fn count(&mut self, payload: Bytes, wire: Bytes, runs: f64) {
        self.largest = self.largest.max(payload);
        self.wire_bytes += runs * wire.0 as f64;
    }
}
