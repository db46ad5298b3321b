//! collsim beside SimGrid: whole processes, one thread, in the same run. Needs g++, libsimgrid-dev and GNU time.

use std::error::Error;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIZE: &str = "67108864";
const SWITCH: &str = "--system benches/switch.toml";

struct Timed {
    seconds: f64,
    mebibytes: f64,
    output: Value,
}

/// The best of up to five runs; a slow one is run once.
fn timed(program: &str, arguments: &str) -> Result<Timed> {
    let once = || -> Result<Timed> {
        let mut command = Command::new("time");
        command.args(["-f", "%M", program]).args(arguments.split(' ')).env("RAYON_NUM_THREADS", "1");
        let started = Instant::now();
        let output = command.current_dir(env!("CARGO_MANIFEST_DIR")).output()?;
        let (seconds, errors) = (started.elapsed().as_secs_f64(), String::from_utf8(output.stderr)?);
        let kibibytes: f64 =
            errors.lines().last().filter(|_| output.status.success()).ok_or(errors.as_str())?.parse()?;
        Ok(Timed { seconds, mebibytes: kibibytes / 1024.0, output: serde_json::from_slice(&output.stdout)? })
    };
    let first = once()?;
    (0..if first.seconds < 1.0 { 4 } else { 0 })
        .try_fold(first, |best, _| once().map(|next| if next.seconds < best.seconds { next } else { best }))
}

fn collsim(arguments: &str) -> Result<Timed> {
    timed(env!("CARGO_BIN_EXE_collsim"), &format!("run --format json {arguments}"))
}

fn simgrid(case: &str, ranks: u32) -> Result<Timed> {
    timed("benches/simgrid/run", &format!("{case} {ranks} {SIZE}"))
}

fn row(case: &str, ours: &Timed, peer_case: &str, peer: &Timed) {
    let (simulated, ratio) =
        (ours.output[0]["time_us"].as_f64().unwrap_or(f64::NAN) / 1e3, peer.seconds / ours.seconds);
    println!(
        "| {case} | {simulated:.3} | {:.3} | {:.0} | {peer_case} | {:.1} | {ratio:.1} |",
        ours.seconds, ours.mebibytes, peer.seconds
    );
}

fn main() -> Result<()> {
    // The harness compiles on its first use.
    simgrid("ring", 2)?;
    println!(
        "| case | simulated ms | collsim s | MiB | SimGrid case | SimGrid s | times faster |\n|---|--:|--:|--:|---|--:|--:|"
    );
    let (ring, slow, all_to_all) = (simgrid("ring", 1024)?, simgrid("ring-slow", 1024)?, simgrid("alltoall", 512)?);
    for (case, arguments, peer_case, peer) in [
        ("`ring`, 1,024 ranks, `--no-shortcuts`", "--no-shortcuts", "the same", &ring),
        ("the same with shortcuts", "--algorithm ring", "the same", &ring),
        ("the same with rank 0 at half bandwidth", "--set fault=[{rank=0,bandwidth_factor=0.5}]", "the same", &slow),
        (
            "`direct` all-to-all, 512 ranks, `--no-shortcuts`",
            "--nodes 512 --collective all_to_all --no-shortcuts",
            "the same",
            &all_to_all,
        ),
    ] {
        let ours = collsim(&format!("{SWITCH} --size {SIZE} {arguments}"))?;
        let times = ours.output[0]["time_us"].as_f64().zip(peer.output["simulated_s"].as_f64());
        times
            .filter(|(us, seconds)| (us / seconds / 1e6 - 1.0).abs() < 1e-4)
            .ok_or(format!("{case}: the simulated times differ"))?;
        row(case, &ours, peer_case, peer);
    }

    let mut growth = Vec::new();
    for (case, arguments, nodes) in [
        ("`ring`, 1,048,576 ranks, 64 GiB", format!("{SWITCH} --size 64GiB"), 1 << 20),
        (
            "`h100-cluster`, 131,072 GPUs, 1 GiB, `nccl-ring`",
            "--system h100-cluster --size 1GiB --algorithm nccl-ring".into(),
            16384,
        ),
        ("the same, `nccl-tree`", "--system h100-cluster --size 1GiB --algorithm nccl-tree".into(), 16384),
    ] {
        let (tenth, all) = (
            collsim(&format!("{arguments} --nodes {}", nodes / 10))?,
            collsim(&format!("{arguments} --nodes {nodes}"))?,
        );
        row(case, &all, "1,024-rank ring", &ring);
        growth.push(format!(
            "| {case} | {:.1} | {:.1} |",
            all.seconds / tenth.seconds,
            all.mebibytes / tenth.mebibytes
        ));
    }
    println!(
        "\n| from a tenth of the ranks to all | time grows | memory grows |\n|---|--:|--:|\n{}",
        growth.join("\n")
    );
    Ok(())
}
