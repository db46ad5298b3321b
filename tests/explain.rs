//! `run --explain`, `--trace` and `--plot`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::common::{Folder, collsim, level};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[test]
fn every_split_adds_up_to_the_time_with_and_without_shortcuts() {
    let runs = ["sip6 --algorithm lrab,ring,direct", "abci-v100 --nodes 3 --algorithm nccl-ring,nccl-tree --queued"];
    for (run, effort) in runs.iter().flat_map(|run| [(run, ""), (run, "--no-shortcuts")]) {
        let rows = collsim(&format!("run --system {run} --size 8,4MiB --explain --format json {effort}")).json();
        for (row, split) in items(&rows).flat_map(|row| ["parts", "phases", "levels"].map(|split| (row, split))) {
            let sum: f64 = items(&row["explanation"][split]).map(|it| it["time_us"].as_f64().unwrap()).sum();
            assert!((sum / row["time_us"].as_f64().unwrap() - 1.0).abs() < 1e-9, "{split} of {row}");
        }
    }
}

#[test]
fn one_slow_link_is_named_and_its_repair_is_simulated() {
    let folder = Folder::new();
    let fault = "[[fault]]\nlink = [3, 4]\nbandwidth_factor = 0.1\n";
    folder.write("slow.toml", level("wire", "ring", &[8], "50 GB/s", "1 us") + fault);
    let run = "run --system slow.toml --algorithm ring --size 64MiB";
    let explanation = &folder.collsim(&format!("{run} --explain --format json")).json()[0]["explanation"];
    assert_eq!(explanation["critical_link"]["name"], "wire: rank 3 -> rank 4");
    assert_eq!(explanation["busiest_links"][0]["link"], "wire: rank 3 -> rank 4");

    let repair = items(&explanation["what_if"]).find(|it| it["key"] == "fault.0.bandwidth_factor").unwrap();
    let repaired = folder.collsim(&format!("{run} --set fault.0.bandwidth_factor=0.2 --format json")).json();
    assert_eq!(repair["time_us"], repaired[0]["time_us"]);
    assert!(folder.collsim(&format!("{run} --explain")).out.contains("most on the link wire: rank 3 -> rank 4"));
}

#[test]
fn csv_stays_one_table_and_names_the_best_change() {
    let folder = Folder::new();
    folder.write("ring.toml", level("wire", "ring", &[8], "50 GB/s", "1 us"));
    let csv = folder.collsim("run --system ring.toml --size 8,1GiB --explain --format csv").out;
    let [header, small, large] = csv.lines().collect::<Vec<_>>()[..] else { panic!("{csv}") };
    assert!([small, large].iter().all(|row| row.split(',').count() == header.split(',').count()));
    assert!(small.contains("halve wire.latency") && large.contains("double wire.bandwidth"), "{csv}");
}

#[test]
fn slices_of_a_trace_never_straddle_and_end_with_the_run() {
    let folder = Folder::new();
    let rows = folder
        .collsim("run --system sip6 --algorithm ring --set cube.shape=[2,2] --size 1MiB --trace t.json --format json");
    let trace: Value = serde_json::from_str(&folder.read("t.json")).unwrap();
    let mut ends = BTreeMap::new();
    for slice in items(&trace["traceEvents"]).filter(|event| event["ph"] == "X") {
        let [start, length] = ["ts", "dur"].map(|key| (slice[key].as_f64().unwrap() * 1e3).round() as u64);
        assert!(ends.insert(slice["tid"].as_u64(), start + length).is_none_or(|end| end <= start), "{slice}");
    }
    let last = *ends.values().max().unwrap() as f64 / 1e3;
    assert!((last - rows.json()[0]["time_us"].as_f64().unwrap()).abs() < 0.002);
    folder.collsim("run --system sip6 --size 1KiB,2KiB --trace t.json").refused_with(&["one run"]);
}

#[test]
fn a_plot_has_a_curve_for_each_algorithm_and_spares_inputs() {
    let folder = Folder::new();
    folder.write("ring.svg", level("wire", "ring", &[4], "50 GB/s", "1 us"));
    let run = "run --system ./ring.svg --size 1KiB..1MiB --algorithm ring,tree";
    assert_eq!(folder.collsim(&format!("{run} --plot curves.svg")).status, 0);
    assert!(["tree", "lower bound", "10 µs"].iter().all(|text| folder.read("curves.svg").contains(text)));
    folder.collsim(&format!("{run} --plot ring.svg")).refused_with(&["is an input"]);
}
