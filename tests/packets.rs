//! Runs packet by packet: against htsim's times, closed forms and flows, and by what each transport promises.

use collsim_base::Collective::{self, AllGather, AllReduce, AllToAll, SendRecv};
use collsim_base::Fidelity;
use collsim_machine::System;
use collsim_sim::{Options, Outcome, Record, lower_bound, simulate};
use proptest::prelude::*;
use rayon::prelude::*;
use serde_json::Value;

use crate::common::packet_cases::{PacketCase, packet_cases};
use crate::common::{Folder, collsim, config, level, request, run, seeded, system, with};

const MIB: u64 = 1 << 20;
const HEADERS: f64 = 4160.0 / 4096.0;

fn packets(system: &System, algorithm: &str, collective: Collective, size: u64) -> Outcome {
    let options = Options { fidelity: Fidelity::Packets, record: Record::CriticalPath, ..Options::default() };
    simulate(system, &request(system, algorithm, collective, size), &options).unwrap()
}

fn fat_tree(uplinks: u32, routing: &str) -> String {
    let tier = |name, members| level(name, "switch", &[members], "400 Gb/s", "1 us");
    format!("{}{}ports = {uplinks}\nuplinks = true\nrouting = '{routing}'\n", tier("leaf", 4), tier("spine", 3))
}

/// So many senders to host 0, which is on a leaf of its own.
fn incast(senders: u32, size: u64, keys: &str) -> Value {
    let receives = String::from_iter((4..4 + senders).map(|from| format!("recv {size}b from {from}\n")));
    let sends = String::from_iter((4..4 + senders).map(|from| format!("rank {from} {{\nsend {size}b to 0\n}}\n")));
    let folder = Folder::new();
    folder.write("incast.goal", format!("num_ranks 12\nrank 0 {{\n{receives}}}\n{sends}"));
    folder.write("net.toml", format!("{}[packets]\n{keys}", fat_tree(4, "ecmp")));
    folder.collsim("replay --system net.toml incast.goal --fidelity packets --explain --format json").json()[0].clone()
}

fn error_pct(case: &PacketCase, more: &str) -> f64 {
    let line = format!("{} {more} --seeds {}", case.replay(), case.text("seeds"));
    case.error_pct(&collsim(&line.replace('"', "\\\"")).json())
}

#[test]
fn the_smaller_cases_take_as_long_as_in_htsim() {
    let mut cases = packet_cases().unwrap();
    cases.retain(|case| case.number("packets") * case.number("seeds") < 700_000.0);
    let errors =
        Vec::from_par_iter(cases.par_iter().map(|it| error_pct(it, &format!("{} --fidelity packets", it.keys()))));
    for (case, error) in cases.iter().zip(&errors) {
        assert!(error.abs() <= case.allowance_pct(), "{}: {error}%", case.text("id"));
    }
    assert!(cases.len() > 40 && errors.iter().map(|it| it.abs()).sum::<f64>() < 1.5 * cases.len() as f64, "{errors:?}");
}

#[test]
fn with_a_section_for_packets_flows_spray_as_a_balancer_does() {
    for id in ["perm32-8M-t1-oblivious-slow25", "perm64-4M-t1-oblivious"] {
        let case = packet_cases().unwrap().into_iter().find(|case| case.text("id") == id).unwrap();
        let [plain, told] =
            [String::new(), case.keys()].map(|keys| error_pct(&case, &format!("{keys} --fidelity exact")));
        assert!(told.abs() < plain.abs() / 2.0, "{id}: {told}% and {plain}%");
    }
}

#[test]
fn a_packet_is_stored_at_each_hop_and_a_large_message_takes_its_headers_longer_than_a_flow() {
    let line = system(&level("line", "mesh", &[2], "50 GB/s", "1 us"));
    assert_eq!(packets(&line, "direct", SendRecv, 4096).time.ps(), 1_000_000 + 83_200);
    for text in [level("net", "ring", &[5], "200 GB/s", "5 ns"), level("net", "switch", &[2], "10 GB/s", "3 us")] {
        for keys in ["", "[packets]\nwhen_full = 'drop'", "[packets]\nwhen_full = 'pause'"] {
            let system = system(&format!("{text}{keys}"));
            let times = [packets, run].map(|how| how(&system, "direct", SendRecv, 16 * MIB).time.us());
            // Each link also carries the acknowledgements of the other direction.
            assert!((0.999..1.02).contains(&(times[0] / times[1] / HEADERS)), "{times:?} on {text}{keys}");
        }
    }
}

