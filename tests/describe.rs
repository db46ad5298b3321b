//! What systems are built of, against published counts; and keys that do not fit.

use serde_json::{Value, json};

use crate::common::{Folder, collsim, level};

fn column(described: &Value, key: &str) -> Value {
    described["levels"].as_array().unwrap().iter().map(|level| level[key].clone()).collect()
}

fn describe(options: &str) -> Value {
    collsim(&format!("describe --system {options} --format json")).json()
}

/// 16 planes of 48 switches, 1,024 copper and 1,024 optical cables (Hoefler et al., SC22).
#[test]
fn hammingmeshs_fat_tree_has_its_published_parts_and_price() {
    for rails in ["only", ""] {
        let tree = describe(&format!("hammingmesh-fat-tree --set spine.rails={rails}"));
        assert_eq!([column(&tree, "switches"), column(&tree, "links")], [json!([512, 256]), json!([16384, 16384])]);
        assert_eq!((tree["cost"].as_f64().unwrap() / 1e5).round(), 253.0);
    }
}

/// 32,768 GPUs in domains of 256, on 64-port switches (Wang et al., arXiv:2307.12169).
#[test]
fn rails_alone_need_fewer_switches_than_three_tiers() {
    let switches = |tiers: &[(u32, &str)]| {
        let tier = |(index, (members, more)): (usize, &(u32, &str))| {
            level(&format!("tier{index}"), "switch", &[*members], "400 Gb/s", "0 s") + &format!("radix = 64\n{more}\n")
        };
        let text = level("domain", "switch", &[256], "450 GB/s", "0 s")
            + &String::from_iter(tiers.iter().enumerate().map(tier));
        let described = Folder::new().write("s.toml", text).collsim("describe --system s.toml --format json").json();
        column(&described, "switches").as_array().unwrap()[1..].iter().map(|it| it.as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!(switches(&[(32, ""), (4, "ports = 8192\nrails = 'only'")]), 1536);
    assert_eq!(switches(&[(32, ""), (2, "ports = 8192\nrails = 'only'"), (2, "ports = 16384\nrails = 'only'")]), 2560);
}

#[test]
fn diameters_and_bisections_are_the_known_ones() {
    for (options, links, diameter, bisection_gb_s) in [
        ("package-64", 128, 8, 1600.0),
        ("package-64 --set package.topology=mesh", 112, 14, 800.0),
        ("package-64 --set package.topology=ring", 64, 32, 200.0),
        ("package-64 --set package.topology=full", 2016, 1, 102_400.0),
        ("package-64 --set package.topology=switch", 64, 2, 3200.0),
        ("package-64 --set \"package.bandwidth=['100 GB/s', '25 GB/s']\"", 128, 8, 400.0),
        ("twisted-torus --set slice.twist=", 384, 8, 1600.0),
        ("twisted-torus", 384, 6, 3200.0),
        ("twisted-torus --set slice.shape=[4,8,8] --set slice.twist=[[0,4,4],[0,0,0],[0,0,0]]", 768, 6, 6400.0),
        // Eight groups, of which each has a link to every other and a second to the opposite one.
        ("dragonfly --nodes 64 --set network.bandwidth=1GB/s", 64 + 48 + 32, 5, 16.0),
    ] {
        let level = &describe(options)["levels"][0];
        let found = json!([level["links"], level["diameter"], level["bisection_gb_s"]]);
        assert_eq!(found, json!([links, diameter, bisection_gb_s]), "{options}");
    }
}

#[test]
fn every_example_is_described_and_drawn() {
    for example in collsim("list examples --format json").json().as_array().unwrap() {
        let (folder, name) = (Folder::new(), example["name"].as_str().unwrap());
        let described = folder.collsim(&format!("describe --system {name} --plot a.svg --format json")).json();
        assert!(described["ranks"] == example["ranks"] && folder.read("a.svg").contains("Level "), "{name}");
    }
}

#[test]
fn an_explained_plot_shows_the_load_on_each_level() {
    let folder = Folder::new();
    folder.collsim("run --system sip6 --size 1MiB --explain --plot a.svg");
    assert!(["Level cube", "Level sip", "link is busy"].iter().all(|text| folder.read("a.svg").contains(text)));
}

#[test]
fn a_key_that_does_not_fit_is_told_what_would() {
    for (options, words) in [
        ("twisted-torus --set slice.topology=mesh", ["`twist` is for a torus", "topology = \"torus\""]),
        ("twisted-torus --set slice.shape=[4,4]", ["2 lists of 2", "8x4"]),
        ("twisted-torus --set slice.shape=[4,4,4]", ["does not fit", "below 4"]),
        ("twisted-torus --nodes 64", ["twisted", "slice.twist"]),
        ("dragonfly --set network.global_links=1", ["global_links = 2 or more", "at most 5 groups"]),
        ("dragonfly --set network.radix=6", ["needs 7 ports", "radix = 7"]),
        ("dragonfly --nodes 30", ["groups of 8", "take 32"]),
        ("fat-tree-rail-optimised --set network.radix=96", ["radix = 128", "at most 32 members"]),
        ("fat-tree-rail-only --set spine.ports=100", ["8 rails", "ports = 104"]),
        ("package-64 --set package.routing=valiant", ["dragonfly", "is a torus"]),
        ("package-64 --set package.radix=8", ["`radix` is for", "switch"]),
        ("package-64 --set \"package.latency=['1 us']\"", ["1 value for", "list 2"]),
        ("package-64 --set package.link_cost=-1", ["link_cost", "from 0"]),
    ] {
        collsim(&format!("describe --system {options}")).refused_with(&words);
    }
}

#[test]
fn a_setting_that_spoils_another_key_blames_that_key_by_its_levels_name() {
    let twisted = crate::common::config("examples/twisted-torus");
    let error = twisted.with(&["slice.topology=mesh".parse().unwrap()]).map(drop).unwrap_err();
    assert_eq!(error.key(), Some("slice.twist"));
}

#[test]
fn a_file_with_a_base_says_only_what_differs() {
    let folder = Folder::new();
    let time =
        |system: &str| folder.collsim(&format!("run --size 1GiB --format json --system {system}")).json()[0].clone();
    folder.write("s.toml", "base = 'abci-v100'\n\n[[level]]\nname = 'network'\nbandwidth = '50 Gb/s'\n");
    let (own, set) = (time("s.toml"), time("abci-v100 --set 'network.bandwidth=50 Gb/s'"));
    assert!(["time_us", "time_high_us", "extrapolated"].iter().all(|key| own[key] == set[key]), "{own} {set}");
    folder
        .write("s.toml", folder.read("s.toml").replace("Gb/s", ""))
        .collsim("show --system s.toml")
        .refused_with(&["s.toml:5"]);
    folder.write("s.toml", "base = 'abci'").collsim("show --system s.toml").refused_with(&["s.toml:1", "did you mean"]);
}

#[test]
fn a_spine_above_one_leaf_has_its_links() {
    for rails in ["rails = 'optimised'", "rails = 'only'", ""] {
        let text = level("node", "switch", &[8], "450 GB/s", "0 s")
            + &level("leaf", "switch", &[4096], "50 GB/s", "0 s")
            + &level("spine", "switch", &[1], "50 GB/s", "0 s")
            + &format!("ports = 32768\nlink_cost = 2\n{rails}");
        let described = Folder::new().write("s.toml", text).collsim("describe --system s.toml --format json").json();
        assert_eq!((&described["levels"][2]["links"], described["cost"].as_f64()), (&json!(32768), Some(65536.0)));
    }
}
