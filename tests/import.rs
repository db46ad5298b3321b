//! `collsim import`, and the files that work as a system.

use crate::common::logs::log_on;
use crate::common::{Folder, collsim, shared};

const FIXTURES: &str = "$ROOT/crates/measure/tests/read/fixtures";

/// The `kind` and the last seven columns of each sample. Only the columns between them hold commas.
fn samples() -> Vec<(String, String, Vec<String>)> {
    let Some(index) = shared("data/samples/SOURCES.csv") else { return Vec::new() };
    let sample = |line: &str| {
        let cells: Vec<_> = line.split('"').step_by(2).collect::<String>().split(',').map(String::from).collect();
        (index.with_file_name(&cells[0]).display().to_string(), cells[1].clone(), cells[7..].to_vec())
    };
    std::fs::read_to_string(&index).unwrap().lines().skip(1).map(sample).collect()
}

#[test]
fn timing_samples_give_their_listed_rows() {
    for (path, kind, listed) in samples().into_iter().filter(|it| it.1.ends_with("ccl-tests") || it.1 == "osu") {
        let options = if kind == "osu" { "--ranks 2 --nodes 2" } else { "--nodes 2" };
        let rows = collsim(&format!("import '{path}' {options} --format json")).json();
        let rows = rows.as_array().unwrap();
        assert_eq!(rows.len().to_string(), listed[1], "{path}");
        for (row, listed) in rows.first().into_iter().chain(rows.last()).zip(listed[3..].chunks(2)) {
            let blocks = if kind == "osu" && row["collective"] == "all_to_all" { 8 } else { 1 };
            assert_eq!(row["size_bytes"], blocks * listed[0].parse::<u64>().unwrap(), "{path}");
            assert_eq!(row["time_us"], listed[1].parse::<f64>().unwrap(), "{path}");
        }
    }
}

#[test]
fn profile_samples_give_their_listed_sites() {
    for (path, _, listed) in samples().into_iter().filter(|it| it.1 == "mpiP") {
        let rows = collsim(&format!("import '{path}' --format json")).json();
        let sites = rows.as_array().unwrap().iter().filter(|row| row["in_aggregate_time"] == true);
        assert_eq!(sites.count().to_string(), listed[1], "{path}");
    }
}

#[test]
fn topology_samples_become_systems_that_run() {
    for (path, ..) in samples().into_iter().filter(|it| it.1.contains("topo") || it.1.contains("yaml")) {
        let folder = Folder::new();
        assert_eq!(folder.collsim(&format!("import '{path}' --out s.toml")).status, 0, "{path}");
        let rows = folder.collsim("run --system s.toml --nodes 2 --size 1M --format json").json();
        assert!(rows[0]["time_us"].as_f64().unwrap() > 0.0, "{path}");
    }
}

#[test]
fn csv_reads_back_to_the_same_rows() {
    let files = [format!("{FIXTURES}/all_reduce.log"), "$ROOT/validation/sip6/sip_allreduce_latency.csv".into()];
    for file in files {
        let folder = Folder::new();
        folder.collsim(&format!("import {file} --format csv --out rows.csv"));
        assert!(
            folder.read("rows.csv").starts_with("collective,ranks,nodes,algorithm,protocol,dtype,size_bytes,time_us")
        );
        let original = folder.collsim(&format!("import {file} --format json")).json();
        assert_eq!(folder.collsim("import rows.csv --format json").json(), original);
    }
}

#[test]
fn direct_links_become_a_full_mesh_or_a_graph() {
    let matrix =
        |far| format!("\tGPU0\tGPU1\tGPU2\nGPU0\t X \tNV2\t{far}\nGPU1\tNV2\t X \tNV2\nGPU2\t{far}\tNV2\t X \n");
    for (far, topology) in [("NV2", "full"), ("NV1", "graph"), ("SYS", "graph")] {
        let folder = Folder::new();
        folder.write("topo.txt", matrix(far)).collsim("import topo.txt --gpu 'Tesla V100' --out s.toml");
        let text = folder.read("s.toml");
        assert!(text.starts_with('#') && text.contains(topology) && text.contains("\"50 GB/s\""), "{text}");
        assert_eq!(folder.collsim("run --system s.toml --size 1M --format json").json()[0]["ranks"], 3);
    }
}

#[test]
fn astra_networks_count_in_gib_and_give_every_rank_its_links() {
    let folder = Folder::new();
    folder.write("pair.yml", "topology: [ Ring ]\nnpus_count: [ 2 ]\nbandwidth: [ 50 ]\nlatency: [ 0 ]\n");
    let output =
        folder.collsim("run --system pair.yml --collective broadcast --algorithm tree --size 1GB --format json");
    assert!(output.err.contains("GiB/s"), "{output:?}");
    assert!((output.json()[0]["time_us"].as_f64().unwrap() - 18_626.45).abs() < 0.1, "{output:?}");

    let stacked = "topology: [Switch, Switch, Switch]\nnpus_count: [2, 2, 2]\nbandwidth: [1, 1, 1]\nlatency: [1, 1, 1]";
    assert!(folder.write("stacked.yml", stacked).collsim("import stacked.yml").out.contains("uplinks = false"));
    folder.write("short.yml", stacked.replace("[2, 2, 2]", "[2]"));
    folder.collsim("import short.yml").refused_with(&["npus_count", "short.yml:2"]);
}

