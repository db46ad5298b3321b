//! What-ifs under NCCL point the right way.

use collsim_base::Collective::{self, AllGather, AllReduce, AllToAll, Broadcast, ReduceScatter, SendRecv};
use collsim_base::{Bytes, Protocol};
use collsim_machine::System;
use collsim_sim::{Options, Placement, Record, Request, communicator, simulate};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::common::{config, level, request, run, system, with};

fn placed(system: &System, algorithm: &str, collective: Collective, size: Bytes, placement: Placement) -> f64 {
    let request = Request { placement, ..request(system, algorithm, collective, size.0) };
    simulate(system, &request, &Options::default()).unwrap().time.us()
}

/// 4 leaves of 4 nodes, each with 32 links down.
fn fat_tree(uplinks: u32) -> System {
    let spine = format!(
        "level.2={{ name = 'spine', topology = 'switch', shape = [4], ports = {uplinks}, bandwidth = '400 Gb/s' }}"
    );
    with(&config("systems/h100-cluster").with_nodes(4).unwrap(), &[&spine])
}

#[test]
fn shuffled_nodes_pay_for_a_tapered_spine() {
    let nodes = [9, 2, 12, 7, 0, 14, 5, 11, 3, 8, 13, 6, 1, 15, 10, 4];
    let shuffled = Placement::Listed(nodes.iter().flat_map(|node| 8 * node..8 * node + 8).collect());
    let time = |uplinks, placement| placed(&fat_tree(uplinks), "nccl-ring", AllGather, Bytes::gib(4), placement);
    let packed = time(8, Placement::Packed);
    assert!(time(8, shuffled.clone()) > 2.0 * packed && time(8, Placement::Scattered) > 2.0 * packed);
    assert!(time(32, shuffled.clone()) < 0.6 * time(8, shuffled) && time(32, Placement::Packed) > 0.95 * packed);
}

#[test]
fn only_sends_care_how_ranks_are_dealt_to_the_nodes_of_one_switch() {
    let system = config("systems/h100-cluster").with_nodes(4).unwrap();
    let times = |collective| {
        [Placement::Packed, Placement::Scattered].map(|it| placed(&system, "nccl", collective, Bytes::mib(64), it))
    };
    for collective in [AllReduce, AllGather, Broadcast, AllToAll] {
        let [packed, scattered] = times(collective);
        assert_eq!(packed, scattered, "{collective}");
    }
    let one_nic = with(&system, &["network.ports=1"]);
    let [packed, scattered] =
        [Placement::Packed, Placement::Scattered].map(|it| placed(&one_nic, "nccl", SendRecv, Bytes::mib(64), it));
    assert!(scattered > 2.0 * packed, "{packed}, {scattered}");
}

#[test]
fn a_message_puts_only_its_own_bytes_on_the_links() {
    let system = with(&config("systems/abci-v100"), &["network.bandwidth=1600 Gb/s", "nccl.ll.network_gap=5 us"]);
    let options = Options { record: Record::CriticalPath, ..Options::default() };
    let loads = simulate(&system, &request(&system, "nccl-tree", AllReduce, 4), &options).unwrap().loads;
    assert!(!loads.is_empty() && loads.iter().all(|(_, bytes)| bytes.0 <= 3 * 8), "{loads:?}");
}

#[test]
fn a_second_node_never_makes_a_large_all_reduce_faster() {
    for name in ["h100-cluster", "h100x8", "b200-cluster", "gb200-nvl72", "sophia-a100"] {
        let system = config(&format!("systems/{name}"));
        let [one, two] = [1, 2].map(|nodes| run(&system.with_nodes(nodes).unwrap(), "nccl", AllReduce, 16 << 30).time);
        assert!(one < two, "{name}: {one}, {two}");
    }
}

#[test]
fn a_bridge_holds_back_only_what_crosses_it() {
    let node = level("node", "switch", &[8], "30 GB/s", "0 s") + "bridges = [{ members = 4, bandwidth = '5 GB/s' }]";
    let seconds =
        |ranks| run(&system(&node).for_job(ranks, 1).unwrap(), "direct", AllToAll, 8_000_000_000).time.seconds();
    // 4 ranks send three quarters of 8 GB each. Of 8, each half sends 4 x 4 GB to the other.
    assert!((seconds(4) - 6.0 / 30.0).abs() < 1e-6 && (seconds(8) - 16.0 / 5.0).abs() < 1e-6);
}

