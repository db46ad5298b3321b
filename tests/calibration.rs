//! What a calibration infers, inherits and advises.

use serde_json::Value;

use crate::common::logs::{log, log_on};
use crate::common::{Folder, collsim};

/// What `run` predicts with `options`, as a table of measurements that does not say what ran.
fn simulated(options: &str, nodes: &[u32], time: impl Fn(u64, f64) -> f64) -> String {
    let rows =
        nodes.iter().map(|nodes| collsim(&format!("run {options} --nodes {nodes} --queued --format json")).json());
    let line = |row: &Value| {
        let time = time(row["size_bytes"].as_u64().unwrap(), row["time_us"].as_f64().unwrap());
        format!("all_reduce,{},{},{},{time}\n", row["ranks"], row["nodes"], row["size_bytes"])
    };
    let lines: String = rows.map(|rows| rows.as_array().unwrap().iter().map(line).collect::<String>()).collect();
    format!("collective,ranks,nodes,size_bytes,time_us\n{lines}")
}

fn fit(folder: &Folder, options: &str) -> Value {
    folder.collsim(&format!("calibrate rows.csv --out fit.toml --format json {options}")).json()
}

#[test]
fn a_domain_makes_its_hosts_one_node() {
    let folder = Folder::new();
    folder.write("rows.csv", simulated("--system gb200-nvl72 --size 64MiB..1GiB", &[1], |_, time| time));
    let gpus_of_a_node = |options: &str| {
        fit(&folder, &format!("--hold-out none --gpu gb200 {options}"));
        folder.collsim("show --system fit.toml --nodes 1 --format json").json()["ranks"].clone()
    };
    assert_eq!([gpus_of_a_node(""), gpus_of_a_node("--domain 9")], [72, 36]);
}

#[test]
fn a_fit_to_large_sizes_inherits_the_small_ones() {
    let folder = Folder::new();
    let slow_start = "--system h100x8 --set nccl.ll.launch=9us";
    folder.write("rows.csv", simulated(&format!("{slow_start} --size 256MiB..2GiB"), &[1], |_, time| time));
    folder.write("relative.toml", collsim(&format!("show {slow_start}")).out);
    let small = |pool: &str| {
        fit(&folder, &format!("--hold-out none --system $ROOT/configs/nominal/h100x8.toml --pool {pool}"));
        folder.collsim("run --system fit.toml --size 8 --format json").json()[0]["time_us"].as_f64().unwrap()
    };
    let (usual, slow) = (small("h100x8"), small("relative.toml"));
    assert!(slow > usual + 1.5, "{usual} and {slow}");
    folder.collsim("calibrate rows.csv --gpu h100 --pool sip6 --out fit.toml").refused_with(&["nothing to inherit"]);
}

#[test]
fn a_spike_is_named_and_the_advice_can_be_run() {
    let folder = Folder::new();
    let spike = |size, time| if size == 1 << 22 { 3.0 * time } else { time };
    folder.write("rows.csv", simulated("--system abci-a100 --size 64KiB..256MiB", &[1], spike));
    let fit = fit(&folder, "--system $ROOT/configs/nominal/abci-a100.toml --predict-nodes 16");
    let missed: Vec<_> = fit["missed_rows"].as_array().unwrap().iter().map(|row| &row["size_bytes"]).collect();
    assert_eq!(missed, [1 << 22]);

    // One node says nothing of the network.
    let advice = &fit["next_measurement"];
    let rows = folder
        .collsim(&format!("nccl-tests --system fit.toml --format json -- {}", advice["command"].as_str().unwrap()));
    assert!(rows.json()[0]["nodes"].as_u64().unwrap() > 1, "{advice}");
    assert!(
        advice["interval_factor_after"].as_f64().unwrap() < advice["interval_factor"].as_f64().unwrap(),
        "{advice}"
    );
}

#[test]
fn what_ran_is_inferred_and_carries_over_to_more_nodes() {
    let (folder, start) = (Folder::new(), "--system $ROOT/configs/nominal/abci-a100.toml");
    let shift = "{algorithm='tree',protocol='ll',across_nodes=true,latency=1.0,bandwidth=2.0}";
    let truth = format!("{start} --set \"nccl.tuner.shifts=[{shift}]\" --size 1KiB..256MiB");
    folder.write("rows.csv", simulated(&truth, &[2, 4], |_, time| time));
    folder.write("more.csv", simulated(&truth, &[8], |_, time| time));
    let fit = fit(&folder, &format!("{start} --pool none --hold-out none"));
    assert!(fit["choices"].to_string().contains("the tuner takes"), "{}", fit["choices"]);
    let error = |system: &str| {
        let summary = &folder.collsim(&format!("validate {system} more.csv --format json")).json()["summary"];
        summary["mean_abs_error_pct"].as_f64().unwrap()
    };
    assert!(error("--system fit.toml") < error(start) / 10.0);
}

