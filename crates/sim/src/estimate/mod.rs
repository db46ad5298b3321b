//! Estimates, for jobs that are too large to run whole.
//!
//! A survey counts the bytes on the job's links. A miniature of the job then runs on the engine, with the same
//! algorithm, channels and chunks, on links that are made as busy. Its critical path is stretched to the job's size.

mod growth;
mod late;
mod miniature;
mod probes;
mod shorter;
mod survey;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use collsim_base::{Bytes, Collective, Fidelity, Rank, Result, Time};
use collsim_collectives::schedule::{CollectiveCall, Growth};
use collsim_engine::Record;
use collsim_machine::{Cost, Fabric, KernelCost, LevelCost, System};
use growth::{error_of, keeps_blocks};
pub(crate) use growth::{evens_out, growth_of};
use late::Beyond;
pub(crate) use miniature::MINIATURE_RANKS;
use miniature::heights;
use shorter::{grown, run_within_budget};
use survey::{Kind, Pressure, Survey, kind};

use crate::crowding::Crowding;
use crate::plan::layout::{along_ring, as_box, node_sizes};
use crate::plan::{Placed, communicator, plan_among, plan_like};
use crate::share::apportion;
use crate::{Options, Outcome, Part, Request, Share, execute};

/// A tree of more nodes is taken to grow as one of about so many does.
const DEEPEST_RUN: u32 = 128;
const LONGEST_CHAIN: u32 = 32;
/// Of the progress.
const SURVEYING: f64 = 0.5;

/// A large job, and how to run small ones like it.
struct Model<'a> {
    system: &'a System,
    request: &'a Request,
    job: &'a Placed<'a>,
    growth: Growth,
    /// NCCL's, of the large job.
    communicator: Option<collsim_collectives::nccl::NcclCommunicator<'a>>,
    options: Options<'a>,
}

/// Whether an estimate would run less than the whole of `job`.
pub(crate) fn can_save(system: &System, job: &Placed, growth: Growth) -> bool {
    job.plan.schedule.call.ranks > MINIATURE_RANKS
        || evens_out(system, job, growth)
        || shorter::is_worth_it(job, shorter::fewest(growth))
}

/// As [`execute::call`].
pub(crate) fn call(
    system: &System,
    request: &Request,
    job: &Placed,
    growth: Growth,
    options: &Options,
) -> Result<Outcome> {
    let (fabric, done) = (system.fabric(), AtomicU64::new(0));
    let advance =
        |share: f64| options.report(SURVEYING * done.fetch_add((share * 1e9) as u64, Ordering::Relaxed) as f64 / 1e9);
    let large = probes::survey(system, job, growth, options, &advance)?;
    let communicator = job.plan.is_nccl().then(|| communicator(system, job.places)).transpose()?;
    let running = |share: f64| options.report(SURVEYING + (1.0 - SURVEYING) * share);
    let options = Options { record: Record::CriticalPath, progress: Some(&running), ..*options };
    let pressures = large.pressures(fabric);
    let (run, weights) = Model { system, request, job, growth, communicator, options }.estimate(&large, &pressures)?;

    let time = Time::from_us(weights.iter().map(|it| it.1).sum());
    let in_large = |(share, time): (Share, Time)| Share {
        link: share.link.and_then(|link| Some(pressures.get(&kind(link))?.busiest)),
        time,
        ..share
    };
    let mut loads = Vec::from_iter(large.loads.iter().map(|(&link, bytes)| (link, Bytes(bytes.round() as u64))));
    loads.sort_unstable();
    Ok(Outcome {
        time,
        shares: apportion(time, weights).map(in_large).collect(),
        would_queue: Crowding::of(system.fabric(), || large.loads.clone().into_iter().collect()).matters(time),
        loads,
        level_bytes: large.level_bytes.scaled(f64::from(job.plan.schedule.call.ranks) / large.senders),
        bytes_sent: Bytes((large.bytes_sent / large.senders * f64::from(job.plan.schedule.call.ranks)).round() as u64),
        fidelity: Fidelity::Estimated,
        error: error_of(growth),
        ..run
    })
}

/// Pieces of a critical path, and their microseconds.
type Weights = Vec<(Share, f64)>;

fn weights_of(run: &Outcome) -> Weights {
    run.shares.iter().map(|&share| (share, share.time.us())).collect()
}

