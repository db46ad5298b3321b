//! Links, named by their place so that none has to be stored.

use collsim_base::Rank;

/// One direction of a link, between two ends of one group and plane of a level. From a switch to itself, it is the
/// switch's shared bandwidth or one of its bridges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link {
    pub level: u32,
    pub group: u32,
    pub plane: u32,
    pub from: u32,
    pub to: u32,
}

/// What a link ends at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Vertex {
    Rank(Rank),
    Switch { level: u32, group: u32, plane: u32, index: u32 },
}

impl Link {
    pub fn reversed(self) -> Self {
        Self { from: self.to, to: self.from, ..self }
    }
}
