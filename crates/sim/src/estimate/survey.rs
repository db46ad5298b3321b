//! The bytes that a schedule puts on links, counted without running it.

use std::collections::BTreeMap;

use collsim_base::{Rank, Result};
use collsim_machine::{Fabric, Link, Router};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::lower::Pipe;
use crate::plan::Placed;
use crate::{LevelBytes, Options};

/// The senders are counted in so many parts, whatever the number of threads.
const PARTS: usize = 64;

#[derive(Default)]
pub(super) struct Survey {
    /// On the wire.
    pub loads: FxHashMap<Link, f64>,
    /// Of all that the senders send, even where `loads` keeps only some links.
    pub level_bytes: LevelBytes,
    pub senders: f64,
    /// Payload.
    pub bytes_sent: f64,
    /// For each level, its links' latencies in seconds, summed over the routes and weighted by their payloads.
    pub latencies: Vec<f64>,
    /// The payload that leaves its node, and the seconds of the slowest route.
    pub bytes_between_nodes: f64,
    pub longest_latency: f64,
}

/// A level, and whether its links are inside a switch.
pub(super) type Kind = (u32, bool);

pub(super) fn kind(link: Link) -> Kind {
    (link.level, link.from == link.to)
}

/// The seconds that the links of one kind need for their bytes.
#[derive(Clone, Copy)]
pub(super) struct Pressure {
    /// Of those in use, had they no faults.
    pub mean: f64,
    pub worst: f64,
    pub busiest: Link,
}

impl Survey {
    /// Of what `senders`, ranks of the job, send. `advance` is told of each further share that is done.
    pub fn of(
        fabric: &Fabric,
        job: &Placed,
        senders: &[Rank],
        options: &Options,
        advance: &(dyn Fn(f64) + Sync),
    ) -> Result<Self> {
        Self::of_sample(fabric, job, (senders, 1), options, advance)
    }

    /// The same from one in `stride` of each sender's connections, which stands for the others.
    pub fn of_sample(
        fabric: &Fabric,
        job: &Placed,
        (senders, stride): (&[Rank], usize),
        options: &Options,
        advance: &(dyn Fn(f64) + Sync),
    ) -> Result<Self> {
        let part = |part: &[Rank]| {
            Self::of_part(fabric, job, (part, stride), options)
                .inspect(|_| advance(part.len() as f64 / senders.len() as f64))
        };
        let (mut all, size) = (Self::default(), senders.len().div_ceil(PARTS).max(1));
        // A few parts at a time, since each may have looked at every link.
        for batch in senders.chunks(8 * size) {
            for part in batch.par_chunks(size).map(part).collect::<Result<Vec<_>>>()? {
                all.add_totals(&part);
                part.loads.into_iter().for_each(|(link, bytes)| *all.loads.entry(link).or_default() += bytes);
            }
        }
        Ok(all)
    }

    pub fn add_totals(&mut self, other: &Self) {
        self.latencies.resize(other.latencies.len(), 0.0);
        self.latencies.iter_mut().zip(&other.latencies).for_each(|(sum, own)| *sum += own);
        self.level_bytes.add_scaled(&other.level_bytes, 1.0);
        self.senders += other.senders;
        self.bytes_sent += other.bytes_sent;
        self.bytes_between_nodes += other.bytes_between_nodes;
        self.longest_latency = self.longest_latency.max(other.longest_latency);
    }

    fn of_part(fabric: &Fabric, job: &Placed, (senders, stride): (&[Rank], usize), options: &Options) -> Result<Self> {
        let (mut router, mut splits) = (Router::new(fabric), BTreeMap::new());
        let mut survey =
            Self { senders: senders.len() as f64, latencies: vec![0.0; fabric.tiers().len()], ..Self::default() };
        for &rank in senders {
            let pipes = Pipe::sent_by(job, rank);
            let weight = pipes.len() as f64 / pipes.len().div_ceil(stride) as f64;
            for (pipe, payload) in pipes.into_iter().step_by(stride) {
                let (pipe, payload) = (Pipe { wire_bytes: weight * pipe.wire_bytes, ..pipe }, weight * payload);
                let (route, mut latency) = (pipe.route(&mut router, job)?, 0.0);
                route.links.iter().for_each(|&link| *survey.loads.entry(link).or_default() += pipe.wire_bytes);
                for (_, split) in &route.splits {
                    splits.entry(split.number).or_insert_with(|| (split.clone(), 0.0)).1 += pipe.wire_bytes;
                }
                for link in route.timed() {
                    let seconds = fabric.latency(link).seconds();
                    survey.latencies[link.level as usize] += seconds * payload;
                    latency += seconds;
                }
                survey.bytes_sent += payload;
                survey.bytes_between_nodes += if route.timed().any(|link| link.level > 0) { payload } else { 0.0 };
                survey.longest_latency = survey.longest_latency.max(latency);
            }
            options.proceed()?;
        }
        for (split, bytes) in splits.into_values() {
            split.shares.iter().for_each(|&(link, share)| *survey.loads.entry(link).or_default() += share * bytes);
        }
        survey.level_bytes = survey.loads.iter().map(|(&link, &bytes)| (link, bytes)).collect();
        Ok(survey)
    }

    pub fn pressures(&self, fabric: &Fabric) -> BTreeMap<Kind, Pressure> {
        let mut loads = Vec::from_iter(self.loads.iter().map(|(&link, &bytes)| (link, bytes)).filter(|it| it.1 > 0.0));
        loads.sort_unstable_by_key(|&(link, _)| (kind(link), link));
        let of_kind = |loads: &[(Link, f64)]| {
            let sound =
                loads.iter().map(|&(link, bytes)| bytes / fabric.sound_bandwidth(link).bytes_per_second() as f64);
            let actual =
                loads.iter().map(|&(link, bytes)| (bytes / fabric.capacity(link).bytes_per_second() as f64, link));
            let (worst, busiest) = actual.rev().max_by(|a, b| a.0.total_cmp(&b.0))?;
            Some((kind(busiest), Pressure { mean: sound.sum::<f64>() / loads.len() as f64, worst, busiest }))
        };
        loads.chunk_by(|a, b| kind(a.0) == kind(b.0)).filter_map(of_kind).collect()
    }
}
