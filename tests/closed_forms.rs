//! Times that can be worked out without the engine.

use collsim_base::Collective::{AllReduce, AllToAll, Gather, Scatter, SendRecv};
use collsim_base::{Bytes, Time};
use collsim_collectives::Algorithm;
use collsim_sim::{Options, lower_bound, simulate};
use proptest::prelude::*;

use crate::common::{config, level, request, run, seeded, system};

fn switch(ranks: u32, bandwidth: &str, latency: &str) -> collsim_machine::System {
    system(&level("net", "switch", &[ranks], bandwidth, latency))
}

#[track_caller]
fn assert_close(time: Time, seconds: f64) {
    assert!((time.seconds() / seconds - 1.0).abs() < 1e-6, "{time} against {seconds} s");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_ring_equals_its_closed_form(
        (topology, links) in prop::sample::select(vec![("switch", 2), ("ring", 1), ("full", 1)]),
        ranks in 2..200u64,
        block in 1..50_000_000u64,
        rate in 1_000_000..900_000_000_000u64,
        latency in 0..5_000_000u64,
    ) {
        let system = system(&level("net", topology, &[ranks as u32], &format!("{rate} B/s"), &format!("{latency} ps")));
        let steps = 2 * (ranks - 1);
        let exact = steps as f64 * ((links * latency) as f64 + block as f64 * 1e12 / rate as f64);
        let rounding = run(&system, "ring", AllReduce, block * ranks).time.ps() as f64 - exact;
        prop_assert!((-1e-15 * exact..=steps as f64 + 1e-15 * exact).contains(&rounding), "{rounding} ps");
    }

    #[test]
    fn slowing_all_links_never_shortens_a_run(
        algorithm in prop::sample::select(vec!["ring", "tree", "lrab", "direct"]),
        topology in prop::sample::select(vec!["ring", "mesh", "torus", "switch", "full"]),
        (width, height) in (1..5u32, 2..4u32),
        size in 1..10_000_000u64,
    ) {
        let time = |rate: &str| run(&system(&level("l", topology, &[width, height], rate, "0 ns")), algorithm, AllReduce, size).time;
        prop_assert!(time("7 GB/s") > time("20 GB/s"));
    }
}

#[test]
fn the_ring_snakes_through_a_grid_from_neighbour_to_neighbour() {
    for (topology, shape) in [
        ("mesh", &[4, 3][..]),
        ("mesh", &[3, 4]),
        ("torus", &[3, 5]),
        ("torus", &[4, 2, 3]),
        ("torus", &[2, 2]),
        ("torus", &[2, 4]),
        ("torus", &[1, 8]),
    ] {
        let ranks = u64::from(shape.iter().product::<u32>());
        let time = run(&system(&level("l", topology, shape, "1 GB/s", "10 ns")), "ring", AllReduce, 90 * ranks).time;
        assert_eq!(time, Time::from_ns(2 * (ranks - 1) * 100), "{topology} {shape:?}");
    }
}

#[test]
fn a_two_wide_dimension_has_one_cable_in_times_and_bounds() {
    // On a 2x2 torus each rank has two links, and sends three blocks of 1000 bytes, one of them over two links.
    let torus = system(&level("l", "torus", &[2, 2], "1 GB/s", "0 ns"));
    assert_eq!(run(&torus, "direct", AllToAll, 4000).time, Time::from_ns(2000));
    assert_eq!(lower_bound(&torus, &request(&torus, "direct", AllToAll, 4000)).unwrap(), Time::from_ns(2000));
}

