//! Writing Chakra's files.

use collsim_base::{Error, Rank, Result};
use prost::Message;

use super::proto::{self, Attribute, AttributeValue, GlobalMetadata};
use crate::trace::recording::MOST_NODES;

/// A name and the content of each.
pub type Files = Vec<(String, Vec<u8>)>;

pub(super) fn admit(nodes: u64) -> Result<()> {
    if nodes <= MOST_NODES as u64 {
        return Ok(());
    }
    let message = format!("the trace would have {nodes} nodes, and the limit is {MOST_NODES}");
    Err(Error::too_large(message).with_hint("take fewer ranks, or a smaller batch or size"))
}

pub(super) fn attribute(name: &str, value: AttributeValue) -> Attribute {
    Attribute { name: name.into(), value: Some(value) }
}

/// One rank's nodes. Their ids count from 0.
#[derive(Default)]
pub(super) struct Nodes(pub Vec<proto::ChakraNode>);

impl Nodes {
    /// `stream` keeps apart the calls that may run at once.
    pub fn add(&mut self, name: &str, kind: i32, stream: u32, after: &[u64], mut attr: Vec<Attribute>) -> u64 {
        if attr.iter().all(|it| it.name != "is_cpu_op") {
            attr.push(attribute("is_cpu_op", AttributeValue::Bool(false)));
        }
        attr.push(attribute("stream", AttributeValue::Int64(stream.into())));
        let (id, data_deps) = (self.0.len() as u64, after.to_vec());
        self.0.push(proto::ChakraNode { id, name: name.into(), kind, data_deps, attr, ..proto::ChakraNode::default() });
        id
    }

    pub fn file(self, rank: Rank) -> (String, Vec<u8>) {
        let mut bytes = header();
        self.0.iter().for_each(|node| bytes.extend(node.encode_length_delimited_to_vec()));
        (format!("trace.{rank}.et"), bytes)
    }
}

fn header() -> Vec<u8> {
    GlobalMetadata { version: "0.0.4".into(), attr: Vec::new() }.encode_length_delimited_to_vec()
}

/// Whether `bytes` are a rank's file as [`Nodes`] writes it. Chakra's own generators share its header.
pub fn is_exported(bytes: &[u8]) -> bool {
    let is_own = |first: proto::ChakraNode| {
        let attributes = Vec::from_iter(first.attr.iter().map(|it| it.name.as_str()));
        first.id == 0 && attributes.ends_with(&["is_cpu_op", "stream"])
    };
    let nodes = bytes.strip_prefix(&header()[..]);
    nodes.is_some_and(|nodes| nodes.is_empty() || proto::ChakraNode::decode_length_delimited(nodes).is_ok_and(is_own))
}

pub(super) fn message([from, to]: [Rank; 2], tag: u32, bytes: u64) -> Vec<Attribute> {
    let ends = [("comm_src", from), ("comm_dst", to), ("comm_tag", tag)]
        .map(|(name, it)| attribute(name, AttributeValue::Int32(it as i32)));
    ends.into_iter().chain([attribute("comm_size", AttributeValue::Int64(bytes as i64))]).collect()
}
