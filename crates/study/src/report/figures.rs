//! Curves and winner maps. A large study shows the featured case and its neighbours along each axis.

use collsim_base::{Bandwidth, Bytes, Time};
use collsim_report::{Axis, Chart, Panels, Plot, Scale, Series, Style, Win, WinnerMap};

use super::lineup::Lineup;
use crate::axis::column;
use crate::contest::{Case, Contest, Heat};
use crate::curves;
use crate::outcome::StudyRow;

const MOST_PANELS: usize = 6;
const MOST_MAP_ROWS: usize = 24;
const MOST_AXES: usize = 6;

pub struct CaptionedPlot {
    /// Of its file.
    pub name: String,
    pub plot: Box<dyn Plot>,
    pub caption: String,
}

impl CaptionedPlot {
    pub fn new(name: impl Into<String>, plot: impl Plot + 'static, caption: impl Into<String>) -> Self {
        Self { name: name.into(), plot: Box::new(plot), caption: caption.into() }
    }
}

/// `suffix` ends their names.
pub fn against_size(lineup: &Lineup, featured: &Case, suffix: &str) -> Vec<CaptionedPlot> {
    if featured.heats.len() < 2 {
        return Vec::new();
    }
    let (contest, rivals) = (lineup.contest(), lineup.leading());
    let cases = shown_cases(contest, featured);
    let mut finishes = cases.iter().flat_map(|case| &case.heats).flat_map(|heat| &heat.ranking);
    let mut remarks = String::new();
    remarks.extend(finishes.any(|it| it.outcome.is_estimated()).then_some(" Some are estimated."));
    remarks.extend((cases.len() < contest.cases.len()).then(|| format!(" One of {} cases.", contest.cases.len())));
    let figure = |name: &str, y: Axis, column: &str, caption: &str| {
        let chart = |case: &&Case| {
            let heats: Vec<_> = case.heats.iter().filter_map(|heat| Some((heat.size?.0 as f64, heat))).collect();
            let mut series = series(contest, rivals, &heats, |outcome| outcome.number(column));
            if column == "time_us" {
                series.extend(intervals(contest, rivals, &heats).chain([least_bound(&heats)]));
            }
            curves::against_size(&case.name, y.clone(), series)
        };
        let panels = panels(lineup, String::new(), cases.iter().map(chart).collect());
        CaptionedPlot::new(format!("{name}{suffix}"), panels, format!("{caption}{remarks}"))
    };
    let bandwidth = "Bus bandwidth as nccl-tests reckons it; higher is better.";
    vec![
        figure("time", curves::time_axis(), "time_us", "The time of one call; lower is better."),
        figure("bandwidth", curves::bandwidth_axis(), "busbw_gb_s", bandwidth),
    ]
}

/// All, if each can have a panel.
pub fn shown_cases<'a, 'b>(contest: &'b Contest<'a>, featured: &'b Case<'a>) -> Vec<&'b Case<'a>> {
    if contest.cases.len() <= MOST_PANELS { contest.cases.iter().collect() } else { vec![featured] }
}

pub fn winner_maps(lineup: &Lineup, featured: &Case) -> Vec<CaptionedPlot> {
    let contest = lineup.contest();
    if contest.rivals.len() < 2 || featured.largest().size.is_none() {
        return Vec::new();
    }
    let map = |title: String, cases: &[&Case], axes: &[&str]| {
        let heats = cases.iter().flat_map(|case| &case.heats);
        let wins = heats.map(|heat| Win {
            case: heat.winner().outcome.name(axes),
            size: heat.size.unwrap_or_default(),
            winner: contest.rivals[heat.winner().rival].clone(),
            margin_pct: heat.margin_pct(),
        });
        WinnerMap { title, contenders: lineup.names(), wins: wins.collect() }
    };
    if contest.cases.len() <= MOST_MAP_ROWS {
        let map = map(String::new(), &Vec::from_iter(&contest.cases), &contest.case_axes);
        let caption = "The fastest at each size. A tie goes to the first in the study.";
        return vec![CaptionedPlot::new("winners", map, caption)];
    }
    let along = |(&axis, number): (&&str, usize)| {
        let (held, cases) = neighbours(contest, featured, axis);
        let cases: Vec<_> = cases.iter().copied().step_by(cases.len().div_ceil(MOST_MAP_ROWS)).collect();
        let caption = format!("The fastest at each size, by {axis}. A tie goes to the first in the study.");
        CaptionedPlot::new(format!("winners-{number}"), map(held, &cases, &[axis]), caption)
    };
    contest.case_axes.iter().zip(1..=MOST_AXES).map(along).collect()
}

