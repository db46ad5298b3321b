//! Classes of ranks and of groups that behave alike, by colour refinement over ranks, groups and links.

use collsim_base::{Rank, scrambled};
use collsim_workload::graph::{Exchange, Graph, Stream};
use rustc_hash::FxHashSet;

use super::Runner;
use super::shape::by_first_use;
use super::traffic::{Loads, Traffic};

/// With more classes for each role, and more ops in all, the links are not allowed to tell ranks apart.
const MOST_FOR_A_ROLE: usize = 16;
const MOST_OPS: f64 = 4e6;

pub(super) struct Classes {
    /// Of each rank.
    pub class_of: Vec<u32>,
    /// The first rank of each class.
    pub firsts: Vec<Rank>,
    /// For each kind of traffic, the class of each group.
    pub of_groups: Vec<Vec<u32>>,
    /// Whether ranks on unlike links share a class.
    pub is_coarse: bool,
}

impl Classes {
    /// Each rank by itself.
    pub fn single(ranks: Rank) -> Self {
        Self { class_of: (0..ranks).collect(), firsts: (0..ranks).collect(), of_groups: Vec::new(), is_coarse: false }
    }

    pub fn of(runner: &Runner, graph: &Graph, loads: &Loads) -> Self {
        let own = |rank: usize| match runner.options.shortcuts {
            true => scrambled(graph.role_of[rank].into(), runner.system.fabric().delay(runner.devices[rank]).ps()),
            false => scrambled(0, rank as u64),
        };
        let ranks = Vec::from_iter((0..graph.role_of.len()).map(own));
        let fine = Colours::new(ranks.clone(), loads, true).refined(graph, loads);
        let ops = |streams: &Vec<Stream>| streams.iter().flat_map(Stream::counted_ops).map(|it| it.1 as f64).sum();
        let ops: Vec<f64> = graph.roles.iter().map(ops).collect();
        let is_quick = fine.firsts.len() <= MOST_FOR_A_ROLE * graph.roles.len()
            || fine.firsts.iter().map(|&rank| ops[graph.role_of[rank as usize] as usize]).sum::<f64>() <= MOST_OPS;
        if is_quick { fine } else { Colours::new(ranks, loads, false).refined(graph, loads) }
    }
}

/// A colour is a hash of all that is known to set its bearer apart.
struct Colours {
    ranks: Vec<u64>,
    /// By kind of traffic.
    groups: Vec<Vec<u64>>,
    /// `None` if they are not heeded.
    links: Option<Vec<u64>>,
}

/// Adds a neighbour to a colour, in a way that no order changes.
fn meet(colour: &mut u64, neighbour: u64, edge: u64) {
    *colour = colour.wrapping_add(scrambled(neighbour, edge));
}

impl Colours {
    fn new(ranks: Vec<u64>, loads: &Loads, heeds_links: bool) -> Self {
        let of_traffic = |(traffic, kind): (&Traffic, u64)| {
            let shapes = by_first_use(traffic.groups.iter().map(|group| std::sync::Arc::as_ptr(&group.shape)));
            shapes.map(|shape| scrambled(kind, if heeds_links { shape.into() } else { 0 })).collect()
        };
        let links =
            heeds_links.then(|| loads.capacities.iter().map(|it| scrambled(0, it.bytes_per_second())).collect());
        Self { ranks, groups: loads.traffic.iter().zip(0..).map(of_traffic).collect(), links }
    }

    fn refined(mut self, graph: &Graph, loads: &Loads) -> Classes {
        let mut count = self.count();
        loop {
            self.refine(graph, loads);
            if std::mem::replace(&mut count, self.count()) == count {
                break;
            }
        }
        let (class_of, mut firsts) = (Vec::from_iter(by_first_use(self.ranks.iter())), Vec::new());
        for (&class, rank) in class_of.iter().zip(0..) {
            firsts.extend((class as usize == firsts.len()).then_some(rank));
        }
        Classes {
            class_of,
            firsts,
            of_groups: self.groups.iter().map(|it| by_first_use(it.iter()).collect()).collect(),
            is_coarse: self.links.is_none(),
        }
    }

    fn count(&self) -> usize {
        let all = [&self.ranks].into_iter().chain(&self.groups).chain(&self.links);
        all.map(|colours| FxHashSet::from_iter(colours.iter().copied()).len()).sum()
    }

    fn refine(&mut self, graph: &Graph, loads: &Loads) {
        let renewed = |colours: &Vec<u64>| Vec::from_iter(colours.iter().map(|&colour| scrambled(colour, 0)));
        let (mut ranks, mut links) = (renewed(&self.ranks), self.links.as_ref().map(renewed));
        for (traffic, colours) in loads.traffic.iter().zip(&mut self.groups) {
            let members = graph.communicators[traffic.communicator as usize].groups();
            // The two ends of a message differ.
            let ends = |ranks: &[Rank]| {
                let end = move |place: u64| if traffic.exchange == Exchange::Message { place } else { 0 };
                ranks.iter().zip(0..).map(move |(&rank, place)| (rank as usize, end(place))).collect::<Vec<_>>()
            };
            for ((group, members), colour) in traffic.groups.iter().zip(members.map(ends)).zip(colours) {
                *colour = scrambled(*colour, 0);
                members.iter().for_each(|&(rank, end)| meet(colour, self.ranks[rank], end));
                let crossed = group.loads.iter().map(|&(link, load)| (link as usize, u64::from(load.to_bits())));
                if let Some((before, links)) = self.links.as_ref().zip(links.as_mut()) {
                    crossed.clone().for_each(|(link, load)| meet(colour, before[link], load));
                    crossed.for_each(|(link, load)| meet(&mut links[link], *colour, load));
                }
                members.iter().for_each(|&(rank, end)| meet(&mut ranks[rank], *colour, end));
            }
        }
        (self.ranks, self.links) = (ranks, links);
    }
}
