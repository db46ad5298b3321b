//! What differs between NCCL's releases, GPU generations and machines, against values from the sources of NCCL (2.8.4
//! to 2.30.7) and RCCL (October 2024).

use std::collections::BTreeSet;

use collsim_base::Collective::{AllGather, AllReduce, Broadcast, Reduce, ReduceScatter, SendRecv};
use collsim_base::NcclAlgorithm::{AllPairs, CollnetChain, CollnetDirect, Nvls, NvlsTree, Pat, Ring, Tree};
use collsim_base::Protocol::{Ll, Ll128, Simple};
use collsim_base::{Bytes, Collective, Dtype, NcclAlgorithm, Op, Protocol};
use collsim_collectives::nccl::{ChannelGraphs, Wish};
use collsim_collectives::schedule::Step;
use collsim_machine::System;
use collsim_sim::{Options, Plan, Record, communicator, plan, simulate};

use crate::common::{Folder, collsim, config, level, request, system, with};

/// Beyond the tuner's corrections by size.
const HUGE: Bytes = Bytes::gib(64);

/// `nodes` nodes of `gpus` GPUs behind a switch, each GPU with the NIC usual for its generation.
fn machine(gpu: &str, nodes: u32, gpus: u32) -> System {
    let (link, nic) = match gpu {
        "pcie" => ("31.5 GB/s", "100 Gb/s"),
        "a100" => ("300 GB/s", "200 Gb/s"),
        "h100" => ("450 GB/s", "400 Gb/s"),
        _ => ("900 GB/s", "400 Gb/s"),
    };
    let levels = level("node", "switch", &[gpus], link, "100 ns") + &level("network", "switch", &[nodes], nic, "1 us");
    system(&format!("{levels}ports = {gpus}\n[nccl]\ngpu = '{gpu}'\nversion = '2.30.7'"))
}

fn release(system: &System, version: &str) -> System {
    with(system, &[&format!("nccl.version='{version}'")])
}

fn with_nics(system: &System, gbit_s: u32) -> System {
    with(system, &[&format!("network.bandwidth={gbit_s} Gb/s")])
}

fn graphs(system: &System) -> ChannelGraphs {
    communicator(system, None).unwrap().graphs
}

/// What the tuner chooses from.
fn offered(system: &System, collective: Collective, wish: Wish) -> Vec<(NcclAlgorithm, Protocol)> {
    let estimates = communicator(system, None).unwrap().estimates(collective, HUGE, wish).unwrap();
    estimates.iter().map(|it| (it.algorithm, it.protocol)).collect()
}

fn offers(system: &System, collective: Collective, algorithm: NcclAlgorithm) -> bool {
    offered(system, collective, Wish::default()).contains(&(algorithm, Simple))
}

fn chosen(system: &System, collective: Collective, size: Bytes) -> (NcclAlgorithm, Protocol) {
    let choice = communicator(system, None).unwrap().choose(collective, size, Wish::default()).unwrap();
    (choice.algorithm, choice.protocol)
}

/// The tuner's time in microseconds.
fn rated(
    system: &System,
    collective: Collective,
    (algorithm, protocol): (NcclAlgorithm, Protocol),
    size: Bytes,
) -> f64 {
    let wish = Wish { algorithm: Some(algorithm), protocol: Some(protocol), ..Wish::default() };
    communicator(system, None).unwrap().choose(collective, size, wish).unwrap().time().0
}

fn latency(system: &System, collective: Collective, pair: (NcclAlgorithm, Protocol)) -> f64 {
    rated(system, collective, pair, Bytes::ZERO)
}

/// The tuner's algorithm bandwidth in GB/s.
fn bandwidth(system: &System, collective: Collective, pair: (NcclAlgorithm, Protocol), size: Bytes) -> f64 {
    size.0 as f64 / 1e3 / (rated(system, collective, pair, size) - latency(system, collective, pair))
}

fn planned(system: &System, algorithm: &str, collective: Collective, size: Bytes) -> Plan {
    plan(system, &request(system, algorithm, collective, size.0)).unwrap()
}

fn channels(system: &System, algorithm: &str, collective: Collective, size: Bytes) -> u32 {
    planned(system, algorithm, collective, size).nccl.unwrap().channels
}

