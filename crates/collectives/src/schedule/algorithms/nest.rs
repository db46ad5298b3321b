//! Rings along one axis after another, each of which divides the share that the one before left it.
//!
//! On a twisted torus a line does not close after its width, but runs on into another. The last axis's rings take such
//! lines whole. An earlier axis's take as many steps as bring them back to a ring that the later axes will cover. So
//! every step is to a neighbour, and every rank's data still counts once.

use std::sync::Arc;

use collsim_base::Rank;

use super::circuit::Circuit;
use crate::schedule::{Hierarchy, HierarchyLevel, LevelAxis};

pub(super) struct Nest {
    ranks: Rank,
    rings: Vec<Rings>,
}

/// Along one axis.
struct Rings {
    axis: LevelAxis,
    width: u32,
    /// On a twisted torus: the ranks of one member, and each member's place.
    twisted: Option<(Rank, Vec<Place>)>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    position: u32,
    next: u32,
    previous: u32,
}

impl Nest {
    pub fn new(layout: &Hierarchy, axes: &[LevelAxis]) -> Self {
        // For each twisted level, a name for all members that the later axes' rings join.
        let names = |tier: &HierarchyLevel| Vec::from_iter(0..tier.successors.first().map_or(0, Vec::len));
        let mut joined: Vec<_> = layout.tiers.iter().map(names).collect();
        let along = |&axis: &LevelAxis| {
            let Some(next) = layout.tiers[axis.level].successors.get(axis.dimension) else {
                return Rings { axis, width: axis.width, twisted: None };
            };
            let (width, places) = places(next, &mut joined[axis.level]);
            let member_ranks = layout.tiers[..axis.level].iter().map(HierarchyLevel::members).product();
            Rings { axis, width, twisted: Some((member_ranks, places)) }
        };
        let mut rings: Vec<_> = axes.iter().rev().map(along).collect();
        rings.reverse();
        Self { ranks: layout.ranks(), rings }
    }

    pub fn widths(&self) -> impl Iterator<Item = u32> {
        self.rings.iter().map(|rings| rings.width)
    }

    /// The ring through `rank` along each axis.
    pub fn circuits(&self, rank: Rank, direction: i64) -> impl Iterator<Item = Circuit> {
        let (mut start, mut share) = (0, self.widths().product::<u32>());
        self.rings.iter().map(move |rings| {
            let (Place { position, next, previous }, members) = (rings.place(rank), rings.width);
            let (next, previous) = if direction > 0 { (next, previous) } else { (previous, next) };
            share /= members;
            let circuit = Circuit { next, previous, position: position.into(), members, direction, start, share };
            start += position * share;
            circuit
        })
    }

    /// The rank that each block ends with.
    pub fn owners(&self) -> Arc<[Rank]> {
        let mut owners = vec![0; self.ranks as usize];
        for rank in 0..self.ranks {
            let block = self.rings.iter().fold(0, |block, rings| block * rings.width + rings.place(rank).position);
            owners[block as usize] = rank;
        }
        owners.into()
    }
}

impl Rings {
    /// With ranks for neighbours.
    fn place(&self, rank: Rank) -> Place {
        let Some((size, places)) = &self.twisted else {
            let [next, previous] = [1, -1].map(|step| self.axis.shifted(rank, step));
            return Place { position: self.axis.position(rank), next, previous };
        };
        let member = rank / size % places.len() as u32;
        let Place { position, next, previous } = places[member as usize];
        let [next, previous] = [next, previous].map(|other| rank - member * size + other * size);
        Place { position, next, previous }
    }
}

/// Follows `next` from one set of `joined` members to another until it comes round, and joins those in turn.
fn places(next: &[u32], joined: &mut [usize]) -> (u32, Vec<Place>) {
    let (mut found, mut width) = (vec![None; next.len()], 1);
    for first in 0..next.len() {
        let (mut member, mut position) = (first, 0);
        while found[joined[member]].is_none() {
            found[joined[member]] = Some((position, first));
            (member, position, width) = (next[member] as usize, position + 1, position + 1);
        }
    }
    let mut places = vec![Place::default(); next.len()];
    for (member, &next) in next.iter().enumerate() {
        (places[member].position, joined[member]) = found[joined[member]].unwrap_or_default();
        places[member].next = next;
        places[next as usize].previous = member as u32;
    }
    (width, places)
}
