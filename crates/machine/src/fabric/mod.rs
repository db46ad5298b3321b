//! The machine's wiring: levels, ports, faults, and routes computed on demand.

mod bisection;
mod bottlenecks;
mod by_dimension;
mod census;
mod cut;
mod cuts;
mod cycle;
mod fault;
mod fault_check;
mod faulty;
mod invalid;
mod level;
mod link;
mod max_flow;
mod ports;
mod random_faults;
mod routing;
mod search;
mod sides;
mod stacking;
mod tier;
mod topology;
mod wiring;

pub use by_dimension::ByDimension;
pub use census::Census;
pub use cut::{Bottlenecks, Cut};
pub use fault::{Fault, Population};
pub use invalid::Invalid;
pub use level::{Attach, Bridge, GraphLink, Level, Rails, Routing, Topology, squarest};
pub use link::{Link, Vertex};
pub use routing::{Multipath, PathEdge, RailChange, Route, Router, Steering};
pub use tier::Tier;
pub use wiring::{Fabric, PacketLevels};

const MAX_LEVELS: usize = 16;
const MAX_FAULTS: usize = 1000;

impl Fabric {
    pub fn new(levels: &[Level], faults: &[Fault]) -> Result<Self, Invalid> {
        if !(1..=MAX_LEVELS).contains(&levels.len()) {
            let message = format!("a system has 1 to {MAX_LEVELS} levels, not {}", levels.len());
            return Err(Invalid::new("level", message, "write one [[level]] for each, innermost first"));
        }
        if faults.len() > MAX_FAULTS {
            let message = format!("a system has at most {MAX_FAULTS} faults, not {}", faults.len());
            return Err(Invalid::new("fault", message, "to slow a whole level, lower its `efficiency`"));
        }
        let (tiers, no_faults, fault_plan, packets, bottlenecks_of_all) = Default::default();
        let mut fabric = Self { tiers, faults: no_faults, fault_plan, seed: 0, packets, bottlenecks_of_all };
        for (index, level) in levels.iter().enumerate() {
            let tier = Tier::new(level, &fabric.tiers).map_err(|invalid| invalid.within("level", index))?;
            fabric.tiers.push(tier);
        }
        (0..levels.len()).try_for_each(|level| fabric.check_radix(level).map_err(|it| it.within("level", level)))?;
        fabric.fault_plan = fault::FaultPlan::of(faults, &fabric)?.into();
        fabric.draw();
        Ok(fabric)
    }
}
