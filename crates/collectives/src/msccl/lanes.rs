//! From a program to a schedule: a thread block is a lane, and a dependency a signal from one lane to another.

use std::collections::HashMap;
use std::sync::Arc;

use collsim_base::Rank;

use crate::msccl::program::{Address, Area, MscclInstruction, MscclProgram, Operation, StepId, ThreadBlock};
use crate::msccl::signals;
use crate::schedule::algorithms::Custom;
use crate::schedule::{Buffer, Chunks, Lane, Peer, Schedule, Stripe};

impl MscclProgram {
    /// For a program that has passed [`Self::check_progress`].
    pub fn into_algorithm(self) -> Custom {
        let (name, collective, ranks) = (self.name.clone(), self.collective, self.ranks());
        let (sizes, program) = (self.sizes.clone(), Arc::new(self));
        Custom::new(&name, collective, Some(ranks), move |call, _| {
            let (stripe, own) = (Stripe::new(call.size, program.chunks), Arc::clone(&program));
            let mut schedule = Schedule::new(call, vec![stripe], move |rank| own.lanes(rank));
            schedule.in_place = program.in_place;
            schedule
        })
        .meant_for(sizes)
    }

    fn lanes(&self, rank: Rank) -> Vec<Lane> {
        let blocks = &self.gpus[rank as usize];
        let signal = |from: usize, to: usize| Peer::on(rank, (from * blocks.len() + to) as u32);
        let waits = needed_waits(blocks);
        let mut waiters = HashMap::<StepId, Vec<usize>>::new();
        waits.iter().for_each(|(waiter, awaited)| waiters.entry(*awaited).or_default().push(waiter.block));
        let waits: HashMap<_, _> = waits.into_iter().collect();
        let lane = |(index, block): (usize, &ThreadBlock)| {
            let mut lane = Lane::new();
            for (step, instruction) in block.steps.iter().enumerate() {
                let id = StepId { block: index, step };
                if let Some(awaited) = waits.get(&id) {
                    lane.receive(signal(awaited.block, index), Chunks::NONE);
                }
                self.write(&mut lane, rank, block, instruction, Buffer::Scratch(1 + index as u32));
                for &waiter in waiters.get(&id).into_iter().flatten() {
                    lane.send(signal(index, waiter), Chunks::NONE);
                }
            }
            lane
        };
        let mut lanes: Vec<_> = blocks.iter().enumerate().map(lane).collect();
        // A GPU with nothing to do still launches.
        lanes.resize_with(blocks.len().max(1), Lane::new);
        lanes
    }

    fn write(&self, lane: &mut Lane, rank: Rank, block: &ThreadBlock, step: &MscclInstruction, registers: Buffer) {
        let [to, from] = [block.send, block.receive].map(|peer| Peer::on(peer.unwrap_or(rank), block.channel));
        let [source, target] = [step.source, step.target].map(|address| self.chunks_at(rank, address, step.count));
        let sum = || Chunks::run_within(0, step.count, 0, step.count).in_buffer(registers);
        match step.operation {
            Operation::Wait => lane,
            Operation::Send => lane.send(to, source),
            Operation::Receive => lane.receive(from, target),
            Operation::ReceiveSend => lane.receive(from, target.clone()).send(to, target),
            Operation::ReceiveAdd => lane.receive(from, sum()).add(source, sum()).copy(sum(), target),
            Operation::AddInPassing => lane.receive(from, sum()).add(source, sum()).send(to, sum()),
            Operation::ReceiveAddSend => {
                lane.receive(from, sum()).add(source, sum()).copy(sum(), target).send(to, sum())
            }
            Operation::Copy => lane.copy(source, target),
            Operation::Add => lane.add(source, target),
        };
    }

    fn chunks_at(&self, rank: Rank, Address { area, chunk }: Address, count: u32) -> Chunks {
        let buffer = match area {
            Area::Scratch => Buffer::Scratch(0),
            Area::Output if !self.in_place => Buffer::Output,
            _ => Buffer::Input,
        };
        let start = chunk + if self.is_one_share(area) { rank * self.share() } else { 0 };
        Chunks::run_within(start, count, 0, count).in_buffer(buffer)
    }
}

/// Each waiting step and what it waits for, without the waits that an earlier one implies. So the signals from one
/// block to another are taken in the order in which they are given.
fn needed_waits(blocks: &[ThreadBlock]) -> Vec<(StepId, StepId)> {
    let (mut waits, mut latest) = (signals::waits(blocks).unwrap_or_default(), HashMap::new());
    waits.retain(|(waiter, awaited)| {
        let blocks = (waiter.block, awaited.block);
        let is_new = latest.get(&blocks) < Some(&awaited.step);
        latest.extend(is_new.then_some((blocks, awaited.step)));
        is_new
    });
    waits
}
