//! Recorded jobs on other numbers of ranks.

use serde_json::{Value, json};

use crate::common::Folder;
use crate::common::chakra::{ALL_GATHER, ALL_REDUCE, REDUCE_SCATTER, Trace};
use crate::traces::recorder::{MB, Recorder, assert_row, call, job, replay, ring, with};

/// A call in the group of `size` around `rank` whose members are `stride` apart.
fn along(rank: u32, [stride, size]: [u32; 2], name: &str, megabytes: u64, description: &str) -> Value {
    let first = rank - rank / stride % size * stride;
    let own =
        call(name, megabytes * MB, &format!("{stride} {size} {description}"), (0..size).map(|it| first + it * stride));
    with(own, json!({ "Process Group Description": description }))
}

/// Four layers of 100 µs, each with an all-reduce of 1 MB among `tp` ranks, and then one of 8 MB among `dp`.
fn megatron(rank: u32, [tp, dp]: [u32; 2], [tensor, data]: [&str; 2]) -> String {
    let mut own = Recorder::new(rank, tp * dp);
    (0..4).for_each(|_| _ = own.compute(100.0).call(along(rank, [1, tp], "allreduce", 1, tensor)));
    if dp > 1 {
        own.call(along(rank, [tp, dp], "allreduce", 8, data));
    }
    own.step(1)
}

