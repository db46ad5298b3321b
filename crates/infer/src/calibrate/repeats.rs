//! Rows that were measured under the same conditions, which cost one simulation between them.

use collsim_base::Result;
use collsim_machine::System;
use collsim_measure::Measurement;
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::calibrate::predict::{RowCall, cases};

/// At a time, since those of a million distinct rows would fill the memory.
const MOST_CASES: usize = 1 << 14;

/// The places of the rows of each kind, in order of appearance.
pub(crate) fn kinds(rows: &[&Measurement]) -> Vec<Vec<usize>> {
    let mut kinds = IndexMap::<_, Vec<_>>::new();
    for (place, row) in rows.iter().enumerate() {
        let Measurement {
            collective,
            ranks,
            nodes,
            ranks_by_host,
            algorithm,
            protocol,
            dtype,
            op,
            size,
            gating,
            channels,
            gpus_per_process,
            topology,
            method,
            time: _,
            line: _,
        } = row;
        let kind = (
            (collective, size, gating, dtype, op, method),
            (ranks, nodes, ranks_by_host, gpus_per_process, topology),
            (algorithm, protocol, channels),
        );
        kinds.entry(kind).or_default().push(place);
    }
    kinds.into_values().collect()
}

/// What `work` gives for each row. It is told how many rows its case stands for.
pub(crate) fn once_each<T: Clone + Send>(
    system: &System,
    rows: &[&Measurement],
    work: impl Fn(Result<RowCall>, usize) -> T + Sync,
) -> Vec<T> {
    let (kinds, mut of_rows) = (kinds(rows), vec![None; rows.len()]);
    for kinds in kinds.chunks(MOST_CASES) {
        let cases =
            cases(system, kinds.iter().map(|places| rows[places[0]])).into_par_iter().zip(kinds).with_max_len(1);
        let results: Vec<_> = cases.map(|(case, places)| work(case, places.len())).collect();
        for (places, result) in kinds.iter().zip(results) {
            places.iter().for_each(|&place| of_rows[place] = Some(result.clone()));
        }
    }
    of_rows.into_iter().flatten().collect()
}

/// Repeats share their errors, so more than three of a kind tell a fit no more than their quartiles do.
pub fn thinned<'a>(rows: &[&'a Measurement]) -> Vec<&'a Measurement> {
    let quartiles = |mut places: Vec<usize>| {
        if places.len() > 3 {
            places.sort_by(|&a, &b| rows[a].time.0.total_cmp(&rows[b].time.0));
            places = [1, 2, 3].map(|quarter| places[places.len() * quarter / 4]).into();
            places.dedup_by_key(|place| rows[*place].time.0);
        }
        places
    };
    let mut kept = Vec::from_iter(kinds(rows).into_iter().flat_map(quartiles));
    kept.sort_unstable();
    kept.into_iter().map(|place| rows[place]).collect()
}
