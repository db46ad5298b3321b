//! Chakra's execution traces: a file of length-prefixed protocol buffers for each rank.

mod from_graph;
mod from_schedule;
mod order;
mod proto;
mod write;

use std::collections::BTreeMap;
use std::io::{BufRead, Read};

use collsim_base::{Bytes, Error, MAX_RANKS, Rank, Result, Time};
pub use from_graph::of_graph;
pub use from_schedule::of_schedule;
use prost::Message;
use proto::{AttributeValue, COLLECTIVE, COLLECTIVES, GlobalMetadata, METADATA, NODE_TYPES, RECEIVE, SEND};
use rustc_hash::FxHashMap;
use serde::Deserialize;
pub use write::{Files, is_exported};

use crate::graph::TimeKind;
use crate::trace::coverage::{is_of_library, names_collective};
use crate::trace::gap::Gap;
use crate::trace::input::unreadable;
use crate::trace::recording::{NodeWork, RankGroup, RankPart, Recorded, TraceCensus, TraceNode};
use crate::trace::{Proceed, Recording, TraceInput};

const LARGEST_RECORD: Bytes = Bytes::mib(64);
/// What `duration_micros` cannot hold. Other readers ignore it.
const PICOSECONDS: &str = "duration_ps";
/// Of the part of a call that a node runs, where that is not all of `comm_size`. The other part is a compute node of no
/// duration, so that other readers see each call once and whole.
const PART_SIZE: &str = "part_size";
/// Of the node that lists the groups: the job's `collective_efficiency`, in millionths.
const EFFICIENCY: &str = "efficiency_ppm";
const HOST: &str = "host";

/// Whether `head` starts with a whole record, or with most of a large one.
pub(crate) fn starts(mut head: &[u8]) -> bool {
    let Ok(length) = prost::decode_length_delimiter(&mut head) else { return false };
    match head.get(..length) {
        Some(record) => GlobalMetadata::decode(record).is_ok() || proto::ChakraNode::decode(record).is_ok(),
        None => matches!(head.first(), Some(0x08 | 0x0a | 0x12)),
    }
}

/// False at the end of the file.
fn next_record(bytes: &mut impl BufRead, record: &mut Vec<u8>) -> std::io::Result<bool> {
    if bytes.fill_buf()?.is_empty() {
        return Ok(false);
    }
    record.clear();
    while record.last().is_none_or(|byte| byte & 0x80 != 0) && record.len() < 10 {
        let mut byte = [0];
        bytes.read_exact(&mut byte)?;
        record.push(byte[0]);
    }
    let length = prost::decode_length_delimiter(&record[..]).ok().filter(|&length| length as u64 <= LARGEST_RECORD.0);
    let length =
        length.ok_or_else(|| std::io::Error::other(format!("a record is above the limit of {LARGEST_RECORD}")))?;
    record.clear();
    let is_whole = bytes.take(length as u64).read_to_end(record)? == length;
    if is_whole { Ok(true) } else { Err(std::io::ErrorKind::UnexpectedEof.into()) }
}

/// The last number in a name such as `trace.3.et`.
fn rank_in(name: &str) -> Option<Rank> {
    let name = name.rsplit(['/', '\\']).next()?;
    name.rsplit(['.', '_', '-']).find_map(|part| part.parse().ok()).filter(|&rank| rank < MAX_RANKS)
}

struct Reader<'a> {
    recording: &'a mut Recording,
    part: RankPart,
    census: TraceCensus,
    /// A node, and the id of one that it waits for: by data, and by control.
    dependencies: [Vec<(u32, u64)>; 2],
}

pub(crate) fn read(input: TraceInput, recording: &mut Recording, proceed: Proceed) -> Result<()> {
    let (file, rank) = (input.name.clone(), rank_in(&input.name).unwrap_or(recording.parts.len() as Rank));
    let census = TraceCensus { file: file.clone(), rank: Some(rank), ..TraceCensus::default() };
    let mut reader = Reader { recording, part: RankPart::new(&file, rank), census, dependencies: Default::default() };
    let (mut bytes, mut record, mut node) = (input.bytes(), Vec::new(), proto::ChakraNode::default());
    for count in 0u64.. {
        let after = reader.part.nodes.last().map(|node| node.id);
        let here = |error: Error| {
            error.about(
                after.map_or(format!("rank {rank}, before any node"), |id| format!("rank {rank}, after node {id}")),
            )
        };
        if !next_record(&mut bytes, &mut record).map_err(|cause| here(unreadable(&file, &cause)))? {
            break;
        }
        node.clear();
        match node.merge(&record[..]) {
            // Files of 2023 have no header, and a header is no node of any type.
            read if count == 0 && (read.is_err() || node.kind == 0) && GlobalMetadata::decode(&record[..]).is_ok() => {}
            Err(cause) => return Err(here(Error::new(format!("{file} is damaged: {cause}")))),
            Ok(()) => {
                reader.add(&node).map_err(|error| error.about(format!("{file}: rank {rank}, node {}", node.id)))?
            }
        }
        if count % 4096 == 0 {
            proceed()?;
        }
    }
    reader.finish()
}

