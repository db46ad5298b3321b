//! Files in each released format, as users have stored them. Add to `tests/stored/`, and change nothing there.

use collsim::{Study, System};
use toml::Value;

use crate::common::{collsim, root};

fn text(name: &str) -> String {
    std::fs::read_to_string(root().join("tests/stored").join(name)).unwrap()
}

/// Whether all that `old` says is in `new`. Format 2 has ranges where format 1 had their ends, and members
/// that are drawn from its spreads.
fn holds(new: &Value, old: &Value) -> bool {
    let entry = |(key, old): (&String, &Value)| match (key.strip_prefix("least_"), new.get(key)) {
        (Some(range), _) => new[range][0] == *old,
        (_, Some(Value::Array(range))) if old.is_integer() => range[1] == *old,
        _ if key == "spread" => {
            let costs = new["costs"].as_array().unwrap();
            old.as_table().unwrap().keys().all(|cost| costs.contains(&cost.as_str().into()))
                && new["member"][0].is_table()
        }
        (_, new) => key == "format" || new.is_some_and(|new| holds(new, old)),
    };
    match (new, old) {
        (_, Value::Table(old)) => old.iter().all(entry),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(a, b)| holds(a, b))
        }
        _ => new == old,
    }
}

#[test]
fn systems_and_their_calibrations_open_whole_and_are_written_in_format_2() {
    for name in ["1/package.toml", "1/cluster.toml", "1/trainer.toml", "1-more/cluster.toml", "1-more/trainer.toml"] {
        let written = System::from_toml(&text(name)).unwrap().to_toml().unwrap();
        let [new, old] = [&written, &text(name)].map(|text| Value::Table(text.parse().unwrap()));
        assert!(new["format"].as_integer() == Some(2) && holds(&new, &old), "{name}: {written}");
        assert_eq!(System::from_toml(&written).unwrap().to_toml().unwrap(), written, "{name}");
    }
}

/// The times are those that release 0.1.1 gave.
#[test]
fn stored_systems_keep_their_times() {
    for (name, call, time_us) in [
        ("1/package", "--size 64KiB", 19.8760),
        ("1/cluster", "--nodes 4 --size 16MiB", 432.4456),
        ("1/cluster", "--nodes 2 --size 4KiB", 35.1437),
        ("1/cluster", "--nodes 2 --size 1GiB --collective all_to_all", 11063.4369),
        ("1-more/cluster", "--nodes 4 --size 16MiB", 1944.3991),
    ] {
        let row = &collsim(&format!("run --system $ROOT/tests/stored/{name}.toml {call} --format json")).json()[0];
        assert!((row["time_us"].as_f64().unwrap() / time_us - 1.0).abs() < 1e-4, "{name} {call}: {row}");
    }
    // A file with a bundled base follows that system's calibration. This job stays under one leaf.
    let time = |system: &str| {
        collsim(&format!("run --system {system} --ranks 64 --size 1MiB --format json")).json()[0]["time_us"].clone()
    };
    assert_eq!(time("$ROOT/tests/stored/1-more/fabric.toml"), time("h100-cluster"));
}

#[test]
fn a_new_calibration_drops_what_suited_only_the_old_model() {
    let (folder, old) = (crate::common::Folder::new(), "--system $ROOT/tests/stored/1/cluster.toml");
    folder.write("t.csv", "collective,ranks,nodes,size_bytes,time_us\nall_reduce,8,1,1024,30\nall_reduce,8,1,65536,32\nall_reduce,8,1,1048576,40");
    assert!(folder.collsim(&format!("run {old} --size 1MiB")).err.contains("calibrate it again"));
    assert_eq!(folder.collsim(&format!("calibrate {old} t.csv --hold-out none --out new.toml")).status, 0);
    assert!(["outdated", "1000000 GB/s", "1 PB/s"].iter().all(|word| !folder.read("new.toml").contains(word)));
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
    assert!(output.out.contains("(671.03 billion parameters) on 1024 ranks of fabric"), "{output:?}");
}

#[test]
fn jobs_keep_their_ranks() {
    let jobs = collsim("replay --system fat-tree $ROOT/tests/stored/1-more/jobs.toml --format json").json();
    let found = Vec::from_iter(jobs.as_array().unwrap().iter().map(|it| format!("{} {}", it["job"], it["ranks"])));
    assert_eq!(found, [r#""training" 8"#, r#""neighbour" 8"#]);
}

#[test]
fn a_newer_format_is_refused_as_such() {
    let newer = text("1/package.toml").replace("format = 1", "novelty = true\nformat = 3");
    assert!(System::from_toml(&newer).unwrap_err().to_string().contains("newer release"));
}

#[test]
fn a_system_that_is_changed_by_type_is_written_as_its_author_spelt_it() {
    let text = crate::common::level("net", "switch", &[4], "400 Gb/s", "1 us") + "[nccl]\ngpu = 'h100'\n";
    let step =
        collsim_machine::Cost::Kernel(collsim_collectives::nccl::KernelFamily::Ll, collsim_machine::KernelCost::Step);
    let changed = crate::common::system(&text).with_nodes(8).unwrap().edit(|spec| spec.set(step, 0.25)).unwrap();
    let expected = text.replace("[4]", "[8]") + "ll.step = '250 ns'";
    assert_eq!(changed.to_table().unwrap(), format!("format = 2\n{expected}").parse().unwrap());
}
