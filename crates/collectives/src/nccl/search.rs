//! NCCL's start-up search: how many paths fit through a node, and at what speed (after its graph/search.cc).

use crate::nccl::{NcclMachine, Settings};

/// `paths` paths, each reserving `intra` GB/s between GPUs and `inter` on its NIC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChannelGraph {
    pub paths: u32,
    pub intra: f64,
    pub inter: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChannelGraphs {
    pub ring: ChannelGraph,
    pub tree: ChannelGraph,
    /// Its paths are the heads. `None` where the switch cannot reduce.
    pub nvls: Option<ChannelGraph>,
    /// Those that run, after the limits of the environment.
    pub channels: u32,
}

struct Room<'a> {
    machine: &'a NcclMachine,
    /// What the search counts on for one GPU link.
    link: f64,
    speeds: &'a [f64],
    most_paths: u32,
}

impl ChannelGraphs {
    pub(crate) fn search(settings: &Settings, machine: &NcclMachine) -> Self {
        let search = &settings.search;
        let speeds = if machine.nodes > 1 { &search.network_speeds } else { &search.node_speeds };
        let [most_paths, most] = [settings.rules.most_paths, settings.rules.most_channels].map(|it| it.get().into());
        let room = Room { machine, link: machine.link.gb_s() * search.link_share, speeds, most_paths };

        let mut ring = room.best_ring();
        let many = search.keeps_many_paths && ring.intra < 50.0 && ring.paths > 4;
        if ring.intra >= 25.0 && !many {
            let paths = most_paths.min(2 * ring.paths);
            let speed = ring.intra / f64::from(paths.div_ceil(ring.paths));
            ring = ChannelGraph { paths, intra: speed, inter: speed };
        }
        let mut channels = 2 * ring.paths;
        if search.doubles_fast_channels && machine.nodes > 1 && ring.intra > 45.0 && channels < 16 {
            channels *= 2;
        }
        if let Some(given) = settings.channels.map(|count| u32::from(count.get())) {
            let speed = ring.intra * f64::from(ring.paths) / f64::from(given.div_ceil(2));
            (channels, ring) = (given, ChannelGraph { paths: given.div_ceil(2), intra: speed, inter: speed });
        }
        if let Some(speed) = settings.channel_speed {
            (ring.intra, ring.inter) = (speed.gb_s(), speed.gb_s());
        }

        let channels = settings.env.channels(channels).min(most);
        let switch_reduces = search.nvls_channels > 0
            && settings.env.nvls_enable != Some(0)
            && settings.nvlink
            && machine.has_switch
            && machine.gpus >= settings.rules.nvls_least_gpus.into();
        Self { ring, tree: room.tree_like(ring), nvls: switch_reduces.then(|| room.nvls()), channels }
    }
}

/// How many times `speed` fits into `capacity`, forgiving rounding.
fn times_in(capacity: f64, speed: f64) -> u32 {
    (capacity / speed + 1e-9) as u32
}

impl Room<'_> {
    fn paths_inside(&self, speed: f64) -> u32 {
        let NcclMachine { gpus, nodes, .. } = *self.machine;
        let rings = self.machine.disjoint_rings();
        match (gpus, nodes) {
            (1, _) => self.most_paths,
            (_, 1) => rings.saturating_mul(times_in(self.link, speed)),
            // A path that leaves by a NIC spares one link.
            _ if speed > self.link => 0,
            _ => times_in(self.link * f64::from(rings) * f64::from(gpus) / f64::from(gpus - 1), speed),
        }
    }

    fn paths_outside(&self, speed: f64) -> u32 {
        let NcclMachine { nodes, ref nics, nic, .. } = *self.machine;
        if nodes == 1 { self.most_paths } else { times_in(nic.gb_s(), speed).saturating_mul(nics.len() as u32) }
    }

    /// The most bandwidth, from speeds down to half of the first that fits.
    fn best_ring(&self) -> ChannelGraph {
        let graph = |&speed: &f64| ChannelGraph {
            paths: self.paths_inside(speed).min(self.paths_outside(speed)).min(self.most_paths),
            intra: speed,
            inter: speed,
        };
        let mut fitting = self.speeds.iter().map(graph).filter(|graph| graph.paths > 0);
        let Some(first) = fitting.next() else {
            let speed = if self.machine.nodes > 1 { self.link.min(self.machine.nic.gb_s()) } else { self.link };
            return ChannelGraph { paths: 1, intra: speed, inter: speed };
        };
        let total = |graph: ChannelGraph| f64::from(graph.paths) * graph.intra;
        let candidates = fitting.filter(|graph| graph.intra > 0.49 * first.intra);
        candidates.fold(first, |best, graph| if total(graph) > total(best) { graph } else { best })
    }

    /// The ring's paths, made faster inside the node while there is room.
    fn tree_like(&self, ring: ChannelGraph) -> ChannelGraph {
        let mut tree = ring;
        for &speed in self.speeds.iter().rev().filter(|&&speed| self.machine.nodes > 1 && speed > ring.intra) {
            if tree.intra < 2.0 * tree.inter && self.paths_inside(speed) >= tree.paths {
                tree.intra = speed;
            }
        }
        tree
    }

    fn nvls(&self) -> ChannelGraph {
        let (NcclMachine { nodes, nic, .. }, heads) = (self.machine, self.machine.heads().len() as u32);
        let fastest = |room: f64| self.speeds.iter().copied().find(|&speed| speed <= room).unwrap_or(room);
        let inter = fastest(if *nodes == 1 { f64::INFINITY } else { nic.gb_s() });
        ChannelGraph { paths: heads, intra: fastest(self.link / f64::from(heads + 1)), inter }
    }
}