/// Time against each axis whose values are quantities, at the smallest, the middle and the largest size.
pub fn scaling(lineup: &Lineup, featured: &Case) -> Vec<CaptionedPlot> {
    let (contest, rivals) = (lineup.contest(), lineup.leading());
    let mut sizes =
        Vec::from([0, featured.heats.len() / 2, featured.heats.len() - 1].map(|at| featured.heats[at].size));
    sizes.dedup();
    let along = |(&axis, number): (&&str, usize)| {
        let (title, cases) = neighbours(contest, featured, axis);
        let places = cases.iter().map(|case| Some(quantity(case.sample(), axis)?.0)).collect::<Option<Vec<_>>>()?;
        let (_, unit) = quantity(featured.sample(), axis)?;
        let scale = if places.contains(&0.0) { Scale::Linear } else { Scale::Count };
        let x = Axis::new(if axis == column::NODES { "Nodes" } else { axis }, unit, scale);
        let chart = |&size: &Option<Bytes>| {
            let heats = cases.iter().map(|case| case.heats.iter().find(|heat| heat.size == size));
            let heats: Vec<_> = places.iter().zip(heats).filter_map(|(&x, heat)| Some((x, heat?))).collect();
            let mut series = series(contest, rivals, &heats, |outcome| Some(outcome.time()?.0));
            series.extend(intervals(contest, rivals, &heats));
            let title = size.map(|size| size.to_string()).unwrap_or_default();
            Chart { title, x: x.clone(), y: curves::time_axis(), series, diagonal: false }
        };
        let caption = format!("Time against {axis}.");
        let panels = panels(lineup, title, sizes.iter().map(chart).collect());
        Some(CaptionedPlot::new(format!("scaling-{number}"), panels, caption))
    };
    contest.case_axes.iter().zip(1..=MOST_AXES).filter_map(along).collect()
}

/// The cases that differ from `featured` only on `axis`, after the name of what they share.
fn neighbours<'a, 'b>(contest: &'b Contest<'a>, featured: &Case, axis: &str) -> (String, Vec<&'b Case<'a>>) {
    let others: Vec<_> = contest.case_axes.iter().copied().filter(|&other| other != axis).collect();
    let held = featured.sample().name(&others);
    let cases = contest.cases.iter().filter(|case| case.sample().name(&others) == held).collect();
    (held, cases)
}

fn quantity(outcome: &StudyRow, axis: &str) -> Option<(f64, &'static str)> {
    let Some(text) = outcome.text(axis) else { return Some((outcome.number(axis)?, "")) };
    let rate = text.parse().map(|it: Bandwidth| (it.gb_s(), "GB/s"));
    let time = || text.parse().map(|it: Time| (it.us(), "µs"));
    rate.or_else(|_| time()).or_else(|_| text.parse().map(|it: Bytes| (it.0 as f64, "B"))).ok()
}

fn panels(lineup: &Lineup, title: String, charts: Vec<Chart>) -> Panels {
    let leading = lineup.names().into_iter().take(lineup.leading().len()).collect();
    Panels { title, charts, leading, note: lineup.left_out() }
}

fn series(
    contest: &Contest,
    rivals: &[usize],
    heats: &[(f64, &Heat)],
    y: impl Fn(&StudyRow) -> Option<f64>,
) -> Vec<Series> {
    let curve = |&rival: &usize| {
        let points = heats.iter().filter_map(|&(x, heat)| Some((x, y(heat.finish_of(rival)?.outcome)?)));
        Series::new(&contest.rivals[rival], Style::Line, points)
    };
    rivals.iter().map(curve).collect()
}

fn intervals(contest: &Contest, rivals: &[usize], heats: &[(f64, &Heat)]) -> impl Iterator<Item = Series> {
    rivals.iter().filter(|_| rivals.len() <= curves::MOST_WITH_INTERVALS).filter_map(|&rival| {
        let ends = heats.iter().filter_map(|&(x, heat)| {
            let outcome = heat.finish_of(rival)?.outcome;
            Some((x, [outcome.number("time_low_us")?, outcome.number("time_high_us")?]))
        });
        Series::intervals(&contest.rivals[rival], ends)
    })
}

/// Rivals on different systems have different bounds.
fn least_bound(heats: &[(f64, &Heat)]) -> Series {
    let least = |heat: &Heat| heat.ranking.iter().filter_map(|it| it.outcome.number("bound_us")).reduce(f64::min);
    Series::new("lower bound", Style::Dashed, heats.iter().filter_map(|&(x, heat)| Some((x, least(heat)?))))
}
