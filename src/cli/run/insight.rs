//! `--explain`, `--trace` and `--plot`.

use std::path::PathBuf;

use collsim_report::{Format, Table};
use collsim_sim::Record;
use collsim_study::Explanation;
use collsim_terms::{Error, Result, printable};
use collsim_units::Bytes;
use serde_json::{Map, Value, json};

use super::{RunRow, console};
use crate::cli::pictures::Pictures;
use crate::inputs::Inputs;

#[derive(clap::Args)]
#[command(next_help_heading = "Looking inside")]
pub struct InsightArgs {
    /// Say where the time goes, which link limits it, and what would help most
    #[arg(long)]
    pub explain: bool,
    /// Write the timeline of one size and algorithm, for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Draw time and bandwidth against size, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

impl InsightArgs {
    pub fn record(&self) -> Record {
        match self.trace {
            Some(_) => Record::Everything,
            None if self.explain => Record::CriticalPath,
            None => Record::Nothing,
        }
    }

    /// Refuses before any time is spent.
    pub fn pictures<'a>(&'a self, runs: usize, inputs: &'a Inputs) -> Result<Pictures<'a>> {
        if self.trace.is_some() && runs > 1 {
            let message = format!("a trace shows one run, and this command has {runs}");
            return Err(Error::new(message).with_hint("give one size and one algorithm"));
        }
        Pictures::new(&self.trace, &self.plot, inputs)
    }
}

pub(super) fn draw(pictures: &Pictures, title: &str, rows: &mut [RunRow]) -> Result<()> {
    let timeline = rows.first_mut().map(|run| std::mem::take(&mut run.timeline)).unwrap_or_default();
    let rows: Vec<_> = rows.iter().map(|it| &it.judged).collect();
    pictures.write(|| collsim_study::trace(timeline), || collsim_study::curves(title.into(), &rows))
}

/// The main findings as plain columns, so that CSV stays one table.
pub fn columns(explanation: &Explanation) -> Map<String, Value> {
    let parts = explanation.parts.iter().map(|part| (format!("{}_us", part.name), json!(part.time_us)));
    let change = explanation.best_change();
    let findings = [
        ("critical_link", json!(explanation.critical_link.as_ref().map(|link| &link.name))),
        ("best_change", json!(change.map(|it| format!("{} {}", it.change, it.key)))),
        ("best_change_time_us", json!(change.map(|it| it.time_us))),
    ];
    parts.chain(findings.map(|(name, value)| (name.into(), value))).collect()
}

pub(super) fn print_explanation(run: &RunRow) -> Result<()> {
    let Some(explanation) = &run.explanation else { return Ok(()) };
    let mut text = format!("\n{} at {}\n", printable(&run.judged.row.algorithm), Bytes(run.judged.row.size_bytes));
    text.extend(explanation.sentences().iter().map(|sentence| format!("  {}\n", printable(sentence))));
    let splits = [("part", &explanation.parts), ("phase", &explanation.phases), ("level", &explanation.levels)];
    let splits = splits.map(|(by, portions)| {
        Table::of(portions.iter().map(|it| json!({ by: it.name, "time_us": it.time_us, "share_pct": it.share_pct })))
    });
    for table in splits.into_iter().chain([Table::of(&explanation.busiest_links), Table::of(&explanation.what_if)]) {
        text += "\n";
        text.extend(table?.render(Format::Table).lines().map(|line| format!("  {line}\n")));
    }
    console::print(text)
}
