//! The machine as NCCL sees it: nodes of GPUs and NICs, at their nominal rates.

use std::sync::Arc;

use collsim_base::{Bandwidth, Rank};

/// Of NVLS and CollNet.
const MAX_HEADS: u32 = 32;

#[derive(Clone, Debug)]
pub struct NcclMachine {
    /// Of the largest node.
    pub gpus: u32,
    pub nodes: u32,
    /// Where nodes are unequal: the first rank of each, and then the count of all. `nics` are the smallest one's.
    pub starts: Option<Arc<[Rank]>>,
    pub wiring: Wiring,
    /// Whether the GPUs hang on a switch, and are not just taken to for want of rings.
    pub has_switch: bool,
    /// Of one link between GPUs, or from one to the switch.
    pub link: Bandwidth,
    /// For each NIC of a node, the GPU next to it. They ascend.
    pub nics: Vec<Rank>,
    pub nic: Bandwidth,
    /// The levels of the network whose switches sum, from the lowest up to one that joins all nodes; or none.
    pub reducers: Vec<Reducers>,
    /// The node of each rank, for a call whose ranks are not numbered node by node.
    pub node_of: Option<Arc<[u32]>>,
}

/// The switches of one level.
#[derive(Clone, Debug)]
pub struct Reducers {
    pub level: usize,
    /// For each node, a number that it shares with the others under its switch.
    pub groups: Vec<u32>,
}

/// How the GPUs of a node are linked.
#[derive(Clone, Debug)]
pub enum Wiring {
    Switch,
    /// Every pair.
    Full,
    /// Rings through all GPUs that share no link.
    Rings(Vec<Vec<Rank>>),
}

impl NcclMachine {
    pub(crate) fn ranks(&self) -> Rank {
        self.starts.as_ref().map_or(self.gpus * self.nodes, |starts| starts[self.nodes as usize])
    }

    /// In the smallest node.
    pub(crate) fn gpus_per_nic(&self) -> u32 {
        let sizes = self.starts.iter().flat_map(|starts| starts.windows(2)).map(|pair| pair[1] - pair[0]);
        sizes.min().unwrap_or(self.gpus).div_ceil(self.nics.len() as u32)
    }

    /// The GPUs of a node that each look after a share of the data: across nodes, those next to a NIC.
    pub(crate) fn heads(&self) -> Vec<Rank> {
        let mut heads: Vec<Rank> = if self.nodes == 1 { (0..self.gpus).collect() } else { self.nics.clone() };
        heads.dedup();
        heads.truncate(MAX_HEADS as usize);
        heads
    }

    /// How many rings fit through a node without sharing a link.
    pub(crate) fn disjoint_rings(&self) -> u32 {
        match &self.wiring {
            Wiring::Switch => 1,
            Wiring::Full => self.gpus.max(2) - 1,
            Wiring::Rings(rings) => rings.len() as u32,
        }
    }

    /// The order in which path number `path` visits a node's GPUs. Across nodes it starts at its NIC.
    pub(crate) fn path(&self, path: u32) -> Vec<Rank> {
        let mut order = match &self.wiring {
            Wiring::Switch => (0..self.gpus).collect(),
            Wiring::Full => zigzag(self.gpus, path),
            Wiring::Rings(rings) => rings[path as usize % rings.len()].clone(),
        };
        if self.nodes > 1 {
            let head = self.nics[path as usize % self.nics.len()];
            let start = order.iter().position(|&gpu| gpu == head).unwrap_or(0);
            order.rotate_left(start);
        }
        order
    }
}

/// Walecki's rings: GPU 0, then a zigzag across a circle of the others. Its turns, forwards and then backwards,
/// cover every link of a full mesh equally often.
fn zigzag(gpus: u32, ring: u32) -> Vec<Rank> {
    let circle = gpus - 1;
    let offset = |step: u32| if step % 2 == 1 { step.div_ceil(2) } else { circle - step / 2 };
    let mut order: Vec<_> = (0..circle).map(|step| 1 + (ring + offset(step)) % circle).collect();
    if ring.checked_div(circle).is_some_and(|turn| turn % 2 == 1) {
        order.reverse();
    }
    order.insert(0, 0);
    order
}

#[cfg(test)]
mod tests {
    use super::zigzag;

    #[test]
    fn zigzags_cover_a_full_mesh_evenly() {
        for gpus in 2..=9 {
            let mut uses = vec![vec![0; gpus]; gpus];
            for order in (0..2 * (gpus as u32 - 1)).map(|ring| zigzag(gpus as u32, ring)) {
                (0..gpus).for_each(|at| uses[order[at] as usize][order[(at + 1) % gpus] as usize] += 1);
            }
            assert!((0..gpus).all(|a| (0..gpus).all(|b| uses[a][b] == if a == b { 0 } else { 2 })), "{uses:?}");
        }
    }
}
