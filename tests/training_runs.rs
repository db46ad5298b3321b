//! Run tables: reading them, and the errors on runs that a fit did not see.

use serde_json::Value;

use crate::common::{Folder, collsim};

const GPUS: usize = 12;

fn table(name: &str) -> String {
    std::fs::read_to_string(crate::common::root().join(format!("validation/runs/{name}.csv"))).unwrap()
}

fn only(table: &str, is_kept: impl Fn(&[&str]) -> bool) -> String {
    let lines = table.lines().enumerate().filter(|(at, line)| *at == 0 || is_kept(&Vec::from_iter(line.split(','))));
    lines.map(|(_, line)| format!("{line}\n")).collect()
}

/// The fit starts from nominal rates, which no run went into.
#[track_caller]
fn assert_held_out(table: &str, is_seen: impl Fn(&[&str]) -> bool, most_pct: f64) -> Vec<Value> {
    let folder = Folder::new();
    folder.write("seen.csv", only(table, &is_seen)).write("unseen.csv", only(table, |row| !is_seen(row)));
    folder.collsim("calibrate seen.csv --pool none --hold-out none --out s.toml --format json").json();
    let judged = folder.collsim("validate --system s.toml unseen.csv --format json").json();
    assert!(judged["summary"]["skipped"] == 0 && judged["run_tables"][0]["fit_saw_rows"] == "no");
    assert!(judged["summary"]["mean_abs_error_pct"].as_f64().unwrap() <= most_pct, "{}", judged["summary"]);
    judged["rows"].as_array().unwrap().clone()
}

fn up_to(gpus: u32) -> impl Fn(&[&str]) -> bool {
    move |row| row[GPUS].parse::<u32>().unwrap() <= gpus
}

#[test]
fn large_runs_are_predicted_from_small_ones() {
    let rows = [
        assert_held_out(&only(&table("mosaic-mpt-fsdp"), |row| row.contains(&"h100-80gb")), up_to(16), 5.0),
        assert_held_out(&table("selene-recompute"), up_to(64), 6.0),
        assert_held_out(&table("megatron-weak-a100"), up_to(512), 6.0),
    ]
    .concat();
    let times =
        |row: &Value| ["predicted_low_us", "step_us", "predicted_high_us"].map(|key| row[key].as_f64().unwrap());
    let held = rows.iter().filter(|row| times(row).is_sorted()).count();
    assert!(100 * held >= 85 * rows.len(), "{held} of {}", rows.len());
}

#[test]
fn each_model_is_predicted_from_the_others() {
    for (model, most_pct) in [("llama3-8b", 8.0), ("llama3-70b", 8.0), ("gpt", 8.0), ("grok", 15.0)] {
        assert_held_out(&table("dgxc-nemo-h100"), |row| !row[0].starts_with(model), most_pct);
    }
}

#[test]
fn long_sequences_their_best_layout_and_what_fits_are_predicted() {
    let Some(folder) = crate::common::shared("data/runs") else { return };
    let [finished, failed] = ["layouts", "out-of-memory"].map(|it| folder.join(format!("aleph-alpha-{it}.csv")));
    let rows = assert_held_out(&std::fs::read_to_string(&finished).unwrap(), |row| row[10] == "2048", 7.0);
    for gpus in [64, 128] {
        let best_by = |key: &str| {
            rows.iter().filter(|row| row["gpus"] == gpus).min_by_key(|row| row[key].as_f64().unwrap() as u64)
        };
        let [picked, best] = ["predicted_us", "step_us"].map(|key| best_by(key).unwrap()["step_us"].as_f64().unwrap());
        assert!(picked < 1.03 * best);
    }
    let judged =
        collsim(&format!("validate --system sophia-a100 {} {} --format json", finished.display(), failed.display()))
            .json();
    for (table, key) in [(0, "fits_right_finished_pct"), (1, "fits_right_failed_pct")] {
        assert!(judged["run_tables"][table][key].as_f64().unwrap() >= 90.0, "{}", judged["run_tables"]);
    }
}

#[test]
fn the_defaults_serve_the_dense_tables_and_are_their_fits() {
    let tables = ["dgxc-nemo-h100", "megatron-weak-a100", "mosaic-mpt-fsdp", "selene-recompute", "torchtitan-llama3"];
    let judged = collsim(&format!(
        "validate --format json {}",
        tables.map(|it| format!("$ROOT/validation/runs/{it}.csv")).join(" ")
    ))
    .json();
    for table in judged["run_tables"].as_array().unwrap() {
        assert!(table["median_abs_error_pct"].as_f64().unwrap() <= 15.0 && table["skipped"] == 0, "{table}");
    }
    let fit = Folder::new()
        .collsim("calibrate $ROOT/validation/runs/selene-recompute.csv --pool none --out s.toml --format json")
        .json();
    let bundled =
        std::fs::read_to_string(crate::common::root().join("configs/training/a100-selene-recompute.toml")).unwrap();
    assert!(fit["system"].as_str().unwrap().contains(&bundled));
}

#[test]
fn rows_keep_their_order_and_none_is_dropped_silently() {
    let (folder, selene) = (Folder::new(), table("selene-recompute"));
    let changed = selene.replace("fp16,1100000,", "fp16,,").replace("a100-80gb,280,8,1,8,35", "a100-80gb,280,8,2,8,35");
    let output = folder.write("runs.csv", changed).collsim("validate runs.csv --format json");
    let (judged, notes) = (output.json(), output.err);
    let has =
        |key: &str| Vec::from_iter(judged["rows"].as_array().unwrap().iter().map(|row| u8::from(!row[key].is_null())));
    assert_eq!((has("predicted_us"), has("error_pct")), (vec![1, 1, 1, 1, 0, 0, 1, 1], vec![1, 0, 1, 1, 0, 0, 1, 1]));
    assert!(judged["summary"]["skipped"] == 2 && notes.contains("runs.csv:6") && notes.contains("is 560"), "{notes}");
    folder
        .write("cut.csv", &selene[..selene.len() - 16])
        .collsim("validate cut.csv")
        .refused_with(&["cut.csv:9", "cut off"]);
    folder
        .collsim("calibrate --system h100-cluster runs.csv --out s.toml")
        .refused_with(&["a100-80gb", "h100-cluster"]);
}

#[test]
fn offloading_is_said_to_be_left_out() {
    let folder = Folder::new();
    for (suffix, is_said) in [("+offload20", true), ("", false)] {
        let table = only(&table("megatron-bridge"), |row| row[0].ends_with("+offload20")).replace("+offload20", suffix);
        let output = folder.write("runs.csv", table).collsim("validate runs.csv --verbose");
        assert_eq!((output.status, output.err.contains("`+offload` is not modelled")), (0, is_said), "{output:?}");
    }
}

#[test]
fn train_takes_the_rates_of_a_table_and_names_what_they_have_not_seen() {
    let folder = Folder::new();
    folder
        .collsim("calibrate $ROOT/validation/runs/selene-recompute.csv --hold-out largest --out s.toml --format json")
        .json();
    let output =
        folder.collsim("train --system s.toml --nodes 8 --workload llama3-70b-8k --parallel fsdp8-tp8 --format json");
    assert_eq!(output.json()[0]["outside_calibration"], serde_json::json!(["dp", "sequence", "fsdp"]));
    assert!(!output.err.contains("not calibrated"));
}