/// The NICs that a call uses, by their number within a node.
fn rails(system: &System, algorithm: &str, collective: Collective) -> Vec<u32> {
    let options = Options { record: Record::CriticalPath, ..Options::default() };
    let loads = simulate(system, &request(system, algorithm, collective, 1 << 16), &options).unwrap().loads;
    let planes = loads.iter().filter(|(link, _)| link.level == 1).map(|(link, _)| link.plane);
    planes.collect::<BTreeSet<_>>().into_iter().collect()
}

#[track_caller]
fn assert_near<const N: usize>(found: [f64; N], expected: [f64; N]) {
    let is_near = found.iter().zip(expected).all(|(found, expected)| (found / expected - 1.0).abs() < 1e-4);
    assert!(is_near, "{found:?} against {expected:?}");
}

#[test]
fn nvls_keeps_its_old_formula_and_latency_until_2_28() {
    let times = |system: System, algorithm, size| {
        ["2.23.4", "2.27.7", "2.28.3", "2.28.9"]
            .map(|version| rated(&release(&system, version), AllReduce, (algorithm, Simple), size))
    };
    assert_near(times(machine("h100", 1, 8), Nvls, Bytes::mib(64)), [276.66, 276.66, 271.72, 271.72]);
    // Up and down three levels, at 14 us and not yet 20.9.
    let between = 5976.33 - 6.0 * (20.9 - 14.0);
    assert_near(times(machine("h100", 10, 8), NvlsTree, Bytes::gib(1)), [6819.89, 6819.89, between, 5976.33]);
}

#[test]
fn ll_counts_fourfold_towards_a_channel_from_2_26() {
    let system = with(&machine("h100", 2, 8), &["NCCL_PROTO=LL"]);
    // 32 KiB of traffic, of which a channel needs 16 KiB, and from 2.29 all. The threads allow four.
    let used = |version| channels(&release(&system, version), "nccl-tree", AllReduce, Bytes::kib(16));
    assert_eq!(["2.25.1", "2.26.2", "2.29.2"].map(used), [2, 4, 4]);
}

#[test]
fn a_network_peer_gets_channels_by_the_nics_speed_from_2_29() {
    let used = |version, gbit_s| {
        [2, 4, 8].map(|nodes| {
            let system = with_nics(&release(&machine("h100", nodes, 8), version), gbit_s);
            channels(&system, "nccl", SendRecv, Bytes::gib(1))
        })
    };
    assert_eq!([used("2.28.9", 400), used("2.29.2", 400), used("2.29.2", 200)], [[2, 2, 1], [4, 4, 2], [2, 2, 2]]);
}

#[test]
fn blackwell_has_its_own_speeds() {
    let across = |gpu, gbit_s| graphs(&with_nics(&machine(gpu, 2, 8), gbit_s)).nvls.unwrap().inter;
    assert_eq!([800, 700, 650, 400, 370].map(|gbit_s| across("b200", gbit_s)), [96.0, 86.0, 80.0, 48.0, 45.1]);
    assert_eq!(across("h100", 800), 48.0);
    // The fastest that fits 16 times into 721.8.
    assert_eq!(graphs(&machine("b200", 1, 15)).nvls.unwrap().intra, 45.0);
}

#[test]
fn nvls_has_at_most_32_heads_and_beyond_them_serves_only_all_reduce() {
    let heads = graphs(&machine("gb200", 1, 72)).nvls.unwrap();
    assert_eq!((heads.paths, heads.intra), (32, 20.0));
    let served = |gpus| [AllReduce, AllGather, ReduceScatter].map(|it| offers(&machine("gb200", 1, gpus), it, Nvls));
    assert_eq!([32, 33, 72].map(served), [[true; 3], [true, false, false], [true, false, false]]);
}

#[test]
fn a_gb200_rack_is_one_node() {
    let rack = config("nominal/gb200-nvl72");
    let [one, two] = [18, 36].map(|hosts| rack.for_job(4 * hosts, hosts).unwrap());
    assert_eq!([&one, &two].map(|it| (it.hosts(), it.fabric().nodes())), [(18, 1), (36, 2)]);
    // Every hop is one of NVLink.
    assert_near([latency(&one, AllReduce, (Ring, Ll))], [6.6 + 142.0 * 0.6]);
    assert_eq!([&one, &two].map(|it| offers(it, AllReduce, NvlsTree)), [false, true]);
}

