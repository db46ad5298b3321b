//! The searching algorithms and the lower bounds, against optima that are known from elsewhere.

use collsim_base::Collective::{self, AllGather, AllReduce, AllToAll, Broadcast, Reduce, ReduceScatter};
use collsim_collectives::schedule::{Correctness, verify};
use collsim_machine::System;
use collsim_sim::{lower_bound, plan};
use proptest::prelude::*;

use crate::common::{collsim, level, request, run, seeded, system};

const GIB: u64 = 1 << 30;

fn grid(topology: &str, shape: &[u32]) -> String {
    level("grid", topology, shape, "100 GB/s", "10 ns")
}

fn dead(links: &[[u32; 2]]) -> String {
    links.iter().map(|ends| format!("[[fault]]\nlink = {ends:?}\ndown = true\n")).collect()
}

fn bound_us(system: &System, collective: Collective) -> f64 {
    lower_bound(system, &request(system, "direct", collective, GIB)).unwrap().us()
}

/// For which a link of 100 GB/s is held by so many `buffers`.
fn link_us(buffers: f64) -> f64 {
    buffers * GIB as f64 / 1e5
}

#[test]
fn schedules_and_bounds_meet_at_the_optimum() {
    let faulty = grid("mesh", &[8, 8]) + &dead(&[[27, 28], [10, 18], [45, 46]]);
    let dragonfly = "[[level]]\nname = 'net'\ntopology = 'dragonfly'\nshape = [2, 2, 5]\nglobal_links = 2\n\
        bandwidth = ['400 GB/s', '200 GB/s', '25 GB/s']\nlatency = '10 ns'\n";
    for (text, algorithm, collective, buffers) in [
        // Each spanning tree takes one link fewer than there are ranks.
        (grid("mesh", &[8, 8]), "forest", AllReduce, 63.0 / 112.0),
        (faulty.clone(), "forest", AllReduce, 63.0 / 109.0),
        // A corner has two links.
        (grid("mesh", &[5, 5]), "forest", AllGather, 24.0 / 25.0 / 2.0),
        // Seven links are left across the middle.
        (faulty, "concurrent-flow", AllToAll, 32.0 * 32.0 / 64.0 / 7.0),
        (grid("torus", &[8, 8]), "concurrent-flow", AllToAll, 32.0 * 32.0 / 64.0 / 16.0),
        // Its five groups are joined by ten links of a quarter of the rate.
        (dragonfly.into(), "forest", AllReduce, 4.0 * 4.0 / 10.0),
        (dragonfly.into(), "concurrent-flow", AllToAll, 4.0 * 4.0 * 4.0 / 20.0),
    ] {
        let (system, optimum) = (system(&text), link_us(buffers));
        let (time, bound) = (run(&system, algorithm, collective, GIB).time.us(), bound_us(&system, collective));
        assert!((bound / optimum - 1.0).abs() < 1e-6, "{collective}: {bound}, not {optimum}, on {text}");
        assert!((1.0..1.06).contains(&(time / optimum)), "{collective}: {time} against {optimum} on {text}");
    }
}

#[test]
fn the_bound_finds_bottlenecks_that_dead_links_make() {
    // A square of four ranks in a corner hangs on one link.
    let pocket = system(&(grid("mesh", &[8, 8]) + &dead(&[[1, 2], [9, 10], [8, 16]])));
    assert!((bound_us(&pocket, AllGather) / link_us(60.0 / 64.0) - 1.0).abs() < 1e-6);
    // Three columns hang on five links.
    let narrow = system(&(grid("mesh", &[8, 8]) + &dead(&[[2, 3], [26, 27], [58, 59]])));
    assert!((bound_us(&narrow, AllToAll) / link_us(24.0 * 40.0 / 64.0 / 5.0) - 1.0).abs() < 1e-6);
}

#[test]
fn meshes_that_are_joined_at_their_edges_are_one_torus() {
    let joined = level("die", "mesh", &[2, 2], "100 GB/s", "10 ns") + &grid("torus", &[3, 3]) + "attach = 'edge'\n";
    let [joined, flat] = [joined, grid("torus", &[6, 6])].map(|text| system(&text));
    // The number of each rank on the flat one.
    let place = |rank: u32| 2 * (rank / 4 % 3) + rank % 2 + 6 * (2 * (rank / 12) + rank / 2 % 2);
    let links = |system: &System, place: &dyn Fn(u32) -> u32| {
        let rank = |end| if let collsim_machine::Vertex::Rank(rank) = end { Some(place(rank)) } else { None };
        std::collections::BTreeSet::from_iter(system.fabric().links().map(|link| system.fabric().ends(link).map(rank)))
    };
    assert_eq!(links(&joined, &place), links(&flat, &|rank| rank));
    assert_eq!(bound_us(&joined, AllReduce), bound_us(&flat, AllReduce));
    assert!(run(&joined, "forest", AllReduce, GIB).time.us() < 1.1 * run(&flat, "bucket", AllReduce, GIB).time.us());
    assert!(run(&joined, "direct", AllToAll, GIB).time.us() >= bound_us(&flat, AllToAll));
    collsim("show --system h100-cluster --set network.attach=edge").refused_with(&["above an innermost mesh"]);
}

#[test]
fn default_ports_lie_symmetrically() {
    let ports = |shape: &[u32], keys: &str| {
        let system = system(&(level("die", "mesh", shape, "100 GB/s", "10 ns") + &grid("ring", &[4]) + keys));
        std::collections::BTreeSet::from_iter(system.top().port_ranks())
    };
    assert_eq!(ports(&[4, 4], "ports = 4"), [5, 6, 9, 10].into());
    assert_eq!(ports(&[8, 3], "ports = 2"), [10, 13].into());
    assert_eq!(ports(&[4, 4], "ports = 2\nattach = 'edge'"), [4, 7, 8, 11].into());
}

