//! `train`: workloads, layouts, and what changes a step.

use serde_json::Value;

use crate::common::{Folder, collsim, level};

const QWEN: &str = "train --system ascend-910b3 --workload qwen15-1.8b-8k";

const CONFIG: &str = r#"{
  "model_type": "qwen2", "num_hidden_layers": 24, "hidden_size": 896, "intermediate_size": 4864,
  "num_attention_heads": 14, "num_key_value_heads": 2, "vocab_size": 151936, "tie_word_embeddings": true
}"#;

fn rows(line: &str) -> Vec<Value> {
    collsim(&format!("{line} --format json")).json().as_array().unwrap().clone()
}

fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap()
}

fn step_us(line: &str) -> f64 {
    number(&rows(line)[0], "step_us")
}

#[test]
fn a_pipeline_of_equal_stages_takes_the_textbook_time() {
    let folder = Folder::new();
    let rates = "[training]\ncompute='1 TFLOP/s'\ndispatch='0 us'\ncollective_launch='0 us'\n";
    folder.write("s.toml", level("node", "full", &[4], "1000000 GB/s", "0 ns") + rates);
    let model = "[model]\nlayers=8\nhidden=1024\nffn=4096\nheads=8\nvocabulary=1";
    folder.write("w.toml", format!("sequence=1024\nglobal_batch=16\n{model}"));
    let step = folder.collsim("train --system s.toml --workload w.toml --parallel pp4 --format json").json();
    let (matmuls, attention) = (2.0 * 1024.0 * 16.0 * 1024.0 * 1024.0, 2.0 * 1024.0 * 1024.0 * 1024.0);
    let stage_us = 2.0 * (3.0 * matmuls + 3.5 * attention) / 1e6;
    assert!((number(&step[0], "step_us") / ((16.0 + 3.0) * stage_us) - 1.0).abs() < 1e-4, "{step}");
    assert!((number(&step[0]["ranks"][0], "computing_us") / (16.0 * stage_us) - 1.0).abs() < 1e-9);
}

#[test]
fn all_layouts_are_ranked_and_each_rank_adds_up() {
    let steps = rows(&format!("{QWEN} --set training.memory=20GiB --per-rank"));
    assert_eq!(steps.len(), 40);
    let order: Vec<_> = steps.iter().map(|step| (step["fits"] == false, number(step, "step_us"))).collect();
    assert!(order.is_sorted() && !order[0].0 && order[39].0);
    for step in &steps {
        let ranks = step["ranks"].as_array().unwrap();
        assert_eq!(step["fits"], ranks.iter().all(|rank| number(rank, "peak_memory_mib") <= 0.9 * 20480.0));
        assert!((number(step, "tokens_per_s") * number(step, "step_us") / 1e6 - 64.0 * 8192.0).abs() < 1e-3);
        for rank in ranks {
            let sum = |keys: &[&str]| keys.iter().map(|key| number(rank, key)).sum::<f64>();
            let time = sum(&["computing_us", "communication_us", "free_us"]) - number(rank, "overlapped_us");
            assert!((time - number(step, "step_us")).abs() < 1e-3, "{step}");
            let parts = sum(&["weights_mib", "gradients_mib", "optimizer_mib", "activations_mib", "transient_mib"]);
            assert_eq!(parts, number(rank, "peak_memory_mib"));
        }
    }
    assert_eq!(collsim(&format!("{QWEN} --format csv")).out.lines().count(), 1 + 40 * 8);
    assert_eq!(rows(&format!("{QWEN} --set training.memory=20GiB --per-rank --no-shortcuts")), steps);
}

#[test]
fn topology_algorithm_placement_and_rates_change_the_step() {
    let line = format!("{QWEN} --nodes 2 --parallel dp4-tp4");
    let plain = step_us(&line);
    for change in
        ["--set node.topology=ring", "--algorithm ring", "--placement scattered", "--set training.compute=50TFLOP/s"]
    {
        assert!(step_us(&format!("{line} {change}")) > 1.05 * plain, "{change}");
    }
}

