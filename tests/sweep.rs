//! `sweep`: its rows, its refusals, and that nothing but its inputs decides its output.

use crate::common::{Folder, collsim, level, root};

const STUDY: &str = r#"format = 1
system = "machine.toml"
nodes = [4, 6]
algorithm = ["ring", "tree"]
size = "1KiB..16MiB"
[set]
"wire.topology" = ["ring", "switch"]
"#;

fn folder_with(study: &str) -> Folder {
    let folder = Folder::new();
    folder.write("machine.toml", level("wire", "ring", &[4], "50 GB/s", "1 us")).write("study.toml", study);
    folder
}

#[track_caller]
fn assert_same_output(folder: &Folder, a: &str, b: &str) {
    for file in ["results.csv", "winners.csv", "report.html", "plots/time.svg"] {
        assert!(folder.read(&format!("{a}/{file}")) == folder.read(&format!("{b}/{file}")), "{file} differs");
    }
}

#[test]
fn rows_equal_those_of_run_and_the_conclusion_names_the_crossover() {
    let folder = folder_with(STUDY);
    let rows = folder.collsim("sweep study.toml --out out --format json").json();
    let run = "run --system machine.toml --set wire.topology=switch --nodes 6 --algorithm tree --size 16MiB";
    let run = &folder.collsim(&format!("{run} --format json")).json()[0];
    assert_eq!(rows.as_array().unwrap().len(), 120);
    assert_eq!(rows[119]["wire.topology"], "switch");
    assert!(["time_us", "bound_us", "ranks", "busbw_gb_s"].iter().all(|column| rows[119][column] == run[column]));
    let conclusion = folder.collsim("sweep study.toml --out out").out;
    assert!(
        conclusion.contains("switch, 6 nodes: tree wins from 1 KiB") && conclusion.contains("to 16 MiB"),
        "{conclusion}"
    );
}

#[test]
fn threads_and_shards_change_no_byte() {
    let folder = folder_with(STUDY);
    for threads in ["1", "5"] {
        let mut command = folder.command(&format!("sweep study.toml --out {threads}"));
        assert!(command.env("RAYON_NUM_THREADS", threads).output().unwrap().status.success());
    }
    assert_same_output(&folder, "1", "5");
    let sweep = |more: &str| folder.collsim(&format!("sweep study.toml --out parts {more}"));
    sweep("--merge").refused_with(&["every shard is missing"]);
    assert_eq!([sweep("--shard 3/3").status, sweep("--shard 1/3").status], [0, 0]);
    sweep("--merge").refused_with(&["40 of 120", "shard 2/3"]);
    assert_eq!([sweep("--shard 2/3").status, sweep("--merge").status], [0, 0]);
    assert_same_output(&folder, "1", "parts");
    sweep("--shard 4/3").refused_with(&["no shard"]);
}

#[test]
fn a_killed_sweep_resumes_with_nothing_lost_or_repeated() {
    let folder = folder_with(&STUDY.replace("[4, 6]", &format!("{:?}", Vec::from_iter(2..22))));
    let journal = || std::fs::read_to_string(folder.path("killed/shards/shard-1-of-1.jsonl")).unwrap_or_default();
    let mut sweep = folder.command("sweep study.toml --out killed").spawn().unwrap();
    while journal().lines().count() < 20 && sweep.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    sweep.kill().unwrap();
    sweep.wait().unwrap();
    // A kill may also tear the line that is being written.
    let text = journal();
    let (sound, torn) = text.trim_end().rsplit_once('\n').unwrap();
    folder.write("killed/shards/shard-1-of-1.jsonl", format!("{sound}\n{}", &torn[..torn.len() / 2]));

    let leftover = "killed/.collsim-unfinished-abc123";
    let resumed = folder.write(leftover, "half a report").collsim("sweep study.toml --out killed");
    assert!(!folder.path(leftover).exists());
    assert!(resumed.err.contains(&format!("{} points done", sound.lines().count() - 1)), "{resumed:?}");
    assert_eq!(journal().lines().count(), 1 + 1200);
    folder.collsim("sweep study.toml --out whole");
    assert_same_output(&folder, "killed", "whole");
}

#[test]
fn the_output_of_other_inputs_is_refused() {
    let folder = folder_with(STUDY);
    folder.collsim("sweep study.toml --out out --shard 1/2");
    folder
        .write("retitled.toml", format!("title = 'New'\n{STUDY}"))
        .write("other.toml", STUDY.replace("[4, 6]", "[4, 8]"));
    assert_eq!(folder.collsim("sweep retitled.toml --out out --shard 2/2").status, 0);
    folder.collsim("sweep other.toml --out out --merge").refused_with(&["different sweep", "the study"]);
    folder.write("machine.toml", level("wire", "ring", &[4], "50 GB/s", "2 us"));
    folder.collsim("sweep study.toml --out out").refused_with(&["different sweep", "machine.toml"]);
}

