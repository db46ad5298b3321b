//! Whether a program runs to its end, told in the file's own terms.

use std::collections::{BTreeMap, HashMap, HashSet};

use collsim_terms::{Error, Rank, Result, Source};

use crate::program::{Instruction, Program, StepId, ThreadBlock};

/// A step of any GPU.
type Step = (Rank, StepId);

impl Program {
    /// Refuses an unmatched send or receive and a cycle of waits, naming the place in `source`.
    pub fn check_progress(&self, source: &Source) -> Result<()> {
        let checked = self.senders().and_then(|senders| self.check_cycles(&senders));
        checked.map_err(|(step, message)| Error::new(message).at(source.line_at(self.instruction(step).offset)))
    }

    fn instruction(&self, (rank, id): Step) -> &Instruction {
        &self.gpus[rank as usize][id.block].steps[id.step]
    }

    fn steps(&self) -> impl Iterator<Item = (Step, &ThreadBlock)> {
        let blocks = self.gpus.iter().zip(0..).flat_map(|(gpu, rank)| gpu.iter().enumerate().map(move |it| (rank, it)));
        blocks.flat_map(|(rank, (block, it))| (0..it.steps.len()).map(move |step| ((rank, StepId { block, step }), it)))
    }

    /// The send that each receive meets.
    fn senders(&self) -> Result<HashMap<Step, Step>, (Step, String)> {
        let mut connections = BTreeMap::<_, (Vec<Step>, Vec<Step>)>::new();
        for (step, block) in self.steps() {
            let operation = self.instruction(step).operation;
            if let Some(peer) = block.send.filter(|_| operation.sends()) {
                connections.entry((step.0, peer, block.channel)).or_default().0.push(step);
            }
            if let Some(peer) = block.receive.filter(|_| operation.receives()) {
                connections.entry((peer, step.0, block.channel)).or_default().1.push(step);
            }
        }
        let mut senders = HashMap::new();
        for ((from, to, channel), (sends, receives)) in connections {
            let unmatched = |step: Step, problem: String| Err((step, format!("unmatched: {} {problem}", name(step))));
            if let Some(&send) = sends.get(receives.len()) {
                return unmatched(send, format!("makes a send that gpu {to} never receives on channel {channel}"));
            }
            if let Some(&receive) = receives.get(sends.len()) {
                return unmatched(
                    receive,
                    format!("waits for a send that gpu {from} never makes on channel {channel}"),
                );
            }
            for (receive, send) in receives.into_iter().zip(sends) {
                let [sent, expected] = [send, receive].map(|step| self.instruction(step).count);
                if sent != expected {
                    return unmatched(receive, format!("expects {expected} chunks, and {} sends {sent}", name(send)));
                }
                senders.insert(receive, send);
            }
        }
        Ok(senders)
    }

    /// A depth-first search along what each step waits for.
    fn check_cycles(&self, senders: &HashMap<Step, Step>) -> Result<(), (Step, String)> {
        let awaited = |step @ (rank, id): Step| {
            let before = id.step.checked_sub(1).map(|step| StepId { step, ..id });
            let local = [before, self.instruction(step).after].into_iter().flatten().map(move |id| (rank, id));
            local.chain(senders.get(&step).copied())
        };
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
