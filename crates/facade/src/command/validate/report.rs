//! What `validate --out` writes: the rows, a plot for each system, and a page.

use collsim_base::Result;
use collsim_infer::calibrate::Accuracy;
use collsim_report::{Block, Content, Format, KeyNumber, Page, Section};

use super::files::{Files, add_plot, curves_of};
use super::plots::{curves, scatter};
use super::runs::Runs;
use super::timings::{Overview, Validation, overview_table};
use super::training::Training;

const TITLE: &str = "Measured against predicted";

pub fn files<'a>(validations: &'a [Validation], training: &Training, runs: &Runs) -> Result<Files<'a>> {
    let mut files = Files::new();
    let of_training = (!training.rows.is_empty()).then(|| training.section(&mut files)).transpose()?;
    let of_runs = (!runs.rows.is_empty()).then(|| runs.section(&mut files)).transpose()?;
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
    page.sections.extend(of_training.into_iter().chain(of_runs));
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
    let mut sections = vec![Section::new(
        "All rows",
        [Block::Table(overview_table(&overviews)?), Block::plot(scatter(validations), caption)],
    )];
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
        let held_out = it
            .held_out_mean_abs_error_pct
            .map(|mean| format!(" On rows held out of its calibration the mean is {mean:.1}%."));
        let rank = if overviews.len() > 1 { rank } else { "" };
        format!(
            "{}{rank} is off by {} (the fit saw them: {}).{}",
            it.system,
            it.summary,
            it.fit_saw_rows,
            held_out.unwrap_or_default()
        )
    };
    extremes.into_iter().zip([", the closest,", ", the farthest,"]).map(sentence).collect()
}
