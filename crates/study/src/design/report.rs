//! A design study's report and tables.

use collsim_base::{Error, Fidelity, Micros, Result};
use collsim_report::{Axis, Block, Format, FrontPlot, KeyNumber, Page, PlotDesign, Scale, Table};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::verdict::is_skipped;
use super::words::{conclusion, duration};
use super::{DesignChoice, Evaluation};
use crate::goal::{Aim, Goal};
use crate::report::{CaptionedPlot, ReportDraft, inputs};
use crate::{Results, StudySummary};

const IN_TERMINAL: usize = 10;
const IN_REPORT: usize = 200;

impl DesignChoice {
    /// Every evaluation.
    pub fn table(&self) -> Result<Table> {
        let row = |it: &Evaluation| {
            let mut row = json!({ "system": it.system, "design": it.design, "time_us": it.time_us });
            let fidelity = it.parts.iter().map(|part| &part.fidelity).min();
            let more = json!({ "energy_j": it.energy_j, "on_front": self.is_on_front(it), "fidelity": fidelity, "error": it.error });
            for fields in [json!(it.set), json!(it.amounts), more] {
                fields.as_object().into_iter().flatten().for_each(|(key, value)| row[key] = value.clone());
            }
            row
        };
        Table::of(self.all.iter().map(row))
    }

    fn is_on_front(&self, design: &Evaluation) -> bool {
        self.front.iter().any(|own| is_same(own, design))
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

    /// Each choice at its best, and then the other designs on the front, which differ from one of those in a range.
    fn figure(&self, goal: &Goal) -> CaptionedPlot {
        let (label, unit, per) = match (goal.minimize, self.ranking[0].amounts.cost) {
            (Aim::Energy, _) => ("Energy", "J", 1.0),
            (_, Some(_)) => ("Cost", "", 1.0),
            _ => ("Wire", "TB/s", 1e3),
        };
        let ranked = self.ranking.iter().zip(1..).map(|(it, place)| (it, format!("{place}. {}", it.design)));
        let unranked = self.front.iter().filter(|it| !self.ranking.iter().any(|own| is_same(own, it)));
        let design = |(category, (it, name)): (usize, (&Evaluation, String))| PlotDesign {
            name,
            category,
            cost: Some(goal.spent(it) / per),
            time: Micros(it.time()),
            // The front lists only one of those that tie.
            is_on_front: self.front.iter().any(|own| (own.time(), goal.spent(own)) == (it.time(), goal.spent(it))),
            is_estimated: it.parts.iter().any(|part| part.fidelity == Fidelity::Estimated.to_string()),
        };
        let designs = ranked.chain(unranked.map(|it| (it, it.design.clone()))).enumerate().map(design).collect();
        let plot =
            FrontPlot { title: format!("{label} against time"), cost: Axis::new(label, unit, Scale::Close), designs };
        CaptionedPlot::new(
            "front",
            plot,
            "Each choice at its best, numbered by its place. Lower and further left is better.",
        )
    }
}

fn is_same(a: &Evaluation, b: &Evaluation) -> bool {
    (a.point, &a.position) == (b.point, &b.position)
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
            draft.add("The front", vec![choice.figure(goal)], Vec::new())?;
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
