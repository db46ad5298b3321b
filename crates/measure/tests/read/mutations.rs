//! Damaged files give data within the limits or an error, never a panic.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::*;

const FILES: &[&str] = &[LOG, JSON, REPORT, JSON_REPORT, OSU, TABLE, MANIFEST, MATRIX, XML, VERBOSE, CONCISE];
const INSERTS: &[&str] = &[
    "",
    "0",
    "-1",
    "nan",
    "1e308",
    "4294967295",
    "18446744073709551615",
    "\n",
    "\r",
    ",",
    "\"",
    "#",
    "é",
    "\u{1b}[",
    "*",
];

/// Replaces a word, removes a span, repeats a span or cuts the text off.
fn mutate(text: &str, (kind, at, insert): (u8, Index, &str)) -> String {
    let (before, after) = text.split_at(text.floor_char_boundary(at.index(text.len() + 1)));
    let (span, rest) = after.split_at(after.floor_char_boundary(90));
    let in_word = |c: char| c.is_alphanumeric() || c == '.';
    match kind {
        0 => before.into(),
        1 => [before, rest].concat(),
        2 => [before, span, after].concat(),
        _ => [before.trim_end_matches(in_word), insert, after.trim_start_matches(in_word)].concat(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 10_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_files_never_panic(
        file in select(FILES),
        mutations in prop::collection::vec((0..12u8, any::<Index>(), select(INSERTS)), 1..6),
        hints in select(vec![Hints::default(), all_reduce_on(4, 2)]),
    ) {
        let text = mutations.into_iter().fold(file.to_owned(), |text, mutation| mutate(&text, mutation));
        match read(&Source::new("file", text), &hints).map(|reading| reading.data) {
            Ok(Data::Timings(timings)) => {
                for row in timings.rows() {
                    prop_assert!(row.time.0 > 0.0 && row.time.0.is_finite() && (1..=row.ranks).contains(&row.nodes));
                }
            }
            Ok(Data::Node(node)) => prop_assert!(node.gpus > 0 && node.nics.iter().all(|nic| nic.nearest_gpu < node.gpus)),
            Ok(_) => {}
            Err(error) => prop_assert!(error.to_string().contains("file"), "{error}"),
        }
    }

    #[test]
    fn damaged_traffic_matrices_never_panic(
        file in select(vec!["kB,r0,r1\nr0,0,4\nr1,2,0\n", ",0,1\n0,0,4\n1,2,0\n", "0 4\n2 0\n", "[[0,4],[2,0]]"]),
        mutations in prop::collection::vec((0..12u8, any::<Index>(), select(INSERTS)), 1..6),
    ) {
        let text = mutations.into_iter().fold(file.to_owned(), |text, mutation| mutate(&text, mutation));
        if let Err(error) = collsim_measure::matrix(&Source::new("file", text)) {
            prop_assert!(error.to_string().contains("file"), "{error}");
        }
    }
}
