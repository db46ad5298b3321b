use collsim_base::Bandwidth;

use super::alarms::Alarms;
use super::bundles::{BundleId, Bundles};
use super::pace::{Pace, Paces};
use super::solver::Solver;
use crate::ids::NONE;
use crate::journal::{Activity, Journal, ORIGIN};
use crate::network::{Handle, Message, Network};
use crate::prefetch::prefetch;
use crate::queue::{Event, EventKind, EventQueue};
use crate::{ConnectionId, Program, Record, ResourceId};

/// The solver looks at about so many in the time that one flow takes.
const CROSSINGS_A_FLOW: u64 = 64;

/// A connection's handle is its bundle.
pub(crate) struct Flows {
    paces: Paces,
    solver: Solver,
    alarms: Alarms,
    /// Those whose first flow may be over.
    ending: Vec<BundleId>,
    /// Those that are being fetched into the cache.
    upcoming: (Vec<BundleId>, Vec<ResourceId>),
}

impl Flows {
    /// And the handle of each connection.
    pub fn new(program: &Program, record: Record) -> (Self, Vec<Handle>) {
        // A journal follows each flow's rate by itself.
        let bundles = Bundles::of(program, record == Record::Nothing && program.reuses_connections());
        let solver = Solver::new(program, &bundles.examples);
        let (paces, alarms) = (Paces::new(solver.constant_rates()), Alarms::new(program.capacities.len()));
        (Self { paces, solver, alarms, ending: Vec::new(), upcoming: Default::default() }, bundles.of_connection)
    }
}

impl Network for Flows {
    /// Each bundle's pace, and how far its other flows trail.
    type Snapshot = (Vec<Pace>, Vec<(ConnectionId, i128)>);

    #[inline]
    fn is_instant(&self, bundle: Handle) -> bool {
        let Pace { shares, rate, .. } = self.paces.of_bundle[bundle as usize];
        !shares && rate == Bandwidth::UNLIMITED.bytes_per_second()
    }

    #[inline(always)]
    fn send(&mut self, message: Message, queue: &mut EventQueue, journal: Option<&mut Journal>) {
        let Message { connection, handle: bundle, bytes } = message;
        let Pace { shares, rate, .. } = self.paces.of_bundle[bundle as usize];
        self.paces.join(bundle, connection, bytes, queue.now());
        if shares {
            self.solver.add(bundle);
        } else {
            queue.push(self.paces.of_bundle[bundle as usize].finish, EventKind::Leave, bundle, ORIGIN);
        }
        if let Some(journal) = journal {
            let rate = Bandwidth::from_bytes_per_second(rate);
            journal.flow_changes(
                connection,
                queue.now(),
                Some(Activity::Transfer { connection, rate, bottleneck: None }),
            );
        }
    }

    #[inline]
    fn wake(&mut self, event: Event, queue: &EventQueue) {
        if event.kind() == EventKind::Leave {
            self.ending.push(event.subject());
        } else if self.alarms.rings(event.subject(), queue.now()) {
            self.solver.for_bundles_on(event.subject(), |bundle| match self.paces.of_bundle[bundle as usize].finish {
                finish if finish == queue.now() => self.ending.push(bundle),
                finish => self.alarms.ring_by(event.subject(), finish),
            });
        }
    }

    #[inline]
    fn next_sent(&mut self, now: u64) -> Option<ConnectionId> {
        loop {
            let bundle = self.ending.pop()?;
            let Some(connection) = self.paces.retire(bundle, now) else { continue };
            let pace = &self.paces.of_bundle[bundle as usize];
            if pace.leader != NONE {
                self.ending.push(bundle);
            }
            if pace.shares {
                self.solver.remove(bundle);
            }
            return Some(connection);
        }
    }

    /// Gives every bundle its fair rate, and plans its next end anew if that changed.
    #[inline]
    fn settle(&mut self, queue: &mut EventQueue, mut journal: Option<&mut Journal>) {
        self.solver.settle();
        let now = queue.now();
        while let Some(bundle) = self.solver.next_affected() {
            let (pace, (rate, bottleneck)) = (&mut self.paces.of_bundle[bundle as usize], self.solver.rate(bundle));
            let rate = rate.max(1);
            if rate == pace.rate || pace.leader == NONE {
                continue;
            }
            pace.set_rate(rate, now);
            match bottleneck {
                Some(resource) if pace.finish < u64::MAX => self.alarms.ring_by(resource, pace.finish),
                _ => queue.push(pace.finish, EventKind::Leave, bundle, ORIGIN),
            }
            if let Some(journal) = &mut journal {
                let (connection, rate) = (pace.leader, Bandwidth::from_bytes_per_second(rate));
                journal.flow_changes(connection, now, Some(Activity::Transfer { connection, rate, bottleneck }));
            }
        }
        self.alarms.set(queue);
    }

    fn effort(&self) -> u64 {
        self.solver.work / CROSSINGS_A_FLOW
    }

    fn snapshot(&self, now: u64) -> Option<Self::Snapshot> {
        Some((self.paces.of_bundle.iter().map(|pace| pace.relative(now)).collect(), self.paces.trailing().collect()))
    }

    fn is_as(&self, (paces, trailing): &Self::Snapshot, now: u64) -> bool {
        paces.iter().zip(&self.paces.of_bundle).all(|(then, pace)| *then == pace.relative(now))
            && trailing.iter().copied().eq(self.paces.trailing())
    }

    fn warm_up_ends(&mut self, events: &[Event], horizon: u64, ending: &mut Vec<ConnectionId>) {
        let (bundles, resources) = &mut self.upcoming;
        for event in events {
            if event.kind() == EventKind::Leave { &mut *bundles } else { &mut *resources }.push(event.subject());
        }
        self.alarms.warm_up(resources);
        self.solver.warm_up_resources(resources);
        resources.drain(..).for_each(|resource| self.solver.for_bundles_on(resource, |bundle| bundles.push(bundle)));
        let paces = || bundles.iter().map(|&bundle| &self.paces.of_bundle[bundle as usize]);
        prefetch(paces());
        ending.extend(paces().filter(|pace| pace.finish <= horizon).map(|pace| pace.leader));
    }

    fn warm_up_starts(&mut self, handles: impl Iterator<Item = Handle>) {
        let bundles = &mut self.upcoming.0;
        bundles.extend(handles);
        prefetch(bundles.iter().map(|&bundle| &self.paces.of_bundle[bundle as usize]));
        self.paces.warm_up_followers(bundles);
        self.solver.warm_up_routes(bundles);
    }
}