#[test]
fn whole_tensors_keep_their_size() {
    let step = |ranks| 100.0 + 2.0 * ring(8.0, ranks);
    let profile = |rank| {
        let mut own = Recorder::new(rank, 8);
        own.call(call("_allgather_base", MB, "0", 0..8)).compute(100.0);
        own.call(call("_reduce_scatter_base", 8 * MB, "0", 0..8)).step(1).into_bytes()
    };
    let chakra = |groups: &str| {
        let mut own = Trace::new();
        own.groups(0, groups).collective(1, &[], ALL_GATHER, MB, "0").compute(2, &[1], 100);
        own.collective(3, &[2], REDUCE_SCATTER, 8 * MB, "0").0.clone()
    };
    let lone = chakra(r#"[{"pg_name": "0", "ranks": [], "group_size": 8}]"#);
    for folder in [vec![profile(0)], (0..8).map(profile).collect(), vec![lone], vec![chakra("[]"); 8]].map(job) {
        for ranks in [2, 8, 20, 64] {
            assert_row(
                &replay(&folder, &format!("--ranks {ranks}")),
                &[("time_us", step(ranks)), ("ranks", ranks.into())],
            );
        }
    }
    let unsized_job = replay(&job([chakra("[]")]), "--ranks 8");
    assert_row(&unsized_job, &[("time_us", step(8))]);
    assert!(unsized_job.err.contains("does not say how many ranks"), "{unsized_job:?}");
}

#[test]
fn only_data_parallel_groups_change() {
    let names =
        [["TENSOR_MODEL_PARALLEL_GROUP", "DATA_PARALLEL_GROUP"], ["mesh_tp", "mesh_dp_shard"], ["undefined"; 2]];
    for (names, files) in names.into_iter().zip([1, 3, 8]).chain([(["undefined"; 2], 1)]) {
        let folder = job((0..files).map(|rank| megatron(rank, [4, 2], names)));
        for (ranks, fidelity) in [(4, "exact"), (12, "exact"), (64, "estimated")] {
            let output = replay(&folder, &format!("--ranks {ranks} --fidelity {fidelity}"));
            assert_row(&output, &[("time_us", 400.0 + 8.0 * ring(1.0, 4) + 2.0 * ring(8.0, ranks / 4))]);
            assert!(output.json()[0]["error_pct"].is_null() && output.json()[0]["calls_error_pct"].is_null());
        }
        replay(&folder, "--ranks 10").refused_with(&["replica of the model has 4 ranks", "multiple of 4"]);
    }
}

#[test]
fn a_tensor_parallel_job_gets_replicas() {
    let mut chakra = Trace::new();
    for id in [2, 4, 6, 8] {
        chakra.compute(id, &Vec::from_iter((id > 2).then_some(id - 1)), 100).collective(
            id + 1,
            &[id],
            ALL_REDUCE,
            MB,
            "",
        );
    }
    for files in [vec![megatron(0, [8, 1], ["undefined"; 2]).into_bytes()], vec![chakra.0; 8]] {
        let output = replay(&job(files), "--ranks 64");
        assert_row(&output, &[("time_us", 400.0 + 8.0 * ring(1.0, 8)), ("ranks", 64.0)]);
        assert!(output.err.contains("8 × 8 ranks") && output.err.contains("gradients"), "{output:?}");
    }
}

#[test]
fn experts_and_the_shards_of_a_hybrid_keep_their_groups() {
    for (inner, name) in [(ring(4.0, 4), "all_to_allv"), (ring(4.0, 4), "_reduce_scatter_base")] {
        let mut rank = Recorder::new(0, 8);
        rank.call(along(0, [1, 4], name, 4, "undefined")).call(along(0, [4, 2], "allreduce", 2, "undefined"));
        let folder = job([rank.call(call("allreduce", 8 * MB, "0", 0..8)).step(1)]);
        assert_row(&replay(&folder, "--ranks 32"), &[("time_us", inner + 2.0 * ring(2.0, 8) + 2.0 * ring(8.0, 32))]);
    }
}

#[test]
fn an_exported_layout_scales_to_the_step_with_more_replicas() {
    let model = "layers = 4\nhidden = 1024\nffn = 2048\nheads = 16\nvocabulary = 8000";
    for (layout, more, experts) in
        [("dp2-tp2-pp2", "dp4-tp2-pp2", ""), ("fsdp8", "fsdp16", ""), ("dp8-ep4", "dp16-ep4", "experts = 8\ntop_k = 2")]
    {
        let (folder, system) = (Folder::new(), "--system h100-cluster --format json");
        folder.write("w.toml", format!("sequence = 1024\nglobal_batch = 16\n[model]\n{model}\n{experts}"));
        let train = |more: String| folder.collsim(&format!("train {system} --workload w.toml {more}")).json();
        train(format!("--ranks 8 --parallel {layout} --chakra small"));
        train(format!("--ranks 16 --parallel {more} --global-batch 32 --chakra large"));
        let replayed = |more: &str| folder.collsim(&format!("replay {system} {more} --explain")).json()[0].clone();
        let (scaled, large) = (replayed("small --ranks 16"), replayed("large"));
        // The optimizer's share of a rank is smaller on more replicas.
        let rest = |row: &Value| row["time_us"].as_f64().unwrap() - row["compute_us"].as_f64().unwrap();
        assert!((rest(&scaled) / rest(&large) - 1.0).abs() < 0.02, "{layout}: {scaled} {large}");
    }
}

#[test]
fn a_pipeline_has_its_messages_in_each_replica() {
    // Two stages of two replicas.
    let folder = job((0..4).map(|rank| {
        let message =
            call(if rank < 2 { "send" } else { "recv" }, 3 * MB, &format!("pp{}", rank % 2), [rank % 2, rank % 2 + 2]);
        Recorder::new(rank, 4).call(message).call(along(rank, [1, 2], "allreduce", 4, "undefined")).step(1)
    }));
    for (ranks, fidelity) in [(2, "exact"), (2, "estimated"), (8, "exact"), (8, "estimated")] {
        let output = replay(&folder, &format!("--ranks {ranks} --fidelity {fidelity}"));
        assert_row(&output, &[("time_us", 3000.0 + 2.0 * ring(4.0, ranks / 2))]);
    }
}

#[test]
fn a_job_whose_data_parallelism_cannot_be_told_is_not_scaled() {
    let graph = Recorder::new(0, 4).launch("cudaGraphLaunch", "ncclDevKernel_AllReduce", 9.0, json!({})).step(1);
    replay(&job([graph]), "--ranks 8").refused_with(&["cannot be scaled to 8", "no collective"]);
    let crossed = (0..4).map(|rank| {
        Recorder::new(rank, 4).call(call("allreduce", MB, "1", if rank % 3 == 0 { [0, 3] } else { [1, 2] })).step(1)
    });
    replay(&job(crossed), "--ranks 8").refused_with(&["cannot be scaled to 8", "no grid"]);
}
