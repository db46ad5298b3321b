//! The figures of "From a described machine" in docs/accuracy/collectives.md, through the commands that make them. No fit inherits from the
//! bundled system of its own machine.

use serde_json::Value;

use crate::common::{Folder, root};

/// A line of a table.
#[derive(Clone)]
struct Row(String);

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.0.split(',').nth(column).unwrap()
    }

    fn is_all_reduce(&self) -> bool {
        self.cell(0) == "all_reduce"
    }

    fn nodes(&self) -> u32 {
        self.cell(2).parse().unwrap()
    }
}

const HEADER: &str = "collective,ranks,nodes,algorithm,protocol,dtype,size_bytes,time_us";

fn table(name: &str) -> Vec<Row> {
    let text = std::fs::read_to_string(root().join(format!("validation/{name}.csv"))).unwrap();
    assert_eq!(text.lines().next(), Some(HEADER));
    text.lines().skip(1).map(|line| Row(line.into())).collect()
}

fn csv(rows: &[Row]) -> String {
    rows.iter().fold(format!("{HEADER}\n"), |text, row| text + &row.0 + "\n")
}

/// Rows that a fit has not seen, as `validate` gives them.
struct Judged(Vec<Value>);

impl Judged {
    fn sorted(&self, figure: impl Fn(&dyn Fn(&str) -> f64) -> f64) -> Vec<f64> {
        let mut figures: Vec<_> = self.0.iter().map(|row| figure(&|key| row[key].as_f64().unwrap())).collect();
        figures.sort_by(f64::total_cmp);
        figures
    }

    /// The mean and the median error, in percent. The intervals must hold too, and be no wider than `factor`.
    #[track_caller]
    fn is_within(&self, mean: f64, median: f64, factor: f64) {
        let errors = self.sorted(|row| row("error_pct").abs());
        let factors = self.sorted(|row| (row("predicted_high_us") / row("predicted_low_us")).sqrt());
        let held =
            self.sorted(|row| (row("predicted_low_us")..=row("predicted_high_us")).contains(&row("time_us")).into());
        let average = |figures: &[f64]| figures.iter().sum::<f64>() / figures.len() as f64;
        let middle = |figures: &[f64]| f64::midpoint(figures[(figures.len() - 1) / 2], figures[figures.len() / 2]);
        let found = (average(&errors), middle(&errors), middle(&factors), average(&held));
        assert!(found.0 <= mean && found.1 <= median && found.2 <= factor && found.3 >= 0.8, "{found:?}");
    }
}

/// `start` is a nominal system, a pool, and more options.
fn predict(start: &str, seen: &[Row], unseen: &[Row]) -> Judged {
    judge(&format!("--system $ROOT/configs/nominal/{}", start.replacen(' ', ".toml --pool ", 1)), seen, unseen)
}

fn judge(options: &str, seen: &[Row], unseen: &[Row]) -> Judged {
    let folder = Folder::new();
    folder.write("seen.csv", csv(seen)).write("unseen.csv", csv(unseen));
    let fit = folder.collsim(&format!("calibrate seen.csv --out fit.toml {options}"));
    assert_eq!(fit.status, 0, "{fit:?}");
    let rows = folder.collsim("validate --system fit.toml unseen.csv --format json").json()["rows"]
        .as_array()
        .unwrap()
        .clone();
    assert!(rows.len() == unseen.len() && !rows.is_empty());
    Judged(rows)
}

fn more_nodes(start: &str, rows: &[Row], most: u32, is_judged: impl Fn(&Row) -> bool) -> Judged {
    let (seen, unseen): (Vec<_>, Vec<_>) = rows.iter().cloned().partition(|row| row.nodes() <= most);
    predict(start, &seen, &Vec::from_iter(unseen.into_iter().filter(is_judged)))
}

#[test]
fn a_few_b200_nodes_predict_64() {
    let (start, rows) =
        ("b200-cluster gb200-nvl72 --set nccl.version=2.28.9", table("b200-cluster/together-b200-slinky"));
    more_nodes(start, &rows, 2, |row| ["ring", "tree"].contains(&row.cell(3))).is_within(4.0, 2.5, 1.4);
    more_nodes(start, &rows, 4, |_| true).is_within(3.0, 2.0, 1.4);
}

