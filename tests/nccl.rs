//! NCCL's search and tuner against values computed from its sources (2.22.3 and 2.30.7), and its schedules against
//! the verifier.

use collsim_base::Collective::{AllGather, AllReduce, Broadcast};
use collsim_base::{Bytes, Collective, Method, NcclAlgorithm, Protocol};
use collsim_collectives::nccl::Wish;
use collsim_collectives::schedule::{Correctness, verify};
use collsim_machine::System;
use collsim_sim::{Options, Request, communicator, plan, simulate};

use crate::common::{config, level, request, run, system, with};

fn machine(node: (&str, u32, &str), network: (u32, &str), nccl: &str) -> System {
    let levels = level("node", node.0, &[node.1], node.2, "100 ns")
        + &level("network", "switch", &[network.0], network.1, "1 us");
    system(&format!("{levels}[nccl]\n{nccl}"))
}

/// 4 V100; 2 x 8 A100; 8 H100; 10 x 8 H100.
fn machines() -> [System; 4] {
    [
        machine(("full", 4, "50 GB/s"), (1, "100 Gb/s"), "gpu = 'v100'"),
        machine(("switch", 8, "300 GB/s"), (2, "200 Gb/s"), "gpu = 'a100'\ncpu = 'amd'"),
        machine(("switch", 8, "450 GB/s"), (1, "400 Gb/s"), "gpu = 'h100'"),
        machine(("switch", 8, "450 GB/s"), (10, "400 Gb/s"), "gpu = 'h100'"),
    ]
}

#[test]
fn the_search_finds_nccls_channels() {
    let found = machines().map(|system| {
        let graphs = communicator(&system, None).unwrap().graphs;
        let graphs_found = [Some(graphs.ring), Some(graphs.tree), graphs.nvls].into_iter().flatten();
        graphs_found.map(|it| format!("{}x{}/{} ", it.paths, it.intra, it.inter)).collect::<String>()
            + &graphs.channels.to_string()
    });
    assert_eq!(
        found,
        ["6x20/20 6x20/20 12", "8x24/24 8x30/24 16", "12x30/30 12x30/30 8x40/60 24", "8x48/48 8x48/48 8x40/48 16"]
    );
}

#[test]
fn the_tuner_gives_nccls_values() {
    use NcclAlgorithm::*;
    use Protocol::*;
    let [a, b, c, d] = machines();
    let check = |system: &System,
                 collective,
                 mib,
                 forced: bool,
                 (algorithm, protocol, time): (NcclAlgorithm, Protocol, f64)| {
        let wish =
            Wish { algorithm: forced.then_some(algorithm), protocol: forced.then_some(protocol), ..Wish::default() };
        let choice = communicator(system, None).unwrap().choose(collective, Bytes::mib(mib), wish).unwrap();
        assert_eq!((choice.algorithm, choice.protocol), (algorithm, protocol));
        assert!((choice.time().0 / time - 1.0).abs() < 1e-4, "{choice:?} against {time}");
    };
    // The choice of 2.22, its runner-up, and the choice of 2.30.
    for (system, collective, mib, [old, second, new]) in [
        (&a, AllReduce, 1, [(Ring, Ll128, 39.65), (Ring, Simple, 41.91), (Ring, Ll128, 39.65)]),
        (&b, AllReduce, 1, [(Tree, Ll128, 70.35), (Ring, Ll128, 94.29), (Tree, Ll128, 70.35)]),
        (&c, AllGather, 16, [(Ring, Ll128, 71.62), (Ring, Simple, 72.98), (Ring, Ll128, 71.62)]),
        (&c, AllReduce, 64, [(Nvls, Simple, 276.66), (Ring, Simple, 382.22), (Nvls, Simple, 271.72)]),
        (&d, AllReduce, 1024, [(Ring, Simple, 6583.14), (NvlsTree, Simple, 6819.89), (NvlsTree, Simple, 5976.33)]),
    ] {
        check(system, collective, mib, false, old);
        check(system, collective, mib, true, second);
        check(&with(system, &["nccl.version=2.30.7"]), collective, mib, false, new);
    }
}

#[test]
fn small_messages_use_fewer_channels() {
    let [_, _, c, _] = machines();
    let ll = with(&c, &["NCCL_PROTO=LL", "NCCL_ALGO=Ring"]);
    assert_eq!([1 << 10, 1 << 20].map(|size| run(&ll, "nccl", AllReduce, size).channels), [Some(1), Some(24)]);
    let limited = |settings: &[&str]| run(&with(&ll, settings), "nccl", AllReduce, 1 << 24).channels;
    assert_eq!(limited(&["NCCL_MAX_NCHANNELS=4"]), Some(4));
    assert_eq!(limited(&["NCCL_MAX_NCHANNELS=4", "NCCL_MIN_NCHANNELS=6"]), Some(6));
}

