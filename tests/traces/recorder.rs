//! Profiles of made-up jobs, and a machine on which their times have closed forms.

use serde_json::{Value, json};

use crate::common::{Folder, Output, level};

pub const NCCL: &str = "ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)";
pub const MB: u64 = 1_000_000;

/// One rank's step. Its host launches a kernel every microsecond, and its GPU runs them in turn on one stream.
#[derive(Clone)]
pub struct Recorder {
    pub file: Value,
    host: f64,
    gpu: f64,
}

/// What PyTorch says of a call of so many `bytes` of input in the group of these `ranks`.
pub fn call(name: &str, bytes: u64, group: &str, ranks: impl IntoIterator<Item = u32>) -> Value {
    let ranks = Vec::from_iter(ranks);
    json!({
        "Collective name": name, "In msg nelems": bytes, "dtype": "Byte",
        "Process Group Name": group, "Group size": ranks.len(), "Process Group Ranks": format!("{ranks:?}"),
    })
}

pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

impl Recorder {
    pub fn new(rank: u32, ranks: u32) -> Self {
        let file = json!({ "distributedInfo": { "rank": rank, "world_size": ranks }, "traceEvents": [] });
        Self { file, host: 0.0, gpu: 0.0 }
    }

    pub fn event(&mut self, cat: &str, name: &str, [start, length]: [f64; 2], args: Value) -> &mut Self {
        let event = json!({ "ph": "X", "cat": cat, "name": name, "tid": 1, "ts": start, "dur": length, "args": args });
        self.file["traceEvents"].as_array_mut().unwrap().push(event);
        self
    }

    pub fn launch(&mut self, launcher: &str, name: &str, time: f64, args: Value) -> &mut Self {
        let (host, gpu, ids) = (self.host, self.gpu.max(self.host), json!({ "correlation": 100.0 + self.host }));
        (self.host, self.gpu) = (host + 1.0, gpu + time);
        self.event("cuda_runtime", launcher, [host, 0.0], ids.clone());
        self.event("kernel", name, [gpu, time], with(with(args, ids), json!({ "stream": 7 })))
    }

    pub fn kernel(&mut self, name: &str, time: f64, args: Value) -> &mut Self {
        self.launch("cudaLaunchKernel", name, time, args)
    }

    pub fn compute(&mut self, time: f64) -> &mut Self {
        self.kernel("gemm", time, json!({}))
    }

    /// A kernel of 100 µs.
    pub fn call(&mut self, call: Value) -> &mut Self {
        self.kernel(NCCL, 100.0, call)
    }

    /// An event of the host around so many of the next launches.
    pub fn around(&mut self, name: &str, launches: u32, args: Value) -> &mut Self {
        let start = self.host;
        self.host += f64::from(launches == 0);
        self.event("cpu_op", name, [start, f64::from(launches.max(1)) - 0.5], args)
    }

    /// With a step's mark that ends when the GPU is done.
    pub fn step(&self, number: u32) -> String {
        let mut ended = self.clone();
        ended.event("cuda_runtime", "cudaDeviceSynchronize", [self.host, self.gpu - self.host], json!({}));
        ended.event("user_annotation", &format!("ProfilerStep#{number}"), [0.0, self.gpu], json!({})).file.to_string()
    }
}

/// With these files, and `switch.toml`: 64 ranks on links that pass a byte in a nanosecond.
pub fn job(files: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Folder {
    let folder = Folder::new();
    folder.write("switch.toml", "algorithm = 'ring'\n".to_owned() + &level("net", "switch", &[64], "1 GB/s", "0 ns"));
    std::fs::create_dir(folder.path("job")).unwrap();
    files.into_iter().enumerate().for_each(|(index, file)| _ = folder.write(&format!("job/trace.{index}"), file));
    folder
}

pub fn replay(folder: &Folder, more: &str) -> Output {
    folder.collsim(&format!("replay --system switch.toml job --format json {more}"))
}

/// The µs of an all-gather or a reduce-scatter of so many MB on a ring. An all-reduce takes twice that.
pub fn ring(megabytes: f64, ranks: u32) -> f64 {
    1e3 * megabytes * f64::from(ranks - 1) / f64::from(ranks)
}

#[track_caller]
pub fn assert_row(output: &Output, expected: &[(&str, f64)]) {
    for &(column, value) in expected {
        let found = output.json()[0][column].as_f64();
        assert!(
            found.is_some_and(|it| (it - value).abs() <= 1e-5 * value.abs()),
            "{column} is not {value}: {output:?}"
        );
    }
}
