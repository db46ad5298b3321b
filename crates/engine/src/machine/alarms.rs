//! One wake-up for all the flows that a resource holds back.
//!
//! Each start or end of a flow on a saturated resource moves the ends of all the others. An event for each would
//! flood the queue with stale ones, so only the earliest end gets one, and the next is found when it fires.

use super::Machine;
use crate::bundles::BundleId;
use crate::journal::ORIGIN;
use crate::prefetch::prefetch;
use crate::program::ResourceId;
use crate::queue::Kind;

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
    ending: Vec<BundleId>,
}

impl Alarms {
    pub fn new(resources: usize) -> Self {
        Self {
            of_resource: vec![Alarm { wanted: UNSET, queued: UNSET }; resources],
            early: Vec::new(),
            ending: Vec::new(),
        }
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
}

impl Machine<'_> {
    /// Once an instant, after all flows have their rates.
    #[inline]
    pub(super) fn queue_alarms(&mut self) {
        while let Some(resource) = self.alarms.early.pop() {
            let alarm = &mut self.alarms.of_resource[resource as usize];
            alarm.queued = alarm.wanted;
            self.queue.push(alarm.wanted, Kind::Alarm, resource, ORIGIN);
        }
    }

    pub(super) fn ring(&mut self, resource: ResourceId) {
        let (alarm, now) = (&mut self.alarms.of_resource[resource as usize], self.queue.now());
        if alarm.queued != now {
            return;
        }
        *alarm = Alarm { wanted: UNSET, queued: UNSET };
        self.solver.for_bundles_on(resource, |bundle| match self.paces.of_bundle[bundle as usize].finish {
            finish if finish == now => self.alarms.ending.push(bundle),
            finish => self.alarms.ring_by(resource, finish),
        });
        while let Some(bundle) = self.alarms.ending.pop() {
            self.end_flows(bundle);
        }
    }
}