impl Model<'_> {
    fn estimate(&self, large: &Survey, pressures: &BTreeMap<Kind, Pressure>) -> Result<(Outcome, Weights)> {
        let (fabric, ranks) = (self.system.fabric(), self.job.plan.schedule.call.ranks);
        let (mut small, mut devices) = miniature::of(self.system, self.job, self.growth)?;
        // A job so small is its own miniature.
        if devices.len() == ranks as usize && !evens_out(self.system, self.job, self.growth) {
            let run = run_within_budget(self.system, self.request, self.job, self.growth, &self.options)?;
            let weights = weights_of(&run);
            return Ok((run, weights));
        }
        if !self.job.plan.is_nccl() && devices.is_sorted() && as_box(fabric, &devices).is_none() {
            along_ring(fabric, &mut devices);
        }
        let (job, count) = (self.like(&small, &devices)?, devices.len() as Rank);
        let own = Survey::of(small.fabric(), &job, &Vec::from_iter(0..count), &self.options, &|_| {})?;
        let near = f64::from(if self.growth == Growth::Exchange && own.bytes_between_nodes > 0.0 {
            node_sizes(fabric, &devices)[0]
        } else {
            1
        });
        let near = if self.job.plan.is_nccl() { near } else { 1.0 };
        let ratio = if keeps_blocks(self.growth) { (f64::from(ranks) - near) / (f64::from(count) - near) } else { 1.0 };
        if matches!(self.growth, Growth::Ring | Growth::Chain) {
            small = with_equal_latencies(&small, &own, large)?;
        }
        let heights =
            [(small.fabric(), &job), (fabric, self.job)].map(|(fabric, job)| heights(fabric, job, self.growth));
        let factors = miniature::factors(small.fabric(), &own, pressures, ratio, heights);
        let (late, bent) = (late::late_ranks(fabric, self.job), small.fabric().bent(&factors, &[]));
        let stand_ins = match keeps_blocks(self.growth) && !late.is_empty() {
            true => {
                let busiest = [
                    late::bottleneck(fabric, self.job, pressures),
                    late::bottleneck(&bent, &job, &own.pressures(&bent)),
                ];
                late::in_proportion(&late, [self.job, &job], busiest, ratio)
            }
            false => Vec::new(),
        };
        let small = small.with_fabric(bent.bent(&factors, &stand_ins));
        let run = run_within_budget(&small, self.request, &job, self.growth, &self.options)?;

        let mut weights = weights_of(&run);
        match self.growth {
            Growth::Ring => weights.iter_mut().filter(|it| grows(&it.0)).for_each(|it| it.1 *= ratio),
            Growth::Exchange => stretch_exchange(&mut weights, ratio, self.request.collective, [&own, large]),
            Growth::Tree | Growth::Chain => weights.extend(self.further(nodes_of(fabric, &job).0, large, &late)?),
        }
        Ok((run, weights))
    }

    /// The job on `devices` of a `small` system.
    fn like<'d>(&self, small: &System, devices: &'d [Rank]) -> Result<Placed<'d>> {
        let (large, ranks) = (self.job.plan.schedule.call, devices.len() as Rank);
        let whole = self.request.matrix.as_ref().map_or(large.size, |matrix| matrix.mean_size());
        let part = (u128::from(whole.0) * u128::from(ranks)).div_ceil(large.ranks.into());
        let size = if keeps_blocks(self.growth) { Bytes(part as u64) } else { large.size };
        let root = if large.root == 0 { 0 } else { large.root % self.system.fabric().tiers()[0].members % ranks };
        let plan = match &self.communicator {
            Some(communicator) => plan_like(
                small,
                (CollectiveCall::new(large.collective, ranks, size, root), devices),
                self.request,
                (communicator, large),
            ),
            None => {
                let protocol = self.job.plan.nccl.filter(|_| self.growth != Growth::Exchange).map(|it| it.protocol);
                plan_among(
                    small,
                    &Request { size, root, protocol, matrix: None, ..self.request.clone() },
                    Some(devices),
                )
            }
        };
        let mut plan = plan?;
        if let Some((own, large)) = plan.nccl.as_mut().zip(self.job.plan.nccl) {
            (own.jitter, own.stalls) = (large.jitter, large.stalls);
        }
        Ok(Placed::new(plan, Some(devices)))
    }

    /// What the job's further nodes and its `late` ranks add to the time of `few` nodes, from runs on one sound switch.
    fn further(&self, few: u32, large: &Survey, late: &[(Rank, Time)]) -> Result<Weights> {
        let fabric = self.system.fabric();
        let ((nodes, gpus), width) = (nodes_of(fabric, self.job), fabric.tiers()[0].members);
        // The time of `most` nodes is run, and that of the hops beyond is drawn out from there.
        let (most, hops): (_, fn(u32) -> u32) = match self.growth {
            Growth::Tree => (nodes.div_ceil(nodes.div_ceil(DEEPEST_RUN).next_power_of_two()), depth),
            _ => (nodes.min(LONGEST_CHAIN.max(2 * few)), |nodes| nodes),
        };
        let (flat, quietly) = (on_one_switch(self.system, most, large)?, Options { progress: None, ..self.options });
        let devices = Vec::from_iter((0..most).flat_map(|node| (0..gpus).map(move |gpu| node * width + gpu)));
        let jobs = [self.like(&flat, &devices[..(few.min(most) * gpus) as usize])?, self.like(&flat, &devices)?];
        // What a node adds to a pipeline that is full does not depend on its length.
        let passes = shorter::affordable(&flat, self.request, &jobs[1]).max(shorter::fewest(self.growth) / 4);
        let run = |system: &System, job: &Placed| execute::call(system, self.request, &job.shortened(passes), &quietly);
        let (shallow, deep, hops_beyond) = (run(&flat, &jobs[0])?, run(&flat, &jobs[1])?, hops(nodes) - hops(most));
        let hop = (deep.time - shallow.time).scaled(1.0 / f64::from(hops(most).saturating_sub(hops(few)).max(1)));
        let mut shares = grown([&shallow, &deep], deep.time - shallow.time + hop * hops_beyond.into());

        // A layer of a tree is passed twice, and a delay hides only the way up.
        let beyond =
            Beyond { hops: hops_beyond, each: hop.scaled(if self.growth == Growth::Tree { 0.5 } else { 1.0 }) };
        if let Some(stand_in) = late::stand_in(late, [self.job, &jobs[1]], width, beyond) {
            let delayed = flat.with_fabric(flat.fabric().bent(&[], &[(stand_in.device, stand_in.delay)]));
            let time = run(&delayed, &jobs[1])?.time - deep.time - stand_in.hidden;
            shares.push(Share::of_launch(Cost::Late, time));
        }
        Ok(shares.into_iter().map(|share| (share, share.time.us())).collect())
    }
}