#[test]
fn the_log_of_a_gb200_rack_is_held_against_nvlink() {
    let status = |options: &str, busbw: f64| {
        let mut log = "# Collective test starting: all_reduce_perf\n".to_owned();
        for rank in 0..72 {
            let (host, device) = (rank / 4, rank % 4);
            log += &format!("# Rank {rank} Group 0 Pid {rank} on host{host} device {device} [0x01] NVIDIA GB200\n");
        }
        let (size, algbw) = (Bytes::gib(16).0, busbw * 72.0 / 142.0);
        let results = format!("{:.2} {algbw:.2} {busbw:.2} 0", size as f64 / algbw / 1e3);
        log += "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
        log += &format!("{size} {} float sum -1 {results} {results}\n# Out of bounds values : 0 OK\n", size / 4);
        Folder::new().write("log", log).collsim(&format!("check {options} log")).status
    };
    // A fifth of a rack's speed is all that the NICs of separate hosts would give.
    assert_eq!([status("", 850.0), status("", 170.0), status("--domain 1", 170.0)], [0, 1, 0]);
}

#[test]
fn ring_ll_gets_a_quarter_or_a_third_until_2_20() {
    let bus = |nodes, version| {
        let system = with(&release(&machine("a100", nodes, 8), version), &["nccl.tuner.ll_cap=1000"]);
        let system = with(&system, &["nccl.tuner.ll_network_cap=[1000, 1000]"]);
        let ranks = f64::from(8 * nodes);
        [(AllReduce, 2.0 * (ranks - 1.0)), (Reduce, ranks), (AllGather, ranks - 1.0), (Broadcast, ranks)]
            .map(|(collective, steps)| bandwidth(&system, collective, (Ring, Ll), HUGE) * steps / ranks)
    };
    // Of 12 x 20 GB/s on one node, and 8 x 24 on two.
    assert_near(bus(1, "2.20.5"), [60.0, 60.0, 80.0, 80.0]);
    assert_near(bus(2, "2.20.5"), [48.0; 4]);
    assert_near(bus(1, "2.21.5"), [120.0; 4]);
}

#[test]
fn release_2_8_has_its_own_latencies() {
    let [one, two] = [1, 2].map(|nodes| release(&machine("a100", nodes, 8), "2.8.4"));
    // Either algorithm makes 14 hops.
    let bases = |algorithm, hops: [f64; 3], bases: [f64; 3]| {
        let found = [Ll, Ll128, Simple].map(|protocol| latency(&one, AllReduce, (algorithm, protocol)));
        assert_near(found, [0, 1, 2].map(|it| bases[it] + 14.0 * hops[it]));
    };
    bases(Tree, [0.6, 1.25, 28.0], [4.4, 4.4, 0.0]);
    bases(Ring, [0.6, 1.9, 3.4], [3.6, 10.0, 8.4]);
    assert_near([latency(&two, AllGather, (Ring, Simple))], [8.4 + 14.0 * 3.4 + 9.6]);
}

#[test]
fn the_switch_sums_and_takes_extremes_of_all_but_float_and_double() {
    let system = machine("h100", 1, 8);
    let in_switch = |dtype| {
        let can =
            |&op: &Op| offered(&system, AllReduce, Wish { dtype, op, ..Wish::default() }).contains(&(Nvls, Simple));
        Op::ALL.iter().copied().filter(can).collect::<Vec<_>>()
    };
    for dtype in ["f32", "f64"] {
        assert_eq!(in_switch(dtype.parse().unwrap()), [Op::Sum], "{dtype}");
    }
    for dtype in ["half", "bfloat16", "int32", "uint64"] {
        assert_eq!(in_switch(dtype.parse().unwrap()), [Op::Sum, Op::Max, Op::Min], "{dtype}");
    }
}

