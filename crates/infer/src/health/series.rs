//! Rows that differ only in size.

use std::collections::HashMap;

use collsim_base::{Bytes, Collective, Dtype, Method, Op, Protocol, counted, median};
use collsim_measure::{Library, Measurement, RanksByHost, Run};

use crate::assume::wire::{algbw, fewest_ranks_per_node, is_large, ranks_per_node};
use crate::health::{Finding, Severity};

pub struct SizeSeries<'a> {
    pub file: &'a str,
    /// The first with such rows.
    pub run: &'a Run,
    pub setup: Conditions<'a>,
    /// By size, with the median where a size repeats. Never empty.
    pub rows: Vec<&'a Measurement>,
}

/// What must be the same for two times to be compared.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Conditions<'a> {
    call: (Collective, Dtype, Op, Method, Option<Library>),
    shape: (u32, u32, Option<&'a RanksByHost>, Option<u32>),
    /// `None` where the library made it size by size.
    choice: Option<(Option<&'a str>, Option<Protocol>, Option<u32>)>,
    hardware: (Option<&'a str>, Option<&'a str>),
}

impl<'a> SizeSeries<'a> {
    pub fn of(runs: &[(&'a str, &'a Run)]) -> Vec<Self> {
        let (mut places, mut all) = (HashMap::new(), Vec::new());
        for &(file, run) in runs {
            let places: &mut HashMap<_, _> = places.entry((file, &run.hosts)).or_default();
            for row in run.rows.iter().filter(|row| row.moves_data() && !row.is_fused()) {
                let setup = Conditions {
                    // OSU times large sizes less often.
                    call: (row.collective, row.dtype, row.op, Method { iterations: 1, ..row.method }, run.library),
                    shape: (row.ranks, row.nodes, row.ranks_by_host.as_ref(), row.gpus_per_process),
                    choice: (!run.shows_choices).then_some((row.algorithm.as_deref(), row.protocol, row.channels)),
                    hardware: (run.gpu.as_deref(), row.topology.as_deref()),
                };
                let place = *places.entry(setup).or_insert_with(|| {
                    all.push(Self { file, run, setup, rows: Vec::new() });
                    all.len() - 1
                });
                all[place].rows.push(row);
            }
        }
        for series in &mut all {
            series.rows.sort_by(|a, b| a.size.cmp(&b.size).then(a.time.0.total_cmp(&b.time.0)));
            series.rows = series.rows.chunk_by(|a, b| a.size == b.size).map(|same| same[same.len() / 2]).collect();
        }
        all
    }

    pub fn largest(&self) -> &'a Measurement {
        self.rows[self.rows.len() - 1]
    }

    /// The fastest of the three largest, so that one bad size is an outlier and not a slow machine.
    pub fn best(&self) -> &'a Measurement {
        let large = self.rows.iter().rev().take(3).copied().filter(|row| is_large(row));
        large.max_by_key(|row| algbw(row).bytes_per_second()).unwrap_or(self.largest())
    }

    /// The share of its bandwidth that noise may take from a size: several times how far the large ones typically are from
    /// the line between their neighbours.
    pub fn scatter(&self) -> f64 {
        let speeds = Vec::from_iter(self.rows.iter().filter(|row| is_large(row)).map(|row| algbw(row).gb_s().ln()));
        let mut bends = Vec::from_iter(speeds.array_windows().map(|[a, b, c]| (b - a.midpoint(*c)).abs()));
        bends.sort_by(f64::total_cmp);
        // One dip bends three.
        bends.truncate(bends.len().saturating_sub(3));
        median(bends).map_or(0.0, |bend| 1.0 - (-5.0 * bend).exp())
    }

    /// Also as the file has it, where that differs.
    pub fn size(&self, row: &Measurement) -> String {
        let own = self.run.blocks.filter(|&blocks| blocks > 1).map(|blocks| row.size.0 / u64::from(blocks));
        let size = row.size.in_words();
        own.map_or(size.clone(), |own| format!("{size} ({own} in the log, or {} a rank)", Bytes(own).in_words()))
    }

    /// A finding on `row`, which says what the series is.
    pub fn finding(&self, severity: Severity, kind: &'static str, row: &Measurement, text: String) -> Finding {
        let channels = row.channels.map(|count| format!("{count} channel{}", if count == 1 { "" } else { "s" }));
        let hosts = row
            .ranks_by_host
            .as_ref()
            .map(|_| format!("{} to {} ranks a host", fewest_ranks_per_node(row), ranks_per_node(row)));
        let details =
            [hosts, row.topology.clone(), row.algorithm.clone(), row.protocol.map(|it| it.to_string()), channels];
        let details: String = details.into_iter().flatten().map(|detail| format!(", {detail}")).collect();
        let nodes = if row.nodes == 1 { "one node".into() } else { format!("{} nodes", row.nodes) };
        let message = format!("{} on {}, {nodes}{details}: {text}", row.collective, counted(row.ranks, "rank"));
        Finding::new(severity, kind, self.file, message).at(row.line).with_whole("size_bytes", row.size.0)
    }
}
