//! A fit against what can be known of it beforehand: noise in its rows, machines that the simulator made up, and itself.

use collsim_base::normal;
use serde_json::Value;

use crate::common::{Folder, collsim, level, root};

const HEADER: &str = "collective,ranks,nodes,size_bytes,time_us\n";

fn numbers(rows: &Value, key: &str) -> Vec<f64> {
    rows.as_array().unwrap().iter().map(|row| row[key].as_f64().unwrap()).collect()
}

/// As a table that does not say what ran, with each time multiplied by a draw of `noise`.
fn noisy<'a>(rows: impl Iterator<Item = &'a Value>, noise: f64, seed: u64) -> String {
    let line = |(row, draw): (&Value, u64)| {
        let time = row["time_us"].as_f64().unwrap() * (noise * normal(seed, draw)).exp();
        format!(
            "{},{},{},{},{time}\n",
            row["collective"].as_str().unwrap(),
            row["ranks"],
            row["nodes"],
            row["size_bytes"]
        )
    };
    std::iter::once(HEADER.into()).chain(rows.zip(0..).map(line)).collect()
}

#[test]
fn a_percent_of_noise_moves_no_prediction_far() {
    for (name, table, gpu, pool) in [
        ("alps", "alps-gh200/alps-gh200", "gh200", "gcp-a3mega-h100,h100-cluster,h100x8,kestrel-h100"),
        ("polaris", "polaris-a100/polaris-a100", "a100", "a100x8-superbench,abci-a100,sophia-a100"),
    ] {
        let rows = collsim(&format!("import $ROOT/validation/{table}.csv --format json")).json();
        let predictions = |noise: f64, seed: u64| {
            let (folder, small) =
                (Folder::new(), rows.as_array().unwrap().iter().filter(|row| row["nodes"].as_u64() <= Some(4)));
            folder.write("rows.csv", noisy(small, noise, seed));
            folder
                .collsim(&format!(
                    "calibrate rows.csv --gpu {gpu} --pool {pool} --hold-out none --out fit.toml --format json"
                ))
                .json();
            numbers(
                &folder.collsim("run --system fit.toml --nodes 64 --size 1KiB,1MiB,16MiB,256MiB --format json").json(),
                "time_us",
            )
        };
        let plain = predictions(0.0, 0);
        for moved in [1, 2].map(|seed| predictions(0.01, seed)) {
            assert!(moved.iter().zip(&plain).all(|(a, b)| (a / b - 1.0).abs() <= 0.15), "{name}: {moved:?}, {plain:?}");
        }
    }
}

#[test]
fn a_made_up_machine_is_recovered_and_its_intervals_hold_nine_in_ten() {
    let mut held = Vec::new();
    for (seed, (name, truth)) in (1..).zip([
        ("abci-a100", "network.efficiency=0.7 --set nccl.ll.network_latency=4us"),
        ("abci-v100", "node.efficiency=0.7 --set nccl.simple.network_latency=15us"),
        ("sophia-a100", "network.efficiency=0.8 --set nccl.ll.launch=8us"),
        ("polaris-a100", "network.efficiency=0.75 --set nccl.ll.step=800ns"),
    ]) {
        let (folder, start) = (Folder::new(), format!("--system $ROOT/configs/nominal/{name}.toml"));
        for (file, counts) in [("seen.csv", &[1, 2, 4][..]), ("unseen.csv", &[8, 16])] {
            let run = |nodes| {
                collsim(&format!("run {start} --set {truth} --nodes {nodes} --size 1KiB..1GiB --queued --format json"))
                    .json()
            };
            let curves = Vec::from_iter(counts.iter().map(run));
            folder
                .write(file, noisy(curves.iter().flat_map(|it| it.as_array().unwrap()), 0.03, 100 * seed + counts[0]));
        }
        folder.collsim(&format!("calibrate seen.csv {start} --pool none --out fit.toml --format json")).json();
        let summary = &folder.collsim("validate --system fit.toml unseen.csv --format json").json()["summary"];
        // The noise alone has a mean of 2.4%.
        assert!(summary["mean_abs_error_pct"].as_f64().unwrap() < 6.0, "{name}: {summary}");
        held.push(summary["held_pct"].as_f64().unwrap());
    }
    assert!(held.iter().sum::<f64>() / held.len() as f64 >= 85.0, "{held:?}");
}

