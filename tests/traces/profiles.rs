//! The forms in which PyTorch records a job.

use serde_json::{Value, json};

use crate::traces::recorder::{MB, NCCL, Recorder, assert_row, call, job, replay, ring, with};

fn all_reduce() -> Value {
    call("allreduce", MB, "0", 0..4)
}

/// Three steps in which the GPU computes for 9 ms and reduces for 1.5, while its host is 21 ms ahead.
fn lagging(host_step: f64, shows_backlog: bool) -> Recorder {
    let mut rank = Recorder::new(0, 4);
    for (start, correlation) in [(0.0, 7), (10_500.0, 8)].into_iter().filter(|_| shows_backlog) {
        rank.event("kernel", "gemm", [start, 10_500.0], json!({ "stream": 7, "correlation": correlation }));
    }
    for step in 0..3 {
        let (host, gpu) = (host_step * f64::from(step), 21_000.0 + 10_500.0 * f64::from(step));
        rank.event("user_annotation", &format!("ProfilerStep#{step}"), [host, host_step], json!({}));
        for (at, name, span, args) in
            [(0, "gemm", [gpu, 9000.0], json!({})), (1, NCCL, [gpu + 9000.0, 1500.0], all_reduce())]
        {
            let ids = json!({ "stream": 7, "correlation": 10 + 2 * step + at });
            rank.event("cuda_runtime", "cudaLaunchKernel", [host + f64::from(at), 0.0], ids.clone());
            rank.event("kernel", name, span, with(args, ids));
        }
    }
    rank
}

#[test]
fn the_backlog_of_a_gpu_that_lags_its_host_is_no_step_time() {
    let mut synchronised = lagging(1000.0, true);
    synchronised.event("user_annotation", "ProfilerStep#2", [2000.0, 50_500.0], json!({}));
    synchronised.file["traceEvents"].as_array_mut().unwrap().retain(|it| it["ts"] != 2000.0 || it["dur"] != 1000.0);
    synchronised.event("cuda_runtime", "cudaDeviceSynchronize", [2010.0, 50_490.0], json!({}));
    for rank in [lagging(10_500.0, true), lagging(10_500.0, false), synchronised] {
        let output = replay(&job([rank.file.to_string()]), "--explain");
        assert_row(&output, &[("time_us", 10_500.0), ("measured_us", 10_500.0), ("compute_us", 9000.0)]);
    }
}

#[test]
fn a_host_that_was_ahead_still_bounds_the_step_and_a_repeated_job_lags_once() {
    let folder = job([lagging(10_000.0, true).file.to_string()]);
    assert_row(&replay(&folder, "--set net.bandwidth=0.5GB/s"), &[("time_us", 12_000.0)]);
    assert_row(&replay(&folder, "--set net.bandwidth=100GB/s"), &[("time_us", 10_000.0)]);
    folder.write("jobs.toml", "[[job]]\nranks = '0-3'\ntrace = 'job'\nrepeat = 4");
    assert_row(&folder.collsim("replay --system switch.toml jobs.toml --format json"), &[("time_us", 10_500.0)]);
}

#[test]
fn a_kernel_whose_launch_was_missed_is_no_backlog_and_an_empty_mark_is_no_step() {
    let mut rank = Recorder::new(0, 1);
    rank.compute(100.0).compute(200.0).compute(300.0).event(
        "user_annotation",
        "ProfilerStep#2",
        [601.0, 9.0],
        json!({}),
    );
    rank.file["traceEvents"].as_array_mut().unwrap().remove(2);
    assert_row(&replay(&job([rank.step(1)]), ""), &[("time_us", 600.0), ("measured_us", 600.0), ("steps", 1.0)]);
}

