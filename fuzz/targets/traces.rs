//! Profiles, Chakra, GOAL and SimAI's workloads, read and linked.
#![no_main]

use collsim_workload::trace::{ReplayTarget, TraceInput, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Some inputs are scaled to other ranks.
    let machine = ReplayTarget { ranks: (bytes.len() % 2 == 1).then_some(12), levels: vec![4, 2] };
    let recording = read([TraceInput::new("fuzz.0.et", bytes, bytes.len() as u64)], &|| Ok(()));
    let _ = recording.as_ref().map(|recording| recording.timings(None));
    let _ = recording.and_then(|recording| recording.link(&machine, &|| Ok(())));
});
