//! What a profile measured: its steps, on one clock for all ranks.

use std::collections::BTreeMap;

use collsim_terms::{Dtype, Rank};
use collsim_units::{Time, median};

use super::events::Header;
use super::{DeviceOp, Span};
use crate::Recording;
use crate::link::Sessions;
use crate::recording::{Node, Work};

/// Through how many groups a clock is passed on.
const MOST_HOPS: usize = 4;

/// Of one rank.
#[derive(Clone, Debug)]
pub(crate) struct Measured {
    /// From its first step's start until its host and GPU were both done.
    pub span: Span,
    steps: u32,
    /// NCCL's, by node.
    pub(super) kernels: BTreeMap<u32, (Span, Option<Dtype>)>,
    pub(super) gpu: Option<String>,
    /// Those that its host has.
    pub(super) gpus: Option<u32>,
}

impl Measured {
    pub(super) fn new(header: &Header, start: f64, steps: u32) -> Self {
        let gpus = header.devices.as_array().map(|devices| devices.len() as u32).filter(|&count| count > 0);
        let gpu = header.devices[0]["name"].as_str().map(String::from);
        Self { span: Span { start, end: start }, steps, kernels: BTreeMap::new(), gpu, gpus }
    }

    pub(super) fn add(&mut self, node: u32, op: &DeviceOp) {
        self.span.end = self.span.end.max(op.span.end);
        self.kernels.extend(op.is_nccl.then(|| (node, (op.span, op.call.as_ref().and_then(|call| call.dtype)))));
    }
}

#[derive(Default)]
pub(crate) struct Clock {
    /// Of each part.
    pub starts: Vec<Time>,
    pub steps: Option<u32>,
    pub measured: Option<Time>,
}

/// Gives each part's first node the time by which its recording began late. Hosts' clocks differ, so they are set by the
/// ends of the collectives that they share.
pub(crate) fn align(recording: &mut Recording, sessions: &Sessions) -> Clock {
    let Some(measured) = recording.parts.iter().map(|part| part.measured.as_ref()).collect::<Option<Vec<_>>>() else {
        return Clock::default();
    };
    // What to add to each part's clock. One that shares no collective with the first starts with it.
    let mut shifts = vec![None; measured.len()];
    shifts[0] = Some(0.0);
    for _ in 0..MOST_HOPS {
        for session in &sessions.all {
            let Some((known, its, shift)) =
                session.members.iter().find_map(|(part, nodes)| Some((*part, nodes, shifts[*part]?)))
            else {
                continue;
            };
            let end = |part: usize, node: &u32| measured[part].kernels.get(node).map_or(0.0, |(span, _)| span.end);
            for (part, own) in &session.members {
                shifts[*part].get_or_insert_with(|| {
                    shift + median(its.iter().zip(own).map(|(a, b)| end(known, a) - end(*part, b))).unwrap_or(0.0)
                });
            }
        }
    }
    let starts = Vec::from_iter(
        measured
            .iter()
            .zip(shifts)
            .map(|(it, shift)| shift.map_or(measured[0].span.start, |shift| it.span.start + shift)),
    );
    let first = starts.iter().copied().fold(f64::INFINITY, f64::min);
    let lengths = measured.iter().map(|it| it.span.end - it.span.start);
    let steps = measured.iter().map(|it| it.steps).min().filter(|&steps| steps > 0);
    let time = match steps {
        Some(steps) => lengths.sum::<f64>() / measured.len() as f64 / f64::from(steps),
        None => lengths.zip(&starts).map(|(length, start)| start - first + length).fold(0.0, f64::max),
    };
    let starts = Vec::from_iter(starts.into_iter().map(|start| Time::from_us(start - first)));
    recording.parts.iter_mut().zip(&starts).for_each(|(part, start)| part.nodes[0].amount = start.ps());
    replay_lone_messages_as_recorded(recording);
    Clock { starts, steps, measured: Some(Time::from_us(time)) }
}

/// Messages cannot be replayed while ranks have no profile, since a stand-in would name the wrong peers.
fn replay_lone_messages_as_recorded(recording: &mut Recording) {
    let (is_whole, mut has_any) = (recording.ranks == Some(recording.parts.len() as Rank), false);
    for part in recording.parts.iter_mut().filter(|_| !is_whole) {
        for (&index, (span, _)) in part.measured.iter().flat_map(|measured| &measured.kernels) {
            let node = &mut part.nodes[index as usize];
            if matches!(node.work, Work::Send | Work::Receive) {
                (*node, has_any) =
                    (Node::compute(node.id, node.queue, node.label, Time::from_us(span.end - span.start)), true);
            }
        }
    }
    if has_any {
        recording.note("some ranks have no profile, so sends and receives take the time that was recorded");
    }
}
