//! From a schedule to a program that takes the same time. A lane becomes a thread block for each of its connections
//! and one for its copies, kept in the lane's order by dependencies.

use std::collections::{BTreeMap, HashMap, HashSet};

use collsim_base::{Bytes, Error, MAX_SIZE, Rank, Result};

use crate::msccl::program::{
    Address, Area, COLLECTIVES, MscclInstruction, MscclProgram, Operation, StepId, ThreadBlock,
};
use crate::msccl::read::{MAX_THREAD_BLOCKS, NUMBER_LIMIT};
use crate::schedule::{Buffer, Chunks, Lane, Peer, Schedule, Step, Stride, Stripe};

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
pub fn export(name: &str, schedule: &Schedule) -> Result<MscclProgram> {
    let mut program = translate(name, schedule, Landing::InPlace)?;
    if !program.ends_with_full_buffers() {
        program = translate(name, schedule, Landing::InScratch)?;
    }
    program.overflow().map_or(Ok(program), |overflow| Err(cannot(overflow)))
}

/// Where messages arrive.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Landing {
    /// So a receive waits for its turn in the lane, and until then may hold up its sender.
    InPlace,
    /// Which costs a copy, but no receive waits, and so every send ends.
    InScratch,
}

fn translate(name: &str, schedule: &Schedule, landing: Landing) -> Result<MscclProgram> {
    let (call, stripes) = (schedule.call, &schedule.stripes);
    if !COLLECTIVES.iter().any(|&(_, known)| known == call.collective) {
        return Err(cannot(format!("it has no name for {}", call.collective)));
    }
    if schedule.stops.is_some() {
        return Err(cannot("it cannot say which route a message takes"));
    }
    if !schedule.switches.is_empty() || schedule.slots.is_some() {
        return Err(cannot("it has no steps for a switch or for NCCL's buffer slots"));
    }
    let chunk = |stripe: &Stripe| stripe.bytes.0 as f64 / f64::from(stripe.blocks);
    if stripes.windows(2).any(|it| (chunk(&it[0]) - chunk(&it[1])).abs() > 1.0) {
        return Err(cannot("its chunks are all of one size"));
    }
    let chunks: u64 = stripes.iter().map(|stripe| u64::from(stripe.blocks) * u64::from(stripe.copies)).sum();
    let chunks = u32::try_from(chunks.max(1)).ok().filter(|&chunks| chunks < NUMBER_LIMIT).ok_or_else(too_large)?;
    let mut program = MscclProgram {
        name: name.into(),
        collective: call.collective,
        chunks,
        in_place: schedule.in_place,
        sizes: Bytes::ZERO..=MAX_SIZE,
        gpus: vec![Vec::new(); call.ranks as usize],
        liberties: Vec::new(),
    };
    let mut steps = 0;
    for rank in 0..call.ranks {
        let (blocks, state) = Default::default();
        let mut gpu = Gpu { schedule, program: &program, landing, rank, steps, blocks, state };
        schedule.lanes(rank).iter().try_for_each(|lane| gpu.lane(lane))?;
        (steps, program.gpus[rank as usize]) = gpu.finish()?;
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

/// What a step waits for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Step(StepId),
    /// The so-manieth on a channel from the rank to itself. A runtime signals only after real steps, so it comes to
    /// those that its giver waited for.
    Signal {
        channel: u32,
        number: usize,
    },
}

#[derive(Default)]
struct State {
    roles: HashMap<Role, usize>,
    /// What the lane's next step waits for, and the sends that its next flush does.
    frontier: Vec<Cause>,
    started: Vec<Cause>,
    /// Steps are numbered without the `nop`s that they will need.
    causes: HashMap<StepId, Vec<Cause>>,
    /// For each channel to the rank itself: what each signal is given after, and how many are taken.
    given: HashMap<u32, Vec<Vec<Cause>>>,
    taken: HashMap<u32, usize>,
    scratch: HashMap<(Buffer, u32), u32>,
    scratch_length: u32,
}

struct Gpu<'a> {
    schedule: &'a Schedule,
    program: &'a MscclProgram,
    landing: Landing,
    rank: Rank,
    /// In the whole program so far.
    steps: usize,
    blocks: Vec<ThreadBlock>,
    state: State,
}

