//! A design study's report and tables.

use collsim_base::{Error, Result};
use collsim_report::{Axis, Block, Chart, Format, KeyNumber, Page, Scale, Series, Style, Table};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::verdict::is_skipped;
use super::words::{conclusion, duration};
use super::{DesignChoice, Evaluation};
use crate::goal::{Aim, Goal};
use crate::report::{CaptionedPlot, ReportDraft, inputs};
use crate::{Results, StudySummary};

/// In the plot, so that each has a colour of its own.
const MOST_NAMED: usize = 7;
const IN_TERMINAL: usize = 10;
const IN_REPORT: usize = 200;

impl DesignChoice {
    /// Every evaluation.
    pub fn table(&self) -> Result<Table> {
        let row = |it: &Evaluation| {
            let mut row = json!({ "system": it.system, "design": it.design, "time_us": it.time_us });
            let fidelity = it.parts.iter().map(|part| &part.fidelity).min();
            let is_on_front = self.front.iter().any(|own| (own.point, &own.position) == (it.point, &it.position));
            let more =
                json!({ "energy_j": it.energy_j, "on_front": is_on_front, "fidelity": fidelity, "error": it.error });
            for fields in [json!(it.set), json!(it.amounts), more] {
                fields.as_object().into_iter().flatten().for_each(|(key, value)| row[key] = value.clone());
            }
            row
        };
        Table::of(self.all.iter().map(row))
    }

    fn slower_pct(&self, design: &Evaluation) -> f64 {
        self.fastest.as_ref().map_or(0.0, |fastest| 100.0 * (design.time() / fastest.time() - 1.0))
    }

    fn standings(&self, most: usize) -> Result<Table> {
        let row = |(place, it): (usize, &Evaluation)| {
            let mut row = json!({ "place": place + 1, "design": it.design, "time": duration(it.time()) });
            row["slower_pct"] = json!((10.0 * self.slower_pct(it)).round() / 10.0);
            it.amounts.each().for_each(|(resource, amount)| row[resource.key()] = amount.into());
            it.energy_j.into_iter().for_each(|joules| row["energy_j"] = joules.into());
            row
        };
        Table::of(self.ranking.iter().take(most).enumerate().map(row))
    }

    /// Each part of the mix, on the designs that the conclusion names.
    fn parts(&self) -> Result<Table> {
        let named = IndexMap::<_, _>::from_iter(
            [&self.best, &self.runner_up, &self.fastest].into_iter().flatten().map(|it| (&it.design, it)),
        );
        let rows = named.into_values().flat_map(|design| {
            design.parts.iter().map(|it| {
                let share_pct = (100.0 * it.weight * it.time_us / design.time()).round() as u64;
                json!({ "design": design.design, "work": it.work, "runs as": it.best, "time": duration(it.time_us), "weight": it.weight, "share_pct": share_pct })
            })
        });
        Table::of(rows)
    }

    /// Why choices are out, the commonest reason first.
    fn reasons(&self, goal: &Goal) -> Vec<Value> {
        let mut reasons = IndexMap::<&str, (usize, &str)>::new();
        let skipped = self.all.chunk_by(|a, b| a.point == b.point).filter(|own| is_skipped(own, goal.most));
        for (error, design) in
            skipped.filter_map(|own| own.iter().find_map(|it| Some((it.error.as_ref()?, &it.design))))
        {
            reasons.entry(error).or_insert((0, design)).0 += 1;
        }
        let sorted = reasons.sorted_by(|_, a, _, b| b.0.cmp(&a.0));
        sorted
            .map(|(reason, (choices, design))| json!({ "choices": choices, "reason": reason, "such as": design }))
            .collect()
    }

    /// With their places, and without those that tie with the one before, whose mark they would hide.
    fn distinct(&self, goal: &Goal) -> Vec<(usize, &Evaluation)> {
        let mut all = Vec::from_iter(self.ranking.iter().enumerate());
        all.dedup_by_key(|(_, it)| (it.time(), goal.spent(it)));
        all
    }