#[test]
fn a_point_that_fails_is_a_row_with_its_reason() {
    let folder = folder_with(&format!("{STUDY}[fault]\nlate = {{ rank = 5, delay = '1 ms' }}\n"));
    let rows = folder.collsim("sweep study.toml --out out --format json").json();
    assert!(rows[0]["time_us"].is_null() && rows[0]["error"].as_str().unwrap().contains("rank"), "{}", rows[0]);
    assert!(rows[119]["time_us"].as_f64().unwrap() > 1000.0 && rows[119]["error"].is_null());
    assert!(folder.read("out/report.html").contains("60 of 120 rows have no result"));
}

#[test]
fn a_bad_study_is_refused_with_its_line() {
    let ten = format!("{:?}", Vec::from_iter(1..=10));
    let huge: String = (0..12).map(|key| format!("NCCL_{key} = {ten}\n")).collect();
    let cases = [
        (STUDY.replace("nodes", "node"), ["study.toml:3", "did you mean `nodes`"]),
        (STUDY.replace("tree", "tre"), ["study.toml:4", "did you mean `tree`"]),
        (STUDY.replace("wire.topology", "wire.topolgy"), ["study.toml:7", "did you mean `topology`"]),
        (STUDY.replace("[4, 6]", "[4, 4]"), ["study.toml:3", "twice"]),
        (STUDY.replace("[4, 6]", "[]"), ["study.toml:3", "empty"]),
        (STUDY.replace("format = 1", "format = 3"), ["study.toml:1", "unknown format"]),
        (STUDY.replace("nodes", "protocol = 'll'\nnodes"), ["study.toml:3", "nccl"]),
        (format!("{STUDY}{huge}"), ["120000000000000 points", "limit is 1000000"]),
    ];
    for (study, words) in cases {
        folder_with(&study).collsim("sweep study.toml --out out").refused_with(&words);
    }
}

#[test]
fn paths_are_relative_to_the_study_and_inputs_are_spared() {
    let folder = folder_with(STUDY);
    assert_eq!(collsim(&format!("sweep '{}' --out out", folder.path("study.toml").display())).status, 0);
    folder.write("results.csv", STUDY).collsim("sweep results.csv --out .").refused_with(&["is an input"]);
}

#[test]
fn hostile_names_stay_text() {
    let folder = folder_with("system = ['a.toml', 'b.toml']\nsize = '1KiB..4KiB'\n");
    for (file, name) in [("a.toml", "<script>"), ("b.toml", "=1+1")] {
        folder.write(file, format!("name = '{name}'\n{}", level(name, "ring", &[4], "50 GB/s", "1 us")));
    }
    assert_eq!(folder.collsim("sweep study.toml --out out").status, 0);
    for text in ["report.html", "plots/time.svg", "plots/winners.svg"].map(|file| folder.read(&format!("out/{file}"))) {
        assert!(!text.contains("<script") && text.contains("&lt;script"));
    }
    for csv in ["out/results.csv", "out/winners.csv"].map(|file| folder.read(file)) {
        assert!(csv.contains("'=1+1") && !csv.split([',', '\n']).any(|cell| cell.starts_with('=')));
    }
}

/// The algorithm and protocol that the plugin takes from `rows`, as results name them.
fn tuned_pair(rows: &[String], collective: &str, size: u64, [nodes, ranks]: [u32; 2]) -> [String; 2] {
    let matches = |row: &Vec<&str>| {
        let is_of_group =
            [(row[6], nodes), (row[7], ranks)].iter().all(|(cell, count)| ["-1", &count.to_string()].contains(cell));
        row[0] == collective.replace('_', "")
            && (row[1].parse().unwrap()..=row[2].parse().unwrap()).contains(&size)
            && is_of_group
    };
    let row = rows.iter().map(|row| Vec::from_iter(row.split(','))).find(matches).unwrap();
    [format!("nccl-{}", row[3].replace('_', "-")), row[4].into()]
}

fn pair_of(row: &serde_json::Value) -> [String; 2] {
    ["algorithm", "protocol"].map(|column| row[column].as_str().unwrap().into())
}

