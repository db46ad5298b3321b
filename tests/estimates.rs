//! Estimates against exact runs and closed forms, and how they are labelled.

use collsim_base::{Bytes, Collective, Fidelity, Matrix, Time};
use collsim_machine::System;
use collsim_sim::{Options, Record, Request, simulate};
use rayon::prelude::*;
use serde_json::Value;

use crate::common::clusters::random_case;
use crate::common::{Folder, collsim, config, level, request, system, with};

/// A quick sample of `cargo bench --bench estimates`, on jobs that are larger than their miniatures.
#[test]
fn estimates_are_near_exact_runs() {
    let cases = (0..60).map(|seed| random_case(seed, 300.0..=520.0));
    let is_quick = |case: &crate::common::clusters::Case| match case.request.collective {
        Collective::AllToAll => !case.system.fabric().hashes() && case.request.size <= Bytes::mib(16),
        _ => case.request.size <= Bytes::mib(64),
    };
    let error = |case: crate::common::clusters::Case| {
        let run =
            |fidelity| simulate(&case.system, &case.request, &Options { fidelity, ..Options::default() }).unwrap();
        let (exact, estimate) = (run(Fidelity::Exact), run(Fidelity::Estimated));
        assert_eq!((exact.fidelity, estimate.fidelity), (Fidelity::Exact, Fidelity::Estimated));
        assert_eq!(
            (&exact.algorithm, exact.protocol, exact.channels),
            (&estimate.algorithm, estimate.protocol, estimate.channels)
        );
        assert_eq!(estimate.shares.iter().map(|share| share.time).sum::<Time>(), estimate.time);
        assert!(estimate.effort.lanes < exact.effort.lanes);
        let error = (estimate.time.us() / exact.time.us() - 1.0).abs();
        assert!(error <= 0.15, "{error}: {}", case.in_words);
        error
    };
    let errors: Vec<_> = Vec::from_iter(cases.filter(is_quick)).into_par_iter().map(error).collect();
    assert!(errors.len() > 30 && errors.iter().sum::<f64>() / errors.len() as f64 <= 0.03, "{errors:?}");
}

#[test]
fn a_late_rank_costs_an_estimate_what_it_costs_an_exact_run() {
    use Collective::{AllGather, AllReduce, Broadcast, Reduce};
    let sound = config("systems/h100-cluster").with_nodes(136).unwrap();
    let calls = [
        ("ring", AllGather),
        ("nccl-ring", Broadcast),
        ("nccl-ring", Reduce),
        ("nccl-tree", AllReduce),
        ("nccl-nvls-tree", AllReduce),
    ];
    calls.into_par_iter().for_each(|(algorithm, collective)| {
        for (size, share) in [(1 << 10, 0.3), (1 << 16, 1.0)] {
            let request = request(&sound, algorithm, collective, size);
            let time = |system: &System, fidelity| {
                simulate(system, &request, &Options { fidelity, ..Options::default() }).unwrap().time
            };
            let delay = time(&sound, Fidelity::Estimated).scaled(share);
            for rank in [0, 3, 256, 301, 1087] {
                let late = with(&sound, &[&format!("fault=[{{rank={rank},delay='{delay}'}}]")]);
                let error = time(&late, Fidelity::Estimated).us() / time(&late, Fidelity::Exact).us() - 1.0;
                assert!(error.abs() < 0.05, "{error}: {algorithm} {collective} of {size} B, rank {rank} {delay} late");
            }
        }
    });
}

fn row(folder: &Folder, options: &str) -> Value {
    folder.collsim(&format!("run --format json {options}")).json()[0].clone()
}

#[track_caller]
fn assert_near(row: &Value, expected_us: f64) {
    assert!(
        row["fidelity"] == "estimated" && (row["time_us"].as_f64().unwrap() / expected_us - 1.0).abs() < 0.01,
        "{row}"
    );
}

#[test]
fn jobs_too_large_to_survey_whole_take_their_closed_forms() {
    let (folder, leaf) = (Folder::new(), level("leaf", "switch", &[32], "1 GB/s", "0 s"));
    folder.write(
        "s.toml",
        format!("{leaf}{}ports = 16\nuplinks = true", level("spine", "switch", &[1024], "1 GB/s", "0 s")),
    );
    // Each rank has 1,000 bytes for each other, which is a microsecond of a link.
    let (call, ranks) = ("--system s.toml --size 32768000", 32768.0);
    let slow = "--set 'fault=[{level=\"spine\",member=777,port=5,bandwidth_factor=0.5}]'";
    let through_uplink = 2.0 * (ranks - 32.0);
    assert_near(&row(&folder, &format!("{call} --collective all_to_all")), through_uplink);
    for (routing, slowdown) in [("fixed", 2.0), ("spray", 2.0), ("adaptive", 16.0 / 15.5)] {
        assert_near(
            &row(&folder, &format!("{call} --collective all_to_all {slow} --set spine.routing={routing}")),
            slowdown * through_uplink,
        );
    }
    let ring = row(&folder, &format!("{call} --set fault=[{{rank=23456,bandwidth_factor=0.25}}] --explain"));
    assert_near(&ring, 4.0 * 2.0 * (ranks - 1.0));
    assert!(ring["explanation"]["critical_link"]["name"].as_str().unwrap().contains("rank 23456"), "{ring}");
    assert_eq!(ring["explanation"]["what_if"][0]["key"], "fault.0.bandwidth_factor");
    assert_eq!(ring["bytes_sent"], 2 * 32_767 * 32_768_000u64);
}

