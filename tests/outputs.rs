//! An output replaces only what collsim would write there itself, and appears whole or not at all.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::common::{Folder, collsim, level, root};

const TRAIN: &str = "train --system h100-cluster --nodes 1 --workload qwen15-1.8b-8k --parallel dp8";
const TABLE: &str = "collective,ranks,nodes,algorithm,protocol,dtype,size_bytes,time_us\n\
    all_reduce,4,4,auto,auto,f32,8,13\nall_reduce,4,4,auto,auto,f32,65536,40\n";

/// Every option that writes, and the files that it gives, but for further ones of a kind.
const WRITERS: [(&str, &str); 18] = [
    ("run --system ring.toml --size 8 --plot out/run.svg --trace out/run.json", "run.svg run.json"),
    ("describe --system ring.toml --plot out/ring.png", "ring.png"),
    ("verify --system ring.toml --export out/ring.xml", "ring.xml"),
    ("verify --system v100x4 --algorithm halving-doubling --export out/halves.xml", "halves.xml"),
    ("verify --system ring.toml --chakra out", "trace.3.et"),
    ("$TRAIN --chakra out", "trace.7.et comm_group.json"),
    ("$TRAIN --plot out/step.svg --trace out/step.json", "step.svg step.json"),
    ("replay --system ring.toml pair.goal --trace out/replay.json", "replay.json"),
    ("nccl-tests --system v100x4 --out out/run.log -- all_reduce_perf", "run.log"),
    ("nccl-tests --system v100x4 --out out/run.csv -- all_reduce_perf", "run.csv"),
    ("import times.csv --out out/times.csv", "times.csv"),
    ("import times.csv --out out/times.json", "times.json"),
    ("import steps.csv --out out/steps.csv", "steps.csv"),
    ("import pair.goal --out out/census.csv", "census.csv"),
    ("calibrate --system ring.toml times.csv --out out/fit.toml", "fit.toml"),
    ("validate --system ring.toml times.csv --out out", "report.html validation.csv curves-ring.svg"),
    ("check --system ring.toml times.csv --out out", "report.html hosts.csv findings.csv"),
    ("sweep study.toml --out out", "results.csv winners.csv front.csv plots/time.png shards/shard-1-of-1.jsonl"),
];

fn inputs() -> Folder {
    let folder = Folder::new();
    folder
        .write("ring.toml", level("wire", "ring", &[4], "50 GB/s", "2 us") + "link_cost = 10\n")
        .write("study.toml", "system = 'ring.toml'\nsize = [8, 16]\n[set]\nwire.latency = ['1 us', '2 us']")
        .write("times.csv", TABLE)
        .write("steps.csv", "parallel,step_us\ndp8,1500000\n")
        .write("pair.goal", "num_ranks 2\nrank 0 {\nsend 9999b to 1\n}\nrank 1 {\nrecv 9999b from 0\n}");
    folder
}

fn put(folder: &Folder, name: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
    folder.write(name, content);
}

/// Hidden files too. A folder has no bytes.
fn tree(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let below = fs::read_dir(path).into_iter().flatten().flat_map(|entry| tree(&entry.unwrap().path()));
    below.chain([(path.into(), fs::read(path).unwrap_or_default())]).collect()
}

fn names(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().file_name().into_string().unwrap());
    std::collections::BTreeSet::from_iter(names).into_iter().collect()
}

#[track_caller]
fn assert_writes(folder: &Folder, line: &str) {
    let output = folder.collsim(&line.replace("$TRAIN", TRAIN));
    assert!(output.status != 2, "{line}: {output:?}");
}

#[track_caller]
fn assert_refused(folder: &Folder, line: &str, words: &[&str]) {
    let before = tree(&folder.path(""));
    folder.collsim(&line.replace("$TRAIN", TRAIN)).refused_with(words);
    assert!(tree(&folder.path("")) == before, "{line}");
}

