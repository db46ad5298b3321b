//! The messages of Chakra's `et_def.proto` (mlcommons/chakra), as far as they are used here.

use collsim_base::Collective::{
    self, AllGather, AllReduce, AllToAll, Broadcast, Gather, Reduce, ReduceScatter, Scatter,
};
use prost::{Message, Oneof};

pub const METADATA: i32 = 1;
pub const COMPUTE: i32 = 4;
pub const SEND: i32 = 5;
pub const RECEIVE: i32 = 6;
pub const COLLECTIVE: i32 = 7;
pub const NODE_TYPES: [&str; 8] = ["INVALID", "METADATA", "MEM_LOAD", "MEM_STORE", "COMP", "SEND", "RECV", "COLL"];

pub const COLLECTIVES: [(&str, Collective); 10] = [
    ("ALL_REDUCE", AllReduce),
    ("REDUCE", Reduce),
    ("ALL_GATHER", AllGather),
    ("GATHER", Gather),
    ("SCATTER", Scatter),
    ("BROADCAST", Broadcast),
    ("ALL_TO_ALL", AllToAll),
    ("REDUCE_SCATTER", ReduceScatter),
    ("REDUCE_SCATTER_BLOCK", ReduceScatter),
    ("BARRIER", AllReduce),
];

#[derive(Clone, PartialEq, Message)]
pub struct GlobalMetadata {
    #[prost(string, tag = "1")]
    pub version: String,
    #[prost(message, repeated, tag = "2")]
    pub attr: Vec<Attribute>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ChakraNode {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(int32, tag = "3")]
    pub kind: i32,
    #[prost(uint64, repeated, tag = "4")]
    pub ctrl_deps: Vec<u64>,
    #[prost(uint64, repeated, tag = "5")]
    pub data_deps: Vec<u64>,
    #[prost(uint64, tag = "7")]
    pub duration_micros: u64,
    #[prost(message, optional, tag = "8")]
    pub inputs: Option<IoInfo>,
    #[prost(message, repeated, tag = "10")]
    pub attr: Vec<Attribute>,
}

#[derive(Clone, PartialEq, Message)]
pub struct IoInfo {
    #[prost(bytes, tag = "1")]
    pub values: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(oneof = "AttributeValue", tags = "7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 28, 29")]
    pub value: Option<AttributeValue>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum AttributeValue {
    #[prost(int32, tag = "7")]
    Int32(i32),
    #[prost(int64, tag = "9")]
    Int64(i64),
    #[prost(uint32, tag = "11")]
    Uint32(u32),
    #[prost(uint64, tag = "13")]
    Uint64(u64),
    #[prost(sint32, tag = "15")]
    Sint32(i32),
    #[prost(sint64, tag = "17")]
    Sint64(i64),
    #[prost(fixed32, tag = "19")]
    Fixed32(u32),
    #[prost(fixed64, tag = "21")]
    Fixed64(u64),
    #[prost(sfixed32, tag = "23")]
    Sfixed32(i32),
    #[prost(sfixed64, tag = "25")]
    Sfixed64(i64),
    #[prost(bool, tag = "27")]
    Bool(bool),
    #[prost(message, tag = "28")]
    Bools(Bools),
    #[prost(string, tag = "29")]
    Text(String),
}

#[derive(Clone, PartialEq, Message)]
pub struct Bools {
    #[prost(bool, repeated, tag = "1")]
    pub values: Vec<bool>,
}

impl ChakraNode {
    pub fn value(&self, name: &str) -> Option<&AttributeValue> {
        self.attr.iter().find(|attribute| attribute.name == name)?.value.as_ref()
    }

    /// Writers differ in the type of integer that they use.
    pub fn integer(&self, name: &str) -> Option<i128> {
        Some(match *self.value(name)? {
            AttributeValue::Int32(it) | AttributeValue::Sint32(it) | AttributeValue::Sfixed32(it) => it.into(),
            AttributeValue::Int64(it) | AttributeValue::Sint64(it) | AttributeValue::Sfixed64(it) => it.into(),
            AttributeValue::Uint32(it) | AttributeValue::Fixed32(it) => it.into(),
            AttributeValue::Uint64(it) | AttributeValue::Fixed64(it) => it.into(),
            AttributeValue::Bool(it) => it.into(),
            AttributeValue::Bools(_) | AttributeValue::Text(_) => return None,
        })
    }
}
