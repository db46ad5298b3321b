//! Other people's traces, against the figures that separate readers gave.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use collsim_workload::trace::TraceInput;
use serde_json::Value;

use crate::common::{Folder, collsim, level, shared};

fn number(row: &Value, column: &str) -> f64 {
    row[column].as_f64().unwrap()
}

#[test]
fn each_file_has_the_counts_and_bytes_of_its_source() {
    let Some(folder) = shared("data/traces") else { return };
    let mut sources = csv::Reader::from_path(folder.join("SOURCES.csv")).unwrap();
    let rows = Vec::from_iter(sources.deserialize::<BTreeMap<String, String>>().map(Result::unwrap));
    assert!(rows.len() > 50);
    for row in rows.iter().filter(|row| !row["counts"].starts_with("groups")) {
        let input = TraceInput::new(&row["file"], File::open(folder.join(&row["file"])).unwrap(), 0);
        let census = collsim_workload::trace::read([input], &|| Ok(())).unwrap().censuses.remove(0);
        let counts = |column: &str| {
            let pairs = row[column].split_whitespace().map(|pair| pair.split_once('=').unwrap());
            let pairs = pairs.map(|(kind, count)| (kind.to_owned(), count.parse::<u64>().unwrap()));
            BTreeMap::from_iter(pairs.filter(|(kind, count)| *count > 0 && kind != "declared_rows"))
        };
        let bytes = |column: &str| row[column].parse().unwrap_or(0u64);
        assert_eq!(
            (census.counts, census.collectives, census.collective_bytes, census.send_bytes),
            (counts("counts"), counts("collectives"), bytes("collective_bytes"), bytes("send_bytes")),
            "{}",
            row["file"]
        );
    }
}

/// The row of a replay on a switch whose links pass a byte in a nanosecond.
fn on_a_switch(path: &Path, more: &str) -> Value {
    let system = "algorithm = 'ring'\n".to_owned() + &level("net", "switch", &[128], "1 GB/s", "0 ns");
    let line = format!("replay --system switch.toml {} --format json {more}", path.display());
    Folder::new().write("switch.toml", system).collsim(&line).json()[0].clone()
}

#[test]
fn generated_traces_match_closed_forms() {
    let Some(folder) = shared("data/traces") else { return };
    let mib = f64::from(1 << 20);
    for (name, nanos) in [
        ("chakra/all_reduce_4", 2.0 * 0.75 * mib),
        ("chakra/all_gather_4", 3.0 * mib),
        ("chakra/reduce_scatter_4", 0.75 * mib),
        ("chakra/all_to_all_8", 0.875 * mib),
        // 14 messages of an eighth, and 7 sums of 7 µs.
        ("chakra/ring_sendrecv_8", 14.0 * mib / 8.0 + 49e3),
        ("goal/calc_then_send.goal", 8000.0 + 80e6),
        ("goal/permutation_128.goal", 4096e6 / 128.0),
        ("goal/incast_128.goal", 83.12e6),
        // Five rounds and four, of one byte.
        ("goal/binary_tree_32.goal", 5.0),
        ("goal/dissemination_16.goal", 4.0),
        ("simai/microAllReduce.txt", 1_112_006.0 + 2.0 * 0.875 * 80.0 * mib),
    ] {
        let time = number(&on_a_switch(&folder.join(name), ""), "time_us");
        assert!((1e3 * time / nanos - 1.0).abs() < 1e-3, "{name}: {time} µs, and not {nanos} ns");
    }
}

/// A job takes no less than its longest kind of work, and no more than all kinds one after the other.
#[test]
fn larger_traces_lie_between_their_longest_work_and_the_sum_of_it() {
    let Some(folder) = shared("data/traces") else { return };
    // In ms, from SOURCES.csv: the work that is no call, and the least and the most that a rank sends at 1 GB/s.
    for (name, more, [least_work, most_work], [least_sent, most_sent]) in [
        ("chakra/legacy_no_header", "--ranks 64", [1082.0, 1083.0], [200.0, 201.0]),
        ("chakra/pytorch_converted", "--ranks 2", [0.0, 381.8], [102.2, 102.5]),
        ("goal/storage_financial_10.goal", "", [13.2 / 77.0, 13.3], [20.3 / 77.0, 20.4]),
        ("kineto/cuda_sync_events", "", [19.5, 19.6], [0.0, 0.0]),
        ("kineto/ddp_2_a100_metadata", "", [219.7, 225.0], [102.2, 102.5]),
        ("simai/gpt13b_tp8_sp_a100.txt", "--ranks 16", [363.8, 363.9], [0.5 * 20_075.0, 1.75 * 20_075.1]),
    ] {
        let time = number(&on_a_switch(&folder.join(name), more), "time_us") / 1e3;
        assert!((f64::max(least_work, least_sent)..=most_work + most_sent).contains(&time), "{name}: {time} ms");
    }
}

fn replayed(system: &str, path: &Path, more: &str) -> Value {
    collsim(&format!("replay --system {system} {} --format json {more}", path.display())).json()[0].clone()
}