#[test]
fn every_output_replaces_its_own_and_a_strangers_only_by_force() {
    WRITERS.par_iter().for_each(|(line, files)| {
        let folder = inputs();
        assert_writes(&folder, line);
        let first = tree(&folder.path("out"));
        assert_writes(&folder, line);
        assert!(tree(&folder.path("out")) == first, "{line}");
        for name in files.split(' ') {
            let path = format!("out/{name}");
            let own = fs::read(folder.path(&path)).unwrap();
            assert_refused(folder.write(&path, "months of work"), line, &[name, "--force"]);
            folder.write(&path, own);
        }
        files.split(' ').for_each(|name| _ = folder.write(&format!("out/{name}"), "months of work"));
        assert_writes(&folder, &line.replacen(" --", " --force --", 1));
        assert!(tree(&folder.path("out")).keys().eq(first.keys()), "{line}");
        assert!(!tree(&folder.path("out")).values().any(|it| it == b"months of work"), "{line}");
    });
}

#[test]
fn what_the_first_release_wrote_is_replaced() {
    let stored = root().join("tests/stored/1-outputs");
    for command in names(&stored) {
        let (folder, own) = (inputs(), stored.join(&command));
        for (path, bytes) in tree(&own).into_iter().filter(|(path, _)| path.is_file()) {
            put(&folder, &format!("out/{}", path.strip_prefix(&own).unwrap().display()), bytes);
        }
        WRITERS
            .iter()
            .filter(|(line, _)| line.starts_with(&command))
            .for_each(|(line, _)| assert_writes(&folder, line));
    }
}

#[test]
fn a_sweep_knows_its_results_whatever_their_columns() {
    for axes in [
        "workload = 'pair.goal'",
        "workload = 'qwen15-1.8b-8k'\nparallel = 'tp4'",
        "size = 8\nranks = 3\nroot = 9\nalgorithm = 'tree'",
    ] {
        let folder = inputs();
        folder.write("s.toml", format!("system = 'v100x4'\n{axes}"));
        let [first, second] = [(); 2].map(|()| folder.collsim("sweep s.toml --out out"));
        assert!(folder.path("out/results.csv").exists() && !second.err.contains("overwritten"), "{first:?} {second:?}");
    }
}