#[test]
fn a_benchmarks_operation_reaches_the_tuner_and_the_imported_rows() {
    let log = |variables: &str, op: &str| {
        let system = "--system $ROOT/configs/nominal/h100x8.toml";
        collsim(&format!("nccl-tests {system} -- {variables} all_reduce_perf -b 1G -e 1G -g 8 -o {op}")).out
    };
    let row = |log: String| Folder::new().write("log", log).collsim("import log --format json").json()[0].clone();
    let [sum, avg, ring] = [log("", "sum"), log("", "avg"), log("NCCL_ALGO=Ring", "sum")].map(row);
    assert_eq!(avg["redop"], "avg");
    let [sum, avg, ring] = [sum, avg, ring].map(|row| row["time_us"].as_f64().unwrap());
    assert!(sum < avg && avg == ring, "{sum}, {avg}, {ring}");
}

#[test]
fn blackwells_nvls_channels_and_chunks_follow_nodes_and_nics() {
    let found = |system: &System, size| {
        let plan = planned(system, "nccl-nvls-tree", AllReduce, size);
        let stripe = &plan.schedule.stripes[0];
        (plan.nccl.unwrap().channels, stripe.bytes.0 / u64::from(stripe.blocks) / 1024)
    };
    // B200's NICs are behind a PCIe switch, and GB200's are not.
    for (gpu, nodes, gpus, gbit_s, expected) in [
        ("b200", 2, 4, 400, (32, 256)),
        ("b200", 2, 8, 400, (32, 64)),
        ("b200", 2, 8, 800, (32, 128)),
        ("gb200", 2, 8, 400, (32, 128)),
        ("gb200", 2, 16, 800, (32, 64)),
        ("b200", 3, 8, 800, (24, 256)),
        ("gb200", 3, 16, 800, (32, 128)),
        ("gb200", 3, 32, 800, (32, 64)),
        ("b200", 3, 8, 400, (24, 64)),
        ("gb200", 3, 8, 400, (24, 128)),
        ("b200", 3, 8, 200, (32, 128)),
        ("b200", 4, 8, 200, (32, 64)),
    ] {
        let system = with_nics(&machine(gpu, nodes, gpus), gbit_s);
        assert_eq!(found(&system, HUGE), expected, "{nodes} x {gpus} {gpu}, {gbit_s} Gb/s");
    }
    assert_eq!(channels(&machine("b200", 1, 8), "nccl-nvls", AllReduce, HUGE), 24);
    // 16 chunks of 256 KiB for each of 4 heads and 32 channels are 512 MiB.
    assert_eq!([512, 511].map(|mib| found(&machine("b200", 2, 4), Bytes::mib(mib)).1), [256, 128]);
}

#[test]
fn blackwells_nvls_tree_is_corrected_by_size_on_x86_from_2_29() {
    let factors = |gpu, version| {
        let system = release(&machine(gpu, 4, 8), version);
        let at = |size| bandwidth(&system, AllReduce, (NvlsTree, Simple), size);
        [1, 16, 512, 1024].map(|mib| at(Bytes::mib(mib)) / at(HUGE))
    };
    assert_near(factors("b200", "2.29.2"), [0.5, 0.7, 0.9, 1.0]);
    for (gpu, version) in [("b200", "2.28.9"), ("gb200", "2.29.2"), ("h100", "2.29.2")] {
        assert_near(factors(gpu, version), [1.0; 4]);
    }
}

