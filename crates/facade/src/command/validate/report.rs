//! What `validate --out` writes: the rows, a plot for each system, and a page.

use std::path::PathBuf;

use collsim_base::{Error, Result};
use collsim_infer::calibrate::Accuracy;
use collsim_machine::System;
use collsim_report::{
    Block, Chart, Content, Format, KeyNumber, Members, OutputKind, Page, Plot, Section, Table, has_columns,
};

use super::plots::{curves, scatter};
use super::runs::Runs;
use super::timings::{Overview, Validation, overview_table};
use super::training::Training;

const TITLE: &str = "Measured against predicted";

/// By their names in the output folder.
type Files<'a> = Vec<(PathBuf, Content<'a>)>;

pub const MEMBERS: &Members = &[
    (r"report\.html", OutputKind::PAGE),
    (
        r"validation\.csv",
        OutputKind::table(|path| has_columns(path, &["error_pct", "simulated_algorithm", "nccl_formula_us"])),
    ),
    (r"training\.csv", OutputKind::table(|path| has_columns(path, &["workload", "quantity", "parallel", "error_pct"]))),
    (r"runs\.csv", OutputKind::table(|path| has_columns(path, &["error_pct", "fits", "predicted_memory_mib"]))),
    (r"(measured-against-predicted|training|runs|curves-[^.]*)\.(svg|png)", OutputKind::PLOT),
];

/// The name of its plots, without the extension.
pub fn curves_of(system: &System) -> String {
    let name = system.name().chars().take(100).map(|c| if c.is_alphanumeric() { c } else { '-' });
    "curves-".chars().chain(name).collect()
}

fn add_plot(files: &mut Files, plot: &dyn Plot, name: &str) -> Result<()> {
    files.push((format!("{name}.svg").into(), plot.svg()?.into()));
    files.push((format!("{name}.png").into(), plot.png()?.into()));
    Ok(())
}

pub fn files<'a>(validations: &'a [Validation], training: &Training, runs: &Runs) -> Result<Files<'a>> {
    let mut files = Files::new();
    let mut section = |heading: &str, name: &str, rows: Table, errors, chart: Option<Chart>, caption: &str| {
        files.push((format!("{name}.csv").into(), rows.render(Format::Csv).into()));
        chart.iter().try_for_each(|chart| add_plot(&mut files, chart, name))?;
        let plot = chart.map(|chart| Block::plot(chart, caption));
        Ok::<_, Error>(Section::new(heading, [Block::Table(errors)].into_iter().chain(plot)))
    };
    let mut sections = Vec::new();
    if !training.rows.is_empty() {
        let (rows, caption) = (Table::of(&training.rows)?, "Each mark is a whole step, or a part of one rank's step.");
        sections.push(section("Training", "training", rows, training.table()?, training.scatter(), caption)?);
    }
    if !runs.rows.is_empty() {
        let (rows, caption) = (Table::of(&runs.rows)?, "Each mark is the step of one run.");
        sections.push(section("Training runs", "runs", rows, runs.table()?, runs.scatter(), caption)?);
    }
    let mut page = match validations.is_empty() {
        true => {
            let sentence =
                |it: &super::training::Overview| format!("{}, {}: {}.", it.workload, it.quantity, it.summary);
            let of_tables = runs.tables.iter().map(|it| format!("{} on {}: {}.", it.table, it.system, it.summary));
            let conclusion = training.workloads.iter().map(sentence).chain(of_tables).collect();
            Page { title: TITLE.into(), conclusion, key_numbers: Vec::new(), sections: Vec::new() }
        }
        false => page_of_timings(validations, &mut files)?,
    };
    page.sections.extend(sections);
    files.push(("report.html".into(), page.html()?.into()));
    Ok(files)
}

/// Adds the rows and plots to `files`.
fn page_of_timings<'a>(validations: &'a [Validation], files: &mut Files<'a>) -> Result<Page> {
    let rows = || validations.iter().flat_map(|validation| &validation.rows);
    files.push(("validation.csv".into(), Content::rows(Format::Csv, &[], rows)));

    let overviews: Vec<_> = validations.iter().map(Validation::overview).collect();
    add_plot(files, &scatter(validations), "measured-against-predicted")?;
    let caption = "Each mark is one measurement. On the diagonal, the prediction is exact.";
    let blocks = [Block::Table(overview_table(&overviews)?), Block::plot(scatter(validations), caption)];
    let mut sections = vec![Section::new("All rows", blocks)];
    for validation in validations {
        let (name, panels) = (validation.system.name(), curves(validation));
        add_plot(files, &panels, &curves_of(&validation.system))?;
        let plots =
            panels.charts.into_iter().map(|chart| Block::plot(chart, "Marks are measured; lines are predicted."));
        let inputs = [("The system", validation.system.to_toml()?), ("The data files", validation.files.join("\n"))];
        let inputs = inputs.map(|(name, text)| Block::Input { name: name.into(), text });
        let description = validation.system.spec().description.clone().map(Block::Paragraph);
        sections.push(Section::new(name, description.into_iter().chain(plots).chain(inputs)));
    }
    let all = Accuracy::of(rows().map(|row| row.error_pct));
    let key = |value: String, label: &str| KeyNumber { value, label: label.into() };
    let key_numbers = vec![
        key(format!("{:.1}%", all.median_abs_error_pct), "median error"),
        key(format!("{:.1}%", all.mean_abs_error_pct), "mean error"),
        key(all.count.to_string(), "measurements"),
    ];
    Ok(Page { title: TITLE.into(), conclusion: conclusion(&overviews), key_numbers, sections })
}

fn conclusion(overviews: &[Overview]) -> Vec<String> {
    let mean = |overview: &&Overview| overview.summary.mean_abs_error_pct;
    let mut extremes: Vec<_> = overviews.iter().collect();
    extremes.sort_by(|a, b| mean(a).total_cmp(&mean(b)));
    extremes.drain(1.min(overviews.len())..overviews.len().saturating_sub(1).max(1));
    let sentence = |(it, rank): (&Overview, &str)| {
        let Overview { system, summary, fit_saw_rows, held_out_mean_abs_error_pct: held_out, .. } = it;
        let rank = if overviews.len() > 1 { rank } else { "" };
        let mut text = format!("{system}{rank} is off by {summary} (the fit saw them: {fit_saw_rows}).");
        text.extend(held_out.map(|mean| format!(" On rows held out of its calibration the mean is {mean:.1}%.")));
        text
    };
    extremes.into_iter().zip([", the closest,", ", the farthest,"]).map(sentence).collect()
}