#[test]
fn what_only_resembles_an_output_is_kept() {
    let log = collsim("nccl-tests --system v100x4 -- all_reduce_perf").out;
    let measured = log.split_once('\n').unwrap().1;
    let schedule = r#"<algo name="mine" proto="Simple" nchannels="1" minBytes="0" maxBytes="8"></algo>"#;
    let cases = [
        ("import times.csv --out", "a.log", measured),
        ("import times.csv --out", "a.csv", TABLE),
        ("import times.csv --out", "a.toml", &level("wire", "ring", &[4], "50 GB/s", "2 us")),
        ("import steps.csv --out", "a.csv", "parallel,step_us\ndp4,2500000\n"),
        ("calibrate --system ring.toml times.csv --out", "a.log", measured),
        ("calibrate --system ring.toml times.csv --out", "a.toml", "system = 'sip6'\nsize = 8\n"),
        ("describe --system ring.toml --plot", "a.svg", r#"<svg width="860" height="9"></svg>"#),
        ("run --system ring.toml --size 8 --trace", "a.json", r#"{"displayTimeUnit":"ns","traceEvents":[{}]}"#),
        ("verify --system ring.toml --export", "a.xml", schedule),
    ];
    for (line, name, text) in cases {
        assert_refused(inputs().write(name, text), &format!("{line} {name}"), &[name, "is not a"]);
    }
    let folder = inputs();
    folder.write("a.log", measured).write("hosts.csv", "host,verdict\nn1,fine\n").write("results.csv", TABLE);
    assert_refused(&folder, "nccl-tests --system v100x4 --out a.log -- all_reduce_perf", &["a.log"]);
    assert_refused(&folder, "check a.log --out .", &["hosts.csv"]);
    assert_refused(&folder, "sweep study.toml --out .", &["results.csv"]);
    fs::copy(root().join("docs/page.png"), folder.path("a.png")).unwrap();
    assert_refused(&folder, "describe --system ring.toml --plot a.png", &["a.png"]);
    // The header that Chakra's generators write, and a node with only a name.
    folder.write("trace.9.et", b"\x07\x0a\x050.0.4\x03\x12\x01a");
    assert_refused(&folder, "verify --system ring.toml --chakra .", &["trace.9.et"]);
}

#[test]
fn an_input_is_kept_although_it_is_of_the_right_kind() {
    let (folder, line) = (inputs(), "calibrate --system ring.toml times.csv --out ./ring.toml");
    assert_refused(&folder, line, &["is an input"]);
    assert_refused(&folder, "import times.csv --out missing/../times.csv", &["cannot write"]);
    assert_writes(&folder, &format!("{line} --force"));
    assert!(folder.read("ring.toml").contains("[calibration]"));
}

#[test]
fn an_empty_file_and_a_hand_written_system_are_replaced() {
    let folder = inputs();
    folder.write("empty", "").write("other.toml", "base = 'sip6'");
    for name in ["empty", "other.toml"] {
        assert_writes(&folder, &format!("calibrate --system ring.toml times.csv --out {name}"));
        assert!(folder.read(name).contains("[calibration]"));
    }
}

#[test]
fn a_smaller_set_leaves_nothing_of_a_larger_one_and_spares_other_files() {
    let folder = inputs();
    put(&folder, "traces/notes.txt", "mine");
    assert_writes(&folder, "$TRAIN --chakra traces");
    fs::copy(folder.path("traces/trace.7.et"), folder.path("traces/trace.7.old.et")).unwrap();
    assert_writes(&folder, "verify --system ring.toml --nodes 2 --chakra traces");
    assert_eq!(names(&folder.path("traces")), ["notes.txt", "trace.0.et", "trace.1.et", "trace.7.old.et"]);

    assert_writes(&folder, "sweep study.toml --out out");
    assert_writes(&folder, "describe --system ring.toml --plot out/plots/mine.svg");
    folder.write("other.toml", "system = 'sip6'\nsize = 8").write("out/nccl_tuner.conf", "mine");
    put(&folder, "out/shards/data.jsonl", "{}\n");
    assert_refused(&folder, "sweep other.toml --out out", &["different sweep", "--force"]);
    assert_writes(&folder, "sweep other.toml --out out --force");
    assert_writes(&folder, "sweep other.toml --out new");
    for (subfolder, mine) in [("", "nccl_tuner.conf"), ("plots", "mine.svg"), ("shards", "data.jsonl")] {
        let mut expected = [names(&folder.path(&format!("new/{subfolder}"))), vec![mine.into()]].concat();
        expected.sort();
        assert_eq!(names(&folder.path(&format!("out/{subfolder}"))), expected);
    }
}

#[test]
fn the_points_of_another_release_are_computed_anew() {
    let (folder, journal) = (inputs(), "out/shards/shard-1-of-1.jsonl");
    let first = folder.collsim("sweep study.toml --out out --format csv").out;
    let outdated = folder.read(journal).replacen(r#"collsim",""#, r#"collsim","0"#, 1).replace("time_us", "time");
    let second = folder.write(journal, outdated).collsim("sweep study.toml --out out --format csv");
    assert!(second.out == first && second.err.contains("release"), "{second:?}");
}

#[cfg(unix)]
mod unix {
    use std::io::Read;
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_link_is_judged_by_its_target_and_a_protected_file_is_kept() {
        let folder = inputs();
        symlink("times.csv", folder.path("to-input")).unwrap();
        symlink("steps.csv", folder.path("to-other")).unwrap();
        assert_refused(&folder, "import times.csv --out to-input", &["is an input"]);
        assert_refused(&folder, "import times.csv --out to-other", &["is not a table"]);
        assert_writes(&folder, "import times.csv --out own.csv");
        fs::set_permissions(folder.path("own.csv"), fs::Permissions::from_mode(0o444)).unwrap();
        assert_refused(&folder, "import times.csv --out own.csv", &["write-protected"]);
    }

    #[test]
    fn standard_output_is_written_to_wherever_it_leads() {
        let (folder, line) = (inputs(), "import times.csv --out /dev/stdout");
        let rows = folder.collsim("import times.csv --format csv").out;
        assert_eq!(folder.collsim(line).out, rows);
        let log = File::options().append(true).open(folder.write("all.log", "so far\n").path("all.log")).unwrap();
        assert!(folder.command(line).stdout(log).status().unwrap().success());
        assert_eq!(folder.read("all.log"), format!("so far\n{rows}"));
        assert_writes(&folder, "import times.csv --out /dev/null");
    }

    /// At the limit of 1,000,000 rows, 1,000 bytes for each keep within 1 GiB.
    #[cfg(target_os = "linux")]
    #[test]
    fn validate_takes_under_a_thousand_bytes_for_a_row() {
        let peak = |rows: u64, format: &str| {
            let folder = inputs();
            let lines: String = (0..rows).map(|row| format!("{},20\n", 8 + 4 * row)).collect();
            folder.write("many.csv", format!("size,time_us\n{lines}"));
            let mut command = folder.command(&format!("validate --system ring.toml many.csv --format {format}"));
            command.env("RAYON_NUM_THREADS", "2").stdout(Stdio::piped()).stderr(Stdio::null());
            let mut validate = command.spawn().unwrap();
            // It has begun to print, and waits for a reader.
            validate.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            let status = fs::read_to_string(format!("/proc/{}/status", validate.id())).unwrap();
            drop(validate.stdout.take());
            assert!(validate.wait().unwrap().success());
            let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
            1024 * peak.trim().parse::<u64>().unwrap()
        };
        let base = peak(5_000, "csv");
        for format in ["table", "csv", "json"] {
            let for_a_row = (peak(25_000, format) - base) / 20_000;
            assert!(for_a_row < 1000, "{format}: {for_a_row}");
        }
    }

    #[test]
    fn a_hangup_under_nohup_does_not_stop_a_save() {
        let (folder, line) = (inputs(), "verify --system ring.toml --nodes 96 --algorithm ring --chakra out");
        let out = folder.path("out");
        fs::create_dir(&out).unwrap();
        let mut nohup = Command::new("nohup");
        nohup.arg(env!("CARGO_BIN_EXE_collsim")).args(line.split(' ')).current_dir(folder.path(""));
        let mut export = nohup.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while !names(&out).iter().any(|it| it.starts_with('.')) && export.try_wait().unwrap().is_none() {}
        if export.try_wait().unwrap().is_none() {
            Command::new("sh").args(["-c", &format!("kill -HUP {}", export.id())]).status().unwrap();
        }
        assert!(export.wait().unwrap().success() && out.join("trace.95.et").is_file());
    }

    #[test]
    fn an_interrupt_leaves_all_old_or_all_new_and_nothing_else() {
        let (folder, line) = (inputs(), "verify --system ring.toml --nodes 96 --algorithm ring --chakra out");
        let out = folder.path("out");
        assert_writes(&folder, line);
        let new = tree(&out);
        for (signal, number) in [("-INT", 2), ("-TERM", 15), ("-HUP", 1)] {
            assert_writes(&folder, &format!("{line} --size 2MiB"));
            let old = tree(&out);
            let mut export = folder.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            while !names(&out).iter().any(|it| it.starts_with('.')) && export.try_wait().unwrap().is_none() {}
            if export.try_wait().unwrap().is_none() {
                Command::new("sh").args(["-c", &format!("kill {signal} {}", export.id())]).status().unwrap();
            }
            let (status, left) = (export.wait().unwrap(), tree(&out));
            assert!(left == new || (left == old && status.signal() == Some(number)), "{:?}", names(&out));
        }
    }
}
