#![allow(clippy::unwrap_used)]

use collsim_base::{Bytes, Slice, Time};
use collsim_report::Trace;
use serde_json::{Value, json};

fn slice(start_ps: u64, end_ps: u64) -> Slice {
    Slice { thread: "send".into(), start: Time::from_ps(start_ps), end: Time::from_ps(end_ps), ..Slice::default() }
}

fn events(slices: &[Slice], phase: &str) -> Vec<Value> {
    let trace: Value = serde_json::from_str(&Trace { slices: slices.to_vec(), counters: Vec::new() }.json()).unwrap();
    trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == phase).cloned().collect()
}

#[test]
fn a_slice_is_in_microseconds_and_keeps_its_name() {
    let name = "<script>\"]]>&";
    let slice =
        Slice { name: name.into(), category: "c".into(), bytes: Some(Bytes(4096)), ..slice(500_000, 2_750_000) };
    let expected = json!({
        "ph": "X", "name": name, "cat": "c", "pid": 1, "tid": 2, "ts": 0.5, "dur": 2.25, "args": {"bytes": 4096}
    });
    assert_eq!(events(&[slice], "X"), [expected]);
}

#[test]
fn only_overlapping_slices_get_a_further_thread() {
    let slices = [slice(5_000, 15_000), slice(0, 10_000), slice(10_000, 20_000), slice(30_000, 40_000)];
    let placed: Vec<_> = events(&slices, "X").iter().map(|event| json!([event["tid"], event["ts"]])).collect();
    assert_eq!(json!(placed), json!([[2, 0.0], [2, 0.01], [2, 0.03], [3, 0.005]]));
    let names: Vec<_> = events(&slices, "M").iter().map(|event| event["args"]["name"].clone()).collect();
    assert_eq!(names, ["", "send", "send (2)"]);
}

#[test]
fn rounding_does_not_make_neighbours_overlap() {
    let events = events(&[slice(600, 2_200), slice(2_200, 3_000)], "X");
    assert_eq!([&events[0]["ts"], &events[0]["dur"], &events[1]["ts"]], [0.001, 0.001, 0.002]);
}

#[test]
fn an_empty_trace_is_valid() {
    assert!(events(&[], "M").is_empty());
}
