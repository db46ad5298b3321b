//! The rankings as tables.

use collsim_base::Result;
use collsim_report::{Block, Table};
use serde_json::{Value, json};

use crate::Results;
use crate::axis::column;
use crate::contest::{Case, Contest, Heat};
use crate::outcome::StudyRow;

const MEANING: &str = "Time against the best is the geometric mean of a time over the winner's.";

/// The most rows of a table on the page.
pub(super) const MOST_ROWS: usize = 40;

pub fn winners(contest: &Contest) -> Result<Vec<Block>> {
    if contest.rivals.len() < 2 {
        return Ok(Vec::new());
    }
    let mut blocks = vec![Block::Paragraph(MEANING.into()), Block::Table(Table::of(standings(contest))?)];
    let reigns: Vec<_> = contest.cases.iter().flat_map(|case| case.reigns().map(move |heats| (case, heats))).collect();
    if contest.cases.len() > 1 && reigns.len() <= MOST_ROWS {
        let row = |(case, heats): (&Case, &[Heat])| {
            let mut row = json!({ "case": case.name, "winner": contest.rivals[heats[0].winner().rival] });
            if let (Some(first), Some(last)) = (heats[0].size, heats[heats.len() - 1].size) {
                (row["from"], row["to"]) = (json!(first.to_string()), json!(last.to_string()));
            }
            row["greatest lead (%)"] = json!(heats.iter().filter_map(Heat::margin_pct).reduce(f64::max));
            row
        };
        blocks.push(Block::Table(Table::of(reigns.into_iter().map(row))?));
    }
    blocks.push(Block::Paragraph("winners.csv has the winner and margin of every comparison.".into()));
    Ok(blocks)
}

pub fn effects(effects: &[Contest]) -> Result<Vec<Block>> {
    let text = format!("Each value enters the best time that it allows, with all else equal. {MEANING}");
    let tables = effects.iter().map(|effect| Table::of(standings(effect)).map(Block::Table));
    (!effects.is_empty()).then_some(Ok(Block::Paragraph(text))).into_iter().chain(tables).collect()
}

/// Those that slow their calls most.
pub fn worst_failures(results: &Results) -> Result<Vec<Block>> {
    let axes = [results.varied(), vec![column::SIZE]].concat();
    let failed = results.outcomes.iter().filter(|outcome| outcome.text("worst_failure").is_some());
    let mut rows = Vec::from_iter(failed.filter_map(|it| Some((it.time()?.0 / it.number("healthy_us")?, it))));
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let row = |&(slowdown, outcome): &(f64, &StudyRow)| {
        let mut row = outcome.only(|name| axes.contains(&name));
        row.insert("down".into(), json!(outcome.text("worst_failure")));
        row.insert("times the healthy".into(), json!(slowdown));
        row
    };
    Ok(if rows.is_empty() { Vec::new() } else { vec![Block::Table(Table::of(rows.iter().take(MOST_ROWS).map(row))?)] })
}

pub fn standings(contest: &Contest) -> impl Iterator<Item = Value> {
    contest.standings().into_iter().take(MOST_ROWS).map(|it| {
        json!({ "choice": contest.rivals[it.rival], "wins": it.wins, "of": it.heats, "time against the best": it.slowdown })
    })
}

pub fn every_heat(contest: &Contest) -> Result<Table> {
    let row = |heat: &Heat| {
        let winner = heat.winner();
        let mut row = winner.outcome.only(|column| contest.case_axes.contains(&column));
        row.extend(heat.size.map(|size| ("size_bytes".into(), json!(size.0))));
        row.extend([
            ("winner".into(), json!(contest.rivals[winner.rival])),
            ("time_us".into(), json!(winner.time)),
            ("runner_up".into(), json!(heat.ranking.get(1).map(|second| &contest.rivals[second.rival]))),
            ("margin_pct".into(), json!(heat.margin_pct())),
            ("over_bound_pct".into(), json!(winner.over_bound_pct())),
        ]);
        row
    };
    Table::of(contest.heats().map(row))
}
