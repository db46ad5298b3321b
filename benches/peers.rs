//! collsim beside SimGrid: whole processes, one thread, in the same run. Needs g++, libsimgrid-dev and GNU time.

mod common;
#[path = "../tests/common/logs.rs"]
mod logs;

use common::{Result, SWITCH, Timed, collsim, run, timed};

const SIZE: &str = "67108864";

fn simgrid(case: &str, ranks: u32) -> Result<Timed> {
    timed("benches/simgrid/run", &format!("{case} {ranks} {SIZE}"))
}

fn simulated_ms(ours: &Timed) -> f64 {
    ours.output[0]["time_us"].as_f64().unwrap_or(f64::NAN) / 1e3
}

fn main() -> Result<()> {
    // The harness compiles on its first use.
    simgrid("ring", 2)?;
    let (ring, slow, all_to_all) = (simgrid("ring", 1024)?, simgrid("ring-slow", 1024)?, simgrid("alltoall", 512)?);
    println!("| case | simulated ms | collsim s | MiB | SimGrid s | times faster |\n|---|--:|--:|--:|--:|--:|");
    for (case, arguments, peer) in [
        ("`ring`, 1,024 ranks, `--no-shortcuts`", "--no-shortcuts", &ring),
        ("the same with shortcuts", "--algorithm ring", &ring),
        ("the same with rank 0 at half bandwidth", "--set fault=[{rank=0,bandwidth_factor=0.5}]", &slow),
        (
            "`direct` all-to-all, 512 ranks, `--no-shortcuts`",
            "--nodes 512 --collective all_to_all --no-shortcuts",
            &all_to_all,
        ),
    ] {
        let ours = run(&format!("{SWITCH} --size {SIZE} --fidelity exact {arguments}"))?;
        let (simulated, Timed { seconds, mebibytes, .. }) = (simulated_ms(&ours), ours);
        (peer.output["simulated_s"].as_f64())
            .filter(|seconds| (simulated / seconds / 1e3 - 1.0).abs() < 1e-4)
            .ok_or(format!("{case}: the simulated times differ"))?;
        println!(
            "| {case} | {simulated:.3} | {seconds:.3} | {mebibytes:.0} | {:.1} | {:.0} |",
            peer.seconds,
            peer.seconds / seconds
        );
    }

    let slow_nics = |count: u32| {
        let fault =
            |index| format!("{{level='network',member={},port={},bandwidth_factor=0.5}}", 77 + 1009 * index, index % 8);
        format!("--set fault=[{}]", Vec::from_iter((0..count).map(fault)).join(","))
    };
    let (large, slow) = ("--system h100-cluster --nodes 16384", slow_nics(1));
    let fat_tree = "--system fat-tree --set spine.radix= --set spine.ports=32 --set spine.routing=ecmp --nodes 256";
    let forest = |side: u32| format!("{SWITCH} --set network.topology=mesh --nodes {} --algorithm forest", side * side);
    println!("\n| case, at 1 GiB | fidelity | simulated ms | seconds | MiB | in T |\n|---|---|--:|--:|--:|--:|");
    for (case, arguments) in [
        ("131,072 GPUs, `nccl-tree`", format!("{large} --algorithm nccl-tree")),
        ("the same with a slow NIC", format!("{large} --algorithm nccl-tree {slow}")),
        ("`nccl-ring` Simple with a slow NIC", format!("{large} --algorithm nccl-ring --protocol simple {slow}")),
        ("131,072 GPUs, all-to-all", format!("{large} --collective all_to_all")),
        ("16,384 GPUs, 2:1 fat tree with `ecmp`, all-to-all", format!("{fat_tree} --collective all_to_all")),
        (
            "1,048,576 GPUs with 100 slow NICs, NCCL's choice",
            format!("--system h100-cluster --nodes 131072 {}", slow_nics(100)),
        ),
        ("binomial `tree` on a 1,024-rank ring", format!("{SWITCH} --set network.topology=ring --algorithm tree")),
        ("131,072 GPUs, `nccl-tree`", format!("{large} --algorithm nccl-tree --fidelity exact")),
        ("`forest` on a 16×16 mesh", forest(16)),
        ("the same on 32×32", forest(32)),
        ("the same on 64×64", forest(64)),
    ] {
        let ours = run(&format!("{arguments} --size 1GiB"))?;
        let (fidelity, Timed { seconds, mebibytes, .. }) =
            (ours.output[0]["fidelity"].as_str().unwrap_or_default(), &ours);
        println!(
            "| {case} | {fidelity} | {:.1} | {seconds:.2} | {mebibytes:.0} | {:.3} |",
            simulated_ms(&ours),
            seconds / ring.seconds
        );
    }

    println!("\n| `train` | layouts | seconds | MiB | in T |\n|---|--:|--:|--:|--:|");
    let slow_nics =
        (0..100).map(|nic| format!("{{level='network',member={},port={},bandwidth_factor=0.5}},", nic * 163, nic % 8));
    let faulty = format!(
        "--ranks 131072 --workload llama3-405b-8k --global-batch 16384 --parallel dp1024-tp8-pp16-vp8 --set fault=[{}{{rank=777,compute_factor=0.9}}]",
        String::from_iter(slow_nics)
    );
    for (case, arguments) in [
        ("Llama 405B on 16,384 GPUs", "--ranks 16384 --workload llama3-405b-8k --parallel dp128-tp8-pp16-vp8"),
        ("the search for Llama 70B on 1,024", "--ranks 1024 --workload llama3-70b-8k"),
        ("the search for DeepSeek-V3 on 4,096", "--ranks 4096 --workload deepseek-v3-4k"),
        ("the search for Llama 405B on 16,384", "--ranks 16384 --workload llama3-405b-8k"),
        ("Llama 405B on 131,072, with 100 slow NICs and a slow GPU", &faulty),
    ] {
        let Timed { seconds, mebibytes, output } =
            collsim(&format!("train --system h100-cluster --format json --summary {arguments}"))?;
        let layouts = output.as_array().map_or(0, Vec::len);
        println!("| {case} | {layouts} | {seconds:.2} | {mebibytes:.0} | {:.3} |", seconds / ring.seconds);
    }

    let folder = tempfile::tempdir()?;
    for (index, (a, b)) in (0..64).flat_map(|a| (0..a).map(move |b| (a, b))).enumerate() {
        let busbw = [0, 1, 2, 3, 4, 5].map(|size| 460.0 + ((index * 7919 + size * 31) % 20) as f64);
        let log = logs::log("NVIDIA H100", &[&format!("node{a}"), &format!("node{b}")], 8, &busbw);
        std::fs::write(folder.path().join(format!("{a}-{b}.log")), log)?;
    }
    let seconds = collsim(&format!("check {}", folder.path().display()))?.seconds;
    println!("\n`check` judges 2,016 pair logs in {seconds:.2} s, or {:.3} T.", seconds / ring.seconds);

    let table = include_str!("../validation/unbundled/hf-p5-h100.csv");
    let rows = table.lines().skip(1).filter(|row| matches!(row.split(',').nth(2), Some("1" | "2" | "4" | "8" | "16")));
    let rows = rows.enumerate().filter(|(index, _)| index % 7 < 5).map(|(_, row)| row);
    let (lines, path) = (Vec::from_iter(table.lines().take(1).chain(rows)), folder.path().join("rows.csv"));
    std::fs::write(&path, lines.join("\n"))?;
    let seconds = collsim(&format!("calibrate {0} --gpu h100 --out {0}.toml", path.display()))?.seconds;
    let count = lines.len() - 1;
    println!("`calibrate` fits {count} rows on up to 16 nodes in {seconds:.1} s, or {:.2} T.", seconds / ring.seconds);
    Ok(())
}
