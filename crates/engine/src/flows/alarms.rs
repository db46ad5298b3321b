//! One wake-up for all the flows that a resource holds back.
//!
//! Each start or end of a flow on a saturated resource moves the ends of all the others. An event for each would
//! flood the queue with stale ones, so only the earliest end gets one, and the next is found when it fires.

use crate::ids::ResourceId;
use crate::journal::ORIGIN;
use crate::prefetch::prefetch;
use crate::queue::{EventKind, EventQueue};

const UNSET: u64 = u64::MAX;

#[derive(Clone, Copy)]
struct Alarm {
    /// When it should ring, and when its event in the queue does.
    wanted: u64,
    queued: u64,
}

pub(super) struct Alarms {
    of_resource: Vec<Alarm>,
    /// Those that should ring before their event.
    early: Vec<ResourceId>,
}

impl Alarms {
    pub fn new(resources: usize) -> Self {
        Self { of_resource: vec![Alarm { wanted: UNSET, queued: UNSET }; resources], early: Vec::new() }
    }

    pub fn warm_up(&self, resources: &[ResourceId]) {
        prefetch(resources.iter().map(|&resource| &self.of_resource[resource as usize]));
    }

    #[inline]
    pub fn ring_by(&mut self, resource: ResourceId, time: u64) {
        let alarm = &mut self.of_resource[resource as usize];
        if time < alarm.wanted {
            if alarm.wanted == alarm.queued {
                self.early.push(resource);
            }
            alarm.wanted = time;
        }
    }

    /// Once an instant, after all flows have their rates.
    #[inline]
    pub fn set(&mut self, queue: &mut EventQueue) {
        while let Some(resource) = self.early.pop() {
            let alarm = &mut self.of_resource[resource as usize];
            alarm.queued = alarm.wanted;
            queue.push(alarm.wanted, EventKind::Alarm, resource, ORIGIN);
        }
    }

    /// Whether an event of `resource` is its alarm, which is then unset, and not a stale one.
    #[inline]
    pub fn rings(&mut self, resource: ResourceId, now: u64) -> bool {
        let alarm = &mut self.of_resource[resource as usize];
        (alarm.queued == now).then(|| *alarm = Alarm { wanted: UNSET, queued: UNSET }).is_some()
    }
}
