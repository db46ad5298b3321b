//! The search through a design's ranges, for one choice on every axis.
//!
//! It is a compass search with halving steps. Cost, power and wire need no run, so each
//! trial first slides onto the edge of the budgets, where such a search would otherwise stall.

use collsim_base::Result;
use collsim_machine::System;
use collsim_sim::Options;
use serde_json::json;

use super::Evaluation;
use crate::goal::{Amounts, Resource};
use crate::outcome::Fields;
use crate::point::Point;
use crate::study::Brief;

/// What a budget is raised by, to see what more of it would buy.
pub(super) const MORE: f64 = 1.1;
/// The steps go from a quarter of each range down to a 512th.
const HALVINGS: i32 = 8;
/// Places in a range that are closer count as one.
const GRAIN: f64 = 2e-4;

/// For each range, a place from 0 to 1.
type Position = Vec<f64>;

/// Most choices are far from winning, which a few runs show.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Thoroughness {
    /// Stops at the start if no long step from there helps.
    Screening,
    /// Tries short steps too, and more of each budget.
    Full,
}

pub(super) struct RangeSearch<'a> {
    brief: &'a Brief,
    point: &'a Point<'a>,
    options: &'a Options<'a>,
    pub seen: Vec<Evaluation>,
}

/// Those of the screening of a `point`.
pub fn rows(brief: &Brief, point: &Point, options: &Options) -> Vec<Fields> {
    let mut search = RangeSearch::new(brief, point, options, Vec::new());
    search.hasten(Thoroughness::Screening);
    search.seen.iter().filter_map(|it| json!(it).as_object().cloned()).collect()
}

fn steps() -> impl Iterator<Item = f64> {
    (0..HALVINGS).map(|halvings| 0.25 * 0.5f64.powi(halvings))
}

fn moved(from: &[f64], direction: &[f64], by: f64) -> Position {
    from.iter().zip(direction).map(|(place, way)| (place + by * way).clamp(0.0, 1.0)).collect()
}

fn are_near(a: &[f64], b: &[f64], distance: f64) -> bool {
    a.iter().zip(b).all(|(a, b)| (a - b).abs() <= distance)
}

impl<'a> RangeSearch<'a> {
    pub fn new(brief: &'a Brief, point: &'a Point<'a>, options: &'a Options<'a>, seen: Vec<Evaluation>) -> Self {
        Self { brief, point, options, seen }
    }

    /// Finds the fastest design within the limits. What it has timed before, it does not time again.
    pub fn hasten(&mut self, thoroughness: Thoroughness) {
        let (limits, middle) = (self.brief.goal.most, vec![0.5; self.brief.ranges.len()]);
        let spending = self.spending(limits);
        let mut best = self.slid(&middle, &spending, limits);
        if let Some(best) = &mut best {
            self.time(best, 0.0);
            let start = best.clone();
            for step in steps() {
                *best = self.improved(best.clone(), step, &spending, limits);
                // Where neither the longest step nor the shortest helps, the start is the best, as it often is.
                let shortest = steps().last().unwrap_or(step);
                if *best == start
                    && (thoroughness == Thoroughness::Screening
                        || (0..2 * start.len())
                            .all(|it| self.faster(&start, it, shortest, &spending, limits).is_none()))
                {
                    break;
                }
            }
        }
        let thriftiest = moved(&middle, &spending, -1.0);
        // A choice that exceeds a limit has no time to be screened by, and may win once it is allowed.
        for (resource, most) in limits.each().filter(|_| thoroughness == Thoroughness::Full || best.is_none()) {
            if let Some(richer) =
                self.slid(best.as_ref().unwrap_or(&thriftiest), &spending, limits.with(resource, most * MORE))
            {
                self.time(&richer, GRAIN);
            }
        }
        if best.is_none() && !self.seen.iter().any(|it| it.position == thriftiest) {
            self.seen.push(Evaluation::untimed(self.point, self.brief, &thriftiest, &self.build(&thriftiest)));
        }
    }

    /// From a design that takes at most `target`, finds the one that does so with least of `resource`.
    pub fn economize(&mut self, start: Position, resource: Resource, target: f64) {
        let spending = self.spending(Amounts::default().with(resource, 1.0));
        let mut best = self.slowed(start, &spending, target, (0.25, 6));
        for step in steps() {
            let spent = self.amounts(&best).and_then(|it| it.get(resource)).unwrap_or(f64::INFINITY);
            let faster = self.improved(best.clone(), step, &spending, self.brief.goal.most.with(resource, spent));
            if faster != best {
                best = self.slowed(faster, &spending, target, (step, 2));
            }
        }
        self.slowed(best, &spending, target, (0.01, 8));
    }

    fn build(&self, position: &[f64]) -> Result<System> {
        self.point.system_with(&self.brief.settings(position))
    }

    fn amounts(&self, position: &[f64]) -> Option<Amounts> {
        self.build(position).ok().map(|system| Amounts::of(system.fabric()))
    }