#[test]
fn a_kernel_is_a_call_by_its_description_or_by_a_library_anywhere_in_its_name() {
    for name in ["void rcclGenericKernel<1, false>(ncclDevKernelArgs)", "ncclSymkDevKernel_AllReduce", "renamed"] {
        let mut ranks = vec![Recorder::new(0, 4).compute(50.0).kernel(name, 100.0, all_reduce()).step(1)];
        let mut around = Recorder::new(0, 4);
        around.compute(50.0).around("record_param_comms", 1, all_reduce()).kernel(name, 100.0, json!({}));
        ranks.extend((name != "renamed").then(|| around.step(1)));
        for folder in ranks.into_iter().map(|rank| job([rank])) {
            assert_row(&replay(&folder, ""), &[("time_us", 1550.0), ("unsimulated_pct", 0.0)]);
            assert_row(&folder.collsim("import job --format json"), &[("size_bytes", 1e6), ("time_us", 100.0)]);
        }
    }
}

#[test]
fn a_call_that_launches_several_kernels_counts_once() {
    let mut rank = Recorder::new(0, 4);
    rank.around("record_param_comms", 3, all_reduce()).kernel("checkForNaN", 30.0, all_reduce());
    rank.call(all_reduce()).call(all_reduce());
    assert_row(&replay(&job([rank.step(1)]), ""), &[("time_us", 1530.0), ("calls_measured_us", 200.0)]);
}

#[test]
fn hosts_come_from_their_names_and_a_guess_is_noted() {
    for (hosts, gpus, nodes, is_guessed) in [
        (&["a", "a", "a", "a"][..], 1, 1.0, false),
        (&["a", "b", "c", "a"], 8, 3.0, false),
        (&["a", "a", "b"], 8, 2.0, true),
        (&[""; 4], 1, 1.0, true),
        (&[""; 4], 2, 2.0, true),
    ] {
        let folder = job(hosts.iter().zip(0..).map(|(host, rank)| {
            let mut own = Recorder::new(rank, 4);
            own.file["deviceProperties"] = json!(vec![json!({}); gpus]);
            own.file["host_name"] = json!(Some(host).filter(|host| !host.is_empty()));
            own.call(all_reduce()).step(1)
        }));
        let output = folder.collsim("import job --format json");
        assert_row(&output, &[("nodes", nodes)]);
        assert_eq!(output.err.contains("to a host"), is_guessed, "{output:?}");
    }
}

/// Three stages. In one batch the middle one sends 2 MB on and receives 3 MB.
fn stage(rank: u32) -> String {
    let message = |name, megabytes, peer: u32| {
        with(
            call(name, megabytes * MB, "0", 0..3),
            json!({ if name == "send" { "Dst Rank" } else { "Src Rank" }: peer }),
        )
    };
    let batches =
        [vec![message("send", 3, 1)], vec![message("send", 2, 2), message("recv", 3, 0)], vec![message("recv", 2, 1)]];
    let mut own = Recorder::new(rank, 3);
    own.compute(500.0);
    batches[rank as usize].iter().for_each(|it| _ = own.around("record_param_comms", 0, it.clone()));
    own.around("nccl:coalesced", 1, json!({})).call(json!({})).compute(if rank == 1 { 70.0 } else { 0.0 }).step(1)
}

#[test]
fn batched_sends_and_receives_run_side_by_side_on_the_system() {
    // The mean of the ranks' ends.
    let time = 500.0 + (3000.0 + 3070.0 + 2000.0) / 3.0;
    assert_row(&replay(&job([0, 1, 2].map(stage)), ""), &[("time_us", time), ("unsimulated_pct", 0.0)]);
    let alone = replay(&job([stage(1)]), "");
    assert_row(&alone, &[("time_us", 670.0), ("unsimulated_pct", 100.0)]);
    assert!(alone.err.contains("profiles of all ranks"), "{alone:?}");
}

#[test]
fn a_message_that_no_buffer_holds_waits_for_its_receiver() {
    // The mean of the ranks' ends. The receiver comes after 6 ms.
    for (megabytes, time) in [(2, (2000.0 + 6000.0) / 2.0), (5, 6000.0 + 5000.0)] {
        let message = |name| call(name, megabytes * MB, "0", 0..2);
        let sender = Recorder::new(0, 2).call(message("send")).step(1);
        let output = replay(&job([sender, Recorder::new(1, 2).compute(6000.0).call(message("recv")).step(1)]), "");
        assert_row(&output, &[("time_us", time), ("calls_us", 1e3 * megabytes as f64)]);
    }
}

