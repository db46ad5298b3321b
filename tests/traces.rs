//! Replayed traces, against closed forms and against `run` and `train`; and damaged ones.

mod profiles;
mod recorder;
mod scaling;

use collsim_workload::trace::{ReplayTarget, TraceInput};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::common::Folder;
use crate::common::chakra::{ALL_GATHER, ALL_REDUCE, ALL_TO_ALL, GATHER, REDUCE_SCATTER, SCATTER, Trace};

const SIMAI: &str = "HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 2 ep: 1 pp: 1 vpp: 1 ga: 1 all_gpus: 4\n1\n\
                     layer -1 5000 ALLGATHER 2000000 7000 NONE 0 9000 ALLREDUCE 4000000 1000\n";
const RELAY: &str = "num_ranks 3\nrank 0 {\na: calc 5000\nb: send 1000000b to 1 tag 3\nb requires a\n}\n\
                     rank 1 { // passes it on\nc: recv 1000000b from -1 tag -1\nd: send 2000000b to 2\nd requires c\n}\n\
                     rank 2 {\nrecv 2000000b from 1\n}\n";

/// With `switch.toml`: four ranks on links of 1 GB/s, which pass a byte in a nanosecond.
fn folder() -> Folder {
    let folder = Folder::new();
    folder.write(
        "switch.toml",
        "algorithm = 'ring'\n".to_owned() + &crate::common::level("net", "switch", &[4], "1 GB/s", "0 ns"),
    );
    folder
}

fn row(folder: &Folder, line: &str) -> Value {
    folder.collsim(&format!("{line} --format json")).json()[0].clone()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    assert!((found.as_f64().unwrap() / expected - 1.0).abs() <= tolerance, "{found} is not {expected}");
}

#[test]
fn goal_files_match_closed_forms() {
    let two = |first: &str, second: &str| format!("num_ranks 2\nrank 0 {{\n{first}\n}}\nrank 1 {{\n{second}\n}}\n");
    let incast = "num_ranks 3\nrank 0 {\nrecv 1000000b from 1\nrecv 1000000b from 2\n}\n\
                  rank 1 {\nsend 1000000b to 0\n}\nrank 2 {\nsend 1000000b to 0\n}";
    let swap = |peer| format!("a: send 1000000b to {peer}\nb: recv 1000000b from {peer}\nb requires a");
    for (text, us) in [
        (RELAY.to_owned(), 5.0 + 1000.0 + 2000.0),
        (incast.to_owned(), 2000.0),
        (two("calc 3000\ncalc 4000", ""), 7.0),
        (two("calc 3000\ncalc 4000 cpu 1", ""), 4.0),
        (two("a: calc 3000\nb: calc 4000\nc: calc 9000 cpu 1\nb requires a\nc irequires b", ""), 12.0),
        // LogGOPSim needs no space beside a number, and ATLAHS writes none before `nic`.
        (
            two(
                "send 4000b to 1 tag 7 cpu 1nic 0\nsend 4000bto1tag7",
                "recv 4000b from 0 tag 7cpu1\nrecv 4000 b from-1 tag-1",
            ),
            8.0,
        ),
        // Both send before they receive.
        (two(&swap(1), &swap(0)), 1000.0),
        // The tag picks the later message.
        (
            two(
                "a: send 1000b to 1 tag 1\nb: send 9000b to 1 tag 12345678901\nb requires a",
                "c: recv 9000b from 0 tag 12345678901\nd: calc 5000\nd requires c\nrecv 1000b from 0 tag 1",
            ),
            15.0,
        ),
    ] {
        for fidelity in ["exact", "estimated"] {
            let line = format!("replay --system switch.toml t.goal --fidelity {fidelity}");
            assert_near(&row(folder().write("t.goal", &text), &line)["time_us"], us, 1e-4);
        }
    }
}

#[test]
fn a_simai_workload_matches_its_closed_form() {
    // A ring of two moves half of an all-gather's buffer, and all of an all-reduce's.
    let replayed = row(folder().write("w.txt", SIMAI), "replay --system switch.toml w.txt");
    assert_near(&replayed["time_us"], 5.0 + 1000.0 + 7.0 + 9.0 + 4000.0 + 1.0, 1e-6);
}

