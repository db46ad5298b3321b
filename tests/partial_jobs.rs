//! Jobs on part of a machine, and studies of failures, wire and cost.

use collsim_base::Collective::{AllReduce, AllToAll};
use serde_json::Value;

use crate::common::{Folder, collsim, config, run, with};

fn row(options: &str) -> Value {
    collsim(&format!("run --format json --system {options}")).json()[0].clone()
}

fn time(options: &str) -> f64 {
    row(options)["time_us"].as_f64().unwrap()
}

#[test]
fn whole_nodes_of_a_machine_take_the_time_of_a_machine_of_those() {
    for (ranks, nodes) in [(8, 1), (32, 4), (128, 16)] {
        let [part, whole] = [format!("--ranks {ranks}"), format!("--nodes {nodes}")]
            .map(|it| row(&format!("h100-cluster --size 64MiB {it}")));
        assert!(
            ["ranks", "nodes", "time_us", "time_high_us", "extrapolated"].iter().all(|key| part[key] == whole[key]),
            "{part} {whole}"
        );
    }
    let mesh = "package-64 --size 1MiB --algorithm bucket --set package.topology=mesh";
    assert_eq!(time(&format!("{mesh} --ranks 32")), time(&format!("{mesh} --set package.shape=[8,4]")));
    collsim("run --system h100-cluster --size 8 --nodes 2 --ranks 17").refused_with(&["17 ranks", "16 working"]);
    let train = |it: &str| {
        collsim(&format!("train --system h100-cluster --workload qwen15-1.8b-8k --parallel dp16 --format csv {it}")).out
    };
    assert!(train("--ranks 16") == train("--nodes 2") && train("--ranks 16").contains("dp16"));
}

#[test]
fn a_placement_may_list_any_devices() {
    let folder = Folder::new();
    let run = |devices: &str| {
        folder
            .write("p.txt", devices)
            .collsim("run --system package-64 --collective send_recv --size 0 --placement p.txt --format json")
    };
    // The launch, and 100 ns for each link.
    assert_eq!(["0 1", "0 36"].map(|devices| run(devices).json()[0]["time_us"].clone()), [1.1, 1.8]);
    run("0 64").refused_with(&["device 64", "0 to 63"]);
    run("3 4 3").refused_with(&["device 3 twice"]);
}

#[test]
fn a_job_leaves_a_dead_chip_out_and_routes_go_round_it() {
    let (package, dead) = ("package-64 --size 64MiB", "--set fault=[{rank=27,down=true}]");
    let output = collsim(&format!("run --system {package} {dead} --format json"));
    assert!(output.json()[0]["ranks"] == 63 && output.err.contains("down: 27"), "{output:?}");
    assert!((0.99..1.55).contains(&(time(&format!("{package} {dead}")) / time(package))));
    assert_eq!(row(&format!("{package} {dead} --ranks 64"))["ranks"], 64);
}

#[test]
fn nccl_gets_the_channels_of_its_smallest_node() {
    let ring = "h100-cluster --size 4GiB --algorithm nccl-ring --set network.bandwidth=100Gb/s";
    let busbw = |more: &str| row(&format!("{ring} {more}"))["busbw_gb_s"].as_f64().unwrap();
    for (job, nics) in [("--ranks 28", 4.0), ("--nodes 4 --set fault=[{rank=11,down=true}]", 7.0)] {
        let share = busbw(job) / busbw("--nodes 4");
        assert!((share - nics / 8.0).abs() < 0.05, "{job}: {share}");
    }
}