#[test]
fn repeating_a_table_changes_no_fit() {
    let table =
        std::fs::read_to_string(crate::common::root().join("validation/sip6/sip_allreduce_latency.csv")).unwrap();
    let (header, rows) = table.split_once('\n').unwrap();
    let fit = |times: usize| {
        let folder = crate::common::Folder::new();
        folder.write("t.csv", format!("{header}\n{}", format!("{}\n", rows.trim_end()).repeat(times)));
        folder.collsim("calibrate --system sip6 t.csv --out new.toml --format json").json()
    };
    let (once, often) = (fit(1), fit(50));
    assert_eq!(once["parameters"], often["parameters"]);
    assert_eq!(often["seen"]["count"], 50 * once["seen"]["count"].as_u64().unwrap());
}

#[test]
fn an_interval_holds_the_machine_that_a_log_was_made_from() {
    let folder = Folder::new();
    let sweep = "nccl-tests --system abci-v100 --nodes 2 -- all_reduce_perf -b 1K -e 256M -f 8";
    folder.write("rows.csv", collsim(sweep).out);
    fit(&folder, "");
    let at_scale = |system: &str, key: &str| {
        let rows = folder.collsim(&format!("run --system {system} --nodes 16 --size 1GiB --format json")).json();
        rows[0][key].as_f64().unwrap()
    };
    let interval = at_scale("fit.toml", "time_low_us")..at_scale("fit.toml", "time_high_us");
    assert!(interval.contains(&at_scale("abci-v100", "time_us")), "{interval:?}");
}

#[test]
fn a_network_is_not_slower_in_bulk_for_its_small_messages() {
    let Some(log) = crate::common::shared("data/samples/nccl_allreduce_h100x16_tags_inside_rows.log") else { return };
    let folder = Folder::new();
    std::fs::create_dir(folder.path("logs")).unwrap();
    folder.write("logs/two-nodes.log", std::fs::read(log).unwrap());
    folder.collsim("calibrate logs --hold-out none --out fit.toml --format json").json();
    // The log shows 260 GB/s through a node's NICs, and they carry at most 400.
    let rows = folder.collsim("run --system fit.toml --nodes 4 --size 16GiB --format json").json();
    assert!((260.0..400.0).contains(&rows[0]["busbw_gb_s"].as_f64().unwrap()), "{rows}");
    folder.collsim("run --system logs/two-nodes.log --size 1MiB").refused_with(&["no system file", "calibrate"]);
}

#[test]
fn failed_and_wrong_runs_are_left_out_of_a_fit() {
    let (folder, run) = (Folder::new(), |busbw| log("NVIDIA H100", &["a"], 8, &[busbw; 3]));
    let fit = || folder.collsim("calibrate . --hold-out none --out fit.toml --format json");
    folder.write("sound.log", run(470.0));
    let alone = fit().json();
    folder.write("wrong.log", run(300.0).replace("300.00 0", "300.00 7")).write("job.err", "Segmentation fault");
    folder.write("killed.log", run(100.0).replace("# Out of bounds values : 0 OK", "Killed"));
    let output = fit();
    assert_eq!((&output.json()["parameters"], &output.json()["skipped"]), (&alone["parameters"], &6.into()));
    assert!(output.err.matches("this run is left out").count() == 3 && !output.err.contains("unhealthy"), "{output:?}");
    folder.collsim("calibrate wrong.log --out other.toml").refused_with(&["wrong results"]);
}

#[test]
fn predictions_say_what_was_wrong_with_the_data() {
    let folder = Folder::new();
    folder.write("log", log("NVIDIA H100 80GB HBM3", &["a"], 8, &[250.0]));
    assert!(folder.collsim("calibrate --system h100-cluster log --out sick.toml").err.contains("unhealthy"));
    for line in ["run --size 1GiB", "train --nodes 1 --workload qwen15-1.8b-8k --parallel dp8"] {
        let output = folder.collsim(&format!("{line} --system sick.toml"));
        assert!(
            output.err.contains("unhealthy data") && output.err.contains("busbw at 256 MiB is 250 GB/s"),
            "{output:?}"
        );
    }
    folder.write("log", log("NVIDIA H100 80GB HBM3", &["a"], 8, &[450.0]));
    folder.collsim("calibrate --system sick.toml log --out mended.toml");
    let output = folder.collsim("run --system mended.toml --size 1GiB");
    assert!(output.status == 0 && !output.err.contains("unhealthy"), "{output:?}");
}

