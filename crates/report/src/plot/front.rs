//! Designs by their cost and time, with the front of those that nothing beats in both.

use std::cmp::Reverse;
use std::collections::HashSet;

use collsim_base::Micros;
use plotters::style::text_anchor::HPos;

use super::Plot;
use super::axis::{Axis, Scale, duration};
use super::drawing::{Drawing, Pen, Point, distance, pixel};
use super::font::Font;
use super::labels::{LabelRoom, Patch, Spot};
use super::legend::Key;
use super::palette::{FAINT, INK, MUTED, TINT, colour};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FrontPlot {
    pub title: String,
    /// Of what a design costs, in money or otherwise.
    pub cost: Axis,
    /// The best first. Of too many, only the best and the best of the front are named.
    pub designs: Vec<PlotDesign>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlotDesign {
    pub name: String,
    /// Picks its colour and marker, as a group's place among those of a chart does.
    pub category: usize,
    pub cost: Option<f64>,
    pub time: Micros,
    pub is_on_front: bool,
    pub is_estimated: bool,
}

/// Up to this many designs are all named. Of more, a few are.
const MOST_NAMED: usize = 24;
const A_FEW: usize = 8;
const HEIGHT: f64 = 420.0;
const RADIUS: f64 = 4.0;
const DOT_RADIUS: f64 = 2.5;
const NAME: Font = Font { colour: INK, ..Font::TICK };
const NAME_HEIGHT: f64 = 14.0;
/// The room for a marker before its name.
const INDENT: f64 = 15.0;
/// Markers that are closer share a label, which lists them from the top.
const NEAR: f64 = 30.0;

/// A design in the drawing.
struct Mark<'a> {
    at: Point,
    design: &'a PlotDesign,
    label: String,
}

impl Plot for FrontPlot {
    fn draw(&self, width: f64) -> Drawing {
        let mut drawing = Drawing::titled(&self.title, width);
        let priced = Vec::from_iter(self.designs.iter().filter_map(|it| Some((self.cost_of(it)?, it))));
        let Some(fastest) = priced.iter().map(|(_, it)| it.time.0).reduce(f64::min) else {
            return drawing.excuse("No data to show");
        };
        let slower_pct = |time: f64| if fastest > 0.0 { (100.0 * (time / fastest - 1.0)).min(1e9) } else { 0.0 };
        let points = Vec::from_iter(priced.iter().map(|(cost, it)| (*cost, slower_pct(it.time.0))));
        let caption = format!("Slower than the fastest, which takes {}", duration(Micros(fastest)));
        let slower = Axis::new(caption, "", Scale::Excess);
        let frame = drawing.frame([&self.cost, &slower], &points, HEIGHT);
        let is_all_estimated = priced.iter().all(|(_, it)| it.is_estimated);
        let marks = Vec::from_iter(points.iter().zip(&priced).map(|(&point, &(_, design))| {
            let asterisk = if design.is_estimated && !is_all_estimated { " *" } else { "" };
            Mark { at: frame.place(point), design, label: format!("{}{asterisk}", design.name) }
        }));

        let (from, to) = (frame.top_left, frame.bottom_right);
        let mut room = LabelRoom::new(Patch { from: (from.0 + 2.0, from.1), to: (to.0, to.1 - 1.0) });
        let front = staircase(marks.iter().filter(|it| it.design.is_on_front).map(|it| it.at).collect());
        front.array_windows().for_each(|&ends| room.reserve_line(ends));
        drawing.line(front.clone(), Pen::dashed(MUTED, 1.5));
        let (named, others) = named_and_others(&marks);
        add_dots(&mut drawing, &others, &mut room);
        let without_room = add_named(&mut drawing, &named, room);

        let rest = format!("the other {}", others.len());
        let keys = without_room.iter().map(|it| Key::marker(&it.label, it.design.category, colour(it.design.category)));
        let front_key =
            (front.len() > 1).then(|| Key { label: "the front", colour: MUTED, dashes: true, ..Key::default() });
        let rest_key = (!others.is_empty()).then(|| Key::marker(&rest, 0, FAINT));
        drawing.legend(&Vec::from_iter(keys.chain(front_key).chain(rest_key)));
        let estimates = match named.iter().any(|it| it.design.is_estimated) {
            true if is_all_estimated => " All times are estimated.",
            true => " An asterisk marks an estimated time.",
            false => "",
        };
        drawing.paragraph(
            &format!("In bold: nothing is both lower and further left.{estimates}{}", self.left_out()),
            Font::TICK,
        );
        drawing
    }
}

impl FrontPlot {
    /// `None` if it has no place in the plot.
    fn cost_of(&self, design: &PlotDesign) -> Option<f64> {
        design.cost.filter(|&cost| self.cost.scale.can_show(cost) && Scale::Excess.can_show(design.time.0))
    }

