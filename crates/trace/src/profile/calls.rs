//! What an event says of the call that a NCCL kernel runs. The kernel's own name is not to be trusted.

use collsim_terms::{Collective, Dtype, MAX_RANKS, Rank};
use serde_json::Value;

use super::events::{Args, Whole};
use crate::recording::Work;

#[derive(Clone, Debug)]
pub(super) struct Call {
    /// As the file spells it.
    pub name: String,
    pub dtype: Option<Dtype>,
    /// Of the rank's input.
    pub bytes: Option<u64>,
    /// Its name, and its ranks if they are listed whole.
    pub group: Option<(String, Option<Vec<Rank>>)>,
    pub peer: Option<Rank>,
}

impl Call {
    /// From a kernel or a `record_param_comms` of a newer file.
    pub fn described(args: &Args) -> Option<Self> {
        let (name, dtype) =
            (args.collective.as_str().filter(|&name| name != "wait")?, args.dtype.as_str().and_then(dtype));
        let elements = args.inputs.whole().filter(|&count| count > 0).or(args.outputs.whole()).or(args.inputs.whole());
        let strided = || {
            let [first, stride, size] = [&args.first_rank, &args.rank_stride, &args.group_size].map(rank);
            let (first, stride) = (first?, stride.filter(|&stride| stride > 0)?);
            (0..size?).map(|member| member.checked_mul(stride)?.checked_add(first)).collect()
        };
        Some(Self {
            name: name.into(),
            dtype,
            bytes: elements.zip(dtype).map(|(count, dtype)| (dtype.size() * count).0),
            group: text(&args.group_name).map(|name| (name, ranks(&args.group_ranks).or_else(strided))),
            peer: rank(if name.contains("send") { &args.target } else { &args.source }),
        })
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
        let bytes = elements(&args.dims[0]).zip(dtype).map(|(count, dtype)| (dtype.size() * count).0);
        Self { name: name.into(), dtype, bytes, group: None, peer: None }
    }

    pub fn work(&self) -> Option<Work> {
        use Collective::{AllGather, AllReduce, AllToAll, Broadcast, Reduce, ReduceScatter};
        let letters: String =
            self.name.chars().filter(char::is_ascii_alphabetic).flat_map(char::to_lowercase).collect();
        let collectives = [
            ("allreduce", AllReduce),
            ("reducescatter", ReduceScatter),
            ("gather", AllGather),
            ("alltoall", AllToAll),
            ("broadcast", Broadcast),
            ("barrier", AllReduce),
            ("reduce", Reduce),
        ];
        let words = collectives
            .map(|(word, it)| (word, Work::Collective(it)))
            .into_iter()
            .chain([("send", Work::Send), ("recv", Work::Receive)]);
        words.into_iter().find(|(word, _)| letters.contains(word)).map(|(_, work)| work)
    }
}

pub(super) fn rank(value: &Value) -> Option<Rank> {
    value.whole()?.try_into().ok().filter(|&rank| rank <= MAX_RANKS)
}

pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.whole().map(|number| number.to_string()))
}

/// A list, or one printed as a string. `None` if that was cut short, or is empty.
pub(super) fn ranks(value: &Value) -> Option<Vec<Rank>> {
    let ranks = value.as_str().map_or_else(|| serde_json::from_value(value.clone()), serde_json::from_str::<Vec<Rank>>);
    ranks.ok().filter(|ranks| !ranks.is_empty())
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
