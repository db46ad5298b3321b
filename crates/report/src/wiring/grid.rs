//! A mesh or torus as planes side by side. Links that leave a plane, or that wrap round beside such, are stubs.

use collsim_machine::{Tier, Topology};

use super::survey::sample;
use crate::plot::Stub;

/// So many members side by side leave room for their numbers.
const MOST_ACROSS: f64 = 22.0;
const MOST_IN_PLANES: u32 = 512;
/// The room between two planes, in spacings.
const GUTTER: f64 = 0.9;
/// Where the stubs of the first dimensions point, in turns from the right, and the arrows that say so.
const DIRECTIONS: [(f64, &str); 6] = [(0.0, "→"), (0.25, "↓"), (0.125, "↘"), (0.875, "↗"), (0.375, "↙"), (0.625, "↖")];

/// A dimension that is more than one member wide.
#[derive(Clone, Copy)]
struct Dimension {
    index: usize,
    width: u32,
    stride: u32,
}

impl Dimension {
    fn of(self, member: u32) -> u32 {
        member / self.stride % self.width
    }

    fn name(self) -> String {
        ["x", "y", "z", "w"].get(self.index).map_or_else(|| format!("d{}", self.index), ToString::to_string)
    }
}

pub struct GridPlanes<'a> {
    tier: &'a Tier,
    /// The number of its first member in the whole system.
    first: u32,
    /// The first two span a plane.
    dimensions: Vec<Dimension>,
    /// The members of a plane: across, and down.
    size: (u32, u32),
    /// Those that are shown, and so many members of each.
    planes: Vec<u32>,
    shown_in_plane: u32,
}

impl<'a> GridPlanes<'a> {
    /// Of at `most` so many members, with the planes of the `notable` ones.
    pub fn new(tier: &'a Tier, group: u32, most: u32, notable: impl Iterator<Item = u32>) -> Self {
        let all = tier.axes().enumerate().map(|(index, (width, stride))| Dimension { index, width, stride });
        let dimensions = Vec::from_iter(all.filter(|it| it.width > 1));
        let [across, down] = [0, 1].map(|at| dimensions.get(at).map_or(1, |it| it.width));
        let area = across * down;
        let planes = sample(tier.members / area, (MOST_IN_PLANES / area).max(1), notable.map(|member| member / area));
        Self {
            tier,
            first: group * tier.members,
            dimensions,
            size: (across, down),
            planes,
            shown_in_plane: area.min(most),
        }
    }

    fn area(&self) -> u32 {
        self.size.0 * self.size.1
    }

    fn has_stubs(&self) -> bool {
        self.dimensions.len() > 2 || self.tier.is_twisted()
    }

    pub fn places(&self) -> impl Iterator<Item = (u32, (f64, f64))> {
        let (across, down) = (f64::from(self.size.0) + GUTTER, f64::from(self.size.1) + GUTTER + 0.4);
        let rows = self.planes.len().div_ceil(((MOST_ACROSS / across) as usize).max(1));
        let columns = self.planes.len().div_ceil(rows);
        self.planes.iter().enumerate().flat_map(move |(at, plane)| {
            let (left, top) = ((at % columns) as f64 * across, (at / columns) as f64 * down);
            let place = move |own: u32| (left + f64::from(own % self.size.0), top + f64::from(own / self.size.0));
            (0..self.shown_in_plane).map(move |own| (plane * self.area() + own, place(own)))
        })
    }

    /// The next member along a dimension, as if it wrapped round.
    fn next(&self, member: u32, along: Dimension) -> u32 {
        let twist = self.tier.level.twist.get(along.index).filter(|_| along.of(member) + 1 == along.width);
        let coordinate = |it: &Dimension| {
            let step = i64::from(it.index == along.index) + twist.map_or(0, |steps| steps[it.index].into());
            (i64::from(it.of(member)) + step).rem_euclid(it.width.into()) as u32 * it.stride
        };
        self.dimensions.iter().map(coordinate).sum()
    }

    fn is_twisted(&self, dimension: Dimension) -> bool {
        self.tier.level.twist.get(dimension.index).is_some_and(|steps| steps.iter().any(|&step| step != 0))
    }

    /// For the link between two neighbours, if it is drawn as a stub at the first.
    pub fn stub(&self, from: u32, to: u32) -> Option<Stub> {
        let (at, &along) = self.dimensions.iter().enumerate().find(|(_, along)| self.next(from, **along) == to)?;
        let (wraps, is_twisted) = (along.of(from) + 1 == along.width, self.is_twisted(along));
        // Two members in a plain ring have one link, which does not wrap.
        let is_stub = if wraps { along.width > 2 || is_twisted } else { at >= 2 };
        let turns = DIRECTIONS.get(at).map_or(0.0625 + 0.125 * at as f64, |it| it.0);
        let label = (wraps && (at < 2 || is_twisted)).then(|| (self.first + to).to_string());
        (self.has_stubs() && is_stub).then_some(Stub { turns, label })
    }

    /// Such as `z = 3`.
    fn plane_of(&self, member: u32) -> String {
        let further = self.dimensions.iter().skip(2);
        let (names, places): (Vec<_>, Vec<_>) = further.map(|it| (it.name(), it.of(member).to_string())).unzip();
        if names.len() > 3 { places.join(" ") } else { format!("{} = {}", names.join(","), places.join(",")) }
    }

    /// For the first member of each plane, if there are several.
    pub fn headings(&self) -> impl Iterator<Item = (u32, String)> {
        self.planes.iter().filter(|_| self.dimensions.len() > 2).map(|plane| {
            let (first, last) = (plane * self.area(), (plane + 1) * self.area() - 1);
            let [x, y] = [0, 1].map(|at| self.next(last, self.dimensions[at]) / self.area());
            let has_room = self.size.0 >= 4 && self.dimensions.len() == 3;
            let lands =
                (has_room && x == y && x != *plane).then(|| format!(", wraps to {}", self.plane_of(x * self.area())));
            (first, self.plane_of(first) + &lands.unwrap_or_default())
        })
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.has_stubs() && self.tier.level.topology == Topology::Torus {
            notes.push("A numbered stub wraps round to the member with that number.".into());
        }
        let further = self.dimensions.iter().zip(DIRECTIONS).skip(2);
        let arrows = Vec::from_iter(further.map(|(it, (_, arrow))| format!("{arrow} along {}", it.name())));
        if !arrows.is_empty() {
            notes.push(format!("A slanting stub leads to the same place in the next plane: {}.", arrows.join(", ")));
        }
        for (along, steps) in
            self.dimensions.iter().filter(|it| self.is_twisted(**it)).map(|it| (it, &self.tier.level.twist[it.index]))
        {
            let moved = self.dimensions.iter().filter(|it| steps[it.index] != 0);
            let moves = Vec::from_iter(moved.map(|it| format!("{} along {}", steps[it.index], it.name())));
            notes.push(format!("Wrapping round {} also moves {}.", along.name(), moves.join(" and ")));
        }
        notes
    }
}
