//! Giving the GPU's work its launches, and the kernels that communicate their calls.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::activity::{Around, DeviceOp, Effect, RankActivity, TimeSpan};
use super::calls::ProfiledCall;
use crate::trace::recording::NodeWork;

impl RankActivity {
    pub(super) fn connect(&mut self) {
        self.host.sort_by(|a, b| a.span.start.total_cmp(&b.span.start));
        self.find_launches();
        self.device
            .sort_by(|a, b| a.launch.start.total_cmp(&b.launch.start).then(a.span.start.total_cmp(&b.span.start)));
        for all in [&mut self.descriptions, &mut self.annotations] {
            all.sort_by(|a, b| a.thread.cmp(&b.thread).then(a.span.start.total_cmp(&b.span.start)));
        }
        let own = self.device.iter().flat_map(|op| &op.calls);
        let is_described = own.chain(self.descriptions.iter().map(|it| &it.call)).any(|call| call.name.is_some());
        self.find_calls();
        let of_kernels =
            self.device.iter().flat_map(|op| &op.calls).filter(|call| is_described && call.bytes.is_some());
        for call in of_kernels.chain(self.annotations.iter().map(|it| &it.call).filter(|_| !is_described)) {
            self.census.collective(call.name.as_deref().unwrap_or_default(), call.bytes.unwrap_or(0));
        }
    }

    fn find_launches(&mut self) {
        let calls = BTreeMap::from_iter(self.host.iter().filter_map(|call| Some((call.correlation?, call))));
        let (mut firsts, mut unlaunched) = (FxHashMap::<u32, f64>::default(), Vec::new());
        for op in &mut self.device {
            // Correlations count the host's calls, so a launch that the profiler missed came after the one before it.
            let among_calls = op.correlation.filter(|own| calls.range(own..).next().is_some());
            let Some(call) = among_calls.and_then(|own| calls.range(..=own).next_back()).map(|(_, call)| call) else {
                unlaunched.push(op);
                continue;
            };
            let (is_own, after) = (call.correlation == op.correlation, call.span.end.min(op.span.start));
            op.launch = if is_own { call.span } else { TimeSpan { start: after, end: after } };
            (op.thread, op.is_in_graph) = (call.thread, is_own && call.effect == Effect::LaunchesGraph);
            firsts.entry(op.stream).and_modify(|first| *first = first.min(op.span.start)).or_insert(op.span.start);
        }
        // What runs ahead of all that was launched had been queued before the recording began.
        let first = firsts.values().copied().reduce(f64::min);
        for op in unlaunched {
            if firsts.get(&op.stream).copied().or(first).is_some_and(|first| op.span.start < first) {
                op.launch = TimeSpan { start: f64::NEG_INFINITY, end: f64::NEG_INFINITY };
            }
        }
    }

    fn find_calls(&mut self) {
        // Of each thread: its last kernel that communicates, and the start of the event around that one's launch.
        let (mut latest, mut is_merged) = (FxHashMap::default(), vec![false; self.device.len()]);
        for at in 0..self.device.len() {
            let op = &self.device[at];
            if !op.communicates() || op.is_in_graph {
                continue;
            }
            let around = [&self.descriptions, &self.annotations].map(|all| enclosing(all, op));
            let own = op.calls.first().cloned().unwrap_or_default();
            let call = around.iter().flatten().fold(own, |call, it| call.or(&it.call));
            let event = around.iter().flatten().next().map(|it| it.span.start);
            let previous = latest.insert(op.thread, (at, event));
            let mut calls = match call.work() {
                Some(_) => vec![call],
                None => {
                    let since = previous.map_or(f64::NEG_INFINITY, |(it, _)| self.device[it].launch.start);
                    batch(&self.descriptions, op, since)
                }
            };
            // One call can launch several kernels. Those of the library are one, and any other only prepares for it.
            let earlier = previous.filter(|&(_, its)| event.is_some() && its == event).map(|(earlier, _)| earlier);
            if let Some(earlier) = earlier.filter(|&it| calls.is_empty() || self.device[it].calls == calls) {
                calls = std::mem::take(&mut self.device[earlier].calls);
                is_merged[earlier] = self.device[earlier].is_of_library;
                if is_merged[earlier] {
                    self.device[at].span.start = self.device[earlier].span.start;
                }
            }
            self.device[at].calls = calls;
        }
        let mut is_merged = is_merged.into_iter();
        self.device.retain(|_| is_merged.next() == Some(false));
    }
}

/// Those of `op`'s thread that began before its launch, latest first.
fn before<'a>(all: &'a [Around], op: &DeviceOp) -> impl Iterator<Item = &'a Around> {
    let earlier = &all[..all.partition_point(|it| (it.thread, it.span.start) <= (op.thread, op.launch.start))];
    earlier.iter().rev().take_while(|it| it.thread == op.thread)
}

fn enclosing<'a>(all: &'a [Around], op: &DeviceOp) -> Option<&'a Around> {
    before(all, op).next().filter(|it| it.span.end >= op.launch.start)
}

/// The calls that `op`'s thread has made `since` its last kernel. In `batch_isend_irecv`, and wherever else PyTorch
/// coalesces calls, one kernel is launched after them all. Like collectives among them run as one.
fn batch(descriptions: &[Around], op: &DeviceOp, since: f64) -> Vec<ProfiledCall> {
    let made = before(descriptions, op).take_while(|it| it.span.start > since).map(|it| &it.call);
    // A group of one rank launches nothing.
    let made = Vec::from_iter(made.filter(|call| call.work().is_some() && call.group_size != Some(1)));
    let mut calls = Vec::<ProfiledCall>::new();
    for call in made.into_iter().rev() {
        let is_like = |last: &&mut ProfiledCall| (&last.name, &last.group) == (&call.name, &call.group);
        match calls.last_mut().filter(is_like).filter(|_| matches!(call.work(), Some(NodeWork::Collective(_)))) {
            Some(last) => last.bytes = last.bytes.zip(call.bytes).map(|(sum, more)| sum.saturating_add(more)),
            None => calls.push(call.clone()),
        }
    }
    calls
}