    fn keeps(&self, position: &[f64], limits: Amounts) -> bool {
        self.amounts(position).is_some_and(|it| it.keeps(limits))
    }

    /// The time at `position`, or at one within a `distance` that has been timed; and that position.
    fn time(&mut self, position: &[f64], distance: f64) -> (f64, Position) {
        if let Some(known) = self.seen.iter().find(|it| are_near(&it.position, position, distance)) {
            return (known.time(), known.position.clone());
        }
        let built = self.build(position);
        let mut found = Evaluation::untimed(self.point, self.brief, position, &built);
        if let Some(system) = built.ok().filter(|_| self.options.proceed().is_ok()) {
            found = found.timed(self.brief, &system, self.options);
        }
        (self.seen.push_mut(found).time(), position.into())
    }

    /// For each range, the way in which it takes more of the `limits`: 1, -1, or 0 if it takes none.
    fn spending(&self, limits: Amounts) -> Vec<f64> {
        let count = self.brief.ranges.len();
        let taken = |range: usize, place: f64| {
            let amounts = self.amounts(&Vec::from_iter((0..count).map(|it| if it == range { place } else { 0.5 })))?;
            limits.each().map(|(resource, most)| Some(amounts.get(resource)? / most)).sum::<Option<f64>>()
        };
        let way = |range| taken(range, 0.75).zip(taken(range, 0.25)).and_then(|(high, low)| high.partial_cmp(&low));
        (0..count).map(|range| way(range).map_or(0.0, |order| f64::from(order as i8))).collect()
    }

    /// As far along `spending` as the `limits` allow, forwards or back.
    fn slid(&self, from: &[f64], spending: &[f64], limits: Amounts) -> Option<Position> {
        let (at, [mut kept, mut broken]) = (|by: f64| moved(from, spending, by), [-1.0, 1.0]);
        if self.keeps(&at(broken), limits) {
            return Some(at(broken));
        }
        if at(kept) == at(broken) || !self.keeps(&at(kept), limits) {
            return None;
        }
        while broken - kept > GRAIN / 4.0 {
            let middle = f64::midpoint(kept, broken);
            *(if self.keeps(&at(middle), limits) { &mut kept } else { &mut broken }) = middle;
        }
        Some(at(kept))
    }

    /// Takes a `step` in one range after another, for as long as that makes it faster.
    fn improved(&mut self, mut best: Position, step: f64, spending: &[f64], limits: Amounts) -> Position {
        let (moves, mut next, mut failures) = (2 * best.len(), 0, 0);
        while failures < moves {
            match self.faster(&best, next, step, spending, limits) {
                Some(faster) => (best, failures) = (faster, 0),
                None => (next, failures) = ((next + 1) % moves, failures + 1),
            }
        }
        best
    }

    /// Where a `step` leads, if that is faster. Each range has two `heading`s: up, then down.
    fn faster(
        &mut self,
        from: &[f64],
        heading: usize,
        step: f64,
        spending: &[f64],
        limits: Amounts,
    ) -> Option<Position> {
        let (mut trial, range) = (from.to_vec(), heading / 2);
        trial[range] = (trial[range] + if heading.is_multiple_of(2) { step } else { -step }).clamp(0.0, 1.0);
        // A step that the slide only takes back may still show that less is faster.
        let trial = self.slid(&trial, spending, limits).filter(|it| !are_near(it, from, step / 8.0)).unwrap_or(trial);
        let (time, at) = self.keeps(&trial, limits).then(|| self.time(&trial, step / 8.0))?;
        (time < self.time(from, 0.0).0 * (1.0 - 1e-6) && self.keeps(&at, limits)).then_some(at)
    }

    /// Spends less until the time is nearly `target`: by doubling a `step`, and then by so many `tries` of false position.
    fn slowed(&mut self, from: Position, spending: &[f64], target: f64, (step, tries): (f64, u32)) -> Position {
        let at = |by: f64| moved(&from, spending, -by);
        let mut excess = |by: f64| (by, (self.time(&at(by), 0.0).0 / target).ln());
        let (mut fast, mut slow) = (excess(0.0), excess(step));
        while slow.1 <= 0.0 {
            if at(slow.0) == at(1.0) {
                return at(1.0);
            }
            (fast, slow) = (slow, excess(2.0 * slow.0));
        }
        for _ in 0..tries {
            if slow.0 - fast.0 < GRAIN || fast.1 > -1e-5 {
                break;
            }
            let share = if slow.1.is_finite() { fast.1 / (fast.1 - slow.1) } else { 0.5 };
            let trial = excess(fast.0 + share.clamp(0.02, 0.98) * (slow.0 - fast.0));
            // The end that stays counts for half (the Illinois rule), so that both ends close in.
            (fast, slow) =
                if trial.1 <= 0.0 { (trial, (slow.0, slow.1 / 2.0)) } else { ((fast.0, fast.1 / 2.0), trial) };
        }
        at(fast.0)
    }
}
