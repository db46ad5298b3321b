//! The engine's resources: one for each link in use, and one for each job's share of it.

use collsim_engine::{ProgramBuilder, ResourceId};
use collsim_machine::{Fabric, Link};
use rustc_hash::FxHashMap;

use crate::plan::Throttle;

#[derive(Default)]
pub(crate) struct Resources {
    known: FxHashMap<Link, ResourceId>,
    /// By the number of a throttle.
    shares: FxHashMap<(u32, Link), ResourceId>,
    /// Each one's link, and the bytes of the connections that cross it whole.
    pub links: Vec<(Link, f64)>,
}

impl Resources {
    #[inline(always)]
    pub fn of(
        &mut self,
        link: Link,
        throttle: Option<Throttle>,
        fabric: &Fabric,
        builder: &mut ProgramBuilder,
    ) -> ResourceId {
        let new = || {
            self.links.push((link, 0.0));
            let rate = fabric.capacity(link);
            builder.resource(throttle.map_or(rate, |it| rate.scaled(it.share)))
        };
        match throttle {
            Some(throttle) => *self.shares.entry((throttle.number, link)).or_insert_with(new),
            None => *self.known.entry(link).or_insert_with(new),
        }
    }
}
