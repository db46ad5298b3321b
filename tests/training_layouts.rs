//! ZeRO, interleaving, experts and overlap, against closed forms and published values.

use serde_json::{Value, json};

use crate::common::{Folder, assert_near, collsim, level, number};

const LLAMA: &str = "train --system h100-cluster --workload llama3-70b-8k --format json --ranks 128";
const MIXTRAL: &str = "train --system h100-cluster --workload mixtral-8x7b-4k --format json --ranks 64";

fn step(line: &str, layout: &str) -> Value {
    collsim(&format!("{line} --parallel {layout}")).json()[0].take()
}

/// Of 16 layers of 16 × 1024² weights, on four ranks with links of `bandwidth`.
fn small(bandwidth: &str, arguments: &str) -> Value {
    let rates = "[training]\ncompute='1 TFLOP/s'\ndispatch='0 us'\ncollective_launch='0 us'\n";
    let model = "[model]\nlayers=16\nhidden=1024\nffn=4096\nheads=8\nvocabulary=1";
    let folder = Folder::new();
    folder.write("s.toml", "algorithm='ring'\n".to_owned() + &level("node", "switch", &[4], bandwidth, "0 ns") + rates);
    folder.write("w.toml", format!("sequence=1024\nglobal_batch=16\n{model}"));
    folder.collsim(&format!("train --system s.toml --workload w.toml --format json {arguments}")).json()[0].take()
}

/// Forward and backward.
const LAYER_US: f64 = (3.0 * 2.0 * 16.0 + 3.5 * 2.0) * 1024.0 * 1024.0 * 1024.0 / 1e6;

#[test]
fn interleaving_divides_the_bubble() {
    for vp in [2.0, 4.0] {
        let step = small("1000000 GB/s", &format!("--parallel pp4-vp{vp}"));
        assert_near(number(&step, "step_us"), (16.0 + 3.0 / vp) * 4.0 * LAYER_US, 1e-4);
    }
}

#[test]
fn the_bubbles_of_split_backward_passes_are_those_of_their_papers() {
    // A layer's forward pass, its backward pass, and that one's part for the weights. The papers take the three parts for
    // equal, as they nearly are in a short sequence.
    let [forward, backward, weights] =
        [2.0 * 16.0 + 2.0 / 64.0, 4.0 * 16.0 + 5.0 / 64.0, 2.0 * 16.0].map(|it| it * 16.0 * 1024.0 * 1024.0 / 1e6);
    let of_dual = |stages: f64| (stages / 2.0 - 1.0) * (forward + 2.0 * backward - 3.0 * weights) * 16.0 / stages;
    let bubbles = [
        ("pp4", 3.0 * (forward + backward) * 4.0),
        ("pp4-zb", 3.0 * (forward + backward - 2.0 * weights) * 4.0),
        ("pp4-dual", of_dual(4.0)),
        ("pp4-vp2-dual", of_dual(8.0)),
    ];
    for fidelity in ["exact", "estimated"] {
        let step = |layout| small("1000000 GB/s", &format!("--sequence 16 --parallel {layout} --fidelity {fidelity}"));
        let bubble = |layout| number(&step(layout), "step_us") - 64.0 * (forward + backward);
        bubbles.into_iter().for_each(|(layout, expected)| assert_near(bubble(layout), expected, 0.01));
        // The last rank waits for its first input.
        assert_near(bubble("pp4-vp2-zb"), 3.0 * forward * 2.0, 0.02);
    }
}

#[test]
fn interleaving_takes_micro_batches_that_the_stages_do_not_divide() {
    for batch in [6.0, 9.0, 14.0] {
        let step = small("1000000 GB/s", &format!("--parallel pp4-vp2 --global-batch {batch}"));
        assert_near(number(&step, "step_us"), (batch + 1.5) * 4.0 * LAYER_US, 1e-4);
    }
}

#[test]
fn a_slow_gpu_sets_the_pace_of_its_job() {
    for fidelity in ["exact", "estimated"] {
        let step = small(
            "1000000 GB/s",
            &format!("--parallel dp4 --fidelity {fidelity} --set 'fault=[{{rank=2, compute_factor=0.8}}]'"),
        );
        assert_near(number(&step, "step_us"), 64.0 * LAYER_US / 0.8, 1e-4);
        [(1, 1.0), (2, 0.8)].into_iter().for_each(|(rank, speed)| {
            assert_near(number(&step["ranks"][rank], "computing_us"), 64.0 * LAYER_US / speed, 1e-4)
        });
    }
}