#[test]
fn the_tuner_file_is_written_on_request_and_holds_the_winners() {
    let study = "system = 'abci-v100'\nnodes = 4\nalgorithm = ['nccl-ring', 'nccl-tree']\nprotocol = ['ll', 'simple']\n\
        size = ['1KiB', '64MiB']";
    let folder = folder_with(study);
    let results = folder.collsim("sweep study.toml --out out --format json").json();
    assert!(!folder.path("out/nccl_tuner.conf").exists());
    let (_, rows) = tuned(study);
    assert!(rows.iter().all(|row| row.split(',').count() == 10 && row.split(',').nth(5) == Some("0")));
    for collective in ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce"] {
        assert_eq!(tuned_pair(&rows, collective, u64::MAX, [37, 100])[1], "simple");
        assert_eq!(tuned_pair(&rows, collective, 0, [37, 100])[1], "ll");
    }
    for size in [1 << 10, 64 << 20] {
        let rivals = results.as_array().unwrap().iter().filter(|row| row["size_bytes"] == size);
        let best = rivals.min_by_key(|row| (row["time_us"].as_f64().unwrap() * 1e6) as u64).unwrap();
        assert_eq!(tuned_pair(&rows, "all_reduce", size, [4, 16]), pair_of(best));
    }
}

#[test]
fn workloads_and_layouts_are_axes() {
    let study = "system = 'ascend-910b3'\nworkload = 'qwen15-1.8b-8k'\nparallel = 'all'\n";
    let folder = folder_with(study);
    let rows = folder.collsim("sweep study.toml --out out --format json").json();
    let train =
        folder.collsim("train --system ascend-910b3 --workload qwen15-1.8b-8k --parallel all --format json").json();
    let best = rows.as_array().unwrap().iter().find(|row| row["parallel"] == train[0]["parallel"]).unwrap();
    assert_eq!(best["step_us"], train[0]["step_us"]);
    assert!(folder.read("out/winners.csv").lines().nth(1).unwrap().starts_with(best["parallel"].as_str().unwrap()));
    folder
        .write("both.toml", format!("{study}size = 8"))
        .collsim("sweep both.toml --out o")
        .refused_with(&["both.toml:4"]);
}