#[test]
fn a_calibration_can_be_made_again_and_no_prediction_reads_its_rows() {
    let folder = Folder::new();
    folder.write(
        "torus.toml",
        "algorithm = 'halving-doubling'\n".to_owned() + &level("net", "torus", &[4, 4, 4], "6.8 GB/s", "200 ns"),
    );
    let unset = "--set cube.flit= --set cube.flit_time= --set sip.flit= --set sip.flit_time=";
    // Each with a fact that the data overrules, which the second fit must find anew.
    for (data, fact) in [
        ("gcp-a3mega-h100/gcp-a3mega-h100.csv --gpu h100 --pool none", "version"),
        (&format!("sip6/sip_allreduce_latency.csv --system $ROOT/configs/nominal/sip6.toml {unset}"), "flits"),
        ("fugaku-tofu/fugaku-tofu.csv --system torus.toml", "like `bucket`"),
    ] {
        let first = folder.collsim(&format!("calibrate $ROOT/validation/{data} --out first.toml --format json")).json();
        let again = folder.collsim("calibrate first.toml --out again.toml --format json").json();
        assert!(first["choices"].to_string().contains(fact), "{}", first["choices"]);
        assert_eq!(first["choices"], again["choices"]);
        let mut bare: toml::Table = folder.read("first.toml").parse().unwrap();
        bare["calibration"].as_table_mut().unwrap().remove("measurements").unwrap();
        folder.write("bare.toml", bare.to_string());
        let run =
            |name: &str| folder.collsim(&format!("run --system {name}.toml --size 1KiB..1MiB --format json")).json();
        for key in ["time_us", "time_high_us"] {
            let [first, again, bare] = ["first", "again", "bare"].map(|name| numbers(&run(name), key));
            assert_eq!(first, bare);
            assert!(first.iter().zip(&again).all(|(a, b)| (a / b - 1.0).abs() < 0.03), "{first:?}, {again:?}");
        }
    }
    folder.collsim("calibrate bare.toml --out no.toml").refused_with(&["holds no measurements"]);
}

#[test]
fn a_further_fit_takes_each_log_once_and_none_of_another_gpu() {
    let (folder, run) = (Folder::new(), |gpu: &str, busbw: f64| crate::common::logs::log(gpu, &["a"], 8, &[busbw; 3]));
    folder.write("old.log", run("NVIDIA H100", 470.0)).write("new.log", run("NVIDIA H100", 460.0));
    let rows = |data: &str| folder.collsim(&format!("calibrate {data} --format json")).json()["seen"]["count"].clone();
    assert_eq!([rows("old.log --out first.toml"), rows("first.toml old.log new.log --out again.toml")], [3, 6]);
    folder.write("other.log", run("AMD Instinct MI250X", 100.0));
    folder.collsim("calibrate first.toml other.log --out no.toml").refused_with(&["MI250X", "h100"]);
}

#[test]
fn a_step_has_one_interval_from_train_and_replay_and_a_changed_network_widens_it() {
    let folder = Folder::new();
    folder.write("jobs.toml", "[[job]]\nranks = '0-15'\nworkload = 'qwen15-1.8b-8k'\nparallel = 'fsdp16'");
    let reach = |line: &str, what: &str| {
        let rows = folder.collsim(&format!("{line} --system h100-cluster --format json")).json();
        numbers(&rows, &format!("{what}_high_us"))[0] / numbers(&rows, &format!("{what}_us"))[0]
    };
    let train = "train --ranks 16 --workload qwen15-1.8b-8k --parallel fsdp16";
    assert!((reach(train, "step") / reach("replay jobs.toml", "time") - 1.0).abs() < 1e-6);
    assert!(reach(&format!("{train} --set 'network.bandwidth=1 Gb/s'"), "step") > 1.05 * reach(train, "step"));
}

#[test]
fn a_network_that_no_row_shows_keeps_its_start() {
    let efficiency = |name: &str| crate::common::config(name).spec().levels[1].efficiency;
    assert_eq!(efficiency("systems/gb200-nvl72"), efficiency("nominal/gb200-nvl72"));
}

/// Another processor may round differently, which a fit makes larger.
fn is_alike(one: &str, other: &str) -> bool {
    let words = |text: &str| Vec::from_iter(text.split([' ', '\n', ',', '"', '[', ']']).map(String::from));
    let is_near = |one: &str, other: &str| match (one.parse::<f64>(), other.parse::<f64>()) {
        (Ok(a), Ok(b)) => (a - b).abs() <= 0.01 * a.abs() + f64::from(!one.contains('.')),
        _ => false,
    };
    let (one, other) = (words(one), words(other));
    one.len() == other.len() && one.iter().zip(&other).all(|(a, b)| a == b || is_near(a, b))
}

#[test]
#[ignore = "it takes minutes, so only .ci/run asks for it"]
fn every_bundled_system_and_rate_is_what_its_command_writes() {
    let folder = Folder::new();
    let mut script = std::process::Command::new(root().join("validation/calibrate.sh"));
    let output = script.env("COLLSIM", env!("CARGO_BIN_EXE_collsim")).env("OUT", folder.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    for kind in ["systems", "training", "fused"] {
        for bundled in std::fs::read_dir(root().join("configs").join(kind)).unwrap().map(Result::unwrap) {
            let name = format!("{kind}/{}", bundled.file_name().display());
            let text = std::fs::read_to_string(bundled.path()).unwrap();
            // A system that only changes another's keys has no fit of its own.
            let is_derived = text.contains("\nbase = ") && !text.contains("[calibration");
            assert!(is_derived || is_alike(&text, &folder.read(&name)), "{name}");
        }
    }
}