#[test]
fn coalesced_collectives_are_one_call_and_a_pair_needs_no_peer() {
    let folder = job([(0, "send"), (1, "recv")].map(|(rank, name)| {
        let (mut own, block) = (Recorder::new(rank, 2), call("allreduce", MB, "0", 0..2));
        own.compute(10.0).around("record_param_comms", 0, block.clone()).around("record_param_comms", 0, block);
        own.call(json!({})).call(call(name, 5 * MB, "0", 0..2)).step(1)
    }));
    assert_row(&replay(&folder, ""), &[("time_us", 10.0 + 2000.0 + 5000.0)]);
}

#[test]
fn what_is_not_simulated_has_its_share_and_its_cause() {
    let sized = json!({ "Concrete Inputs": ["", "2"] });
    let shaped = json!({ "Input Dims": [[1000]], "Input type": ["float"] });
    for (launcher, events, cause) in [
        ("cudaGraphLaunch", vec![], "CUDA graph"),
        ("cudaLaunchKernel", vec![], "no kind, size or peer"),
        ("cudaLaunchKernel", vec![("nccl:all_reduce", json!({}))], "record_shapes"),
        ("cudaLaunchKernel", vec![("record_param_comms", sized), ("nccl:all_reduce", shaped)], "list the ranks"),
    ] {
        let mut rank = Recorder::new(0, 4);
        rank.call(all_reduce());
        events.into_iter().for_each(|(name, args)| _ = rank.around(name, 1, args));
        let output = replay(&job([rank.launch(launcher, NCCL, 300.0, json!({})).step(1)]), "");
        assert_row(&output, &[("time_us", 1800.0), ("unsimulated_pct", 75.0)]);
        assert!(output.err.contains("75% of the job's communication is not simulated"), "{output:?}");
        assert!(
            output.err.contains(cause) && output.err.contains("record_shapes") == (cause == "record_shapes"),
            "{output:?}"
        );
    }
}

#[test]
fn a_gather_and_a_scatter_pass_each_block_over_the_roots_link_once() {
    for name in ["gather", "scatter"] {
        let input = if name == "gather" { MB } else { 4 * MB };
        let folder = job((0..4).map(|rank| {
            let own = call(name, if name == "scatter" && rank > 0 { 0 } else { input }, "0", 0..4);
            Recorder::new(rank, 4).call(with(own, json!({ "Out msg nelems": 5 * MB - input }))).step(1)
        }));
        assert_row(&replay(&folder, ""), &[("time_us", 3000.0)]);
        let imported = &folder.collsim("import job --format json").json()[0];
        assert_eq!([&imported["collective"], &imported["size_bytes"]], [&json!(name), &json!(4 * MB)]);
    }
}

#[test]
fn a_group_whose_list_is_cut_is_completed() {
    let listed = |ranks: &str| with(call("allreduce", 32 * MB, "1", 0..32), json!({ "Process Group Ranks": ranks }));
    let strided = with(listed("[0, 2, ...]"), json!({ "Global rank start": 0, "Global rank stride": 2 }));
    for (kernel, operator) in [(listed("[0, 2, 4, ..., 62]"), json!({})), (listed("[0, 2, ...]"), strided)] {
        let rank = Recorder::new(0, 64).around("record_param_comms", 1, operator).call(kernel).step(1);
        assert_row(&replay(&job([rank]), ""), &[("time_us", 2.0 * ring(32.0, 32))]);
    }
}

