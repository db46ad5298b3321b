//! Which rivals a study's plots show, and in which colours.

use std::collections::BTreeSet;

use super::conclusion::listed;
use crate::contest::Contest;

/// As many as have a colour of their own.
const MOST_CURVES: usize = 16;

/// A contest's rivals in the order of their colours: the best, then the others, each in the study's order.
pub struct Lineup<'a> {
    contest: &'a Contest<'a>,
    rivals: Vec<usize>,
}

impl<'a> Lineup<'a> {
    pub fn new(contest: &'a Contest<'a>) -> Self {
        let mut rivals = Vec::from_iter(contest.standings().iter().map(|standing| standing.rival));
        let (best, others) = rivals.split_at_mut(contest.rivals.len().min(MOST_CURVES));
        best.sort_unstable();
        others.sort_unstable();
        Self { contest, rivals }
    }

    /// For another `contest`. If that has the same rivals, they keep their colours.
    pub fn carried_to(&self, contest: &'a Contest<'a>) -> Self {
        let [own, other] = [self.contest, contest].map(|it| BTreeSet::from_iter(&it.rival_axes));
        if own == other { Self { contest, rivals: self.rivals.clone() } } else { Self::new(contest) }
    }

    pub fn contest(&self) -> &'a Contest<'a> {
        self.contest
    }

    /// Those that get a curve.
    pub fn leading(&self) -> &[usize] {
        &self.rivals[..self.rivals.len().min(MOST_CURVES)]
    }

    pub fn names(&self) -> Vec<String> {
        self.rivals.iter().map(|&rival| self.contest.rivals[rival].clone()).collect()
    }

    /// For each rival, its place in the order of colours.
    pub fn categories(&self) -> Vec<usize> {
        let mut places = Vec::from_iter(0..self.rivals.len());
        places.sort_unstable_by_key(|&place| self.rivals[place]);
        places
    }

    /// Says which get no curve, if any.
    pub fn left_out(&self) -> String {
        let (shown, all) = (self.leading().len(), self.rivals.len());
        let others = listed(self.names().into_iter().skip(shown));
        if shown < all { format!("The best {shown} of {all} are shown. Left out: {others}.") } else { String::new() }
    }
}
