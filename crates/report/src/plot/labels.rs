//! Finds room for labels near the points that they name.

use super::drawing::{Point, distance};

/// Between a point and its nearest label.
const GAP: f64 = 10.0;
/// Between the places that are tried, across and down.
const STEP: Point = (12.0, 3.0);

#[derive(Clone, Copy)]
pub struct Patch {
    pub from: Point,
    pub to: Point,
}

impl Patch {
    fn around((x, y): Point, reach: f64) -> Self {
        Self { from: (x - reach, y - reach), to: (x + reach, y + reach) }
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.from.0 < other.to.0 && other.from.0 < self.to.0 && self.from.1 < other.to.1 && other.from.1 < self.to.1
    }
}

/// Where a label goes, and the line that leads there from its point.
pub struct Spot {
    pub area: Patch,
    pub leader: [Point; 2],
}

/// An area, and what is in it so far.
pub struct LabelRoom {
    bounds: Patch,
    /// No label covers a line, and no leader crosses a label or a marker either.
    lines: Vec<Patch>,
    labels: Vec<Patch>,
    markers: Vec<Patch>,
}

impl LabelRoom {
    pub fn new(bounds: Patch) -> Self {
        Self { bounds, lines: Vec::new(), labels: Vec::new(), markers: Vec::new() }
    }

    pub fn reserve_marker(&mut self, centre: Point, radius: f64) {
        self.markers.push(Patch::around(centre, radius + 1.0));
    }

    pub fn reserve_line(&mut self, ends: [Point; 2]) {
        self.lines.extend(along(ends));
    }

    /// Takes the free place of that size that is closest to `point`, if there is one.
    pub fn take(&mut self, point: Point, (width, height): Point) -> Option<Spot> {
        let Patch { from, to } = self.bounds;
        let (beside, level) = ([point.0 + GAP, point.0 - GAP - width], point.1 - height / 2.0);
        let lefts = beside.into_iter().chain(steps(from.0, to.0 - width, STEP.0));
        let lefts = Vec::from_iter(lefts.filter(|left| (from.0..=to.0 - width).contains(left)));
        let tops = [level].into_iter().chain(steps(from.1, to.1 - height, STEP.1));
        let tops = tops.filter(|top| (from.1..=to.1 - height).contains(top));
        let spot = |left: f64, top: f64| {
            let area = Patch { from: (left, top), to: (left + width, top + height) };
            Spot { area, leader: [point, (point.0.max(left).min(area.to.0), point.1.max(top).min(area.to.1))] }
        };
        let mut spots = Vec::from_iter(tops.flat_map(|top| lefts.iter().map(move |&left| spot(left, top))));
        let remoteness = |it: &Spot| distance(point, it.leader[1]).max(GAP) + (it.area.from.1 - level).abs() / 4.0;
        spots.sort_by_cached_key(|it| (10.0 * remoteness(it)) as u32);
        let spot = spots.into_iter().find(|spot| self.is_free(spot))?;
        self.labels.push(spot.area);
        self.reserve_line(spot.leader);
        Some(spot)
    }

    fn is_free(&self, Spot { area, leader }: &Spot) -> bool {
        let is_clear = |of: &[Patch], area: &Patch| !of.iter().any(|taken| taken.overlaps(area));
        // A leader starts among the markers around its own.
        let is_at_start = |part: &Patch| distance(part.from, leader[0]) < 1.5 * GAP;
        [&self.labels, &self.lines, &self.markers].iter().all(|taken| is_clear(taken, area))
            && along(*leader)
                .all(|part| is_clear(&self.labels, &part) && (is_at_start(&part) || is_clear(&self.markers, &part)))
    }
}

fn steps(first: f64, last: f64, step: f64) -> impl Iterator<Item = f64> {
    (0..=((last - first) / step) as u32).map(move |count| first + f64::from(count) * step)
}

/// Small areas along a line, too close together for a label to pass between.
fn along([from, to]: [Point; 2]) -> impl Iterator<Item = Patch> {
    let length = distance(from, to).max(1.0);
    let point = move |part: f64| (from.0 + part * (to.0 - from.0), from.1 + part * (to.1 - from.1));
    steps(0.0, length, 6.0).map(move |gone| Patch::around(point(gone / length), 0.5))
}
