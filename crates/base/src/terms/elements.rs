use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::{Bytes, read_by_name};

/// The type of a buffer's elements. nccl-tests' spellings are read too.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumMessage, IntoStaticStr, VariantArray,
)]
#[non_exhaustive]
pub enum Dtype {
    #[strum(to_string = "i8", serialize = "int8", serialize = "char")]
    I8,
    #[strum(to_string = "u8", serialize = "uint8")]
    U8,
    #[strum(to_string = "i32", serialize = "int32", serialize = "int")]
    I32,
    #[strum(to_string = "u32", serialize = "uint32")]
    U32,
    #[strum(to_string = "i64", serialize = "int64")]
    I64,
    #[strum(to_string = "u64", serialize = "uint64")]
    U64,
    #[strum(to_string = "f8e4m3", serialize = "fp8_e4m3", serialize = "fp8")]
    F8E4M3,
    #[strum(to_string = "f8e5m2", serialize = "fp8_e5m2")]
    F8E5M2,
    #[strum(to_string = "f16", serialize = "half", serialize = "float16", serialize = "fp16")]
    F16,
    #[strum(to_string = "bf16", serialize = "bfloat16")]
    Bf16,
    #[default]
    #[strum(to_string = "f32", serialize = "float", serialize = "float32", serialize = "fp32")]
    F32,
    #[strum(to_string = "f64", serialize = "double", serialize = "float64", serialize = "fp64")]
    F64,
}

read_by_name!(Dtype as "dtype");

impl Dtype {
    #[doc(hidden)]
    pub fn size(self) -> Bytes {
        Bytes(match self {
            Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        })
    }
}

/// How a reduction combines elements.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumMessage, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Op {
    #[default]
    Sum,
    Prod,
    Max,
    Min,
    Avg,
    #[strum(to_string = "mulsum")]
    MulSum,
}

read_by_name!(Op as "reduction operation");
