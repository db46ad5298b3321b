//! The bottlenecks of an irregular fabric, which no closed form gives: one with faults, a graph, a twist or a dragonfly.

use std::collections::BTreeSet;
use std::sync::Arc;

use collsim_base::Rank;
use collsim_base::refine::numbered;
use indexmap::IndexSet;
use petgraph::unionfind::UnionFind;

use crate::fabric::max_flow::FlowNetwork;
use crate::fabric::search::Adjacency;
use crate::fabric::{Bottlenecks, Cut, Fabric, Link, Topology, Vertex};

/// A larger fabric is not searched.
const MOST_LINKS: u64 = 20_000;
/// Of each kind of place that a search starts from.
const MOST_STARTS: usize = 12;

struct GraphEdge {
    link: Link,
    ends: [usize; 2],
    /// 0 if it is down.
    bytes_per_second: f64,
}

/// A fabric as a graph.
struct LinkGraph {
    /// Of each vertex: whether it is a rank of the job.
    is_rank: Vec<bool>,
    edges: Vec<GraphEdge>,
}

impl Fabric {
    /// For a job on some devices, given in order, or else on all.
    pub fn bottlenecks(&self, job: Option<&[Rank]>) -> Arc<Bottlenecks> {
        let search = || Arc::new(self.search_for_bottlenecks(job));
        if job.is_some() { search() } else { self.bottlenecks_of_all.get_or_init(search).clone() }
    }

    fn search_for_bottlenecks(&self, job: Option<&[Rank]>) -> Bottlenecks {
        let is_regular =
            self.tiers.iter().all(|tier| tier.has_closed_form() && tier.level.topology != Topology::Dragonfly);
        if (is_regular && self.faulty_members().is_empty()) || self.link_count() > MOST_LINKS {
            return Bottlenecks::default();
        }
        let (graph, mut bottlenecks) = (LinkGraph::of(self, job), Bottlenecks::default());
        let mut divide = |is_inner: &dyn Fn(&GraphEdge) -> bool| graph.add_partition(is_inner, &mut bottlenecks);
        for (tier, level) in self.tiers.iter().zip(0..) {
            divide(&|edge| edge.link.level < level);
            if tier.level.topology == Topology::Dragonfly {
                // By routers, and by groups.
                for routers in [1, tier.level.shape[1]] {
                    let part = |end: u32| end.checked_sub(tier.members).unwrap_or(end / tier.level.shape[0]) / routers;
                    divide(&|GraphEdge { link, .. }| {
                        link.level < level || (link.level == level && part(link.from) == part(link.to))
                    });
                }
            }
        }
        let rates = BTreeSet::from_iter(graph.edges.iter().map(|edge| edge.bytes_per_second as u64));
        for &rate in rates.iter().step_by(rates.len().div_ceil(MOST_STARTS).max(1)) {
            divide(&|edge| edge.bytes_per_second as u64 > rate);
        }

        // A new bottleneck borders on a fault. Without a rule for the wiring, it may lie anywhere.
        let one_way = graph.edges.iter().filter(|edge| edge.ends[0] < edge.ends[1]);
        let faulty = Vec::from_iter(one_way.clone().filter(|edge| self.fault_factor(edge.link) != Some(1.0)));
        let others = Vec::from_iter(one_way.filter(|_| !is_regular));
        let starts = [faulty, others].map(|edges| {
            Vec::from_iter(edges.iter().step_by(edges.len().div_ceil(MOST_STARTS).max(1)).map(|it| it.ends))
        });
        let starts = starts.concat();
        let adjacency = graph.adjacency();
        let distances = |from: usize| adjacency.hops_from(from as u32);
        let distances = Vec::from_iter(starts.iter().map(|ends| ends.map(distances)));
        // On a grid, the vertices that are nearer to one end of a link than to the other make up the slab that it leaves.
        bottlenecks.cuts.extend(distances.iter().map(|[near, far]| graph.cut(|vertex| near[vertex] < far[vertex])));
        let nearest_rank = |distances: &Vec<u32>| graph.ranks().min_by_key(|&rank| distances[rank]);
        bottlenecks
            .cuts
            .extend(graph.tightest(BTreeSet::from_iter(distances.iter().flatten().filter_map(nearest_rank))));
        bottlenecks
    }
}

