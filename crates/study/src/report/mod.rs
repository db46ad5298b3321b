//! A study's report: the conclusion, then the figures and tables behind it, then what is needed to repeat it.

mod conclusion;
mod designs;
mod figures;
mod lineup;
mod tables;
mod wiring;

use std::path::PathBuf;

use collsim_base::{OptionName, Result};
use collsim_report::{Block, Content, Format, Page, Section, Table};
pub(crate) use figures::CaptionedPlot;
use lineup::Lineup;
use tables::MOST_ROWS;

use crate::axis::column;
use crate::contest::{Case, Contest};
use crate::outcome::{ERROR, StudyRow};
use crate::{Results, Sheet, StudySummary, tuner};

pub(crate) struct ReportDraft {
    pub sections: Vec<Section>,
    pub files: Vec<(PathBuf, Content<'static>)>,
    with_png: bool,
}

impl ReportDraft {
    pub fn new(with_png: bool) -> Self {
        Self { sections: Vec::new(), files: Vec::new(), with_png }
    }

    /// Each figure also becomes a file. A section with nothing in it is left out.
    pub fn add(&mut self, heading: &str, figures: Vec<CaptionedPlot>, after: Vec<Block>) -> Result<()> {
        let mut blocks = Vec::new();
        for CaptionedPlot { name, plot, caption } in figures {
            self.files.push((format!("plots/{name}.svg").into(), plot.svg()?.into()));
            if self.with_png {
                self.files.push((format!("plots/{name}.png").into(), plot.png()?.into()));
            }
            blocks.push(Block::Plot { plot, caption });
        }
        blocks.extend(after);
        self.sections.extend((!blocks.is_empty()).then(|| Section::new(heading, blocks)));
        Ok(())
    }
}

fn write_up(results: &Results, with_png: bool) -> Result<StudySummary<'static>> {
    let (study, contest) = (results.study, results.contest());
    let effects: Vec<_> = contest.case_axes.iter().map(|axis| effect_of(axis, &contest, results)).collect();
    // Machines are told of with their best algorithms, and not with each in turn.
    let (software, cases): (Vec<_>, Vec<_>) = contest.case_axes.iter().partition(|axis| column::is_software(axis));
    let at_best = (!software.is_empty() && contest.rival_axes.iter().all(|axis| column::is_hardware(axis)))
        .then(|| Contest::new(&results.outcomes, contest.rival_axes.clone(), cases));
    let told = at_best.as_ref().unwrap_or(&contest);
    let mut draft = ReportDraft::new(with_png);
    draft.add("The question", Vec::new(), study.keys.description.iter().cloned().map(Block::Paragraph).collect())?;
    let (mut paragraphs, mut on_software) = (Vec::new(), None);
    let (designs, mut suffix, mut on_cost) = (results.designs(), "", Vec::new());
    let lineup = Lineup::new(&contest);
    if let Some((designs, featured)) = designs.as_ref().and_then(|designs| Some((designs, featured(designs)?))) {
        let lineup = lineup.carried_to(designs);
        if results.varied().into_iter().any(column::is_software) {
            on_software = Some("Each system runs its best algorithm.".into());
            paragraphs.extend(designs::paragraphs(designs, featured).into_iter().filter(|_| at_best.is_none()));
            let table = Block::Table(designs::best_choices(designs, featured)?);
            let curves = figures::against_size(&lineup, featured, "");
            draft.add("Each system with its best algorithm", curves, vec![table])?;
            suffix = "-by-case";
        }
        if let Some(front) = designs::Front::of(designs) {
            on_cost = front.paragraphs(featured);
            draft.add("Cost against time", vec![front.figure(&lineup, featured)], Vec::new())?;
            draft.files.push(("front.csv".into(), front.table()?.render(Format::Csv).into()));
        }
    }
    paragraphs
        .extend(featured(told).into_iter().flat_map(|it| conclusion::paragraphs(told, it, &effects)).chain(on_cost));
    if let Some(featured) = featured(&contest) {
        draft.add("Time and bandwidth against size", figures::against_size(&lineup, featured, suffix), Vec::new())?;
        draft.add("Worst failures", Vec::new(), tables::worst_failures(results)?)?;
        draft.add("Winners", figures::winner_maps(&lineup, featured), tables::winners(&contest)?)?;
        draft.add("Scaling", figures::scaling(&lineup, featured), Vec::new())?;
        draft.add("What the other axes do", Vec::new(), tables::effects(&effects)?)?;
        let (drawings, findings) = wiring::link_loads(results, &contest, featured)?;
        draft.add("Link load", drawings, findings.into_iter().map(Block::Paragraph).collect())?;
        draft.files.push(("winners.csv".into(), tables::every_heat(&contest)?.render(Format::Csv).into()));
    }
    paragraphs.extend(on_software);
    paragraphs.extend(caveats(&results.outcomes));
    let failures = results.failures();
    if !failures.is_empty() {
        let table = Table::of(failures.iter().take(MOST_ROWS))?;
        draft.add("Rows without a result", Vec::new(), vec![Block::Table(table)])?;
    }
    draft.add("To repeat it", Vec::new(), inputs(results))?;
    let key_numbers = conclusion::key_numbers(told, results.outcomes.len());
    let page = Page { title: study.title.clone(), conclusion: paragraphs, key_numbers, sections: draft.sections };
    draft.files.push(("report.html".into(), page.html()?.into()));
    let standings = Table::of(tables::standings(told).filter(|_| told.rivals.len() > 1))?;
    Ok(StudySummary { conclusion: page.conclusion, standings, notes: Vec::new(), files: draft.files })
}

