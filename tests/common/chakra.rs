//! Chakra's files, written byte by byte and so apart from the product's own writer.
#![allow(dead_code)]

const METADATA: u64 = 1;
const COMPUTE: u64 = 4;
const COLLECTIVE: u64 = 7;
pub const ALL_REDUCE: u64 = 0;
pub const ALL_GATHER: u64 = 2;
pub const GATHER: u64 = 3;
pub const SCATTER: u64 = 4;
pub const ALL_TO_ALL: u64 = 6;
pub const REDUCE_SCATTER: u64 = 7;

fn varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn number(bytes: &mut Vec<u8>, field: u64, value: u64) {
    varint(bytes, field << 3);
    varint(bytes, value);
}

fn nested(bytes: &mut Vec<u8>, field: u64, content: &[u8]) {
    varint(bytes, field << 3 | 2);
    varint(bytes, content.len() as u64);
    bytes.extend(content);
}

/// One rank's, and the attributes of its next node.
pub struct Trace(pub Vec<u8>, Vec<u8>);

impl Trace {
    pub fn new() -> Self {
        Self(b"\x07\x0a\x050.0.4".into(), Vec::new())
    }

    fn node(&mut self, id: u64, kind: u64, after: &[u64]) -> &mut Self {
        let mut node = Vec::new();
        number(&mut node, 1, id);
        nested(&mut node, 2, if kind == COMPUTE { b"work" } else { b"call" });
        number(&mut node, 3, kind);
        after.iter().for_each(|&earlier| number(&mut node, 5, earlier));
        node.append(&mut self.1);
        varint(&mut self.0, node.len() as u64);
        self.0.extend(node);
        self
    }

    fn attribute(&mut self, name: &str, value: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        let mut attribute = Vec::new();
        nested(&mut attribute, 1, name.as_bytes());
        value(&mut attribute);
        nested(&mut self.1, 10, &attribute);
        self
    }

    /// Gives the next node an attribute.
    pub fn with(&mut self, name: &str, value: u64) -> &mut Self {
        self.attribute(name, |bytes| number(bytes, 9, value))
    }

    /// Gives the next node a duration.
    pub fn lasting(&mut self, micros: u64) -> &mut Self {
        number(&mut self.1, 7, micros);
        self
    }

    pub fn compute(&mut self, id: u64, after: &[u64], micros: u64) -> &mut Self {
        self.lasting(micros).node(id, COMPUTE, after)
    }

    /// Of `size` bytes of input, in the named `group` unless that is empty.
    pub fn collective(&mut self, id: u64, after: &[u64], kind: u64, size: u64, group: &str) -> &mut Self {
        self.attribute("pg_name", |bytes| nested(bytes, 29, group.as_bytes()));
        self.with("comm_type", kind).with("comm_size", size).node(id, COLLECTIVE, after)
    }

    pub fn collective_without_size(&mut self, id: u64, after: &[u64]) -> &mut Self {
        self.node(id, COLLECTIVE, after)
    }

    /// The node in which PyTorch lists a job's groups, as JSON.
    pub fn groups(&mut self, id: u64, json: &str) -> &mut Self {
        let mut inputs = Vec::new();
        nested(&mut inputs, 1, format!("['{json}']").as_bytes());
        nested(&mut self.1, 8, &inputs);
        self.node(id, METADATA, &[])
    }
}