    /// Of the designs that are at most `most_pct` slower than the fastest.
    fn chart(&self, goal: &Goal, most_pct: f64) -> Chart {
        let (label, unit, per) = match (goal.minimize, self.ranking[0].amounts.cost) {
            (Aim::Energy, _) => ("Energy", "J", 1.0),
            (_, Some(cost)) if cost >= 1e6 => ("Cost", "millions", 1e6),
            (_, Some(_)) => ("Cost", "", 1.0),
            _ => ("Wire", "TB/s", 1e3),
        };
        let points = |designs: &[Evaluation]| {
            Vec::from_iter(
                designs.iter().map(|it| (goal.spent(it) / per, self.slower_pct(it))).filter(|it| it.1 <= most_pct),
            )
        };
        let distinct = self.distinct(goal);
        let (named, others) = distinct.split_at(distinct.len().min(MOST_NAMED));
        let others = Vec::from_iter(others.iter().map(|&(_, it)| it.clone()));
        let mark = |&(place, it): &(usize, &Evaluation)| {
            Series::new(format!("{}. {}", place + 1, it.design), Style::Markers, points(std::slice::from_ref(it)))
        };
        let mut series = Vec::from_iter(named.iter().map(mark));
        series.extend((!others.is_empty()).then(|| Series::new("other choices", Style::Markers, points(&others))));
        series.push(Series::new("the front", Style::Dashed, points(&self.front)));
        let (x, y) = (Axis::new(label, unit, Scale::Close), Axis::new("Slower than the fastest", "%", Scale::Linear));
        Chart { title: String::new(), x, y, series, diagonal: false }
    }

    fn figures(&self, goal: &Goal) -> Vec<CaptionedPlot> {
        let near = self.distinct(goal).iter().take(MOST_NAMED).map(|(_, it)| self.slower_pct(it)).fold(10.0, f64::max);
        let beyond = self.ranking.iter().filter(|it| self.slower_pct(it) > near).count();
        let caption = "Each choice at its best, numbered by its place; choices that tie share a mark. Lower and further left is better.";
        let mut figures = vec![CaptionedPlot::new("front", self.chart(goal, near), caption)];
        if beyond > 0 {
            let caption = format!("The same with the {beyond} choices that are more than {near:.0}% slower.");
            figures.push(CaptionedPlot::new("front-whole", self.chart(goal, f64::INFINITY), &caption));
        }
        figures
    }
}

impl Results<'_> {
    /// As [`Results::summarize`], of a design study's `choice`.
    pub fn review(&self, choice: &DesignChoice, is_saved: bool) -> Result<StudySummary<'static>> {
        let goal = &self.study.keys.goal.ok_or_else(|| Error::new("this study has no [goal]"))?;
        let (mut draft, mut key_numbers, reasons) = (ReportDraft::new(is_saved), Vec::new(), choice.reasons(goal));
        if let (None, None, Some(first)) = (&choice.best, &choice.nearest_miss, reasons.first()) {
            return Err(Error::new(format!(
                "no design has a result: {}",
                first["reason"].as_str().unwrap_or_default()
            )));
        }
        draft.add(
            "The question",
            Vec::new(),
            self.study.keys.description.iter().cloned().map(Block::Paragraph).collect(),
        )?;
        if let Some(best) = &choice.best {
            let amounts = best.amounts.each().map(|(resource, amount)| (resource.shown(amount), resource.name()));
            let numbers = [(duration(best.time()), "the winner's time for the mix")].into_iter().chain(amounts);
            key_numbers.extend(numbers.map(|(value, label)| KeyNumber { value, label: label.into() }));
            draft.add("The front", choice.figures(goal), Vec::new())?;
            draft.add("Where the time goes", Vec::new(), vec![Block::Table(choice.parts()?)])?;
            draft.add("Each choice at its best", Vec::new(), vec![Block::Table(choice.standings(IN_REPORT)?)])?;
        }
        if !reasons.is_empty() {
            draft.add(
                "Choices that were skipped",
                Vec::new(),
                vec![Block::Table(Table::of(reasons.iter().take(IN_REPORT))?)],
            )?;
        }
        draft.add("To repeat it", Vec::new(), inputs(self))?;
        let page = Page {
            title: self.study.title.clone(),
            conclusion: conclusion(choice, goal),
            key_numbers,
            sections: draft.sections,
        };
        draft.files.push(("report.html".into(), page.html()?.into()));
        draft.files.push(("results.csv".into(), choice.table()?.render(Format::Csv).into()));
        let note = |it: &Value| {
            format!("skipped {} of the choices: {}", it["choices"], it["reason"].as_str().unwrap_or_default())
        };
        let (standings, notes) = (choice.standings(IN_TERMINAL)?, reasons.iter().take(3).map(note).collect());
        Ok(StudySummary { conclusion: page.conclusion, standings, notes, files: draft.files })
    }
}