    fn left_out(&self) -> String {
        let names =
            Vec::from_iter(self.designs.iter().filter(|it| self.cost_of(it).is_none()).map(|it| it.name.as_str()));
        match names.len() {
            0 => String::new(),
            1..=A_FEW => format!(" Left out for want of a cost: {}.", names.join("; ")),
            count => format!(" {count} are left out for want of a cost."),
        }
    }
}

fn named_and_others<'a>(marks: &'a [Mark<'a>]) -> (Vec<&'a Mark<'a>>, Vec<&'a Mark<'a>>) {
    let (mut named, mut others, mut on_front) = (Vec::new(), Vec::new(), 0);
    for (place, mark) in marks.iter().enumerate() {
        on_front += usize::from(mark.design.is_on_front);
        let is_named = marks.len() <= MOST_NAMED || place < A_FEW || (mark.design.is_on_front && on_front <= A_FEW);
        if is_named { named.push(mark) } else { others.push(mark) }
    }
    (named, others)
}

/// Each step keeps its time until more money buys a better one.
fn staircase(mut corners: Vec<Point>) -> Vec<Point> {
    corners.sort_by(|a, b| a.0.total_cmp(&b.0));
    corners.dedup_by_key(|corner| pixel(*corner));
    let steps = corners.array_windows().flat_map(|[from, to]| [(to.0, from.1), *to]);
    corners.first().copied().into_iter().chain(steps).collect()
}

fn add_dots(drawing: &mut Drawing, marks: &[&Mark], room: &mut LabelRoom) {
    let mut drawn = HashSet::new();
    for &&Mark { at, .. } in marks.iter().filter(|it| drawn.insert(pixel((it.at.0 / DOT_RADIUS, it.at.1 / DOT_RADIUS))))
    {
        drawing.circle(at, DOT_RADIUS, FAINT);
        room.reserve_marker(at, DOT_RADIUS);
    }
}

/// Returns those whose names found no room.
fn add_named<'a>(drawing: &mut Drawing, marks: &[&'a Mark<'a>], mut room: LabelRoom) -> Vec<&'a Mark<'a>> {
    marks.iter().for_each(|mark| room.reserve_marker(mark.at, RADIUS));
    let mut without_room = Vec::new();
    for huddle in huddles(marks) {
        let widest = huddle.iter().map(|it| it.font().width(&it.label)).fold(0.0, f64::max);
        match room.take(huddle[huddle.len() / 2].at, (INDENT + widest + 4.0, NAME_HEIGHT * huddle.len() as f64 + 4.0)) {
            Some(spot) => add_label(drawing, &huddle, &spot),
            None => without_room.extend(huddle),
        }
    }
    marks.iter().rev().for_each(|mark| mark.add_marker(drawing, mark.at, RADIUS));
    without_room
}

/// The marks that are near each other. Those of the front come first, and then the largest sets, which are the
/// hardest to find room for.
fn huddles<'a>(marks: &[&'a Mark<'a>]) -> Vec<Vec<&'a Mark<'a>>> {
    let (mut from_the_top, mut huddles) = (marks.to_vec(), Vec::<Vec<&Mark>>::new());
    from_the_top.sort_by(|a, b| a.at.1.total_cmp(&b.at.1));
    for mark in from_the_top {
        match huddles.iter_mut().find(|huddle| huddle.iter().any(|it| distance(it.at, mark.at) < NEAR)) {
            Some(huddle) => huddle.push(mark),
            None => huddles.push(vec![mark]),
        }
    }
    huddles.sort_by_key(|huddle| Reverse((huddle.iter().any(|it| it.design.is_on_front), huddle.len())));
    huddles
}

fn add_label(drawing: &mut Drawing, marks: &[&Mark], &Spot { area: Patch { from, to }, leader }: &Spot) {
    drawing.line(leader, Pen::solid(MUTED, 0.75));
    drawing.rectangle((from.0, from.1 + 1.0), (to.0, to.1 - 1.0), TINT);
    for (row, mark) in marks.iter().enumerate() {
        let y = from.1 + 2.0 + (row as f64 + 0.5) * NAME_HEIGHT;
        mark.add_marker(drawing, (from.0 + INDENT / 2.0, y), DOT_RADIUS);
        drawing.text((from.0 + INDENT, y), &mark.label, mark.font(), HPos::Left);
    }
}

impl Mark<'_> {
    fn font(&self) -> Font {
        Font { bold: self.design.is_on_front, ..NAME }
    }

    fn add_marker(&self, drawing: &mut Drawing, at: Point, radius: f64) {
        drawing.marker(at, radius, self.design.category, colour(self.design.category));
    }
}