#[test]
fn an_estimate_says_so_everywhere_and_has_a_wider_interval() {
    let (folder, call) = (Folder::new(), "--system h100-cluster --nodes 40 --size 1MiB");
    let [exact, estimate] = ["exact", "estimated"].map(|it| row(&folder, &format!("{call} --fidelity {it}")));
    let width = |row: &Value| row["time_high_us"].as_f64().unwrap() / row["time_us"].as_f64().unwrap();
    assert!(width(&estimate) > width(&exact) && row(&folder, call) == exact, "{exact} {estimate}");
    for format in ["table", "csv"] {
        let output = folder.collsim(&format!("run {call} --fidelity estimated --format {format} --plot a.svg"));
        assert!([output.out, output.err, folder.read("a.svg")].iter().all(|text| text.contains("estimated")));
    }
    folder.write("study.toml", "system = 'h100-cluster'\nnodes = 40\nsize = '1MiB'\nfidelity = 'estimated'");
    assert!(folder.collsim("sweep study.toml").out.contains("1 of 1 rows are estimated"));
    collsim(&format!("run {call} --fidelity estimated --no-shortcuts")).refused_with(&["exact run"]);
    assert!(
        collsim("run --system sip6 --size 8 --fidelity estimated").err.contains("no effect on rows marked `exact`")
    );
}

#[test]
fn an_explanation_does_not_change_the_fidelity_or_the_time() {
    let case = random_case(2, 400.0..=400.0);
    let run = |record| {
        simulate(&case.system, &case.request, &Options { fidelity: Fidelity::Estimated, record, ..Options::default() })
    };
    assert_eq!(run(Record::Nothing).unwrap().time, run(Record::CriticalPath).unwrap().time);
}

#[test]
fn long_routes_count_towards_the_limits() {
    let folder = Folder::new();
    folder.write("s.toml", level("net", "ring", &[1024], "1 GB/s", "1 us"));
    folder
        .collsim("run --system s.toml --size 1GiB --collective all_to_all --fidelity exact")
        .refused_with(&["routes", "limit"]);
}

/// The estimate over the exact time, less one.
fn error_of(system: &System, request: &Request) -> f64 {
    let run = |fidelity| simulate(system, request, &Options { fidelity, ..Options::default() }).unwrap();
    let (exact, estimate) = (run(Fidelity::Exact), run(Fidelity::Estimated));
    assert!(estimate.fidelity == Fidelity::Estimated && estimate.effort.flows_simulated < exact.effort.flows_simulated);
    estimate.time.us() / exact.time.us() - 1.0
}

#[test]
fn a_long_pipeline_is_drawn_out_from_short_ones() {
    let cluster = with(&config("systems/h100-cluster").with_nodes(4).unwrap(), &["network.bandwidth=800 Gb/s"]);
    let error = error_of(&cluster, &request(&cluster, "nccl-tree", Collective::AllReduce, 4 << 30));
    assert!(error.abs() < 0.03, "{error}");
}

#[test]
fn exchanges_are_estimated_unless_their_rounds_differ() {
    let [torus, switch] = ["torus", "switch"].map(|it| system(&level("net", it, &[16, 12], "50 GB/s", "100 ns")));
    for (system, algorithm, collective) in [
        (&torus, "direct", Collective::AllGather),
        (&switch, "direct", Collective::AllReduce),
        (&switch, "pairwise", Collective::AllToAll),
    ] {
        for size in [16 << 10, 64 << 20] {
            let error = error_of(system, &request(system, algorithm, collective, size));
            assert!(error.abs() < 0.05, "{algorithm} {collective} of {size}: {error}");
        }
    }
    let options = Options { fidelity: Fidelity::Estimated, ..Options::default() };
    let pairwise = simulate(&torus, &request(&torus, "pairwise", Collective::AllToAll, 1 << 10), &options);
    assert_eq!(pairwise.unwrap().fidelity, Fidelity::Exact);
}

#[test]
fn an_estimate_gives_a_hot_receiver_what_its_link_needs() {
    let switch = system(&level("net", "switch", &[300], "50 GB/s", "0 s"));
    let matrix = Matrix::new(300, |_, to| Bytes(if to == 7 { 400_000 } else { 100_000 })).unwrap();
    let even = request(&switch, "direct", Collective::AllToAll, matrix.size().0);
    let options = Options { fidelity: Fidelity::Estimated, ..Options::default() };
    let run = simulate(&switch, &Request { matrix: Some(matrix.into()), ..even }, &options).unwrap();
    let least = 299.0 * 400_000.0 / 50e9;
    assert!(run.fidelity == Fidelity::Estimated && (run.time.seconds() / least - 1.0).abs() < 0.01, "{}", run.time);
}

#[test]
fn of_all_algorithms_a_slow_loser_stays_an_estimate() {
    let folder = Folder::new();
    folder.write("s.toml", level("net", "mesh", &[16, 16], "50 GB/s", "100 ns"));
    let rows = folder.collsim("run --system s.toml --size 64MiB --algorithm all --format json").json();
    let find = |key: &str, value: Value| rows.as_array().unwrap().iter().find(|row| row[key] == value).unwrap();
    assert_eq!(find("algorithm", "direct".into())["fidelity"], "estimated");
    assert_eq!(find("best", true.into())["fidelity"], "exact");
}
