use std::cmp::Reverse;
use std::collections::BinaryHeap;

use collsim_base::Time;

/// Deals `items` into as few lanes as keep their spans of time from overlapping. Each lane is in order of time.
pub fn into_lanes<T>(mut items: Vec<T>, span: impl Fn(&T) -> (Time, Time)) -> Vec<Vec<T>> {
    items.sort_by_key(&span);
    let mut lanes: Vec<Vec<T>> = Vec::new();
    let mut busy = BinaryHeap::new();
    let mut free = BinaryHeap::new();
    for item in items {
        let (start, end) = span(&item);
        while let Some(&Reverse((_, lane))) = busy.peek().filter(|Reverse((until, _))| *until <= start) {
            busy.pop();
            free.push(Reverse(lane));
        }
        let Reverse(lane) = free.pop().unwrap_or(Reverse(lanes.len()));
        lanes.resize_with(lanes.len().max(lane + 1), Vec::new);
        lanes[lane].push(item);
        busy.push(Reverse((end, lane)));
    }
    lanes
}
