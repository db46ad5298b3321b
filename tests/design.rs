//! `design`, against closed forms and exhaustive scans.

use collsim_base::uniform;
use serde_json::Value;

use crate::common::{Folder, assert_near, level, number};

const RANGES: &str = "[set]\ninner.bandwidth = { from = '10 GB/s', to = '1 TB/s' }\nouter.bandwidth = { from = '80 Gb/s', to = '400 GB/s' }\n";

/// Groups of four ranks, so that a mix of `ranks = 4` uses the inner level alone. Each level has 16 links.
fn machine([inner, outer]: [f64; 2], latency: &str) -> Folder {
    let priced = |name, price| level(name, "switch", &[4], "50 GB/s", latency) + &format!("bandwidth_cost = {price}\n");
    let folder = Folder::new();
    folder.write("s.toml", priced("inner", inner) + &priced("outer", outer));
    folder
}

fn design(folder: &Folder, text: &str) -> Value {
    folder.write("d.toml", format!("system = 's.toml'\n{text}")).collsim("design d.toml --format json").json()
}

fn rate(design: &Value, level: &str) -> f64 {
    design["set"][format!("{level}.bandwidth")].as_str().unwrap().trim_end_matches(" GB/s").parse().unwrap()
}

/// One ring inside a group and one across the groups take a / B + b / C, where B and C are the two levels' rates.
const SUM: &str = "algorithm = 'ring'\nmix = [{ size = '1 GB', ranks = 4 }, { size = '1 GB', ranks = 4, placement = 'scattered', weight = 0.25 }]\n";
const MICROS: [f64; 2] = [1.5e6, 0.375e6];

#[test]
fn bandwidth_is_split_as_the_square_roots_say() {
    let (prices, budget) = ([1.0, 4.0], 6400.0);
    let found = design(&machine(prices, "0 ns"), &format!("{SUM}goal.most.cost = {budget}\n{RANGES}"));
    let roots = (MICROS[0] * prices[0]).sqrt() + (MICROS[1] * prices[1]).sqrt();
    assert_near(number(&found["best"], "time_us"), 16.0 * roots * roots / budget, 2e-3);
    assert_near(rate(&found["best"], "inner"), 200.0, 0.02);
    assert_near(rate(&found["best"], "outer"), 50.0, 0.02);
    assert!(number(&found["best"], "cost") <= budget && number(&found, "evaluations") <= 100.0, "{found}");
    // The time goes as one over the budget.
    assert_eq!(found["limits"][0]["binds"], true);
    assert_near(number(&found["limits"][0], "tenth_more_saves_pct"), 100.0 / 11.0, 0.02);
}

#[test]
fn the_cheapest_design_uses_up_its_margin() {
    let found =
        design(&machine([1.0, 4.0], "0 ns"), &format!("{SUM}goal = {{ minimize = 'cost', within = 1.0 }}\n{RANGES}"));
    let (target, roots) = (2.0 * (MICROS[0] / 1000.0 + MICROS[1] / 400.0), 2.0 * MICROS[0].sqrt());
    assert!(
        number(&found["best"], "time_us") <= target * (1.0 + 1e-6) && number(&found, "evaluations") <= 100.0,
        "{found}"
    );
    assert_near(number(&found["best"], "cost"), 16.0 * roots * roots / target, 0.01);
}

#[test]
fn it_is_as_good_as_an_exhaustive_scan() {
    let listed = |from: f64, to: f64| {
        Vec::from_iter((0..=40).map(|it| format!("{:.3} GB/s", from * (to / from).powf(f64::from(it) / 40.0))))
    };
    let grid =
        format!("[set]\ninner.bandwidth = {:?}\nouter.bandwidth = {:?}\n", listed(10.0, 1000.0), listed(10.0, 400.0));
    for seed in 0..6 {
        let random = |index| uniform(seed, index);
        let folder = machine([1.0, 1.0 + 9.0 * random(0)], "1 us");
        folder.write("s.toml", folder.read("s.toml") + "link_power = '5 W'\nenergy = '2 pJ/bit'\n");
        let (collective, algorithm) =
            [("all_to_all", "direct"), ("all_reduce", "ring"), ("all_reduce", "hierarchical")][seed as usize % 3];
        let work = format!(
            "collective = '{collective}'\nalgorithm = '{algorithm}'\nsize = '{} MiB'\n",
            1 << (8.0 * random(1)) as u32
        );
        let scan = folder
            .write("scan.toml", format!("system = 's.toml'\n{work}{grid}"))
            .collsim("sweep scan.toml --format json")
            .json();
        let least = |key: &str, limited: &str, most: f64| {
            let allowed = scan.as_array().unwrap().iter().filter(|row| number(row, limited) <= most);
            allowed.map(|row| number(row, key)).fold(f64::INFINITY, f64::min)
        };
        let (budget, margin) = (3000.0 + 9000.0 * random(2), 0.5 * random(3));
        let cheapest = least("cost", "time_us", (1.0 + margin) * least("time_us", "cost", f64::MAX));
        let goals = [
            (format!("most.cost = {budget}"), "time_us", least("time_us", "cost", budget)),
            (format!("minimize = 'cost'\nwithin = {margin}"), "cost", cheapest),
            (format!("minimize = 'energy'\nmost.cost = {budget}"), "energy_j", least("energy_j", "cost", budget)),
        ];
        for (goal, key, best) in goals {
            let found = design(&folder, &format!("[goal]\n{goal}\n[[mix]]\n{work}{RANGES}"));
            let (own, evaluations) = (number(&found["best"], key), number(&found, "evaluations"));
            assert!(
                own <= 1.01 * best && evaluations <= 100.0,
                "seed {seed}, {goal}: {own} against {best} in {evaluations}"
            );
        }
    }
}