impl Gpu<'_> {
    fn lane(&mut self, lane: &Lane) -> Result<()> {
        (self.state.roles, self.state.frontier, self.state.started) = Default::default();
        for (step, moved) in lane.unrolled() {
            self.step(step, moved)?;
            if self.steps > MAX_STEPS
                || self.blocks.len() > MAX_THREAD_BLOCKS
                || self.state.scratch_length >= NUMBER_LIMIT
            {
                return Err(too_large());
            }
        }
        Ok(())
    }

    /// `moved` is how far loops have moved the step's copy and blocks.
    fn step(&mut self, step: &Step, moved: Stride) -> Result<()> {
        match step {
            Step::Start { to, chunks } if to.rank == self.rank && chunks.count() == 0 => {
                self.state.given.entry(to.channel).or_default().push(self.state.frontier.clone());
            }
            &Step::Receive { from: Peer { rank, channel, .. }, ref into, .. }
                if rank == self.rank && into.count() == 0 =>
            {
                let taken = self.state.taken.entry(channel).or_default();
                self.state.frontier.push(Cause::Signal { channel, number: *taken });
                *taken += 1;
            }
            Step::Start { to, chunks } if to.rank != self.rank && to.rail.is_none() => {
                let places = self.addresses(chunks, moved);
                let source = self.in_a_row(&places, true);
                let before = self.state.frontier.clone();
                let send = self.push(Role::Send(to.rank, to.channel), Operation::Send, source, source, chunks.count());
                self.state.started.push(send);
                self.state.frontier = before;
            }
            Step::Receive { from, into, add } if self.landing == Landing::InScratch => {
                let (row, before) = (self.scratch_row(into.count()), std::mem::take(&mut self.state.frontier));
                self.push(Role::Receive(from.rank, from.channel), Operation::Receive, row, row, into.count());
                self.state.frontier.extend(before);
                self.store(Role::Local, if *add { Operation::Add } else { Operation::Copy }, Some(row), into, moved);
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
            Step::Phase(_) | Step::Repeat { .. } | Step::End => {}
            _ => return Err(cannot("it has no steps for the work and the rails of NCCL's protocols")),
        }
        Ok(())
    }

    fn store(&mut self, role: Role, operation: Operation, source: Option<Address>, into: &Chunks, moved: Stride) {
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
        let row = self.scratch_row(places.len() as u32);
        for (place, packed, count) in pieces(places, row).filter(|_| fill) {
            self.push(Role::Local, Operation::Copy, place, packed, count);
        }
        row
    }

    fn scratch_row(&mut self, length: u32) -> Address {
        let chunk = self.state.scratch_length;
        self.state.scratch_length += length;
        Address { area: Area::Scratch, chunk }
    }

    fn addresses(&mut self, chunks: &Chunks, moved: Stride) -> Vec<Address> {
        let (stripes, program, state) = (&self.schedule.stripes, self.program, &mut self.state);
        let Some(stripe) = stripes.get(chunks.stripe as usize) else { return Vec::new() };
        let before = stripes[..chunks.stripe as usize].iter().map(|stripe| stripe.copies * stripe.blocks).sum::<u32>();
        let first = before + moved.copies * stripe.blocks;
        let address = |block: u32| {
            let plain = first + block;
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
            Address { area, chunk: owner * program.share() + first / program.ranks() + block % each }
        };
        chunks.numbers(stripe.blocks, moved.blocks).map(address).collect()
    }

    /// Adds a step after the lane's frontier, and makes it the new one.
    fn push(&mut self, role: Role, operation: Operation, source: Address, target: Address, count: u32) -> Cause {
        let block = *self.state.roles.entry(role).or_insert_with(|| {
            self.blocks.push(match role {
                Role::Local => ThreadBlock::default(),
                Role::Send(peer, channel) => ThreadBlock { send: Some(peer), channel, ..ThreadBlock::default() },
                Role::Receive(peer, channel) => ThreadBlock { receive: Some(peer), channel, ..ThreadBlock::default() },
            });
            self.blocks.len() - 1
        });
        let steps = &mut self.blocks[block].steps;
        let id = StepId { block, step: steps.len() };
        steps.push(MscclInstruction { operation, source, target, count, after: None, signals: false, offset: 0 });
        self.steps += 1;
        self.state.causes.insert(id, std::mem::replace(&mut self.state.frontier, vec![Cause::Step(id)]));
        Cause::Step(id)
    }

    /// The last step of each other thread block that `waiter` comes after.
    fn awaited(&self, waiter: StepId) -> Result<BTreeMap<usize, usize>> {
        let (mut open, mut seen, mut latest) = (self.state.causes[&waiter].clone(), HashSet::new(), BTreeMap::new());
        while let Some(cause) = open.pop() {
            match cause {
                Cause::Step(StepId { block, step }) => {
                    latest.entry(block).and_modify(|last| *last = step.max(*last)).or_insert(step);
                }
                Cause::Signal { channel, number } if seen.insert(cause) => {
                    let given = self.state.given.get(&channel).and_then(|signals| signals.get(number));
                    open.extend(given.ok_or_else(|| cannot("a rank's signals to itself do not match"))?);
                }
                Cause::Signal { .. } => {}
            }
        }
        latest.remove(&waiter.block);
        Ok(latest)
    }

    /// The program's steps so far, and the thread blocks with their dependencies. A step has room for one, so the
    /// others go on `nop`s before it.
    fn finish(mut self) -> Result<(usize, Vec<ThreadBlock>)> {
        let mut places = HashMap::new();
        for block in 0..self.blocks.len() {
            let (mut steps, mut reached) = (Vec::new(), BTreeMap::new());
            for (step, own) in std::mem::take(&mut self.blocks[block].steps).into_iter().enumerate() {
                let mut awaited = self.awaited(StepId { block, step })?;
                awaited.retain(|other, step| reached.get(other) < Some(step));
                reached.extend(awaited.clone());
                let mut awaited = awaited.into_iter().map(|(block, step)| Some(StepId { block, step }));
                let after = awaited.next_back().flatten();
                self.steps += awaited.len();
                let nop = |after| MscclInstruction { operation: Operation::Wait, count: 0, after, ..own };
                steps.extend(awaited.map(nop));
                places.insert(StepId { block, step }, steps.len());
                steps.push(MscclInstruction { after, ..own });
            }
            self.blocks[block].steps = steps;
        }
        let mut signalling = Vec::new();
        for awaited in self.blocks.iter_mut().flat_map(|block| &mut block.steps).flat_map(|step| &mut step.after) {
            awaited.step = places[awaited];
            signalling.push(*awaited);
        }
        signalling.into_iter().for_each(|id| self.blocks[id.block].steps[id.step].signals = true);
        if self.steps > MAX_STEPS { Err(too_large()) } else { Ok((self.steps, self.blocks)) }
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
