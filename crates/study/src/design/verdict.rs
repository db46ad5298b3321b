//! Which design wins, and how sure that is.

use collsim_base::{Error, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::Evaluation;
use super::search::{MORE, RangeSearch, Thoroughness};
use crate::Results;
use crate::goal::{Aim, Amounts, Goal, Resource};
use crate::study::Brief;

/// A choice that takes longer than this times the goal's time after its screening is searched no further.
const CONTENDING: f64 = 1.25;

/// The answer of a design study.
#[derive(Clone, Debug, Default, Serialize)]
pub struct DesignChoice {
    /// `None` if no design keeps the limits.
    pub best: Option<Evaluation>,
    /// The best that differs from it in a choice, and not only in a range, and that does not tie with it.
    pub runner_up: Option<Evaluation>,
    pub fastest: Option<Evaluation>,
    /// If none keeps the limits, the one that exceeds them by least.
    pub nearest_miss: Option<Evaluation>,
    /// Those within the limits than which no other is both faster and cheaper, fastest first.
    pub front: Vec<Evaluation>,
    pub limits: Vec<LimitWorth>,
    /// The designs that were timed.
    pub evaluations: usize,
    /// The choices that cannot be built or cannot do the work, and those that exceed a limit.
    pub skipped: usize,
    pub over_limits: usize,
    #[serde(skip)]
    pub(super) all: Vec<Evaluation>,
    /// The best of each choice that keeps the limits, best first.
    #[serde(skip)]
    pub(super) ranking: Vec<Evaluation>,
}

/// What a limit does to the fastest design.
#[derive(Clone, Debug, Serialize)]
pub struct LimitWorth {
    pub limit: &'static str,
    pub most: f64,
    pub used: f64,
    /// Whether a tenth more of it would give a faster design.
    pub binds: bool,
    pub tenth_more_saves_pct: f64,
    /// Over that tenth, for each unit of the limit.
    pub unit_more_saves_us: f64,
    /// The least that a choice needs which was not timed, since it exceeds this limit by more than a tenth.
    pub untried_from: Option<f64>,
}

impl Goal {
    /// What time is traded against. Without prices, that is wire.
    pub(super) fn spent(&self, design: &Evaluation) -> f64 {
        let own = if self.minimize == Aim::Energy { design.energy_j } else { design.amounts.cost };
        own.or(design.amounts.wire_gb_s.filter(|_| self.minimize == Aim::Time)).unwrap_or(f64::INFINITY)
    }

    pub(super) fn target(&self, fastest: f64) -> f64 {
        self.within.map_or(f64::MAX, |within| fastest * (1.0 + within))
    }

    /// The less, the better.
    fn standing(&self, design: &Evaluation, target: f64) -> (bool, f64, f64) {
        let (time, spent) = (design.time(), self.spent(design));
        match self.minimize {
            Aim::Cost | Aim::Energy if time <= target => (false, spent, time),
            _ => (true, time, spent),
        }
    }
}

fn fastest_within(all: &[Evaluation], limits: Amounts) -> Option<&Evaluation> {
    let allowed = all.iter().filter(|it| it.time_us.is_some() && it.amounts.keeps(limits));
    allowed.min_by(|a, b| a.time().total_cmp(&b.time()))
}

impl Results<'_> {
    /// This first searches the ranges further, since only now is it known which choices are near the best time.
    pub fn choose(&self) -> Result<DesignChoice> {
        let brief = self.study.brief.as_ref().ok_or_else(|| Error::new("this study has no [goal]"))?;
        let all = self.outcomes.iter().map(|row| serde_json::from_value(row.only(|_| true).into()));
        let all: Vec<Evaluation> =
            all.collect::<Result<_, _>>().map_err(|it| Error::new(format!("a journal is damaged: {it}")))?;
        let goal = &brief.goal;
        let contending = |fastest| CONTENDING * (1.0 + goal.within.unwrap_or(0.0)) * fastest;
        let all = self.searched_on(brief, &all, &contending, &|search, _, _| search.hasten(Thoroughness::Full));
        let all = self.searched_on(brief, &all, &|fastest| goal.target(fastest), &|search, start, target| match goal
            .minimize
        {
            Aim::Time => {}
            Aim::Cost => search.economize(start.position.clone(), Resource::Cost, target),
            // No figure gives a design's energy without a run, so wire stands in for it along the ranges.
            Aim::Energy => search.economize(start.position.clone(), Resource::Wire, target),
        });
        self.options.proceed().map(|()| DesignChoice::among(all, goal))
    }

    /// Goes on with the search of each choice that takes at most the `target` that follows from the fastest time of `all`.
    fn searched_on(
        &self,
        brief: &Brief,
        all: &[Evaluation],
        target: &dyn Fn(f64) -> f64,
        go_on: &(dyn Fn(&mut RangeSearch, &Evaluation, f64) + Sync),
    ) -> Vec<Evaluation> {
        let target = fastest_within(all, brief.goal.most).map_or(0.0, |fastest| target(fastest.time()));
        let searched = |own: &[Evaluation]| {
            let point = self.study.point(own[0].point);
            let mut search = RangeSearch::new(brief, &point, &self.options, own.into());
            let start = fastest_within(own, brief.goal.most);
            if let Some(start) = start.filter(|it| it.time() <= target && !brief.ranges.is_empty()) {
                go_on(&mut search, start, target);
            }
            search.seen
        };
        all.par_chunk_by(|a, b| a.point == b.point).flat_map(searched).collect()
    }
}

