//! Where on the machine each rank runs.

use std::sync::Arc;

use collsim_base::{Error, Rank, Result, Source, counted, splitmix64};
use collsim_machine::Fabric;
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// The devices in order, without those that are down.
    #[default]
    Packed,
    /// Consecutive ranks are dealt round the members of the outermost level.
    Scattered,
    /// Whole nodes, in an order that the seed draws.
    Shuffled,
    /// The device of each rank.
    Listed(Arc<[Rank]>),
}

impl Placement {
    /// `packed`, `scattered`, `shuffled`, or else the path of a file, which `read` fetches.
    pub fn named(name: &str, read: impl FnOnce(&str) -> Result<Source>) -> Result<Self> {
        let hint = "a placement is `packed`, `scattered`, `shuffled`, or a file of device numbers in rank order";
        match name {
            "packed" => Ok(Self::Packed),
            "scattered" => Ok(Self::Scattered),
            "shuffled" => Ok(Self::Shuffled),
            path => Self::parse(&read(path).map_err(|error| error.with_hint(hint))?),
        }
    }

    /// The first `size` working devices of each group of the innermost level that has so many, if that makes `ranks`.
    fn in_segments(&self, fabric: &Fabric, ranks: Rank, size: u32) -> Option<Vec<Rank>> {
        let (domain, dead) = (fabric.tiers()[0].members, fabric.dead_ranks());
        let segment = |first: Rank| {
            Vec::from_iter((first..first + domain).filter(|it| dead.binary_search(it).is_err()).take(size as usize))
        };
        let whole = self.firsts(fabric, domain).into_iter().map(segment).filter(|it| it.len() == size as usize);
        Some(Vec::from_iter(whole.flatten().take(ranks as usize))).filter(|devices| devices.len() == ranks as usize)
    }

    /// The first device of each run of `size`, in its order.
    fn firsts(&self, fabric: &Fabric, size: u32) -> Vec<Rank> {
        let mut firsts = Vec::from_iter((0..fabric.ranks()).step_by(size as usize));
        if *self == Self::Shuffled {
            firsts.sort_by_cached_key(|&first| splitmix64(first.into(), splitmix64(0, !fabric.seed)));
        }
        firsts
    }

    /// Device numbers in rank order, separated by spaces, commas or lines. `#` starts a comment.
    fn parse(source: &Source) -> Result<Self> {
        let mut places = Vec::new();
        for (line, number) in source.text.lines().zip(1..) {
            let words = line.split('#').next().unwrap_or_default().split([' ', '\t', ',', ';', '[', ']']);
            for word in words.filter(|word| !word.is_empty()) {
                let wrong = || Error::new("a placement holds only device numbers").at(source.line(number));
                places.push(word.parse().map_err(|_| wrong())?);
            }
        }
        Ok(Self::Listed(places.into()))
    }

    /// The device of each rank, of the first `ranks` if that is given. `None` if it is all devices, in order.
    pub fn places(&self, fabric: &Fabric, ranks: Option<Rank>) -> Result<Option<Vec<Rank>>> {
        let (all, top, dead) = (fabric.ranks(), &fabric.tiers()[fabric.tiers().len() - 1], fabric.dead_ranks());
        let is_alive = |device: &Rank| dead.binary_search(device).is_err();
        let mut places: Vec<_> = match self {
            Self::Packed if dead.is_empty() && ranks.is_none_or(|ranks| ranks == all) => return Ok(None),
            Self::Packed => (0..all).filter(is_alive).collect(),
            Self::Scattered => (0..all)
                .map(|rank| rank % top.members * top.member_ranks + rank / top.members)
                .filter(is_alive)
                .collect(),
            Self::Shuffled => {
                let node = all / fabric.nodes();
                self.firsts(fabric, node).into_iter().flat_map(|first| first..first + node).filter(is_alive).collect()
            }
            Self::Listed(places) => places.to_vec(),
        };
        let (count, wanted) = (places.len(), ranks.map_or(places.len(), |ranks| ranks as usize));
        if !(1..=count).contains(&wanted) {
            let source = if matches!(self, Self::Listed(_)) { "the placement lists" } else { "the system has" };
            let error = Error::new(format!(
                "a job of {wanted} cannot run: {source} {count} working devices",
                wanted = counted(wanted, "rank")
            ));
            return Err(error.blaming("ranks"));
        }
        places.truncate(wanted);
        let mut is_taken = vec![false; all as usize];
        for &device in &places {
            let flaw = match is_taken.get_mut(device as usize).map(|it| std::mem::replace(it, true)) {
                None => format!(", but the system has only 0 to {}", all - 1),
                Some(true) => " twice".into(),
                Some(false) if !is_alive(&device) => ", which is down, and so cut off".into(),
                Some(false) => continue,
            };
            return Err(Error::new(format!("the placement lists device {device}{flaw}")).blaming("placement"));
        }
        Ok(Some(places))
    }
}

/// How a job comes by its devices, which may be others under another seed.
#[derive(Clone, Debug)]
pub struct AllocationRequest {
    pub placement: Placement,
    /// Otherwise all that work.
    pub ranks: Option<Rank>,
    /// A job of whole nodes takes so many devices of each NVLink rack: the first of these counts that there is room for.
    pub segments: Vec<u32>,
}

impl AllocationRequest {
    pub fn listed(devices: &[Rank]) -> Self {
        Self { placement: Placement::Listed(devices.into()), ranks: None, segments: Vec::new() }
    }

    /// Of each rank.
    pub fn devices(&self, fabric: &Fabric) -> Result<Vec<Rank>> {
        let of_nodes = self.ranks.filter(|_| matches!(self.placement, Placement::Packed | Placement::Shuffled));
        let in_segments =
            |ranks| self.segments.iter().find_map(|&size| self.placement.in_segments(fabric, ranks, size));
        match of_nodes.and_then(in_segments) {
            Some(devices) => Ok(devices),
            None => Ok(self.placement.places(fabric, self.ranks)?.unwrap_or_else(|| (0..fabric.ranks()).collect())),
        }
    }
}

/// `devices` as NCCL orders them: nodes by their first rank, whatever the network is like, and a node's GPUs by wiring.
pub(crate) fn node_by_node(fabric: &Fabric, devices: &[Rank]) -> Vec<Rank> {
    let (node, mut first_ranks) = (|device: Rank| device / fabric.tiers()[0].members, FxHashMap::default());
    devices.iter().enumerate().for_each(|(rank, &device)| _ = first_ranks.entry(node(device)).or_insert(rank));
    let mut ordered = devices.to_vec();
    ordered.sort_by_cached_key(|&device| (first_ranks[&node(device)], device));
    ordered
}
