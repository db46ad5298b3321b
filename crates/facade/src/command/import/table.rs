//! Data of one kind as one table.

use std::collections::HashSet;
use std::mem::discriminant;
use std::path::Path;

use collsim_base::{Error, Result, Source};
use collsim_measure::{Data, Hints, Run, Timings};
use collsim_report::{Content, Format, OutputKind, has_columns, head, is_stream};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::rows;
use crate::bundled::Files;
use crate::task::Task;

pub const TABLE: OutputKind = OutputKind::table(|path| {
    let of_timings = ["size_bytes", "per_iteration_timing", "graph_launches", "algbw_gb_s", "redop"];
    let others = [["command", "cycles"], ["sites", "in_aggregate_time"], ["collective_bytes", "send_bytes"]];
    has_columns(path, &of_timings) || others.iter().any(|it| has_columns(path, it)) || is_of_training(path)
});

/// People write these with the same columns, so a CSV counts only if importing it gives the same bytes.
fn is_of_training(path: &Path) -> bool {
    let is_unchanged = |source: Source| {
        let data = collsim_measure::read(&source, &Hints::default())?.data;
        Ok(DataRows(vec![(source.name, data)]).content(Format::Csv).text()? == source.text)
    };
    (has_columns(path, &["parallel"]) || has_columns(path, &["split_logits"]))
        && (head(path).starts_with(b"[") || Source::read(path).and_then(is_unchanged) == Ok(true))
}

/// The rows are made as they are printed.
#[derive(Clone, Debug)]
pub struct DataRows(Files);

impl DataRows {
    pub fn new(files: Files, task: &Task) -> Result<Self> {
        if let Some([(first, _), (second, _)]) =
            files.array_windows().find(|[a, b]| discriminant(&a.1) != discriminant(&b.1))
        {
            let message = format!("{first} and {second} hold different kinds of data");
            return Err(Error::new(message).with_hint("import each kind by itself"));
        }
        for (name, data) in &files {
            if let Data::Timings(timings) = data {
                note_doubts(name, timings, task);
            }
            if rows::of(data, None).is_none() {
                return Err(Error::new(format!("{name} becomes a system file")).with_hint("import it by itself"));
            }
        }
        Ok(Self(files))
    }

    fn rows(&self) -> impl Iterator<Item = Value> {
        let timings = self.0.iter().filter_map(|(_, data)| if let Data::Timings(it) = data { Some(it) } else { None });
        // A failure sorts first.
        let beside = timings.flat_map(|it| &it.runs).filter_map(Run::flaw_for_others).min();
        self.0.iter().filter_map(move |(_, data)| rows::of(data, beside)).flatten()
    }

    /// Whether saving to `out` looks like `--out *.csv`: tables that were imported before would replace other rows.
    pub fn would_displace(&self, out: &Path) -> bool {
        let is_imported = |path: &Path| path.is_file() && (TABLE.is_own)(path);
        if is_stream(out) || !is_imported(out) || !self.0.iter().any(|(name, _)| is_imported(name.as_ref())) {
            return false;
        }
        let Ok(mut old) = saved_rows(out) else { return true };
        self.rows().for_each(|row| _ = old.remove(&identity(&row)));
        !old.is_empty()
    }

    pub fn content(&self, format: Format) -> Content<'_> {
        let is_timings = matches!(self.0.first(), Some((_, Data::Timings(_))));
        if is_timings && self.rows().next().is_none() {
            let separator = if format == Format::Csv { "," } else { "  " };
            return (rows::TIMING_COLUMNS.join(separator) + "\n").into();
        }
        let hidden: &[_] = if is_timings && format == Format::Table { &rows::TIMING_DETAILS } else { &[] };
        let has_experts =
            |(_, data): &(_, Data)| matches!(data, Data::Timings(it) if it.rows().any(|row| row.gating.is_some()));
        match self.0.iter().any(has_experts) {
            true => Content::ragged_rows(format, hidden, || self.rows()),
            false => Content::rows(format, hidden, || self.rows()),
        }
    }
}

/// The identities of a table's rows.
fn saved_rows(path: &Path) -> Result<HashSet<String>> {
    let source = Source::read(path)?;
    if let Ok(rows) = serde_json::from_str::<Vec<Value>>(&source.text) {
        return Ok(rows.iter().map(identity).collect());
    }
    let data = collsim_measure::read(&source, &Hints::default())?.data;
    Ok(rows::of(&data, None).into_iter().flatten().map(|row| identity(&row)).collect())
}

/// What a row measured, without the details of a timing that options and releases change.
fn identity(row: &Value) -> String {
    let is_timing = row.get("size_bytes").is_some();
    let cells = row.as_object().into_iter().flatten();
    let cells = cells.filter(|(name, _)| !is_timing || rows::TIMING_COLUMNS.contains(&name.as_str()));
    cells.map(|(_, cell)| cell.as_f64().map_or_else(|| cell.to_string(), |number| number.to_string()) + ",").collect()
}

impl Serialize for DataRows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows())
    }
}

/// What is easy to overlook in the rows.
fn note_doubts(name: &str, timings: &Timings, task: &Task) {
    for run in &timings.runs {
        let doubts = [
            run.is_simulated.then_some((run.line, "these times are simulated, not measured")),
            run.failure.as_ref().map(|failure| (failure.line, "the run failed; see `collsim check`")),
            run.wrong_results.first().map(|wrong| (wrong.line, "the run gave wrong results; see `collsim check`")),
        ];
        doubts.into_iter().flatten().for_each(|(line, doubt)| task.note(format_args!("{name}:{line}: {doubt}")));
    }
}
