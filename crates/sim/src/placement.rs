//! Where on the machine each rank runs.

use std::sync::Arc;

use collsim_base::{Error, Rank, Result, Source};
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
    /// The device of each rank.
    Listed(Arc<[Rank]>),
}

impl Placement {
    /// `packed`, `scattered`, or else the path of a file, which `read` fetches.
    pub fn named(name: &str, read: impl FnOnce(&str) -> Result<Source>) -> Result<Self> {
        let hint = "a placement is `packed`, `scattered`, or a file of device numbers in rank order";
        match name {
            "packed" => Ok(Self::Packed),
            "scattered" => Ok(Self::Scattered),
            path => Self::parse(&read(path).map_err(|error| error.with_hint(hint))?),
        }
    }

    /// The first `size` working devices of each group of the innermost level that has so many, if that makes `ranks`.
    pub fn in_segments(fabric: &Fabric, ranks: Rank, size: u32) -> Option<Self> {
        let (domain, dead) = (fabric.tiers()[0].members, fabric.dead_ranks());
        let segment = |first: Rank| {
            Vec::from_iter((first..first + domain).filter(|it| dead.binary_search(it).is_err()).take(size as usize))
        };
        let whole = (0..fabric.ranks()).step_by(domain as usize).map(segment).filter(|it| it.len() == size as usize);
        let devices: Arc<[Rank]> = whole.flatten().take(ranks as usize).collect();
        (devices.len() == ranks as usize).then_some(Self::Listed(devices))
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
            Self::Listed(places) => places.to_vec(),
        };
        let (count, wanted) = (places.len(), ranks.map_or(places.len(), |ranks| ranks as usize));
        if !(1..=count).contains(&wanted) {
            let source = if matches!(self, Self::Listed(_)) { "the placement lists" } else { "the system has" };
            let error = Error::new(format!("a job of {wanted} ranks cannot run: {source} {count} working devices"));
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

/// `devices` as NCCL orders them: nodes by their first rank, whatever the network is like, and a node's GPUs by wiring.
pub(crate) fn node_by_node(fabric: &Fabric, devices: &[Rank]) -> Vec<Rank> {
    let (node, mut first_ranks) = (|device: Rank| device / fabric.tiers()[0].members, FxHashMap::default());
    devices.iter().enumerate().for_each(|(rank, &device)| _ = first_ranks.entry(node(device)).or_insert(rank));
    let mut ordered = devices.to_vec();
    ordered.sort_by_cached_key(|&device| (first_ranks[&node(device)], device));
    ordered
}
