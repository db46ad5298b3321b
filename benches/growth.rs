//! What ten times the job costs, and what looking inside a run does. Needs GNU time.

mod common;

use common::{Result, SWITCH, Timed, collsim, run};

/// Of a job of so many ranks, nodes, latencies or repeats.
type Work<'a> = &'a dyn Fn(u32) -> Result<Timed>;

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name).display().to_string();
    let on_ring =
        |ranks, call| run(&format!("{SWITCH} --set network.topology=ring --nodes {ranks} --size 1GiB {call}"));
    let study = |count: u32| {
        let latencies = Vec::from_iter((1..=count).map(|ns| format!("{ns} ns")));
        let keys = format!(
            "system = 'sip6'\nsize = '1..512'\nnodes = [1, 2]\nset.cube.shape = [1]\nset.sip.latency = {latencies:?}"
        );
        std::fs::write(path("study.toml"), keys)?;
        collsim(&format!("sweep {} --out {}", path("study.toml"), path(&count.to_string())))
    };
    let repeated = |count: u32| {
        let table = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/validation/v100x4/v100x4.csv"))?;
        let (header, rows) = table.split_once('\n').ok_or("no rows")?;
        std::fs::write(path("rows.csv"), format!("{header}\n{}", rows.repeat(count as usize)))?;
        collsim(&format!("calibrate --system v100x4 {} --out {}", path("rows.csv"), path("fit.toml")))
    };
    let cases: [(&str, u32, Work); 6] = [
        ("exact `ring`, 1,048,576 ranks", 1 << 20, &|ranks| {
            run(&format!("{SWITCH} --nodes {ranks} --size 64GiB --fidelity exact"))
        }),
        ("estimated `nccl-tree`, 1,048,576 GPUs", 1 << 17, &|nodes| {
            run(&format!("--system h100-cluster --nodes {nodes} --size 1GiB --algorithm nccl-tree"))
        }),
        ("binomial `tree` on a ring of 1,024", 1024, &|ranks| on_ring(ranks, "--algorithm tree")),
        ("all-to-all on a ring of 1,024, with 100 times the messages", 1024, &|ranks| {
            on_ring(ranks, "--collective all_to_all")
        }),
        ("a study of 100,000 points", 5000, &study),
        ("`calibrate` on a table repeated 1,000 times", 1000, &repeated),
    ];
    println!("| from a tenth to all | seconds | MiB | time grows | memory grows |\n|---|--:|--:|--:|--:|");
    for (case, count, work) in cases {
        let (tenth, Timed { seconds, mebibytes, .. }) = (work(count / 10)?, work(count)?);
        println!(
            "| {case} | {seconds:.2} | {mebibytes:.0} | {:.1} | {:.1} |",
            seconds / tenth.seconds,
            mebibytes / tenth.mebibytes
        );
    }

    println!("\n| run | seconds | times that with `--explain` |\n|---|--:|--:|");
    for call in [
        "--system h100-cluster --nodes 128 --algorithm nccl-tree".into(),
        "--system h100-cluster --nodes 32 --algorithm nccl-tree --set fault=[{rank=9,bandwidth_factor=0.5}]".into(),
        "--system h100-cluster --nodes 64 --collective all_to_all".into(),
        "--system h100-cluster --nodes 16384 --algorithm nccl-tree".into(),
        format!("{SWITCH} --nodes 512 --collective all_to_all"),
    ] {
        let [plain, explained] = ["", " --explain"].map(|more| run(&format!("{call} --size 1GiB{more}")));
        let seconds = plain?.seconds;
        println!("| `{call}` | {seconds:.2} | {:.1} |", explained?.seconds / seconds);
    }
    let traced = run(&format!("{SWITCH} --nodes 512 --size 1GiB --trace {}", path("trace.json")))?;
    let file = std::fs::metadata(path("trace.json"))?.len() as f64 / f64::from(1 << 20);
    println!("\nA trace of {file:.0} MiB takes {:.1} times that in memory.", traced.mebibytes / file);
    Ok(())
}
