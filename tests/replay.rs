//! `collsim nccl-tests` and `collsim replay`.

use crate::common::{Folder, Output, collsim};

const V100: &str = "--system $ROOT/configs/nominal/v100x4.toml";
const H100: &str = "--system $ROOT/configs/nominal/h100-cluster.toml";

fn nccl_tests(system: &str, command: &str) -> Output {
    collsim(&format!("nccl-tests {system} --format json -- {command}"))
}

#[test]
fn the_manifest_replays_to_all_its_rows() {
    let rows = collsim(&format!("replay {V100} $ROOT/validation/v100x4/nccl_tests_manifest.txt --format json")).json();
    assert_eq!(rows.as_array().unwrap().len(), 920);
    assert_eq!([&rows[919]["command"], &rows[919]["cycle"], &rows[919]["ranks"]], [46, 10, 4]);
}

#[test]
fn commands_of_a_manifest_keep_their_own_settings_and_are_not_executed() {
    let folder = Folder::new();
    let manifest = "command_1=touch ran ; NCCL_ALGO=Tree all_reduce_perf\ncommand_2=NCCL_ALGO=Ring all_reduce_perf\n";
    let rows = folder.write("m.txt", manifest).collsim(&format!("replay {V100} m.txt --format json")).json();
    assert_eq!([&rows[0]["algorithm"], &rows[1]["algorithm"]], ["nccl-tree", "nccl-ring"]);
    assert!(!folder.path("ran").exists());
}

#[test]
fn ranks_come_from_the_launcher_the_flags_or_the_system() {
    let cases = [(V100, "", "-g 2", 2), (V100, "", "", 4), (H100, "", "-g 8", 80), (H100, "mpirun -np 2", "-g 8", 16)];
    for (system, launcher, flags, ranks) in cases {
        let output = nccl_tests(system, &format!("{launcher} all_reduce_perf -b 8 -e 8 {flags}"));
        assert_eq!(output.json()[0]["ranks"], ranks);
        assert_eq!(output.err.contains("assumed"), launcher.is_empty());
    }
    nccl_tests(V100, "all_reduce_perf -g 8").refused_with(&["8 GPUs", "has 4"]);
}

#[test]
fn what_has_no_effect_is_named_without_its_value() {
    let output = nccl_tests(V100, "TOKEN=secret NCCL_DEBUG=INFO all_reduce_perf -c 0");
    assert!(["TOKEN", "NCCL_DEBUG", "--check"].iter().all(|name| output.err.contains(name)), "{output:?}");
    assert!(!format!("{output:?}").contains("secret"));
}

#[test]
fn import_reads_the_log_back() {
    let command = "NCCL_ALGO=Tree NCCL_PROTO=LL128 mpirun -np 16 all_reduce_perf -b 1M -e 1M -n 5 -d half";
    let folder = Folder::new();
    folder.write("log", collsim(&format!("nccl-tests {H100} -- {command}")).out);
    let (read, simulated) =
        (&folder.collsim("import log --format json").json()[0], &nccl_tests(H100, command).json()[0]);
    assert_eq!([&read["algorithm"], &read["protocol"], &read["dtype"]], ["tree", "ll128", "f16"]);
    assert_eq!([&read["ranks"], &read["nodes"], &read["iterations"]], [16, 2, 5]);
    assert!((read["time_us"].as_f64().unwrap() - simulated["time_us"].as_f64().unwrap()).abs() < 0.01);
}

#[test]
fn a_launcher_without_a_count_of_processes_has_its_own_default() {
    for (launcher, ranks, nodes) in
        [("srun -N 2", 2, 2), ("mpirun --map-by ppr:2:node", 20, 10), ("mpirun -np 4 --map-by node", 4, 4)]
    {
        let row = &nccl_tests(H100, &format!("{launcher} all_reduce_perf -b 8 -e 8")).json()[0];
        assert_eq!([&row["ranks"], &row["nodes"]], [ranks, nodes], "{launcher}");
    }
}