#[test]
fn a_late_rank_is_late_to_each_call_and_a_slow_link_slows_its_own_stage() {
    let line = format!("{QWEN} --parallel tp2-pp4");
    let plain = rows(&line).remove(0);
    let late = step_us(&format!("{line} --set fault.0.rank=1 --set fault.0.delay=1s"));
    // Each of the stage's 6 layers has at least four calls in each of 64 micro-batches.
    assert!(late > 6.0 * 4.0 * 64.0 * 1e6, "{late}");
    let slow = rows(&format!("{line} --set fault.0.link=[6,7] --set fault.0.bandwidth_factor=0.5")).remove(0);
    assert!(number(&slow, "step_us") > 1.05 * number(&plain, "step_us"));
    let overlapped = |step: &Value, rank: usize| number(&step["ranks"][rank], "overlapped_us");
    assert_eq!(overlapped(&slow, 0), overlapped(&plain, 0));
    assert!(overlapped(&slow, 7) > overlapped(&plain, 7));
}

#[test]
fn halving_the_nics_slows_only_what_crosses_nodes() {
    let halved = "--set network.bandwidth=200Gb/s";
    let large = "train --system h100-cluster --nodes 128 --workload llama3-70b-8k \
                 --parallel dp16-tp8-pp8,dp32-tp2-pp4-cp4,dp128-tp8-RC";
    for (fast, slow) in rows(large).iter().zip(rows(&format!("{large} {halved}"))) {
        assert!(number(&slow, "step_us") > 1.002 * number(fast, "step_us"), "{}", fast["parallel"]);
    }
    let small = "train --system h100-cluster --nodes 1 --workload qwen15-1.8b-8k --parallel dp4-tp2";
    assert_eq!(step_us(small), step_us(&format!("{small} {halved}")));
}

#[test]
fn defaults_and_extrapolations_are_announced() {
    let assumed = collsim("train --system h100-cluster --nodes 1 --workload qwen15-1.8b-8k --parallel dp8").err;
    assert!(assumed.contains("80 GiB") && assumed.contains("TFLOP/s") && assumed.contains("`h100`"), "{assumed}");
    assert_eq!(collsim(&format!("{QWEN} --parallel dp8")).err, "");
    let beyond = collsim("train --system ascend-910b3 --nodes 2 --workload qwen25-0.5b-32k --parallel tp2-pp2-cp4").err;
    assert!(beyond.contains("only nodes = 1") && beyond.contains("cp = 1 to 2"), "{beyond}");
}

#[test]
fn an_invalid_layout_says_why() {
    let train =
        |layout: &str| collsim(&format!("train --system ascend-910b3 --workload qwen25-0.5b-32k --parallel {layout}"));
    train("dp2-tp4").refused_with(&["tp = 4", "14 heads"]);
    train("dp4").refused_with(&["needs 4 ranks", "has 8"]);
    train("dp0-tp8").refused_with(&["`dp0`"]);
    train("dp4-dp2").refused_with(&["repeats"]);
    train("dp4294967295-tp4294967295").refused_with(&["more than"]);
    train("pp8 --global-batch 4194304").refused_with(&["limit"]);
    train("all --nodes 8192").refused_with(&["limited to"]);
}

#[test]
fn a_hugging_face_config_gives_the_same_model() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("run")).unwrap();
    let settings = "name='qwen25-0.5b-32k'\nsequence=32768\nglobal_batch=32\ndistributed_optimizer=false\n";
    folder.write("run/config.json", CONFIG).write("run/w.toml", format!("{settings}[model]\nconfig='config.json'"));
    let train = |rest: &str| folder.collsim(&format!("train --system ascend-910b3 --format json --workload {rest}"));
    assert_eq!(train("run/w.toml").json(), train("qwen25-0.5b-32k").json());
    train("run/config.json").refused_with(&["--sequence", "--global-batch"]);
    assert_eq!(train("run/config.json --sequence 4096 --global-batch 8").json()[0]["fits"], true);
    train("run/w.toml --trace run/config.json").refused_with(&["is an input"]);

    folder.write("run/config.json", CONFIG.replace("\"vocab_size\"", "\"num_experts\": 60, \"vocab_size\""));
    train("run/w.toml").refused_with(&["mixture of experts", "config.json:3"]);
    folder.write("run/config.json", CONFIG.replace("qwen2", "mamba"));
    train("run/w.toml").refused_with(&["`mamba`", "mixtral, olmoe"]);
}

