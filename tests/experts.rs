//! Dispatch, combine and the all-reduces of serving engines, against closed forms and published values.

use serde_json::Value;

use crate::common::{Folder, assert_near, collsim, level, number, root};

const V3: &str = "--hidden 7168 --top-k 8 --experts 256";
/// Of a token in fp8, with its scales, and in bf16.
const FP8: f64 = 7392.0;
const BF16: f64 = 14336.0;

fn row(line: &str) -> Value {
    collsim(&format!("{line} --format json")).json()[0].take()
}

fn time(line: &str) -> f64 {
    number(&row(line), "time_us")
}

/// Nodes of eight ranks without any overhead, whose NICs of 10 GB/s are the limit.
fn ideal(nodes: u32, arguments: &str) -> Value {
    let levels =
        level("node", "switch", &[8], "10000 GB/s", "0 ns") + &level("net", "switch", &[nodes], "10 GB/s", "0 ns");
    Folder::new()
        .write("s.toml", levels)
        .collsim(&format!("run --system s.toml --format json {V3} --tokens 1000 {arguments}"))
        .json()[0]
        .take()
}

#[test]
fn a_direct_call_sends_a_copy_for_each_expert() {
    for (call, copy) in [("dispatch --dtype fp8", FP8), ("combine", BF16)] {
        let row = ideal(4, &format!("--algorithm expert-direct --collective {call}"));
        assert_near(number(&row, "time_us"), 1000.0 * 8.0 * 0.75 * copy / 1e4, 1e-3);
        assert_near(number(&row, "bytes_sent"), 31.0 * 1000.0 * 8.0 * copy, 1e-3);
    }
}

#[test]
fn a_relayed_call_sends_a_copy_for_each_node_that_a_token_reaches() {
    // P (1 - C(E - E/P, k) / C(E, k)) of P nodes; and the mean of DeepEP's benchmark with its limit of four.
    for (nodes, more, reached) in
        [(2, "", 1.993), (4, "", 3.614), (8, "", 5.295), (8, "--max-nodes 4", 3.98), (8, "--gate round_robin", 8.0)]
    {
        for (call, copy) in [("dispatch --dtype fp8", FP8), ("combine", BF16)] {
            let row = ideal(nodes, &format!("--algorithm expert-relay --collective {call} {more}"));
            assert_near(number(&row, "time_us"), 1000.0 * reached * (1.0 - 1.0 / f64::from(nodes)) * copy / 1e4, 3e-3);
            assert!((0.999..=1.0).contains(&(number(&row, "bound_us") / number(&row, "time_us"))), "{row}");
        }
    }
}

#[test]
fn the_knobs_of_expert_traffic_point_the_right_way() {
    for call in ["dispatch", "combine"] {
        for algorithm in ["expert-direct", "expert-relay"] {
            let of = |more: &str| {
                time(&format!(
                    "run --system h100-cluster --nodes 8 {V3} --tokens 4096 --collective {call} --algorithm {algorithm} {more}"
                ))
            };
            let usual = of("");
            assert!(
                of("--set network.bandwidth=200Gb/s") > 1.8 * usual && of("--set network.bandwidth=800Gb/s") < usual
            );
            assert!(of("--set 'fault=[{level=\"network\", member=3, port=2, bandwidth_factor=0.5}]'") > 1.8 * usual);
            match algorithm {
                "expert-direct" => assert_near(of("--skew 2.5"), 2.5 * usual, 0.02),
                _ => assert!(
                    of("--skew 2.5") > usual && of("--sms 4") > 1.3 * usual && of("--max-nodes 2") < 0.7 * usual
                ),
            }
        }
    }
    let rail_only = format!("run --system fat-tree-rail-only --ranks 32 {V3} --tokens 64 --algorithm");
    collsim(&format!("{rail_only} expert-direct")).refused_with(&["rail", "expert-relay"]);
    assert!(time(&format!("{rail_only} expert-relay")) > 0.0);
}

#[test]
fn deepeps_published_times_on_h800s_are_met_without_a_fit() {
    let line = |ranks: u32, call: &str, more: &str| {
        format!("run --system h800-cluster --ranks {ranks} {V3} --collective {call} {more}")
    };
    for (ranks, there, back) in [(32, 155.0, 273.0), (64, 173.0, 314.0), (128, 192.0, 369.0)] {
        assert_near(time(&line(ranks, "dispatch", "--dtype fp8 --tokens 128")), there, 0.15);
        assert_near(time(&line(ranks, "combine", "--tokens 128")), back, 0.15);
    }
    // Its rates count the copy that stays in a node or a GPU.
    for (ranks, copies, there, back) in [(8, 5.295, 153.0, 158.0), (32, 3.614, 58.0, 57.0), (64, 3.98, 51.0, 50.0)] {
        assert_near(
            time(&line(ranks, "dispatch", "--dtype fp8 --tokens 4096 --max-nodes 4")),
            4.096 * copies * FP8 / there,
            0.1,
        );
        assert_near(time(&line(ranks, "combine", "--tokens 4096 --max-nodes 4")), 4.096 * copies * BF16 / back, 0.1);
    }
}

