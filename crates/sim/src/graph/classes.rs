//! Classes of ranks and of groups that behave alike, by colour refinement over ranks, groups and links.

use collsim_base::refine::{numbered, paint, refine_labelled};
use collsim_base::{Rank, Time};
use collsim_workload::graph::{Exchange, Graph, Stream};

use super::traffic::Loads;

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
    /// `pace` gives each rank's delay, and the bits of its kernels' speed.
    pub fn of(graph: &Graph, loads: &Loads, pace: impl Fn(usize) -> (Time, u64)) -> Self {
        let ranks = Vec::from_iter(numbered(graph.role_of.iter().enumerate().map(|(rank, role)| (role, pace(rank)))));
        let fine = Self::refined(ranks.clone(), graph, loads, true);
        let ops = |streams: &Vec<Stream>| streams.iter().flat_map(Stream::counted_ops).map(|it| it.1 as f64).sum();
        let ops: Vec<f64> = graph.roles.iter().map(ops).collect();
        let is_quick = fine.firsts.len() <= MOST_FOR_A_ROLE * graph.roles.len()
            || fine.firsts.iter().map(|&rank| ops[graph.role_of[rank as usize] as usize]).sum::<f64>() <= MOST_OPS;
        if is_quick { fine } else { Self::refined(ranks, graph, loads, false) }
    }

    /// From the `colours` of the ranks. The links follow those as vertices, and then the groups.
    fn refined(mut colours: Vec<u32>, graph: &Graph, loads: &Loads, heeds_links: bool) -> Self {
        let ranks = graph.ranks();
        paint(&mut colours, loads.capacities.iter().filter(|_| heeds_links));
        let (first_group, kinds) = (colours.len(), loads.traffic.iter().enumerate());
        let groups = kinds.flat_map(|(kind, traffic)| traffic.groups.iter().map(move |group| (kind, group)));
        paint(&mut colours, groups.map(|(kind, it)| (kind, heeds_links.then_some(std::sync::Arc::as_ptr(&it.shape)))));
        let classes = refine_labelled(colours, |join| {
            let mut vertices = first_group as u32..;
            for traffic in &loads.traffic {
                let members = graph.communicators[traffic.communicator as usize].groups();
                // The two ends of a message differ.
                let end = |place: u64| if traffic.exchange == Exchange::Message { place } else { 0 };
                for ((group, members), vertex) in traffic.groups.iter().zip(members).zip(&mut vertices) {
                    members.iter().zip(0..).for_each(|(&rank, place)| join(vertex, rank, end(place)));
                    let crossed = group.loads.iter().take_while(|_| heeds_links);
                    crossed.for_each(|&(link, load)| join(vertex, ranks + link, load.to_bits().into()));
                }
            }
        });
        let (class_of, mut firsts) = (Vec::from_iter(numbered(&classes[..ranks as usize])), Vec::new());
        for (&class, rank) in class_of.iter().zip(0..) {
            firsts.extend((class as usize == firsts.len()).then_some(rank));
        }
        let mut groups = classes[first_group..].iter();
        let of_groups = loads.traffic.iter().map(|it| numbered(groups.by_ref().take(it.groups.len())).collect());
        Self { class_of, firsts, of_groups: of_groups.collect(), is_coarse: !heeds_links }
    }
}