#[test]
fn a_wrong_workload_file_is_refused_at_its_line() {
    let good = std::fs::read_to_string(crate::common::root().join("configs/workloads/qwen15-1.8b-8k.toml")).unwrap();
    for (from, to, words) in [
        ("layers", "layer", ["w.toml:10", "did you mean `layers`"]),
        ("kv_heads = 16", "kv_heads = 0", ["w.toml:14", "cannot be 0"]),
        ("micro_batch = 1", "micro_batch = 3", ["w.toml:5", "must divide"]),
        ("format = 2", "format = 3", ["w.toml:1", "newer"]),
    ] {
        let output = Folder::new()
            .write("w.toml", good.replace(from, to))
            .collsim("train --system ascend-910b3 --workload w.toml");
        output.refused_with(&words);
    }
}

#[test]
fn the_trace_and_the_plot_show_the_pipeline() {
    let folder = Folder::new();
    let step = folder.collsim(&format!("{QWEN} --parallel tp2-pp4 --trace t.json --plot p.svg --format json")).json();
    let trace: Value = serde_json::from_str(&folder.read("t.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["name"] == "forward: attention").count(), 24 * 64);
    let ends = events.iter().filter(|event| event["ph"] == "X").map(|event| number(event, "ts") + number(event, "dur"));
    assert!((ends.fold(0.0, f64::max) - number(&step[0], "step_us")).abs() < 0.01);
    assert!(folder.read("p.svg").contains("stage 3"));
}

const LLAMA: &str = "sequence=8192\nglobal_batch=128\n[model]\nlayers=32\nhidden=4096\nffn=14336\nheads=32\nkv_heads=8\nvocabulary=128256";

#[test]
fn a_rate_that_was_set_is_kept_in_the_rates_and_not_in_the_list_of_edits() {
    let (folder, set) = (Folder::new(), "--set 'training.compute=50 TFLOP/s'");
    let file = collsim(&format!("show --system ascend-910b3 {set}")).out;
    folder.write("s.toml", file.lines().filter(|line| !line.starts_with("edited")).collect::<Vec<_>>().join("\n"));
    let saved = folder.collsim("train --system s.toml --workload qwen15-1.8b-8k --parallel dp8 --format json").json();
    assert_eq!(number(&saved[0], "step_us"), step_us(&format!("{QWEN} {set} --parallel dp8")));
}

#[test]
fn slow_steps_are_blamed_on_computing_and_the_rates_stay_with_their_model() {
    let folder = Folder::new();
    let system = "--system h100-cluster --nodes 2 --workload run.toml";
    let system = format!("{system} --set 'training.compute=590 TFLOP/s'");
    let line =
        format!("train {system} --set 'training.compute=420 TFLOP/s' --parallel dp8-tp2,dp4-tp2-pp2 --format json");
    let steps = folder.write("run.toml", LLAMA).collsim(&line).json();
    let rows = [0, 1].map(|at| format!("{},{}\n", steps[at]["parallel"], steps[at]["step_us"])).concat();
    folder.write("steps.csv", format!("parallel,step_time_us\n{rows}"));
    let fit = folder.collsim(&format!("calibrate {system} steps.csv --out mine.toml --format json")).json();
    assert!((number(&fit["parameters"][0], "fitted") / 420.0 - 1.0).abs() < 0.05, "{fit}");

    folder.write("run.toml", LLAMA.replace("layers=32", "layers=16"));
    let other = folder.collsim("train --system mine.toml --workload run.toml --parallel dp8-tp2 --format json");
    assert_eq!(other.json()[0]["outside_calibration"], serde_json::json!(["model"]));
}

#[test]
fn a_window_leaves_each_token_fewer_to_attend_to() {
    let folder = Folder::new();
    let computing = |window: &str| {
        folder.write("w.toml", format!("{LLAMA}\n{window}"));
        let line = "train --system h100-cluster --nodes 1 --workload w.toml --parallel dp8 --format json";
        number(&folder.collsim(line).json()[0]["ranks"][0], "computing_us")
    };
    // Of the causal triangle, a window of a half leaves three quarters, and the least window almost nothing.
    let (whole, half, least) = (computing("window=65536"), computing("window=4096"), computing("window=1"));
    assert_eq!(whole, computing(""));
    assert!(((half - least) / (whole - least) - 0.75).abs() < 1e-3);
}

#[test]
fn a_step_that_was_measured_with_another_batch_is_refused() {
    let folder = Folder::new();
    folder.write("steps.csv", "parallel,global_batch,step_time_ms\ndp8,64,5000\ndp4-tp2,128,9000\n");
    folder
        .collsim("validate --system ascend-910b3 --workload qwen15-1.8b-8k steps.csv")
        .refused_with(&["csv:3", "128"]);
}