#[test]
fn a_simai_workload_without_tensor_groups_calls_among_all_ranks() {
    let rows = "2\na -1 0 ALLGATHER 4000000 0 NONE 0 0 NONE 0 0\nb -1 0 NONE 0 0 NONE 0 0 ALLREDUCE 2000000 0";
    for policy in ["MICRO", "MODEL", "MICRO model_parallel_NPU_group: 2"] {
        let replayed = row(folder().write("w.txt", format!("{policy}\n{rows}")), "replay --system switch.toml w.txt");
        assert_near(&replayed["time_us"], 3000.0 + 3000.0, 1e-6);
    }
}

#[test]
fn a_simai_workload_has_its_bubble_and_recomputes_from_its_checkpoints() {
    let replay = |keys: &str| {
        let rows = "a -1 100000 ALLREDUCE 1000000 200000 NONE 0 0 NONE 0 0\n".repeat(4);
        let text = format!("HYBRID_TRANSFORMER model_parallel_NPU_group: 2 all_gpus: 4 {keys}\n4\n{rows}");
        row(folder().write("w.txt", text), "replay --system switch.toml w.txt")
    };
    // One-forward-one-backward on p stages and m micro-batches takes (m + p - 1) / m of a stage's work.
    assert_near(&replay("pp: 2 ga: 8")["time_us"], 4.0 * 1300.0 * 9.0 / 8.0, 1e-6);
    assert_near(&replay("checkpoints: 1 1 checkpoint_initiates: 1 3")["time_us"], 4.0 * 1300.0 + 2.0 * 1100.0, 1e-6);
}

#[test]
fn a_stream_of_a_converted_trace_runs_one_kernel_at_a_time_in_the_order_of_launch() {
    for key in ["stream", "tid"] {
        let folder = folder();
        // Rank 3 comes late to the all-reduce, so that the others' last kernel is ready long before that can start.
        for (rank, first, last) in [(0, 100, 900), (1, 100, 900), (2, 100, 900), (3, 500, 100)] {
            let mut trace = Trace::new();
            trace.with("is_cpu_op", 1).compute(1, &[], 5).with(key, 7).compute(2, &[1], first);
            trace.with("is_cpu_op", 1).compute(3, &[1], 5).with(key, 7).collective(4, &[3], ALL_REDUCE, 1_000_000, "");
            trace.with("is_cpu_op", 1).compute(5, &[3], 5).with(key, 7).compute(6, &[5], last);
            folder.write(&format!("t.{rank}.et"), &trace.0);
        }
        assert_near(&row(&folder, "replay --system switch.toml .")["time_us"], 5.0 + 500.0 + 1500.0 + 900.0, 1e-6);
    }
}

#[test]
fn a_chakra_trace_says_what_is_not_simulated_and_compares_its_calls() {
    let mut trace = Trace::new();
    trace.lasting(750).collective(1, &[], ALL_REDUCE, 1_000_000, "").lasting(250).collective_without_size(2, &[1]);
    trace.with("num_ops", 9).compute(3, &[2], 0).compute(4, &[3], 10);
    let output = folder().write("t.0.et", &trace.0).collsim("replay --system switch.toml t.0.et --format json");
    for (column, value) in [("time_us", 1760.0), ("unsimulated_pct", 25.0), ("calls_error_pct", 100.0)] {
        assert_near(&output.json()[0][column], value, 1e-6);
    }
    assert!(output.err.contains("25% of the job's communication is not") && output.err.contains("50% of the compute"));
}

#[test]
fn chakra_in_json_form_is_named() {
    for text in [r#"{"workload_graph": [{"Id": 0}]}"#, r#"{"version": "0.0.4"}{"id": "1", "type": "COMP_NODE"}"#] {
        for input in ["t.json", "."] {
            let output = folder().write("t.json", text).collsim(&format!("replay --system switch.toml {input}"));
            output.refused_with(&["t.json", "Chakra trace in JSON form", "binary"]);
        }
    }
}

