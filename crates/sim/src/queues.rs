//! What the packets of a run met, as users see it.

use std::cmp::Reverse;

use collsim_base::{Bytes, Counter, Micros, Time, WhenFull, counted, rounded};
use collsim_engine::{PacketLog, PortHistory, PortSample, ResourceId};
use indexmap::IndexSet;
use serde::Serialize;

/// So many ports are shown for their queues, and so many more for their pauses.
const MOST_QUEUED: usize = 4;
const MOST_PAUSED: usize = 2;

/// The columns that any row gains.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PacketTotals {
    /// With data, each counted once.
    pub packets: u64,
    pub resent_pct: f64,
    pub deepest_queue_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Queues {
    #[serde(skip)]
    pub totals: PacketTotals,
    #[serde(flatten)]
    pub signals: CongestionSignals,
    pub message_times: MessageTimes,
    /// The worst.
    pub ports: Vec<PortQueue>,
    #[serde(skip)]
    pub when_full: WhenFull,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CongestionSignals {
    pub marks: u64,
    pub trims: u64,
    pub drops: u64,
    pub pauses: u64,
}

/// From a message's start to the arrival of its last byte, to within 1%.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MessageTimes {
    pub messages: u64,
    pub median_us: Micros,
    pub p90_us: Micros,
    pub p99_us: Micros,
    pub longest_us: Micros,
    /// For each time, the share of the messages that took at least that long.
    #[serde(skip)]
    pub tail: Vec<(Time, f64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PortQueue {
    pub link: String,
    pub deepest_queue_bytes: u64,
    /// Over the whole run, of the deepest in each sample.
    pub mean_queue_bytes: u64,
    #[serde(flatten)]
    pub signals: CongestionSignals,
    pub paused_us: Micros,
    /// Each with its start.
    #[serde(skip)]
    pub samples: Vec<(Time, PortSample)>,
}

fn total<'a>(samples: impl IntoIterator<Item = &'a PortSample>) -> PortSample {
    samples.into_iter().fold(PortSample::default(), PortSample::and)
}

impl CongestionSignals {
    fn of(PortSample { marks, losses, pauses, .. }: PortSample, when_full: WhenFull) -> Self {
        let (trims, drops) = if when_full == WhenFull::Trim { (losses, 0) } else { (0, losses) };
        Self { marks, trims, drops, pauses }
    }
}

impl MessageTimes {
    fn of(log: &PacketLog) -> Self {
        let messages: u64 = log.message_times.values().sum();
        let shares = log.message_times.iter().scan(messages, |longer, (&time, &count)| {
            Some((time, std::mem::replace(longer, *longer - count) as f64 / messages as f64))
        });
        let tail = Vec::from_iter(shares);
        let beyond = |share: f64| tail.iter().rfind(|it| it.1 > share).map_or(Time::ZERO, |it| it.0).into();
        let (median_us, p90_us, p99_us) = (beyond(0.5), beyond(0.1), beyond(0.01));
        Self { messages, median_us, p90_us, p99_us, longest_us: log.longest_message.into(), tail }
    }
}

impl Queues {
    /// Of a run of this `time`.
    pub(crate) fn of(log: &PacketLog, time: Time, when_full: WhenFull, link: impl Fn(ResourceId) -> String) -> Self {
        let worst = |count: usize, badness: fn(&PortHistory) -> u128| {
            let mut ports = Vec::from_iter((0..log.ports.len()).filter(|&port| badness(&log.ports[port]) > 0));
            ports.sort_by_cached_key(|&port| Reverse(badness(&log.ports[port])));
            ports.into_iter().take(count)
        };
        let area = |port: &PortHistory| {
            port.samples.iter().map(|it| u128::from(it.depth) * u128::from(port.sample_time().ps())).sum()
        };
        let port = |port: usize| {
            let history @ PortHistory { resource, samples, paused, .. } = &log.ports[port];
            let ended = samples.iter().copied().chain([PortSample::default()]);
            PortQueue {
                link: link(*resource),
                deepest_queue_bytes: total(samples).depth,
                mean_queue_bytes: ((area(history) / u128::from(time.ps().max(1))) as u64).min(total(samples).depth),
                signals: CongestionSignals::of(total(samples), when_full),
                paused_us: (*paused).into(),
                samples: (0..).map(|number| history.sample_time() * number).zip(ended).collect(),
            }
        };
        let ports = IndexSet::<_>::from_iter(
            worst(MOST_QUEUED, area).chain(worst(MOST_PAUSED, |port| port.paused.ps().into())),
        );
        let resent_pct = 100.0 * log.resent as f64 / log.packets.max(1) as f64;
        Self {
            totals: PacketTotals { packets: log.packets, resent_pct, deepest_queue_bytes: log.deepest_queue.0 },
            signals: CongestionSignals::of(total(log.ports.iter().flat_map(|port| &port.samples)), when_full),
            message_times: MessageTimes::of(log),
            ports: ports.into_iter().map(port).collect(),
            when_full,
        }
    }

    /// The main findings, a sentence each.
    pub fn sentences(&self) -> Vec<String> {
        let (CongestionSignals { marks, trims, drops, pauses }, times) = (self.signals, &self.message_times);
        let full = match self.when_full {
            WhenFull::Trim => format!("trimmed {trims}"),
            WhenFull::Drop => format!("dropped {drops}"),
            WhenFull::Pause => format!("paused a link {pauses}", pauses = counted(pauses, "time")),
        };
        let [median, p99, longest] = [times.median_us, times.p99_us, times.longest_us].map(|time| rounded(time.0));
        let worst = self.ports.first().map_or("No queue formed.".into(), |port| {
            format!(
                "The worst queue is at the link {}, with up to {}.",
                port.link,
                Bytes(port.deepest_queue_bytes).in_words()
            )
        });
        vec![
            format!("{} packets were sent. Switches marked {marks} and {full}.", self.totals.packets),
            worst,
            format!(
                "Half of the messages took up to {median} us and 99% up to {p99} us; the longest took {longest} us."
            ),
        ]
    }

    /// What is counted at a port, by name, for the kinds that this run had.
    pub fn events(&self) -> impl Iterator<Item = (&'static str, PortCount)> {
        let CongestionSignals { marks, trims, drops, pauses } = self.signals;
        let kinds: [(_, _, PortCount); 4] = [
            (marks, "marks", |it| it.marks),
            (trims, "trims", |it| it.losses),
            (drops, "drops", |it| it.losses),
            (pauses, "pauses", |it| it.pauses),
        ];
        kinds.into_iter().filter(|kind| kind.0 > 0).map(|(_, name, count)| (name, count))
    }

    /// For a timeline: each of the worst ports' queue, and its running counts.
    pub fn counters(&self) -> Vec<Counter> {
        let of_port = |port: &PortQueue| {
            let depths =
                ("bytes in the queue", port.samples.iter().map(|(time, sample)| (*time, sample.depth)).collect());
            let curves = [depths].into_iter().chain(self.events().map(|(name, count)| (name, port.so_far(count))));
            Vec::from_iter(curves.map(|(name, values)| Counter { process: port.link.clone(), name, values }))
        };
        self.ports.iter().flat_map(of_port).collect()
    }
}

impl PortQueue {
    /// The running total of a `count`.
    pub fn so_far(&self, count: fn(&PortSample) -> u64) -> Vec<(Time, u64)> {
        let totals = self
            .samples
            .iter()
            .scan(0, |sum, (time, sample)| Some((*time, std::mem::replace(sum, *sum + count(sample)))));
        totals.collect()
    }
}

type PortCount = fn(&PortSample) -> u64;