fn sweep(folder: &Folder, study: &str) -> Vec<Value> {
    folder
        .write("study.toml", study)
        .collsim("sweep study.toml --out out --format json")
        .json()
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn one_failure_of_each_class_finds_the_worst_of_all() {
    for (topology, failure) in [("mesh", "link"), ("torus", "link"), ("mesh", "chip"), ("torus", "chip")] {
        let package =
            with(&config("examples/package-64"), &["package.shape=[4,4]", &format!("package.topology={topology}")]);
        let targets: Vec<_> = match failure {
            "link" => package.top().links().map(|(ends, _)| format!("link={ends:?}")).collect(),
            _ => (0..16).map(|rank| format!("rank={rank}")).collect(),
        };
        for (algorithm, collective) in [("ring", AllReduce), ("bucket", AllReduce), ("direct", AllToAll)] {
            let study = format!(
                "system = 'package-64'\nsize = '16MiB'\nfailure = '{failure}'\nalgorithm = '{algorithm}'\n\
                 collective = '{collective}'\nset.package = {{ shape = [4, 4], topology = '{topology}' }}"
            );
            let found = &sweep(&Folder::new(), &study)[0];
            let without = |target| with(&package, &[&format!("fault=[{{{target},down=true}}]")]);
            // Fewer ranks can be quicker, and then the worst case is no failure.
            let systems = targets.iter().map(without).chain([package.clone()]);
            let times = systems.map(|system| run(&system, algorithm, collective, 16 << 20).time);
            assert_eq!(found["time_us"], times.max().unwrap().us(), "{found}");
            // A 4x4 mesh has four kinds of link, and a torus one.
            if failure == "link" && algorithm == "direct" {
                assert_eq!(found["failures_tried"], if topology == "mesh" { 4 } else { 1 });
            }
        }
    }
}

#[test]
fn a_failure_that_cuts_the_job_off_is_named() {
    let rows = sweep(&Folder::new(), "system = 'sip6'\nsize = 8\nfailure = ['none', 'chip']");
    assert!(rows[0]["error"].is_null() && rows[1]["error"].as_str().unwrap().contains("down: rank"), "{rows:?}");
}

#[test]
fn equal_wire_gives_fewer_links_a_higher_rate() {
    let study = "system = 'package-64'\nequal_wire = 'package'\nsize = '64MiB'\nset.package.topology = ['ring', 'mesh', 'torus']";
    let rows = sweep(&Folder::new(), study);
    for (row, links) in rows.iter().zip([64.0, 112.0, 128.0]) {
        assert!((row["link_gb_s"].as_f64().unwrap() * links - 12_800.0).abs() < 1e-3, "{row}");
    }
    assert_eq!(
        rows[0]["time_us"],
        time("package-64 --size 64MiB --set package.topology=ring --set package.bandwidth=200GB/s")
    );
}

#[test]
fn a_study_leads_with_each_system_at_its_best_and_shows_the_front() {
    let (folder, variants) = (
        Folder::new(),
        "ring = { package.topology = 'ring' }\ntorus = {}\ndear = { package.topology = 'mesh', package.link_cost = 99 }",
    );
    let study =
        "system = 'package-64'\nsize = ['1MiB', '64MiB']\nalgorithm = ['tree', 'bucket']\nset.package.link_cost = 10";
    let rows = sweep(&folder, &format!("{study}\n[variant]\n{variants}"));
    assert_eq!([0, 4, 8].map(|row| rows[row]["cost"].as_f64().unwrap()), [640.0, 1280.0, 11_088.0]);
    let front = folder.read("out/front.csv");
    let largest = Vec::from_iter(front.lines().filter(|line| line.starts_with("67108864")));
    for (line, (start, end)) in
        largest.iter().zip([("ring,bucket", "true"), ("torus,bucket", "true"), ("dear,bucket", "false")])
    {
        assert!(largest.len() == 3 && line.contains(start) && line.ends_with(end), "{front}");
    }
    let headline = folder.read("out/plots/time.svg");
    assert!(["ring", "torus", "dear"].iter().all(|name| headline.contains(name)) && !headline.contains("tree"));
    assert!(std::fs::read(folder.path("out/plots/front.png")).unwrap().starts_with(b"\x89PNG"));
}
