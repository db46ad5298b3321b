//! Spanning trees that carry equal shares, packed onto the links.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use collsim_base::Collective::{AllGather, AllReduce, Broadcast, Reduce, ReduceScatter};
use collsim_base::{Collective, Rank};
use rustc_hash::FxHashMap;

use super::prices::{LinkUse, PricedLinks, sort_key, uses};
use crate::schedule::{Hop, Peer};

/// What one more hop from the root counts as, beside the last use of the fullest link.
const PRICE_OF_DEPTH: f64 = 0.02;

/// From a parent to a child.
pub(super) struct TreeEdge {
    pub parent: Rank,
    pub child: Rank,
    /// Its channels to the child and to the parent, each among so many parallel ones.
    channels: [(u32, u32); 2],
    seconds_of_latency: f64,
    /// By the collective's data, which goes up, down or both.
    uses: Vec<LinkUse>,
    /// The same with its ends swapped.
    reverse: u32,
}

impl TreeEdge {
    /// The channel of a `tree`'s own connection to the child, and that of the one to the parent.
    pub fn channels(&self, tree: u32) -> [u32; 2] {
        self.channels.map(|(channel, parallel)| channel + parallel * tree)
    }
}

/// All that trees can be made of.
pub(super) struct Branches {
    pub all: Vec<TreeEdge>,
    /// Those of which each rank is the parent.
    pub below: Vec<Vec<u32>>,
}

#[derive(Clone, Default)]
pub(super) struct SpanningTree {
    pub root: Rank,
    /// The branch above each rank.
    pub above: Vec<Option<u32>>,
}

pub(super) struct Packing {
    pub trees: Vec<SpanningTree>,
    /// For which the fullest link is held, if each tree carries a byte.
    pub seconds: f64,
    /// The most branches from a root to a rank, and the most latency.
    pub depth: u32,
    pub seconds_of_latency: f64,
}

impl Branches {
    /// Each of the `hops` has one in the other direction.
    pub fn new(hops: &[Hop], ranks: Rank, collective: Collective) -> Self {
        let mut pairs = FxHashMap::<_, Vec<u32>>::default();
        hops.iter().zip(0..).for_each(|(hop, number)| pairs.entry((hop.from, hop.to)).or_default().push(number));
        let mut below = vec![Vec::new(); ranks as usize];
        let branch = |(down, number): (&Hop, u32)| {
            let (own, back) = (&pairs[&(down.from, down.to)], &pairs[&(down.to, down.from)]);
            let reverse = back[down.channel as usize % back.len()];
            let up = &hops[reverse as usize];
            let ways = match collective {
                Broadcast | AllGather => &[down][..],
                Reduce | ReduceScatter => &[up],
                _ => &[down, up],
            };
            below[down.from as usize].push(number);
            TreeEdge {
                parent: down.from,
                child: down.to,
                channels: [(down.channel, own.len() as u32), (up.channel, back.len() as u32)],
                seconds_of_latency: ways.iter().map(|hop| hop.latency.seconds()).sum(),
                uses: ways.iter().flat_map(|hop| uses(hop)).collect(),
                reverse,
            }
        };
        Self { all: hops.iter().zip(0..).map(branch).collect(), below }
    }

    /// A tree for each of the `roots`, from the best of so many `passes`. Those of an all-reduce move to their centres.
    /// `None` if some rank cannot be reached.
    pub fn pack(&self, mut loads: PricedLinks, roots: &[Rank], collective: Collective, passes: u32) -> Option<Packing> {
        let mut trees = Vec::from_iter(roots.iter().map(|&root| SpanningTree { root, above: Vec::new() }));
        let mut best = None::<Packing>;
        for pass in 0..passes {
            for tree in &mut trees {
                let price_of_depth = PRICE_OF_DEPTH * loads.focus(pass);
                tree.above.iter().flatten().for_each(|&it| loads.add(&self.all[it as usize].uses, -1.0));
                *tree = self.grow(tree.root, &mut loads, price_of_depth)?;
                if collective == AllReduce {
                    self.centre(tree, &mut loads);
                }
            }
            let farthest = trees.iter().flat_map(|tree| self.descend(tree));
            let (depth, seconds_of_latency) =
                farthest.fold((0, 0.0f64), |most, (_, depth, latency)| (most.0.max(depth), most.1.max(latency)));
            // Of two that are about as full, the shallower is better.
            let merit = |seconds: f64, depth: u32| seconds * (1.0 + 1e-3 * f64::from(depth));
            if best.as_ref().is_none_or(|best| merit(loads.worst(), depth) < merit(best.seconds, best.depth)) {
                best = Some(Packing { trees: trees.clone(), seconds: loads.worst(), depth, seconds_of_latency });
            }
        }
        best
    }

