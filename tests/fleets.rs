//! Fleets of hosts whose faults are known.

use std::collections::BTreeSet;

use collsim_base::Source;
use collsim_infer::health::{Standard, Verdict, of_runs};
use collsim_measure::{Data, Hints, Library, Run};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rayon::prelude::*;
use serde_json::Value;

use crate::common::Folder;
use crate::common::logs::log;

fn all_pairs(hosts: usize) -> Vec<Vec<usize>> {
    (0..hosts).flat_map(|b| (0..b).map(move |a| vec![a, b])).collect()
}

/// Each host with the next, and with those further on for more `rounds`.
fn neighbours(hosts: usize, rounds: usize) -> Vec<Vec<usize>> {
    (1..=rounds).flat_map(|step| (0..hosts).map(move |a| vec![a, (a + step) % hosts])).collect()
}

fn normal(random: &mut TestRng) -> f64 {
    let [a, b]: [f64; 2] = [random.random(), random.random()];
    (-2.0 * (1.0 - a).ln()).sqrt() * (std::f64::consts::TAU * b).cos()
}

/// Of `trials` fleets of 64 with 2% noise in each run, whose host 17 has `speed`: the shares in which just that is named,
/// and in which the verdict is unhealthy.
fn shares(sets: &[Vec<usize>], speed: f64, trials: u16) -> [f64; 2] {
    let names = ["a", "b", "c", "d"];
    let source = Source::new("log", log("", &names[..sets[0].len()], 8, &[100.0]));
    let Data::Timings(mut timings) = collsim_measure::read(&source, &Hints::default()).unwrap().data else { panic!() };
    // With no machine to expect anything of, only the fleet judges.
    let model = Run { library: Some(Library::Mpi), ..timings.runs.remove(0) };
    let trial = |seed: u16| {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(16));
        let run = |set: &Vec<usize>| {
            let mut run = Run { hosts: set.iter().map(|host| format!("n{host}")).collect(), ..model.clone() };
            run.rows[0].time.0 /= if set.contains(&17) { speed } else { 1.0 } * (1.0 + 0.02 * normal(&mut random));
            run
        };
        let (runs, catalog, options) =
            (Vec::from_iter(sets.iter().map(run)), crate::common::catalog(), Default::default());
        let standard = Standard { system: None, catalog: &catalog, options: &options, tolerances: Default::default() };
        let found = of_runs(&Vec::from_iter(runs.iter().map(|run| ("log", run))), &standard);
        let named = Vec::from_iter(found.hosts.iter().filter(|it| it.verdict == Verdict::Unhealthy).map(|it| &it.host));
        [named == ["n17"], Verdict::of(&found.findings) == Verdict::Unhealthy]
    };
    let outcomes: Vec<_> = (0..trials).into_par_iter().map(trial).collect();
    [0, 1].map(|which| outcomes.iter().filter(|it| it[which]).count() as f64 / f64::from(trials))
}

#[test]
fn a_host_that_is_15_percent_slow_is_named_and_a_sound_fleet_is_not_accused() {
    let fours = Vec::from_iter((0..64).map(|a| [0, 1, 3, 9].map(|step| (a + step) % 64).to_vec()));
    for (design, sets, trials) in [
        ("all pairs", all_pairs(64), 100),
        ("six pairs a host", neighbours(64, 3), 1000),
        ("two pairs a host", neighbours(64, 1), 1000),
        ("four sets of four a host", fours, 1000),
        ("each host alone", (0..64).map(|host| vec![host]).collect(), 1000),
    ] {
        let ([named, _], [_, accused]) = (shares(&sets, 0.85, trials), shares(&sets, 1.0, trials));
        println!("| {design} | {trials} | {:.1} | {:.1} |", 100.0 * named, 100.0 * accused);
        assert!(named >= 0.95 && accused <= 0.01, "{design}: {named} named, {accused} accused");
    }
}

/// With a log for each of `sets` in `logs/`.
fn fleet(sets: &[Vec<usize>], speed: impl Fn(&[usize]) -> f64) -> Folder {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("logs/day")).unwrap();
    for (index, set) in sets.iter().enumerate() {
        let names = Vec::from_iter(set.iter().map(|host| format!("n{host:02}")));
        let busbw = [470.0 * speed(set) * (1.0 + 0.001 * (index % 7) as f64); 3];
        folder.write(
            &format!("logs/day/{index}.log"),
            log("NVIDIA H100", &Vec::from_iter(names.iter().map(|it| &**it)), 8, &busbw),
        );
    }
    folder
}

