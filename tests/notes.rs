//! What is said beside a result, and when.

use std::collections::BTreeSet;
use std::fs::File;

use crate::common::{Folder, collsim, number};

const TRAIN: &str = "train --system h100-cluster --nodes 1 --workload qwen15-1.8b-8k --parallel dp8";

#[test]
fn on_a_terminal_the_answer_comes_before_the_notes() {
    let folder = Folder::new();
    let both = File::create(folder.path("both")).unwrap();
    let mut run = folder.command("run --system abci-v100 --nodes 16 --size 8");
    assert!(run.stdout(both.try_clone().unwrap()).stderr(both).status().unwrap().success());
    let both = folder.read("both");
    assert!(both.starts_with("all_reduce of 8 B") && both.lines().last().unwrap().starts_with("note: "), "{both}");
}

#[test]
fn the_assumptions_are_one_line_unless_verbose() {
    let [brief, verbose] = ["", "--verbose"].map(|option| collsim(&format!("{TRAIN} --fidelity exact {option}")));
    assert!(brief.err.starts_with("note: assuming 80 GiB a device; ") && brief.err.lines().count() == 1, "{brief:?}");
    assert!(verbose.err.lines().count() == 3 && verbose.err.contains("--set training.memory="), "{verbose:?}");
    assert_eq!(brief.out, verbose.out);
}

#[test]
fn a_note_appears_once() {
    let folder = Folder::new();
    let job = |ranks: &str| format!("[[job]]\nranks = '{ranks}'\nworkload = 'qwen15-1.8b-8k'\nparallel = 'dp2'\n");
    let output = folder.write("jobs.toml", job("0-1") + &job("2-3")).collsim("replay --system h100x8 jobs.toml -v");
    let notes = Vec::from_iter(output.err.lines());
    assert!(output.err.contains("80 GiB") && BTreeSet::from_iter(&notes).len() == notes.len(), "{output:?}");
}

#[test]
fn a_command_without_times_does_not_warn_about_them() {
    assert!(collsim("run --system abci-v100 --nodes 2 --size 8").err.contains("unhealthy data"));
    assert_eq!(collsim("verify --system abci-v100 --nodes 2").err, "");
}

#[test]
fn a_setting_that_changes_nccls_plan_says_so() {
    let run = "run --system h100-cluster --nodes 4 --size 1MiB";
    let plan = |settings: &str| {
        let row = &collsim(&format!("{run} {settings} --format json")).json()[0];
        let [algorithm, protocol] = ["algorithm", "protocol"].map(|key| row[key].as_str().unwrap());
        format!("{algorithm} ({protocol}, {} channels)", row["channels"])
    };
    for settings in ["--env NCCL_ALGO=Ring", "--env NCCL_MAX_NCHANNELS=4", "--set network.bandwidth=25Gb/s"] {
        let notes = collsim(&format!("{run} {settings}")).err;
        assert!(notes.contains(&format!("1 MiB goes from {} to {}", plan(""), plan(settings))), "{settings}: {notes}");
    }
    for unchanged in ["", "--set host.call=1us", "--algorithm ring --set network.bandwidth=25Gb/s"] {
        assert!(!collsim(&format!("{run} {unchanged}")).err.contains("plan"), "{unchanged}");
    }
    assert!(collsim(&format!("{TRAIN} --env NCCL_PROTO=LL")).err.contains("change NCCL's plan"));
}

#[test]
fn a_sweep_says_where_more_nodes_change_the_plan() {
    let sweep =
        |keys: &str| Folder::new().write("s.toml", format!("system = 'h100-cluster'\n{keys}")).collsim("sweep s.toml");
    let output = sweep("nodes = [1, 4]\nsize = ['1MiB', '2MiB']");
    assert!(output.err.contains("between 1 node and 4 nodes, all_reduce of 1 MiB goes from nccl-ring"), "{output:?}");
    assert!(!sweep("nodes = 4\nsize = ['8', '64MiB']\nset.host.call = ['1 us', '2 us']").err.contains("plan"));
}

#[test]
fn replay_says_when_it_leaves_the_calibration() {
    let folder = Folder::new();
    let job = |ranks: &str| format!("[[job]]\nranks = '{ranks}'\ncollective = 'all_reduce'\nsize = '1MiB'\n");
    folder.write("within.toml", job("0-15")).write("beyond.toml", job("0-63"));
    folder.write("both.toml", job("0-15") + &job("16-79"));
    folder.write("manifest.txt", "command_01=mpirun -np 64 all_reduce_perf -b 1M -e 1M");
    for (file, is_beyond) in
        [("within.toml", false), ("beyond.toml", true), ("both.toml", true), ("manifest.txt", true)]
    {
        let output = folder.collsim(&format!("replay --system abci-v100 {file}"));
        assert!(output.status == 0 && output.err.contains("only 1 to 8 nodes") == is_beyond, "{file}: {output:?}");
    }
}

#[test]
fn a_torus_that_is_longer_than_any_measured_is_an_extrapolation() {
    let run = |nodes: u32| collsim(&format!("run --system fugaku-tofu --nodes {nodes} --size 1KiB --format json"));
    assert_eq!([8, 32, 61, 64].map(|nodes| run(nodes).json()[0]["extrapolated"].clone()), [false, false, true, false]);
    assert!(run(61).err.contains("61x1x1"));
}

#[test]
fn decode_gives_the_spread_over_seeds() {
    let decode = "decode --system fat-tree --workload deepseek-v3-4k --parallel dp16 --algorithm expert-direct --format json \
        --set network.shape=[1] --set spine.ports=8 --set spine.routing=ecmp";
    let times = [0, 1, 2].map(|seed| number(&collsim(&format!("{decode} --seed {seed}")).json()[0], "token_us"));
    let row = &collsim(&format!("{decode} --seeds 3")).json()[0];
    crate::common::assert_near(number(row, "token_us"), times.iter().sum::<f64>() / 3.0, 1e-6);
    assert!(number(row, "time_p5_us") < number(row, "time_p95_us"), "{row}");
}