    /// As Prim does. Prices only rise meanwhile, so an offer is looked at again when its turn has come.
    fn grow(&self, root: Rank, loads: &mut PricedLinks, price_of_depth: f64) -> Option<SpanningTree> {
        let ranks = self.below.len();
        let (mut depths, mut above, mut offers) = (vec![None::<u32>; ranks], vec![None; ranks], BinaryHeap::new());
        let (mut newest, mut depth) = (root, 0);
        for _ in 1..ranks {
            depths[newest as usize] = Some(depth);
            let key = |branch: &TreeEdge| {
                let depth = depths[branch.parent as usize].unwrap_or(0);
                sort_key(loads.price(&branch.uses) + price_of_depth * f64::from(depth))
            };
            let is_open = |number: &u32| depths[self.all[*number as usize].child as usize].is_none();
            let new = self.below[newest as usize].iter().copied().filter(is_open);
            offers.extend(new.map(|number| Reverse((key(&self.all[number as usize]), number))));
            let number = loop {
                let Reverse((old, number)) = offers.pop()?;
                match is_open(&number).then(|| key(&self.all[number as usize])) {
                    Some(new) if new > old => offers.push(Reverse((new, number))),
                    Some(_) => break number,
                    None => {}
                }
            };
            let branch = &self.all[number as usize];
            loads.add(&branch.uses, 1.0);
            above[branch.child as usize] = Some(number);
            (newest, depth) = (branch.child, depths[branch.parent as usize]? + 1);
        }
        Some(SpanningTree { root, above })
    }

    /// The branches that lead down from `rank`.
    pub fn children<'a>(&'a self, tree: &'a SpanningTree, rank: Rank) -> impl Iterator<Item = &'a TreeEdge> + Clone {
        let branches = self.below[rank as usize].iter().map(|&number| (number, &self.all[number as usize]));
        branches.filter(|(number, branch)| tree.above[branch.child as usize] == Some(*number)).map(|it| it.1)
    }

    /// The ranks by their depth, each with that and its latency from the root.
    fn descend(&self, tree: &SpanningTree) -> Vec<(Rank, u32, f64)> {
        let (mut found, mut next) = (vec![(tree.root, 0, 0.0)], 0);
        while let Some(&(rank, depth, latency)) = found.get(next) {
            found.extend(self.children(tree, rank).map(|it| (it.child, depth + 1, latency + it.seconds_of_latency)));
            next += 1;
        }
        found
    }

    /// Moves the root to the middle of the longest path, which joins the farthest rank to the farthest from that.
    fn centre(&self, tree: &mut SpanningTree, loads: &mut PricedLinks) {
        let farthest = |tree: &SpanningTree| self.descend(tree).last().map_or((tree.root, 0), |it| (it.0, it.1));
        self.move_root(tree, farthest(tree).0, loads);
        let (end, length) = farthest(tree);
        let parent = |rank: Rank, _| tree.above[rank as usize].map_or(rank, |it| self.all[it as usize].parent);
        let middle = (0..length / 2).fold(end, parent);
        self.move_root(tree, middle, loads);
    }

    fn move_root(&self, tree: &mut SpanningTree, root: Rank, loads: &mut PricedLinks) {
        let mut next = tree.above[root as usize].take();
        while let Some(branch) = next.map(|it| &self.all[it as usize]) {
            loads.add(&branch.uses, -1.0);
            loads.add(&self.all[branch.reverse as usize].uses, 1.0);
            next = tree.above[branch.parent as usize].replace(branch.reverse);
        }
        tree.root = root;
    }

    /// The far ends of the connections of `rank` in the tree of this `number`: that which sends down to it and that which it
    /// sends up on, and the same two for each child.
    pub fn peers(&self, tree: &SpanningTree, number: u32, rank: Rank) -> (Option<[Peer; 2]>, Vec<[Peer; 2]>) {
        let peers = |branch: &TreeEdge, rank: Rank| branch.channels(number).map(|channel| Peer::on(rank, channel));
        let parent = tree.above[rank as usize].map(|it| &self.all[it as usize]).map(|it| peers(it, it.parent));
        (parent, self.children(tree, rank).map(|it| peers(it, it.child)).collect())
    }
}
