//! Routing against closed forms and published figures.

use std::collections::HashMap;

use collsim_base::Bytes;
use collsim_base::Collective::{self, AllReduce, AllToAll, SendRecv};
use collsim_collectives::Algorithm;
use collsim_collectives::schedule::algorithms::Custom;
use collsim_collectives::schedule::{Chunks, CollectiveCall, Schedule};
use collsim_machine::{Router, Steering, System, Vertex};
use collsim_sim::{Options, Placement, Request, simulate};
use proptest::prelude::*;

use crate::common::{Folder, collsim, config, level, request, run, seeded, system, with};

/// Leaves of `n` ranks with as many uplinks, all of 1,000 bytes a microsecond.
fn leaves(count: u32, n: u32, more: &str) -> System {
    let (leaf, spine) =
        (level("leaf", "switch", &[n], "1 GB/s", "0 s"), level("spine", "switch", &[count], "1 GB/s", "0 s"));
    system(&format!("{leaf}{spine}ports = {n}\nuplinks = true\n{more}"))
}

/// The milliseconds in which each of the first `n` ranks sends 1 MB to the one `n` further on.
fn shift(system: &System, n: u32) -> f64 {
    let build = move |call: CollectiveCall, _: &_| {
        Schedule::single(call, 1, move |lane, rank| match rank / n {
            0 => _ = lane.send(rank + n, Chunks::block(0)),
            1 => _ = lane.receive(rank - n, Chunks::block(0)),
            _ => {}
        })
    };
    let algorithm = Algorithm::Custom(Custom::new("shift", SendRecv, None, build));
    let request = Request::new(system, SendRecv, Bytes(1_000_000), Some(algorithm));
    simulate(system, &request, &Options::default()).unwrap().time.us() / 1000.0
}

fn us(system: &System, algorithm: &str, collective: Collective) -> f64 {
    run(system, algorithm, collective, 64 << 20).time.us()
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value / expected - 1.0).abs() <= tolerance, "{value} is not {expected}");
}

/// The expected fullest of n bins over the mean, for n connections of 1, 2, 4 and 16 balls each.
#[test]
fn ecmp_collides_as_balls_in_bins_do() {
    for (n, expected) in [(8, [2.597, 2.101, 1.762, 1.369]), (32, [3.533, 2.707, 2.163, 1.551])] {
        for (paths, expected) in [1, 2, 4, 16].into_iter().zip(expected) {
            let system = leaves(2, n, &format!("routing = 'ecmp'\npaths = {paths}"));
            let mean = (0..1000).map(|seed| shift(&system.clone().with_seed(seed), n)).sum::<f64>() / 1000.0;
            assert_near(mean, expected, 0.03);
        }
    }
}

#[test]
fn a_slow_uplink_holds_spraying_back_and_adaptive_routing_only_by_its_share() {
    for (n, fraction) in [(8, 0.25), (12, 0.5), (32, 0.1)] {
        let fault = format!("[[fault]]\nlevel = 'spine'\nmember = 0\nport = 3\nbandwidth_factor = {fraction}");
        let carried = |routing| f64::from(n) / shift(&leaves(2, n, &format!("routing = '{routing}'\n{fault}")), n);
        assert_near(carried("spray"), f64::from(n) * fraction, 0.001);
        assert_near(carried("adaptive"), f64::from(n - 1) + fraction, 0.001);
    }
}

#[test]
fn dead_uplinks_cost_about_their_share() {
    let dead: String =
        (0..4).map(|port| format!("[[fault]]\nlevel = 'spine'\nmember = 0\nport = {port}\ndown = true\n")).collect();
    for (routing, most) in [("fixed", 1.5), ("spray", 1.2), ("adaptive", 1.2)] {
        for count in [2, 8] {
            // Fast links below leave the uplinks as the only limit.
            let time = |faults: &str| {
                let system = leaves(count, 32, &format!("routing = '{routing}'\n{faults}"));
                us(&with(&system, &["leaf.bandwidth=10 GB/s"]), "direct", AllToAll)
            };
            let slowdown = time(&dead) / time("");
            assert!((32.0 / 28.0 - 0.001..=most).contains(&slowdown), "{routing} on {count}: {slowdown}");
        }
    }
}

