//! What the real runtimes would make of a program: microsoft/msccl, Azure's executor and RCCL.

use std::collections::HashMap;

use collsim_base::{Collective, Rank};

use crate::msccl::program::{MscclProgram, ThreadBlock};

const RUNTIMES: [&str; 3] = ["microsoft/msccl", "Azure's executor", "RCCL"];

/// What a program has of something, and what each of the [`RUNTIMES`] allows.
struct Limit {
    what: &'static str,
    most: usize,
    allowed: [usize; 3],
}

impl Limit {
    fn new(what: &'static str, counts: impl Iterator<Item = usize>, allowed: [usize; 3]) -> Self {
        Self { what, most: counts.max().unwrap_or(0), allowed }
    }

    fn excess(&self) -> Option<String> {
        let Self { what, most, allowed } = self;
        let exceeded = RUNTIMES.iter().zip(allowed).filter(|(_, limit)| most > limit);
        let exceeded = Vec::from_iter(exceeded.map(|(runtime, limit)| format!("{runtime} allows {limit}")));
        match allowed {
            _ if exceeded.is_empty() => None,
            [first, ..] if *allowed == [*first; 3] => {
                Some(format!("MSCCL's runtime would refuse it: it has {most} {what}, where it allows {first}"))
            }
            _ => Some(format!("it has {most} {what}, where {}", exceeded.join(", "))),
        }
    }
}

impl MscclProgram {
    /// Why a runtime would refuse this program, or leave it unused.
    pub(crate) fn obstacles(&self) -> Vec<String> {
        let limits = self.checked_limits().into_iter().chain(self.field_widths()).filter_map(|it| it.excess());
        let unused = (!self.chunks.is_power_of_two()).then(|| {
            format!("a runtime uses it only for a multiple of {} elements, which no power of two is", self.chunks)
        });
        let spelling = (self.collective == Collective::ReduceScatter).then_some(
            "`coll` must be `reducescatter` for Azure's executor and RCCL, and `reduce_scatter` for microsoft/msccl",
        );
        limits.chain(unused).chain(spelling.map(Into::into)).collect()
    }

    /// A number that a runtime would load and cut short, so that it hangs or writes astray.
    pub(crate) fn overflow(&self) -> Option<String> {
        let limits = self.checked_limits();
        let loads = (0..RUNTIMES.len()).any(|runtime| limits.iter().all(|it| it.most <= it.allowed[runtime]));
        self.field_widths().iter().find_map(Limit::excess).filter(|_| loads)
    }

    fn checked_limits(&self) -> [Limit; 7] {
        let (gpus, blocks) = (|| self.gpus.iter(), || self.gpus.iter().flatten());
        let on_a_channel = |peer: fn(&ThreadBlock) -> Option<Rank>| {
            gpus().flat_map(move |gpu| {
                let mut counts = HashMap::new();
                gpu.iter().filter(|it| peer(it).is_some()).for_each(|it| *counts.entry(it.channel).or_insert(0) += 1);
                counts.into_values()
            })
        };
        // A parser keeps the root, every <gpu>, and what its own GPU holds.
        let elements = gpus().map(|gpu| 1 + self.gpus.len() + gpu.iter().map(|it| 1 + it.steps.len()).sum::<usize>());
        [
            Limit::new("steps in a thread block", blocks().map(|it| it.steps.len()), [256, 64, 64]),
            Limit::new("thread blocks on a GPU", gpus().map(Vec::len), [216, 216, 64]),
            Limit::new("sending thread blocks on a channel", on_a_channel(|it| it.send), [32; 3]),
            Limit::new("receiving thread blocks on a channel", on_a_channel(|it| it.receive), [32; 3]),
            Limit::new("channels", blocks().map(|it| it.channel as usize + 1), [32; 3]),
            Limit::new("chunks in a step", blocks().flat_map(|it| &it.steps).map(|it| it.count as usize), [71; 3]),
            Limit::new("XML elements for a GPU", elements, [4096; 3]),
        ]
    }

    /// Offsets are kept in 16 bits, and `depid` in 8.
    fn field_widths(&self) -> [Limit; 2] {
        let steps = || self.gpus.iter().flatten().flat_map(|block| &block.steps);
        let offsets = steps().map(|it| it.source.chunk.max(it.target.chunk) as usize);
        [
            Limit::new("as an offset", offsets, [i16::MAX as usize; 3]),
            Limit::new("as a `depid`", steps().filter_map(|it| Some(it.after?.block)), [i8::MAX as usize; 3]),
        ]
    }
}
