//! The verifier: runs a schedule on symbols, so that each block knows which ranks went into it.

mod run;
mod sum;

use std::collections::BTreeMap;
use std::ops::Range;

use collsim_base::{Bytes, Collective, Error, Rank, Result};
pub use run::Flaw;
use run::{LaneOrder, SymbolicRun};
use sum::BlockId;

use crate::schedule::{Blocks, Buffer, Chunks, Lane, Schedule, Sends, Step, Stripe};

/// The most blocks that the verifier will move.
const MAX_MOVES: u64 = 50_000_000;
/// The most blocks that it will hold, and the most steps. Each takes about 100 bytes.
const MAX_HELD: u64 = 5_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Correctness {
    Correct { messages: u64 },
    Wrong(Flaw),
}

/// Checks that `schedule` finishes with the right result on every rank. An error means that it is too large to check.
pub fn verify(schedule: &Schedule) -> Result<Correctness> {
    verify_watched(schedule, &|_| Ok(()))
}

/// The same. `watch` is told now and then of the share that is done, and an error from it ends the check.
pub fn verify_watched(schedule: &Schedule, watch: &dyn Fn(f64) -> Result<()>) -> Result<Correctness> {
    let messages = check_size(schedule)?;
    let of_actor = |actor| schedule.lanes(actor).into_iter().map(move |lane| (actor, lane));
    let lanes: Vec<_> = (0..schedule.actors()).flat_map(of_actor).collect();
    let mut verdict = check_stripes(schedule).and_then(|()| check_parts(schedule, &lanes)).map(|()| 0);
    // Lanes of one rank share its buffers. Two opposite orders expose most races between them.
    for (order, before) in [(LaneOrder::Ascending, 0.0), (LaneOrder::Descending, 0.5)] {
        let mut run = match verdict.and_then(|_| SymbolicRun::new(schedule, &lanes, order)) {
            Ok(run) => run,
            Err(flaw) => return Ok(Correctness::Wrong(flaw)),
        };
        verdict = loop {
            watch(before + 0.5 * run.messages as f64 / messages.max(1) as f64)?;
            match run.advance() {
                Ok(true) => {}
                Ok(false) => break check_run(run, schedule),
                Err(flaw) => break Err(flaw),
            }
        };
    }
    Ok(verdict.map_or_else(Correctness::Wrong, |messages| Correctness::Correct { messages }))
}

/// Looks at one rank at a time, and keeps nothing. Gives the count of messages.
fn check_size(schedule: &Schedule) -> Result<u64> {
    let too_large = |limit: u64, what: &str| {
        let message = format!("the schedule has more than {limit} {what}, the most that can be verified");
        Err(Error::too_large(message).with_hint("verify it on fewer ranks or at a smaller size"))
    };
    let blocks = schedule.stripes.iter().map(|stripe| f64::from(stripe.blocks) * f64::from(stripe.copies));
    if blocks.sum::<f64>() * f64::from(schedule.call.ranks) > MAX_HELD as f64 {
        return too_large(MAX_HELD, "blocks on all its ranks");
    }
    let (mut moves, mut steps, mut messages) = (0u64, 0, 0);
    for lane in (0..schedule.actors()).flat_map(|actor| schedule.lanes(actor)) {
        moves = lane.counted_steps().map(blocks_moved).fold(moves, u64::saturating_add);
        steps += lane.steps().len() as u64;
        if steps > MAX_HELD || lane.steps().len() > Lane::MAX_STEPS {
            return too_large(MAX_HELD.min(steps - 1), "steps");
        }
        if moves > MAX_MOVES {
            return too_large(MAX_MOVES, "moves of a block");
        }
        messages +=
            lane.counted_steps().filter(|(step, _)| matches!(step, Step::Start { .. })).map(|it| it.1).sum::<u64>();
    }
    Ok(messages)
}

fn blocks_moved((step, runs): (&Step, u64)) -> u64 {
    match step {
        Step::Start { chunks, .. } | Step::Copy { from: chunks, .. } => {
            runs.saturating_mul(chunks.count().max(1).into())
        }
        _ => runs.div_ceil(8),
    }
}

