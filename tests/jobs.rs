//! Jobs side by side, against closed forms.

use serde_json::Value;

use crate::common::{Folder, Output, level};

/// On two leaves of four ranks, each with one uplink of 1 GB/s.
fn replay(jobs: &str, more: &str) -> Output {
    let levels = level("leaf", "switch", &[4], "1000 GB/s", "0 ns") + &level("spine", "switch", &[2], "1 GB/s", "0 ns");
    let folder = Folder::new();
    folder.write("system.toml", format!("algorithm = 'direct'\n{levels}ports = 1\n")).write("jobs.toml", jobs);
    folder.write("t.goal", "num_ranks 2\nrank 0 {\nsend 1000000000b to 1\n}\nrank 1 {\nrecv 1000000000b from 0\n}");
    folder.collsim(&format!("replay --system system.toml jobs.toml --format json {more}"))
}

fn exchange(ranks: &str, size: &str, more: &str) -> String {
    format!("[[job]]\nranks = {ranks}\ncollective = 'send_recv'\nsize = '{size}'\n{more}\n")
}

/// Of each job, together and alone.
fn seconds(rows: &Value) -> Vec<[f64; 2]> {
    let rounded = |time: &Value| (time.as_f64().unwrap() / 1e3).round() / 1e3;
    rows.as_array().unwrap().iter().map(|row| [rounded(&row["time_us"]), rounded(&row["alone_us"])]).collect()
}

#[test]
fn two_jobs_share_an_uplink() {
    for (second, expected) in [
        (exchange("[1, 5]", "1 GB", ""), [[2.0, 1.0], [2.0, 1.0]]),
        (exchange("[1, 5]", "3 GB", ""), [[2.0, 1.0], [4.0, 3.0]]),
        (exchange("'1, 5'", "1 GB", "start = '0.5 s'"), [[1.5, 1.0], [1.5, 1.0]]),
        (exchange("[1, 5]", "1 GB", "start = '2 s'"), [[1.0, 1.0], [1.0, 1.0]]),
        (exchange("[1, 5]", "1 GB", "repeat = 3"), [[2.0, 1.0], [4.0, 3.0]]),
        ("[[job]]\nranks = [6, 2]\ntrace = 't.goal'".into(), [[2.0, 1.0], [2.0, 1.0]]),
    ] {
        let rows = replay(&(exchange("[0, 4]", "1 GB", "name = 'a'") + &second), "").json();
        assert_eq!(seconds(&rows), expected, "{second}");
        let meeting = &rows[1]["meetings"][0];
        assert!(meeting["link"].as_str().unwrap().contains("spine") && meeting["with"][0] == "a", "{meeting}");
    }
}

#[test]
fn jobs_that_share_no_link_take_their_time_alone() {
    let training = "[[job]]\nranks = '16-31'\nworkload = 'qwen15-1.8b-8k'\nparallel = 'dp8-tp2'\n";
    let jobs = format!("[[job]]\nranks = '0-15'\ncollective = 'all_reduce'\nsize = '1 GiB'\n{training}");
    let folder = Folder::new();
    let json = |line: &str| {
        folder.write("jobs.toml", &jobs).collsim(&format!("{line} --system h100-cluster --format json")).json()
    };
    let rows = json("replay jobs.toml");
    let alone = [
        &json("run --nodes 2 --size 1GiB")[0]["time_us"],
        &json("train --nodes 2 --workload qwen15-1.8b-8k --parallel dp8-tp2")[0]["step_us"],
    ];
    for (row, alone) in rows.as_array().unwrap().iter().zip(alone) {
        assert!(row["time_us"] == row["alone_us"] && row["shared_links"] == 0, "{row}");
        assert!((row["time_us"].as_f64().unwrap() / alone.as_f64().unwrap() - 1.0).abs() < 0.01, "{row} {alone}");
    }
}

#[test]
fn a_time_alone_is_the_mean_of_the_same_seeds() {
    let folder = Folder::new();
    folder.write("jobs.toml", "[[job]]\nranks = '56-71'\ncollective = 'all_to_all'\nsize = '8 MiB'");
    let hashed = "--system fat-tree --set spine.ports=4 --set spine.routing=ecmp --seeds 6";
    let row = &folder.collsim(&format!("replay jobs.toml {hashed} --format json")).json()[0];
    assert!(row["time_us"] == row["alone_us"] && row["time_p5_us"] != row["time_p95_us"], "{row}");
}

#[test]
fn a_wrong_job_is_pointed_at() {
    for (jobs, words) in [
        (exchange("[0, 0]", "1 GB", ""), ["jobs.toml:2", "twice"]),
        (exchange("'4-1'", "1 GB", ""), ["jobs.toml:2", "`4-1`"]),
        (exchange("[0, 1]", "1 GB", "trace = 't.goal'"), ["jobs.toml", "one thing"]),
        (exchange("[0, 1]", "1 GB", "name = 'a'").repeat(2), ["jobs.toml:10", "two jobs"]),
        ("[[job]]\nranks = '0-2'\ntrace = 't.goal'".into(), ["jobs.toml:3", "2 ranks"]),
    ] {
        replay(&jobs, "").refused_with(&words);
    }
}

#[test]
fn one_call_has_the_same_time_and_interval_through_every_door() {
    let folder = Folder::new();
    folder.write("jobs.toml", "[[job]]\nranks = '0-31'\ncollective = 'all_reduce'\nsize = '1MiB'");
    folder.write("study.toml", "system = 'h100-cluster'\nranks = 32\nsize = '1MiB'");
    let typed = collsim::System::load("h100-cluster").and_then(|it| it.with_nodes(4)).unwrap();
    let typed = typed.simulate(&collsim::Request::new(collsim::Bytes::mib(1))).unwrap();
    let (low, high) = typed.interval.unwrap().into_inner();
    for line in [
        "run --system h100-cluster --ranks 32 --size 1MiB",
        "replay --system h100-cluster jobs.toml",
        "sweep study.toml",
    ] {
        let rows = folder.collsim(&format!("{line} --format json")).json();
        let found = ["time_low_us", "time_us", "time_high_us"].map(|key| rows[0][key].as_f64());
        assert_eq!(found, [low, typed.time, high].map(|time| Some(time.us())), "{line}");
    }
}

#[test]
fn a_late_rank_is_the_one_that_is_waited_for_and_a_start_changes_nothing() {
    let (folder, job) =
        (Folder::new(), "[[job]]\nname = 'j'\nranks = '0-15'\ncollective = 'all_reduce'\nsize = '16MiB'\n");
    let replay = |more: &str, options: &str| {
        let line = "replay j.toml --system h100-cluster --set 'fault=[{rank=3, delay=\"500 us\"}]' --format json";
        folder.write("j.toml", format!("{job}{more}")).collsim(&format!("{line} {options}")).json()[0].clone()
    };
    for (more, calls) in [("", 1.0), ("repeat = 3", 3.0)] {
        let row = replay(more, "--explain");
        // Every rank loses the delay, and all but the late one, a sixteenth of them, have another to blame for it.
        let waiting = row["waiting_for_rank_us"].as_f64().unwrap();
        assert!((waiting / (calls * 500.0) - 1.0).abs() < 0.05, "{row}");
        let blamed = 100.0 * (1.0 - calls * 500.0 / 16.0 / waiting);
        assert!(row["late_rank"] == 3 && (row["late_rank_pct"].as_f64().unwrap() - blamed).abs() < 1e-9, "{row}");
    }
    assert_eq!(replay("start = '1 ms'", ""), replay("", ""));
}
