//! From a schedule to a program that takes the same time. A lane becomes a thread block for each of its connections
//! and one for its copies, kept in the lane's order by dependencies.

use std::collections::HashMap;

use collsim_schedule::{Buffer, Chunks, Lane, Peer, Schedule, Step};
use collsim_terms::{Error, Rank, Result};

use crate::program::{Address, Area, COLLECTIVES, Instruction, Operation, Program, StepId, ThreadBlock};
use crate::read::{MAX_THREAD_BLOCKS, NUMBER_LIMIT};

/// So that the file is small enough to be read back.
const MAX_STEPS: usize = 1_000_000;

fn cannot(reason: impl std::fmt::Display) -> Error {
    Error::new(format!("MSCCL XML cannot hold this schedule: {reason}"))
}

fn too_large() -> Error {
    cannot(format!(
        "the limits are {MAX_STEPS} steps, {MAX_THREAD_BLOCKS} thread blocks a GPU and {NUMBER_LIMIT} chunks"
    ))
}

/// `schedule` must have passed the verifier.
pub fn export(name: &str, schedule: &Schedule) -> Result<Program> {
    let (call, stripes) = (schedule.call, &schedule.stripes);
    if !COLLECTIVES.iter().any(|&(_, known)| known == call.collective) {
        return Err(cannot(format!("it has no name for {}", call.collective)));
    }
    if !schedule.switches.is_empty() || schedule.slots.is_some() {
        return Err(cannot("it has no steps for a switch or for NCCL's buffer slots"));
    }
    if stripes.windows(2).any(|it| it[0].blocks != it[1].blocks || it[0].bytes.0.abs_diff(it[1].bytes.0) > 1) {
        return Err(cannot("its chunks are all of one size"));
    }
    let chunks: u64 = stripes.iter().map(|stripe| u64::from(stripe.blocks) * u64::from(stripe.copies)).sum();
    let chunks = u32::try_from(chunks.max(1)).ok().filter(|&chunks| chunks < NUMBER_LIMIT).ok_or_else(too_large)?;
    let gpus = vec![Vec::new(); call.ranks as usize];
    let mut program =
        Program { name: name.into(), collective: call.collective, chunks, in_place: schedule.in_place, gpus };
    let mut steps = 0;
    for rank in 0..call.ranks {
        let mut gpu = Gpu { schedule, program: &program, rank, steps, blocks: Vec::new(), state: State::default() };
        schedule.lanes(rank).iter().try_for_each(|lane| gpu.lane(lane))?;
        (steps, program.gpus[rank as usize]) = (gpu.steps, gpu.finish()?);
    }
    Ok(program)
}

/// Which thread block of a lane a step goes to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Local,
    Send(Rank, u32),
    Receive(Rank, u32),
}

#[derive(Default)]
struct State {
    roles: HashMap<Role, usize>,
    /// What the lane's next step waits for, and the sends that its next flush does.
    frontier: Vec<StepId>,
    started: Vec<StepId>,
    /// For each channel to the rank itself: the steps that give signals, and those that take them.
    signals: HashMap<u32, [Vec<StepId>; 2]>,
    scratch: HashMap<(Buffer, u32), u32>,
    scratch_length: u32,
}

struct Gpu<'a> {
    schedule: &'a Schedule,
    program: &'a Program,
    rank: Rank,
    /// In the whole program so far.
    steps: usize,
    blocks: Vec<ThreadBlock>,
    state: State,
}

