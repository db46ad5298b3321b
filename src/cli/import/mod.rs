mod rows;

use std::mem::discriminant;
use std::path::PathBuf;

use collsim_calibrate::start::{file_of_network, file_of_node};
use collsim_measure::{Data, Timings};
use collsim_report::{Format, Table};
use collsim_system::System;
use collsim_terms::{Error, Result, Source};

use super::args::DataArgs;
use super::{Answer, console};
use crate::bundled;
use crate::inputs::Inputs;

/// Aligning a row takes some kilobytes.
const MOST_SHOWN: usize = 250_000;

/// Show what collsim reads from logs and tables, or turn a topology into a system file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  collsim import all_reduce.log --format csv > measured.csv
  collsim import osu_allreduce.txt --ranks 64 --nodes 8
  nvidia-smi topo -m | collsim import - --gpu h100 --nodes 16 --out cluster.toml
  collsim import astra_network.yml")]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The nodes of a log that does not show them, or of the system made from a node's topology
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,
    /// Write to this file, not to standard output; rows as CSV, unless its extension or the format is json
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        // A terminal table is rounded, and could not be read back.
        let format = match self.out.as_ref().filter(|_| format == Format::Table) {
            Some(out) if out.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) => Format::Json,
            Some(_) => Format::Csv,
            None => format,
        };
        let files = self.data.read(inputs, self.nodes, None)?;
        if self.data.gpu.is_some() && !matches!(files[..], [(_, Data::Node(_))]) {
            console::note("`--gpu` applies only to the topology of a node");
        }
        let text = match &files[..] {
            [(name, Data::Node(node))] => {
                let nodes = self.nodes.unwrap_or(1);
                checked(name, file_of_node(node, self.data.gpu.as_deref(), nodes, &bundled::catalog()?)?)?
            }
            [(name, Data::Network(dimensions))] => checked(name, file_of_network(dimensions))?,
            _ => table(&files, format)?.render(format),
        };
        match &self.out {
            Some(out) => inputs.write(out, text)?,
            None => console::print(text)?,
        }
        Ok(Answer::Done)
    }
}

/// `text`, if it works as a system file.
fn checked(name: &str, text: String) -> Result<String> {
    let source = Source::new(format!("{name}, as a system file"), text);
    System::parse(name, &source, bundled::catalog()?).map(|_| source.text)
}

fn table(files: &[(String, Data)], format: Format) -> Result<Table> {
    if let Some([(first, _), (second, _)]) =
        files.array_windows().find(|[a, b]| discriminant(&a.1) != discriminant(&b.1))
    {
        let message = format!("{first} and {second} hold different kinds of data");
        return Err(Error::new(message).with_hint("import each kind by itself"));
    }
    let mut all = Vec::new();
    for (name, data) in files {
        if let Data::Timings(timings) = data {
            note_doubts(name, timings);
        }
        let alone = || Error::new(format!("{name} becomes a system file")).with_hint("import it by itself");
        all.push(rows::of(data).ok_or_else(alone)?);
    }
    let is_timings = matches!(files.first(), Some((_, Data::Timings(_))));
    let count = |(_, data): &(String, Data)| rows::of(data).map_or(0, |rows| rows.take(MOST_SHOWN + 1).count());
    if format == Format::Table && files.iter().map(count).sum::<usize>() > MOST_SHOWN {
        let message = format!("a table for the terminal has at most {MOST_SHOWN} rows");
        return Err(Error::new(message).with_hint("pass --format csv or --out"));
    }
    let details: &[_] = if is_timings && format == Format::Table { &rows::TIMING_DETAILS } else { &[] };
    Ok(Table::with_columns(if is_timings { &rows::TIMING_COLUMNS } else { &[] }, all.into_iter().flatten())?
        .without(details))
}

/// What the rows cannot show.
fn note_doubts(name: &str, timings: &Timings) {
    for run in &timings.runs {
        let doubts = [
            run.is_simulated.then_some((run.line, "these times are simulated, not measured")),
            run.failure.as_ref().map(|failure| (failure.line, "the run failed; see `collsim check`")),
            run.wrong_results.first().map(|wrong| (wrong.line, "the run gave wrong results; see `collsim check`")),
        ];
        doubts.into_iter().flatten().for_each(|(line, doubt)| console::note(format_args!("{name}:{line}: {doubt}")));
    }
}
