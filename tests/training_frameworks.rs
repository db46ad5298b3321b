//! Training as Megatron, torchtitan and DeepSeek run it.

use serde_json::Value;

use crate::common::{Folder, assert_near, collsim, number};

const SMALL: &str =
    "sequence='4k'\nglobal_batch=16\n[model]\nlayers=8\nhidden=4096\nffn=14336\nheads=32\nkv_heads=4\nvocabulary=32000";
const LLAMA: &str = "--ranks 64 --workload llama3-70b-8k --global-batch 128";

fn step(arguments: &str) -> Value {
    collsim(&format!("train --system h100-cluster --format json --summary {arguments}")).json()[0].take()
}

/// With further `keys` in its workload file.
fn small(keys: &str, arguments: &str) -> Value {
    let line = format!("train --system h100-cluster --workload w.toml --format json {arguments}");
    Folder::new().write("w.toml", format!("{keys}\n{SMALL}")).collsim(&line).json()[0].take()
}

#[test]
fn deepseek_v3_takes_about_its_published_time_and_fits() {
    let line =
        "train --system h800-cluster --ranks 2048 --workload deepseek-v3-4k --precision fp8 --format json --summary";
    let step = collsim(&format!("{line} --parallel dp128-pp16-ep64-dual-SRC --total-tokens 14.8T")).json()[0].take();
    [("step_us", 19.9e6), ("tokens_per_s_per_gpu", 1543.0), ("gpu_hours", 2.664e6)]
        .into_iter()
        .for_each(|(key, published)| assert_near(number(&step, key), published, 0.15));
    assert_eq!(step["fits"], true);
}

#[test]
fn groups_lie_within_racks() {
    let line = "train --system gb200-nvl72 --ranks 256 --workload qwen3-235b-4k --parallel dp32-pp8-vp3-ep32 --format json --summary";
    let [usual, of_64, packed] =
        ["", "--set node.shape=[64]", "--nodes 4 --placement scattered"].map(|more| collsim(&format!("{line} {more}")));
    let time = |output: &crate::common::Output| number(&output.json()[0], "step_us");
    assert_near(time(&usual), time(&of_64), 0.02);
    assert!(
        time(&packed) > 1.5 * time(&usual)
            && packed.err.contains("across NVLink domains")
            && !usual.err.contains("across NVLink")
    );
}

#[test]
fn relaying_and_pairing_shorten_a_step_of_experts() {
    let model = "sequence=4096\nglobal_batch=512\nmicro_batch=4\n[model]\nlayers=8\nhidden=4096\nheads=32\nvocabulary=32000\nexperts=128\ntop_k=8\nexpert_ffn=1536";
    let line = "train --system h100-cluster --ranks 32 --workload w.toml --parallel dp32-ep32 --format json --summary";
    let (mut keys, mut times) = (String::new(), Vec::new());
    for key in ["", "dispatch='expert-relay'", "dispatch_dtype='fp8'", "max_nodes=3", "overlap_experts=true"] {
        keys += &format!("{key}\n");
        times.push(number(&Folder::new().write("w.toml", keys.clone() + model).collsim(line).json()[0], "step_us"));
    }
    assert!(times.is_sorted_by(|a, b| *b < 0.99 * a), "{times:?}");
}

#[test]
fn fsdp_under_a_pipeline_keeps_its_stage_whole() {
    let [sharded, whole] =
        ["fsdp16-pp4-RC", "dp16-pp4-zero1-RC"].map(|layout| step(&format!("{LLAMA} --parallel {layout}")));
    assert_near(number(&sharded, "peak_memory_mib"), 131_000.0, 0.01);
    assert_eq!((&sharded["step_us"], &sharded["fits"]), (&whole["step_us"], &false.into()));
}

#[test]
fn memory_follows_the_frameworks() {
    // 20 bytes a parameter at the optimizer's step, and 16 with FSDP.
    assert_near(
        number(&small("gradients='bf16'", "--ranks 2 --parallel dp2-zero0"), "peak_memory_mib"),
        37_640.0,
        1e-3,
    );
    let rank = small("", "--ranks 8 --parallel fsdp8")["ranks"][0].take();
    let layer = 4096.0 * (2.0 * 4096.0 + 1024.0 + 3.0 * 14336.0) / 1048576.0;
    assert_near(number(&rank, "weights_mib"), 2.0 * 2.0 * layer, 1e-3);
    let kept = |keys: &str, mode: &str| {
        number(&small(keys, &format!("--ranks 1 --parallel {mode}"))["ranks"][0], "activations_mib")
    };
    assert_near(kept("recompute=['core_attn']", "SRC"), kept("", "noRC"), 0.02);
    assert_near(kept("", "noRC") - kept("recompute=['mlp']", "SRC"), 8.0 * 3.0 * 112.0, 1e-3);
    assert_near(kept("", "noRC") - kept("activations='fp8'", "noRC"), 8.0 * 112.0, 1e-3);
}

