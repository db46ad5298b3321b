//! The network's energy, and faults and placements that the seed draws.

use serde_json::{Value, json};

use crate::common::{Folder, assert_near, collsim, level, number};

const MIB: f64 = 1048576.0;

fn metered() -> Folder {
    let folder = Folder::new();
    let keys = "energy = '2 pJ/bit'\nlink_power = '9 W'\nport_power = '500 mW'\nlink_cost = 10\nbandwidth_cost = 2\n";
    let rates = "[training]\ncompute = '100 TFLOP/s'\n";
    folder.write(
        "s.toml",
        "algorithm = 'ring'\n".to_owned() + &level("net", "switch", &[8], "50 GB/s", "1 us") + keys + rates,
    );
    folder
}

/// Of `metered`, for the `row`'s bytes in its `time`.
fn joules(row: &Value, time: &str) -> f64 {
    number(&row["level_bytes"], "net") * 16e-12 + 76.0 * number(row, time) / 1e6
}

#[test]
fn a_system_has_its_watts_wire_and_price() {
    let described = metered().collsim("describe --system s.toml --format json").json();
    for whole in [&described, &described["levels"][0]] {
        assert_eq!(["power_w", "wire_gb_s", "cost"].map(|key| number(whole, key)), [8.0 * 9.5, 400.0, 80.0 + 800.0]);
    }
    collsim("describe --system package-64 --set package.link_power=9").refused_with(&["no unit"]);
    collsim("describe --system package-64 --set package.port_power=1W").refused_with(&["torus"]);
}

#[test]
fn a_call_pays_for_each_link_that_a_bit_crosses() {
    let folder = metered();
    for (options, ranks) in
        [("", 8.0), ("--no-shortcuts", 8.0), ("--queued", 8.0), ("--nodes 512 --fidelity estimated", 512.0)]
    {
        let row = folder.collsim(&format!("run --system s.toml --size 1MiB {options} --format json")).json()[0].take();
        let bytes = 2.0 * 2.0 * (ranks - 1.0) * MIB;
        assert_near(number(&row["level_bytes"], "net"), bytes, 1e-6);
        assert_near(number(&row, "energy_j"), bytes * 16e-12 + 9.5 * ranks * number(&row, "time_us") / 1e6, 1e-6);
    }
    // On a ring of 8, the other ranks are 16 links away in all.
    folder.write("r.toml", level("net", "ring", &[8], "50 GB/s", "1 us"));
    let exchange = "run --system r.toml --collective all_to_all --algorithm direct --size 8MiB";
    let row = folder.collsim(&format!("{exchange} --format json")).json()[0].take();
    assert_eq!((&row["level_bytes"], &row["energy_j"]), (&json!({ "net": 128 << 20 }), &Value::Null));
    assert!(!folder.collsim(&format!("{exchange} --format csv")).out.contains("level_bytes"));
}

#[test]
fn steps_and_traces_have_their_energy() {
    let folder = metered();
    folder.write("pair.goal", "num_ranks 2\nrank 0 {\nsend 1048576b to 1\n}\nrank 1 {\nrecv 1048576b from 0\n}");
    let mut bytes_of_steps = Vec::new();
    for fidelity in ["exact", "estimated"] {
        let run = |line: &str| {
            folder.collsim(&format!("{line} --system s.toml --fidelity {fidelity} --format json")).json()[0].take()
        };
        let (trace, step) = (run("replay pair.goal"), run("train --workload qwen15-1.8b-8k --parallel dp2-tp2-pp2"));
        assert_near(number(&trace["level_bytes"], "net"), 2.0 * MIB, 1e-6);
        assert_near(number(&trace, "energy_j"), joules(&trace, "time_us"), 1e-6);
        assert_near(number(&step, "energy_j"), joules(&step, "step_us"), 1e-6);
        bytes_of_steps.push(number(&step["level_bytes"], "net"));
    }
    assert_near(bytes_of_steps[1], bytes_of_steps[0], 1e-3);
}

