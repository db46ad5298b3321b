mod rows;

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::path::PathBuf;

use collsim_calibrate::start::{file_of_network, file_of_node};
use collsim_measure::{Data, Timings};
use collsim_report::{Format, Table};
use collsim_system::System;
use collsim_terms::{Error, Result, Source};
use collsim_trace::Census;
use serde::Serialize;

use super::{Report, Rows, Shown};
use crate::bundled;
use crate::options::{DataOptions, options};
use crate::task::{Input, Task};

/// Aligning a row takes some kilobytes.
const MOST_SHOWN: usize = 250_000;

options! {
    /// Show what collsim reads from logs and tables, or turn a topology into a system file
    pub struct Import {
        #[command(flatten)]
        pub data: DataOptions,
        /// The nodes of a log that does not show them, or of the system made from a node's topology
        #[arg(long, value_name = "N")]
        pub nodes: Option<u32>,
        /// Write to this file, not to standard output; rows as CSV, unless its extension or the format is json
        #[arg(long, value_name = "FILE")]
        pub out: Option<PathBuf>,
    }
}

/// Rows or a system; nothing, if they went to a file.
#[derive(Clone, Debug, Serialize)]
pub struct Imported(Option<Content>);

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
enum Content {
    Rows(Rows),
    System(Shown),
}

impl Import {
    pub(super) fn run(&self, task: &Task) -> Result<Imported> {
        let inputs = self.data.files.iter().map(|file| task.rereadable(file)).collect::<Result<Vec<_>>>()?;
        let format = inputs.first().map(|first| task.trace_format(first)).transpose()?.flatten();
        // Of a trace that measures nothing, it shows what each file holds.
        let counted =
            format.filter(|&it| it != collsim_trace::Format::Profile).map(|_| censuses(&inputs, task)).transpose()?;
        let data = DataOptions { files: inputs, ..self.data.clone() };
        let files = if counted.is_some() { Vec::new() } else { data.read(self.nodes, None, task)? };
        let is_node = matches!(files[..], [(_, Data::Node(_))]);
        task.note_idle(&["gpu"], !is_node, "here: it applies only to the topology of a node");
        task.note_idle(&["domain"], true, "here: give it to calibrate, validate or check");
        task.note_idle(
            &["nodes"],
            !is_node && !matches!(files.first(), Some((_, Data::Timings(_)))),
            "on this kind of file",
        );
        // A terminal table is rounded, and could not be read back.
        let format = match (&self.out, task.caller.format()) {
            (None, _) | (_, Some(Format::Csv | Format::Json)) => task.caller.format().unwrap_or(Format::Json),
            (Some(out), _) if out.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) => Format::Json,
            _ => Format::Csv,
        };
        let content = match &files[..] {
            [(name, Data::Node(node))] => system(
                name,
                file_of_node(node, self.data.gpu.as_deref(), self.nodes.unwrap_or(1), &bundled::catalog()?)?.0,
            )?,
            [(name, Data::Network(dimensions))] => system(name, file_of_network(dimensions))?,
            _ => Content::Rows(counted.map_or_else(|| table(&files, format, task), Ok)?),
        };
        let is_toml = matches!(content, Content::System(_)) && (self.out.is_some() || format != Format::Json);
        let is_asked = matches!(task.caller.format(), Some(Format::Csv | Format::Json));
        task.notes((is_toml && is_asked).then_some("`--format` has no effect: a system file is TOML"));
        let imported = Imported(Some(content));
        let Some(out) = &self.out else { return Ok(imported) };
        task.write(out, imported.render(if is_toml { Format::Table } else { format })?).map(|()| Imported(None))
    }
}

impl Report for Imported {
    fn text(&self) -> Result<String> {
        match &self.0 {
            Some(Content::Rows(rows)) => rows.text(),
            Some(Content::System(system)) => system.text(),
            None => Ok(String::new()),
        }
    }

    fn csv(&self) -> Result<String> {
        if let Some(Content::Rows(rows)) = &self.0 { rows.csv() } else { self.text() }
    }
}

fn censuses(inputs: &[Input], task: &Task) -> Result<Rows> {
    let row = |census: Census| {
        let words = |counts: &BTreeMap<String, u64>| {
            Vec::from_iter(counts.iter().map(|(kind, count)| format!("{kind}={count}"))).join(" ")
        };
        let mut row = serde_json::json!(census);
        (row["counts"], row["collectives"]) = (words(&census.counts).into(), words(&census.collectives).into());
        row
    };
    Rows::of(task.recording(inputs)?.censuses.into_iter().map(row))
}

/// `text`, if it works as a system file.
fn system(name: &str, text: String) -> Result<Content> {
    let source = Source::new(format!("{name}, as a system file"), text);
    let value = serde_json::json!(System::parse(name, &source, bundled::catalog()?)?.to_table());
    Ok(Content::System(Shown { value, file: source.text, is_flat_in_csv: false }))
}

fn table(files: &[(String, Data)], format: Format, task: &Task) -> Result<Rows> {
    if let Some([(first, _), (second, _)]) =
        files.array_windows().find(|[a, b]| discriminant(&a.1) != discriminant(&b.1))
    {
        let message = format!("{first} and {second} hold different kinds of data");
        return Err(Error::new(message).with_hint("import each kind by itself"));
    }
    let mut all = Vec::new();
    for (name, data) in files {
        if let Data::Timings(timings) = data {
            note_doubts(name, timings, task);
        }
        let alone = || Error::new(format!("{name} becomes a system file")).with_hint("import it by itself");
        all.push(rows::of(data).ok_or_else(alone)?);
    }
    let is_timings = matches!(files.first(), Some((_, Data::Timings(_))));
    let count = |(_, data): &(String, Data)| rows::of(data).map_or(0, |rows| rows.take(MOST_SHOWN + 1).count());
    if format == Format::Table && files.iter().map(count).sum::<usize>() > MOST_SHOWN {
        let message = format!("a table for the terminal has at most {MOST_SHOWN} rows");
        return Err(Error::too_large(message).with_hint("pass --format csv or --out"));
    }
    let (columns, details): (&[_], &[_]) =
        if is_timings { (&rows::TIMING_COLUMNS, &rows::TIMING_DETAILS) } else { (&[], &[]) };
    Ok(Rows { table: Table::with_columns(columns, all.into_iter().flatten())?, details })
}

/// What the rows cannot show.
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