#[test]
fn an_efficiency_is_not_paid_twice() {
    let derated = system(&(level("net", "ring", &[4], "50 GB/s", "1 us") + "efficiency = 0.9"));
    let gpus = config("systems/h100-cluster").with_nodes(2).unwrap();
    for (system, algorithm, collective) in [(&derated, "direct", SendRecv), (&gpus, "nccl-ring", AllReduce)] {
        let [ours, flows] = [packets, run].map(|how| how(system, algorithm, collective, 64 * MIB).time.us());
        assert!((ours / flows - 1.0).abs() < if system.has_gpus() { 0.05 } else { 0.005 }, "{ours} and {flows}");
    }
}

#[test]
fn dcqcn_gives_fair_shares_with_short_queues_and_few_pauses() {
    let [alone, paced] =
        ["none", "dcqcn"].map(|it| incast(4, 64 * MIB, &format!("when_full = 'pause'\ncontrol = '{it}'")));
    let number = |row: &Value, path: &str| row.pointer(path).and_then(Value::as_f64).unwrap();
    assert!(number(&paced, "/time_us") < 1.2 * number(&alone, "/time_us"), "{paced}");
    assert!(number(&paced, "/queues/message_times/median_us") > 0.8 * number(&paced, "/time_us"), "{paced}");
    assert!(number(&paced, "/queues/pauses") < 0.05 * number(&alone, "/queues/pauses"), "{paced}");
    let mean_queue = |row| number(row, "/queues/ports/0/mean_queue_bytes");
    assert!(mean_queue(&paced) < mean_queue(&alone) / 3.0, "{paced} {alone}");
}

#[test]
fn a_deeper_queue_trims_less_and_a_drop_costs_more_than_a_trim() {
    let resent = |queue: &str| incast(8, MIB, &format!("queue = '{queue}'"))["resent_pct"].as_f64().unwrap();
    assert!(resent("64 KiB") > resent("1 MiB") && resent("16 MiB") == 0.0);
    let [trimmed, dropped] =
        ["trim", "drop"].map(|it| incast(8, MIB / 8, &format!("queue = '400 KiB'\nwhen_full = '{it}'")));
    assert!(dropped["time_us"].as_f64() > trimmed["time_us"].as_f64() && dropped["queues"]["drops"].as_u64() > Some(0));
}

fn fabrics() -> impl Strategy<Value = String> {
    let grid = |topology, shape: &[u32], more: &str| level("net", topology, shape, "50 GB/s", "200 ns") + more;
    prop::sample::select(vec![
        grid("ring", &[7], ""),
        grid("torus", &[4, 3], "routing = 'spray'\n"),
        grid("mesh", &[3, 3], "[[fault]]\nlink = [3, 4]\ndown = true\n"),
        grid("full", &[5], ""),
        grid("dragonfly", &[2, 2, 3], "global_links = 1\nrouting = 'valiant'\n"),
        grid("switch", &[6], "shared_bandwidth = '100 GB/s'\n"),
        level("die", "mesh", &[2, 2], "500 GB/s", "5 ns") + &grid("ring", &[3], "ports = 1\n"),
        fat_tree(1, "fixed"),
        fat_tree(2, "ecmp"),
        fat_tree(3, "adaptive") + "[[fault]]\nlevel = 'spine'\nmember = 0\nport = 0\nbandwidth_factor = 0.2\n",
    ])
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_byte_arrives_once_and_no_sooner_than_it_can(
        fabric in fabrics(),
        when_full in prop::sample::select(&["trim", "drop", "pause"][..]),
        control in prop::sample::select(&["nscc", "dcqcn", "none"][..]),
        balancer in prop::sample::select(&["", "single", "oblivious", "bitmap", "reps", "mixed"][..]),
        tightness in prop::sample::select(&["", "queue = '9 kB'\npause = ['2 kB', '1 B']\nentropies = 3"][..]),
        (algorithm, collective) in prop::sample::select(&[("direct", AllToAll), ("ring", AllReduce), ("direct", AllGather)][..]),
        block in prop::sample::select(&[1, 4096, 10_000, 100_000u64][..]),
        seed in 0..9u64,
    ) {
        let balancer = if balancer.is_empty() { String::new() } else { format!("balancer = '{balancer}'") };
        let text = format!("{fabric}[packets]\nwhen_full = '{when_full}'\ncontrol = '{control}'\n{balancer}\n{tightness}");
        let system = system(&text).with_seed(seed);
        let ranks = u64::from(system.fabric().ranks());
        let (size, messages) = (ranks * block, ranks * (ranks - 1) * if collective == AllReduce { 2 } else { 1 });
        let outcome = packets(&system, algorithm, collective, size);
        let queues = outcome.queues.unwrap();
        prop_assert_eq!(queues.message_times.messages * block, outcome.bytes_sent.0);
        prop_assert_eq!(queues.message_times.messages, messages);
        prop_assert_eq!(queues.totals.packets, queues.message_times.messages * block.div_ceil(4096));
        prop_assert!(when_full != "pause" || (queues.totals.resent_pct, queues.signals.trims + queues.signals.drops) == (0.0, 0));
        prop_assert!(outcome.time >= lower_bound(&system, &request(&system, algorithm, collective, size)).unwrap());
        prop_assert_eq!(outcome.shares.iter().map(|share| share.time).sum::<collsim_base::Time>(), outcome.time);
    }
}