#[test]
fn every_bundled_study_runs() {
    for file in std::fs::read_dir(root().join("configs/studies")).unwrap() {
        let name = file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let folder = Folder::new();
        if name == "design-space" {
            // A prime count of shards samples every axis.
            assert_eq!(folder.collsim("sweep design-space --out out --shard 1/101").status, 0);
            let journal = folder.read("out/shards/shard-1-of-101.jsonl");
            assert_eq!(journal.matches(r#""error":null"#).count(), 100);
        } else if name.ends_with("-design") {
            // One choice stands for all: a torus of SIPs, or NVLink racks.
            assert_eq!(folder.collsim(&format!("design {name} --out out --shard 9/101")).status, 0);
            assert!(folder.read("out/shards/shard-9-of-101.jsonl").contains(r#""error":null"#), "{name}");
        } else {
            let output = folder.collsim(&format!("sweep {name}"));
            assert!(output.out.contains("The fastest in") && !output.out.contains("no result"), "{name}: {output:?}");
        }
    }
}

#[test]
fn a_tuner_file_keeps_nccl_s_own_choice_where_that_is_faster() {
    let (notes, rows) = tuned("system='h100-cluster'\nnodes=1\nsize='1G'\nalgorithm=['nccl-ring','nccl-tree']");
    assert!(notes.contains("in 1 it keeps that choice"), "{notes}");
    assert_eq!(tuned_pair(&rows, "all_reduce", 1 << 30, [1, 8])[0], "nccl-nvls");
}

#[test]
fn a_tuner_file_does_not_stretch_a_winner_over_sizes_where_it_loses() {
    let study = "system='h100-cluster'\nnodes=4\nsize=['8M','128M']\nalgorithm='nccl-tree'\nprotocol=['ll','simple']";
    let [algorithm, protocol] = tuned_pair(&tuned(study).1, "all_reduce", 32 << 20, [4, 32]);
    let time = |options: &str| {
        let line = format!("run --system h100-cluster --nodes 4 --size 32M {options} --format json");
        collsim(&line).json()[0]["time_us"].as_f64().unwrap()
    };
    assert!(time(&format!("--algorithm {algorithm} --protocol {protocol}")) <= time(""), "{algorithm} {protocol}");
}

/// The notes of a sweep, and the rows of its tuner file.
fn tuned(study: &str) -> (String, Vec<String>) {
    let folder = Folder::new();
    let notes = folder.write("s.toml", format!("tuner_file = true\n{study}")).collsim("sweep s.toml --out out").err;
    let file = folder.read("out/nccl_tuner.conf");
    assert!(file.contains("2.30.3 or later") && file.lines().all(|line| line.len() < 255));
    (notes, file.lines().filter(|line| !line.starts_with('#')).map(Into::into).collect())
}

#[test]
fn a_tuner_file_names_nothing_that_nccl_has_disabled() {
    let pat = "system='h100-cluster'\nnodes=4\ncollective='all_gather'\nsize=['1M','4M']\nalgorithm=";
    let trees = "size=['64K','4M']\nalgorithm='nccl-tree'\nprotocol=['ll128','ll']";
    let on_h100 = |setting: &str| format!("system='h100-cluster'\nnodes=2\n{trees}\n[set]\n{setting}");
    for (study, disabled) in [
        (format!("{pat}['nccl-pat','nccl-ring']"), "pat"),
        (format!("{pat}'nccl-pat'"), "pat"),
        (format!("system='pcie-2080ti-x2'\n{trees}"), "ll128"),
        (on_h100("'nccl.env.NCCL_ALGO'='Ring'"), "tree"),
        (on_h100("'nccl.env.NCCL_PROTO'='Simple'"), ",ll"),
    ] {
        let (notes, mut rows) = tuned(&study);
        assert!(notes.contains("has them disabled"), "{study}: {notes}");
        // PAT is enabled for the communicators that have one GPU on each node.
        rows.retain(|row| disabled != "pat" || row.contains(",4,32,") || row.ends_with("-1,-1,-1,-1"));
        assert!(rows.len() > 5 && rows.iter().all(|row| !row.contains(disabled)), "{study}: {rows:?}");
    }
}

#[test]
fn a_tuner_file_serves_the_groups_and_variables_that_the_study_left_out() {
    let (notes, rows) = tuned("system='h100-cluster'\nnodes=2\nsize='1M'\nalgorithm='nccl-ring'");
    assert!(!notes.contains("cannot load"), "{notes}");
    let folder = Folder::new();
    folder.write("firsts.txt", "0 8 16 24");
    let groups =
        [([1, 8], ""), ([1, 2], "--ranks 2"), ([2, 16], ""), ([3, 24], ""), ([4, 4], "--placement firsts.txt")];
    for (([nodes, ranks], options), collective) in
        groups.into_iter().flat_map(|it| [(it, "all_reduce"), (it, "all_gather")])
    {
        let call = format!("--collective {collective} --size 3KiB,96KiB,768KiB,1536KiB,12MiB,48MiB --format json");
        for own in folder
            .collsim(&format!("run --system h100-cluster --nodes {nodes} {options} {call}"))
            .json()
            .as_array()
            .unwrap()
        {
            assert_eq!(
                tuned_pair(&rows, collective, own["size_bytes"].as_u64().unwrap(), [nodes, ranks]),
                pair_of(own),
                "{own}"
            );
        }
    }
    let last_resorts = Vec::from_iter(rows.iter().filter(|row| row.starts_with(&format!("allreduce,0,{},", u64::MAX))));
    assert!(["ring,simple,0,-1", "tree,ll,0,-1"].iter().all(|pair| last_resorts.iter().any(|row| row.contains(pair))));
    assert!(tuned("system='abci-v100'\nnodes=2\nsize='1K'\nalgorithm='nccl-ring'").0.contains("2.8.4 cannot load"));
}

#[test]
fn a_higher_limit_runs_only_the_failed_points_again() {
    let folder = Folder::new();
    folder.write("s.toml", "system='sip6'\nsize='1K'\nalgorithm=['lrab','direct']");
    assert!(folder.collsim("sweep s.toml --out out --max-connections 1000").out.contains("1 of 2 rows have no result"));
    let again = folder.collsim("sweep s.toml --out out --format json");
    assert!(again.err.contains("1 point done") && again.json()[1]["error"].is_null(), "{again:?}");
}

#[test]
fn a_fault_may_name_a_rank_that_only_nodes_adds() {
    let study = "system='sip6'\nsize='1K'\nnodes=16\n[set]\n'fault.0.rank'=200\n'fault.0.bandwidth_factor'=0.5";
    assert_eq!(Folder::new().write("s.toml", study).collsim("sweep s.toml --out out").status, 0);
}

#[test]
fn a_schedule_file_competes_unless_it_is_wrong() {
    let folder = folder_with("system='machine.toml'\nsize='1M'\nalgorithm='ring'\nschedule='mine.xml'");
    folder.collsim("verify --system machine.toml --algorithm ring --export mine.xml");
    let ring = &folder.collsim("run --system machine.toml --size 1M --algorithm ring --format json").json()[0];
    assert_eq!(folder.collsim("sweep study.toml --out out --format json").json()[1]["time_us"], ring["time_us"]);
    for (right, wrong) in [(r#""rrc""#, r#""r""#), (r#"type="r""#, r#"type="nop""#)] {
        folder.write("wrong.xml", folder.read("mine.xml").replacen(right, wrong, 1));
        folder.write("wrong.toml", folder.read("study.toml").replace("mine", "wrong"));
        folder.collsim("sweep wrong.toml --out other").refused_with(&["is wrong"]);
        assert_eq!(folder.collsim("run --system machine.toml --size 1M --schedule wrong.xml").status, 1);
    }
}
