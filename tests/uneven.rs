//! All-to-alls with a matrix of sizes.

use std::sync::Arc;

use collsim_base::Collective::AllToAll;
use collsim_base::{Bytes, Matrix};
use collsim_collectives::schedule::{Correctness, verify};
use collsim_machine::System;
use collsim_sim::{Options, Placement, Record, Request, lower_bound, plan, simulate};
use proptest::prelude::*;

use crate::common::{Folder, config, level, request, run, seeded, system};

const MB: u64 = 1_000_000;

fn uneven(system: &System, algorithm: &str, matrix: Matrix) -> Request {
    let even = request(system, algorithm, AllToAll, matrix.size().0);
    Request { matrix: Some(Arc::new(matrix)), ..even }
}

fn seconds(system: &System, request: &Request) -> f64 {
    simulate(system, request, &Options::default()).unwrap().time.seconds()
}

#[test]
fn a_hot_receiver_takes_what_its_link_needs() {
    let switch = system(&level("net", "switch", &[4], "50 GB/s", "0 s"));
    let hot =
        uneven(&switch, "direct", Matrix::new(4, |_, to| Bytes(if to == 0 { 90 * MB } else { 10 * MB })).unwrap());
    let least = 270e6 / 50e9;
    assert!((lower_bound(&switch, &hot).unwrap().seconds() / least - 1.0).abs() < 1e-6);
    assert!((seconds(&switch, &hot) / least - 1.0).abs() < 1e-6);
}

#[test]
fn an_even_matrix_takes_the_time_of_its_size() {
    let cluster = config("systems/h100-cluster").with_nodes(2).unwrap();
    for (algorithm, cell) in [("direct", 1000), ("pairwise", MB), ("nccl", 1000), ("nccl", 3 * MB)] {
        let call = uneven(&cluster, algorithm, Matrix::new(16, |_, _| Bytes(cell)).unwrap());
        assert_eq!(
            seconds(&cluster, &call),
            run(&cluster, algorithm, AllToAll, 16 * cell).time.seconds(),
            "{algorithm}"
        );
    }
}

#[test]
fn a_matrix_counts_ranks_wherever_they_are_placed() {
    let cluster = config("systems/h100-cluster").with_nodes(2).unwrap();
    let call =
        uneven(&cluster, "nccl", Matrix::new(16, |from, to| Bytes(u64::from([from, to] == [0, 1]) << 30)).unwrap());
    let apart = Request { placement: Placement::Scattered, ..call.clone() };
    let options = Options { record: Record::CriticalPath, ..Options::default() };
    let on_network = |call| simulate(&cluster, call, &options).unwrap().loads.iter().any(|(link, _)| link.level == 1);
    assert!(!on_network(&call) && on_network(&apart));
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn any_matrix_is_delivered_whole_and_no_sooner_than_its_bound(
        cells in prop::collection::vec(prop_oneof![Just(0), 1..100u64, 1..3 * MB], 144),
        placement in prop::sample::select(vec![Placement::Packed, Placement::Scattered]),
    ) {
        let cluster = config("systems/abci-v100").with_nodes(3).unwrap();
        let matrix = Matrix::new(12, |from, to| Bytes(cells[(12 * from + to) as usize])).unwrap();
        let between_ranks: u64 = cells.iter().enumerate().filter(|(at, _)| at % 13 != 0).map(|(_, cell)| cell).sum();
        for algorithm in ["direct", "pairwise", "nccl"] {
            let call = Request { placement: placement.clone(), ..uneven(&cluster, algorithm, matrix.clone()) };
            let verdict = verify(&plan(&cluster, &call).unwrap().schedule).unwrap();
            prop_assert!(matches!(verdict, Correctness::Correct { .. }), "{algorithm}: {verdict:?}");
            let run = simulate(&cluster, &call, &Options::default()).unwrap();
            prop_assert_eq!(run.bytes_sent, Bytes(between_ranks));
            prop_assert!(run.time >= lower_bound(&cluster, &call).unwrap());
        }
    }
}

fn run_with(matrix: impl AsRef<[u8]>, more: &str) -> crate::common::Output {
    let folder = Folder::new();
    folder.write("s.toml", level("net", "switch", &[3], "1 GB/s", "0 s")).write("m.csv", matrix);
    folder.collsim(&format!("run --system s.toml --matrix m.csv --format json {more}"))
}

#[test]
fn a_matrix_reads_the_same_as_spreadsheets_and_scripts_save_it() {
    for text in [
        "0,4000,1000\n2000,0,0\n0,3000,0\n",
        "\u{feff}0;4000;1000;\r\n2000;0;0;\r\n0;3000;0;\r\n;;;\r\n",
        "0;4\u{a0}000;1\u{a0}000\r2\u{a0}000;0;0\r0;3\u{a0}000;0\r",
        "0\t4000\t1000\n\n2000\t0\t0\n0\t3000\t0",
        "# bytes\n0.000e+00 4.000e+03 1.000e+03\n2.000e+03  0 0\n0 3.0e3 0\n",
        "0,\"4,000\",\"1,000\"\n\"2,000\",0,0\n0,\"3,000\",0\n",
        "0;4000,0;1000,0\n2000,0;0;0\n0;3000,0;0\n",
        ",0,1,2\n0,0,4000,1000\n1,2000,0,0\n2,0,3000,0\n",
        "src,r2,r0,r1\nr1,0,2000,0\nr2,0,0,3000\nr0,1000,0,4000\n",
        ",a,b,c\nc,0,3000,0\na,0,4000,1000\nb,2000,0,0\n",
        "kB,r0,r1,r2\nr0,0,4,1\nr1,2,0,0\nr2,0,3,0\n",
        "[[0, 4000, 1000], [2000, 0, 0], [0, 3000.0, 0]]",
        "0,1,2\n0,4000,1000\n2000,0,0\n0,3000,0\n",
        "Traffic\nfrom,rank 0,rank 1,rank 2\nrank 0,0,4 kB,1 kB\nrank 1,2000,0,0\nrank 2,0,3000,0\n",
    ] {
        let row = &run_with(text, "").json()[0];
        assert!(row["size_bytes"] == 5000 && row["bytes_sent"] == 10_000 && row["bound_us"] == 7.0, "{text}: {row}");
    }
}

#[test]
fn a_bad_matrix_is_refused_at_its_cell() {
    for (text, words) in [
        ("0,1,1\n1,0\n1,1,0\n", ["row 2, column 3", "2 cells", "m.csv:2"]),
        ("0,1,1\n1,0,1\n1,-5,0\n", ["row 3, column 2", "negative", "m.csv:3"]),
        ("0,,1\n1,0,1\n1,1,0\n", ["row 1, column 2", "empty", "m.csv:1"]),
        ("0,1,1\n1,0,much\n1,1,0\n", ["row 2, column 3", "much", "m.csv:2"]),
        ("[[0,1,1],[],[1,1,0]]", ["row 2, column 1", "0 cells", "m.csv:1"]),
        ("0,1\n1,0\n", ["2 rows", "2 cells", "3 ranks"]),
    ] {
        run_with(text, "").refused_with(&words);
    }
    let good = "0,1,1\n1,0,1\n1,1,0\n";
    run_with(good, "--algorithm bruck").refused_with(&["blocks of one size"]);
    run_with(good, "--collective all_gather").refused_with(&["all_to_all"]);
    run_with(good, "--size 1MiB").refused_with(&["beside a matrix"]);
}
