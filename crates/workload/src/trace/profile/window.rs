//! The stretch of a profile that is replayed.
//!
//! `ProfilerStep#N` marks the host's steps. A GPU that lags its host is still at earlier ones when the first mark
//! begins, so the time of the marked steps counts from the end of that backlog.

use std::ops::Range;

use super::activity::{DeviceOp, RankActivity, TimeSpan};
use super::events::ProfileHeader;
use super::waits::PROMPT;
use crate::trace::recording::Measured;

pub(super) struct Window {
    /// Of the host.
    pub span: TimeSpan,
    /// How many are marked, and the number of the first.
    pub steps: u32,
    pub first_step: Option<u64>,
    /// The work that was launched in it. That before it is the backlog.
    pub ops: Range<usize>,
    /// When the GPU was done with the backlog, and when both it and the host were done with all.
    pub measured: TimeSpan,
}

impl Window {
    pub fn of(RankActivity { device: all, steps, .. }: &RankActivity) -> Self {
        let launched_in = |span: &TimeSpan| {
            all.partition_point(|op| op.launch.start < span.start)
                ..all.partition_point(|op| op.launch.start <= span.end)
        };
        // Leaving the profiler just after `step()` leaves a mark with nothing in it.
        let steps = Vec::from_iter(steps.iter().filter(|(_, span)| !launched_in(span).is_empty()));
        let cover = |a: TimeSpan, b: TimeSpan| TimeSpan { start: a.start.min(b.start), end: a.end.max(b.end) };
        let launches = all.iter().map(|op| op.launch).filter(|launch| launch.start.is_finite());
        let span =
            steps.iter().map(|(_, span)| *span).reduce(cover).or_else(|| launches.reduce(cover)).unwrap_or_default();
        let ops = launched_in(&span);
        let (backlog, own) = (&all[..ops.start], &all[ops.clone()]);
        let end = own.iter().map(|op| op.span.end).fold(span.end, f64::max);
        // A kernel that began before the recording is not in the file, and shows only in how late the first one starts.
        let first = own.iter().min_by(|a, b| a.span.start.total_cmp(&b.span.start));
        let delay = first.map(|op| op.span.start - op.launch.end).filter(|&delay| delay > PROMPT).unwrap_or(0.0);
        let start = end_of(backlog, own).max(span.start + delay.min(end - span.end));
        let first_step = steps.iter().filter_map(|(number, _)| *number).min();
        Self { span, steps: steps.len() as u32, first_step, ops, measured: TimeSpan { start, end } }
    }

    /// By how much the GPU lags the host, at the start and at the end alike.
    pub fn lasting_lag(&self) -> f64 {
        (self.measured.start - self.span.start).min(self.measured.end - self.span.end)
    }
}

/// That of the `backlog`, without what goes on beside the stream on which the `own` work ends.
fn end_of(backlog: &[DeviceOp], own: &[DeviceOp]) -> f64 {
    let stream = own.iter().max_by(|a, b| a.span.end.total_cmp(&b.span.end)).map(|op| op.stream);
    let begins = own.iter().find(|op| Some(op.stream) == stream).map_or(f64::NEG_INFINITY, |op| op.span.start);
    backlog.iter().map(|op| op.span.end).filter(|&end| end <= begins + PROMPT).fold(f64::NEG_INFINITY, f64::max)
}

impl Measured {
    pub(super) fn new(header: &ProfileHeader, &Window { span, steps, first_step, measured, .. }: &Window) -> Self {
        Self {
            start: span.start,
            lag: measured.start - span.start,
            length: measured.end - measured.start,
            steps,
            first_step,
            host: header.host.as_str().map(String::from),
            gpu: header.devices[0]["name"].as_str().map(String::from),
            gpus: header.devices.as_array().map_or(0, Vec::len) as u32,
        }
    }
}