fn as_graph(system: &System) -> System {
    let tier = system.top();
    let links =
        Vec::from_iter(tier.links().filter(|([a, b], _)| a < b).map(|(ends, _)| format!("{{between={ends:?}}}")));
    let switches = format!("level.0.switches={}", tier.switches());
    with(system, &["level.0.topology=graph", &switches, &format!("level.0.links=[{}]", links.join(","))])
}

#[test]
fn a_torus_as_a_graph_is_about_as_fast() {
    // With odd widths, going dimension by dimension is perfectly even, which no hash is.
    for (shape, fixed) in [(&[8, 8][..], 0.25), (&[6, 6], 0.25), (&[8, 4], 0.25), (&[4, 4, 4], 0.25), (&[5, 5], 0.4)] {
        for (routing, tolerance) in [("fixed", fixed), ("spray", 0.001)] {
            let torus = system(&format!("{}routing = '{routing}'", level("t", "torus", shape, "100 GB/s", "100 ns")));
            assert_near(us(&as_graph(&torus), "direct", AllToAll), us(&torus, "direct", AllToAll), tolerance);
            assert_near(us(&as_graph(&torus), "ring", AllReduce), us(&torus, "ring", AllReduce), 0.01);
        }
    }
}

#[test]
fn a_clos_as_a_graph_does_not_block() {
    let down = (0..64).map(|rank| [rank, 64 + rank / 8]);
    let up = (64..72).flat_map(|leaf| (72..80).map(move |spine| [leaf, spine]));
    let links = Vec::from_iter(down.chain(up).map(|ends| format!("{{between={ends:?}}}"))).join(",");
    let clos = system(&format!("{}switches = 16\nlinks = [{links}]", level("net", "graph", &[64], "1 GB/s", "0 s")));
    assert_near(shift(&clos, 8), 1.0, 1e-6);
    assert_near(us(&clos, "direct", AllToAll), f64::from(63 << 20) / 1000.0, 1e-6);
}

/// Messages on the busiest link when each pair's is spread over all shortest paths.
#[test]
fn twisting_lowers_the_load_as_computed_for_tpu_v4() {
    for (shape, twist, loads) in [
        ("[4,4,8]", "[[0,0,4],[0,0,4],[0,0,0]]", [128.0, 220.0 / 3.0]),
        ("[4,8,8]", "[[0,4,4],[0,0,0],[0,0,0]]", [256.0, 184.0]),
    ] {
        for (twist, load) in ["", twist].into_iter().zip(loads) {
            let settings = [format!("slice.shape={shape}"), format!("slice.twist={twist}"), "slice.latency=0 s".into()];
            let torus = with(&config("examples/twisted-torus"), &settings.each_ref().map(String::as_str));
            let message_us = f64::from((64 << 20) / torus.fabric().ranks()) / 50e3;
            assert_near(us(&torus, "direct", AllToAll) / message_us, load, 0.005);
        }
    }
}

#[test]
fn rings_keep_to_neighbours_on_a_twisted_torus() {
    for shape_and_twist in [
        ["slice.shape=[4,4,8]"; 2],
        ["slice.shape=[4,8,8]", "slice.twist=[[0,4,4],[0,0,0],[0,0,0]]"],
        ["slice.shape=[3,6]", "slice.twist=[[0,3],[0,0]]"],
        ["slice.shape=[3,9]", "slice.twist=[[0,3],[0,0]]"],
    ] {
        let twisted = with(&with(&config("examples/twisted-torus"), &["slice.algorithm=ring"]), &shape_and_twist);
        for algorithm in ["bucket", "hierarchical", "ring", "bidirectional-ring"] {
            let plain = us(&with(&twisted, &["slice.twist="]), algorithm, AllReduce);
            assert!(us(&twisted, algorithm, AllReduce) <= 1.001 * plain, "{algorithm}");
        }
    }
}

