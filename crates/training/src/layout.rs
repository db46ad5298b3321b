//! How a workload is split over ranks.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use collsim_system::System;
use collsim_terms::{Error, MAX_RANKS, Rank, Result};

use crate::{ContextParallel, Workload};

/// The degrees of data, tensor, pipeline and context parallelism, written `dp1-tp2-pp4-cp1-RC`.
///
/// Ranks count as in Megatron: through the tensor group first, then the context group, the replicas and the stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Layout {
    pub dp: u32,
    pub tp: u32,
    pub pp: u32,
    pub cp: u32,
    /// Every layer runs forward again before its backward pass, and keeps only its input.
    pub recompute: bool,
}

impl Layout {
    /// Every layout that is valid for `workload` on `ranks` ranks, with and without recomputation.
    pub fn all(workload: &Workload, ranks: Rank) -> Vec<Self> {
        let divisors: Vec<u32> = (1..=ranks).filter(|&degree| ranks.is_multiple_of(degree)).collect();
        let dividing = |count: u32| divisors.iter().copied().filter(move |&degree| count.is_multiple_of(degree));
        let mut layouts = Vec::new();
        for tp in dividing(workload.model.kv_heads) {
            for pp in dividing(ranks / tp).filter(|&pp| workload.model.layers.is_multiple_of(pp)) {
                for cp in dividing(ranks / tp / pp) {
                    let dp = ranks / tp / pp / cp;
                    layouts.extend([false, true].map(|recompute| Self { dp, tp, pp, cp, recompute }));
                }
            }
        }
        layouts.retain(|layout| layout.check(workload, ranks).is_ok());
        layouts.sort_unstable();
        layouts
    }

    pub fn ranks(self) -> Rank {
        self.degrees().into_iter().fold(1, u32::saturating_mul)
    }

    /// The nodes of `system` that it fills. A lone level is one node.
    pub fn nodes(self, system: &System) -> u32 {
        match system.fabric().tiers() {
            [node, _, ..] => self.ranks().div_ceil(node.members),
            _ => 1,
        }
    }

    /// `dp`, `tp`, `pp` and `cp`.
    pub fn degrees(self) -> [u32; 4] {
        [self.dp, self.tp, self.pp, self.cp]
    }

    /// The pipeline stage that `rank` belongs to.
    pub fn stage_of(self, rank: Rank) -> u32 {
        rank / (self.ranks() / self.pp)
    }

    pub fn ranks_of(self, stage: u32) -> Range<Rank> {
        let count = self.ranks() / self.pp;
        stage * count..(stage + 1) * count
    }

    /// Says why `workload` cannot run this way on `ranks` ranks, if it cannot.
    pub fn check(self, workload: &Workload, ranks: Rank) -> Result<()> {
        if self.ranks() != ranks || self.degrees().contains(&0) {
            return Err(Error::new(format!("{self} needs {} ranks, and the system has {ranks}", self.ranks()))
                .with_hint("dp × tp × pp × cp must be the rank count; --nodes resizes the system"));
        }
        let (Self { dp, tp, pp, cp, .. }, model) = (self, workload.model);
        let ulysses = workload.context_parallel == ContextParallel::Ulysses;
        let splits = [
            ("pp", pp, model.layers, "layers"),
            ("tp", tp, model.heads, "heads"),
            ("tp", tp, model.kv_heads, "KV heads"),
            ("tp", tp, model.ffn, "feed-forward columns"),
            ("dp", dp, workload.global_batch / workload.micro_batch, "micro-batches of a step"),
            ("tp × cp", tp * cp, workload.sequence, "tokens of a sequence"),
            ("tp × cp", if ulysses { tp * cp } else { 1 }, model.kv_heads, "KV heads, as Ulysses needs"),
            // Each rank takes an early and a late piece, to even out the causal mask's work.
            ("2 × cp", if ulysses || cp == 1 { 1 } else { 2 * cp }, workload.sequence, "tokens, as a ring needs"),
        ];
        match splits.into_iter().find(|&(_, parts, count, _)| !count.is_multiple_of(parts)) {
            Some((degree, parts, count, things)) => {
                Err(Error::new(format!("{self}: {degree} = {parts} does not divide the {count} {things}"))
                    .with_hint("`--parallel all` tries the layouts that are valid"))
            }
            None => Ok(()),
        }
    }
}

/// The parts may come in any order. A degree that is left out is 1, and there is no recomputation without `RC`.
impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = |problem: String| {
            Error::new(format!("`{text}` is not a layout: {problem}"))
                .with_hint("write it like dp1-tp2-pp4-cp1-RC, with noRC for no recomputation")
        };
        let (mut degrees, mut recompute) = ([None; 4], None);
        for part in text.trim().to_lowercase().split(['-', '_']) {
            let named = |(index, name)| Some((index, part.strip_prefix(name)?.parse::<u32>().ok()?));
            let repeated = match (part, ["dp", "tp", "pp", "cp"].into_iter().enumerate().find_map(named)) {
                ("rc" | "norc", _) => recompute.replace(part == "rc").is_some(),
                (_, Some((index, degree @ 1..))) => degrees[index].replace(degree).is_some(),
                _ => return Err(wrong(format!("`{part}` is not dp, tp, pp or cp with a degree from 1, RC or noRC"))),
            };
            if repeated {
                return Err(wrong(format!("`{part}` repeats an earlier part")));
            }
        }
        let [dp, tp, pp, cp] = degrees.map(|degree| degree.unwrap_or(1));
        let layout = Self { dp, tp, pp, cp, recompute: recompute.unwrap_or(false) };
        if layout.ranks() > MAX_RANKS { Err(wrong(format!("it has more than {MAX_RANKS} ranks"))) } else { Ok(layout) }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { dp, tp, pp, cp, recompute } = self;
        f.pad(&format!("dp{dp}-tp{tp}-pp{pp}-cp{cp}-{}", if *recompute { "RC" } else { "noRC" }))
    }
}

impl serde::Serialize for Layout {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