#[test]
fn each_stage_of_zero_moves_the_bytes_of_its_paper() {
    // For each weight, in a step of four micro-batches: 4 of a gradient and 2 of a weight, each time they move.
    let (weights, in_ring) = (16.0 * 16.0 * 1024.0 * 1024.0, 0.75);
    for (zero, bytes) in [(0, 2.0 * 4.0), (1, 4.0 + 2.0), (2, 4.0 * 4.0 + 2.0), (3, 4.0 * (4.0 + 2.0 + 2.0))] {
        for fidelity in ["exact", "estimated"] {
            let step = small(
                "1 GB/s",
                &format!("--parallel dp4-zero{zero} --fidelity {fidelity} --set training.compute=1000PFLOP/s"),
            );
            assert_near(number(&step, "step_us"), bytes * weights * in_ring / 1e3, 1e-3);
        }
    }
}

#[test]
fn prefetch_and_overlap_hide_what_fits_behind_computing() {
    let exposed = |arguments: &str| number(&small("10 GB/s", arguments), "step_us") - 4.0 * 16.0 * LAYER_US;
    // The embedding and the head are too small to hide the layer after them: 2 gathers of 32.
    assert!(exposed("--parallel fsdp4") < 0.1 * exposed("--parallel fsdp4 --set training.prefetch=false"));
    let all = "--set training.gradient_overlap=1 --set training.parameter_overlap=1 --set training.tensor_overlap=1";
    for layout in ["dp4", "dp4-zero0", "tp4", "tp4-noSP"] {
        let [plain, overlapped] = ["", all].map(|set| exposed(&format!("--parallel {layout} {set}")));
        assert!(overlapped < 0.1 * plain, "{layout}: {overlapped} of {plain}");
    }
}

#[test]
fn zero_splits_the_memory_that_its_paper_says() {
    let held = |layout: &str| {
        let rank = step(LLAMA, layout)["ranks"][0].take();
        ["weights_mib", "gradients_mib", "optimizer_mib"].map(|key| number(&rank, key) * 1_048_576.0 / 70.55e9)
    };
    for (layout, bytes) in [("dp128-zero0", [2.0, 4.0, 12.0]), ("dp128-zero1", [2.0, 4.0, 12.0 / 128.0])] {
        held(layout).into_iter().zip(bytes).for_each(|(found, expected)| assert_near(found, expected, 1e-3));
    }
    let (sharded, hybrid) = (held("fsdp128"), held("dp16-fsdp8"));
    assert!(held("dp128-zero2")[1] < 0.1 && sharded[0] < 0.1 && sharded[1] < 0.1);
    assert_near(hybrid[2], 16.0 * sharded[2], 1e-6);
    assert_eq!(step(LLAMA, "fsdp128"), step(LLAMA, "dp128-zero3"));
}

#[test]
fn each_option_turns_time_and_memory_the_way_it_should() {
    let of = |arguments: &str| ["step_us", "peak_memory_mib"].map(|key| number(&step(LLAMA, arguments), key));
    let [time, memory] = of("dp4-tp8-pp4");
    for (change, is_faster, is_leaner) in [
        ("-vp4", true, false),
        ("-noSP", false, false),
        ("-SRC", false, true),
        ("-RC", false, true),
        ("-zero0", false, false),
        (" --precision fp8", true, true),
    ] {
        let changed = of(&format!("dp4-tp8-pp4{change}"));
        assert_eq!([changed[0] < time, changed[1] < memory], [is_faster, is_leaner], "{change}");
    }
    let computing = |layout: &str| number(&step(LLAMA, layout)["ranks"][0], "computing_us");
    assert!(computing("dp4-tp8-pp4-mb2") < computing("dp4-tp8-pp4") && of("dp4-tp8-pp4-mb2")[1] > memory);
}