#[test]
fn bucket_splits_by_the_rates_of_the_dimensions() {
    let text = "[[level]]\nname = 'net'\ntopology = 'torus'\nshape = [16, 16]\nbandwidth = ['300 GB/s', '100 GB/s']\n";
    let unequal = system(text);
    // Equal parts would hold the slow links for half of the buffer.
    assert!(run(&unequal, "bucket", AllReduce, GIB).time.us() < link_us(0.3));
    for collective in [AllReduce, AllGather, ReduceScatter] {
        let small = system(&text.replace("16, 16", "3, 4"));
        let schedule = plan(&small, &request(&small, "bucket", collective, 1_000_003)).unwrap().schedule;
        assert!(matches!(verify(&schedule).unwrap(), Correctness::Correct { .. }));
        let exported = collsim_collectives::msccl::export("bucket", &schedule).unwrap().to_string();
        let folder = crate::common::Folder::new();
        assert_eq!(folder.write("bucket.xml", exported).collsim("verify --schedule bucket.xml").status, 0);
    }
}

#[test]
fn by_default_each_level_runs_about_its_best_algorithm() {
    for (topology, shape) in [("ring", &[16][..]), ("mesh", &[6, 4]), ("switch", &[12]), ("full", &[8])] {
        for (device, size) in
            ["", "[device]\nreduce_latency = '2 us'\n"].into_iter().flat_map(|it| [(it, 4096), (it, GIB)])
        {
            let time = |key: &str| {
                let text = format!("{device}{}{key}", level("net", topology, shape, "100 GB/s", "500 ns"));
                run(&system(&text), "hierarchical", AllReduce, size).time.us()
            };
            let best = ["ring", "direct", "halving-doubling"].map(|it| time(&format!("algorithm = '{it}'")));
            assert!(
                best.iter().all(|&named| time("") < 1.15 * named),
                "{topology} {device} {size}: {} {best:?}",
                time("")
            );
        }
    }
}

#[test]
fn synthesized_is_as_good_as_a_forest_at_large_sizes() {
    let mesh = system(&level("grid", "mesh", &[5, 5], "100 GB/s", "500 ns"));
    let time = |algorithm, size| run(&mesh, algorithm, AllReduce, size).time;
    assert_eq!(time("synthesized", GIB), time("forest", GIB));
    assert!(time("synthesized", 1 << 16) <= time("forest", 1 << 16));
}

#[test]
fn a_machine_that_is_cut_in_two_or_too_large_is_refused() {
    let line = "run --system $ROOT/configs/examples/swing-torus-64x64.toml --size 1M --algorithm";
    collsim(&format!("{line} forest --collective all_gather")).refused_with(&["at most 1024 ranks"]);
    collsim(&format!("{line} concurrent-flow --collective all_to_all")).refused_with(&["at most 128 ranks"]);
    let halves = system(&(grid("mesh", &[2, 2]) + &dead(&[[0, 1], [2, 3]])));
    assert!(plan(&halves, &request(&halves, "forest", AllReduce, 8)).is_err_and(|it| it.message().contains("cut off")));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn on_grids_with_faults_a_forest_is_right_and_never_beats_the_bound(
        topology in prop::sample::select(&["mesh", "torus"][..]),
        (width, height) in (3..6u32, 3..5u32),
        faults in prop::collection::vec((0..2u32, 0..3u32, prop::sample::select(&["down = true", "bandwidth_factor = 0.3"][..])), 0..3),
        collective in prop::sample::select(&[AllReduce, AllGather, ReduceScatter, Broadcast, Reduce][..]),
    ) {
        let fault = |&(x, y, effect): &(u32, u32, &str)| format!("[[fault]]\nlink = [{}, {}]\n{effect}\n", y * width + x, y * width + x + 1);
        let system = system(&(grid(topology, &[width, height]) + &String::from_iter(faults.iter().map(fault))));
        let request = request(&system, "forest", collective, 3_000_001);
        let verdict = verify(&plan(&system, &request).unwrap().schedule).unwrap();
        prop_assert!(matches!(verdict, Correctness::Correct { .. }), "{verdict:?}");
        prop_assert!(run(&system, "forest", collective, 3_000_001).time >= lower_bound(&system, &request).unwrap());
    }
}

#[test]
fn an_explanation_names_the_cut_and_what_the_limit_is() {
    let folder = crate::common::Folder::new();
    folder.write("mesh.toml", grid("mesh", &[4, 4]));
    let explained = |more: &str| folder.collsim(&format!("run --system mesh.toml --size 64MiB --explain {more}")).out;
    let (tight, loose) = (explained("--collective all_to_all"), explained("--algorithm ring"));
    assert!(tight.contains("GB/s that join 8 of the ranks") && tight.contains("limit is the network"), "{tight}");
    explained("--collective all_to_all --plot cut.svg");
    assert!(folder.read("cut.svg").contains("the cut that sets the bound"));
    assert!(loose.contains("16 parts") && loose.contains("limit is the schedule"), "{loose}");

    let study = "system = 'mesh.toml'\nsize = '64MiB'\nalgorithm = 'ring'\nset.grid.topology = ['mesh', 'torus']";
    let summary = folder.write("study.toml", study).collsim("sweep study.toml --out out").out;
    assert!(summary.contains("better schedules could change the order"), "{summary}");
    assert!(folder.read("out/winners.csv").contains("over_bound_pct"));
}