/// The mean error on the rows of a bundled table that are `judged`, after a fit to those that are `seen`.
fn held_out(system: &str, table: &str, seen: impl Fn(u32) -> bool, judged: impl Fn(&[&str]) -> bool) -> f64 {
    let (text, folder) = (std::fs::read_to_string(root().join("validation/fused").join(table)).unwrap(), Folder::new());
    let part = |is_in: &dyn Fn(&[&str]) -> bool| {
        let rows =
            text.lines().enumerate().filter(|(number, line)| *number == 0 || is_in(&Vec::from_iter(line.split(','))));
        rows.map(|(_, line)| format!("{line}\n")).collect::<String>()
    };
    let is_seen = |cells: &[&str]| seen(cells[1].parse().unwrap());
    folder.write("seen.csv", part(&is_seen)).write("unseen.csv", part(&|cells| !is_seen(cells) && judged(cells)));
    assert_eq!(
        folder.collsim(&format!("calibrate --system {system} seen.csv --hold-out none --out fit.toml")).status,
        0
    );
    let rows = folder.collsim("validate --system fit.toml unseen.csv --format json").json()["rows"].take();
    rows.as_array().unwrap().iter().map(|row| number(row, "error_pct").abs()).sum::<f64>()
        / rows.as_array().unwrap().len() as f64
}

#[test]
fn fits_carry_over_to_more_ranks() {
    let from_64_tokens = |cells: &[&str]| cells[5].parse::<u32>().unwrap() >= 64;
    assert!(held_out("h100-cluster", "h100/deepep-h100.csv", |ranks| ranks <= 16, from_64_tokens) < 6.0);
    assert!(held_out("gb200-nvl72", "gb200/trtllm-gb200.csv", |ranks| ranks <= 8, |_| true) < 9.0);
    assert!(held_out("h100x8", "all-reduce-h100-trtllm.csv", |ranks| ranks <= 4, |_| true) < 12.0);
}

#[test]
fn serving_engines_take_one_shot_for_small_buffers_and_beat_nccl() {
    let of = |more: &str| row(&format!("run --system h100x8 --dtype bf16 {more}"));
    for (size, chosen, bytes) in [(4096, "one-shot", 56.0), (1 << 22, "two-shot", 14.0)] {
        let row = of(&format!("--size {size} --algorithm fewest-shots"));
        assert_eq!((row["algorithm"].as_str(), number(&row, "bytes_sent")), (Some(chosen), bytes * f64::from(size)));
        assert!(number(&row, "time_us") < number(&of(&format!("--size {size}")), "time_us"));
        assert_eq!(collsim(&format!("verify --system h100x8 --algorithm {chosen}")).status, 0);
    }
    collsim("run --system h100-cluster --size 4KiB --algorithm one-shot").refused_with(&["NVLink domain"]);
}

#[test]
fn a_decoded_token_is_the_sum_of_its_layers_calls() {
    let token = row(
        "decode --system h100-cluster --workload deepseek-v3-4k --parallel dp4-tp8 --batch 256 --algorithm expert-direct --prompt 32k",
    );
    let experts = |call: &str| {
        time(&format!("run --system h100-cluster --ranks 32 --workload deepseek-v3-4k --tokens 32 --collective {call}"))
    };
    let sum = time(&format!("run --system h100-cluster --ranks 8 --algorithm fewest-shots --size {}", 256.0 * BF16));
    assert_near(
        number(&token, "token_us"),
        122.0 * sum + 58.0 * (experts("dispatch --dtype fp8") + experts("combine")),
        0.03,
    );
    assert_eq!(number(&token, "kv_bytes"), 8.0 * 32768.0 * 61.0 * 576.0 * 2.0);
    assert!(number(&token, "kv_beside_us") > number(&token, "kv_alone_us"));
    assert!(number(&token, "token_beside_us") > number(&token, "token_us"));
}

#[test]
fn studies_and_tables_take_tokens() {
    let folder = Folder::new();
    folder.write(
        "study.toml",
        "system='h100x8'\ncollective='dispatch'\ntokens='64..128'\ngating={hidden=7168, top_k=8, experts=256}",
    );
    let rows = folder.collsim("sweep study.toml --format json").json();
    assert_eq!(
        rows[1]["time_us"],
        row(&format!("run --system h100x8 {V3} --tokens 128 --algorithm expert-relay"))["time_us"]
    );
    let table = collsim("import $ROOT/validation/fused/h100/all-reduce-h100-vllm.csv $ROOT/validation/fused/h100/deepep-h100.csv --format csv").out;
    assert_eq!(folder.write("both.csv", &table).collsim("import both.csv --format csv").out, table);
}

#[test]
fn tokens_that_cannot_be_routed_are_refused() {
    let refusals = [
        ("--collective dispatch --size 1MiB", "--tokens"),
        ("--collective all_reduce --tokens 8", "dispatch"),
        ("--tokens 8 --hidden 64", "top_k"),
        ("--tokens 8 --workload llama3-70b-8k", "no experts"),
        ("--tokens 8 --hidden 64 --top-k 9 --experts 8", "9 of 8"),
        ("--tokens 8 --hidden 64 --top-k 2 --experts 8", "80 ranks"),
        ("--tokens 8 --workload deepseek-v3-4k --skew 0.5", "skew"),
        ("--tokens 8 --workload deepseek-v3-4k --skew 40", "the most is 32"),
    ];
    refusals
        .into_iter()
        .for_each(|(line, cause)| collsim(&format!("run --system h100-cluster {line}")).refused_with(&[cause]));
}
