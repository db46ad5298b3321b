//! The machines that a study chooses from: each with its best algorithm, and what it costs.

use collsim_base::{Result, rounded};
use collsim_report::{Axis, Chart, Panels, Scale, Series, Style, Table};
use serde_json::json;

use super::conclusion::{listed, story};
use super::figures::{CaptionedPlot, shown_cases};
use super::tables::MOST_ROWS;
use crate::axis::column;
use crate::contest::{Case, Contest, Finish, Heat};
use crate::curves::time_axis;
use crate::outcome::COST;

const MOST_LABELLED: usize = 16;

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

    pub fn figure(&self, featured: &'a Case<'a>) -> CaptionedPlot {
        let chart = |case: &Case| {
            let (mut offers, point) = (offers(case.largest()), |offer: &Offer| (offer.cost, offer.finish.time.0));
            let front = Series::new("the front", Style::Dashed, offers.iter().filter(|it| it.is_on_front).map(point));
            offers.sort_by_key(|offer| offer.finish.rival);
            let marks = offers.iter().map(|offer| {
                let is_named = offer.is_on_front || offers.len() <= MOST_LABELLED;
                let name = if is_named { &self.0.rivals[offer.finish.rival] } else { "off the front" };
                let label = if offer.finish.outcome.is_estimated() { " (estimated)" } else { "" };
                Series::new(format!("{name}{label}"), Style::Markers, [point(offer)])
            });
            let (x, series) = (Axis::new("Cost", "", Scale::Linear), marks.chain([front]).collect());
            Chart { title: in_case(case).trim().into(), x, y: time_axis(), series, diagonal: false }
        };
        let panels =
            Panels { title: String::new(), charts: shown_cases(self.0, featured).into_iter().map(chart).collect() };
        CaptionedPlot::new("front", panels, "Lower and further left is better. front.csv has every size.")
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