#[test]
fn random_faults_follow_the_seed() {
    let run = |fault: &str, options: &str| {
        let wafer = "run --system package-64 --set package.topology=mesh --size 16MiB --algorithm ring --format json";
        collsim(&format!("{wafer} --set 'fault=[{{{fault}}}]' {options}")).json()[0].take()
    };
    let dead = r#"random = "ranks", share = 0.05, down = true"#;
    assert_eq!(run(dead, "")["ranks"], 61);
    assert_eq!(run(dead, "--seed 3"), run(dead, "--seed 3"));
    let times = Vec::from_iter((0..5).map(|seed| number(&run(dead, &format!("--seed {seed}")), "time_us")));
    let spread = run(dead, "--seeds 5");
    assert_near(number(&spread, "time_us"), times.iter().sum::<f64>() / 5.0, 1e-6);
    assert!(number(&spread, "time_p5_us") < number(&spread, "time_p95_us"));

    let all_slow = run(r#"random = "links", share = 1.0, bandwidth_factor = 0.5"#, "");
    let halved = run(r#"random = "links", count = 0, down = true"#, "--set package.bandwidth=50GB/s");
    assert_near(number(&all_slow, "time_us"), number(&halved, "time_us"), 1e-6);
}

#[test]
fn ranks_that_a_draw_cuts_off_are_left_out() {
    let folder = metered();
    let row = folder.collsim(
        r#"run --system s.toml --size 1MiB --format json --set 'fault=[{random = "links", count = 3, down = true}]'"#,
    );
    assert_eq!(row.json()[0]["ranks"], 5);
    let nodes = r#"fault=[{random = "ranks", level = "network", count = 2, down = true}]"#;
    assert_eq!(
        collsim(&format!("run --system h100-cluster --nodes 4 --size 1MiB --format json --set '{nodes}'")).json()[0]["ranks"],
        16
    );
    for seed in 0..20 {
        let torn = r#"'fault=[{random = "links", share = 0.4, down = true}]'"#;
        let output =
            collsim(&format!("run --system package-64 --size 1KiB --algorithm ring --seed {seed} --set {torn}"));
        assert_eq!(output.status, 0, "{output:?}");
    }
}

#[test]
fn wrong_random_faults_are_refused() {
    let wrong = [
        (r#"random = "ranks", share = 3.0"#, "0.03"),
        (r#"random = "ranks", count = 65"#, "only 64"),
        (r#"random = "links""#, "`share` or `count`"),
        (r#"random = "ranks", count = 1, rank = 2"#, "no target"),
        ("rank = 2, count = 1", "random"),
    ];
    for (fault, words) in wrong {
        collsim(&format!("describe --system package-64 --set 'fault=[{{{fault}, down = true}}]'"))
            .refused_with(&[words]);
    }
}

#[test]
fn shuffled_nodes_climb_a_tapered_tree() {
    let tree = "--system fat-tree --set spine.ports=8 --nodes 4 --format json";
    let works = [
        ("run --size 256MiB --algorithm nccl-ring", "time_us"),
        ("train --workload llama3-70b-8k --parallel dp32-tp8-zero3 --fidelity estimated --summary", "step_us"),
    ];
    for (work, time) in works {
        let row = |options: &str| collsim(&format!("{work} {tree} {options}")).json()[0].take();
        let (packed, shuffled) = (row(""), row("--placement shuffled --seeds 4"));
        assert!(number(&shuffled, "time_p5_us") > number(&packed, time), "{shuffled}");
        assert!(number(&shuffled, "time_p5_us") < number(&shuffled, "time_p95_us"), "{shuffled}");
        assert!(number(&shuffled["level_bytes"], "spine") > 3.0 * number(&packed["level_bytes"], "spine"));
        assert_eq!(shuffled["level_bytes"]["node"], packed["level_bytes"]["node"]);
    }
}

#[test]
fn keys_without_an_effect_are_remarked_on() {
    let remarks = |more: &str| {
        let ring = crate::common::level("ring", "ring", &[8], "1 GB/s", "1 us");
        crate::common::system(&format!("{ring}{more}")).remarks().collect::<String>()
    };
    assert!(remarks("[[fault]]\nrandom='links'\nshare=0.01\ndown=true").contains("`share`"));
    assert_eq!(remarks("[[fault]]\nrandom='links'\nshare=0.1\ndown=true"), "");
    assert!(remarks("[packets]\npause=['64 KiB', '32 KiB']").contains("`packets.pause`"));
    assert_eq!(remarks("[packets]\npause=['64 KiB', '32 KiB']\nwhen_full='pause'"), "");
}

#[test]
fn a_calibrations_members_follow_the_seed() {
    let seeds = |system: &collsim_machine::System| {
        Vec::from_iter(system.member_systems().iter().flatten().map(|member| member.fabric().seed))
    };
    let with_facts = crate::common::config("systems/h100-cluster").edit(|spec| {
        let members = &mut spec.calibration.as_mut().unwrap().members;
        members.truncate(1);
        members[0].facts = vec![collsim_machine::Fact::Ll128(false)];
    });
    let system = with_facts.unwrap();
    assert_eq!([seeds(&system), seeds(&system.clone().with_seed(7))], [[0], [7]]);
}

#[test]
fn a_mean_over_random_faults_keeps_to_its_bound() {
    let line = "run --system package-64 --set package.topology=mesh --set package.shape=[4,4] --collective all_to_all --size 1MiB \
        --algorithm concurrent-flow --set 'fault=[{random=\"links\",count=1,bandwidth_factor=0.01}]' --format json";
    let bound = |more: &str| number(&crate::common::collsim(&format!("{line} {more}")).json()[0], "bound_us");
    let each = Vec::from_iter((0..8).map(|seed| bound(&format!("--seed {seed}"))));
    let (least, worst) =
        (each.iter().copied().fold(f64::MAX, f64::min), (0..4).max_by(|&a, &b| each[a].total_cmp(&each[b])).unwrap());
    assert!(each[worst] > least, "{each:?}");
    assert_eq!(
        bound(&format!("--seed {worst} --seeds {}", 8 - worst)),
        each[worst..].iter().copied().fold(f64::MAX, f64::min)
    );
}