#[test]
fn a_profile_gives_its_merged_call_sites() {
    let rows = collsim("import $ROOT/validation/mpip/mpip_allreduce.txt --format json").json();
    let sum = |column: &str| rows.as_array().unwrap().iter().filter_map(|row| row[column].as_f64()).sum::<f64>();
    assert_eq!((rows.as_array().unwrap().len(), sum("calls_per_rank"), sum("bytes_per_rank")), (3, 31.0, 188.0));
}

#[test]
fn mixed_kinds_unknown_gpus_and_overwriting_are_refused() {
    collsim(&format!("import {FIXTURES}/all_reduce.log {FIXTURES}/manifest.txt")).refused_with(&["different kinds"]);
    collsim(&format!("import {FIXTURES}/topo.txt --gpu h10")).refused_with(&["h100"]);
    Folder::new()
        .write("a.csv", "collective,ranks,nodes,size,time_us\nall_reduce,2,1,8,1\n")
        .collsim("import a.csv --out a.csv")
        .refused_with(&["an input"]);
}

#[test]
fn each_of_ten_tests_is_read_as_what_it_is() {
    let Some(log) = shared("data/machines/logs/b200-ten-collectives.txt") else { return };
    for option in ["", "--collective gather", "--collective all_gather"] {
        let output = collsim(&format!("import {} {option} --format json", log.display()));
        let rows = output.json();
        let firsts =
            Vec::from_iter(rows.as_array().unwrap().chunks(8).map(|run| run[0]["collective"].as_str().unwrap()));
        let tests = "send_recv all_reduce all_gather reduce_scatter reduce broadcast all_to_all gather scatter";
        assert!(firsts.join(" ") == tests && output.err.contains("does not model hypercube_perf"), "{output:?}");
    }
}

#[test]
fn an_imported_table_is_judged_as_its_log_is() {
    let sound = log_on("NVIDIA H100", &[("a", 8), ("b", 2)], &[95.0]);
    for (log, status) in
        [(sound.replace("0 OK", "1 FAILED"), 1), (log_on("NVIDIA H100", &[("a", 8)], &[100.0]), 1), (sound, 0)]
    {
        let folder = Folder::new();
        folder.write("log", log).collsim("import log --out rows.csv");
        let [own, imported] = ["log", "rows.csv"].map(|file| folder.collsim(&format!("check {file} --format json")));
        assert_eq!([own.status, imported.status], [status; 2], "{imported:?}");
        let expected = |output: &crate::common::Output| {
            output.json()["findings"].as_array().unwrap().iter().find_map(|it| it["expected_gb_s"].as_f64()).unwrap()
        };
        assert_eq!(expected(&own), expected(&imported));
    }
}

#[test]
fn a_file_s_name_decides_between_the_collectives_that_its_table_fits() {
    let table = "# Rank 0 Pid 1 on a device 0 [0x01] A100\n# Rank 1 Pid 2 on a device 1 [0x02] A100\n\
        1048576 131072 float none 0 40.0 26.21 13.11 0 40.0 26.21 13.11 0\n";
    for (name, hint, collective) in [
        ("scatter_perf.log", "", "scatter"),
        ("Gather-2n.log", "", "gather"),
        ("scatter_perf.log", "--collective gather", "scatter"),
        ("gather_scatter.log", "--collective scatter", "scatter"),
        ("all_gather.log", "--collective scatter", "scatter"),
    ] {
        let output = Folder::new().write(name, table).collsim(&format!("import {name} {hint} --format json"));
        assert_eq!(output.json()[0]["collective"], collective, "{name}");
    }
}

#[test]
fn imported_tables_do_not_replace_other_measured_rows() {
    let folder = Folder::new();
    let import = |line: &str| folder.collsim(&format!("import {line}"));
    for (name, busbw) in [("a", 100.0), ("b", 200.0)] {
        folder.write(&format!("{name}.log"), log_on("A100", &[("n0", 8)], &[busbw]));
        assert_eq!(import(&format!("{name}.log --out {name}.csv")).status, 0);
    }
    let before = folder.read("a.csv");
    import("--out a.csv b.csv").refused_with(&["measured rows", "--force"]);
    assert_eq!(folder.read("a.csv"), before);
    for out in ["all.csv", "all.json"] {
        let inputs = ["a.csv", "a.csv", "a.csv b.csv", "b.csv", "b.csv --force", "a.log", "a.log b.log"];
        assert_eq!(inputs.map(|it| import(&format!("{it} --out {out}")).status), [0, 0, 0, 2, 0, 0, 0], "{out}");
    }
}
