//! Other people's traces, against the figures that separate readers gave.
#![allow(clippy::unwrap_used)]

mod common;

use std::collections::BTreeMap;
use std::fs::File;

use collsim_trace::Input;
use common::{Folder, collsim, shared};
use serde_json::Value;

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
        let input = Input::new(&row["file"], File::open(folder.join(&row["file"])).unwrap(), 0);
        let census = collsim_trace::read([input], &|| Ok(())).unwrap().censuses.remove(0);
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

#[test]
fn each_trace_replays() {
    let Some(folder) = shared("data/traces") else { return };
    let sets = ["chakra", "goal", "kineto", "simai"].into_iter().flat_map(|it| folder.join(it).read_dir().unwrap());
    for path in sets.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("comm_group_sample.json")) {
        let replay =
            |path: &std::path::Path| collsim(&format!("replay --system h100-cluster {} --format json", path.display()));
        let mut output = replay(&path);
        // Its two files keep different samples of their events.
        if path.ends_with("sampled_128") {
            output.refused_with(&["rank1.json.gz", "disagree", "alone"]);
            output = replay(&path.join("rank0.json.gz"));
        }
        assert!(number(&output.json()[0], "time_us") > 0.0, "{output:?}");
    }
}

#[test]
fn megatron_is_limited_by_its_hosts_until_nvlink_is_slow() {
    let Some(set) = shared("data/traces/kineto/megatron_tp8_a100") else { return };
    let replay = |more: &str| {
        collsim(&format!("replay --system sophia-a100 {} --explain --format json {more}", set.display())).json()[0]
            .clone()
    };
    let (usual, slow) = (replay(""), replay("--set node.bandwidth=10GB/s"));
    assert!(
        (589e3..=626e3).contains(&number(&usual, "measured_us")) && number(&usual, "error_pct").abs() < 5.0,
        "{usual}"
    );
    assert!((132e3..=134e3).contains(&number(&usual, "compute_us")) && usual["limited_by"] == "host", "{usual}");
    assert!(number(&slow, "time_us") >= 950e3 && slow["limited_by"] == "communication", "{slow}");
    let large = &collsim(&format!("import {} --format json", set.display())).json()[1];
    assert!(large["size_bytes"] == 1 << 26 && (number(large, "time_us") - 603.0).abs() < 3.0, "{large}");
}

#[test]
fn dlrm_replays_on_a_system_fitted_to_its_collectives() {
    let Some(set) = shared("data/traces/kineto/dlrm_8_v100") else { return };
    let folder = Folder::new();
    assert_eq!(folder.collsim(&format!("calibrate {} --out own.toml", set.display())).status, 0);
    let row = &folder.collsim(&format!("replay --system own.toml {} --format json", set.display())).json()[0];
    assert!(number(row, "error_pct").abs() < 10.0, "{row}");
}
