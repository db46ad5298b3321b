//! Training against its measurements.

use serde_json::Value;

use crate::common::{Folder, collsim};

const DATA: &str = "$ROOT/validation/ascend-910b3";

fn of<'a>(rows: &'a Value, quantity: &'a str) -> impl Iterator<Item = &'a Value> {
    rows.as_array().unwrap().iter().filter(move |row| row["quantity"] == quantity)
}

#[track_caller]
fn assert_errors(rows: &Value, quantity: &str, count: usize, [mean, worst]: [f64; 2]) {
    let errors: Vec<_> = of(rows, quantity).map(|row| row["error_pct"].as_f64().unwrap().abs()).collect();
    assert_eq!(errors.len(), count);
    let within = errors.iter().sum::<f64>() / count as f64 <= mean && errors.iter().all(|&error| error <= worst);
    assert!(within, "{quantity}: {errors:?}");
}

#[test]
fn peak_memory_needs_no_fit() {
    for (workload, count) in [("qwen15-40l-8k", 320), ("qwen15-1.8b-8k", 240)] {
        let system = "--system $ROOT/configs/nominal/ascend-910b3.toml";
        let line = format!("validate {system} --workload {workload} {DATA}/{workload}/peak_memory.csv --format json");
        assert_errors(&collsim(&line).json()["rows"], "peak_memory", count, [0.5, 2.5]);
    }
}

#[test]
fn held_out_steps_are_predicted_and_the_bundled_system_is_the_fit() {
    let folder = Folder::new();
    let calibrate = |system: &str, workload: &str, file: &str, out: &str| {
        let line = format!("calibrate --system {system} --workload {workload} {DATA}/{workload}/{file} --out {out}");
        folder.collsim(&format!("{line} --format json")).json()
    };
    let traced = calibrate("$ROOT/configs/nominal/ascend-910b3.toml", "qwen25-0.5b-32k", "step_trace.csv", "half.toml");
    assert_eq!(traced["hold_out"], "each configuration");
    assert_errors(&traced["held_out_rows"], "step", 6, [4.0, 7.0]);
    assert_errors(&traced["held_out_rows"], "computing", 48, [2.5, 6.0]);
    assert_errors(&traced["held_out_rows"], "exposed_and_free", 48, [8.0, 20.0]);
    let order = |key: &str| {
        let mut steps: Vec<_> = of(&traced["held_out_rows"], "step").collect();
        steps.sort_by_key(|step| step[key].as_f64().unwrap() as u64);
        steps
    };
    assert_eq!(order("predicted_us"), order("time_us"));
    assert!(traced["undetermined"].as_array().unwrap().contains(&"collective_launch".into()));

    let timed = calibrate("half.toml", "qwen15-1.8b-8k", "step_time.csv", "whole.toml");
    assert_eq!(timed["hold_out"], "each layout");
    assert_errors(&timed["held_out_rows"], "step", 30, [4.0, 13.0]);

    for workload in ["qwen25-0.5b-32k", "qwen15-1.8b-8k"] {
        let best = |system: &str| {
            let steps = folder.collsim(&format!("train --system {system} --workload {workload} --format json")).json();
            steps[0]["step_us"].as_f64().unwrap()
        };
        assert!((best("whole.toml") / best("ascend-910b3") - 1.0).abs() < 1e-3, "{workload}");
    }
}

#[test]
fn validate_finds_the_bundled_tables() {
    let folder = Folder::new();
    let all = folder.collsim("validate --system ascend-910b3 --format json --out report").json();
    assert_eq!(all["summary"]["count"], 6 + 48 + 48 + 320 + 240 + 30);
    assert!(folder.read("report/report.html").contains("qwen15-40l-8k"));
    assert_eq!(folder.collsim("validate --system ascend-910b3 --max-error 0.5").status, 1);
}

#[test]
fn data_that_cannot_be_fitted_is_refused() {
    let calibrate = |workload: &str, file: &str| {
        collsim(&format!("calibrate --system ascend-910b3 --workload {workload} {DATA}/{file} --out out.toml"))
    };
    calibrate("qwen15-40l-8k", "qwen15-40l-8k/peak_memory.csv").refused_with(&["nothing to fit"]);
    calibrate("qwen25-0.5b-32k", "qwen15-1.8b-8k/step_time.csv").refused_with(&["step_time.csv:12", "14 heads"]);
}
