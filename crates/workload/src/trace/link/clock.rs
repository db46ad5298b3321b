//! What a profile measured: its steps, on one clock for all ranks.

use collsim_base::{Time, median};

use crate::trace::Recording;
use crate::trace::link::Sessions;
use crate::trace::recording::Measured;

/// Through how many groups a clock is passed on.
const MOST_HOPS: usize = 4;

#[derive(Default)]
pub(super) struct Clock {
    /// When the time of each part begins to count.
    pub starts: Vec<Time>,
    pub steps: Option<u32>,
    pub measured: Option<Time>,
}

/// Gives each part's first node the time by which its recording began late. Hosts' clocks differ, so they are set by
/// the ends of the collectives that they share.
pub(super) fn align(recording: &mut Recording, sessions: &Sessions) -> Clock {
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
            let end = |part: usize, node: &u32| recording.parts[part].recorded.get(node).map_or(0.0, |it| it.end);
            for (part, own) in &session.members {
                shifts[*part].get_or_insert_with(|| {
                    shift + median(its.iter().zip(own).map(|(a, b)| end(known, a) - end(*part, b))).unwrap_or(0.0)
                });
            }
        }
    }
    let start = |(it, shift): (&&Measured, Option<f64>)| shift.map_or(measured[0].start, |shift| it.start + shift);
    let mut lates = Vec::from_iter(measured.iter().zip(shifts).map(start));
    let first = lates.iter().copied().fold(f64::INFINITY, f64::min);
    lates.iter_mut().for_each(|late| *late -= first);
    let starts = Vec::from_iter(lates.iter().zip(&measured).map(|(late, it)| Time::from_us(late + it.lag)));
    let lengths = measured.iter().map(|it| Time::from_us(it.length));
    let steps = measured.iter().map(|it| it.steps).min().filter(|&steps| steps > 0);
    let time = elapsed(steps, &starts, starts.iter().zip(lengths).map(|(&start, length)| start + length));
    recording.parts.iter_mut().zip(lates).for_each(|(part, late)| part.nodes[0].amount = Time::from_us(late).ps());
    Clock { starts, steps, measured: Some(time) }
}

/// The time of a job whose ranks have these `starts` and `ends`: the mean of its `steps` or, where it marks none, from
/// the first start to the last end.
pub fn elapsed(steps: Option<u32>, starts: &[Time], ends: impl Iterator<Item = Time>) -> Time {
    let Some(steps) = steps else {
        return ends.max().unwrap_or_default() - starts.iter().copied().min().unwrap_or_default();
    };
    let share = 1.0 / (f64::from(steps) * starts.len() as f64);
    ends.zip(starts).map(|(end, &start)| (end - start).scaled(share)).sum()
}
