//! The history of a run: what each activity waited for, from which the critical path and the timeline follow.

use std::collections::VecDeque;
use std::ops::Range;

use collsim_base::{Bandwidth, Time};
use rustc_hash::FxHashMap;

use crate::{ConnectionId, LaneId, Phase, ResourceId, Tag};

/// The entry whose end set something off.
pub(crate) type Mark = u32;

/// The start of the run.
pub(crate) const ORIGIN: Mark = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    Pause {
        lane: LaneId,
        tag: Tag,
    },
    /// A message on its way, or the news of a freed slot on its way back.
    Latency(ConnectionId),
    /// Bytes leaving at `rate`, which a `bottleneck` may hold below the connection's rate when alone.
    Transfer {
        connection: ConnectionId,
        rate: Bandwidth,
        bottleneck: Option<ResourceId>,
    },
}

/// All the time that the critical path spends on one activity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    pub activity: Activity,
    pub phase: Phase,
    pub time: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub activity: Activity,
    pub phase: Phase,
    pub start: Time,
    pub end: Time,
}

#[derive(Clone, Copy)]
struct Entry {
    activity: Activity,
    phase: Phase,
    cause: Mark,
    end: u64,
}

pub(crate) struct Journal {
    entries: Vec<Entry>,
    /// For each flow under way, what it is doing and since which entry.
    flows: Vec<(Option<Activity>, Mark)>,
    /// When each message left that is under way as packets.
    in_the_air: FxHashMap<ConnectionId, VecDeque<Mark>>,
    /// Of each connection's latest message.
    phases: Vec<Phase>,
    /// Windows of time that stand for several periods each, and for how many. They nest or are disjoint.
    repeats: Vec<(Range<u64>, u64)>,
    prune_at: usize,
}

impl Journal {
    const SMALL: usize = 1 << 16;

    pub fn new(connections: usize, keep_all: bool) -> Self {
        Self {
            entries: vec![Entry { activity: Activity::Latency(0), phase: 0, cause: ORIGIN, end: 0 }],
            flows: vec![(None, ORIGIN); connections],
            in_the_air: FxHashMap::default(),
            phases: vec![0; connections],
            repeats: Vec::new(),
            prune_at: if keep_all { usize::MAX } else { Self::SMALL + 4 * connections },
        }
    }

    /// Records an activity that began when `cause` ended.
    #[inline]
    pub fn record(&mut self, activity: Activity, phase: Phase, cause: Mark, end: u64) -> Mark {
        if self.entries[cause as usize].end == end {
            return cause;
        }
        self.entries.push(Entry { activity, phase, cause, end });
        self.entries.len() as Mark - 1
    }

    pub fn message_of(&mut self, connection: ConnectionId, phase: Phase) {
        self.phases[connection as usize] = phase;
    }

    #[inline]
    pub fn latency(&mut self, on: ConnectionId, cause: Mark, end: u64) -> Mark {
        // The sender may have moved on to its next phase since the message left.
        let phase = match self.entries[cause as usize] {
            Entry { activity: Activity::Transfer { connection, .. }, phase, .. } if connection == on => phase,
            _ => self.phases[on as usize],
        };
        self.record(Activity::Latency(on), phase, cause, end)
    }

    #[inline]
    pub fn flow_begins(&mut self, connection: ConnectionId, cause: Mark) {
        self.flows[connection as usize] = (None, cause);
    }

    /// Records what the flow has been doing; from `now` it does `next`.
    #[inline]
    pub fn flow_changes(&mut self, connection: ConnectionId, now: u64, next: Option<Activity>) -> Mark {
        let (activity, cause) = self.flows[connection as usize];
        let mark =
            activity.map_or(cause, |activity| self.record(activity, self.phases[connection as usize], cause, now));
        self.flows[connection as usize] = (next, if next.is_some() { mark } else { ORIGIN });
        mark
    }

