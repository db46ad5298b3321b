//! The textbook algorithms against closed forms, lower bounds and published results.

use collsim_base::Bytes;
use collsim_base::Collective::{self, AllGather, AllReduce, AllToAll, Broadcast, ReduceScatter};
use collsim_collectives::schedule::{Chunks, CollectiveCall, Correctness, Schedule, verify};
use collsim_machine::System;
use collsim_sim::{Options, Placement, Request, lower_bound, plan, simulate};
use proptest::prelude::*;

use crate::common::{collsim, config, level, request, run, seeded, system};

/// 1 µs a link, and 1,000 bytes a microsecond.
fn grid(topology: &str, shape: &[u32]) -> System {
    system(&format!("format=1\n{}", level("only", topology, shape, "1 GB/s", "1 us")))
}

#[track_caller]
fn assert_takes(system: &System, algorithm: &str, collective: Collective, size: u64, expected_us: f64) {
    let time = run(system, algorithm, collective, size).time.us();
    assert!((time / expected_us - 1.0).abs() < 1e-6, "{algorithm} {collective}: {time}, not {expected_us}");
}

#[test]
fn flat_algorithms_equal_their_closed_forms() {
    let (switch, size) = (grid("switch", &[16]), 3_200_000);
    let (alpha, n, f) = (2.0, 3200.0, 15.0 / 16.0);
    for (algorithm, collective, steps, buffers) in [
        ("ring", AllReduce, 30.0, 2.0 * f),
        ("ring", ReduceScatter, 15.0, f),
        ("ring", Broadcast, 15.0, 2.0 * f),
        ("tree", Broadcast, 4.0, 4.0),
        ("tree", AllReduce, 8.0, 8.0),
        ("recursive-doubling", AllReduce, 4.0, 4.0),
        ("recursive-doubling", AllGather, 4.0, f),
        ("halving-doubling", AllReduce, 8.0, 2.0 * f),
        ("halving-doubling", ReduceScatter, 4.0, f),
        ("direct", AllReduce, 2.0, 2.0 * f),
        ("swing", AllReduce, 8.0, 2.0 * f),
        ("swing-latency", AllReduce, 4.0, 4.0),
        ("pairwise", AllToAll, 15.0, f),
        ("bruck", AllToAll, 4.0, 2.0),
        ("bruck", AllGather, 4.0, f),
    ] {
        assert_takes(&switch, algorithm, collective, size, steps * alpha + buffers * n);
    }
}

#[test]
fn multi_port_algorithms_equal_their_closed_forms() {
    let (size, n) = (2_560_000, 2560.0);
    assert_takes(&grid("ring", &[16]), "bidirectional-ring", AllReduce, size, 30.0 + n * 15.0 / 16.0);
    assert_takes(&grid("torus", &[8, 8]), "bucket", AllReduce, size, 28.0 + n * 63.0 / 64.0 / 2.0);
    assert_takes(&grid("torus", &[8, 8]), "swing", AllReduce, size, 20.0 + n / 2.0 * 69.0 / 64.0);
}

#[test]
fn hierarchical_equals_its_closed_form_and_overlaps_levels_when_large() {
    let [node, network] = [("node", 4, "4 GB/s"), ("network", 2, "1 GB/s")]
        .map(|(name, members, rate)| level(name, "switch", &[members], rate, "1 us"));
    let cluster = system(&format!("format=1\n{node}{network}"));
    for (algorithm, steps) in [("", 2.0), ("ring", 6.0), ("direct", 2.0), ("halving-doubling", 4.0)] {
        let cluster = system(&format!("{node}algorithm = '{algorithm}'\n{network}").replace("algorithm = ''", ""));
        assert_takes(&cluster, "hierarchical", AllReduce, 800_000, 2.0 * steps + 1.5 * 200.0 + 4.0 + 800.0 / 4.0);
    }
    let inner_term = 1.5 * 250_000.0;
    assert!(run(&cluster, "hierarchical", AllReduce, 1_000_000_000).time.us() < 1.1 * inner_term);
}

