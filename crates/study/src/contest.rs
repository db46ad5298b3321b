//! Who wins: results sorted into cases, heats and rankings.

use std::collections::BTreeMap;

use collsim_base::{Bytes, Micros};
use indexmap::{IndexMap, IndexSet};

use crate::outcome::StudyRow;

/// Rivals are the values of some axes, and meet in each case, which is a value on each of some others.
pub struct Contest<'a> {
    pub rival_axes: Vec<&'a str>,
    pub case_axes: Vec<&'a str>,
    pub rivals: Vec<String>,
    pub cases: Vec<Case<'a>>,
}

pub struct Case<'a> {
    pub name: String,
    /// By ascending size. Never empty.
    pub heats: Vec<Heat<'a>>,
}

/// The rivals of one case at one size.
pub struct Heat<'a> {
    pub size: Option<Bytes>,
    /// Fastest first; among equals, in the study's order. Never empty.
    pub ranking: Vec<Finish<'a>>,
}

#[derive(Clone, Copy)]
pub struct Finish<'a> {
    pub rival: usize,
    pub time: Micros,
    pub outcome: &'a StudyRow,
}

pub struct Standing {
    pub rival: usize,
    /// A tie counts for each.
    pub wins: usize,
    pub heats: usize,
    /// The geometric mean of its time over the winner's.
    pub slowdown: f64,
}

impl<'a> Contest<'a> {
    /// Over any axis that is in neither list, a rival enters its best time.
    pub fn new(
        outcomes: impl IntoIterator<Item = &'a StudyRow>,
        rival_axes: Vec<&'a str>,
        case_axes: Vec<&'a str>,
    ) -> Self {
        let (mut rivals, mut cases) = (IndexSet::new(), IndexMap::<_, BTreeMap<_, Vec<_>>>::new());
        for (outcome, time) in outcomes.into_iter().filter_map(|outcome| Some((outcome, outcome.time()?))) {
            let (rival, _) = rivals.insert_full(outcome.name(&rival_axes));
            let heats = cases.entry(outcome.name(&case_axes)).or_default();
            heats.entry(outcome.size()).or_default().push(Finish { rival, time, outcome });
        }
        let case =
            |(name, heats): (_, BTreeMap<_, _>)| Case { name, heats: heats.into_iter().map(Heat::new).collect() };
        Self { rival_axes, case_axes, rivals: Vec::from_iter(rivals), cases: cases.into_iter().map(case).collect() }
    }

    pub fn heats(&self) -> impl Iterator<Item = &Heat<'a>> {
        self.cases.iter().flat_map(|case| &case.heats)
    }

    /// Most wins first.
    pub fn standings(&self) -> Vec<Standing> {
        let mut tallies = vec![(0, 0, 0.0); self.rivals.len()];
        for heat in self.heats() {
            for finish in &heat.ranking {
                let (wins, heats, log_sum) = &mut tallies[finish.rival];
                *wins += usize::from(finish.time == heat.winner().time);
                *heats += 1;
                *log_sum += finish.times(heat.winner()).ln();
            }
        }
        let standing = |(rival, (wins, heats, log_sum)): (_, (_, usize, f64))| Standing {
            rival,
            wins,
            heats,
            slowdown: (log_sum / heats as f64).exp(),
        };
        let mut standings: Vec<_> = tallies.into_iter().enumerate().map(standing).collect();
        standings.sort_by(|a, b| b.wins.cmp(&a.wins).then(a.slowdown.total_cmp(&b.slowdown)));
        standings
    }
}

impl<'a> Case<'a> {
    /// Any of its rows, for what they have in common.
    pub fn sample(&self) -> &'a StudyRow {
        self.heats[0].winner().outcome
    }

    pub fn largest(&self) -> &Heat<'a> {
        &self.heats[self.heats.len() - 1]
    }

    /// The runs of sizes that have the same winner.
    pub fn reigns(&self) -> impl Iterator<Item = &[Heat<'a>]> {
        self.heats.chunk_by(|a, b| a.winner().rival == b.winner().rival)
    }
}

impl<'a> Heat<'a> {
    fn new((size, mut ranking): (Option<Bytes>, Vec<Finish<'a>>)) -> Self {
        ranking.sort_by(|a, b| a.time.0.total_cmp(&b.time.0).then(a.rival.cmp(&b.rival)));
        let mut ranked = IndexSet::new();
        ranking.retain(|finish| ranked.insert(finish.rival));
        Self { size, ranking }
    }

    pub fn winner(&self) -> &Finish<'a> {
        &self.ranking[0]
    }

    pub fn finish_of(&self, rival: usize) -> Option<&Finish<'a>> {
        self.ranking.iter().find(|finish| finish.rival == rival)
    }

    /// How much longer the runner-up takes.
    pub fn margin_pct(&self) -> Option<f64> {
        self.ranking.get(1).map(|second| 100.0 * (second.times(self.winner()) - 1.0))
    }
}

impl Finish<'_> {
    /// How much longer it takes than its system's lower bound.
    pub fn over_bound_pct(&self) -> Option<f64> {
        self.outcome.number("bound_us").filter(|&bound| bound > 0.0).map(|bound| 100.0 * (self.time.0 / bound - 1.0))
    }

    /// Its time as a multiple of `other`'s. A lone rank takes no time at all.
    pub fn times(&self, other: &Self) -> f64 {
        if other.time.0 > 0.0 { self.time.0 / other.time.0 } else { 1.0 }
    }
}