#[test]
fn blackwells_caps_change_with_each_release() {
    // What a path is rated at, where it is so fast that only the cap counts.
    let cap = |version, pair: (NcclAlgorithm, Protocol), nodes: u32| {
        let system =
            with(&with_nics(&release(&machine("b200", nodes, 4), version), 800), &["nccl.channel_speed=200 GB/s"]);
        let (graphs, ranks) = (graphs(&system), f64::from(4 * nodes));
        let paths = if pair.0 == NvlsTree { graphs.nvls.unwrap().paths } else { graphs.ring.paths };
        let to_bus = if pair.0 == Tree { 2.0 } else { 2.0 * (ranks - 1.0) / ranks };
        bandwidth(&system, AllReduce, pair, HUGE) * to_bus / f64::from(paths)
    };
    let caps = |version, pair| [1, 2, 4].map(|nodes| cap(version, pair, nodes));
    assert_near(caps("2.27.7", (Ring, Ll128)), [73.4; 3]);
    assert_near(caps("2.28.9", (Ring, Ll128)), [73.4, 34.6, 73.4]);
    assert_near(caps("2.29.2", (Ring, Ll128)), [34.5; 3]);
    assert_near(caps("2.29.7", (Ring, Ll128)), [40.0; 3]);
    assert_near(caps("2.27.7", (Tree, Simple)), [77.4, 82.8, 72.0]);
    assert_near(caps("2.28.9", (Tree, Simple)), [70.0, 42.8, 24.0]);
    // On one node, LL128's share of the tree's cap is below its own.
    assert_near(caps("2.27.7", (Tree, Ll128)), [77.4 * 7.0 / 9.0, 73.4, 58.0]);
    assert_near(caps("2.28.9", (Tree, Ll128)), [70.0 * 7.0 / 9.0, 31.67, 20.0]);
    for (version, expected) in [("2.28.9", [96.0, 43.8]), ("2.29.7", [96.0, 43.8]), ("2.30.7", [96.0, 80.0])] {
        assert_near([2, 4].map(|nodes| cap(version, (NvlsTree, Simple), nodes)), expected);
    }
}

#[test]
fn ll128_is_off_between_nodes_whose_nics_hang_on_the_cpu() {
    let has_ll128 = |system: &System| offered(system, AllReduce, Wish::default()).contains(&(Ring, Ll128));
    let by_path = |nodes| {
        ["pcie-switch", "c2c", "cpu"]
            .map(|path| has_ll128(&with(&machine("h100", nodes, 8), &[&format!("nccl.nic_path={path}")])))
    };
    assert_eq!([1, 2].map(by_path), [[true; 3], [true, true, false]]);
    assert!(has_ll128(&with(&machine("h100", 2, 8), &["nccl.nic_path=cpu", "NCCL_PROTO=LL128"])));
    let bundled = |name| has_ll128(&config(&format!("nominal/{name}")).with_nodes(2).unwrap());
    assert_eq!(["kestrel-h100", "polaris-a100", "alps-gh200"].map(bundled), [false, false, true]);
}

#[test]
fn rccl_has_its_own_channels_and_tables() {
    let one = config("nominal/mi300x8");
    let two = one.with_nodes(2).unwrap();
    assert_eq!((graphs(&one).ring.paths, graphs(&one).channels), (28, 56));
    assert_eq!(offered(&one, AllReduce, Wish::default()), [(Tree, Ll), (Ring, Ll), (Ring, Simple)]);
    assert!(offers(&two, AllReduce, Tree));
    let latencies = [(Tree, Ll), (Ring, Ll), (Ring, Simple)].map(|pair| latency(&one, AllReduce, pair));
    assert_near(latencies, [12.0 + 14.0 * 0.9, 12.0 + 14.0 * 0.8, 17.0 + 14.0 * 2.1]);
    // Seven links of 48 GB/s.
    let rings = [Ll, Simple].map(|protocol| bandwidth(&one, Broadcast, (Ring, protocol), HUGE));
    assert_near(rings, [0.08 * 336.0, 336.0]);
    assert_eq!(rails(&two, "nccl", SendRecv), [0, 7], "PXN is off");
    assert_eq!(rails(&with(&two, &["NCCL_PXN_DISABLE=0"]), "nccl", SendRecv), [0]);
}

#[test]
fn rccl_runs_small_all_reduces_on_eight_gpus_as_all_pairs() {
    let system = config("nominal/mi300x8");
    let small = [4, 511, 512, 16 << 10].map(|kib| chosen(&system, AllReduce, Bytes::kib(kib)));
    assert_eq!(small, [(AllPairs, Ll), (AllPairs, Ll), (AllPairs, Simple), (AllPairs, Simple)]);
    assert_eq!(chosen(&system, AllReduce, Bytes::mib(17)), (Ring, Simple));
    for other in [system.for_job(4, 1).unwrap(), system.with_nodes(2).unwrap(), machine("h100", 1, 8)] {
        assert_ne!(chosen(&other, AllReduce, Bytes::mib(1)).0, AllPairs);
    }
}