#[test]
fn sibling_groups_of_one_name_are_told_apart_and_each_has_its_own_stand_in() {
    let folder = job((0..2).map(|rank| {
        let (mut own, ranks) = (Recorder::new(rank, 64), Vec::from_iter((rank..64).step_by(2)));
        own.file["distributedInfo"]["pg_config"] = json!([{ "pg_name": "1", "ranks": ranks }]);
        own.call(with(call("allreduce", (32 << rank) * MB, "1", ranks), json!({ "Process Group Ranks": "[...]" })))
            .step(1)
    }));
    assert_row(&replay(&folder, ""), &[("time_us", ring(32.0, 32) + ring(64.0, 32))]);
}

#[test]
fn blocks_of_unequal_sizes_make_one_call_of_their_total() {
    for (name, factor) in [("all_gather", 1), ("reduce_scatter", 2)] {
        let rank = |rank: u32| Recorder::new(rank, 2).call(call(name, factor * (2 << rank) * MB, "0", 0..2)).step(1);
        let output = replay(&job([0, 1].map(rank)), "");
        assert_row(&output, &[("time_us", ring(6.0, 2))]);
        assert!(output.err.contains("differ in size"), "{output:?}");
    }
}

#[test]
fn stray_bytes_in_a_name_change_nothing() {
    let text = Recorder::new(0, 4).around("STRAY", 1, json!({ "Call stack": "STRAY" })).call(all_reduce()).step(1);
    let stray =
        Vec::from_iter(text.split("STRAY").map(str::as_bytes)).join(&b"f.py(0): \xff\xc3(\x01\t\\\"\n\xed\xa0\x80"[..]);
    let wide = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    for file in [stray, wide] {
        assert_row(&replay(&job([file]), ""), &[("time_us", 1500.0)]);
    }
}

#[test]
fn of_several_cycles_the_last_that_all_ranks_have_is_replayed() {
    let cycles = [(1, 9), (0, 9), (0, 5), (1, 5), (0, 13)];
    let file =
        |(rank, step)| Recorder::new(rank, 2).call(call("allreduce", u64::from(step) * MB, "0", 0..2)).step(step);
    let output = replay(&job(cycles.map(file)), "");
    assert_row(&output, &[("time_us", 9000.0), ("ranks", 2.0)]);
    assert!(output.err.contains("several recordings"), "{output:?}");
}

/// The host of rank 1 takes 5 ms for each of two calls, which rank 0 waits for. They took 100 µs.
fn held_up_by_a_host(rank: u32) -> String {
    let mut own = Recorder::new(rank, 2);
    for step in [0.0, 1.0] {
        let (ids, end) = (json!({ "stream": 7, "correlation": 1.0 + step }), 5000.0 * (step + 1.0));
        let start = if rank == 0 { 5100.0 * step } else { end };
        own.event("cuda_runtime", "cudaLaunchKernel", [if rank == 0 { step } else { end }, 0.0], ids.clone());
        own.event("kernel", NCCL, [start, end + 100.0 - start], with(call("allreduce", MB / 10, "0", 0..2), ids));
    }
    own.event("user_annotation", "ProfilerStep#1", [0.0, 10_100.0], json!({})).file.to_string()
}

#[test]
fn the_calls_show_a_wrong_network_where_the_host_sets_the_pace() {
    let folder = job([0, 1].map(held_up_by_a_host));
    assert_row(&replay(&folder, ""), &[("calls_us", 200.0), ("calls_measured_us", 200.0)]);
    assert_row(&replay(&folder, "--set net.bandwidth=10GB/s"), &[("time_us", 10_100.0), ("calls_error_pct", -90.0)]);
    let text = folder.collsim("replay --system switch.toml job --set net.bandwidth=10GB/s").out;
    assert!(text.contains("10.0 times faster than the recorded one"), "{text}");
}

#[test]
fn the_verdict_is_a_sum_of_the_tables_parts() {
    let output = replay(&job([0, 1].map(held_up_by_a_host)), "--explain");
    let (each, whole) = (9900.0 / 2.0, 10_100.0);
    assert_row(
        &output,
        &[("waiting_for_rank_us", each), ("waiting_for_host_us", each), ("exposed_communication_us", 200.0)],
    );
    assert_row(&output, &[("limit_pct", 200.0 * each / whole), ("limit_waiting_pct", 100.0 * each / whole)]);
    assert_eq!(output.json()[0]["limited_by"], "host");
}

