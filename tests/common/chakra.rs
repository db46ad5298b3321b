//! Chakra's files, written byte by byte and so apart from the product's own writer.
#![allow(dead_code)]

const COMPUTE: u64 = 4;
const COLLECTIVE: u64 = 7;
pub const ALL_REDUCE: u64 = 0;
pub const ALL_GATHER: u64 = 2;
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

/// One rank's.
pub struct Trace(pub Vec<u8>);

impl Trace {
    pub fn new() -> Self {
        Self(b"\x07\x0a\x050.0.4".into())
    }

    fn node(&mut self, id: u64, kind: u64, after: &[u64], rest: &[u8]) -> &mut Self {
        let mut node = Vec::new();
        number(&mut node, 1, id);
        nested(&mut node, 2, if kind == COMPUTE { b"work" } else { b"call" });
        number(&mut node, 3, kind);
        after.iter().for_each(|&earlier| number(&mut node, 5, earlier));
        varint(&mut self.0, (node.len() + rest.len()) as u64);
        self.0.extend(node.iter().chain(rest));
        self
    }

    pub fn compute(&mut self, id: u64, after: &[u64], micros: u64) -> &mut Self {
        let mut rest = Vec::new();
        number(&mut rest, 7, micros);
        self.node(id, COMPUTE, after, &rest)
    }

    /// Of `size` bytes of input, in the named `group` unless that is empty.
    pub fn collective(&mut self, id: u64, after: &[u64], kind: u64, size: u64, group: &str) -> &mut Self {
        let mut rest = Vec::new();
        for (name, value) in [("comm_type", Some(kind)), ("comm_size", Some(size)), ("pg_name", None)] {
            let mut attribute = Vec::new();
            nested(&mut attribute, 1, name.as_bytes());
            match value {
                Some(value) => number(&mut attribute, 9, value),
                None => nested(&mut attribute, 29, group.as_bytes()),
            }
            nested(&mut rest, 10, &attribute);
        }
        self.node(id, COLLECTIVE, after, &rest)
    }
}