#[test]
fn one_collective_takes_the_time_that_run_gives() {
    for (kind, name, size) in [
        (ALL_REDUCE, "all_reduce", 3_000_000),
        (ALL_GATHER, "all_gather", 16 * 3_000_000),
        (REDUCE_SCATTER, "reduce_scatter", 3_000_000),
        (ALL_TO_ALL, "all_to_all", 3_000_000),
        (GATHER, "gather", 16 * 3_000_000),
        (SCATTER, "scatter", 3_000_000),
    ] {
        let (folder, system) = (Folder::new(), "--system h100-cluster --nodes 2");
        let run = row(&folder, &format!("run {system} --collective {name} --size {size}"));
        for rank in 0..16 {
            folder.write(&format!("t.{rank}.et"), &Trace::new().collective(0, &[], kind, 3_000_000, "").0);
        }
        for files in [".", "t.0.et"] {
            let replayed = row(&folder, &format!("replay {system} {files}"));
            assert_near(&replayed["time_us"], run["time_us"].as_f64().unwrap(), 1e-6);
        }
    }
}

#[test]
fn groups_come_from_their_file() {
    let folder = folder();
    for (rank, group, micros) in [(0, "7", 10), (1, "8", 20), (2, "7", 500), (3, "8", 30)] {
        let size = if group == "7" { 1_000_000 } else { 1_200_000 };
        folder.write(
            &format!("t.{rank}.et"),
            &Trace::new().collective(5, &[9], ALL_REDUCE, size, group).compute(9, &[], micros).0,
        );
    }
    let line = "replay --system switch.toml t.0.et t.1.et t.2.et t.3.et --explain";
    folder.collsim(line).refused_with(&["t.0.et", "group `7`", "--groups"]);
    let replayed = row(folder.write("g.json", r#"{"7": [0, 2], "8": [1, 3]}"#), &format!("{line} --groups g.json"));
    assert_near(&replayed["time_us"], 1500.0, 1e-6);
    assert_near(&replayed["waiting_for_rank_us"], (490.0 + 10.0) / 4.0, 1e-6);
    assert_eq!((&replayed["late_rank"], &replayed["limited_by"]), (&json!(2), &json!("communication")));
}

#[test]
fn an_exported_layout_replays_to_the_time_of_train() {
    let model = "layers = 4\nhidden = 2048\nffn = 4096\nheads = 16\nvocabulary = 32000";
    for (layout, experts) in [
        ("dp4-tp2-pp2", ""),
        ("fsdp16", ""),
        ("dp8-pp2-vp2-zero1", ""),
        ("dp4-tp2-cp2", ""),
        ("dp16-ep8", "experts = 8\ntop_k = 2"),
    ] {
        let (folder, system) = (Folder::new(), "--system h100-cluster --nodes 2");
        folder.write("w.toml", format!("sequence = 4096\nglobal_batch = 32\n[model]\n{model}\n{experts}"));
        let step = row(&folder, &format!("train {system} --workload w.toml --parallel {layout} --chakra out"));
        assert_near(&row(&folder, &format!("replay {system} out"))["time_us"], step["step_us"].as_f64().unwrap(), 0.01);
    }
}

#[test]
fn an_exported_schedule_replays_to_its_closed_form() {
    let folder = folder();
    assert_eq!(folder.collsim("verify --system switch.toml --size 4000000 --chakra out").status, 0);
    assert_near(&row(&folder, "replay --system switch.toml out")["time_us"], 6.0 * 1000.0, 1e-6);
}

/// A step that launches a kernel of 100 µs at `launch`, and then an all-reduce of 1 MB which ends at 900.
fn profile(rank: u32, launch: f64, clock: f64) -> String {
    let span = |cat: &str, name: &str, start: f64, length: f64, args: Value| json!({ "ph": "X", "cat": cat, "name": name, "pid": 1, "tid": 1, "ts": clock + start, "dur": length, "args": args });
    let call = json!({
        "correlation": 3, "stream": 20, "Collective name": "allreduce", "In msg nelems": 250_000, "dtype": "Float",
        "Process Group Name": "0", "Process Group Ranks": "[0, 1]",
    });
    let events = [
        span("kernel", "ncclDevKernel_Generic", launch + 100.0, 800.0 - launch, call),
        span("user_annotation", "ProfilerStep#1", 0.0, 900.0, json!({})),
        span("cuda_runtime", "cudaLaunchKernel", launch - 2.0, 2.0, json!({ "correlation": 1 })),
        span("kernel", "<b>gemm</b>", launch, 100.0, json!({ "correlation": 1, "stream": 7 })),
        span("cuda_runtime", "cudaStreamWaitEvent", launch + 1.0, 1.0, json!({ "correlation": 2 })),
        span("cuda_driver", "cuLaunchKernelEx", launch + 3.0, 2.0, json!({ "correlation": 3 })),
        span("cuda_runtime", "cudaDeviceSynchronize", launch + 6.0, 894.0 - launch, json!({ "correlation": 4 })),
    ];
    json!({ "distributedInfo": { "rank": rank, "world_size": 2 }, "traceEvents": events }).to_string()
}

/// Rank 1 launches 400 µs later, and its clock is off.
fn profiles() -> Folder {
    let folder = folder();
    folder.write("a.json", profile(0, 100.0, 1e6)).write("b.json", profile(1, 500.0, 7e6));
    folder
}

#[test]
fn a_profile_keeps_its_launches_and_has_its_collectives_simulated() {
    let folder = profiles();
    let replayed = row(&folder, "replay --system switch.toml a.json b.json --explain --trace t.json");
    assert_near(&replayed["measured_us"], 900.0, 1e-9);
    for (part, us) in [
        ("time_us", 500.0 + 100.0 + 1000.0),
        ("compute_us", 100.0),
        ("exposed_communication_us", 1000.0),
        ("waiting_for_rank_us", 200.0),
        ("waiting_for_host_us", 300.0),
    ] {
        assert_near(&replayed[part], us, 1e-6);
    }
    assert_eq!(replayed["late_rank"], 1);
    let timeline: Value = serde_json::from_str(&folder.read("t.json")).unwrap();
    assert!(timeline["traceEvents"].as_array().unwrap().iter().any(|it| it["name"] == "waiting for rank 1"));
    let fast = row(&folder, "replay --system switch.toml a.json b.json --explain --set net.bandwidth=100GB/s");
    assert_near(&fast["time_us"], 610.0, 1e-6);
    assert_eq!(fast["limited_by"], "host");
}

#[test]
fn a_profile_whose_whole_numbers_have_points_is_the_same() {
    let (folder, line) = (profiles(), "replay --system switch.toml a.json");
    let before = row(&folder, line);
    let pointed = |text: String, end: &str| {
        (0..10).fold(text, |text, digit| text.replace(&format!("{digit}{end}"), &format!("{digit}.0{end}")))
    };
    let text = folder.read("a.json").replace(".0,", ",").replace("[0, 1]", "[]");
    assert_eq!(row(folder.write("a.json", [",", "}"].into_iter().fold(text, pointed)), line), before);
}

#[test]
fn one_profile_stands_for_the_others_with_a_note() {
    let output = profiles().collsim("replay --system switch.toml a.json --ranks 4 --format json");
    assert_near(&output.json()[0]["time_us"], 200.0 + 1500.0, 1e-6);
    assert!(output.err.contains("stands for the 3 of 4"), "{output:?}");
}

#[test]
fn a_collective_is_imported_at_its_least_time() {
    let imported = row(&profiles(), "import a.json b.json");
    assert_eq!(
        [&imported["time_us"], &imported["size_bytes"], &imported["ranks"]],
        [&json!(300.0), &json!(1_000_000), &json!(2)]
    );
}

#[test]
fn a_trace_is_a_workload_of_a_study() {
    let folder = folder();
    folder.write("t.goal", RELAY);
    folder.write("s.toml", "system = 'switch.toml'\nworkload = 't.goal'\nset.net.bandwidth = ['1 GB/s', '2 GB/s']");
    let rows = folder.collsim("sweep s.toml --format json").json();
    assert_near(&rows[0]["time_us"], 3005.0, 1e-6);
    assert_near(&rows[1]["time_us"], 1505.0, 1e-6);
}

#[test]
fn a_study_does_not_resume_on_a_changed_trace() {
    let folder = folder();
    let sweep = |text: &str| {
        folder.write("w.txt", text).write("s.toml", "system = 'switch.toml'\nworkload = 'w.txt'");
        folder.collsim("sweep s.toml --out out --format json")
    };
    assert_ne!(sweep(SIMAI).out, sweep(&SIMAI.replace("ALLREDUCE", "ALLGATHER")).out);
}

#[test]
fn a_repeated_profile_starts_late_once() {
    let folder = profiles();
    folder.write(
        "b.json",
        profile(1, 500.0, 7e6).replace("\"ts\":7000000.0,\"dur\":900.0", "\"ts\":7000300.0,\"dur\":600.0"),
    );
    folder.write("jobs.toml", "[[job]]\nranks = [0, 1]\ntrace = '.'\nrepeat = 2");
    // Rank 1 starts at 300. The rounds end at 1600, and 200 + 100 + 1000 later.
    assert_near(&row(&folder, "replay --system switch.toml jobs.toml")["time_us"], (2900.0 + 2600.0) / 4.0, 1e-6);
}

#[test]
fn a_table_with_a_column_num_ranks_is_no_trace() {
    let line = "import t.csv --collective all_reduce --nodes 1";
    assert_eq!(row(folder().write("t.csv", "num_ranks,size_bytes,time_us\n4,8,9"), line)["ranks"], 4);
}

#[test]
fn faults_of_a_goal_file_have_their_place() {
    for (text, words) in [
        ("rank 0 {\nup: calc 1\ndown: calc 1\nup requires down\ndown requires up\n}", ["rank 0", "cycle"]),
        ("rank 0 {\n}\nrank 1 {\nlost: send 8b to 0\n}", ["t.goal:5: rank 1, node `lost`", "unmatched"]),
        ("rank 0 {\nhope: recv 8b from 1\n}", ["t.goal:3: rank 0, node `hope`", "unmatched"]),
        ("rank 0 {\nsend 9b to 1\n}\nrank 1 {\nrecv 8b from 0\n}", ["rank 1", "receives 8 bytes"]),
        ("rank 0 {\na: calc 1\n", ["rank 0", "cut off"]),
        ("rank 0 {\nsend 8b to 2\n}", ["t.goal:3", "no rank 2"]),
        (
            "rank 0 {\na: recv 8b from 1\nb: send 8b to 1\nb requires a\n}\nrank 1 {\na: recv 8b from 0\nb: send 8b to 0\nb requires a\n}",
            ["rank 0, node `a`", "cycle"],
        ),
    ] {
        let output =
            folder().write("t.goal", format!("num_ranks 2\n{text}")).collsim("replay --system switch.toml t.goal");
        output.refused_with(&[&["t.goal"][..], &words].concat());
    }
}

#[test]
fn faults_of_chakra_files_have_their_place() {
    let first = |kind, size| Trace::new().compute(1, &[], 5).collective(2, &[1], kind, size, "").0.clone();
    let whole = first(ALL_REDUCE, 1024);
    for (second, words) in [
        (first(ALL_REDUCE, 2048), ["node 2", "disagree"]),
        (first(REDUCE_SCATTER, 1024), ["node 2", "disagree"]),
        (Trace::new().compute(1, &[], 5).0.clone(), ["node 2", "makes only 0"]),
        (whole[..whole.len() - 3].to_vec(), ["after node 1", "cut off"]),
        (Trace::new().compute(1, &[2], 5).collective(2, &[1], ALL_REDUCE, 1024, "").0.clone(), ["node ", "cycle"]),
    ] {
        let output = folder()
            .write("t.0.et", &whole)
            .write("t.1.et", second)
            .collsim("replay --system switch.toml t.0.et t.1.et");
        output.refused_with(&[&["t.1.et", "rank 1"][..], &words].concat());
    }
}

#[test]
fn a_profile_that_is_cut_off_says_so() {
    let folder = profiles();
    folder.write("b.json", &folder.read("b.json")[..700]);
    folder.collsim("replay --system switch.toml a.json b.json").refused_with(&["b.json", "cut off"]);
}

#[test]
fn a_file_that_unzips_past_the_limit_is_refused() {
    use std::io::Write;
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    member.write_all(format!("//{}\n", " ".repeat(1 << 19)).as_bytes()).unwrap();
    let mut start = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    start.write_all(b"num_ranks 2\n").unwrap();
    let bytes = [start.finish().unwrap(), member.finish().unwrap().repeat(600)].concat();
    folder()
        .write("t.gz", bytes)
        .collsim("replay --system switch.toml t.gz")
        .refused_with(&["t.gz", "limit of 256 MiB"]);
}

proptest! {
    #![proptest_config(crate::common::seeded(4000))]

    #[test]
    fn a_damaged_trace_is_refused_or_runs_to_its_end(
        file in 0..4usize,
        ranks in prop::option::of(1..9u32),
        changes in prop::collection::vec((any::<Index>(), prop_oneof![any::<u8>(), b'0'..=b'9'], 0..4u8), 1..4),
    ) {
        let chakra = Trace::new().compute(1, &[], 5).collective(2, &[1], ALL_GATHER, 9, "").compute(3, &[1, 2], 5).0.clone();
        let mut bytes = [RELAY.into(), SIMAI.into(), profile(0, 100.0, 0.0).into_bytes(), chakra][file].clone();
        for (at, byte, kind) in changes {
            let at = at.index(bytes.len());
            match kind {
                0 => _ = bytes.remove(at),
                1 => bytes.insert(at, byte),
                _ => bytes[at] = byte,
            }
        }
        let recording = collsim_workload::trace::read([TraceInput::new("t.0.et", &bytes[..], 0)], &|| Ok(()));
        let linked = recording.and_then(|it| it.link(&ReplayTarget { ranks, levels: vec![4] }, &|| Ok(())));
        if let Some(graph) = linked.ok().map(|it| it.graph).filter(|graph| graph.ranks() <= 64) {
            let system = crate::common::system(&crate::common::level("net", "switch", &[64], "1 GB/s", "0 ns"));
            let allocation = collsim_sim::Allocation::new(&system, (0..graph.ranks()).collect(), None).unwrap();
            let run = collsim_sim::Scenario::of_graph(&system, &graph, &allocation, collsim_sim::Watch::Nothing).run(&Default::default());
            let problem = run.err().map(|it| it.to_string());
            prop_assert!(problem.as_ref().is_none_or(|it| !it.contains("deadlock")), "{problem:?}");
        }
    }
}

#[test]
fn an_exported_step_has_its_tensors_own_sizes() {
    let folder = Folder::new();
    folder.write("w.toml", "sequence = 4096\nglobal_batch = 2\n[model]\nlayers = 2\nhidden = 4096\nffn = 8192\nheads = 32\nvocabulary = 1024");
    let line = "train --system h100-cluster --ranks 4 --workload w.toml --parallel tp2-pp2";
    assert_eq!(folder.collsim(&format!("{line} --chakra slowed")).status, 0);
    let plain = "--set training.collective_efficiency=1 --set training.tensor_overlap=0";
    assert_eq!(folder.collsim(&format!("{line} {plain} --chakra plain")).status, 0);
    let [slowed, plain] = ["slowed", "plain"].map(|it| row(&folder, &format!("import {it}/trace.0.et")));
    assert!(["collectives", "collective_bytes"].iter().all(|key| slowed[key] == plain[key]), "{slowed} {plain}");
    // Two micro-batches, each with half of 4,096 tokens of 4,096 bf16 values.
    assert_eq!(slowed["send_bytes"], 2 * 4096 * 4096);
}