impl DesignChoice {
    fn among(all: Vec<Evaluation>, goal: &Goal) -> Self {
        let (choices, limits) = (|| all.chunk_by(|a, b| a.point == b.point), goal.most);
        let fastest = fastest_within(&all, limits).cloned();
        let target = goal.target(fastest.as_ref().map_or(0.0, Evaluation::time));
        let order = |a: &Evaluation, b: &Evaluation| {
            goal.standing(a, target).partial_cmp(&goal.standing(b, target)).unwrap_or(std::cmp::Ordering::Equal)
        };
        let is_allowed = |it: &&Evaluation| it.time_us.is_some() && it.amounts.keeps(limits);
        let mut ranking = Vec::from_iter(
            choices().filter_map(|own| own.iter().filter(is_allowed).min_by(|a, b| order(a, b))).cloned(),
        );
        ranking.sort_by(order);

        let mut front = Vec::from_iter(all.iter().filter(is_allowed).cloned());
        front.sort_by(|a, b| a.time().total_cmp(&b.time()).then(goal.spent(a).total_cmp(&goal.spent(b))));
        front.dedup_by(|later, kept| goal.spent(later) >= goal.spent(kept));

        let worth = |(resource, most): (Resource, f64)| {
            let (now, then) = (fastest.as_ref()?, fastest_within(&all, limits.with(resource, most * MORE))?);
            let (saved, used) = (now.time() - then.time(), now.amounts.get(resource)?);
            let (tenth_more_saves_pct, unit_more_saves_us) =
                (100.0 * saved / now.time(), saved / (most * (MORE - 1.0)));
            let untried = all.iter().filter(|it| it.time_us.is_none() && it.error.is_none());
            let needs = untried.filter_map(|it| it.amounts.get(resource)).filter(|&need| need > most);
            Some(LimitWorth {
                untried_from: needs.reduce(f64::min),
                limit: resource.key(),
                most,
                used,
                binds: tenth_more_saves_pct >= 0.05,
                tenth_more_saves_pct,
                unit_more_saves_us,
            })
        };
        let misses = all.iter().filter(|it| it.error.is_none() && ranking.is_empty());
        let skipped = choices().filter(|own| is_skipped(own, limits)).count();
        Self {
            best: ranking.first().cloned(),
            runner_up: ranking.iter().find(|it| order(it, &ranking[0]).is_ne()).cloned(),
            nearest_miss: misses.min_by(|a, b| a.amounts.strain(limits).total_cmp(&b.amounts.strain(limits))).cloned(),
            front,
            limits: limits.each().filter_map(worth).collect(),
            evaluations: all.iter().filter(|it| it.time_us.is_some()).count(),
            skipped,
            over_limits: choices().count() - ranking.len() - skipped,
            fastest,
            ranking,
            all,
        }
    }
}

/// Of the evaluations of one choice: whether it is out for an error, and not for the `limits` alone.
pub(super) fn is_skipped(own: &[Evaluation], limits: Amounts) -> bool {
    fastest_within(own, limits).is_none() && own.iter().any(|it| it.error.is_some())
}
