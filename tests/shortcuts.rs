//! Folding and fast-forward change no result.

use collsim_base::{Collective, Method, Protocol, Time};
use collsim_sim::{Options, Record, Request, simulate};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::common::{level, request, system};

const CASES: u32 = 400;
/// Only for NCCL's algorithms, so that the others run bare on these systems, and in kernels on the random fabrics.
const ON_GPUS: &str = "[nccl]\ngpu = 'h100'\n";

fn random_level(name: &'static str) -> impl Strategy<Value = String> {
    let topologies = select(vec!["switch", "switch", "full", "ring", "mesh", "torus"]);
    (topologies, 1..5u32, 1..3u32, 5..400u32, 0..2000u32).prop_map(move |(topology, w, h, rate, ns)| {
        level(name, topology, &[w, h], &format!("{rate} GB/s"), &format!("{ns} ns"))
    })
}

fn random_system() -> impl Strategy<Value = String> {
    let faults = select(vec![
        "",
        "",
        "",
        "[[fault]]\nrank = 0\nbandwidth_factor = 0.37",
        "[[fault]]\nrank = 0\ndelay = '40 us'",
        "[[fault]]\nlevel = 'network'\nmember = 0\nport = 0\nbandwidth_factor = 0.5",
        "[[fault]]\nlevel = 'network'\nmember = 0\nport = 0\ndown = true",
    ]);
    let ports = select(vec!["", "ports = 1\n", "ports = 2\n"]);
    (random_level("node"), random_level("network"), ports, faults).prop_map(|(node, network, ports, fault)| {
        format!("[device]\nreduce_bandwidth = '300 GB/s'\n{ON_GPUS}{node}{network}{ports}{fault}")
    })
}

#[test]
fn shortcuts_fire_often_and_change_nothing() {
    let (folded, jumped) = compare_on(random_system(), 18..31);
    assert!(folded > 1.0 / 4.0 && jumped > 1.0 / 8.0, "{folded} folded, {jumped} jumped");
}

#[test]
fn so_they_do_on_uplinks_and_graphs_under_every_routing() {
    let (folded, jumped) = compare_on(crate::common::fabrics::random_fabric(), 18..28);
    assert!(folded > 1.0 / 4.0 && jumped > 1.0 / 20.0, "{folded} folded, {jumped} jumped");
}

/// At sizes of two to such `powers`. Gives the shares of the cases that were folded and fast-forwarded.
fn compare_on(systems: impl Strategy<Value = String>, powers: std::ops::Range<u32>) -> (f64, f64) {
    let calls = select(vec![
        ("ring", Collective::AllReduce),
        ("ring", Collective::AllGather),
        ("tree", Collective::AllReduce),
        ("lrab", Collective::AllReduce),
        ("direct", Collective::AllToAll),
        ("hierarchical", Collective::AllReduce),
        ("nccl-ring", Collective::AllReduce),
        ("nccl-ring", Collective::ReduceScatter),
        ("nccl-ring", Collective::Broadcast),
        ("nccl-tree", Collective::AllReduce),
        ("nccl-pat", Collective::AllGather),
        ("nccl", Collective::AllReduce),
        ("nccl", Collective::AllToAll),
    ]);
    let protocols = select(vec![None, None, Some(Protocol::Ll128), Some(Protocol::Simple)]);
    let sizes = (powers, any::<bool>(), 0..100_000u64)
        .prop_map(|(power, even, odd)| (1u64 << power) + if even { 0 } else { odd });
    let case = (systems, calls, protocols, sizes, any::<bool>());

    let (mut runner, mut ran, mut folded, mut jumped) = (TestRunner::deterministic(), 0, 0, 0);
    for _ in 0..CASES {
        let (text, (algorithm, collective), protocol, size, queued) = case.new_tree(&mut runner).unwrap().current();
        let system = system(&if algorithm.starts_with("nccl") { text.clone() } else { text.replace(ON_GPUS, "") });
        let request = Request {
            protocol: protocol.filter(|_| ["nccl-ring", "nccl-tree"].contains(&algorithm)),
            queued: queued.then_some(Method { iterations: 5, ..Method::default() }),
            ..request(&system, algorithm, collective, size)
        };
        let options = Options { record: Record::CriticalPath, ..Options::default() };
        let plain = simulate(&system, &request, &Options { shortcuts: false, ..options });
        let (quick, plain) = match (simulate(&system, &request, &options), plain) {
            (Ok(quick), Ok(plain)) => (quick, plain),
            (quick, plain) => {
                assert!(
                    quick.is_err()
                        && plain.is_err_and(|error| ["cut off", "equally many"]
                            .iter()
                            .any(|it| error.message().contains(it))),
                    "{text}\n{request:?}"
                );
                continue;
            }
        };
        assert_eq!(quick.time, plain.time, "{text}\n{request:?}");
        // Without a journal, the engine leaves events out.
        for shortcuts in [true, false] {
            let unrecorded = simulate(&system, &request, &Options { shortcuts, ..Options::default() }).unwrap();
            assert_eq!(unrecorded.time, plain.time, "{text}\n{request:?}");
        }
        for run in [&quick, &plain] {
            assert_eq!(run.shares.iter().map(|share| share.time).sum::<Time>(), run.time, "{text}\n{request:?}");
        }
        assert_eq!(
            (plain.effort.flows_simulated, plain.effort.lanes_simulated),
            (plain.effort.flows, plain.effort.lanes)
        );
        ran += 1;
        folded += u32::from(quick.effort.lanes_simulated < quick.effort.lanes);
        jumped += u32::from(quick.effort.fast_forwarded);
    }
    assert!(ran > CASES * 8 / 10, "{ran} ran");
    (f64::from(folded) / f64::from(ran), f64::from(jumped) / f64::from(ran))
}

#[test]
fn shortcuts_change_nothing_where_switches_sum() {
    let cluster = crate::common::with(
        &crate::common::config("systems/b200-cluster").with_nodes(5).unwrap(),
        &["network.reduces=true"],
    );
    for algorithm in ["nccl-nvls-tree", "nccl-collnet-chain", "nccl-collnet-direct"] {
        let request = request(&cluster, algorithm, Collective::AllReduce, 300 << 20);
        let [quick, plain] = [true, false]
            .map(|shortcuts| simulate(&cluster, &request, &Options { shortcuts, ..Options::default() }).unwrap());
        assert_eq!(quick.time, plain.time, "{algorithm}");
        assert!(quick.effort.flows_simulated < plain.effort.flows_simulated, "{algorithm}");
    }
}

#[test]
fn a_large_ring_comes_down_to_one_lane_and_a_few_steps() {
    let system = system(&level("net", "switch", &[50_000], "50 GB/s", "1 us"));
    let simulation = crate::common::run(&system, "ring", Collective::AllReduce, 50_000 * 50_000);
    assert_eq!(simulation.time, Time::from_ns(2 * 49_999 * 3000));
    assert!(
        simulation.effort.lanes_simulated == 1 && simulation.effort.flows_simulated < 1000,
        "{:?}",
        simulation.effort
    );
}
