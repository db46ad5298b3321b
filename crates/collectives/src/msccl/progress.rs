//! Whether a program runs to its end, by the runtimes' rules, told in the file's own terms.

use std::collections::{BTreeMap, HashMap, HashSet};

use collsim_base::{Error, Rank, Result, Source, counted};

use crate::msccl::program::{MscclInstruction, MscclProgram, StepId, ThreadBlock};
use crate::msccl::signals;

/// What a connection holds in a large call: NCCL's eight slots, four to a chunk.
const BUFFERED_CHUNKS: u64 = 2;

/// A step of any GPU.
type Step = (Rank, StepId);
/// A step that cannot end, and why.
type Stall = (Step, String);
/// The sends and the receives of each sender, receiver and channel.
type Connections = BTreeMap<(Rank, Rank, u32), (Vec<Step>, Vec<Step>)>;

impl MscclProgram {
    /// Refuses an unmatched send or receive, a wait that no signal ends and a cycle of waits, naming the place in
    /// `source`.
    pub fn check_progress(&self, source: &Source) -> Result<()> {
        let checked = self.check_with(&HashMap::new());
        checked.map_err(|(step, message)| Error::new(message).at(source.line_at(self.instruction(step).offset)))
    }

    /// Whether it also ends when sends wait for room in their connection. It must have no step that both receives and
    /// sends.
    pub(crate) fn ends_with_full_buffers(&self) -> bool {
        let mut drainers = HashMap::new();
        for (sends, receives) in self.connections().into_values() {
            let totals = sends.iter().scan(0, |total, &send| {
                *total += u64::from(self.instruction(send).count);
                Some(*total)
            });
            let totals = Vec::from_iter(totals);
            for (&send, &total) in sends.iter().zip(&totals).filter(|(_, total)| **total > BUFFERED_CHUNKS) {
                let drainer = receives.get(totals.partition_point(|&taken| taken + BUFFERED_CHUNKS < total));
                drainers.extend(drainer.map(|&receive| (send, receive)));
            }
        }
        self.check_with(&drainers).is_ok()
    }

    /// `drainers` has the receive that must begin before a send can end.
    fn check_with(&self, drainers: &HashMap<Step, Step>) -> Result<(), Stall> {
        let (senders, signallers) = (self.senders()?, self.signallers()?);
        let before_start = |step @ (rank, id): Step| {
            let previous = id.step.checked_sub(1).map(|step| (rank, StepId { step, ..id }));
            previous.into_iter().chain(signallers.get(&step).copied())
        };
        self.check_cycles(|step| {
            let room = drainers.get(&step).copied().into_iter().flat_map(before_start);
            before_start(step).chain(senders.get(&step).copied()).chain(room)
        })
    }

    /// The step whose signal each waiting one gets.
    fn signallers(&self) -> Result<HashMap<Step, Step>, Stall> {
        let mut signallers = HashMap::new();
        for (gpu, rank) in self.gpus.iter().zip(0..) {
            let waits = signals::waits(gpu).map_err(|(id, why)| ((rank, id), format!("{} {why}", name((rank, id)))))?;
            signallers.extend(waits.into_iter().map(|(waiter, awaited)| ((rank, waiter), (rank, awaited))));
        }
        Ok(signallers)
    }

    fn instruction(&self, (rank, id): Step) -> &MscclInstruction {
        &self.gpus[rank as usize][id.block].steps[id.step]
    }

    fn steps(&self) -> impl Iterator<Item = (Step, &ThreadBlock)> {
        let blocks = self.gpus.iter().zip(0..).flat_map(|(gpu, rank)| gpu.iter().enumerate().map(move |it| (rank, it)));
        blocks.flat_map(|(rank, (block, it))| (0..it.steps.len()).map(move |step| ((rank, StepId { block, step }), it)))
    }

    fn connections(&self) -> Connections {
        let mut connections = Connections::new();
        for (step, block) in self.steps() {
            let operation = self.instruction(step).operation;
            if let Some(peer) = block.send.filter(|_| operation.sends()) {
                connections.entry((step.0, peer, block.channel)).or_default().0.push(step);
            }
            if let Some(peer) = block.receive.filter(|_| operation.receives()) {
                connections.entry((peer, step.0, block.channel)).or_default().1.push(step);
            }
        }
        connections
    }

    /// The send that each receive meets.
    fn senders(&self) -> Result<HashMap<Step, Step>, Stall> {
        let mut senders = HashMap::new();
        for ((from, to, channel), (sends, receives)) in self.connections() {
            let unmatched = |step: Step, problem: String| Err((step, format!("unmatched: {} {problem}", name(step))));
            if let Some(&send) = sends.get(receives.len()) {
                return unmatched(send, format!("makes a send that gpu {to} never receives on channel {channel}"));
            }
            if let Some(&receive) = receives.get(sends.len()) {
                let problem = format!("waits for a send that gpu {from} never makes on channel {channel}");
                return unmatched(receive, problem);
            }
            for (receive, send) in receives.into_iter().zip(sends) {
                let [sent, expected] = [send, receive].map(|step| self.instruction(step).count);
                if sent != expected {
                    return unmatched(
                        receive,
                        format!(
                            "expects {expected}, and {} sends {sent}",
                            name(send),
                            expected = counted(expected, "chunk")
                        ),
                    );
                }
                senders.insert(receive, send);
            }
        }
        Ok(senders)
    }

    /// A depth-first search along what each step waits for.
    fn check_cycles<I: Iterator<Item = Step>>(&self, awaited: impl Fn(Step) -> I) -> Result<(), Stall> {
        let (mut entered, mut done) = (HashSet::new(), HashSet::new());
        for (start, _) in self.steps() {
            let mut path = vec![start];
            while let Some(&step) = path.last() {
                entered.insert(step);
                match awaited(step).find(|other| !done.contains(other)) {
                    Some(other) if entered.contains(&other) => {
                        let cycle: Vec<_> = path.into_iter().skip_while(|&step| step != other).collect();
                        return Err((other, describe(&cycle)));
                    }
                    Some(other) => path.push(other),
                    None => done.extend(path.pop()),
                }
            }
        }
        Ok(())
    }
}

fn name((rank, id): Step) -> String {
    format!("gpu {rank} tb {} step {}", id.block, id.step)
}

fn describe(cycle: &[Step]) -> String {
    const SHOWN: usize = 8;
    let names: Vec<_> = cycle.iter().chain(cycle.first()).take(SHOWN).copied().map(name).collect();
    let rest = if cycle.len() >= SHOWN { ", and so on back to the first" } else { "" };
    format!("deadlock: in a dependency cycle, {}{rest}", names.join(" waits for "))
}
