//! How far the flows of each bundle have got. Work is counted in bytes times 10^12, so that rate times time is exact.
//!
//! A bundle's flows keep their distances whatever its rate. So only the leader, which has least left, has a planned end.

use std::collections::VecDeque;

use collsim_base::PS_PER_SECOND;

use crate::flows::bundles::BundleId;
use crate::ids::{ConnectionId, NONE};
use crate::prefetch::prefetch;

const UNPLANNED: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Pace {
    /// `NONE` while the bundle has no flow.
    pub leader: ConnectionId,
    /// Its route has a resource that it may have to share. If not, it has one connection and a constant rate.
    pub shares: bool,
    /// Zero for a leader that the solver has not yet seen.
    pub rate: u64,
    pub finish: u64,
    /// The leader's work that is left at `finish`: below zero by the rounding, or all of it before it has a rate.
    surplus: i128,
    /// An index into [`Paces::followers`], or `NONE` until the bundle has had two flows at once.
    followers: u32,
}

impl Pace {
    #[inline]
    fn work_left(&self, now: u64) -> i128 {
        (u128::from(self.rate) * u128::from(self.finish - now)) as i128 + self.surplus
    }

    /// Plans the leader's end at `rate`, rounding up.
    #[inline]
    pub fn set_rate(&mut self, rate: u64, now: u64) {
        let work = self.work_left(now) as u128;
        let duration = match u64::try_from(work) {
            Ok(work) => work.div_ceil(rate),
            Err(_) => work.div_ceil(rate.into()).try_into().unwrap_or(u64::MAX),
        };
        (self.rate, self.finish) = (rate, now.saturating_add(duration));
        self.surplus = work as i128 - (u128::from(rate) * u128::from(self.finish - now)) as i128;
    }

    #[inline(always)]
    fn lead(&mut self, leader: ConnectionId, work: i128, now: u64) {
        let rate = self.rate;
        (self.leader, self.rate, self.finish, self.surplus) = (leader, 0, UNPLANNED, work);
        match (self.shares, leader) {
            (true, _) => {}
            (false, NONE) => self.rate = rate,
            (false, _) => self.set_rate(rate, now),
        }
    }

    /// With its time counted from `now`.
    pub fn relative(self, now: u64) -> Self {
        Self { finish: if self.leader == NONE { 0 } else { self.finish - now }, ..self }
    }
}

/// Each flow has a mark: the work that the bundle will have done for one flow when this one ends.
#[derive(Default)]
struct Followers {
    leader_mark: i128,
    in_order: VecDeque<(i128, ConnectionId)>,
}

impl Followers {
    #[inline]
    fn insert(&mut self, follower: (i128, ConnectionId)) {
        match self.in_order.back() {
            Some(&last) if last > follower => {
                self.in_order.insert(self.in_order.partition_point(|&other| other < follower), follower);
            }
            _ => self.in_order.push_back(follower),
        }
    }
}

pub(super) struct Paces {
    pub of_bundle: Vec<Pace>,
    followers: Vec<Followers>,
}

impl Paces {
    /// From the rate of each bundle that shares nothing.
    pub fn new(constant_rates: impl Iterator<Item = Option<u64>>) -> Self {
        let idle = |constant: Option<u64>| {
            let (shares, rate) = (constant.is_none(), constant.unwrap_or(0));
            Pace { leader: NONE, shares, rate, finish: UNPLANNED, surplus: 0, followers: NONE }
        };
        Self { of_bundle: constant_rates.map(idle).collect(), followers: Vec::new() }
    }

    #[inline(always)]
    pub fn join(&mut self, bundle: BundleId, flow: ConnectionId, bytes: u64, now: u64) {
        let (pace, work) = (&mut self.of_bundle[bundle as usize], i128::from(bytes) * i128::from(PS_PER_SECOND));
        if pace.leader == NONE { pace.lead(flow, work, now) } else { self.join_others(bundle, flow, work, now) }
    }

    #[inline(never)]
    fn join_others(&mut self, bundle: BundleId, flow: ConnectionId, work: i128, now: u64) {
        let pace = &mut self.of_bundle[bundle as usize];
        if pace.followers == NONE {
            pace.followers = self.followers.len() as u32;
            self.followers.push(Followers::default());
        }
        let followers = &mut self.followers[pace.followers as usize];
        let leader = (followers.leader_mark, pace.leader);
        let joiner = (followers.leader_mark + work - pace.work_left(now), flow);
        followers.insert(joiner.max(leader));
        if joiner < leader {
            followers.leader_mark = joiner.0;
            pace.lead(flow, work, now);
        }
    }

    /// Takes a flow that has no work left off its bundle.
    #[inline]
    pub fn retire(&mut self, bundle: BundleId, now: u64) -> Option<ConnectionId> {
        let pace = &mut self.of_bundle[bundle as usize];
        if !pace.shares {
            // Its one flow ends as planned.
            let leader = pace.leader;
            return (leader != NONE && pace.finish == now).then(|| pace.lead(NONE, 0, now)).and(Some(leader));
        }
        let (leader, left) = (pace.leader, pace.work_left(now));
        if leader == NONE || left > 0 {
            return None;
        }
        let next = self.followers.get_mut(pace.followers as usize).and_then(|followers| {
            let (mark, next) = followers.in_order.pop_front()?;
            Some((next, left + mark - std::mem::replace(&mut followers.leader_mark, mark)))
        });
        let (next, work) = next.unwrap_or((NONE, 0));
        pace.lead(next, work, now);
        Some(leader)
    }

    /// Every follower, and the work by which it trails its leader.
    pub fn trailing(&self) -> impl Iterator<Item = (ConnectionId, i128)> {
        self.followers.iter().flat_map(|it| it.in_order.iter().map(|&(mark, flow)| (flow, mark - it.leader_mark)))
    }

    /// Fetches what the next start or end on each of `bundles` reads, given that their paces are in the cache.
    pub fn warm_up_followers(&self, bundles: &[BundleId]) {
        let all =
            || bundles.iter().filter_map(|&it| self.followers.get(self.of_bundle[it as usize].followers as usize));
        prefetch(all());
        for followers in all() {
            prefetch(followers.in_order.front().into_iter().chain(followers.in_order.back()));
        }
    }
}