/// How many rows have to be read with care, and why.
fn caveats(rows: &[StudyRow]) -> impl Iterator<Item = String> {
    let (all, count) = (rows.len(), |is_so: fn(&StudyRow) -> bool| rows.iter().filter(|row| is_so(row)).count());
    let advice = "so take a lead of a few percent as a tie";
    let caveats = [
        (count(StudyRow::is_too_large), "rows do not fit in memory, and are not ranked".into()),
        (count(StudyRow::is_extrapolated), format!("of {all} rows go beyond what their system's calibration saw")),
        (count(StudyRow::is_estimated), format!("of {all} rows are estimated from a miniature, {advice}")),
        (count(|row| row.text(ERROR).is_some()), format!("of {all} rows have no result, and give their reason")),
    ];
    caveats.into_iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}."))
}

/// The case that stands for all where there is no room for them: the middle one of those with the most ranks.
fn featured<'a, 'b>(contest: &'b Contest<'a>) -> Option<&'b Case<'a>> {
    let ranks = |case: &Case| case.sample().number("ranks").unwrap_or_default();
    let most = contest.cases.iter().map(ranks).fold(0.0, f64::max);
    let largest: Vec<_> = contest.cases.iter().filter(|case| ranks(case) == most).collect();
    largest.get(largest.len().saturating_sub(1) / 2).copied()
}

/// The values of `axis` as rivals, each with the best of the main contest's.
fn effect_of<'a>(axis: &'a str, contest: &Contest<'a>, results: &'a Results) -> Contest<'a> {
    let others = contest.case_axes.iter().copied().filter(|&other| other != axis).collect();
    Contest::new(&results.outcomes, vec![axis], others)
}

pub(crate) fn inputs(results: &Results) -> Vec<Block> {
    let study = results.study;
    let how = format!(
        "Save these files under their names (a bundled system needs none), and run “collsim {} {} {} DIR” with \
         collsim {}. Every row is in results.csv beside this page, and every figure in plots/.",
        study.command(),
        study.source.name,
        OptionName::Out,
        env!("CARGO_PKG_VERSION")
    );
    let files = [&study.source].into_iter().chain(&study.inputs);
    let files = files.map(|file| Block::Input { name: file.name.clone(), text: file.text.clone() });
    [Block::Paragraph(how)].into_iter().chain(files).collect()
}

impl Results<'_> {
    /// Unless it `is_saved`, it has no results.csv, and its plots are only SVG.
    pub fn summarize(&self, is_saved: bool) -> Result<StudySummary<'_>> {
        let mut summary = write_up(self, is_saved)?;
        summary.files.extend(is_saved.then(|| ("results.csv".into(), Sheet::of(&self.outcomes).csv())));
        if self.study.keys.tuner_file {
            tuner::add_files(self, &mut summary)?;
        }
        summary.notes.extend(self.remarks());
        let failures = self.failures().into_iter().take(3);
        summary.notes.extend(failures.map(|it| format!("no result in {} of the rows: {}", it.rows, it.reason)));
        Ok(summary)
    }
}
