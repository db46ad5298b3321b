mod rows;
mod table;

use std::collections::BTreeMap;
use std::path::PathBuf;

use collsim_base::{Result, Source};
use collsim_infer::assume::{file_of_network, file_of_node};
use collsim_machine::System;
use collsim_measure::Data;
use collsim_report::{Content, Format};
use collsim_workload::trace::{TraceCensus, TraceFormat};
pub(super) use rows::table_of;
use serde::Serialize;
use table::{DataRows, TABLE};

use super::{Report, Rows, Shown};
use crate::bundled;
use crate::options::{DataOptions, Overwrite, options};
use crate::task::{Input, Task, kinds};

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
        #[command(flatten)]
        pub overwrite: Overwrite,
    }
}

/// Rows or a system; nothing, if they went to a file.
#[derive(Clone, Debug, Serialize)]
pub struct Imported(Option<Found>);

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
enum Found {
    Data(DataRows),
    Censuses(Rows),
    System(Shown),
}

impl Import {
    pub(super) fn run(&self, task: &Task) -> Result<Imported> {
        let inputs = self.data.files.iter().map(|file| task.rereadable(file)).collect::<Result<Vec<_>>>()?;
        let format = inputs.first().map(|first| task.trace_format(first)).transpose()?.flatten();
        // Of a trace that measures nothing, it shows what each file holds.
        let counted = format.filter(|&it| it != TraceFormat::Profile).map(|_| censuses(&inputs, task)).transpose()?;
        let data = DataOptions { files: inputs, ..self.data.clone() };
        let files = if counted.is_some() { Vec::new() } else { data.read(self.nodes, None, task)? };
        let is_node = matches!(files[..], [(_, Data::Node(_))]);
        let is_timings = matches!(files.first(), Some((_, Data::Timings(_))));
        task.note_idle(&["gpu"], !is_node && !is_timings, "on this kind of file");
        task.note_idle(&["domain"], true, "here: give it to calibrate, validate or check");
        task.note_idle(&["nodes"], !is_node && !is_timings, "on this kind of file");
        // A terminal table is rounded, and could not be read back.
        let format = match (&self.out, task.caller.format()) {
            (None, _) | (_, Some(Format::Csv | Format::Json)) => task.caller.format().unwrap_or(Format::Json),
            (Some(out), _) if out.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) => Format::Json,
            _ => Format::Csv,
        };
        let found = match &files[..] {
            [(name, Data::Node(node))] => {
                let (gpu, nodes) = (self.data.gpu.as_deref(), self.nodes.unwrap_or(1));
                system(name, file_of_node(node, gpu, nodes, &bundled::catalog()?)?.0)?
            }
            [(name, Data::Network(dimensions))] => system(name, file_of_network(dimensions))?,
            _ if let Some(censuses) = counted => Found::Censuses(censuses),
            _ => Found::Data(DataRows::new(files, task)?),
        };
        let is_toml = matches!(found, Found::System(_)) && (self.out.is_some() || format != Format::Json);
        let is_asked = matches!(task.caller.format(), Some(Format::Csv | Format::Json));
        task.notes((is_toml && is_asked).then_some("`--format` has no effect: a system file is TOML"));
        let imported = Imported(Some(found));
        let Some(out) = &self.out else { return Ok(imported) };
        let (kind, format) = if is_toml { (kinds::SYSTEM, Format::Table) } else { (TABLE, format) };
        task.claim(out, kind)?;
        if matches!(&imported.0, Some(Found::Data(rows)) if rows.would_displace(out)) {
            task.object_to(out, "holds measured rows that the inputs lack")?;
        }
        task.write(out, kind, imported.content(format)?).map(|()| Imported(None))
    }
}

impl Report for Imported {
    fn text(&self) -> Result<Content<'_>> {
        match &self.0 {
            Some(Found::Data(rows)) => Ok(rows.content(Format::Table)),
            Some(Found::Censuses(rows)) => rows.text(),
            Some(Found::System(system)) => system.text(),
            None => Ok(String::new().into()),
        }
    }

    fn csv(&self) -> Result<Content<'_>> {
        match &self.0 {
            Some(Found::Data(rows)) => Ok(rows.content(Format::Csv)),
            Some(Found::Censuses(rows)) => rows.csv(),
            _ => self.text(),
        }
    }
}

fn censuses(inputs: &[Input], task: &Task) -> Result<Rows> {
    let row = |census: TraceCensus| {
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
fn system(name: &str, text: String) -> Result<Found> {
    let source = Source::new(format!("{name}, as a system file"), text);
    let value = serde_json::json!(System::parse(name, &source, bundled::catalog()?)?.to_table()?);
    Ok(Found::System(Shown { value, file: source.text, is_flat_in_csv: false }))
}
