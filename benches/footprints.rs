//! The error of footprints against full lanes, in training steps on 8 to 256 ranks.

use collsim::command::{Format, Input, Report, Train};
use rayon::prelude::*;
use serde_json::{Value, json};

const LAYOUTS: [(u32, &str); 12] = [
    (8, "dp2-tp4"),
    (8, "fsdp8"),
    (16, "dp2-tp2-pp2-cp2"),
    (16, "dp16-ep8"),
    (32, "dp4-tp4-pp2-vp2"),
    (32, "dp4-fsdp8"),
    (64, "dp8-tp8-zero0-noSP"),
    (64, "dp32-pp2-ep16"),
    (128, "fsdp32-tp4"),
    (128, "dp16-tp2-pp4"),
    (256, "fsdp256"),
    (256, "dp16-tp4-pp2-cp2-vp2"),
];
/// A name, a system and its changes.
const FABRICS: [(&str, &str, &[&str]); 4] = [
    ("`h100-cluster`", "h100-cluster", &[]),
    ("with a NIC at a quarter", "h100-cluster", &["fault=[{level='network',member=0,port=1,bandwidth_factor=0.25}]"]),
    ("`abci-a100`, two GPUs to a NIC", "abci-a100", &[]),
    (
        "a 2:1 `fat-tree` with `ecmp`, two nodes a leaf",
        "fat-tree",
        &["spine.routing=ecmp", "network.shape=[2]", "spine.ports=8"],
    ),
];

/// Four layers of Llama 8B and few micro-batches, so that exact runs end and communication counts for much.
fn step_us(system: &str, set: &[&str], (ranks, layout): (u32, &str), fidelity: &str) -> collsim::Result<f64> {
    let mut model =
        json!({ "layers": 4, "hidden": 4096, "ffn": 14336, "heads": 32, "kv_heads": 8, "vocabulary": 32000 });
    if layout.contains("ep") {
        (model["experts"], model["top_k"], model["expert_ffn"]) = (16.into(), 2.into(), 4096.into());
    }
    let mut train = Train::default();
    train.system.system = Some(system.into());
    train.system.set = set.iter().chain(&["training.expert_dispatch=0s"]).map(|it| it.to_string()).collect();
    train.training.workload = Some(Input::Value(json!({ "sequence": 4096, "global_batch": ranks, "model": model })));
    (train.job.ranks, train.job.fidelity) = (ranks.try_into().ok(), Some(fidelity.parse()?));
    (train.parallel, train.summary) = (vec![layout.into()], true);
    let rows: Value = serde_json::from_str(&train.call(&Quiet)?.render(Format::Json)?).unwrap_or_default();
    Ok(rows[0]["step_us"].as_f64().unwrap_or(f64::NAN))
}

/// It asks for no plot.
struct Quiet;

impl collsim::command::Caller for Quiet {
    fn format(&self) -> Option<Format> {
        Some(Format::Json)
    }
}

fn main() -> collsim::Result<()> {
    println!("| fabric | layouts | mean error % | worst % |\n|---|--:|--:|--:|");
    for (name, system, set) in FABRICS {
        let error = |case: (u32, &str)| {
            let error = 100.0 * (step_us(system, set, case, "estimated")? / step_us(system, set, case, "exact")? - 1.0);
            eprintln!("{error:+.1}%: {} on {name}", case.1);
            Ok(error.abs())
        };
        let errors = LAYOUTS.into_par_iter().map(error).collect::<collsim::Result<Vec<_>>>()?;
        let (mean, worst) =
            (errors.iter().sum::<f64>() / errors.len() as f64, errors.iter().copied().fold(0.0, f64::max));
        println!("| {name} | {} | {mean:.1} | {worst:.1} |", errors.len());
    }
    Ok(())
}