#[test]
fn a_tray_predicts_a_rack_and_a_rack_two() {
    let start = |version: &str| format!("gb200-nvl72 b200-cluster --set nccl.version={version}");
    let (tray, racks) = (table("gb200-nvl72/aic-gb200"), table("gb200-nvl72/coreweave-gb200"));
    more_nodes(&start("2.29.2"), &[tray, racks.clone()].concat(), 1, |row| row.nodes() == 18).is_within(7.5, 5.0, 1.7);
    more_nodes(&start("2.26.2"), &racks, 18, |_| true).is_within(9.0, 7.0, 2.2);
    let gb300 = table("unbundled/oci-gb300");
    more_nodes(&start("2.28.7"), &gb300, 1, |row| row.nodes() <= 16).is_within(8.0, 8.0, 1.4);
    more_nodes(&start("2.28.7"), &gb300, 16, Row::is_all_reduce).is_within(4.0, 4.0, 1.9);
    // No row within a rack shows that the network has half its stated rate.
    more_nodes(&start("2.28.7"), &gb300, 16, |row| !row.is_all_reduce()).is_within(50.0, 50.0, 1.7);
}

#[test]
fn abci_scales_out() {
    more_nodes("abci-v100 v100x4", &table("abci-v100/abci-v100"), 4, Row::is_all_reduce).is_within(9.0, 9.5, 1.45);
    let start = "abci-a100 a100x8-superbench,polaris-a100,sophia-a100";
    more_nodes(start, &table("abci-a100/abci-a100"), 2, Row::is_all_reduce).is_within(6.5, 6.0, 1.3);
}

#[test]
fn alps_scales_out() {
    let start = "alps-gh200 gcp-a3mega-h100,h100-cluster,h100x8,kestrel-h100";
    more_nodes(start, &table("alps-gh200/alps-gh200"), 16, Row::is_all_reduce).is_within(24.0, 15.0, 2.6);
}

#[test]
fn polaris_scales_out() {
    let start = "polaris-a100 a100x8-superbench,abci-a100,sophia-a100";
    more_nodes(start, &table("polaris-a100/polaris-a100"), 8, Row::is_all_reduce).is_within(20.0, 12.0, 2.0);
}

#[test]
fn all_reduce_on_one_node_predicts_the_other_collectives() {
    for (start, name, mean) in [
        ("h100x8 alps-gh200,gcp-a3mega-h100,h100-cluster,kestrel-h100", "h100x8/aic-h100", 9.0),
        ("b200-cluster gb200-nvl72", "b200-cluster/aic-b200", 7.5),
        ("gb200-nvl72 b200-cluster", "gb200-nvl72/aic-gb200", 5.2),
    ] {
        let (seen, unseen): (Vec<_>, Vec<_>) = table(name).into_iter().partition(Row::is_all_reduce);
        predict(start, &seen, &unseen).is_within(mean, 6.0, 1.25);
    }
}

#[test]
fn large_sizes_predict_the_small_ones_of_another_machine() {
    let (seen, unseen) = (table("h100-cluster/h100-cluster"), table("h100x8/aic-h100"));
    predict("h100-cluster alps-gh200,gcp-a3mega-h100,kestrel-h100", &seen, &unseen).is_within(11.0, 8.5, 1.65);
}

/// Two of "More nodes than were measured", where the fit is told nothing but the GPU.
#[test]
fn four_nodes_of_an_unknown_machine_predict_sixteen() {
    for (name, start, mean, median) in
        [("hf-p5-h100", "--gpu h100", 12.0, 9.0), ("xla-gb200", "--gpu gb200", 11.5, 7.0)]
    {
        let (seen, unseen): (Vec<_>, Vec<_>) =
            table(&format!("unbundled/{name}")).into_iter().partition(|row| row.nodes() <= 4);
        judge(start, &seen, &unseen).is_within(mean, median, 1.4);
    }
}
