//! A graph as Chakra's files, with its loops unrolled.

use std::collections::{BTreeMap, VecDeque};

use collsim_base::{Bytes, Collective, Rank, Result};
use rustc_hash::FxHashMap;
use serde_json::json;

use super::proto::{AttributeValue, COLLECTIVE, COLLECTIVES, COMPUTE, IoInfo, METADATA, RECEIVE, SEND};
use super::write::{Files, Nodes, admit, attribute, message};
use super::{EFFICIENCY, PART_SIZE, PICOSECONDS};
use crate::graph::{Call, EventId, Exchange, Graph, StreamOp, TimeKind};
use crate::trace::Proceed;

struct Writer<'a> {
    graph: &'a Graph,
    /// By communicator, rank and whether that receives a message: the group, and its number.
    groups: FxHashMap<(u32, Rank, bool), (&'a [Rank], u32)>,
    /// Calls pair by their order within a group, so each stream has groups of its own.
    names: BTreeMap<(u32, u32, u32), (usize, &'a [Rank])>,
}

/// A file for each rank, and `comm_group.json`.
pub fn of_graph(graph: &Graph, proceed: Proceed) -> Result<Files> {
    admit(graph.operations())?;
    let mut writer = Writer { graph, groups: FxHashMap::default(), names: BTreeMap::new() };
    let is_for_messages =
        |id: u32| graph.costs.calls.iter().any(|it| it.communicator == id && it.exchange == Exchange::Message);
    for (communicator, id) in graph.communicators.iter().zip(0..) {
        let has_ends = is_for_messages(id);
        for (group, number) in communicator.groups().zip(0..) {
            writer.groups.extend(
                group.iter().enumerate().map(|(place, &rank)| ((id, rank, has_ends && place > 0), (group, number))),
            );
        }
    }
    let (mut files, mut count) = (Files::new(), 0);
    for rank in 0..graph.ranks() {
        let nodes = writer.nodes(rank);
        count += nodes.0.len() as u64;
        admit(count).and_then(|()| proceed())?;
        files.push(nodes.file(rank));
    }
    let groups = BTreeMap::from_iter(writer.names.into_values());
    files.push(("comm_group.json".into(), format!("{}\n", json!(groups)).into()));
    Ok(files)
}

impl Writer<'_> {
    /// The streams go in turns, each as far as the signals so far allow, so that a node comes after all that it needs.
    fn nodes(&mut self, rank: Rank) -> Nodes {
        let (graph, mut nodes) = (self.graph, Nodes::default());
        let efficiency = |share: &f64| attribute(EFFICIENCY, AttributeValue::Uint64((share * 1e6).round() as u64));
        let attr = Vec::from_iter(graph.costs.efficiencies.first().map(efficiency));
        let listing = nodes.add("## process_group:init ##", METADATA, 0, &[], attr);
        let streams = graph.roles[graph.role_of[rank as usize] as usize].iter();
        let mut streams = Vec::from_iter(streams.map(|stream| (stream.unrolled().peekable(), Vec::new())));
        let (mut signals, mut own, mut has_moved) =
            (FxHashMap::<EventId, VecDeque<Vec<u64>>>::default(), BTreeMap::new(), true);
        while std::mem::take(&mut has_moved) {
            for ((ops, last), stream) in streams.iter_mut().zip(0..) {
                while let Some(op) = ops.next_if(
                    |op| !matches!(op, StreamOp::Wait(event, _) if signals.get(event).is_none_or(|it| it.is_empty())),
                ) {
                    has_moved = true;
                    match op {
                        StreamOp::Signal(event) => signals.entry(event).or_default().push_back(last.clone()),
                        StreamOp::Wait(event, _) => {
                            last.extend(signals.entry(event).or_default().pop_front().unwrap_or_default());
                            last.sort_unstable();
                            last.dedup();
                        }
                        StreamOp::Compute(kernel) => self.kernel(&mut nodes, kernel, stream, last),
                        StreamOp::Collective(call) | StreamOp::Send(call) | StreamOp::Receive(call) => {
                            for _ in 0..graph.costs.calls[call as usize].times {
                                *last = self.call(&mut nodes, (op, call), (rank, stream), last, &mut own);
                            }
                        }
                        StreamOp::Repeat(_) | StreamOp::End => {}
                    }
                }
            }
        }
        let listed = Vec::from_iter(own.into_iter().map(
            |(name, (ranks, purpose))| json!({ "pg_name": name.to_string(), "pg_desc": purpose, "ranks": ranks }),
        ));
        nodes.0[listing as usize].inputs = Some(IoInfo { values: format!("['{}']", json!(listed)).into() });
        nodes
    }

    fn kernel(&self, nodes: &mut Nodes, id: u32, stream: u32, last: &mut Vec<u64>) {
        let kernel = self.graph.costs.kernels[id as usize];
        if !kernel.time.is_zero() {
            let (name, kind) = &self.graph.labels[kernel.label as usize];
            let attr = vec![
                attribute("is_cpu_op", AttributeValue::Bool(*kind == TimeKind::Host)),
                attribute(PICOSECONDS, AttributeValue::Uint64(kernel.time.ps())),
            ];
            *last = vec![nodes.add(name, COMPUTE, stream, last, attr)];
            nodes.0[last[0] as usize].duration_micros = kernel.time.us().round() as u64;
        }
    }

    /// The nodes that end it. `own` gets the groups that the rank is in, and the name of the first call in each.
    fn call(
        &mut self,
        nodes: &mut Nodes,
        (op, id): (StreamOp, u32),
        (rank, stream): (Rank, u32),
        after: &[u64],
        own: &mut BTreeMap<usize, (Vec<Rank>, String)>,
    ) -> Vec<u64> {
        let Call { label, communicator, exchange, size, whole, .. } = self.graph.costs.calls[id as usize];
        let name = &self.graph.labels[label as usize].0;
        let (group, number) = self.groups[&(communicator, rank, matches!(op, StreamOp::Receive(_)))];
        let mut add = |kind, attr| nodes.add(name, kind, stream, after, attr);
        match exchange {
            Exchange::Message => {
                let kind = if matches!(op, StreamOp::Send(_)) { SEND } else { RECEIVE };
                vec![add(kind, message([group[0], group[1]], id, size.0))]
            }
            Exchange::Collective(Collective::SendRecv) => {
                let place = group.iter().position(|&member| member == rank).unwrap_or(0);
                let [before, next] = [group.len() - 1, 1].map(|step| group[(place + step) % group.len()]);
                vec![add(SEND, message([rank, next], id, size.0)), add(RECEIVE, message([before, rank], id, size.0))]
            }
            _ => {
                let collective = exchange.collective();
                let next = self.names.len() + 1;
                let (group_name, _) = *self.names.entry((communicator, number, stream)).or_insert((next, group));
                own.entry(group_name).or_insert_with(|| (group.to_vec(), name.clone()));
                let kind = COLLECTIVES.iter().position(|&(_, it)| it == collective).unwrap_or(0);
                let is_block = matches!(collective, Collective::AllGather | Collective::Gather);
                let input = |size: Bytes| {
                    AttributeValue::Int64(size.0.div_ceil(if is_block { group.len() as u64 } else { 1 }) as i64)
                };
                let attr = [
                    Some(attribute("comm_type", AttributeValue::Int64(kind as i64))),
                    (whole >= size).then(|| attribute("comm_size", input(whole))),
                    Some(attribute("pg_name", AttributeValue::Text(group_name.to_string()))),
                    (size != whole).then(|| attribute(PART_SIZE, input(size))),
                ];
                vec![add(if whole < size { COMPUTE } else { COLLECTIVE }, attr.into_iter().flatten().collect())]
            }
        }
    }
}
