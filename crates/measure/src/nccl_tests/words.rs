//! What nccl-tests calls things.

use collsim_base::{Collective, Dtype, Error, Result, same_name};

use crate::input::excerpt;

/// In the order of `-d all`.
pub const DTYPES: [(Dtype, &str); 12] = [
    (Dtype::I8, "int8"),
    (Dtype::U8, "uint8"),
    (Dtype::I32, "int32"),
    (Dtype::U32, "uint32"),
    (Dtype::I64, "int64"),
    (Dtype::U64, "uint64"),
    (Dtype::F16, "half"),
    (Dtype::F32, "float"),
    (Dtype::F64, "double"),
    (Dtype::Bf16, "bfloat16"),
    (Dtype::F8E4M3, "f8e4m3"),
    (Dtype::F8E5M2, "f8e5m2"),
];

pub fn dtype_name(dtype: Dtype) -> &'static str {
    DTYPES.iter().find(|(known, _)| *known == dtype).map_or(dtype.name(), |(_, name)| name)
}

/// As C's `strtol` reads it: `0x10` and `020` are 16.
pub fn integer(text: &str) -> Option<u32> {
    let (digits, radix) = match text.trim().as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text.trim()[2..], 16),
        [b'0', ..] => (text.trim(), 8),
        _ => (text.trim(), 10),
    };
    u32::from_str_radix(digits, radix).ok()
}

pub fn program_name(collective: Collective) -> String {
    match collective {
        Collective::AllToAll => "alltoall_perf".into(),
        Collective::SendRecv => "sendrecv_perf".into(),
        _ => format!("{collective}_perf"),
    }
}

/// The test that `path` runs, if it is one of the programs: `all_reduce` for `build/all_reduce_perf`.
pub fn test_name(path: &str) -> Option<&str> {
    let program = path.rsplit('/').next()?;
    program.strip_suffix("_perf").or(program.strip_suffix("_perf_mpi")).filter(|name| !name.contains('='))
}

pub const HYPERCUBE: &str = "hypercube";

/// Whether `test` is one that benchmarks have and collsim has not. Any other unknown name may be a slip.
pub fn is_unmodelled(test: &str) -> bool {
    let tests = [HYPERCUBE, "alltoallv", "all_gatherv", "gatherv", "scatterv", "all_reduce_bias", "barrier"];
    tests.iter().any(|known| same_name(known, test))
}

/// The one test that a line names, as does a script that echoes its commands or prints headings.
pub fn only_test<'a>(words: &[&'a str]) -> Option<&'a str> {
    let names = words.iter().filter_map(|word| test_name(word.trim_matches(|c: char| !c.is_alphanumeric())));
    let mut tests = names.filter(|test| is_unmodelled(test) || test.parse::<Collective>().is_ok());
    tests.next().filter(|first| tests.all(|other| other == *first))
}

pub fn collective_of(test: &str) -> Result<Collective> {
    test.parse().map_err(|_| {
        let programs: Vec<_> = Collective::OF_BUFFERS.iter().map(|collective| program_name(*collective)).collect();
        Error::new(format!("collsim does not model {}_perf", excerpt(test)))
            .with_hint(format!("it models {}", programs.join(", ")))
    })
}