#[test]
fn each_dimension_has_its_own_rate_and_latency() {
    let text = level("t", "mesh", &[2, 2], "1 GB/s", "0 s");
    let mesh = with(&system(&text), &["t.bandwidth=['1 GB/s', '250 MB/s']", "t.latency=['1 ms', '2 ms']"]);
    assert_eq!([shift(&mesh, 1), shift(&mesh, 2)], [2.0, 6.0]);
}

/// Where a whole group sends to the next, one global link carries all of it.
#[test]
fn valiant_routing_escapes_a_dragonflys_worst_case() {
    let dragonfly = with(&config("examples/dragonfly"), &["network.bandwidth=1 GB/s", "network.latency=0 s"]);
    assert_near(shift(&dragonfly, 8), 8.0, 1e-6);
    let valiant = with(&dragonfly, &["network.routing=valiant"]);
    assert!(shift(&valiant, 8) < 2.0 && us(&valiant, "direct", AllToAll) > 1.5 * us(&dragonfly, "direct", AllToAll));
}

#[test]
fn a_spine_that_joins_rails_spares_a_slow_node() {
    let tree = |rails: &str| {
        let levels = [("node", 4, "100 MB/s"), ("leaf", 2, "1 GB/s"), ("spine", 2, "1 GB/s")];
        let levels: String = levels.map(|(name, count, rate)| level(name, "switch", &[count], rate, "0 s")).concat();
        us(&system(&format!("{levels}ports = 8\nrails = '{rails}'\nrouting = 'spray'")), "direct", AllToAll)
    };
    // A rank's blocks for 12 ranks cross its node on other rails, or else only those for its 3 neighbours.
    assert_near(tree("only") / tree("optimised"), 4.0, 1e-3);
}

#[test]
fn seeds_give_a_mean_and_its_spread() {
    let (folder, ecmp) = (Folder::new(), leaves(2, 8, "routing = 'ecmp'"));
    folder.write("s.toml", ecmp.to_toml().unwrap());
    let line = "run --system s.toml --collective send_recv --placement scattered --size 1MB --format json";
    let row = &folder.collsim(&format!("{line} --seed 5 --seeds 40")).json()[0];
    let call = Request { placement: Placement::Scattered, ..request(&ecmp, "direct", SendRecv, 1_000_000) };
    let time = |seed| simulate(&ecmp.clone().with_seed(seed), &call, &Options::default()).unwrap().time;
    let mut times = Vec::from_iter((5..45).map(time));
    times.sort();
    assert_near(row["time_us"].as_f64().unwrap(), times.iter().map(|it| it.us()).sum::<f64>() / 40.0, 1e-9);
    assert!(times[1] < times[37] && [&row["time_p5_us"], &row["time_p95_us"]] == [times[1].us(), times[37].us()]);
    assert!(collsim("run --system sip6 --size 8 --set sip.paths=4").err.contains("`sip.paths` has no effect"));
    assert!(collsim("run --system v100x4 --size 8 --set node.routing=spray").err.contains("only one shortest path"));
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_route_loses_no_byte_and_uses_only_live_links(text in crate::common::fabrics::random_fabric(), ends in any::<[u32; 2]>()) {
        let system = system(&text);
        let fabric = system.fabric();
        let ([from, to], links) = (ends.map(|end| end % fabric.ranks()), Vec::from_iter(fabric.links()));
        prop_assume!(from != to && ![from, to].iter().any(|end| fabric.dead_ranks().contains(end)));
        let mut balance = HashMap::from([(Vertex::Rank(from), 1.0), (Vertex::Rank(to), -1.0)]);
        for (link, share) in Router::new(fabric).route(from, to, Steering::default()).unwrap().shares() {
            prop_assert!(links.contains(&link) && links.contains(&link.reversed()) && fabric.bandwidth(link).is_some());
            for (end, gain) in fabric.ends(link).into_iter().zip([-share, share]) {
                *balance.entry(end).or_default() += gain;
            }
        }
        prop_assert!(balance.values().all(|left: &f64| left.abs() < 1e-9), "{balance:?}");
    }
}