#[test]
fn time_is_linear_through_large_sizes() {
    let system = switch(8, "50 GB/s", "0 ns");
    for size in [1 << 31, 1 << 32, 1 << 33, 1 << 40] {
        assert_close(run(&system, "ring", AllReduce, size).time, 1.75 * size as f64 / 50e9);
    }
    assert_close(run(&system, "ring", AllReduce, 8 << 30).time, 0.300_647_7);
    let gpus = config("nominal/abci-v100");
    for algorithm in ["nccl-ring", "nccl-tree"] {
        let [small, large] = [1 << 36, 1 << 40].map(|size| run(&gpus, algorithm, AllReduce, size).time.seconds());
        assert!((large / small / 16.0 - 1.0).abs() < 0.001, "{algorithm}: {small} s, {large} s");
    }
}

#[test]
fn units_and_bandwidths_matter() {
    for (rate, seconds) in [("50 GB/s", 0.02), ("400 Gb/s", 0.02), ("50 GiB/s", 0.018_626_45)] {
        assert_close(run(&switch(2, rate, "0 ns"), "direct", SendRecv, 1_000_000_000).time, seconds);
    }
    assert_close(run(&switch(4, "20 MB/s", "0 ns"), "ring", AllReduce, 100_000_000).time, 7.5);
    assert_close(run(&switch(4, "200 MB/s", "0 ns"), "ring", AllReduce, 100_000_000).time, 0.75);
}

#[test]
fn tiny_sizes_cost_at_least_the_latency_bound() {
    for ranks in [8, 64] {
        let system = switch(ranks, "50 GB/s", "1 us");
        let of_buffers = Algorithm::all().filter(|it| !it.collectives()[0].is_of_experts());
        for (algorithm, size) in of_buffers.flat_map(|it| [0, 1, 7, 1001].map(|size| (it.clone(), size))) {
            let request = request(&system, algorithm.name(), algorithm.collectives()[0], size);
            let Ok(simulation) = simulate(&system, &request, &Options::default()) else {
                let needs_hardware = ["nvls", "collnet", "rccl"].iter().any(|it| algorithm.name().contains(it));
                assert!(needs_hardware, "{} is refused", algorithm.name());
                continue;
            };
            assert!(size == 0 || simulation.time >= Time::from_ns(2000), "{} at {size} B", algorithm.name());
        }
        assert_eq!(run(&system, "ring", AllReduce, 1001).bytes_sent, Bytes(1001 * 2 * u64::from(ranks - 1)));
    }
}

#[test]
fn lrab_has_the_hops_and_reductions_of_its_definition() {
    // One digit for each kind of cost: hops inside a package, hops between packages, and reductions.
    let digits = |topology: &str, port: &str| {
        let levels = level("cube", "mesh", &[4, 4], "1000 TB/s", "100 ms")
            + &level("sip", topology, &[3, 2], "1000 TB/s", "1 ms");
        let system = system(&format!("[device]\nreduce_latency = '10 us'\n{levels}ports = 1\n{port}"));
        run(&system, "lrab", AllReduce, 16).time.ps() / 10_000_000
    };
    assert_eq!(digits("ring", ""), 8_05_09);
    assert_eq!(digits("torus", ""), 8_03_07);
    assert_eq!(digits("mesh", ""), 8_06_07);
    assert_eq!(digits("torus", "port_ranks = [0]"), 12_03_09);
}

#[test]
fn the_first_flit_costs_in_proportion() {
    let system = system(&(level("l", "full", &[2], "1 GB/s", "0 ns") + "flit = '256 B'\nflit_time = '1 us'"));
    let times = [64, 256, 1000].map(|size| run(&system, "direct", SendRecv, size).time);
    assert_eq!(times, [250 + 64, 1000 + 256, 1000 + 1000].map(Time::from_ns));
}

