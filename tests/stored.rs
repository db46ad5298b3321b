//! Files in each released format, as users have stored them. Add to `tests/stored/`, and change nothing there.
#![allow(clippy::unwrap_used)]

mod common;

use collsim::{Study, System};
use common::{collsim, root};

fn text(name: &str) -> String {
    std::fs::read_to_string(root().join("tests/stored").join(name)).unwrap()
}

#[test]
fn systems_and_their_calibrations_open_whole() {
    for name in ["1/package.toml", "1/cluster.toml", "1/trainer.toml", "1-more/cluster.toml", "1-more/trainer.toml"] {
        let again: toml::Table = System::from_toml(&text(name)).unwrap().to_toml().unwrap().parse().unwrap();
        for (key, value) in text(name).parse::<toml::Table>().unwrap() {
            assert_eq!(again[&key], value, "{name}");
        }
    }
}

#[test]
fn a_calibration_stays_near_its_data_and_has_intervals() {
    let data = "$ROOT/validation/h100-cluster/h100-cluster.csv";
    let summary = &collsim(&format!("validate --system $ROOT/tests/stored/1/cluster.toml {data} --format json")).json()
        ["summary"];
    assert!(
        summary["median_abs_error_pct"].as_f64().unwrap() < 5.0 && summary["held_pct"].as_f64().unwrap() > 70.0,
        "{summary}"
    );
}

#[test]
fn a_study_keeps_its_points() {
    assert_eq!(Study::from_toml(&text("1/study.toml")).unwrap().points(), 3 * 5);
    assert_eq!(Study::from_toml(&text("1-more/study.toml")).unwrap().points(), 4 * 3 * 3);
}

#[test]
fn a_workload_keeps_its_model() {
    let files = "--system $ROOT/tests/stored/1/trainer.toml --workload $ROOT/tests/stored/1/workload.toml";
    let output = collsim(&format!("train {files} --parallel all"));
    assert!(output.status == 0 && output.out.contains("(1.84 billion parameters)"), "{output:?}");
}

#[test]
fn a_workload_keeps_its_experts_and_a_fabric_its_base() {
    let files = "--system $ROOT/tests/stored/1-more/fabric.toml --workload $ROOT/tests/stored/1-more/experts.toml";
    let output = collsim(&format!("train {files} --global-batch 128 --parallel dp64-pp16-ep32 --summary"));
    assert!(output.out.contains("(671.03 billion parameters) on fabric: 1024 ranks"), "{output:?}");
}

#[test]
fn jobs_keep_their_ranks() {
    let jobs = collsim("replay --system fat-tree $ROOT/tests/stored/1-more/jobs.toml --format json").json();
    let found = Vec::from_iter(jobs.as_array().unwrap().iter().map(|it| format!("{} {}", it["job"], it["ranks"])));
    assert_eq!(found, [r#""training" 8"#, r#""neighbour" 8"#]);
}

#[test]
fn a_newer_format_is_refused_as_such() {
    let newer = text("1/package.toml").replace("format = 1", "novelty = true\nformat = 2");
    assert!(System::from_toml(&newer).unwrap_err().to_string().contains("newer release"));
}
