//! What events say of the call that a kernel runs. The kernel's own name is not to be trusted.

use collsim_base::{Collective, Dtype, MAX_RANKS, Rank};
use serde_json::Value;

use super::events::{Args, WholeNumber};
use crate::trace::recording::{NodeWork, Splits};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ProfiledCall {
    /// As the file spells it.
    pub name: Option<String>,
    pub dtype: Option<Dtype>,
    /// Of the rank's input or, in a scatter, where only the root has one, of its output.
    pub bytes: Option<u64>,
    pub splits: Option<Splits>,
    pub group: Option<String>,
    pub group_size: Option<Rank>,
    pub peer: Option<Rank>,
}

impl ProfiledCall {
    /// From a kernel or a `record_param_comms` of a newer file.
    pub fn described(args: &Args) -> Option<Self> {
        let name = args.collective.as_str().filter(|&name| name != "wait")?;
        let (dtype, group_size) = (args.dtype.as_str().and_then(dtype), rank(&args.group_size));
        let (inputs, outputs) = (args.inputs.whole(), args.outputs.whole());
        let is_exchange = name.replace('_', "").contains("alltoall");
        let shares =
            |splits: &Value| splits.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let splits = |received| Splits { received, shares: [&args.input_splits, &args.output_splits].map(shares) };
        let elements = match name {
            _ if is_exchange => inputs.or(outputs),
            "scatter" => outputs.or_else(|| inputs?.checked_div(group_size?.into())),
            _ => inputs.filter(|&count| count > 0).or(outputs).or(inputs),
        };
        Some(Self {
            name: Some(name.into()),
            dtype,
            bytes: bytes(elements, dtype),
            splits: bytes(outputs.filter(|_| is_exchange), dtype).map(splits),
            group: text(&args.group_name),
            group_size,
            peer: rank(if name.contains("send") { &args.target } else { &args.source }),
        })
    }

    /// From a `record_param_comms` of an older file, whose last argument is the size of the group.
    pub fn sized(args: &Args) -> Option<Self> {
        let size = args.arguments.as_array()?.last()?.as_str()?.parse().ok().filter(|&size| size > 0)?;
        Some(Self { group_size: Some(size), ..Self::default() })
    }

    /// From an annotation such as `nccl:all_reduce`. Its peers, as in `nccl:recv 1<-0`, are no global ranks.
    pub fn annotated(name: &str, args: &Args) -> Self {
        fn elements(dims: &Value) -> Option<u64> {
            let dims = dims.as_array()?;
            match dims.first() {
                Some(Value::Array(_)) => dims.iter().try_fold(0u64, |sum, tensor| sum.checked_add(elements(tensor)?)),
                _ => dims.iter().try_fold(1u64, |product, side| product.checked_mul(side.whole()?)),
            }
        }
        let dtype = args.types[0].as_str().and_then(dtype);
        Self { name: Some(name.into()), dtype, bytes: bytes(elements(&args.dims[0]), dtype), ..Self::default() }
    }

    /// With what only `other` says.
    pub fn or(self, other: &Self) -> Self {
        Self {
            name: self.name.or_else(|| other.name.clone()),
            dtype: self.dtype.or(other.dtype),
            bytes: self.bytes.or(other.bytes),
            splits: self.splits.or_else(|| other.splits.clone()),
            group: self.group.or_else(|| other.group.clone()),
            group_size: self.group_size.or(other.group_size),
            peer: self.peer.or(other.peer),
        }
    }

    pub fn work(&self) -> Option<NodeWork> {
        use Collective::{AllGather, AllReduce, AllToAll, Broadcast, Gather, Reduce, ReduceScatter, Scatter};
        let letters = self.name.as_ref()?.to_lowercase().replace('_', "");
        let collectives = [
            ("allreduce", AllReduce),
            ("reducescatter", ReduceScatter),
            ("allgather", AllGather),
            ("gather", Gather),
            ("scatter", Scatter),
            ("alltoall", AllToAll),
            ("broadcast", Broadcast),
            ("barrier", AllReduce),
            ("reduce", Reduce),
        ];
        let collectives = collectives.into_iter().map(|(word, it)| (word, NodeWork::Collective(it)));
        let mut words = collectives.chain([("send", NodeWork::Send), ("recv", NodeWork::Receive)]);
        words.find(|(word, _)| letters.contains(word)).map(|(_, work)| work)
    }
}

fn bytes(elements: Option<u64>, dtype: Option<Dtype>) -> Option<u64> {
    Some((dtype?.size() * elements?).0)
}

pub(super) fn rank(value: &Value) -> Option<Rank> {
    value.whole()?.try_into().ok().filter(|&rank| rank <= MAX_RANKS)
}

pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.whole().map(|number| number.to_string()))
}

/// The ranks of the group that an event names.
pub(super) fn members(args: &Args) -> Option<Vec<Rank>> {
    let [first, stride, size] = [&args.first_rank, &args.rank_stride, &args.group_size].map(rank);
    ranks(&args.group_ranks, size).or_else(|| strided(first?, stride?, size?))
}

/// The ranks of a group of `size`, from a list or one that is printed as a string. A long one is printed as
/// `[0, 2, 4, ..., 62]`, and is completed if its steps are even.
pub(super) fn ranks(value: &Value, size: Option<Rank>) -> Option<Vec<Rank>> {
    let numbers = |text: &str| {
        let words = text.split(['[', ']', ',', ' ']).filter(|word| !word.is_empty());
        words.map(|word| word.parse().ok()).collect::<Option<Vec<Rank>>>()
    };
    let ranks = match value.as_str().map(|text| (text, text.split_once("..."))) {
        None => value.as_array()?.iter().map(rank).collect::<Option<_>>()?,
        Some((text, None)) => numbers(text)?,
        Some((_, Some((start, end)))) => {
            let (start, end) = (numbers(start)?, numbers(end)?);
            let all = strided(*start.first()?, start.get(1)?.checked_sub(start[0])?, size?);
            all.filter(|all| all.starts_with(&start) && all.ends_with(&end) && !end.is_empty())?
        }
    };
    Some(ranks).filter(|ranks| !ranks.is_empty())
}

fn strided(first: Rank, stride: u32, size: u32) -> Option<Vec<Rank>> {
    let last = size.checked_sub(1)?.checked_mul(stride)?.checked_add(first)?;
    (stride > 0 && last < MAX_RANKS).then(|| (first..=last).step_by(stride as usize).collect())
}

/// PyTorch's names and C's. A type that NCCL lacks counts as one of its width.
fn dtype(name: &str) -> Option<Dtype> {
    Some(match name.trim_start_matches("c10::").to_lowercase().as_str() {
        "float" => Dtype::F32,
        "double" => Dtype::F64,
        "half" | "short" | "short int" => Dtype::F16,
        "bfloat16" => Dtype::Bf16,
        "int" => Dtype::I32,
        "long" | "long int" | "long long" | "complexfloat" => Dtype::I64,
        "char" | "signed char" => Dtype::I8,
        "byte" | "unsigned char" | "bool" => Dtype::U8,
        other if other.starts_with("float8") => Dtype::F8E4M3,
        other => other.parse().ok()?,
    })
}