#[test]
fn collnet_needs_its_variable_and_switches_that_reduce() {
    let (enable, reduces) = ("NCCL_COLLNET_ENABLE=1", "network.reduces=true");
    let runs = |nodes, settings: &[&str]| {
        let system = with(&machine("a100", nodes, 8), settings);
        matches!(chosen(&system, AllReduce, Bytes::mib(64)).0, CollnetChain | CollnetDirect)
    };
    assert!(runs(16, &[enable, reduces]));
    assert_eq!([runs(16, &[enable]), runs(16, &[reduces]), runs(1, &[enable, reduces])], [false; 3]);
    let wide = with(&machine("h100", 2, 16), &[enable, reduces]);
    assert_eq!([CollnetChain, CollnetDirect, Nvls].map(|it| offers(&wide, AllReduce, it)), [false, false, true]);
}

#[test]
fn the_tuner_rates_collnet_as_nccl_does() {
    let sharp = |gpu, gpus| with(&machine(gpu, 10, gpus), &["NCCL_COLLNET_ENABLE=1", "network.reduces=true"]);
    let (hopper, lone) = (sharp("h100", 8), sharp("h100", 1));
    let latencies = [CollnetChain, CollnetDirect, Nvls].map(|it| latency(&hopper, AllReduce, (it, Simple)));
    assert_near(latencies, [5.6 * 7.0 + 30.0, 7.4 + 0.8 * 7.0 + 31.0, 25.0 + 18.0]);
    assert_near([CollnetChain, CollnetDirect].map(|it| latency(&lone, AllReduce, (it, Simple))), [14.0; 2]);
    // 8 paths of 48 GB/s.
    let bandwidths = [CollnetChain, CollnetDirect].map(|it| bandwidth(&hopper, AllReduce, (it, Simple), HUGE));
    assert_near(bandwidths, [192.0, 0.85 * 192.0]);
    // Ampere's paths are faster inside a node than between nodes, which earns half as many channels again.
    assert_eq!([hopper, sharp("a100", 8)].map(|it| channels(&it, "nccl-collnet-chain", AllReduce, HUGE)), [16, 24]);
}

#[test]
fn fp8_shuns_rings_of_over_8_ranks_from_2_24() {
    let choice = |nodes, version, dtype| {
        let (system, wish) = (release(&machine("h100", nodes, 8), version), Wish { dtype, ..Wish::default() });
        communicator(&system, None).unwrap().choose(AllReduce, Bytes::gib(1), wish).unwrap().algorithm
    };
    for fp8 in [Dtype::F8E4M3, Dtype::F8E5M2] {
        assert_eq!([choice(4, "2.24.3", fp8), choice(4, "2.23.4", fp8), choice(1, "2.24.3", fp8)], [Tree, Ring, Ring]);
    }
    assert_eq!(choice(4, "2.24.3", "int8".parse().unwrap()), Ring);
}

#[test]
fn nvls_takes_two_gpus_from_2_28_7() {
    let has_nvls = |(gpus, version)| offers(&release(&machine("h100", 1, gpus), version), AllReduce, Nvls);
    assert_eq!([(2, "2.28.3"), (2, "2.28.7"), (3, "2.28.3")].map(has_nvls), [false, true, true]);
}

#[test]
fn a_sends_chunk_shrinks_by_the_whole_message_and_only_over_the_network() {
    // The largest message of `rank` in KiB. Rank 7 sends to the next node, and rank 0 within its own.
    let chunk = |system: &System, rank, kib| {
        let schedule = planned(system, "nccl", SendRecv, Bytes::kib(kib)).schedule;
        let sent = |step: &Step| match step {
            Step::Start { chunks, .. } => Some(schedule.bytes(chunks).0 / 1024),
            _ => None,
        };
        schedule.lanes(rank).iter().flat_map(|lane| lane.steps()).filter_map(sent).max().unwrap()
    };
    let hopper = machine("h100", 2, 8);
    assert_eq!([64, 128, 512, 1024].map(|kib| chunk(&hopper, 7, kib)), [32, 64, 64, 128]);
    assert_eq!([64, 128, 512, 1024].map(|kib| chunk(&hopper, 0, kib)), [64, 128, 128, 128]);
    let grace = machine("gb200", 2, 8);
    let systems = [machine("b200", 2, 8), release(&grace, "2.28.9"), with(&grace, &["NCCL_BUFFSIZE=524288"]), grace];
    assert_eq!(systems.map(|it| chunk(&it, 7, 64 << 10)), [128, 128, 64, 256]);
}