fn unhealthy(health: &Value) -> Vec<&str> {
    let hosts = health["hosts"].as_array().unwrap().iter();
    hosts
        .filter(|it| it["verdict"] == "unhealthy")
        .map(|it| it["host"].as_str().unwrap())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

#[test]
fn slow_hosts_are_in_the_first_line_with_their_speeds() {
    let speeds = [1.0, 1.0, 0.55, 1.0, 1.0, 0.8, 0.55, 1.0];
    let folder = fleet(&all_pairs(8), |set| set.iter().map(|&host| speeds[host]).fold(1.0, f64::min));
    let (output, health) = (folder.collsim("check logs"), folder.collsim("check logs --format json").json());
    let first = output.out.lines().next().unwrap();
    assert!(
        output.status == 1 && ["n02 has 55%", "n05 has 80%", "n06 has 55%"].iter().all(|it| first.contains(it)),
        "{output:?}"
    );
    assert_eq!(unhealthy(&health), ["n02", "n05", "n06"]);
    for host in health["hosts"].as_array().unwrap() {
        let speed = speeds[host["host"].as_str().unwrap()[1..].parse::<usize>().unwrap()];
        assert!((host["speed_pct"].as_f64().unwrap() - 100.0 * speed).abs() < 1.0, "{host}");
    }
    assert_eq!(unhealthy(&folder.collsim("check logs --host-tolerance 25 --format json").json()), ["n02", "n06"]);
}

#[test]
fn a_leaf_with_a_slow_uplink_is_a_group() {
    let speed = |set: &[usize]| if (set[0] < 4) == (set[1] < 4) { 1.0 } else { 0.75 };
    for sets in [all_pairs(16), neighbours(16, 1)] {
        let health = fleet(&sets, speed).collsim("check logs --format json").json();
        assert_eq!(unhealthy(&health), ["n00", "n01", "n02", "n03"], "{health:#}");
        assert!(health["findings"][0]["kind"] == "slow_group" && !health.to_string().contains("suspect_host"));
    }
}

#[test]
fn hosts_that_no_run_tells_apart_get_the_runs_that_would() {
    for (size, next) in
        [(2, "run n04,n00: if that is bad too it is n04"), (4, "run n04,n06,n00,n01 and n04,n05,n00,n01:")]
    {
        let sets = Vec::from_iter((0..16).step_by(size).map(|first| Vec::from_iter(first..first + size)));
        let health =
            fleet(&sets, |set| if set.contains(&5) { 0.6 } else { 1.0 }).collsim("check logs --format json").json();
        assert!(health["verdict"] == "unhealthy" && unhealthy(&health).is_empty());
        assert!(health["findings"][0]["next"].as_str().unwrap().starts_with(next), "{health:#}");
    }
}

#[test]
fn one_bad_pair_condemns_no_host_and_failures_do() {
    let folder = fleet(&all_pairs(6), |set| if set == [1, 2] { 0.5 } else { 1.0 });
    let health = folder.collsim("check logs --format json").json();
    assert!(health["findings"][0]["kind"] == "slow_run" && unhealthy(&health).is_empty(), "{health:#}");
    for host in ["n00", "n01"] {
        folder.write(
            &format!("logs/{host}"),
            log("NVIDIA H100", &[host, "n99"], 8, &[470.0]).replace("0 OK", "3 FAILED"),
        );
    }
    assert!(folder.collsim("check logs").out.starts_with("unhealthy: n99 fails"));
}

#[test]
fn a_file_that_cannot_be_read_is_a_finding() {
    let folder = fleet(&all_pairs(4), |_| 1.0);
    folder.write("logs/empty.err", "").write("logs/core", [0, 159, 146]).write("logs/.hidden", "");
    let output = folder.collsim("check logs --format json");
    assert!(output.json()["verdict"] == "healthy" && output.out.matches("\"unreadable\"").count() == 2, "{output:?}");
    assert_eq!(folder.collsim("check logs --strict").status, 1);
    folder.write("empty.log", "").collsim("check empty.log logs/core").refused_with(&["empty.log is empty"]);
    folder.collsim("check logs missing.log").refused_with(&["missing.log"]);
}

#[test]
fn the_report_has_the_verdict_first_and_keeps_names_as_text() {
    let folder = fleet(&all_pairs(4), |_| 1.0);
    for host in ["n00", "n01"] {
        folder.write(&format!("logs/{host}"), log("NVIDIA H100", &[host, "=<script>"], 8, &[200.0; 3]));
    }
    let first = folder.collsim("check logs --out logs/report --format csv");
    let page = folder.read("logs/report/report.html");
    assert!(page.contains("<h1>unhealthy: =&lt;script&gt; has 42%") && !page.contains("<script>"), "{page}");
    assert_eq!(page.matches("<td class=\"marked\">42</td>").count(), 4);
    assert!(folder.read("logs/report/hosts.csv").contains("'=<script>,unhealthy,2,2,0,42."));
    assert_eq!(folder.collsim("check logs --out logs/report --format csv").out, first.out);
    let of_profile = folder.collsim("check --system v100x4 $ROOT/validation/mpip/mpip_allreduce.txt --format csv");
    assert_eq!(of_profile.out.lines().next(), first.out.lines().next());
}