impl LinkGraph {
    fn of(fabric: &Fabric, job: Option<&[Rank]>) -> Self {
        let mut vertices = IndexSet::new();
        let mut number = |mut vertex: Vertex| {
            // A message may change its plane inside a switch.
            if let Vertex::Switch { level, plane, .. } = &mut vertex {
                *plane *= u32::from(fabric.tiers[*level as usize].level.topology != Topology::Switch);
            }
            vertices.insert_full(vertex).0
        };
        let rate = |link| fabric.bandwidth(link).map_or(0.0, |it| it.bytes_per_second() as f64);
        let edges = fabric.links().map(|link| GraphEdge {
            link,
            ends: fabric.ends(link).map(&mut number),
            bytes_per_second: rate(link),
        });
        let edges = edges.collect();
        let is_rank =
            |vertex: &Vertex| matches!(vertex, Vertex::Rank(it) if job.is_none_or(|job| job.binary_search(it).is_ok()));
        Self { is_rank: vertices.iter().map(is_rank).collect(), edges }
    }

    fn ranks(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.is_rank.len()).filter(|&vertex| self.is_rank[vertex])
    }

    fn cut(&self, is_inside: impl Fn(usize) -> bool) -> Cut {
        let leaving = self.edges.iter().filter(|edge| is_inside(edge.ends[0]) && !is_inside(edge.ends[1]));
        Cut {
            ranks: self.ranks().filter(|&rank| is_inside(rank)).count() as Rank,
            bytes_per_second: leaving.clone().map(|it| it.bytes_per_second).sum(),
            links: leaving.map(|it| it.link).collect(),
        }
    }

    fn adjacency(&self) -> Adjacency {
        let ends = BTreeSet::from_iter(self.edges.iter().map(|edge| edge.ends.map(|end| end as u32)));
        Adjacency::new(self.is_rank.len() as u32, ends.into_iter().map(|ends| (ends, 1)))
    }

    /// Adds the partition into the connected components of the inner edges, and the cut round each component.
    fn add_partition(&self, is_inner: &dyn Fn(&GraphEdge) -> bool, bottlenecks: &mut Bottlenecks) {
        let vertices = self.is_rank.len();
        let mut components = UnionFind::new(vertices);
        for edge in self.edges.iter().filter(|edge| is_inner(edge)) {
            components.union(edge.ends[0], edge.ends[1]);
        }
        let parts = Vec::from_iter(numbered(components.into_labeling()));
        let mut cuts = vec![Cut::default(); vertices];
        self.ranks().for_each(|rank| cuts[parts[rank] as usize].ranks += 1);
        for edge in self.edges.iter().filter(|edge| parts[edge.ends[0]] != parts[edge.ends[1]]) {
            let cut = &mut cuts[parts[edge.ends[0]] as usize];
            cut.bytes_per_second += edge.bytes_per_second;
            cut.links.push(edge.link);
        }
        cuts.retain(|cut| cut.ranks > 0);
        bottlenecks.partitions.push((cuts.len() as u32, cuts.iter().map(|cut| cut.bytes_per_second).sum()));
        bottlenecks.cuts.extend(cuts);
    }

    /// Of all cuts that leave out one of the `sinks`, that with the least bandwidth for each rank inside. It limits an
    /// all-gather. After ForestColl (Zhao et al., arXiv:2402.06787): if each rank supplies some rate and a sink cannot get it
    /// all, the minimum cut shows a lower rate.
    fn tightest(&self, sinks: BTreeSet<usize>) -> Option<Cut> {
        let (rate, source) = (|cut: &Cut| cut.bytes_per_second / f64::from(cut.ranks), self.is_rank.len());
        let mut tightest = self.cut(|vertex| Some(&vertex) != sinks.first());
        for &sink in sinks.iter().filter(|_| self.ranks().count() > 1) {
            loop {
                let supplies = self.ranks().map(|rank| ([source, rank], rate(&tightest)));
                let arcs = self.edges.iter().map(|edge| (edge.ends, edge.bytes_per_second)).chain(supplies);
                let inside = FlowNetwork::new(source + 1, arcs).minimum_cut(source, sink);
                let cut = self.cut(|vertex| inside[vertex]);
                if cut.ranks == 0 || rate(&cut) >= rate(&tightest) * (1.0 - 1e-6) {
                    break;
                }
                tightest = cut;
            }
        }
        sinks.first().map(|_| tightest)
    }
}
