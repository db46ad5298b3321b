//! `collsim check`, and the system that is assumed for logs.

use collsim_base::Source;
use collsim_infer::assume::assume;
use collsim_machine::System;
use collsim_measure::{Data, Hints, Run};
use serde_json::Value;

use crate::common::logs::{log, log_on};
use crate::common::{Folder, Output, catalog, collsim, shared};

const A100: &str = "--system $ROOT/configs/nominal/sophia-a100.toml";

fn check(options: &str, log: String) -> Output {
    Folder::new().write("log", log).collsim(&format!("check {options} log --format json"))
}

#[track_caller]
fn finding(output: &Output, kind: &str) -> Value {
    let found = output.json()["findings"].as_array().unwrap().iter().find(|it| it["kind"] == kind).cloned();
    found.unwrap_or_else(|| panic!("no {kind} in {output:?}"))
}

fn figure(output: &Output, kind: &str, name: &str) -> f64 {
    finding(output, kind)[name].as_f64().unwrap().round()
}

fn assumed(text: String) -> System {
    let reading = collsim_measure::read(&Source::new("log", text), &Hints::default()).unwrap();
    let Data::Timings(timings) = reading.data else { panic!("not timings") };
    assume(&timings.runs.iter().collect::<Vec<&Run>>(), &timings.rows().collect::<Vec<_>>(), catalog()).unwrap().0
}

fn nics_gb_s(system: &System) -> f64 {
    system.top().level.bandwidth.least().gb_s() * f64::from(system.top().planes())
}

#[test]
fn busbw_above_the_nic_is_explained_and_fits_no_faster_one() {
    let log = log("NVIDIA A100", &["a", "b"], 8, &[23.0]);
    let output = check(&format!("{A100} --set network.ports=1 --set 'network.bandwidth=12.5 GB/s'"), log.clone());
    assert_eq!((output.status, figure(&output, "busbw", "wire_gb_s")), (0, 12.0));
    assert_eq!(finding(&output, "busbw")["severity"], "note");
    assert_eq!(nics_gb_s(&assumed(log)), 12.5);
}

#[test]
fn nvls_moves_less_than_its_busbw() {
    let log = log("NVIDIA H100", &["a"], 8, &[480.0]);
    let output = check("", log.clone());
    assert_eq!((output.status, figure(&output, "busbw", "wire_gb_s")), (0, 309.0));
    assert_eq!(assumed(log).fabric().tiers()[0].level.bandwidth.least().gb_s(), 450.0);
}

#[test]
fn half_of_what_four_nics_carry_is_unhealthy_if_they_are_known() {
    let log = |busbw| log("NVIDIA A100", &["a", "b", "c", "d"], 8, &[busbw; 3]);
    let four_nics = format!("{A100} --set network.ports=4");
    assert_eq!(check(&four_nics, log(96.0)).json()["healthy"], true);
    let slow = check(&four_nics, log(48.0));
    assert!(slow.status == 1 && (85.0..100.0).contains(&figure(&slow, "bandwidth", "expected_gb_s")), "{slow:?}");
    let guessed = check("", log(48.0));
    assert!(guessed.status == 0 && guessed.out.contains("NICs are a guess"), "{guessed:?}");
}

#[test]
fn the_assumed_system_follows_the_gpu_and_the_bandwidth() {
    for (device, gpu) in [("NVIDIA GH200 120GB", "gh200"), ("Tesla V100-PCIE-16GB", "pcie"), ("Unheard Of", "pcie")] {
        assert_eq!(assumed(log(device, &["a"], 4, &[20.0])).nccl().gpu, gpu);
    }
    assert_eq!(nics_gb_s(&assumed(log("NVIDIA A100", &["a", "b"], 8, &[190.0]))), 200.0);
    assert_eq!(nics_gb_s(&assumed(log("NVIDIA A100", &["a", "b"], 4, &[250.0]))), 200.0);
}

#[test]
fn dips_sinking_and_wrong_results_are_problems() {
    let log = |busbw| log("NVIDIA A100", &["a"], 8, busbw);
    let wrong = log(&[230.0]).replace("230.00 0", "230.00 7");
    let cases =
        [(log(&[230.0, 90.0, 230.0]), "outlier"), (log(&[230.0, 150.0, 90.0]), "sinking"), (wrong, "wrong_results")];
    for (log, kind) in cases {
        assert_eq!(finding(&check("", log), kind)["severity"], "problem");
    }
}

#[test]
fn the_host_that_slow_pairs_share_is_named() {
    let pairs = [(["a", "b"], 190.0), (["a", "sick"], 100.0), (["b", "sick"], 95.0)];
    let output = check("", pairs.map(|(hosts, busbw)| log("NVIDIA A100", &hosts, 8, &[busbw])).concat());
    assert!(finding(&output, "suspect_host")["message"].as_str().unwrap().starts_with("sick is in 2 of the 2"));
    assert_eq!((output.status, output.out.matches("suspect_host").count()), (1, 1));
}