impl Gpu<'_> {
    fn lane(&mut self, lane: &Lane) -> Result<()> {
        (self.state.roles, self.state.frontier, self.state.started) = Default::default();
        let (mut next, mut loops, mut moved) = (0, Vec::new(), (0, 0));
        while let Some(step) = lane.steps().get(next) {
            match *step {
                Step::Repeat { times, stride } => loops.push((next, times, stride, moved)),
                Step::End => match loops.pop() {
                    Some((body, left @ 2.., stride, before)) => {
                        (next, moved) = (body, (moved.0 + stride.copies, moved.1 + stride.blocks));
                        loops.push((body, left - 1, stride, before));
                    }
                    ended => moved = ended.map_or(moved, |(.., before)| before),
                },
                _ => self.step(step, moved)?,
            }
            if self.steps > MAX_STEPS
                || self.blocks.len() > MAX_THREAD_BLOCKS
                || self.state.scratch_length >= NUMBER_LIMIT
            {
                return Err(too_large());
            }
            next += 1;
        }
        Ok(())
    }

    /// `moved` is how far loops have moved the step's copy and blocks.
    fn step(&mut self, step: &Step, moved: (u32, i64)) -> Result<()> {
        match step {
            Step::Start { to, chunks } if to.rank == self.rank && chunks.count() == 0 => self.signal(*to, 0),
            Step::Receive { from, into, .. } if from.rank == self.rank && into.count() == 0 => self.signal(*from, 1),
            Step::Start { to, chunks } if to.rank != self.rank && to.rail.is_none() => {
                let places = self.addresses(chunks, moved);
                let source = self.in_a_row(&places, true);
                let before = self.state.frontier.clone();
                let send = self.push(Role::Send(to.rank, to.channel), Operation::Send, source, source, chunks.count());
                self.state.started.push(send);
                self.state.frontier = before;
            }
            Step::Receive { from, into, add } => {
                let operation = if *add { Operation::ReceiveAdd } else { Operation::Receive };
                self.store(Role::Receive(from.rank, from.channel), operation, None, into, moved);
            }
            Step::Copy { from, into, add } => {
                let places = self.addresses(from, moved);
                let source = self.in_a_row(&places, true);
                self.store(Role::Local, if *add { Operation::Add } else { Operation::Copy }, Some(source), into, moved);
            }
            Step::Flush => self.state.frontier.append(&mut self.state.started),
            Step::Phase(_) => {}
            _ => return Err(cannot("it has no steps for the work and the rails of NCCL's protocols")),
        }
        Ok(())
    }

    fn signal(&mut self, peer: Peer, end: usize) {
        self.push(Role::Local, Operation::Wait, Address::default(), Address::default(), 0);
        // A second step, so that the signal has a dependency slot of its own.
        let step = self.push(Role::Local, Operation::Wait, Address::default(), Address::default(), 0);
        self.state.signals.entry(peer.channel).or_default()[end].push(step);
    }

    fn store(&mut self, role: Role, operation: Operation, source: Option<Address>, into: &Chunks, moved: (u32, i64)) {
        let places = self.addresses(into, moved);
        let target = self.in_a_row(&places, matches!(operation, Operation::Add | Operation::ReceiveAdd));
        self.push(role, operation, source.unwrap_or(target), target, into.count());
        for (place, packed, count) in pieces(&places, target).filter(|(place, packed, _)| place != packed) {
            self.push(Role::Local, Operation::Copy, packed, place, count);
        }
    }

    /// A step takes consecutive chunks, so scattered ones get a row of scratch, which `fill` copies them to.
    fn in_a_row(&mut self, places: &[Address], fill: bool) -> Address {
        if places.chunk_by(follows).count() <= 1 {
            return places.first().copied().unwrap_or_default();
        }
        let row = Address { area: Area::Scratch, chunk: self.state.scratch_length };
        self.state.scratch_length += places.len() as u32;
        for (place, packed, count) in pieces(places, row).filter(|_| fill) {
            self.push(Role::Local, Operation::Copy, place, packed, count);
        }
        row
    }

    fn addresses(&mut self, chunks: &Chunks, (copy, shift): (u32, i64)) -> Vec<Address> {
        let (stripes, program, state) = (&self.schedule.stripes, self.program, &mut self.state);
        let Some(stripe) = stripes.get(chunks.stripe as usize) else { return Vec::new() };
        let instance = copy + stripes[..chunks.stripe as usize].iter().map(|stripe| stripe.copies).sum::<u32>();
        let address = |block: u32| {
            let plain = instance * stripe.blocks + block;
            let area = match chunks.buffer {
                Buffer::Input => program.whole_area(),
                Buffer::Output => Area::Output,
                other => {
                    let chunk = *state.scratch.entry((other, plain)).or_insert(state.scratch_length);
                    state.scratch_length = state.scratch_length.max(chunk + 1);
                    return Address { area: Area::Scratch, chunk };
                }
            };
            if !program.collective.has_block_per_rank() {
                return Address { area, chunk: plain };
            }
            // The file keeps all of a rank's chunks together.
            let each = stripe.blocks / program.ranks();
            let owner = stripe.owners.as_ref().map_or(block / each, |owners| owners[(block / each) as usize]);
            Address { area, chunk: owner * program.share() + instance * each + block % each }
        };
        chunks.numbers(stripe.blocks, shift).map(address).collect()
    }

    /// Adds a step after the lane's frontier, and makes it the new one.
    fn push(&mut self, role: Role, operation: Operation, source: Address, target: Address, count: u32) -> StepId {
        let block = *self.state.roles.entry(role).or_insert_with(|| {
            self.blocks.push(match role {
                Role::Local => ThreadBlock::default(),
                Role::Send(peer, channel) => ThreadBlock { send: Some(peer), channel, ..ThreadBlock::default() },
                Role::Receive(peer, channel) => ThreadBlock { receive: Some(peer), channel, ..ThreadBlock::default() },
            });
            self.blocks.len() - 1
        });
        let (steps, frontier) = (&mut self.blocks[block].steps, &mut self.state.frontier);
        frontier.retain(|step| step.block != block);
        self.steps += frontier.len().max(1);
        let own = Instruction { operation, source, target, count, after: frontier.pop(), offset: 0 };
        let wait = |step| Instruction { operation: Operation::Wait, count: 0, after: Some(step), ..own };
        steps.extend(frontier.drain(..).map(wait).chain([own]));
        let id = StepId { block, step: steps.len() - 1 };
        frontier.push(id);
        id
    }

    fn finish(mut self) -> Result<Vec<ThreadBlock>> {
        for [given, taken] in self.state.signals.into_values() {
            if given.len() != taken.len() {
                return Err(cannot("a rank's signals to itself do not match"));
            }
            given.into_iter().zip(taken).for_each(|(it, at)| self.blocks[at.block].steps[at.step].after = Some(it));
        }
        Ok(self.blocks)
    }
}

fn follows(a: &Address, b: &Address) -> bool {
    a.chunk + 1 == b.chunk
}

/// Each run of consecutive `places`, where it lies in a row that starts at `row`, and its length.
fn pieces(places: &[Address], row: Address) -> impl Iterator<Item = (Address, Address, u32)> {
    places.chunk_by(follows).scan(row, |next, run| {
        let packed = *next;
        next.chunk += run.len() as u32;
        Some((run[0], packed, run.len() as u32))
    })
}