#[test]
fn messages_and_buckets_are_megatrons() {
    let calls = |layout: &str, more: &str| {
        let folder = Folder::new();
        folder.write("w.toml", SMALL).collsim(&format!(
            "train --system h100-cluster --ranks 8 --workload w.toml --parallel {layout} {more} --chakra out"
        ));
        folder.collsim("import out --format json").json()
    };
    let whole = calls("tp4-pp2-noSP", "");
    assert_eq!(number(&whole[0], "send_bytes"), 16.0 * 33_554_432.0, "{whole}");
    let unbucketed = calls("dp4-pp2", "--set training.gradient_overlap=0 --set training.parameter_overlap=0");
    assert_eq!(unbucketed[4]["collectives"], "ALL_GATHER=1 REDUCE_SCATTER=1", "{unbucketed}");
}

#[test]
fn kv_heads_are_repeated_where_there_are_more_ranks() {
    let weights =
        |tp: f64| number(&small("", &format!("--ranks {tp} --parallel tp{tp}"))["ranks"][0], "weights_mib") * tp;
    // Each of the 4 heads of 128 is there twice, for keys and values, in 8 layers and at 2 bytes. So are the norms.
    assert_near(weights(8.0) - weights(4.0), (4.0 * 128.0 * 2.0 * 8.0 + 4.0 * 17.0) * 4096.0 * 2.0 / 1048576.0, 1e-3);
    let peak = |layout: &str| {
        number(
            &small("context_parallel='ulysses'", &format!("--ranks 16 --parallel {layout}-zero3-RC")),
            "peak_memory_mib",
        )
    };
    assert!(peak("cp16") <= peak("dp4-cp4"));
}

#[test]
fn a_launch_has_the_flags_that_the_time_assumes() {
    let flags = |more: &str| step(&format!("{LLAMA} {more}"))["launch"].as_str().unwrap().to_owned();
    let megatron = flags("--parallel dp2-tp4-pp8-vp5-SRC --launch megatron");
    let expected = [
        "--tensor-model-parallel-size 4",
        "--num-virtual-stages-per-pipeline-rank 5",
        "--overlap-grad-reduce",
        "--tp-comm-overlap",
        "core_attn layernorm --",
    ];
    assert!(expected.iter().all(|flag| megatron.contains(flag)), "{megatron}");
    assert!(
        !flags("--parallel dp8-tp8 --launch megatron --set training.tensor_overlap=0").contains("--tp-comm-overlap")
    );
    // 80 layers in 12 stages: the first three and the last have one fewer.
    let uneven = flags("--parallel dp4-tp4-pp4-vp3 --launch megatron");
    let layout = "--pipeline-model-parallel-layout 'Et*6|t*6|t*6|t*7|t*7|t*7|t*7|t*7|t*7|t*7|t*7|t*6L'";
    assert!(uneven.contains(layout) && !uneven.contains("--num-virtual-stages"), "{uneven}");
    assert!(flags("--parallel dp8-tp8 --launch torchtitan").contains("data_parallel_shard_degree 8"));
    collsim(&format!("train --system h100-cluster {LLAMA} --parallel dp8-pp8-zb --launch megatron"))
        .refused_with(&["megatron", "zb"]);
}

#[test]
fn an_invalid_layout_is_a_row_and_a_search_has_no_ranks() {
    let line = "train --system h100-cluster --ranks 8 --workload qwen15-1.8b-8k --sequence 8k";
    let rows = collsim(&format!("{line} --parallel dp8-ep2,dp8,dp3 --format json")).json();
    assert!(
        rows[0]["error"].as_str().unwrap().contains("no experts")
            && rows[1]["ranks"].is_array()
            && rows[2]["error"].is_string()
    );
    for format in ["table", "csv", "csv --summary"] {
        assert!(collsim(&format!("{line} --parallel dp8-ep2,dp8 --format {format}")).out.contains("no experts"));
    }
    let has_ranks = |more: &str| collsim(&format!("{line} --top 1 --format json {more}")).json()[0]["ranks"].is_array();
    assert!(!has_ranks("") && has_ranks("--per-rank"));
}