impl Reader<'_> {
    fn add(&mut self, node: &proto::ChakraNode) -> Result<()> {
        let kind = usize::try_from(node.kind).ok().and_then(|kind| NODE_TYPES.get(kind));
        self.census.count(kind.ok_or_else(|| Error::new(format!("{} is no type of node", node.kind)))?);
        let own = self.node(node)?;
        let index = self.part.add(own, []);
        for (all, own) in self.dependencies.iter_mut().zip([&node.data_deps, &node.ctrl_deps]) {
            all.extend(own.iter().map(|&id| (index, id)));
        }
        self.recording.admit(self.part.nodes.len(), self.dependencies.iter().map(Vec::len).sum())
    }

    fn node(&mut self, node: &proto::ChakraNode) -> Result<TraceNode> {
        let whole = |name: &str| {
            let wrong = |value| Error::new(format!("`{name}` cannot be {value}"));
            node.integer(name).map(|value| u64::try_from(value).map_err(|_| wrong(value))).transpose()
        };
        let (is_on_host, part) = (node.integer("is_cpu_op") == Some(1), whole(PART_SIZE)?);
        let (kind, size) = (if part.is_some() { COLLECTIVE } else { node.kind }, part.or(whole("comm_size")?));
        if let Some(millionths) = whole(EFFICIENCY)? {
            self.recording.efficiency = Some(millionths.clamp(1, 1_000_000) as f64 / 1e6);
        }
        // Older conversions from PyTorch give a kernel's stream as its thread.
        let stream = node.integer("stream").or(node.integer("tid")).map(|it| it as u32);
        let time = whole(PICOSECONDS)?.map_or(Time::from_ns(1000) * node.duration_micros, Time::from_ps);
        let exchange = match (kind, size.filter(|_| !is_on_host)) {
            (COLLECTIVE, Some(size)) => {
                let number = whole("comm_type")?.unwrap_or(0);
                let known = usize::try_from(number).ok().and_then(|number| COLLECTIVES.get(number));
                let &(name, collective) =
                    known.ok_or_else(|| Error::new(format!("{number} is no type of collective")))?;
                whole("comm_size")?.into_iter().for_each(|size| self.census.collective(name, size));
                Some((NodeWork::Collective(collective), self.group(node), size))
            }
            (SEND | RECEIVE, Some(size)) => {
                let (work, peer) =
                    if kind == SEND { (NodeWork::Send, "comm_dst") } else { (NodeWork::Receive, "comm_src") };
                whole(peer)?.map(|peer| (work, peer.min(MAX_RANKS.into()) as Rank, size))
            }
            _ => None,
        };
        let kind = match kind {
            _ if is_on_host => TimeKind::Host,
            SEND | RECEIVE | COLLECTIVE => TimeKind::Communication,
            ..=METADATA => TimeKind::Idle,
            _ if is_of_library(&node.name) || (stream.is_some() && names_collective(&node.name)) => {
                TimeKind::Communication
            }
            _ => TimeKind::Compute,
        };
        let queue = match kind {
            TimeKind::Host => self.part.queue(HOST, None),
            TimeKind::Idle => self.part.queue("metadata", None),
            // A node that only signals does not wait for its stream's turn.
            TimeKind::Compute if stream.is_none() || time.is_zero() => self.part.queue("compute", stream),
            TimeKind::Communication if stream.is_none() => self.part.queue("communication", None),
            _ => self.part.queue("stream", stream),
        }?;
        let own = TraceNode::compute(node.id, queue, self.recording.label(&node.name, kind), time);
        let Some((work, with, amount)) = exchange else {
            match kind {
                TimeKind::Communication => self.part.gaps.entry(Gap::Undescribed).or_default().add(time),
                TimeKind::Compute if time.is_zero() && node.integer("num_ops") > Some(0) => {
                    self.recording.untimed_compute += 1
                }
                _ if node.kind == METADATA => self.read_listed(node)?,
                _ => {}
            }
            return Ok(own);
        };
        self.census.send(if work == NodeWork::Send { amount } else { 0 });
        if !time.is_zero() {
            self.part
                .recorded
                .insert(self.part.nodes.len() as u32, Recorded { time, sharers: 1, end: 0.0, dtype: None });
        }
        Ok(TraceNode { work, with, amount, tag: (node.integer("comm_tag").unwrap_or(0) as u32).into(), ..own })
    }

    fn group(&mut self, node: &proto::ChakraNode) -> u32 {
        let name = match node.value("pg_name") {
            Some(AttributeValue::Text(name)) => name.clone(),
            _ => node.integer("pg_name").map(|number| number.to_string()).unwrap_or_default(),
        };
        self.recording.group(match node.value("involved_dim") {
            _ if !matches!(name.as_str(), "" | "0") => RankGroup::Named(name),
            Some(AttributeValue::Bools(levels)) if levels.values.contains(&false) => {
                RankGroup::Along(levels.values.clone())
            }
            _ => RankGroup::Whole,
        })
    }

    /// PyTorch writes its groups as JSON inside a printed list of one string.
    fn read_listed(&mut self, node: &proto::ChakraNode) -> Result<()> {
        #[derive(Deserialize)]
        struct Listed {
            pg_name: String,
            pg_desc: Option<String>,
            ranks: Vec<Rank>,
            #[serde(alias = "pg_size")]
            group_size: Option<u64>,
        }
        let values = node.inputs.as_ref().and_then(|inputs| inputs.values.get(2..inputs.values.len().checked_sub(2)?));
        for Listed { pg_name, pg_desc, ranks, group_size } in
            values.and_then(|json| serde_json::from_slice::<Vec<_>>(json).ok()).unwrap_or_default()
        {
            if let Some(all) = group_size.filter(|_| ranks.is_empty()) {
                self.recording.set_ranks(&self.part.file, all)?;
            }
            self.recording.list(&pg_name, Some(ranks), pg_desc.as_deref());
        }
        Ok(())
    }

    fn finish(self) -> Result<()> {
        let Self { recording, mut part, census, dependencies: [by_data, by_control] } = self;
        let (place, mut index_of) = (format!("{}: rank {}", part.file, part.rank), FxHashMap::default());
        if part.nodes.is_empty() {
            recording.note("some files have no node");
        }
        if let Some((node, _)) =
            part.nodes.iter().zip(0..).find(|(node, index)| index_of.insert(node.id, *index).is_some())
        {
            return Err(Error::new(format!("{place} has node {} twice", node.id)));
        }
        // In a conversion from PyTorch, control leads to the caller, which is often missing or makes a cycle.
        let (is_by_data, has_host) = (!by_data.is_empty(), part.queues.iter().any(|queue| queue.name == HOST));
        let is_converted = is_by_data && has_host && !by_control.is_empty();
        for (node, id) in if is_by_data { by_data } else { by_control } {
            match index_of.get(&id) {
                Some(&earlier) => part.dependencies.push([node, earlier]),
                None if is_by_data => {
                    let own = part.nodes[node as usize].id;
                    let message = format!("{place}, node {own} depends on node {id}, which is not there");
                    return Err(Error::new(message).with_hint("is the file cut off?"));
                }
                None => {}
            }
        }
        if is_converted {
            order::follow_kernels(&mut part, recording);
        }
        if has_host {
            order::chain_streams(&mut part);
        }
        recording.censuses.push(census);
        recording.add(part)
    }
}

pub(crate) fn read_groups(input: TraceInput, recording: &mut Recording) -> Result<()> {
    let name = input.name.clone();
    let groups: BTreeMap<String, Vec<Rank>> = serde_json::from_reader(input.json()).map_err(|cause| {
        Error::new(format!("{name} is no list of groups: {cause}"))
            .with_hint(r#"write it like {"7": [0, 2], "8": [1, 3]}"#)
    })?;
    groups.into_iter().for_each(|(name, ranks)| recording.list(&name, Some(ranks), None));
    Ok(())
}