#[test]
fn the_log_has_the_hosts_in_the_order_of_the_mapping() {
    let folder = Folder::new();
    let run = |out: &str, mapping: &str| {
        let command = format!("mpirun -H left:2,right:2 --map-by {mapping} sendrecv_perf");
        let output = folder.collsim(&format!("nccl-tests {H100} --out {out} -- {command}"));
        assert_eq!((output.status, output.out.as_str()), (0, ""), "{output:?}");
        folder.read(out)
    };
    let hosts = |log: String| {
        Vec::from_iter(log.split(" on ").skip(1).map(|rest| rest.split_whitespace().next().unwrap())).join(" ")
    };
    assert_eq!(hosts(run("a.log", "slot")), "left left right right");
    assert_eq!(hosts(run("b.log", "node")), "left right left right");
    assert!(run("rows.csv", "node").starts_with("system,"));
    assert!(run("rows.json", "node").starts_with('['));
    // Dealt round the hosts, the first two processes are simulated on different ones.
    for (mapping, nodes) in [("slot", 1), ("node", 2)] {
        let command = format!("NCCL_TESTS_SPLIT=DIV2 mpirun -H left:2,right:2 --map-by {mapping} sendrecv_perf");
        assert_eq!(nccl_tests(H100, &command).json()[0]["nodes"], nodes);
    }
    folder.write("s.toml", std::fs::read(crate::common::root().join("configs/nominal/v100x4.toml")).unwrap());
    folder.collsim("nccl-tests --system s.toml --out s.toml -- all_reduce_perf").refused_with(&["is an input"]);
}

#[test]
fn a_split_times_its_first_group() {
    let command = |split: &str| format!("mpirun -np 16 -x {split} all_gather_perf -b 1M -e 1M");
    let by_node = &nccl_tests(H100, &command("'NCCL_TESTS_SPLIT=DIV 8'")).json()[0];
    assert_eq!(by_node["time_us"], nccl_tests(H100, "mpirun -np 8 all_gather_perf -b 1M -e 1M").json()[0]["time_us"]);
    let (folder, by_rail) = (Folder::new(), command("NCCL_TESTS_SPLIT_MASK=0x7"));
    let output = folder.collsim(&format!("nccl-tests {H100} --out log -- {by_rail}"));
    assert!(output.err.contains("first group's 2 ranks") && !output.err.contains("no effect"), "{output:?}");
    let read = &folder.collsim("import log --format json").json()[0];
    assert_eq!([&read["ranks"], &read["nodes"]], [2, 2]);
    assert_eq!(folder.read("log").matches("Group  7").count(), 2);
}

#[test]
fn the_table_has_the_columns_of_a_real_one() {
    let Some(path) = crate::common::shared("data/samples/nccl_five_collectives_h100_10nodes.log") else { return };
    let heading = |log: &str| log.lines().find(|line| line.contains("#wrong")).unwrap().trim_end().to_owned();
    let simulated = collsim(&format!("nccl-tests {V100} -- all_reduce_perf")).out;
    assert_eq!(heading(&simulated), heading(&std::fs::read_to_string(path).unwrap()));
}

const JSON: &str = include_str!("../crates/measure/tests/read/fixtures/all_gather.json");

#[test]
fn a_json_run_fails_by_its_footer_and_not_by_a_warning() {
    let (footer, warned) = (r#""out_of_bounds":{"count":0,"okay":"true"},"#, JSON.replace(r#"[""]"#, r#"["odd NIC"]"#));
    let with_floor = |key: &str, okay: &str| JSON.replace(footer, &format!(r#"{footer}"{key}":{{"okay":"{okay}"}},"#));
    let unstarted = r#"{"args":["all_reduce_perf"],"env":[],"nccl_version":22807,"errors":["no device"]}"#;
    for (text, failure) in [
        (warned.clone(), None),
        (with_floor("average_bus_bandwidth", "unchecked"), None),
        (JSON.replace(footer, ""), Some("stopped before")),
        (warned.replace(footer, ""), Some("final checks: odd NIC")),
        (unstarted.into(), Some("final checks: no device")),
        (JSON.replace(r#""count":0,"#, r#""count":3,"#), Some("3 values are out of bounds")),
        (with_floor("average_bus_bandwidth", "false"), Some("NCCL_TESTS_MIN_BW")),
        (with_floor("average_bus_bandwidith", "false"), Some("NCCL_TESTS_MIN_BW")),
    ] {
        let output = Folder::new().write("run.json", &text).collsim("check run.json --format json");
        assert_eq!(output.out.contains("failed_run"), failure.is_some(), "{output:?}");
        assert!(failure.is_none_or(|words| output.status == 1 && output.out.contains(words)), "{output:?}");
    }
}

#[test]
fn a_json_run_keeps_what_its_environment_forced() {
    let forced = JSON.replace(r#""TOKEN"#, r#""NCCL_ALGO=Ring","MY_NCCL_ALGO=Tree","NCCL_PROTO=LL128","TOKEN"#);
    let row = &Folder::new().write("run.json", forced).collsim("import run.json --format json").json()[0];
    assert_eq!([&row["algorithm"], &row["protocol"]], ["ring", "ll128"]);
}