#[test]
fn rows_that_move_no_data_spoil_neither_a_fit_nor_a_validation() {
    let (folder, rows) = (Folder::new(), simulated("--system h100x8 --size 1MiB..1GiB", &[1], |_, time| time));
    folder.write("rows.csv", rows + "all_reduce,8,1,0,0.2\nall_reduce,1,1,1048576,4\n");
    let output = folder.collsim("validate --system h100x8 rows.csv --max-error 1");
    assert!(output.status == 0 && output.err.contains("left out 2 rows"), "{output:?}");
    let Some(log) = crate::common::shared("data/samples/nccl_alltoall_a100x8_old.log") else { return };
    let fit = folder.collsim(&format!("calibrate {} --out fit.toml --format json", log.display())).json();
    assert!(fit["held_out"]["mean_abs_error_pct"].as_f64().unwrap() < 5.0, "{}", fit["held_out"]);
}

#[test]
fn osu_logs_keep_their_counts_and_their_library() {
    let folder = Folder::new();
    let osu = |start: u32| {
        format!(
            "# OSU MPI Allreduce Latency Test\n# Size Avg Latency(us)\n4 {start}\n1024 {}\n65536 {}\n",
            start + 2,
            12 * start
        )
    };
    folder.write("two.log", osu(4)).write("four.log", osu(6));
    let logs = "two.log four.log --job two.log=8/2 --job four.log=16/4";
    folder.collsim(&format!("import {logs} --out rows.csv"));
    let direct = folder.collsim(&format!("calibrate {logs} --out direct.toml --format json")).json();
    assert_eq!(fit(&folder, "")["parameters"], direct["parameters"]);
    let file = folder.read("fit.toml");
    assert!(file.contains("nodes = [2, 4]") && !file.contains("nccl"), "{file}");
    assert!(folder.collsim("import two.log four.log --ranks 8 --nodes 2").err.contains("--job gives"));
    folder.collsim("import two.log --job too.log=8/2 --ranks 8 --nodes 2").refused_with(&["too.log"]);

    folder.write("nccl.log", log("NVIDIA H100", &["a"], 8, &[470.0]));
    let mixed = folder.collsim("calibrate nccl.log rows.csv --out mixed.toml --format json");
    assert!(mixed.json()["skipped"] == 6 && mixed.err.contains("is of MPI"), "{mixed:?}");
    folder.write("other.log", log("NVIDIA A100", &["b"], 8, &[230.0]));
    folder.collsim("calibrate nccl.log other.log --out mixed.toml").refused_with(&["calibrate them apart"]);
}

#[test]
fn a_fit_to_unequal_hosts_finds_the_nics_of_full_ones() {
    let folder = Folder::new();
    folder.write("rows.csv", log_on("NVIDIA H100", &[("a", 8), ("b", 8), ("c", 2)], &[93.0; 3]));
    fit(&folder, "--hold-out none");
    let rows = folder.collsim("run --system fit.toml --collective all_gather --size 4GiB --format json").json();
    assert!(rows[0]["ranks"] == 24 && (300.0..400.0).contains(&rows[0]["busbw_gb_s"].as_f64().unwrap()), "{rows}");
}

#[test]
fn a_logs_gpu_gives_its_memory_and_its_library() {
    let fitted = |gpu: &str, busbw: f64, then: &str| {
        let folder = Folder::new();
        folder.write("rows.csv", log(gpu, &["a"], 8, &[busbw; 3]));
        fit(&folder, "--hold-out none");
        folder.collsim(&format!("{then} --system fit.toml"))
    };
    // It takes 46 GiB a GPU.
    let train = "train --nodes 1 --workload qwen15-40l-8k --parallel dp8 --format json";
    let fits = |gpu: &str| fitted(gpu, 230.0, train).json()[0]["fits"].clone();
    assert_eq!([fits("NVIDIA A100-SXM4-40GB"), fits("NVIDIA A100-SXM4-80GB")], [false, true]);
    assert!(fitted("AMD Instinct MI250X", 100.0, "show").out.contains("gpu = \"mi250x\""));
}

#[test]
fn the_error_and_the_prediction_come_first_and_parameters_on_request() {
    let line = "calibrate $ROOT/validation/sophia-a100/sophia-a100.csv --gpu a100 --out fit.toml";
    let (plain, more) = (collsim(line).out, collsim(&format!("{line} --parameters")).out);
    let places =
        ["that its fit did not see", "Prediction:", "Held out of the fit"].map(|words| plain.find(words).unwrap());
    assert!(places.is_sorted() && more.starts_with(&plain), "{plain}");
    assert!(!plain.contains("nccl.ll.step") && more.contains("nccl.ll.step"));
}
