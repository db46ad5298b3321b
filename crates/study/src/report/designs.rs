//! The machines that a study chooses from: each with its best algorithm, and what it costs.

use std::collections::BTreeSet;

use collsim_base::{Result, rounded};
use collsim_report::{Axis, FrontPlot, Plot, PlotDesign, Scale, Table};
use serde_json::json;

use super::conclusion::{listed, story};
use super::figures::{CaptionedPlot, shown_cases};
use super::lineup::Lineup;
use super::tables::MOST_ROWS;
use crate::axis::column;
use crate::contest::{Case, Contest, Finish, Heat};
use crate::outcome::COST;

pub fn paragraphs(designs: &Contest, featured: &Case) -> Vec<String> {
    shown_cases(designs, featured).into_iter().map(|case| story(designs, case, true)).collect()
}

/// At the largest size.
pub fn best_choices(designs: &Contest, featured: &Case) -> Result<Table> {
    let rows = shown_cases(designs, featured).into_iter().flat_map(|case| {
        case.largest().ranking.iter().map(|finish| {
            let (system, time) = (&designs.rivals[finish.rival], finish.time);
            json!({ "case": case.name, "system": system, "its best": software(finish), "time_us": time })
        })
    });
    Ok(Table::of(rows.take(MOST_ROWS))?.without(if featured.name.is_empty() { &["case"] } else { &[] }))
}

fn software(finish: &Finish) -> String {
    finish.outcome.name(&[column::ALGORITHM, column::PROTOCOL, column::PARALLEL])
}

/// The designs than which no other is both cheaper and faster.
pub struct Front<'a>(&'a Contest<'a>);

struct Offer<'a> {
    finish: &'a Finish<'a>,
    cost: f64,
    is_on_front: bool,
}

/// The designs that have a price, cheapest first.
fn offers<'a>(heat: &'a Heat) -> Vec<Offer<'a>> {
    let offer = |finish: &'a Finish| Some(Offer { finish, cost: finish.outcome.number(COST)?, is_on_front: false });
    let mut offers = Vec::from_iter(heat.ranking.iter().filter_map(offer));
    offers.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let mut best = (f64::NAN, f64::INFINITY);
    for offer in &mut offers {
        let own = (offer.cost, offer.finish.time.0);
        offer.is_on_front = own.1 < best.1 || own == best;
        best = if offer.is_on_front { own } else { best };
    }
    offers
}

impl<'a> Front<'a> {
    /// `None` unless several designs have a price.
    pub fn of(designs: &'a Contest<'a>) -> Option<Self> {
        designs.heats().any(|heat| offers(heat).len() > 1).then_some(Self(designs))
    }

    pub fn paragraphs(&self, featured: &'a Case<'a>) -> Vec<String> {
        let of_case = |case: &Case| {
            let front = offers(case.largest()).into_iter().filter(|offer| offer.is_on_front);
            let front = front.map(|Offer { finish, cost, .. }| {
                format!("{} (cost {}, {} µs)", self.0.rivals[finish.rival], rounded(cost), rounded(finish.time.0))
            });
            format!("Nothing is both cheaper and faster{} than: {}.", in_case(case), listed(front))
        };
        let cases = shown_cases(self.0, featured).into_iter();
        cases.filter(|case| !offers(case.largest()).is_empty()).map(of_case).collect()
    }

    pub fn figure(&self, lineup: &Lineup, featured: &'a Case<'a>) -> CaptionedPlot {
        let categories = lineup.categories();
        let plot = |case: &Case| -> Box<dyn Plot> {
            let front = offers(case.largest()).into_iter().filter(|offer| offer.is_on_front);
            let front = BTreeSet::from_iter(front.map(|offer| offer.finish.rival));
            let design = |finish: &Finish| PlotDesign {
                name: self.0.rivals[finish.rival].clone(),
                category: categories[finish.rival],
                cost: finish.outcome.number(COST),
                time: finish.time,
                is_on_front: front.contains(&finish.rival),
                is_estimated: finish.outcome.is_estimated(),
            };
            let designs = case.largest().ranking.iter().map(design).collect();
            let title = format!("Cost against time{}", in_case(case));
            Box::new(FrontPlot { title, cost: Axis::new("Cost", "", Scale::Close), designs })
        };
        let plots = Vec::from_iter(shown_cases(self.0, featured).into_iter().map(plot));
        CaptionedPlot::new("front", plots, "Lower and further left is better. front.csv has every size.")
    }

    pub fn table(&self) -> Result<Table> {
        let row = |Offer { finish, cost, is_on_front }: Offer| {
            let axes = [&self.0.case_axes[..], &[column::SIZE], &self.0.rival_axes].concat();
            let labels = axes.into_iter().filter_map(|axis| Some((axis.into(), finish.outcome.get(axis)?)));
            let results = [
                ("best", json!(software(finish))),
                (COST, json!(cost)),
                ("time_us", json!(finish.time)),
                ("on_front", json!(is_on_front)),
            ];
            crate::outcome::Fields::from_iter(labels.chain(results.map(|(name, value)| (name.into(), value))))
        };
        Table::of(self.0.heats().flat_map(offers).map(row))
    }
}

/// Such as ` for all_to_all at 1 GiB`.
fn in_case(case: &Case) -> String {
    let name = Some(&case.name).filter(|name| !name.is_empty()).map(|name| format!(" for {name}"));
    name.into_iter().chain(case.largest().size.map(|size| format!(" at {size}"))).collect()
}