#[test]
fn a_fault_slows_the_replica_that_it_is_in_and_the_others_wait() {
    let step = step(
        &format!("{LLAMA} --set fault=[{{rank=9,bandwidth_factor=0.25}}] --set training.gradient_overlap=0"),
        "dp16-tp8",
    );
    let overlapped = |rank: usize| number(&step["ranks"][rank], "overlapped_us");
    assert!(overlapped(8) > 1.5 * overlapped(0));
    assert_eq!(overlapped(16), overlapped(127));
    assert!(number(&step, "exposed_gradients_us") > 0.1 * number(&step, "step_us"));
}

#[test]
fn footprints_agree_with_lanes_where_calls_compete() {
    let line = "train --system abci-a100 --nodes 2 --workload qwen15-1.8b-8k --global-batch 16 --format json --summary";
    for layout in ["fsdp16", "dp2-tp2-pp2-cp2-vp2"] {
        let [exact, estimated] =
            ["exact", "estimated"].map(|fidelity| step(&format!("{line} --fidelity {fidelity}"), layout));
        assert_eq!([&exact["fidelity"], &estimated["fidelity"]], ["exact", "estimated"]);
        assert_near(number(&estimated, "step_us"), number(&exact, "step_us"), 0.02);
    }
}

#[test]
fn experts_cost_more_across_nodes_and_out_of_balance() {
    let (folder, exposed) = (Folder::new(), |step: &Value| number(step, "exposed_expert_us"));
    let even = step(MIXTRAL, "dp16-pp4-ep8");
    assert!(exposed(&step(&format!("{MIXTRAL} --placement scattered"), "dp16-pp4-ep8")) > 3.0 * exposed(&even));
    assert!(number(&step(MIXTRAL, "dp16-pp4"), "peak_memory_mib") > 1.5 * number(&even, "peak_memory_mib"));
    let file = std::fs::read_to_string(crate::common::root().join("configs/workloads/mixtral-8x7b-4k.toml")).unwrap();
    folder.write("w.toml", format!("expert_imbalance = 1.5\n{file}"));
    let uneven =
        folder.collsim(&format!("{} --parallel dp16-pp4-ep8", MIXTRAL.replace("mixtral-8x7b-4k", "w.toml"))).json();
    assert!((1.2..1.5).contains(&(number(&uneven[0], "step_us") / number(&even, "step_us"))));
}

