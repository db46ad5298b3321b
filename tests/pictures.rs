//! What the pictures of networks and studies show.

use std::collections::BTreeSet;

use collsim_base::{Bytes, Fidelity, Time};
use collsim_machine::Link;
use collsim_report::{NetworkPlot, Plot, PlotLink, link_loads, topology};
use proptest::prelude::*;

use crate::common::fabrics::random_fabric;
use crate::common::{Folder, config, level, root, seeded, system, with};

fn texts(svg: &str) -> Vec<String> {
    svg.split("</text>").filter_map(|part| Some(part.rsplit_once('>')?.1.trim().to_string())).collect()
}

fn network_of(example: &str) -> NetworkPlot {
    topology(config(&format!("examples/{example}")).fabric()).pop().unwrap()
}

#[test]
fn a_tree_is_written_with_the_counts_of_the_whole_system() {
    for (example, counts) in [
        ("fat-tree", &["128 nodes", "16 leaves", "8 spines", "64 down, 64 up each"][..]),
        ("fat-tree-rail-only", &["2048 nodes", "256 leaves", "128 spines"]),
        ("fat-tree-rail-optimised-three-tiers", &["2048 nodes", "256 leaves", "256 spines", "128 cores"]),
        ("rails-without-spines", &["128 nodes", "8 switches", "1024 links that carry"]),
    ] {
        let found = texts(&network_of(example).svg().unwrap());
        assert!(counts.iter().chain(&["…"]).all(|&text| found.contains(&text.into())), "{example}: {found:?}");
    }
}

#[test]
fn rails_reach_as_high_as_switches_serve_only_one() {
    // How many rails the lines of each level have, and the most that meet at one of its switches.
    let rails = |example: &str, level: &str| {
        let plot = network_of(example);
        let lines = Vec::from_iter(plot.links.iter().filter(|it| it.name.starts_with(level) && it.rail.is_some()));
        let at = |end| BTreeSet::from_iter(lines.iter().filter(|it| it.ends[1] == end).map(|it| it.rail)).len();
        (BTreeSet::from_iter(lines.iter().map(|it| it.rail)).len(), lines.iter().map(|it| at(it.ends[1])).max())
    };
    for (example, leaves, spines) in [
        ("fat-tree", (8, Some(8)), (0, None)),
        ("fat-tree-rail-optimised", (8, Some(1)), (8, Some(8))),
        ("fat-tree-rail-only", (8, Some(1)), (8, Some(1))),
        ("rails-without-spines", (8, Some(1)), (0, None)),
    ] {
        assert_eq!([rails(example, "network"), rails(example, "spine")], [leaves, spines], "{example}");
    }
}

#[test]
fn a_sample_of_a_tree_holds_its_busiest_link_its_dead_link_and_its_cut() {
    let file = std::fs::read_to_string(root().join("configs/examples/fat-tree-three-tiers.toml")).unwrap();
    let fault = "[[fault]]\nlevel = 'network'\nmember = 1234\nport = 5\ndown = true";
    let (sound, faulty) = (system(&file), system(&(file + fault)));
    let dead = Vec::from_iter(topology(faulty.fabric()).pop().unwrap().links.into_iter().filter(|it| it.dead));
    assert_eq!(Vec::from_iter(dead.iter().map(|it| &it.key)), ["level=\"network\", group=154, link=[2, 8], port=5"]);

    let busy = Link { level: 3, group: 0, plane: 1000, from: 2, to: 4 };
    let cut = Link { level: 2, group: 1, plane: 30, from: 40, to: 64 };
    let plots = link_loads(sound.fabric(), &[(busy, Bytes(1000))], Time::from_ps(1_000_000), Fidelity::Exact, &[cut]);
    let keys = |is_so: fn(&PlotLink) -> bool| {
        Vec::from_iter(plots[0].1.links.iter().filter(|it| is_so(it)).map(|it| it.key.as_str()))
    };
    assert_eq!(keys(|it| it.load > 0.0), ["level=\"core\", link=[2, 4], port=1000"]);
    assert_eq!(keys(|it| it.is_cut), ["level=\"spine\", group=1, link=[40, 64], port=30"]);
}

#[test]
fn a_colour_means_one_load_on_every_level() {
    let rings = ["inner", "outer"].map(|name| level(name, "ring", &[4], "1 GB/s", "1 us"));
    let link = |level| Link { level, group: 0, plane: 0, from: 0, to: 1 };
    let (loads, time) = ([(link(0), Bytes(100)), (link(1), Bytes(1000))], Time::from_ps(1_000_000));
    let plots = link_loads(system(&rings.concat()).fabric(), &loads, time, Fidelity::Exact, &[]);
    let ends_at_100 = |(_, plot): &(u32, NetworkPlot)| texts(&plot.svg().unwrap()).contains(&"100".into());
    assert_eq!(Vec::from_iter(plots.iter().map(ends_at_100)), [true, true]);
}

#[test]
fn one_slow_link_shows_among_those_that_share_its_line() {
    let file = std::fs::read_to_string(root().join("configs/examples/fat-tree.toml")).unwrap();
    let slow = system(&(file + "[[fault]]\nlevel = 'spine'\nmember = 9\nport = 30\nbandwidth_factor = 0.2"));
    let plot = topology(slow.fabric()).pop().unwrap();
    let faulty = Vec::from_iter(plot.links.iter().filter(|it| it.is_faulty).map(|it| &it.key));
    assert_eq!(faulty, ["level=\"spine\", link=[9, 16], port=30"]);
    assert!(plot.svg().unwrap().contains("link whose rate a fault changes"));
}

