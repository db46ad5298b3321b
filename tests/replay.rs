//! `collsim nccl-tests` and `collsim replay`.
#![allow(clippy::unwrap_used)]

mod common;

use common::{Folder, Output, collsim};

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