#[test]
fn configs_give_the_published_counts_of_parameters() {
    let llama = json!({ "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8 });
    let with = |mut base: Value, more: Value| {
        base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        base
    };
    for (config, billions) in [
        (with(llama.clone(), json!({ "model_type": "llama", "vocab_size": 128256 })), "8.03"),
        (
            with(
                llama,
                json!({ "model_type": "mixtral", "vocab_size": 32000, "num_local_experts": 8, "num_experts_per_tok": 2 }),
            ),
            "46.70",
        ),
        (
            json!({ "model_type": "gpt2", "n_embd": 1600, "n_layer": 48, "n_head": 25, "n_inner": null, "n_positions": 1024, "vocab_size": 50257 }),
            "1.56",
        ),
        (
            json!({
                "model_type": "qwen3_moe", "hidden_size": 4096, "intermediate_size": 12288, "num_hidden_layers": 94,
                "num_attention_heads": 64, "num_key_value_heads": 4, "head_dim": 128, "vocab_size": 151936,
                "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 1536, "mlp_only_layers": [],
            }),
            "235.09",
        ),
        (
            json!({
                "model_type": "deepseek_v3", "hidden_size": 7168, "intermediate_size": 18432, "num_hidden_layers": 61,
                "num_attention_heads": 128, "vocab_size": 129280, "n_routed_experts": 256, "n_shared_experts": 1,
                "num_experts_per_tok": 8, "moe_intermediate_size": 2048, "first_k_dense_replace": 3, "kv_lora_rank": 512,
                "q_lora_rank": 1536, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
            }),
            "671.03",
        ),
    ] {
        let line = "train --system h100-cluster --nodes 1 --workload config.json --sequence 1024 --global-batch 8 --parallel dp8,dp8-RC";
        let table = Folder::new().write("config.json", config.to_string()).collsim(line).out;
        assert!(table.contains(&format!("({billions} billion")), "{billions}: {table}");
    }
}

#[test]
fn llama_405b_runs_in_its_published_layout_at_about_its_published_rate() {
    // Grattafiori et al., arXiv:2407.21783, table 4: 41% on 16,384 GPUs.
    let step =
        step("train --system h100-cluster --ranks 16384 --workload llama3-405b-8k --format json", "dp128-tp8-pp16-vp8");
    assert_near(number(&step, "mfu"), 0.41, 0.15);
    let computing = |stage: usize| number(&step["ranks"][1024 * stage], "computing_us");
    assert_near(computing(0) / computing(1), 7.0 / 8.0, 0.01);
}

#[test]
fn the_search_tries_options_and_says_what_would_help() {
    let steps = collsim(&format!("{LLAMA} --global-batch 128 --summary --top 40 --explain")).json();
    let (steps, best) = (steps.as_array().unwrap(), &steps[0]);
    let has = |part: &str| steps.iter().any(|step| step["parallel"].as_str().unwrap().contains(part));
    assert!(steps.len() == 40 && has("-vp") && has("-zero3") && best["fits"] == true && best.get("ranks").is_none());
    let savings = Vec::from_iter(best["would_help"].as_array().unwrap().iter().map(|it| -number(it, "saves_pct")));
    assert!(savings.len() > 1 && savings.is_sorted());
    let starved = step(&format!("{LLAMA} --explain --set network.bandwidth=10Gb/s --global-batch 128"), "fsdp128-RC");
    assert_eq!(starved["would_help"][0]["change"], "twice the bandwidth of `network`");
}

#[test]
#[ignore = "it takes about a minute, so only .ci/run asks for it"]
fn the_search_finds_a_split_that_fits_only_with_recomputation() {
    // The shape of Kimi K2, of which many splits are fast as long as their memory is not counted.
    let deepseek = include_str!("../configs/workloads/deepseek-v3-4k.toml");
    let changes =
        [("experts = 256", "experts = 384"), ("heads = 128", "heads = 64"), ("dense_layers = 3", "dense_layers = 1")];
    let folder = Folder::new();
    folder.write("w.toml", changes.iter().fold(deepseek.to_owned(), |text, (old, new)| text.replace(old, new)));
    let train = "train --system h100-cluster --ranks 1024 --workload w.toml --summary --format json";
    let [found, known] = ["", "--parallel dp64-tp2-pp8-ep64-vp4-SRC"]
        .map(|it| folder.collsim(&format!("{train} {it}")).json()[0].take());
    assert!(found["fits"] == true && known["fits"] == true);
    assert!(number(&found, "step_us") <= 1.01 * number(&known, "step_us"), "{found}");
}

#[test]
fn an_impossible_option_says_what_would_work() {
    for (line, layout, words) in [
        (LLAMA, "dp128-ep8", ["no experts", "leave out ep"]),
        (LLAMA, "dp128-vp2", ["no pipeline", "raise pp"]),
        (LLAMA, "dp8-pp16-vp8", ["128 stages", "up to 82"]),
        (LLAMA, "dp128-mb16", ["dp = 128", "could be 1, 2, 4"]),
        (LLAMA, "dp128-zero4", ["zero0 to zero3", "fsdp64"]),
        (MIXTRAL, "dp64-ep16", ["8 experts", "could be 1, 2, 4, 8"]),
    ] {
        collsim(&format!("{line} --parallel {layout}")).refused_with(&words);
    }
}

#[test]
fn the_best_of_a_search_are_timed_as_they_would_be_alone() {
    let train =
        "train --system h100-cluster --gpus 8 --workload qwen15-1.8b-8k --global-batch 8 --summary --format json";
    let ranking = collsim(train).json();
    assert!(ranking.as_array().unwrap().iter().any(|it| it["fidelity"] == "estimated"));
    for row in [&ranking[0], &ranking[9]] {
        assert_eq!(collsim(&format!("{train} --parallel {}", row["parallel"].as_str().unwrap())).json()[0], *row);
    }
}

#[test]
fn a_layout_that_does_not_fit_is_told_whether_any_would() {
    // Mixtral's 46.7 billion parameters keep 18 bytes each: 783 GiB, which 8 GPUs do not have and 32 do.
    let train = "train --system h100-cluster --workload mixtral-8x7b-4k --fidelity estimated --summary";
    for (ranks, words) in [(8, "it takes more ranks"), (32, "or more tp or pp need less")] {
        let output = collsim(&format!("{train} --ranks {ranks} --parallel dp{ranks}"));
        assert!(output.err.contains(words), "{output:?}");
    }
}
