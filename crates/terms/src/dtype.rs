use collsim_units::Bytes;

use crate::named_enum;

named_enum! {
    /// The type of a buffer's elements. nccl-tests' spellings are read too.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Dtype as "dtype" {
        I8 = "i8" | "int8" | "char",
        U8 = "u8" | "uint8",
        I32 = "i32" | "int32" | "int",
        U32 = "u32" | "uint32",
        I64 = "i64" | "int64",
        U64 = "u64" | "uint64",
        F8E4M3 = "f8e4m3" | "fp8_e4m3",
        F8E5M2 = "f8e5m2" | "fp8_e5m2",
        F16 = "f16" | "half" | "float16" | "fp16",
        Bf16 = "bf16" | "bfloat16",
        #[default]
        F32 = "f32" | "float" | "float32" | "fp32",
        F64 = "f64" | "double" | "float64" | "fp64",
    }
}

impl Dtype {
    pub fn size(self) -> Bytes {
        Bytes(match self {
            Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        })
    }
}
