#![allow(clippy::unwrap_used)]

use collsim_machine::{Fabric, Fault, Level, Router, Steering, Vertex, squarest};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn level(name: &str, topology: &str, shape: &[u32], more: &str) -> Level {
    let text = format!("name='{name}'\ntopology='{topology}'\nshape={shape:?}\nbandwidth='1 GB/s'\n{more}");
    toml::from_str(&text).unwrap()
}

fn route(fabric: &Fabric, from: u32, to: u32) -> Vec<String> {
    Router::new(fabric).route(from, to, Steering::default()).unwrap().timed().map(|it| fabric.describe(it)).collect()
}

#[test]
fn narrow_dimensions_have_one_cable_or_none() {
    let cables = |shape: &[u32]| Fabric::new(&[level("t", "torus", shape, "")], &[]).unwrap().links().count() / 2;
    assert_eq!([cables(&[2, 2]), cables(&[2, 4]), cables(&[1, 8]), cables(&[4, 2, 3])], [4, 12, 8, 60]);
}

#[test]
fn a_lone_port_sits_at_the_centre_and_routes_go_dimension_by_dimension() {
    let levels = [level("cube", "mesh", &[4, 4], ""), level("sip", "torus", &[3, 2], "ports = 1")];
    let fabric = Fabric::new(&levels, &[]).unwrap();
    let expected =
        ["cube: rank 5 -> rank 6", "cube: rank 6 -> rank 10", "sip: rank 10 -> rank 42", "sip: rank 42 -> rank 90"];
    assert_eq!(route(&fabric, 5, 90), expected);
    assert_eq!(fabric.links_of(10).filter(|link| link.level == 1).count(), 3);
}

#[test]
fn ports_above_a_switch_of_nodes_are_its_uplinks() {
    let levels = [
        level("node", "switch", &[2], ""),
        level("leaf", "switch", &[4], ""),
        level("spine", "switch", &[2], "ports = 2"),
    ];
    let expected = [
        "leaf: rank 1 -> switch 0",
        "spine: leaf 0 -> switch 1",
        "spine: switch 1 -> leaf 1",
        "leaf: switch 2 -> rank 11",
    ];
    assert_eq!(route(&Fabric::new(&levels, &[]).unwrap(), 1, 11), expected);
}

#[test]
fn routes_go_round_dead_links_until_a_rank_is_cut_off() {
    let ring = [level("r", "ring", &[5], "")];
    let dead = |link| Fault { link: Some(link), down: Some(true), ..Fault::default() };
    assert_eq!(route(&Fabric::new(&ring, &[dead([1, 0])]).unwrap(), 0, 1).len(), 4);
    let fabric = Fabric::new(&ring, &[dead([0, 1]), dead([1, 2])]).unwrap();
    let error = Router::new(&fabric).route(1, 3, Steering::default()).err().unwrap();
    assert!(error.message().starts_with("rank 1 is cut off"), "{error}");
}

#[test]
fn a_graph_takes_the_way_of_least_latency() {
    let links = "switches = 1\nlatency = '1 ns'\n\
        links = [{ between = [0, 1], latency = '5 ns' }, { between = [0, 2] }, { between = [2, 1] }]";
    let fabric = Fabric::new(&[level("g", "graph", &[2], links)], &[]).unwrap();
    assert_eq!(route(&fabric, 0, 1), ["g: rank 0 -> switch 0", "g: switch 0 -> rank 1"]);
}

#[test]
fn shapes_are_as_square_as_can_be() {
    assert_eq!([squarest(6, 2), squarest(7, 2), squarest(64, 2)], [[3, 2], [7, 1], [8, 8]]);
    assert_eq!(squarest(60, 3), [5, 4, 3]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_route_is_an_unbroken_chain_of_real_links(
        levels in prop::collection::vec((0..5usize, 1..4u32, 1..3u32, 0..4u32), 1..4),
        ends in any::<[u32; 2]>(),
    ) {
        let levels: Vec<_> = levels.iter().enumerate().map(|(index, &(topology, w, h, ports))| {
            let ports = if ports == 0 { String::new() } else { format!("ports = {ports}") };
            level(&index.to_string(), ["ring", "mesh", "torus", "switch", "full"][topology], &[w, h], &ports)
        }).collect();
        let fabric = Fabric::new(&levels, &[]).unwrap();
        let links: std::collections::HashSet<_> = fabric.links().collect();
        prop_assert!(links.len() as u64 <= fabric.link_count());
        let [from, to] = ends.map(|end| end % fabric.ranks());
        let mut here = Vertex::Rank(from);
        for link in &Router::new(&fabric).route(from, to, Steering::default()).unwrap().links {
            prop_assert!(links.contains(link));
            prop_assert_eq!(fabric.ends(*link)[0], here);
            here = fabric.ends(*link)[1];
        }
        prop_assert_eq!(here, Vertex::Rank(to));
    }
}

#[test]
fn a_member_has_one_cut_however_many_of_its_links_are_faulty() {
    let fault: Fault = toml::from_str("random = 'links'\nshare = 1.0\nbandwidth_factor = 0.5").unwrap();
    let cuts = Fabric::new(&[level("f", "full", &[20], "")], &[fault]).unwrap().cuts(None);
    assert!(cuts.len() <= 20, "{} cuts", cuts.len());
    assert_eq!(cuts[0].bytes_per_second, 19.0 * 0.5e9);
}