/// How many nodes a job is on, and the most ranks that it has on one.
fn nodes_of(fabric: &Fabric, job: &Placed) -> (u32, u32) {
    let gpus = fabric.tiers()[0].members;
    let sizes = job.places.map(|places| node_sizes(fabric, places));
    sizes.map_or((fabric.ranks() / gpus, gpus), |sizes| (sizes.len() as u32, sizes.into_iter().max().unwrap_or(gpus)))
}

/// Of a binary tree.
fn depth(nodes: u32) -> u32 {
    nodes.next_power_of_two().ilog2()
}

/// Whether a piece of a ring or an exchange is longer in the job than in its miniature, whose delays were shortened.
fn grows(share: &Share) -> bool {
    share.part != Part::Launch || share.cost() == Some(Cost::Late)
}

/// A ring pays every link's latency, and a miniature's crosses the outer levels more often than its model's does.
fn with_equal_latencies(small: &System, own: &Survey, large: &Survey) -> Result<System> {
    let factor = |level: usize| large.latencies[level] / large.bytes_sent / (own.latencies[level] / own.bytes_sent);
    let differing = (0..own.latencies.len()).filter(|&it| factor(it).is_finite() && (factor(it) - 1.0).abs() > 1e-3);
    small.edit(|spec| differing.for_each(|level| spec.scale(Cost::Level(level, LevelCost::Latency), factor(level))))
}

/// All but the launch, and the way of the last message, grows with the peers.
fn stretch_exchange(weights: &mut Weights, ratio: f64, collective: Collective, [own, large]: [&Survey; 2]) {
    let is_on_links = |share: &Share| matches!(share.cost(), Some(Cost::Level(_, LevelCost::Latency)));
    let on_links: f64 = weights.iter().filter(|it| is_on_links(&it.0)).map(|it| it.1).sum();
    // A sender that waits, for free slots or for its peer, pays the way more often than once in each exchange.
    let exchanges = if collective == Collective::AllReduce { 2.0 } else { 1.0 };
    let once = (exchanges * own.longest_latency * 1e6 / on_links).min(1.0);
    let [own_way, way] = [own, large].map(|it| it.latencies.iter().sum::<f64>() / it.bytes_sent);
    for (share, weight) in weights {
        *weight *= match share.cost() {
            _ if !grows(share) => 1.0,
            _ if is_on_links(share) => {
                once * large.longest_latency / own.longest_latency + (1.0 - once) * ratio * way / own_way
            }
            Some(
                Cost::Kernel(_, KernelCost::NetworkLatency | KernelCost::Fence)
                | Cost::Level(_, LevelCost::FlitTime)
                | Cost::Jitter,
            ) => once + (1.0 - once) * ratio,
            _ => ratio,
        };
    }
}

/// So many sound nodes of `system`, whose one switch has the mean latency of the job's routes between nodes.
fn on_one_switch(system: &System, nodes: u32, large: &Survey) -> Result<System> {
    let latency = large.latencies[1..].iter().sum::<f64>() / large.bytes_between_nodes.max(f64::MIN_POSITIVE);
    system.rebuilt(|levels| {
        *levels = vec![levels[0].clone(), levels[1].as_switch(nodes, Time::from_us(latency * 1e6 / 2.0))]
    })
}
