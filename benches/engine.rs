//! The simulator in one process: building, lowering and running a schedule.

use std::hint::black_box;

use collsim::{Algorithm, Bytes, Request, Result, System};
use criterion::{Criterion, Throughput};

fn main() -> Result<()> {
    let switch = System::load(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/switch.toml"))?;
    let abci = System::load("abci-v100")?;
    let cases = [
        ("ring, 1024 ranks", switch.clone(), "ring", Bytes::mib(64)),
        ("direct, 256 ranks", switch.with_nodes(256)?, "direct", Bytes::mib(64)),
        ("nccl-ring, 8 nodes, 16 GiB", abci.clone(), "nccl-ring", Bytes::gib(16)),
        ("nccl-tree, 8 nodes, 16 GiB", abci, "nccl-tree", Bytes::gib(16)),
    ];
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for (name, system, algorithm, size) in cases {
        let request = Request::new(size).algorithm(Algorithm::named(algorithm)?);
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(system.simulate(&request)?.messages));
        for (label, shortcuts) in [("every flow", false), ("shortcuts", true)] {
            let request = request.clone().shortcuts(shortcuts);
            group.bench_function(label, |bencher| bencher.iter(|| black_box(system.simulate(&request))));
        }
        group.finish();
    }
    criterion.final_summary();
    Ok(())
}
