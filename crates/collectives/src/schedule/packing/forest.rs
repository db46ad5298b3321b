//! Pipelined trees. Sums go up each tree and results come down it, and many trees together fill every link.

use collsim_base::Collective::{AllGather, AllReduce, Broadcast, Reduce, ReduceScatter};
use collsim_base::{Bytes, Collective, Rank, Result, Time};

use super::prices::PricedLinks;
use super::trees::{Branches, Packing, SpanningTree};
use super::{check_ranks, cut_off};
use crate::schedule::algorithms::check_form;
use crate::schedule::{Chunks, CollectiveCall, Hop, Lane, Peer, Schedule, Stride, Stripe, even_parts};

pub const NAME: &str = "forest";
pub const FORMS: &[Collective] = &[AllReduce, AllGather, ReduceScatter, Broadcast, Reduce];
const MOST_RANKS: Rank = 4096;
/// Where each rank is the root of trees of its own.
const MOST_ROOTS: Rank = 1024;

/// The counts of shares that are tried, in this order. Trees carry equal shares, so some counts fill the links far better than
/// their neighbours do.
const SHARES: [u32; 17] = [1, 2, 16, 4, 8, 3, 6, 12, 15, 9, 32, 5, 7, 10, 13, 14, 24];
const PASSES: u32 = 6;
/// No count but the first takes the search past looking at so many branches.
const EFFORT: u64 = 2_000_000;
/// Less is not worth a message of its own.
const LEAST_CHUNK: Bytes = Bytes::kib(4);
/// Finer chunks would gain a little more, and take too long to simulate.
const MESSAGES_OF_A_RANK: u64 = 10_000;
const MOST_MESSAGES: u64 = 12_000_000;
const MOST_CHUNKS_A_HOP: f64 = 64.0;
/// While the pipeline fills, its chunks have the links more to themselves, so a hop costs less than a chunk's usual time.
const FILLING: f64 = 0.7;

/// A packing with its chunks.
struct Pipeline {
    packing: Packing,
    shares: u32,
    /// Of each tree.
    chunks: u32,
    seconds: f64,
}

pub struct Forest {
    pub schedule: Schedule,
    /// What the search expects it to take.
    pub(crate) seconds: f64,
}

/// `overhead` is what a message costs a rank that has so many lanes. `hops` is called only if the call is within the limits.
pub fn pack(
    call: CollectiveCall,
    overhead: impl Fn(u32) -> Time,
    hops: impl FnOnce() -> Result<Vec<Hop>>,
) -> Result<Forest> {
    check_form(NAME, FORMS, call.collective)?;
    let roots = if call.collective.has_block_per_rank() { call.ranks } else { 1 };
    check_ranks(NAME, call.ranks, if roots > 1 { MOST_ROOTS } else { MOST_RANKS }, "`bucket` or `hierarchical`")?;
    let (hops, mut effort) = (hops()?, 0);
    let branches = Branches::new(&hops, call.ranks, call.collective);
    let of_pass = |shares: u32| u64::from(shares * roots) * hops.len() as u64;
    let is_worth_trying = |&shares: &u32| {
        let with_it = effort + of_pass(shares) * u64::from(PASSES);
        let is_worth = shares == 1 || (with_it <= EFFORT && LEAST_CHUNK * (4 * shares * roots).into() <= call.size);
        effort = if is_worth { with_it } else { effort };
        is_worth
    };
    let pipeline = |shares: u32| {
        let root = |tree: u32| match call.collective {
            AllReduce => (u64::from(tree) * u64::from(call.ranks) / u64::from(shares)) as Rank,
            Broadcast | Reduce => call.root,
            _ => tree % roots,
        };
        let passes = (4 * EFFORT / of_pass(shares).max(1)).clamp(2, PASSES.into()) as u32;
        let packing = branches.pack(
            PricedLinks::new(&hops),
            &Vec::from_iter((0..shares * roots).map(root)),
            call.collective,
            passes,
        )?;
        Some(Pipeline::of(call, packing, shares, &overhead))
    };
    let tried = SHARES.into_iter().filter(is_worth_trying).map(pipeline).collect::<Option<Vec<_>>>();
    let best = tried.into_iter().flatten().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).ok_or_else(cut_off)?;
    let Pipeline { packing: Packing { trees, .. }, shares, chunks, seconds } = best;

    let stripes = even_parts(call.size, shares).map(|bytes| Stripe::new(bytes, roots * chunks)).collect();
    let schedule = Schedule::new(call, stripes, move |rank| {
        let of_tree = |(tree, number): (&SpanningTree, u32)| {
            let first = Chunks::block((number % roots * chunks).into()).of_stripe(number / roots);
            lanes(call.collective, branches.peers(tree, number, rank), &first, chunks)
        };
        trees.iter().zip(0..).flat_map(of_tree).collect()
    });
    Ok(Forest { schedule, seconds })
}

impl Pipeline {
    /// Smaller chunks fill it sooner, and each has its overhead.
    fn of(call: CollectiveCall, packing: Packing, shares: u32, overhead: impl Fn(u32) -> Time) -> Self {
        let (trees, ways) = (packing.trees.len() as u32, if call.collective == AllReduce { 2 } else { 1 });
        let (bytes, depth) = (call.size.0 / u64::from(trees), f64::from(ways * packing.depth));
        let (transfer, overhead) = (packing.seconds * bytes as f64, overhead(ways * trees).seconds());
        let messages = MESSAGES_OF_A_RANK.min(MOST_MESSAGES / u64::from(call.ranks));
        let most = (bytes / LEAST_CHUNK.0).min(messages / u64::from(ways * trees)).max(1) as f64;
        let filling = FILLING * (depth - 1.0).max(0.0);
        let best = (filling * transfer / overhead.max(1e-12)).sqrt().min(MOST_CHUNKS_A_HOP * filling);
        let chunks = best.round().clamp(1.0, most);
        let seconds = transfer * (1.0 + filling / chunks) + (chunks + depth) * overhead + packing.seconds_of_latency;
        Self { packing, shares, chunks: chunks as u32, seconds }
    }
}

/// Of one rank in one tree, which carries so many `chunks` from the `first` on. Up and down run freely beside each other.
fn lanes(
    collective: Collective,
    (parent, children): (Option<[Peer; 2]>, Vec<[Peer; 2]>),
    first: &Chunks,
    chunks: u32,
) -> Vec<Lane> {
    let up = |lane: &mut Lane| {
        children.iter().for_each(|&[_, child]| _ = lane.receive_and_add(child, first.clone()));
        parent.inspect(|&[_, parent]| _ = lane.send(parent, first.clone()));
    };
    let down = |lane: &mut Lane| {
        parent.inspect(|&[parent, _]| _ = lane.receive(parent, first.clone()));
        if !children.is_empty() {
            lane.send_all(children.iter().map(|&[child, _]| (child, first.clone())));
        }
    };
    let lane = |phase: &'static str, pass: &dyn Fn(&mut Lane)| {
        let mut lane = Lane::new();
        lane.phase(phase).repeat(chunks, Stride::blocks(1), pass);
        lane
    };
    match collective {
        Broadcast | AllGather => vec![lane("down the trees", &down)],
        Reduce | ReduceScatter => vec![lane("up the trees", &up)],
        _ if parent.is_none() => vec![lane("down the trees", &|lane| {
            up(lane);
            down(lane);
        })],
        _ => vec![lane("up the trees", &up), lane("down the trees", &down)],
    }
}