#[test]
fn a_seed_gives_one_result_on_any_number_of_threads() {
    let folder = Folder::new();
    folder.write("net.toml", fat_tree(2, "spray"));
    let line = "run --system net.toml --collective all_to_all --size 4MiB --fidelity packets --seeds 4 --format json";
    let [one, many] =
        ["1", "4"].map(|count| folder.command(line).env("RAYON_NUM_THREADS", count).output().unwrap().stdout);
    let row = &serde_json::from_slice::<Value>(&one).unwrap()[0];
    assert!(one == many && row["time_p5_us"].as_f64() < row["time_p95_us"].as_f64(), "{row}");
}

#[test]
fn queues_are_shown_in_words_plots_traces_and_studies() {
    let folder = Folder::new();
    folder.write("net.toml", fat_tree(1, "spray"));
    let call = "run --system net.toml --collective all_to_all --size 4MiB";
    let text = folder.collsim(&format!("{call} --fidelity packets --explain --plot q.svg --trace q.json")).out;
    assert!(text.contains("The worst queue is at the link spine: leaf") && text.contains("resent_pct"), "{text}");
    assert!(
        folder.read("q.svg").contains("Their trims so far") && folder.read("q.json").contains("bytes in the queue")
    );
    assert!(folder.collsim(call).err.contains("queues would form"));
    assert!(!folder.collsim(&format!("{call} --set spine.ports=4")).err.contains("queues"));

    let study = "system = 'net.toml'\ncollective = 'all_to_all'\nsize = '2MiB'\nfidelity = 'packets'\n\
        set.packets.when_full = ['trim', 'pause']";
    folder.write("study.toml", study).collsim("sweep study.toml --out out");
    assert!(folder.read("out/results.csv").contains("deepest_queue_bytes"));
    assert!(folder.read("out/report.html").contains("Queue at the worst ports"));
}

#[test]
fn a_training_step_runs_as_packets_between_nodes() {
    let line = "train --system h100-cluster --nodes 2 --workload qwen15-1.8b-8k --global-batch 16 --parallel dp16 --summary \
        --set packets.payload=32KiB --format json --fidelity";
    let [ours, flows] = ["packets", "exact"].map(|it| collsim(&format!("{line} {it}")).json()[0].clone());
    let ratio = ours["step_us"].as_f64().unwrap() / flows["step_us"].as_f64().unwrap();
    assert!((0.97..1.05).contains(&ratio) && ours["packets"].as_u64() > Some(0), "{ours} {flows}");
}

#[test]
fn what_is_too_large_or_wrong_is_refused() {
    collsim("run --system h100-cluster --nodes 64 --size 256GiB --fidelity packets").refused_with(&["packets.payload"]);
    for (key, value) in
        [("payload", "0B"), ("queue", "1kB"), ("mark", "['2MB','1MB']"), ("pause", "['1MB','0B']"), ("entropies", "0")]
    {
        collsim(&format!("show --system sip6 --set \"packets.{key}={value}\"")).refused_with(&[key]);
    }
    let endless = with(&system(&level("net", "ring", &[3], "1 B/s", "1 us")), &["packets.payload=1MiB"]);
    let options = Options { fidelity: Fidelity::Packets, ..Options::default() };
    assert!(simulate(&endless, &request(&endless, "direct", SendRecv, 64 * MIB), &options).is_err());
}