    /// For a flow whose rate is known only at its end.
    pub fn flow_has_been(&mut self, connection: ConnectionId, activity: Activity) {
        self.flows[connection as usize].0 = Some(activity);
    }

    pub fn takes_off(&mut self, connection: ConnectionId, left: Mark) {
        self.in_the_air.entry(connection).or_default().push_back(left);
    }

    /// The connection's oldest message has stood in queues, as if it had not moved `until` then.
    pub fn lands(&mut self, connection: ConnectionId, until: u64, bottleneck: Option<ResourceId>) -> Mark {
        let left = self.in_the_air.get_mut(&connection).and_then(VecDeque::pop_front).unwrap_or(ORIGIN);
        let (Entry { phase, end, .. }, rate) = (self.entries[left as usize], Bandwidth::from_bytes_per_second(0));
        self.record(Activity::Transfer { connection, rate, bottleneck }, phase, left, until.max(end))
    }

    pub fn repeat(&mut self, window: Range<u64>, times: u64) {
        self.repeats.push((window, times));
    }

    pub fn wants_pruning(&self) -> bool {
        self.entries.len() > self.prune_at
    }

    /// Forgets the entries that neither a flow nor any of `marks` goes back to.
    pub fn prune<'a>(&'a mut self, marks: impl Iterator<Item = &'a mut Mark>) {
        let of_flows = self.flows.iter_mut().map(|(_, mark)| mark);
        let marks: Vec<_> = marks.chain(of_flows).chain(self.in_the_air.values_mut().flatten()).collect();
        let mut needed = vec![false; self.entries.len()];
        marks.iter().for_each(|mark| needed[**mark as usize] = true);
        for (index, entry) in self.entries.iter().enumerate().rev() {
            needed[entry.cause as usize] |= needed[index];
        }
        let mut moved_to = vec![ORIGIN; needed.len()];
        let mut kept = 1;
        for index in (1..needed.len()).filter(|&index| needed[index]) {
            let entry = self.entries[index];
            self.entries[kept] = Entry { cause: moved_to[entry.cause as usize], ..entry };
            moved_to[index] = kept as Mark;
            kept += 1;
        }
        self.entries.truncate(kept);
        self.prune_at = Self::SMALL + 2 * kept + 2 * marks.len();
        marks.into_iter().for_each(|mark| *mark = moved_to[*mark as usize]);
    }

    /// The chain that ends at `last`. What it does in a repeated window counts once for each period.
    pub fn critical_path(&self, last: Mark) -> Vec<Stretch> {
        let edges =
            self.repeats.iter().flat_map(|(window, times)| [(window.start, true, *times), (window.end, false, *times)]);
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable();
        let mut totals = FxHashMap::<(Activity, Phase), Time>::default();
        let (mut mark, mut weight) = (last, 1u64);
        while mark != ORIGIN {
            let Entry { activity, phase, cause, mut end } = self.entries[mark as usize];
            let (start, total) = (self.entries[cause as usize].end, totals.entry((activity, phase)).or_default());
            while let Some((edge, opens, times)) = edges.pop_if(|(edge, ..)| *edge > start) {
                *total += Time::from_ps(end.saturating_sub(edge)) * weight;
                end = end.min(edge);
                weight = if opens { weight / times } else { weight.saturating_mul(times) };
            }
            *total += Time::from_ps(end - start) * weight;
            mark = cause;
        }
        let mut path: Vec<_> =
            totals.into_iter().map(|((activity, phase), time)| Stretch { activity, phase, time }).collect();
        path.sort_unstable_by_key(|stretch| (stretch.activity, stretch.phase));
        path
    }

    pub fn timeline(&self) -> Vec<Span> {
        let span = |entry: &Entry| Span {
            activity: entry.activity,
            phase: entry.phase,
            start: Time::from_ps(self.entries[entry.cause as usize].end),
            end: Time::from_ps(entry.end),
        };
        self.entries[1..].iter().map(span).collect()
    }
}
