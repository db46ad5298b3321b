//! Where on the machine each rank runs.

use std::sync::Arc;

use collsim_fabric::Fabric;
use collsim_terms::{Error, Rank, Result, Source};
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// Rank r runs on device r.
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

    /// The device of each rank; `None` if each has that of its own number.
    pub fn places(&self, fabric: &Fabric) -> Result<Option<Vec<Rank>>> {
        let (ranks, top) = (fabric.ranks(), &fabric.tiers()[fabric.tiers().len() - 1]);
        match self {
            Self::Packed => Ok(None),
            Self::Scattered => {
                Ok(Some((0..ranks).map(|rank| rank % top.members * top.member_ranks + rank / top.members).collect()))
            }
            Self::Listed(places) => {
                let mut sorted = places.to_vec();
                sorted.sort_unstable();
                if sorted.into_iter().eq(0..ranks) {
                    return Ok(Some(places.to_vec()));
                }
                let message = format!(
                    "the placement lists {} devices, and must list each of 0 to {} once",
                    places.len(),
                    ranks - 1
                );
                Err(Error::new(message))
            }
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