fn check_stripes(Schedule { call, stripes, .. }: &Schedule) -> Result<(), Flaw> {
    let covered: Bytes = stripes.iter().map(|stripe| stripe.bytes * stripe.copies.into()).sum();
    if covered != call.size {
        return Err(Flaw::Malformed(format!("the blocks add up to {covered}, not {}", call.size)));
    }
    let shared_out = |stripe: &Stripe| {
        let mut owners = stripe.owners.as_ref().map(|owners| owners.to_vec());
        owners.iter_mut().for_each(|owners| owners.sort_unstable());
        stripe.blocks.is_multiple_of(call.ranks) && owners.is_none_or(|owners| owners.into_iter().eq(0..call.ranks))
    };
    if call.collective.has_block_per_rank() && !stripes.iter().all(shared_out) {
        return Err(Flaw::Malformed(format!("{} needs the same number of blocks for each rank", call.collective)));
    }
    Ok(())
}

/// On symbols a part stands for its whole block, so the parts must add up to that.
fn check_parts(schedule: &Schedule, lanes: &[(Rank, Lane)]) -> Result<(), Flaw> {
    let (sends, mut totals) = (Sends { call: schedule.call, matrix: schedule.matrix.clone() }, BTreeMap::new());
    for (rank, lane) in lanes {
        for (step, runs) in lane.counted_steps() {
            if let Step::Start { to, chunks: Chunks { blocks: Blocks::Part { bytes, .. }, .. } } = step {
                let total: &mut Bytes = totals.entry((*rank, to.rank)).or_default();
                *total = *total + *bytes * runs;
            }
        }
    }
    let due =
        |from: Rank, to: Rank| if from.max(to) < sends.call.ranks { sends.between(from, to) } else { Bytes::ZERO };
    totals.into_iter().find(|&((from, to), total)| total != due(from, to)).map_or(Ok(()), |((from, to), total)| {
        Err(Flaw::WrongResult(format!("rank {from} sends {total} to rank {to}, and owes it {}", due(from, to))))
    })
}

fn check_run(mut run: SymbolicRun, schedule: &Schedule) -> Result<u64, Flaw> {
    let messages = run.finish()?;
    let buffer = if schedule.in_place { Buffer::Input } else { Buffer::Output };
    for (stripe, index) in schedule.stripes.iter().zip(0..) {
        let blocks = (0..stripe.copies).flat_map(|copy| (0..stripe.blocks).map(move |block| (copy, block)));
        for (rank, (copy, block)) in blocks.flat_map(|block| (0..schedule.call.ranks).map(move |rank| (rank, block))) {
            let place = BlockId { stripe: index, copy, block };
            let Some((source, ranks)) = wanted(schedule, stripe, rank, block) else { continue };
            if let Some(difference) =
                run.read(rank, buffer, place).difference(BlockId { block: source, ..place }, ranks)
            {
                let part = if schedule.stripes.len() > 1 { format!(" of stripe {index}") } else { String::new() };
                return Err(Flaw::WrongResult(format!("on rank {rank}, block {block}{part} {difference}")));
            }
        }
    }
    Ok(messages)
}

/// The rank that a block of `stripe` belongs to.
fn owner(stripe: &Stripe, ranks: Rank, block: u32) -> Option<Rank> {
    let share = block.checked_div(stripe.blocks / ranks)?;
    stripe.owners.as_ref().map_or(Some(share), |owners| owners.get(share as usize).copied())
}

/// What `rank` must end up with at `block`: which block of the inputs, summed over which ranks.
fn wanted(schedule: &Schedule, stripe: &Stripe, rank: Rank, block: u32) -> Option<(u32, Range<Rank>)> {
    let (ranks, root, only) = (schedule.call.ranks, schedule.call.root, |rank: Rank| rank..rank + 1);
    match schedule.call.collective {
        Collective::Broadcast => Some((block, only(root))),
        Collective::Reduce => (rank == root).then_some((block, 0..ranks)),
        Collective::AllGather => Some((block, only(owner(stripe, ranks, block)?))),
        Collective::ReduceScatter => (owner(stripe, ranks, block)? == rank).then_some((block, 0..ranks)),
        Collective::Gather => (rank == root).then_some((block, only(owner(stripe, ranks, block)?))),
        Collective::Scatter => (owner(stripe, ranks, block)? == rank).then_some((block, only(root))),
        Collective::AllToAll => {
            let each = stripe.blocks / ranks;
            let share =
                stripe.owners.as_ref().map_or(Some(rank as usize), |all| all.iter().position(|&it| it == rank))?;
            let sender = owner(stripe, ranks, block)?;
            let is_due = schedule.matrix.as_ref().is_none_or(|matrix| !matrix.between(sender, rank).is_zero());
            is_due.then_some((share as u32 * each + block % each, only(sender)))
        }
        Collective::SendRecv => Some((block, only((rank + ranks - 1) % ranks))),
        _ => Some((block, 0..ranks)),
    }
}
