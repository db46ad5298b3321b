//! The communication of decoding, as a graph. It has no kernels, queues or batching.

use collsim_base::{Bytes, Collective, Dtype, Rank};
use collsim_collectives::fused::Fused;

use crate::graph::{Call, Communicator, Exchange, ExpertCall, Graph, Label, Stream, StreamOp, TimeKind};
use crate::training::Workload;

/// The labels of the graph.
pub const ALL_REDUCE: Label = 0;
pub const DISPATCH: Label = 1;
pub const COMBINE: Label = 2;
pub const KV_TRANSFER: Label = 3;

/// Replicas of attention, each split over `tp` ranks, that share their experts in groups of `ep`.
#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    pub workload: &'a Workload,
    pub ranks: Rank,
    pub tp: u32,
    pub ep: u32,
    /// The requests that one replica decodes together.
    pub batch: u32,
    /// For dispatch and combine.
    pub algorithm: Fused,
}

impl Decoder<'_> {
    /// Each of the first replica's ranks gets so much of a request's `prompt`.
    pub fn kv_cache(&self, prompt: u32) -> Bytes {
        Bytes(self.workload.model.kv_cache(prompt, self.tp) as u64)
    }

    /// So many `tokens` of every request. With a `prompt`, `tp` further ranks send its KV cache to the first replica meanwhile.
    pub fn graph(&self, tokens: u32, prompt: Option<u32>) -> Graph {
        let mut graph = Graph::default();
        for name in ["all-reduce", "dispatch", "combine", "KV transfer"] {
            graph.label(name, TimeKind::Communication);
        }
        let decoding = Stream::new("decoding", None, self.decoding(&mut graph, tokens));
        (graph.roles, graph.role_of) = (vec![vec![decoding.clone()]], vec![0; self.ranks as usize]);
        if let Some(prompt) = prompt {
            let pairs = Communicator::new(2, (0..self.tp).flat_map(|rank| [self.ranks + rank, rank]));
            let call = add(&mut graph, KV_TRANSFER, pairs, Exchange::Message, self.kv_cache(prompt));
            let [receiving, sending] =
                [StreamOp::Receive(call), StreamOp::Send(call)].map(|op| Stream::new("KV cache", None, vec![op]));
            graph.roles.extend([vec![decoding, receiving], vec![sending]]);
            graph.role_of[..self.tp as usize].fill(1);
            graph.role_of.extend((0..self.tp).map(|_| 2));
        }
        graph
    }

    fn decoding(&self, graph: &mut Graph, tokens: u32) -> Vec<StreamOp> {
        if tokens == 0 {
            return Vec::new();
        }
        let (model, groups) = (self.workload.model, |size| Communicator::strided(self.ranks, 1, size));
        let states = Dtype::Bf16.size() * model.hidden.into() * self.batch.into();
        let sum = (self.tp > 1)
            .then(|| add(graph, ALL_REDUCE, groups(self.tp), Exchange::Collective(Collective::AllReduce), states));
        let mut of_experts = |label, collective, dtype| {
            let gating = self.workload.gating().filter(|_| self.ep > 1)?;
            let call = ExpertCall { collective, algorithm: self.algorithm, dtype, gating };
            Some(add(
                graph,
                label,
                groups(self.ep),
                Exchange::Experts(call),
                gating.size(self.batch.div_ceil(self.tp), dtype),
            ))
        };
        let (there, back) = (
            of_experts(DISPATCH, Collective::Dispatch, self.workload.token_dtype()),
            of_experts(COMBINE, Collective::Combine, Dtype::Bf16),
        );
        let (mut stream, dense) = (Stream::default(), model.dense_layers());
        stream.push(StreamOp::Repeat(tokens));
        // A layer sums once after attention, and once after its feed-forward part.
        for (layers, calls) in [(dense, vec![sum, sum]), (model.layers - dense, vec![sum, there, back, sum])] {
            if layers > 0 {
                stream.push(StreamOp::Repeat(layers));
                calls.into_iter().flatten().for_each(|call| _ = stream.push(StreamOp::Collective(call)));
                stream.push(StreamOp::End);
            }
        }
        stream.push(StreamOp::End).ops().into()
    }
}

fn add(graph: &mut Graph, label: Label, communicator: Communicator, exchange: Exchange, size: Bytes) -> u32 {
    graph.communicators.push(communicator);
    let call = Call::new(label, graph.communicators.len() as u32 - 1, exchange, size);
    graph.costs.call(Call { is_sized_exactly: true, ..call })
}
