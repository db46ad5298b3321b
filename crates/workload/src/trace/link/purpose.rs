//! What a group of ranks is for: from what the job calls it, or else from its calls.

use std::collections::BTreeMap;

use collsim_base::Collective;
use rustc_hash::FxHashSet;

use super::groups::Session;
use crate::graph::TimeKind;
use crate::trace::Recording;
use crate::trace::recording::RankGroup;

/// As in Megatron's `EXPERT_DATA_PARALLEL_GROUP`, a device mesh's `mesh_dp_shard`, and the steps that collsim writes.
const DATA_WORDS: [&str; 11] =
    ["data", "dp", "ddp", "fsdp", "efsdp", "hsdp", "replicate", "shard", "batch", "gradient", "weight"];
const MODEL_WORDS: [&str; 13] =
    ["model", "mp", "tensor", "tp", "etp", "sp", "pipeline", "pp", "context", "cp", "expert", "ep", "embedding"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Its ranks work on different samples.
    Data,
    /// Its ranks share the work on a sample.
    Model,
    Open,
}

impl Session {
    pub(super) fn purpose(&self, recording: &Recording) -> Purpose {
        let group = &recording.groups[self.group as usize];
        let listing = if let RankGroup::Named(name) = group { recording.listed.get(name) } else { None };
        let description = listing.map_or(String::new(), |it| it.description.to_lowercase());
        let says = |words: &[&str]| description.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word));
        match () {
            () if says(&DATA_WORDS) => Purpose::Data,
            () if says(&MODEL_WORDS) || self.reduces_activations(recording) => Purpose::Model,
            () if self.ranks.len() < recording.ranks.unwrap_or(0) as usize && self.only_dispatches() => Purpose::Model,
            () => Purpose::Open,
        }
    }

    /// As a group of experts does.
    pub(super) fn only_dispatches(&self) -> bool {
        self.calls.iter().all(|(collective, _)| *collective == Collective::AllToAll)
    }

    pub(super) fn bytes(&self) -> f64 {
        self.calls.iter().map(|(_, size)| size.0 as f64).sum()
    }

    /// As a tensor-parallel group does: layer after layer it reduces one size, the next kernel waits for that, and it
    /// begins in the forward pass, which is a step's first third. Gradients come later, and are needed only at the end.
    fn reduces_activations(&self, recording: &Recording) -> bool {
        let (part, nodes) = (&recording.parts[self.members[0].0], &self.members[0].1);
        // A reduce-scatter in the default group is that of FSDP or ZeRO.
        let is_default = recording.groups[self.group as usize] == RankGroup::Whole;
        let mut by_size = BTreeMap::<u64, Vec<u32>>::new();
        for (&(collective, size), &node) in self.calls.iter().zip(nodes) {
            if collective == Collective::AllReduce || (collective == Collective::ReduceScatter && !is_default) {
                by_size.entry(size.0).or_default().push(node);
            }
        }
        let bytes = |(size, calls): &(u64, Vec<u32>)| *size as f64 * calls.len() as f64;
        let heaviest = by_size.into_iter().max_by(|a, b| bytes(a).total_cmp(&bytes(b)));
        let Some((_, calls)) = heaviest.filter(|it| bytes(it) >= self.bytes() / 10.0) else { return false };

        let computes = |node: &u32| recording.kind(&part.nodes[*node as usize]) == Some(TimeKind::Compute);
        let kernels = Vec::from_iter((0..part.nodes.len() as u32).filter(computes));
        let before = |call: u32| kernels.partition_point(|&kernel| kernel < call);
        let mut unawaited =
            FxHashSet::from_iter(calls.iter().filter_map(|&call| Some([*kernels.get(before(call))?, call])));
        let awaited = part.dependencies.iter().filter(|pair| unawaited.remove(*pair)).count();
        let time = |kernels: &[u32]| kernels.iter().map(|&it| u128::from(part.nodes[it as usize].amount)).sum::<u128>();
        let steps = part.measured.as_ref().map_or(1, |it| it.steps.max(1));
        awaited >= 2 * steps as usize && 3 * u128::from(steps) * time(&kernels[..before(calls[0])]) <= time(&kernels)
    }
}