#[test]
fn faults_slow_delay_and_reroute() {
    let with_fault = |base: String, fault: &str| system(&format!("{base}[[fault]]\n{fault}"));
    let slow = with_fault(level("net", "switch", &[1024], "50 GB/s", "1 us"), "rank = 0\nbandwidth_factor = 0.5");
    // SimGrid's time for this case.
    assert!((run(&slow, "ring", AllReduce, 64 << 20).time.us() - 6779.0).abs() < 0.05);

    let ring = || level("net", "ring", &[4], "1 GB/s", "1 us");
    assert_eq!(
        run(&with_fault(ring(), "rank = 2\ndelay = '1 ms'"), "direct", SendRecv, 1000).time,
        Time::from_ns(1_002_000)
    );
    assert_eq!(
        run(&with_fault(ring(), "link = [0, 1]\ndown = true"), "direct", SendRecv, 1000).time,
        Time::from_ns(4000)
    );
    // The three ranks that are left send a third of the buffer each, in four steps.
    assert_eq!(run(&with_fault(ring(), "rank = 2\ndown = true"), "ring", AllReduce, 12).bytes_sent.0, 4 * 12);
    let cut_off = with_fault(ring(), "link = [1, 2]\ndown = true\n[[fault]]\nlink = [2, 3]\ndown = true");
    let error = simulate(&cut_off, &request(&cut_off, "ring", AllReduce, 8), &Options::default()).unwrap_err();
    assert!(error.message().starts_with("rank 2 is cut off"), "{error}");
}

#[test]
fn uplinks_are_shared_and_a_dead_nic_is_gone_round() {
    let nodes = level("node", "switch", &[2], "1000 GB/s", "0 ns") + &level("leaf", "switch", &[2], "1 GB/s", "0 ns");
    let fat_tree =
        |uplinks: u32| system(&format!("{nodes}{}ports = {uplinks}", level("spine", "switch", &[2], "1 GB/s", "0 ns")));
    // Each leaf's four ranks send four blocks each to the other leaf.
    assert_close(run(&fat_tree(1), "direct", AllToAll, 8_000_000).time, 16e-3);
    assert_close(run(&fat_tree(2), "direct", AllToAll, 8_000_000).time, 8e-3);
    let one_nic = system(&format!("{nodes}[[fault]]\nlevel = 'leaf'\nmember = 0\nport = 1\ndown = true"));
    assert_close(run(&one_nic, "direct", AllToAll, 4_000_000).time, 4e-3);
}

#[test]
fn gather_and_scatter_move_each_block_over_the_roots_link_once() {
    for collective in [Gather, Scatter] {
        let call = run(&switch(8, "1 GB/s", "1 us"), "direct", collective, 8_000_000);
        assert_close(call.time, 7e-3 + 2e-6);
        assert_eq!(call.bytes_sent, Bytes(7_000_000));
        let system = switch(8, "1 GB/s", "1 us");
        assert_close(lower_bound(&system, &request(&system, "direct", collective, 8_000_000)).unwrap(), 7e-3);
        assert_eq!(run(&config("systems/h100-cluster"), "nccl", collective, 80 << 20).bytes_sent, Bytes(79 << 20));
    }
}

#[test]
fn an_algorithm_pays_its_own_overheads_and_large_calls_change_the_default() {
    let software = "algorithm = 'recursive-doubling'\nlarge_calls = { from = '1 MB', algorithm = 'ring' }\n\
        [overheads.ring]\nlaunch = '7 us'\nmessage = '2 us'\nramp = '8 us'\nramp_size = '1 MB'\nbandwidth = '5 GB/s'\n\
        [overheads.other]\nlaunch = '3 us'\noffload = '16 B'\n";
    let system = system(&format!("{software}{}", level("net", "switch", &[4], "10 GB/s", "0 ns")));
    let time = |size: u64| {
        let request = collsim_sim::Request::new(&system, AllReduce, Bytes(size), None);
        simulate(&system, &request, &Options::default()).unwrap().time
    };
    assert_close(time(1_000_000), 7e-6 + 6.0 * (2e-6 + 8e-6 / 4.0 + 250e3 / 5e9 + 250e3 / 10e9));
    assert_close(time(1000), 3e-6 + 2.0 * 1000.0 / 10e9);
    assert_close(time(16), 2.0 * 16.0 / 10e9);
}