#[test]
fn a_pipeline_of_9216_ranks_has_the_bubble_of_its_header() {
    let Some(path) = shared("data/traces/simai/moe_9216.txt") else { return };
    let system = "algorithm = 'direct'\n".to_owned() + &level("net", "switch", &[9216], "1000000 GB/s", "0 ns");
    let row = replayed(Folder::new().write("s.toml", system).path("s.toml").to_str().unwrap(), &path, "");
    // On so fast a network only its compute is left: 12 stages, and 24 micro-batches in 8 chunks.
    assert!((number(&row, "time_us") / (4_542_795.5 * (1.0 + 11.0 / 192.0)) - 1.0).abs() < 1e-3, "{row}");
}

#[test]
fn files_that_keep_different_samples_replay_only_alone() {
    let Some(set) = shared("data/traces/kineto/sampled_128") else { return };
    let output = collsim(&format!("replay --system h100-cluster {}", set.display()));
    output.refused_with(&["rank1.json.gz", "disagree", "alone"]);
    let row = replayed("h100-cluster", &set.join("rank0.json.gz"), "");
    assert!((607e3..=623e3).contains(&number(&row, "measured_us")) && number(&row, "error_pct").abs() < 5.0, "{row}");
    assert_eq!([&row["ranks"], &row["assumed_group_pct"]], [128.0, 100.0]);
}

#[test]
fn megatron_is_limited_by_its_hosts_until_nvlink_is_slow() {
    let Some(set) = shared("data/traces/kineto/megatron_tp8_a100") else { return };
    let [usual, slow] =
        ["", "--set node.bandwidth=10GB/s"].map(|more| replayed("sophia-a100", &set, &format!("--explain {more}")));
    assert!(
        (589e3..=626e3).contains(&number(&usual, "measured_us")) && number(&usual, "error_pct").abs() < 5.0,
        "{usual}"
    );
    assert!((132e3..=134e3).contains(&number(&usual, "compute_us")) && usual["limited_by"] == "host", "{usual}");
    let waiting = number(&usual, "waiting_for_host_us") + number(&usual, "waiting_for_rank_us");
    assert!((number(&usual, "limit_pct") - 100.0 * waiting / number(&usual, "time_us")).abs() < 1.0, "{usual}");
    assert!(number(&slow, "time_us") >= 950e3 && slow["limited_by"] == "communication", "{slow}");
    let large = &collsim(&format!("import {} --format json", set.display())).json()[1];
    assert!(large["size_bytes"] == 1 << 26 && (number(large, "time_us") - 603.0).abs() < 3.0, "{large}");
}

#[test]
fn megatrons_calls_show_a_wrong_network_that_its_step_hides() {
    let Some(set) = shared("data/traces/kineto/megatron_tp8_a100") else { return };
    // The least times over the ranks sum to 50.1 ms, and the shortest of the 81 large calls takes 582 µs. The kernels of
    // rank 0, which wait for the others, sum to 241 ms.
    for (files, measured) in [(set.clone(), 50.1e3), (set.join("rank0.json.gz"), 81.0 * 582.0)] {
        let row = replayed("sophia-a100", &files, "--fidelity estimated");
        assert!((number(&row, "calls_measured_us") / measured - 1.0).abs() < 0.005, "{row}");
        assert!(number(&row, "calls_error_pct").abs() < 15.0 && row["assumed_group_pct"] == 0.0, "{row}");
    }
    let row = replayed("sophia-a100", &set, "--fidelity estimated --set node.bandwidth=100GB/s");
    assert!(number(&row, "error_pct").abs() < 5.0 && number(&row, "calls_error_pct") > 90.0, "{row}");
}

#[test]
fn more_ranks_keep_tensor_groups_and_widen_data_groups() {
    let Some(folder) = shared("data/traces/kineto") else { return };
    let exposed = |name: &str, ranks: u32| {
        number(
            &on_a_switch(&folder.join(name), &format!("--explain --fidelity estimated --ranks {ranks}")),
            "exposed_communication_us",
        )
    };
    // A ring of eight sends 7/4 of each buffer, and one of 64 would send 63/32.
    for name in ["megatron_tp8_a100", "megatron_tp8_a100/rank0.json.gz"] {
        assert!((exposed(name, 64) / (1.75 * 5_435_916.3) - 1.0).abs() < 0.01, "{name}");
    }
    // Of a step's 102 MB, a ring of 16 sends 7/8 more than one of two.
    let more = exposed("ddp_2_a100_metadata", 16) - exposed("ddp_2_a100_metadata", 2);
    assert!((more / (0.875 * 102_228.0) - 1.0).abs() < 0.1, "{more}");
}

#[test]
fn dlrms_calls_agree_with_a_system_that_is_fitted_to_them_and_not_with_a_slow_one() {
    let Some(set) = shared("data/traces/kineto/dlrm_8_v100") else { return };
    let folder = Folder::new();
    assert_eq!(folder.collsim(&format!("calibrate {} --out own.toml", set.display())).status, 0);
    let own = replayed(folder.path("own.toml").to_str().unwrap(), &set, "");
    assert!(number(&own, "error_pct").abs() < 2.0 && number(&own, "calls_error_pct").abs() < 25.0, "{own}");
    let slow = on_a_switch(&set, "");
    assert!(number(&slow, "calls_error_pct") > 500.0, "{slow}");
}
