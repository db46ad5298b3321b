//! Profiles, Chakra, GOAL and SimAI's workloads, read and linked.
#![no_main]

use collsim_trace::{Input, Machine, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let machine = Machine { ranks: None, levels: vec![4, 2] };
    let recording = read([Input::new("fuzz.0.et", bytes, bytes.len() as u64)], &|| Ok(()));
    let _ = recording.as_ref().map(|recording| recording.timings(None));
    let _ = recording.and_then(|recording| recording.link(&machine, &|| Ok(())));
});
