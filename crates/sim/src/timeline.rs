//! Everything that happened in a run, in the schedule's terms.

use std::sync::Arc;

use collsim_engine::{Activity, Span};
use collsim_units::{Bytes, Time};

use rustc_hash::FxHashSet;

use crate::Part;
use crate::lower::Lowered;
use crate::share::part_of;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Such as `rank 3`.
    pub actor: Arc<str>,
    /// One of its lanes or connections, such as `to rank 4`.
    pub track: Arc<str>,
    pub part: Part,
    pub phase: &'static str,
    pub start: Time,
    pub end: Time,
    /// On the wire.
    pub bytes: Option<Bytes>,
}

pub(crate) fn events(lowered: &Lowered, spans: &[Span]) -> Vec<Event> {
    let on_connection = |connection: u32| {
        let pipe = &lowered.pipes[connection as usize];
        let job = &lowered.jobs[pipe.job as usize];
        let channel = if pipe.to.channel > 0 { format!(", channel {}", pipe.to.channel) } else { String::new() };
        (job.name(pipe.from), format!("to {}{channel}", job.name(pipe.to.rank)))
    };
    let mut names = FxHashSet::<Arc<str>>::default();
    let mut shared = |name: String| {
        names.get(&*name).cloned().unwrap_or_else(|| {
            let name = Arc::from(name);
            names.insert(Arc::clone(&name));
            name
        })
    };
    let event = |span: &Span| {
        let ((actor, track), part, bytes) = match span.activity {
            Activity::Pause { lane, tag } => {
                let (job, actor) = lowered.lanes[lane as usize];
                let first = lowered.lanes.partition_point(|&other| other < (job, actor));
                let main = lowered.bill.items(tag).iter().max_by_key(|(_, time)| time);
                let track = format!("lane {}", lane as usize - first);
                (
                    (lowered.jobs[job as usize].name(actor), track),
                    main.map_or(Part::Launch, |&(cost, _)| part_of(cost)),
                    None,
                )
            }
            Activity::Latency(connection) => (on_connection(connection), Part::Latency, None),
            Activity::Transfer { connection, rate, bottleneck } => {
                let bytes = Bytes(((span.end - span.start).seconds() * rate.bytes_per_second() as f64).round() as u64);
                (
                    on_connection(connection),
                    if bottleneck.is_some() { Part::Contention } else { Part::Transfer },
                    Some(bytes),
                )
            }
        };
        Event {
            actor: shared(actor),
            track: shared(track),
            part,
            phase: lowered.phases[usize::from(span.phase)],
            start: span.start,
            end: span.end,
            bytes,
        }
    };
    spans.iter().map(event).collect()
}
