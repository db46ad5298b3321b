//! Naming the rows that a fit saw and does not explain.

use std::collections::BTreeMap;

use collsim_base::{Bytes, counted};

use crate::calibrate::Comparison;

/// Between prediction and measurement, either way.
const FAR: f64 = 1.3;

pub(crate) fn is_far(row: &Comparison) -> bool {
    !(1.0 / FAR..=FAR).contains(&(row.predicted_us.0 / row.time_us.0))
}

pub(crate) fn in_words(rows: &[&Comparison]) -> Vec<String> {
    let mut groups = BTreeMap::<_, BTreeMap<_, _>>::new();
    for row in rows {
        let forced = [&row.algorithm, &row.protocol].into_iter().chain(&row.topology).filter(|name| *name != "auto");
        let forced: String = forced.map(|name| format!(", {name}")).collect();
        groups.entry((row.collective, row.nodes, row.ranks, forced)).or_default().insert(row.size_bytes, row.error_pct);
    }
    let sentences = groups.into_iter().map(|((collective, nodes, ranks, forced), errors)| {
        let sizes: Vec<_> =
            errors.into_iter().map(|(size, error)| format!("{} ({error:+.0}%)", Bytes(size).in_words())).collect();
        let nodes = if nodes == 1 { "one node".into() } else { format!("{nodes} nodes") };
        format!(
            "the fit misses {collective} on {ranks}, {nodes}{forced}, at {}",
            sizes.join(", "),
            ranks = counted(ranks, "rank")
        )
    });
    sentences.collect()
}