#[test]
fn pxn_takes_sends_to_the_receivers_rail_given_nvlink_and_gpudirect() {
    // The last GPU of each node sends to the first of the other.
    let used = |gpu, settings: &[&str]| rails(&with(&machine(gpu, 2, 8), settings), "nccl", SendRecv);
    assert_eq!(used("h100", &[]), [0]);
    for setting in ["NCCL_PXN_DISABLE=1", "NCCL_P2P_PXN_LEVEL=0", "NCCL_P2P_PXN_LEVEL=1", "nccl.nic_path=cpu"] {
        assert_eq!(used("h100", &[setting]), [0, 7], "{setting}");
    }
    assert_eq!(used("pcie", &[]), [0, 7]);
}

#[test]
fn pxn_lets_a_ring_leave_by_the_nic_it_entered_by() {
    let one_ring = with(&machine("h100", 2, 8), &["NCCL_MAX_NCHANNELS=1"]);
    let used = |settings: &[&str]| rails(&with(&one_ring, settings), "nccl-ring", AllReduce);
    assert_eq!([used(&[]), used(&["NCCL_P2P_PXN_LEVEL=0"]), used(&["NCCL_PXN_DISABLE=1"])], [[0], [0], [7]]);
}

#[test]
fn the_search_finds_up_to_32_paths_from_2_25() {
    // Each of 36 NICs has room for one.
    let system = with_nics(&machine("b200", 2, 36), 100);
    let found = ["2.24.3", "2.25.1"].map(|version| graphs(&release(&system, version)));
    assert_eq!(found.map(|it| (it.ring.paths, it.channels)), [(16, 32), (32, 64)]);
}

#[test]
fn pat_is_rated_higher_in_2_23_than_later() {
    let share = |version| {
        let system = release(&machine("h100", 8, 1), version);
        let tree = graphs(&system).tree;
        bandwidth(&system, AllGather, (Pat, Simple), HUGE) / (f64::from(tree.paths) * tree.inter)
    };
    assert_near(["2.23.4", "2.24.3"].map(share), [0.85, 0.75]);
}

#[test]
fn a_broadcast_is_rated_without_the_nics_latency() {
    let system = machine("h100", 2, 8);
    let slow = with(&system, &["nccl.tuner.nic_latency=5"]);
    let ratings = |system| [Broadcast, AllGather].map(|it| latency(system, it, (Ring, Simple)));
    let [broadcast, all_gather] = ratings(&system);
    assert_near(ratings(&slow), [broadcast, all_gather + 2.0 * 5.0]);
}

#[test]
fn lists_that_nccl_would_not_take_are_pointed_out() {
    let remarks = |list: &str| {
        let output = collsim(&format!("run --system h100-cluster --nodes 2 --size 1KiB --set 'NCCL_ALGO={list}'"));
        output.err.contains("NCCL itself would not take")
    };
    assert_eq!(["ring;tree", "nvls_tree", "ring;allreduce:tree", "NVLSTree"].map(remarks), [true, true, false, false]);
}

#[test]
fn collnets_old_name_stands_for_both_of_its_algorithms() {
    let system = with(&machine("a100", 2, 8), &["NCCL_ALGO=CollNet", "NCCL_COLLNET_ENABLE=1", "network.reduces=true"]);
    assert_eq!(offered(&system, AllReduce, Wish::default()), [(CollnetDirect, Simple), (CollnetChain, Simple)]);
}

#[test]
fn limits_on_blocks_bound_the_channels() {
    let used = |settings: &[&str]| {
        ["nccl-ring", "nccl-nvls"].map(|it| channels(&with(&machine("h100", 1, 8), settings), it, AllReduce, HUGE))
    };
    assert_eq!([used(&[]), used(&["NCCL_MAX_CTAS=4"]), used(&["NCCL_MIN_CTAS=32"])], [[24, 16], [4, 4], [32, 32]]);
}