const CHOICES: &str = "algorithm = 'all'\nmix = [{ size = '1 MiB', weight = 0.7 }, { collective = 'all_to_all', size = '4 KiB', weight = 2 }]\n\
    set = { outer = { ports = [1, 4, 0], topology = ['ring', 'switch'] } }\n";

#[test]
fn the_winner_runs_as_its_settings_say() {
    let folder = machine([1.0, 4.0], "1 us");
    let found = design(&folder, &format!("{CHOICES}goal = {{}}"));
    let set = found["best"]["set"].as_object().unwrap().iter().map(|(key, value)| format!("--set {key}={value} "));
    let set = String::from_iter(set);
    let best = |work: &str| {
        let rows = folder.collsim(&format!("run --system s.toml {set}{work} --algorithm all --format json")).json();
        rows.as_array().unwrap().iter().map(|row| number(row, "time_us")).fold(f64::INFINITY, f64::min)
    };
    assert_near(
        number(&found["best"], "time_us"),
        0.7 * best("--size 1MiB") + 2.0 * best("--collective all_to_all --size 4KiB"),
        1e-9,
    );
    assert_eq!(["evaluations", "skipped"].map(|key| number(&found, key)), [4.0, 2.0]);
    let front = found["front"].as_array().unwrap();
    let trades = |pair: &[Value]| {
        number(&pair[0], "time_us") < number(&pair[1], "time_us") && number(&pair[0], "cost") > number(&pair[1], "cost")
    };
    assert!(front.len() > 1 && front.windows(2).all(trades), "{front:?}");
}

#[test]
fn shards_give_the_same_answer_and_a_report() {
    let folder = machine([1.0, 4.0], "1 us");
    let whole = design(
        &folder,
        &format!("{SUM}goal = {{ minimize = 'cost', within = 0.1 }}\n{RANGES}outer.ports = {{ from = 1, to = 2 }}"),
    );
    for shard in ["1/2", "2/2"] {
        assert_eq!(folder.collsim(&format!("design d.toml --out o --shard {shard}")).status, 0);
    }
    assert_eq!(folder.collsim("design d.toml --out o --merge --format json").json(), whole);
    assert_eq!(folder.collsim("design d.toml --out o --format json").json(), whole);
    assert!(folder.read("o/report.html").contains("cheapest design within 10% of the best time"));
    assert!(folder.read("o/report.html").contains(">slower, %</th>"));
    assert_eq!(folder.read("o/results.csv").lines().count() as f64, 1.0 + number(&whole, "evaluations"));
}

#[test]
fn limits_that_no_design_keeps_give_the_nearest_miss() {
    let folder = machine([1.0, 4.0], "1 us");
    let output = folder
        .write("d.toml", format!("system = 's.toml'\n{SUM}goal.most.cost = 100\n{RANGES}"))
        .collsim("design d.toml");
    assert!(
        output.status == 1
            && output.out.contains("inner.bandwidth=10 GB/s")
            && output.out.contains("cost 800.0 against 100.0"),
        "{output:?}"
    );
}

#[test]
fn a_limit_that_rules_out_a_choice_is_not_called_idle() {
    let found = design(
        &machine([1.0, 4.0], "1 us"),
        &format!("{SUM}goal.most.cost = 5000\nset.inner.bandwidth = ['50 GB/s', '200 GB/s']"),
    );
    assert_eq!(
        [number(&found["limits"][0], "untried_from"), number(&found, "over_limits")],
        [16.0 * (200.0 + 4.0 * 50.0), 1.0]
    );
}

#[test]
fn mistakes_are_shown_at_their_line() {
    let (folder, mix) = (machine([1.0, 4.0], "1 us"), "mix = [{ size = 8 }]");
    let wrong = [
        ("goal = {}\nmix = []".to_owned(), "the mix is empty"),
        ("goal = {}\nmix = [{ size = 8, weight = -1 }]".into(), "a weight is"),
        ("goal = {}\nmix = [{ size = [8, 16] }]".into(), "one `size`"),
        ("goal = {}\nmix = [{ sise = 8 }]".into(), "size"),
        (format!("goal = {{}}\nset.inner.bandwidth = {{ from = '1 TB/s', to = '9 GB/s' }}\n{mix}"), "backwards"),
        (format!("goal = {{}}\nset.inner.bandwidth = {{ from = '1 GB/s', to = 9 }}\n{mix}"), "units"),
        (format!("{mix}\ngoal.most.power_w = 9"), "link_power"),
        (format!("{mix}\ngoal.minimize = 'energy'"), "energy, link_power"),
        (format!("{mix}\ngoal.within = 0.03"), "minimize"),
        (format!("size = 8\n{mix}"), "needs a goal"),
    ];
    for (text, words) in wrong {
        folder
            .write("d.toml", format!("system = 's.toml'\n{text}"))
            .collsim("design d.toml")
            .refused_with(&["d.toml:3", words]);
    }
    folder.collsim("design topologies").refused_with(&["collsim sweep"]);
    folder.collsim("sweep package-design").refused_with(&["collsim design"]);
}
