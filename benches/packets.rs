//! Packets and flows against the times of htsim, and the time that packets take beside SimGrid's ring.

mod common;
#[path = "../tests/common/packet_cases.rs"]
mod packet_cases;

use common::{Result, SWITCH, collsim, run, timed};

fn main() -> Result<()> {
    let cases = packet_cases::packet_cases()?;
    println!("| model | mean error, % | within the allowance, % |\n|---|--:|--:|");
    for (model, fidelity, has_keys) in
        [("packets", "packets", true), ("flows", "exact", false), ("flows with the `[packets]` section", "exact", true)]
    {
        let (mut errors, mut within) = (0.0, 0.0);
        for case in &cases {
            let keys = if has_keys { case.keys() } else { "--seed 0".into() };
            let line = format!("{} {keys} --fidelity {fidelity} --seeds {}", case.replay(), case.text("seeds"));
            let error = case.error_pct(&common::once(env!("CARGO_BIN_EXE_collsim"), &line)?.output).abs();
            (errors, within) = (errors + error, within + f64::from(error <= case.allowance_pct()));
        }
        let count = cases.len() as f64;
        println!("| {model} | {:.1} | {:.0} |", errors / count, 100.0 * within / count);
    }

    // The harness compiles on its first use.
    timed("benches/simgrid/run", "ring 2 67108864")?;
    let unit = timed("benches/simgrid/run", "ring 1024 67108864")?.seconds;
    let of_case =
        |case: &packet_cases::PacketCase| collsim(&format!("{} {} --fidelity packets", case.replay(), case.keys()));
    let seconds = cases.iter().map(|case| Ok(of_case(case)?.seconds)).sum::<Result<f64>>()?;
    println!("\nOne seed of all {} cases takes {seconds:.2} s, or {:.3} T.", cases.len(), seconds / unit);
    let large = run(&format!("{SWITCH} --size 64MiB --fidelity packets"))?;
    println!(
        "An all-reduce of 64 MiB on 1,024 hosts sends {} packets in {:.1} s, or {:.2} T, and {:.0} MiB.",
        large.output[0]["packets"],
        large.seconds,
        large.seconds / unit,
        large.mebibytes
    );
    Ok(())
}