#[test]
fn hierarchical_is_right_with_each_levels_algorithm_on_any_width() {
    for (algorithm, width) in
        ["direct", "halving-doubling"].into_iter().flat_map(|it| [5, 8, 12].map(|width| (it, width)))
    {
        let of_level = |name, topology, shape: &[u32]| {
            level(name, topology, shape, "1 GB/s", "1 us") + &format!("algorithm = '{algorithm}'\n")
        };
        let system = system(&(of_level("die", "mesh", &[3, 2]) + &of_level("board", "switch", &[width])));
        for (collective, size) in [(AllReduce, 1 << 28), (AllGather, 1001), (ReduceScatter, 1001)] {
            let verdict = verify(&plan(&system, &request(&system, "hierarchical", collective, size)).unwrap().schedule);
            assert!(matches!(verdict, Ok(Correctness::Correct { .. })), "{algorithm} {collective}: {verdict:?}");
        }
    }
}

#[test]
fn the_lanes_of_a_json_schedule_run_side_by_side() {
    // Each lane takes half of an all-gather round a ring of three, and they go opposite ways.
    let lane = |half: i32, way: i32| {
        let step = move |rank: i32, behind: i32| {
            let block = |behind: i32| 2 * (rank - way * behind) + half;
            format!(
                r#"["send", {}, {}], ["receive", {}, {}]"#,
                rank + way,
                block(behind),
                rank - way,
                block(behind + 1)
            )
        };
        format!("[{}]", [0, 1, 2].map(|rank| format!("[{}, {}]", step(rank, 0), step(rank, 1))).join(", "))
    };
    let folder = crate::common::Folder::new();
    folder.write("ring.toml", level("only", "ring", &[3], "1 GB/s", "0 s"));
    folder.write(
        "s.json",
        format!(r#"{{"collective": "all_gather", "blocks": 6, "lanes": [{}, {}]}}"#, lane(0, 1), lane(1, -1)),
    );
    let rows = folder.collsim("run --system ring.toml --schedule s.json --size 6MB --format json").json();
    assert_eq!(rows[0]["time_us"], 2000.0);
}

#[test]
fn topology_matters() {
    for (topology, expected) in [("full", 500.0), ("switch", 3500.0)] {
        let system = system(&format!("format=1\n{}", level("only", topology, &[8], "50 GB/s", "0 ns")));
        assert_takes(&system, "direct", AllReduce, 100_000_000, expected);
    }
}

#[test]
fn a_result_counts_the_bytes_sent() {
    let line = "run --system $ROOT/configs/examples/swing-torus-8x8.toml --nodes 8 --algorithm ring --size 8MiB";
    let row = &collsim(&format!("{line} --format json")).json()[0];
    assert_eq!(row["bytes_sent"], 8 * (14 << 20));
    assert!(["time_us", "algbw_gb_s", "busbw_gb_s"].iter().all(|key| row[key].as_f64() > Some(0.0)));
}

#[test]
fn swing_needs_its_repair_off_powers_of_two() {
    for ranks in [6u32, 10, 12] {
        let unrepaired = Schedule::single(CollectiveCall::new(AllReduce, ranks, Bytes(8), 0), 1, move |lane, rank| {
            for distance in [1, -1, 3, -5].into_iter().take(ranks.next_power_of_two().ilog2() as usize) {
                let peer = (rank as i32 + if rank % 2 == 0 { distance } else { -distance }).rem_euclid(ranks as i32);
                lane.send(peer as u32, Chunks::block(0)).receive_and_add(peer as u32, Chunks::block(0));
            }
        });
        assert!(matches!(verify(&unrepaired), Ok(Correctness::Wrong(flaw)) if flaw.to_string().contains("twice")));
        let (ranks, ring) = (u64::from(ranks), grid("ring", &[ranks]));
        assert_eq!(run(&ring, "swing", ReduceScatter, ranks * 100).bytes_sent, Bytes(ranks * (ranks - 1) * 100));
    }
}

#[test]
fn small_all_reduces_finish_in_the_swing_papers_order() {
    for name in ["examples/swing-torus-8x8", "examples/swing-torus-64x64"] {
        let torus = config(name);
        let times =
            ["swing-latency", "recursive-doubling", "bucket", "ring"].map(|it| run(&torus, it, AllReduce, 32).time);
        assert!(times.is_sorted_by(|a, b| a < b), "{name}: {times:?}");
    }
}

#[test]
fn synthesized_all_gather_matches_tacos() {
    for (topology, shape, gib, bandwidth, latency, tacos_us) in [
        ("mesh", &[5, 5][..], 1, "50 GiB/s", "500 ns", 9606.0),
        ("mesh", &[10, 10], 1, "100 GiB/s", "1 us", 5049.0),
        ("torus", &[3, 3, 3], 1, "50 GiB/s", "500 ns", 3706.20),
        ("torus", &[3, 4, 5], 2, "50 GiB/s", "500 ns", 6676.67),
        ("torus", &[4, 2, 3], 3, "50 GiB/s", "500 ns", 11673.67),
    ] {
        let system = system(&format!("format=1\n{}", level("grid", topology, shape, bandwidth, latency)));
        let time = run(&system, "synthesized", AllGather, gib << 30).time.us();
        println!("{shape:?}: {time}");
        assert!(time <= 1.02 * tacos_us, "{shape:?}: {time}");
    }
}

#[test]
fn synthesized_is_right_on_any_count_and_refuses_too_many() {
    for system in (1..=33).map(|ranks| grid("switch", &[ranks])).chain([grid("torus", &[3, 5])]) {
        let plan = plan(&system, &request(&system, "synthesized", AllReduce, 1001)).unwrap();
        assert!(matches!(verify(&plan.schedule), Ok(Correctness::Correct { .. })));
    }
    collsim("run --system $ROOT/configs/examples/swing-torus-64x64.toml --algorithm synthesized --size 1M")
        .refused_with(&["at most 512 ranks"]);
}

fn any_level(name: &'static str) -> impl Strategy<Value = String> {
    let topology = prop::sample::select(&["ring", "mesh", "torus", "switch", "full"][..]);
    (topology, 1..4u32, 1..3u32, 1..100u32, 0..2000u32).prop_map(move |(topology, x, y, rate, latency)| {
        level(name, topology, &[x, y], &format!("{rate} GB/s"), &format!("{latency} ns"))
    })
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn nothing_is_wrong_or_beats_the_lower_bound(
        (inner, outer) in (any_level("inner"), any_level("outer")),
        ports in prop::sample::select(&["", "ports=1", "ports=2"][..]),
        fault in prop::sample::select(&["delay='0 ns'", "bandwidth_factor=0.1", "bandwidth_factor=3.0"][..]),
        placement in prop::sample::select(vec![Placement::Packed, Placement::Scattered]),
        size in prop::sample::select(&[7u64, 100_001, 1 << 27][..]),
    ) {
        let system = system(&format!("format=1\n{inner}{outer}{ports}\n[[fault]]\nrank=0\n{fault}"));
        for &collective in Collective::OF_BUFFERS {
            for algorithm in system.algorithms_for(collective, None) {
                let plain = request(&system, algorithm.name(), collective, size);
                let request = Request { placement: placement.clone(), root: system.fabric().ranks() / 2, ..plain };
                let verdict = verify(&plan(&system, &request).unwrap().schedule).unwrap();
                let is_correct = matches!(verdict, Correctness::Correct { .. });
                prop_assert!(is_correct, "{} {collective}: {verdict:?}", algorithm.name());
                let time = simulate(&system, &request, &Options::default()).unwrap().time;
                let bound = lower_bound(&system, &request).unwrap();
                prop_assert!(time >= bound, "{} {collective}: {time} < {bound}", algorithm.name());
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn nor_on_any_fabric_or_part_of_one(
        text in crate::common::fabrics::random_fabric(),
        left_out in prop::sample::select(&[0u32, 0, 1, 2, 3][..]),
        placement in prop::sample::select(vec![Placement::Packed, Placement::Scattered]),
        collective in prop::sample::select(Collective::OF_BUFFERS),
        size in prop::sample::select(&[7u64, 100_001, 1 << 24][..]),
    ) {
        let system = system(&text);
        let ranks = (left_out > 0).then(|| system.fabric().ranks() - left_out);
        let is_equal_only = |name: &str| name.contains("nvls") || name.contains("pat");
        for algorithm in system.algorithms_for(collective, None).filter(|it| !is_equal_only(it.name())) {
            let plain = request(&system, algorithm.name(), collective, size);
            let request = Request { placement: placement.clone(), ranks, root: 2, ..plain };
            let verdict = verify(&plan(&system, &request).unwrap().schedule).unwrap();
            prop_assert!(matches!(verdict, Correctness::Correct { .. }), "{}: {verdict:?}", algorithm.name());
            let time = simulate(&system, &request, &Options::default()).unwrap().time;
            let bound = lower_bound(&system, &request).unwrap();
            prop_assert!(time >= bound, "{}: {time} < {bound}", algorithm.name());
        }
    }
}