#[test]
fn a_twist_shows_where_stubs_land() {
    let plot = network_of("twisted-torus");
    let lands = |key: &str| plot.links.iter().find(|it| it.key.ends_with(key)).unwrap().stub.clone().map(|it| it.label);
    assert_eq!(["[0, 1]", "[0, 16]", "[3, 64]"].map(lands), [None, Some(None), Some(Some("64".into()))]);
    assert!(texts(&plot.svg().unwrap()).contains(&"z = 0, wraps to z = 4".into()));
}

#[test]
fn each_link_of_a_grid_is_one_line() {
    for (kind, shape, more) in [
        ("torus", &[4, 4, 8][..], "twist = [[0, 0, 4], [0, 0, 4], [0, 0, 0]]"),
        ("torus", &[3, 2, 4], "twist = [[0, 0, 0], [0, 0, -1], [1, 0, 0]]"),
        ("torus", &[8, 4], "twist = [[0, 0], [4, 0]]"),
        ("torus", &[2, 3, 1, 2, 3], ""),
        ("torus", &[2; 8], ""),
        ("torus", &[5, 3], ""),
        ("mesh", &[3, 3, 3], ""),
    ] {
        let system = system(&(level("grid", kind, shape, "1 GB/s", "1 us") + more));
        let links = topology(system.fabric()).remove(0).links;
        let distinct = BTreeSet::from_iter(links.iter().map(|it| &it.key)).len();
        assert_eq!([links.len(), distinct], [system.fabric().census(0).links as usize; 2], "{shape:?}");
    }
}

#[test]
fn the_picture_of_a_huge_machine_stays_small() {
    let tree = with(&config("examples/fat-tree-three-tiers"), &["core.shape=[128]"]);
    for system in [tree, system(&level("grid", "torus", &[32, 32, 256], "1 GB/s", "1 us"))] {
        assert!(topology(system.fabric()).iter().all(|plot| (1..=4096).contains(&plot.links.len())));
    }
}

#[test]
fn a_package_shows_its_ports() {
    for name in ["systems/sip6", "examples/sip64"] {
        let svg = topology(config(name).fabric())[0].svg().unwrap();
        // One die, and the legend's sample.
        assert_eq!(svg.matches("#F5C04A").count(), 2, "{name}");
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn every_level_of_any_fabric_has_lines(text in random_fabric()) {
        let system = system(&text);
        let plots = topology(system.fabric());
        for tier in system.fabric().tiers() {
            let mut lines = plots.iter().flat_map(|plot| &plot.links);
            prop_assert!(lines.any(|it| it.name.starts_with(&tier.level.name)), "{}", tier.level.name);
        }
        prop_assert!(plots.iter().all(|plot| plot.svg().is_ok()));
    }
}

/// A study of so many designs, of which the later are the faster and the dearer.
fn swept(designs: usize) -> Folder {
    let variant = |it| format!("d{it:02} = {{ wire.bandwidth = '{} GB/s', wire.link_cost = {} }}\n", 10 + it, 1 + it);
    let variants = String::from_iter((0..designs).map(variant));
    let folder = Folder::new();
    folder.write("ring.toml", level("wire", "ring", &[4], "50 GB/s", "1 us"));
    folder.write("s.toml", format!("system = 'ring.toml'\nsize = ['1MiB', '8MiB']\n[variant]\n{variants}"));
    assert_eq!(folder.collsim("sweep s.toml --out out").status, 0);
    folder
}

/// Of the marker that is drawn just before a name.
fn colour_of(svg: &str, name: &str) -> String {
    let before = svg.split_once(&format!("\n{name}\n")).unwrap().0.rsplit_once("<text").unwrap().0;
    before.rsplit_once("fill=\"#").unwrap().1[..6].into()
}

#[test]
fn each_design_is_in_every_plot_in_a_colour_of_its_own() {
    let folder = swept(12);
    let [time, bandwidth, front] = ["time", "bandwidth", "front"].map(|plot| {
        let svg = folder.read(&format!("out/plots/{plot}.svg"));
        Vec::from_iter((0..12).map(|it| colour_of(&svg, &format!("d{it:02}"))))
    });
    assert_eq!([&bandwidth, &front], [&time; 2]);
    assert_eq!(BTreeSet::from_iter(time).len(), 12);
}

#[test]
fn a_plot_says_which_designs_it_leaves_out() {
    let folder = swept(18);
    let [time, front] = ["time", "front"].map(|plot| folder.read(&format!("out/plots/{plot}.svg")));
    assert!(time.contains("The best 16 of 18 are shown. Left out: d00; d01."));
    assert_eq!(colour_of(&time, "d17"), colour_of(&front, "d17"));
}

#[test]
fn a_design_study_names_choices_that_tie() {
    let folder = Folder::new();
    folder.write("ring.toml", level("wire", "ring", &[4], "50 GB/s", "1 us") + "link_cost = 1e6");
    let choices = "[variant]\none = {}\ntwin = {}\nslow = { wire = { bandwidth = '5 GB/s', link_cost = 5e5 } }";
    folder.write(
        "d.toml",
        format!("system = 'ring.toml'\ngoal.minimize = 'time'\nmix = [{{ size = '1 GB' }}]\n{choices}"),
    );
    assert_eq!(folder.collsim("design d.toml --out out").status, 0);
    let found = texts(&folder.read("out/plots/front.svg"));
    assert!(["1. one", "2. twin", "3. slow", "3M"].iter().all(|&text| found.contains(&text.into())), "{found:?}");
}