#[test]
fn only_the_failed_sample_logs_are_unhealthy() {
    let Some(samples) = shared("data/samples") else { return };
    for path in std::fs::read_dir(samples).unwrap().map(|entry| entry.unwrap().path().display().to_string()) {
        if path.ends_with(".log") {
            let output = collsim(&format!("check '{path}' --nodes 2"));
            // Of these two, one names no GPU that could be as fast, and the other timed only 64 bytes.
            let (headline, status) = match path.contains("_failed_") {
                true => ("unhealthy", 1),
                false if path.contains("gb200x72") || path.contains("row_split") => ("cannot judge", 3),
                false => ("healthy", 0),
            };
            assert!(output.out.starts_with(headline) && output.status == status, "{path}: {output:?}");
            assert!(!path.contains("h100x16") || output.out.contains("needs 260 GB/s on the wire"), "{output:?}");
        }
    }
}

#[test]
fn a_profile_is_split_into_waiting_and_transfer() {
    let folder = Folder::new();
    folder.write("s.toml", crate::common::level("node", "switch", &[2], "10 GB/s", "1 us"));
    let output = folder.collsim("check --system s.toml $ROOT/validation/mpip/mpip_allreduce.txt --format json");
    assert!(output.out.contains("87-98%") && output.out.contains("rank 0 arrives late at Barrier"), "{output:?}");
    assert_eq!((output.out.matches("predicted_us").count(), figure(&output, "collective", "predicted_us")), (3, 4.0));
}

#[test]
fn a_log_of_other_gpus_than_the_system_s_is_pointed_out() {
    let on = |gpu: &str| check("--system h100-cluster", log(gpu, &["a"], 8, &[400.0])).out.contains("other_gpu");
    assert!(on("NVIDIA A100-SXM4-40GB") && !on("NVIDIA H100 80GB HBM3"));
}

#[test]
fn an_unknown_gpu_is_not_taken_for_one_on_pcie_that_could_not_move_as_much() {
    let gpu = |busbw: f64| assumed(log("NVIDIA Graphics Device", &["a"], 8, &[busbw])).nccl().gpu.clone();
    assert_eq!([gpu(20.0), gpu(800.0)], ["pcie", "b200"]);
}

#[test]
fn a_fit_s_inefficiencies_excuse_no_slow_network() {
    // A ring's busbw is what the one NIC of 25 GB/s carries.
    let at_share = |share: f64| log("NVIDIA A100", &["a", "b"], 8, &[share * 25.0; 3]);
    let one_nic = "--system abci-a100 --set network.ports=1";
    assert_eq!([0.4, 0.9].map(|share| check(one_nic, at_share(share)).status), [1, 0]);
    assert_eq!(check(&format!("{one_nic} --set network.efficiency=0.4"), at_share(0.4)).status, 0);

    let folder = Folder::new();
    folder.write("log", log("NVIDIA A100", &["a", "b", "c", "d"], 8, &[70.0; 3]));
    assert_eq!(folder.collsim(&format!("calibrate {A100} log --hold-out none --out sick.toml")).status, 0);
    assert_eq!(folder.collsim("check --system sick.toml log").status, 1);
}

#[test]
fn hosts_with_unequal_ranks_are_held_against_the_nics_of_the_emptiest() {
    // Two NICs of 50 GB/s, of which a ring gets up to 96%.
    let on = |ranks: [usize; 3], busbw| {
        let hosts = Vec::from_iter(["a", "b", "c"].into_iter().zip(ranks));
        check("--system h100-cluster", log_on("NVIDIA H100", &hosts, &[busbw; 3]))
    };
    for ranks in [[8, 8, 2], [2, 8, 7]] {
        let sound = on(ranks, 93.0);
        assert!(
            sound.status == 0 && (85.0..110.0).contains(&figure(&sound, "bandwidth", "expected_gb_s")),
            "{sound:?}"
        );
    }
    assert_eq!([on([8, 8, 2], 45.0).status, on([6, 6, 6], 93.0).status], [1, 1]);
}

#[test]
fn a_launcher_s_unequal_hosts_are_simulated_as_they_are() {
    let folder = Folder::new();
    let line = "nccl-tests --system h100-cluster --out log -- NCCL_ALGO=ring,nvls_tree mpirun -np 10 -H a:8,b:8 all_gather_perf -b 1G -e 1G";
    assert!(folder.collsim(line).err.contains("NCCL itself would not take"));
    let row = &folder.collsim("import log --format json").json()[0];
    assert!(row["ranks_by_host"] == "8+2" && (90.0..100.0).contains(&row["busbw_gb_s"].as_f64().unwrap()), "{row}");
    let summary = &folder.collsim("validate --system h100-cluster log --format json").json()["summary"];
    assert!(summary["max_abs_error_pct"].as_f64().unwrap() < 1.0, "{summary}");
}

#[test]
fn sound_machines_that_fit_low_efficiencies_are_not_accused() {
    for name in ["abci-a100", "pcie-2080ti-x2", "gcp-a3mega-h100"] {
        let output = collsim(&format!("check --system {name} $ROOT/validation/{name}"));
        assert_eq!(output.status, 0, "{output:?}");
    }
}
