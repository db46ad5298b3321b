//! How much of a trace's communication is simulated, and why the rest is not.

use std::collections::BTreeMap;

use collsim_base::Time;
use serde::Serialize;

use crate::graph::TimeKind;
use crate::trace::Recording;
use crate::trace::gap::{CallTally, Gap};
use crate::trace::recording::{NodeWork, RankGroup, RankPart, TraceNode};

/// Whether a kernel's name is that of a library for communication. Templates and namespaces can come before it.
pub(crate) fn is_of_library(kernel: &str) -> bool {
    ["nccl", "rccl", "msccl", "nvshmem", "deep_ep::", "userbuffers", "cross_device_reduce", "quickreduce"]
        .iter()
        .any(|library| kernel.contains(library))
}

/// Whether a collective's name starts at any word of a kernel's, however it is spelt. Reduce, gather, scatter and
/// broadcast do not count, since compute kernels have those names too.
pub(crate) fn names_collective(kernel: &str) -> bool {
    let (bytes, names) =
        (kernel.as_bytes(), ["allreduce", "allgather", "reducescatter", "alltoall", "all2all", "sendrecv"]);
    let starts_word = |&at: &usize| at == 0 || bytes[at].is_ascii_uppercase() || !bytes[at - 1].is_ascii_alphabetic();
    let letters = |at: usize| bytes[at..].iter().filter(|&&byte| byte != b'_').map(u8::to_ascii_lowercase);
    let mut starts = (0..bytes.len()).filter(|&at| bytes[at].is_ascii_alphabetic()).filter(starts_word);
    // torch.compile names a kernel after the operators that it works for, as when it fills a collective's buffer.
    let is_compiled = kernel.starts_with("triton_") && kernel.contains("_fused_");
    !is_compiled && starts.any(|at| names.iter().any(|name| letters(at).take(name.len()).eq(name.bytes())))
}

impl RankPart {
    /// Its share of its kernel's time.
    fn weight(&self, node: u32) -> Time {
        self.recorded.get(&node).map_or(Time::ZERO, |it| it.time.scaled(1.0 / f64::from(it.sharers)))
    }

    /// Has a call take its recorded time, on any system.
    pub fn keep_as_recorded(&mut self, index: u32, gap: Gap) {
        let (weight, node) = (self.weight(index), &mut self.nodes[index as usize]);
        let time = self.recorded.remove(&index).map_or(Time::ZERO, |it| it.time);
        *node = TraceNode::compute(node.id, node.queue, node.label, time);
        self.gaps.entry(gap).or_default().add(weight);
    }
}

/// Shares of a job's communication, by its recorded time. A call without one counts as much as the mean call.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct TraceCoverage {
    pub unsimulated_pct: f64,
    /// What is simulated among all ranks because the trace names no group.
    pub assumed_group_pct: f64,
}

impl Recording {
    /// With a note for each cause. `fate` says what becomes of the calls of a gap, given whether they have times.
    pub(crate) fn coverage(&self, fate: fn(bool) -> &'static str) -> (TraceCoverage, Vec<String>) {
        let (mut gaps, [mut stated, mut assumed]) = (BTreeMap::<Gap, CallTally>::new(), [CallTally::default(); 2]);
        let mut computing = 0u64;
        for part in &self.parts {
            part.gaps
                .iter()
                .for_each(|(&gap, &own)| _ = gaps.insert(gap, gaps.get(&gap).map_or(own, |it| it.and(own))));
            for (node, index) in part.nodes.iter().zip(0..) {
                match node.work {
                    NodeWork::Compute => computing += u64::from(self.kind(node) == Some(TimeKind::Compute)),
                    NodeWork::Collective(_) if self.groups[node.with as usize] == RankGroup::Unstated => {
                        assumed.add(part.weight(index))
                    }
                    // A handshake is part of the message that follows it.
                    NodeWork::Send | NodeWork::Receive if node.amount == 0 => {}
                    _ => stated.add(part.weight(index)),
                }
            }
        }
        let missed = gaps.values().copied().fold(CallTally::default(), CallTally::and);
        let all = missed.and(stated).and(assumed);
        let weight = |it: CallTally| it.time + it.untimed * if all.timed > 0.0 { all.time / all.timed } else { 1.0 };
        let pct = |it: CallTally| 100.0 * (weight(it) / weight(all).max(f64::MIN_POSITIVE));
        let coverage = TraceCoverage { unsimulated_pct: pct(missed), assumed_group_pct: pct(assumed) };

        let note = |(gap, amount): (Gap, CallTally)| {
            format!("{} of the job's communication {}: {gap}", share(pct(amount)), fate(amount.timed > 0.0))
        };
        let mut notes = Vec::from_iter(gaps.into_iter().map(note));
        notes.extend((coverage.assumed_group_pct > 0.0).then(|| {
            let share = share(coverage.assumed_group_pct);
            format!(
                "the trace names no groups for {share} of the job's communication, which is taken to be among all ranks"
            )
        }));
        notes.extend((self.untimed_compute > 0).then(|| {
            let share = share(100.0 * self.untimed_compute as f64 / computing as f64);
            format!("{share} of the compute nodes count operations but have no duration, so they take no time")
        }));
        (coverage, notes)
    }
}

fn share(pct: f64) -> String {
    if pct < 1.0 { "less than 1%".into() } else { format!("{pct:.0}%") }
}