#[test]
fn the_environment_steers_the_tuner_as_each_version_does() {
    let [_, b, ..] = machines();
    let ran = |settings: &[&str], collective: Collective| {
        let system = with(&b, settings);
        simulate(&system, &request(&system, "nccl", collective, 1024), &Options::default())
            .map(|it| (it.algorithm_name().to_owned(), it.protocol.unwrap()))
    };
    assert_eq!(
        ran(&["NCCL_ALGO=^tree", "NCCL_PROTO=^LL,ll128"], AllReduce),
        Ok(("nccl-ring".into(), Protocol::Simple))
    );
    assert_eq!(ran(&["NCCL_ALGO=Tree"], AllGather).unwrap().0, "nccl-ring");
    assert!(ran(&["NCCL_ALGO=Tree", "nccl.version=2.24"], AllGather).is_err());
    assert_eq!(ran(&["NCCL_ALGO=ring;allreduce:tree", "nccl.version=2.24"], AllReduce).unwrap().0, "nccl-tree");
}

#[test]
fn every_schedule_is_right_on_1_to_33_ranks() {
    let shapes = (1..=33).flat_map(|ranks| [1, 2, 3, 4, 8, ranks].map(|gpus| (gpus, ranks / gpus, ranks % gpus)));
    let mut shapes: Vec<_> = shapes.filter(|&(.., rest)| rest == 0).collect();
    shapes.sort_unstable();
    shapes.dedup();
    let mut verified = std::collections::BTreeSet::new();
    for (gpus, nodes, _) in shapes {
        let wiring = if gpus == 4 { "full" } else { "switch" };
        // Small buffers and few channels make a small call take several passes.
        let small = "gpu = 'h100'\nchannels = 4\nsearch.nvls_channels = 2\n\
            env = { NCCL_BUFFSIZE = 16384, NCCL_LL_BUFFSIZE = 32768, NCCL_LL128_BUFFSIZE = 32768 }";
        let mut system =
            with(&machine((wiring, gpus, "450 GB/s"), (nodes, "400 Gb/s"), small), &["network.reduces=true"]);
        if nodes % 4 == 0 {
            let spine =
                "level.2={ name = 'spine', topology = 'switch', shape = [2], bandwidth = '50 GB/s', reduces = true }";
            system = with(&system.with_nodes(nodes / 2).unwrap(), &[spine]);
        }
        let rccl = with(&system, &["nccl.gpu=mi300x"]);
        for algorithm in collsim_collectives::Algorithm::all().filter(|it| it.is_nccl()) {
            let system = if algorithm.name() == "rccl-all-pairs" { &rccl } else { &system };
            let protocol = [Protocol::Simple, Protocol::Ll, Protocol::Ll128][(gpus + nodes) as usize % 3];
            let protocol = Some(protocol).filter(|_| ["nccl-ring", "nccl-tree"].contains(&algorithm.name()));
            for (&collective, size) in algorithm.collectives().iter().flat_map(|it| [(it, 7), (it, 1_300_001)]) {
                let request =
                    Request { protocol, root: gpus * nodes / 2, ..request(system, algorithm.name(), collective, size) };
                let Ok(plan) = plan(system, &request) else {
                    let needs_hardware = ["nvls", "collnet", "rccl"].iter().any(|it| algorithm.name().contains(it));
                    assert!(needs_hardware, "{request:?} is refused on {nodes} x {gpus}");
                    continue;
                };
                let verdict = verify(&plan.schedule).unwrap();
                assert!(matches!(verdict, Correctness::Correct { .. }), "{nodes} x {gpus}, {request:?}: {verdict:?}");
                simulate(system, &request, &Options::default()).unwrap();
                verified.insert((algorithm.name().to_owned(), nodes > 1));
            }
        }
    }
    let across_nodes = verified.iter().filter(|(_, across)| *across).count();
    assert_eq!((verified.len() - across_nodes, across_nodes), (6, 8), "{verified:?}");
}

#[test]
fn queued_broadcasts_overlap_and_the_host_sets_a_floor() {
    let system = config("nominal/abci-v100");
    let time = |system: &System, collective, queued| {
        simulate(system, &Request { queued, ..request(system, "nccl", collective, 8) }, &Options::default())
            .unwrap()
            .time
            .us()
    };
    let many = Some(Method { iterations: 1000, ..Method::default() });
    assert!(time(&system, Broadcast, many) < time(&system, Broadcast, None) / 5.0);
    let slow_host = with(&system, &["host.call=100 us", "host.gpus_per_process=4"]);
    assert!((400.0..400.1).contains(&time(&slow_host, AllReduce, many)));
}
