//! Where flows are too fast: they have no queues, which matters most on full links between switches.

use collsim_base::Time;
use collsim_machine::{Fabric, Link, Vertex};

/// A link counts as full if it is about as busy as any, and for at least this share of the run.
const AS_BUSY: f64 = 0.95;
const LEAST_SHARE: f64 = 0.25;

/// For how long the busiest link between switches is busy, unless another kind of link is the bottleneck.
#[derive(Clone, Copy, Default)]
pub(crate) struct Crowding(Option<Time>);

impl Crowding {
    /// `loads` gives the bytes on each link.
    pub fn of(fabric: &Fabric, loads: impl FnOnce() -> Vec<(Link, f64)>) -> Self {
        if !fabric.tiers().iter().any(|tier| tier.switches_below().is_some() || tier.switches() > 1) {
            return Self(None);
        }
        let (mut inner, mut any) = (0.0f64, 0.0f64);
        for (link, bytes) in loads() {
            let seconds = bytes / fabric.capacity(link).bytes_per_second() as f64;
            let is_inner =
                || link.from != link.to && fabric.ends(link).iter().all(|end| matches!(end, Vertex::Switch { .. }));
            (inner, any) = (if seconds > inner && is_inner() { seconds } else { inner }, any.max(seconds));
        }
        Self((inner > 0.0 && inner >= AS_BUSY * any).then(|| Time::from_us(1e6 * inner)))
    }

    /// In a run of this `time`.
    pub fn matters(self, time: Time) -> bool {
        self.0.is_some_and(|busy| busy >= time.scaled(LEAST_SHARE))
    }
}