#[test]
fn an_all_to_all_takes_what_its_busiest_receiver_needs() {
    // Each of four ranks sends three quarters of its 12 MB to rank 0, as when one expert is popular.
    let row = [9 * MB, MB, MB, MB];
    for lists_splits in [true, false] {
        let rank = |rank: u32| {
            let column = [row[rank as usize]; 4];
            let splits = [row, column].map(|it| if lists_splits { format!("{it:?}") } else { "[9, 1, ...]".into() });
            let sizes =
                json!({ "Out msg nelems": 4 * column[0], "In split size": splits[0], "Out split size": splits[1] });
            Recorder::new(rank, 4).call(with(call("all_to_allv", 12 * MB, "0", 0..4), sizes)).step(1)
        };
        assert_row(&replay(&job((0..4).map(rank)), ""), &[("time_us", 27_000.0)]);
    }
}

#[test]
fn a_kernel_that_names_a_collective_is_communication() {
    for (name, unsimulated_pct) in [
        ("multimem_all_reduce_kernel<c10::BFloat16>", 50.0),
        ("multimem_all_gather_kernel", 50.0),
        ("allreduce_fusion_kernel_oneshot_lamport", 50.0),
        ("quickreduce::allreduce_prototype_twoshot", 50.0),
        ("twoShotAllReduceKernel", 50.0),
        ("at::native::reduce_kernel<512, 1>", 0.0),
        ("_scatter_gather_elementwise_kernel", 0.0),
        ("small_reduce_broadcast", 0.0),
        ("triton_poi_fused_all_gather_into_tensor_0", 0.0),
    ] {
        let rank = Recorder::new(0, 4).kernel(name, 100.0, json!({})).call(all_reduce()).step(1);
        assert_row(&replay(&job([rank]), ""), &[("unsimulated_pct", unsimulated_pct)]);
    }
}

#[test]
fn uneven_calls_give_no_rows() {
    let rank = |rank: u32| {
        let to_first = json!({ "Out msg nelems": if rank == 0 { 2 * MB } else { 0 } });
        let mut own = Recorder::new(rank, 2);
        own.call(with(call("all_to_allv", MB, "0", 0..2), to_first));
        own.call(call("allgather", u64::from(rank + 1) * MB, "0", 0..2));
        own.call(with(call("all_to_all", 3 * MB, "0", 0..2), json!({ "Out msg nelems": 3 * MB }))).step(1)
    };
    let output = job([0, 1].map(rank)).collsim("import job --format json");
    assert_row(&output, &[("size_bytes", 3e6)]);
    assert!(output.json()[1].is_null() && output.err.matches("uneven calls").count() == 2, "{output:?}");
}

#[test]
fn profiles_are_found_in_subfolders_and_beside_logs() {
    let folder = job([""; 0]);
    for (rank, step) in [(0, 9), (1, 9), (0, 10), (1, 10)] {
        let file = Recorder::new(rank, 2).call(call("allreduce", u64::from(step) * MB, "0", 0..2)).step(step);
        std::fs::create_dir_all(folder.path(&format!("job/iteration_{step}"))).unwrap();
        folder.write(&format!("job/iteration_{step}/rank{rank}_trace.json"), file);
    }
    let output = replay(&folder, "");
    assert_row(&output, &[("time_us", 10_000.0)]);
    assert!(output.err.contains("several recordings"), "{output:?}");
    folder.write("job/times.csv", "collective,ranks,nodes,size,time_us\nreduce,2,1,8,1\n");
    let rows = folder.collsim("import job --format json").json();
    assert!(rows[0]["size_bytes"] == 8 && rows[1]["size_bytes"] == 10 * MB && rows[2].is_null(), "{rows}");
}
