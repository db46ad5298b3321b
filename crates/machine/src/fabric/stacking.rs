//! Checking a level, and putting it around those inside it.

use std::sync::Arc;

use collsim_base::{MAX_RANKS, counted};
use collsim_collectives::schedule::LevelAlgorithm;

use crate::fabric::level::MAX_BRIDGES;
use crate::fabric::tier::{Ports, Tier};
use crate::fabric::{Invalid, Level, Routing, Topology, topology};

const MAX_DIMENSIONS: usize = 24;
/// As in NCCL.
const MAX_PATHS: u32 = 128;

impl Tier {
    pub(crate) fn new(level: &Level, inner: &[Tier]) -> Result<Self, Invalid> {
        if inner.iter().any(|tier| tier.level.name == level.name) {
            let message = format!("two levels are called `{}`", level.name);
            return Err(Invalid::new("name", message, "give each level its own name"));
        }
        let member_ranks = inner.last().map_or(1, Tier::group_ranks);
        let members = level.shape.iter().fold(1u32, |all, &side| all.saturating_mul(side));
        if members == 0 || !(1..=MAX_DIMENSIONS).contains(&level.shape.len()) {
            let message = format!("a shape is 1 to {MAX_DIMENSIONS} numbers, each at least 1");
            return Err(Invalid::new("shape", message, "write it like shape = [4, 4]"));
        }
        if members.saturating_mul(member_ranks) > MAX_RANKS {
            let message = format!("the system has more than the limit of {MAX_RANKS} ranks");
            return Err(Invalid::new("shape", message, "reduce the shape or the node count"));
        }
        check_keys(level, inner.is_empty())?;
        let dimensions = if level.topology.is_grid() { level.shape.clone() } else { vec![members] };
        let (ports, geometry) = (Ports::new(level, inner)?, topology::of(level, members)?);
        Ok(Self { level: level.clone(), members, member_ranks, dimensions, ports, geometry, adjacency: Arc::default() })
    }
}

/// Refuses values that are out of range, and keys that would have no effect.
fn check_keys(level: &Level, is_innermost: bool) -> Result<(), Invalid> {
    check_topology(level)?;
    if !(level.efficiency > 0.0 && level.efficiency <= 1.0) {
        let message = format!("efficiency {} is not above 0 and at most 1", level.efficiency);
        return Err(Invalid::new("efficiency", message, "write 0.9 for 90%"));
    }
    if level.flit.map_or(!level.flit_time.is_zero(), |flit| flit.is_zero()) {
        return Err(Invalid::new("flit_time", "`flit_time` needs a flit size above 0", r#"add flit = "256 B""#));
    }
    if !level.twist.is_empty() && level.algorithm.is_some_and(|it| it != LevelAlgorithm::Ring) {
        return Err(Invalid::new(
            "algorithm",
            "on a twisted torus, `hierarchical` can only run rings",
            "remove `algorithm`",
        ));
    }
    if level.reduces && is_innermost {
        let hint = "put it on the network; whether a node's own switch sums (NVLS) follows from nccl.gpu";
        return Err(Invalid::new("reduces", "`reduces` is for a level between nodes", hint));
    }
    if level.bridges.len() > MAX_BRIDGES {
        let message = format!("a level has at most {MAX_BRIDGES} kinds of bridge");
        return Err(Invalid::new("bridges", message, "describe it as a graph"));
    }
    if level.paths.is_some_and(|paths| paths.get() > MAX_PATHS) {
        let message = format!("a connection has at most {MAX_PATHS} queue pairs");
        return Err(Invalid::new("paths", message, r#"for all paths at once, write routing = "spray""#));
    }
    for (key, cost) in
        [("port_cost", level.port_cost), ("link_cost", level.link_cost), ("bandwidth_cost", level.bandwidth_cost)]
    {
        if cost.is_some_and(|cost| !(0.0..1e15).contains(&cost)) {
            let message = format!("`{key}` is a number from 0 to 10^15");
            return Err(Invalid::new(key, message, "write it without a currency"));
        }
    }
    for (key, listed) in [("bandwidth", level.bandwidth.listed().len()), ("latency", level.latency.listed().len())] {
        if listed > 0 && listed != level.shape.len() {
            let message =
                format!("`{key}` lists {listed} for the shape {:?}", level.shape, listed = counted(listed, "value"));
            return Err(Invalid::new(key, message, format!("list {}, or give one for all", level.shape.len())));
        }
    }
    Ok(())
}

fn check_topology(level: &Level) -> Result<(), Invalid> {
    use Topology::{Dragonfly, Graph, Mesh, Switch, Torus};
    let uses: [(&str, &str, bool, &[Topology]); 13] = [
        ("reduces", "", level.reduces, &[Switch]),
        ("bridges", "", !level.bridges.is_empty(), &[Switch]),
        ("shared_bandwidth", "", level.shared_bandwidth.is_some(), &[Switch]),
        ("links", "", !level.links.is_empty(), &[Graph]),
        ("switches", "", level.switches > 0, &[Graph]),
        ("twist", "", !level.twist.is_empty(), &[Torus]),
        ("global_links", "", level.global_links.is_some(), &[Dragonfly]),
        ("routing", r#" = "valiant""#, level.routing == Some(Routing::Valiant), &[Dragonfly]),
        ("bandwidth", " = […]", !level.bandwidth.listed().is_empty(), &[Torus, Mesh, Dragonfly]),
        ("latency", " = […]", !level.latency.listed().is_empty(), &[Torus, Mesh, Dragonfly]),
        ("radix", "", level.radix.is_some(), &[Switch, Dragonfly, Graph]),
        ("port_cost", "", level.port_cost.is_some(), &[Switch, Dragonfly, Graph]),
        ("port_power", "", level.port_power.is_some(), &[Switch, Dragonfly, Graph]),
    ];
    let misplaced = uses.into_iter().find(|(.., is_used, fits)| *is_used && !fits.contains(&level.topology));
    let Some((key, value, _, fits)) = misplaced else { return Ok(()) };
    let (names, Level { name, topology, .. }) = (Vec::from_iter(fits.iter().map(|it| it.name())).join(" or "), level);
    let message = format!("`{key}{value}` is for a {names} level, and `{name}` is a {topology}");
    Err(Invalid::new(key, message, format!(r#"remove it, or write topology = "{}""#, fits[0])))
}
