//! Random systems of every topology, with every routing, and with faults.

use proptest::prelude::*;
use proptest::sample::select;

use super::level;

fn routing() -> impl Strategy<Value = &'static str> {
    let ecmp = ["routing = 'ecmp'\n", "routing = 'ecmp'\npaths = 3\n"];
    select(vec!["", ecmp[0], ecmp[1], "routing = 'spray'\n", "routing = 'adaptive'\n"])
}

/// A ring with chords, whose members also hang on two switches.
fn graph(members: u32, chords: &[(u32, u32)]) -> String {
    let ring = (0..members).map(|member| (member, (member + 1) % members));
    let switches = (0..members).map(|member| (member, members + member % 2)).chain([(members, members + 1)]);
    let chords = chords.iter().map(|(a, b)| (a % members, b % members));
    let pairs = ring.chain(switches).chain(chords).filter(|(a, b)| a != b).map(|(a, b)| (a.min(b), a.max(b)));
    let link =
        |(a, b): (u32, u32)| format!("{{ between = [{a}, {b}], bandwidth = '{} GB/s' }}", 20 + 10 * ((a + b) % 3));
    let links = Vec::from_iter(std::collections::BTreeSet::from_iter(pairs).into_iter().map(link));
    level("network", "graph", &[members], "50 GB/s", "300 ns")
        + &format!("switches = 2\nlinks = [{}]\n", links.join(", "))
}

/// The levels between nodes, of which the first is called `network`.
fn network() -> impl Strategy<Value = String> {
    let plain = |topology: &str, shape: &[u32]| level("network", topology, shape, "50 GB/s", "300 ns");
    let above = |name: &str, ports: u32, more: &str| {
        level(name, "switch", &[2], "40 GB/s", "500 ns") + &format!("ports = {ports}\n{more}")
    };
    let rails = select(vec!["", "rails = 'optimised'\n", "rails = 'only'\n"]);
    let twists = select(vec!["[[0, 0], [0, 0]]", "[[0, 1], [0, 0]]", "[[0, 0], [2, 0]]", "[[0, 1], [1, 0]]"]);
    let by_dimension = "bandwidth=['50 GB/s', '20 GB/s']";
    prop_oneof![
        (select(vec!["ring", "mesh", "full", "switch"]), 2..4u32, routing())
            .prop_map(move |(it, side, how)| plain(it, &[side, 2]) + how),
        (twists, 3..5u32, 2..4u32, routing()).prop_map(move |(twist, x, y, how)| {
            plain("torus", &[x, y]).replace("bandwidth='50 GB/s'", by_dimension) + &format!("twist = {twist}\n{how}")
        }),
        (1..3u32, 3..5u32, 2..4u32, prop_oneof![3 => routing(), 1 => Just("routing = 'valiant'\n")])
            .prop_map(move |(p, g, h, how)| { plain("dragonfly", &[p, 2, g]) + &format!("global_links = {h}\n{how}") }),
        (4..8u32, any::<[(u32, u32); 3]>(), routing()).prop_map(|(members, chords, how)| graph(members, &chords) + how),
        (rails, 1..3u32, select(vec![None, Some(""), Some("rails = 'only'\n")]), routing()).prop_map(
            move |(rails, uplinks, core, how)| {
                let core = core.map(|rails| above("core", 4 * uplinks, rails)).unwrap_or_default();
                plain("switch", &[2]) + how + &above("spine", 2 * uplinks, rails) + &core
            }
        ),
    ]
}

/// Of two GPUs a node.
pub fn random_fabric() -> impl Strategy<Value = String> {
    let faults = select(vec![
        "",
        "",
        "[[fault]]\nrank = 1\ndown = true",
        "[[fault]]\nlevel = 'network'\nmember = 1\nport = 0\ndown = true",
        "[[fault]]\nlevel = 'network'\nmember = 0\nport = 1\nbandwidth_factor = 0.3",
        "[[fault]]\nrank = 2\nbandwidth_factor = 2.5",
    ]);
    let node = level("node", "switch", &[2], "200 GB/s", "100 ns");
    (network(), faults).prop_map(move |(network, fault)| format!("[nccl]\ngpu = 'a100'\n{node}{network}{fault}"))
}