/// NCCL answers some faster links with other channels, and those may be worse. Nothing else may slow a run.
#[test]
fn a_faster_link_slows_a_fixed_algorithm_and_protocol_only_through_its_channels() {
    let machines = select(vec![
        ("v100", "full", 4, 50.0, 12.5),
        ("a100", "switch", 8, 300.0, 25.0),
        ("a100", "full", 4, 100.0, 25.0),
        ("h100", "switch", 8, 450.0, 50.0),
        ("b200", "switch", 8, 900.0, 50.0),
        ("mi300x", "full", 8, 64.0, 50.0),
        ("pcie", "switch", 2, 31.5, 12.5),
    ]);
    let calls = select(vec![
        ("nccl-ring", AllReduce),
        ("nccl-ring", AllGather),
        ("nccl-ring", ReduceScatter),
        ("nccl-ring", Broadcast),
        ("nccl-tree", AllReduce),
        ("nccl-tree", AllReduce),
        ("nccl-nvls", AllReduce),
        ("nccl-nvls-tree", AllReduce),
        ("nccl-collnet-chain", AllReduce),
        ("nccl-collnet-direct", AllReduce),
        ("nccl", AllToAll),
        ("nccl", SendRecv),
    ]);
    let speedups =
        (select(vec!["node", "network"]), select(vec![1.1, 1.5, 2.0, 4.0, 16.0]), select(vec![0.25, 0.5, 1.0, 1.0]));
    let case = (machines, 1..7u32, select(vec![1, 2, 8]), calls, select(Protocol::ALL), 2..29u32, speedups);

    let (mut runner, mut ran, mut worse_channels) = (TestRunner::deterministic(), 0, 0);
    for _ in 0..3000 {
        let case = case.new_tree(&mut runner).unwrap().current();
        let (
            (gpu, wiring, gpus, link, nic),
            nodes,
            ports,
            (algorithm, collective),
            protocol,
            power,
            (faster, factor, from),
        ) = case;
        let time = |factor: f64| {
            let rate =
                |name: &str, usual: f64| format!("{} GB/s", usual * if name == faster { from * factor } else { 1.0 });
            let levels = level("node", wiring, &[gpus], &rate("node", link), "100 ns")
                + &level("network", "switch", &[nodes], &rate("network", nic), "500 ns");
            let system = system(&format!("{levels}ports = {}\nreduces = true\n[nccl]\ngpu = '{gpu}'", gpus.min(ports)));
            let has_protocols = ["nccl-ring", "nccl-tree"].contains(&algorithm);
            let protocol = Some(if has_protocols { protocol } else { Protocol::Simple });
            let request = Request { protocol, ..request(&system, algorithm, collective, 1 << power) };
            let ring = communicator(&system, None).unwrap().graphs.ring;
            simulate(&system, &request, &Options::default()).ok().map(|run| (run.time.us(), (run.channels, ring.paths)))
        };
        let Some((before, after)) = time(1.0).zip(time(factor)) else { continue };
        let is_slower = after.0 > 1.03 * before.0;
        assert!(!is_slower || before.1 != after.1, "{case:?}: {before:?}, {after:?}");
        assert!(after.0 < 2.0 * before.0, "{case:?}: {before:?}, {after:?}");
        (ran, worse_channels) = (ran + 1, worse_channels + u32::from(is_slower));
    }
    assert!(ran > 2000 && worse_channels <= ran / 200, "{worse_channels} of {ran}");
}

#[test]
fn on_gpus_every_schedule_pays_for_kernels_and_the_network() {
    let cluster = config("systems/h100-cluster").with_nodes(4).unwrap();
    let time = |algorithm, collective, size| crate::common::run(&cluster, algorithm, collective, size).time.us();
    // Two crossings of the network, each through proxies that take at least 6 us.
    assert!(time("direct", AllReduce, 16 << 10) > 12.0 + 0.5 * time("nccl", AllReduce, 16 << 10));
    for size in [1 << 10, 1 << 20, 1 << 28] {
        for (rivals, collective) in [(["direct", "nccl"], AllToAll), (["ring", "nccl"], AllReduce)] {
            let [own, nccls] = rivals.map(|algorithm| time(algorithm, collective, size));
            assert!(own > 0.5 * nccls, "{rivals:?} at {size}: {own} against {nccls}");
        }
    }
}

#[test]
fn a_systems_algorithm_yields_where_it_has_no_form() {
    for (collective, algorithm) in [("all_reduce", "lrab"), ("all_gather", "ring"), ("all_to_all", "direct")] {
        let row =
            crate::common::collsim(&format!("run --system sip6 --size 1KiB --collective {collective} --format json"));
        assert_eq!(row.json()[0]["algorithm"], algorithm);
    }
}

#[test]
fn pxn_speeds_up_a_small_all_to_all_by_joining_messages() {
    let time = |disabled: u8| {
        let line = "run --system h100-cluster --nodes 16 --collective all_to_all --size 64KiB --format json";
        crate::common::collsim(&format!("{line} --set NCCL_PXN_DISABLE={disabled}")).json()[0]["time_us"]
            .as_f64()
            .unwrap()
    };
    assert!(time(0) <= 0.95 * time(1));
}

#[test]
fn a_send_between_nodes_stops_slowing_as_the_job_grows() {
    let rate = |nodes: u32| {
        let line =
            format!("run --system h100-cluster --nodes {nodes} --collective send_recv --size 1GiB --format json");
        crate::common::collsim(&line).json()[0]["busbw_gb_s"].as_f64().unwrap()
    };
    assert!(rate(256) > 0.8 * rate(32), "{} and {}", rate(32), rate(256));
}

#[test]
fn switches_that_sum_serve_all_gather_and_reduce_scatter() {
    for collective in ["all_gather", "reduce_scatter"] {
        let call = format!("--system h100-cluster --nodes 3 --collective {collective} --algorithm nccl-nvls");
        assert_eq!(crate::common::collsim(&format!("verify {call} --set network.reduces=true")).status, 0);
        crate::common::collsim(&format!("run {call} --size 1MiB")).refused_with(&["reduces = true"]);
    }
}
