//! Logs, tables, manifests, profiles and node topologies.
#![no_main]

use collsim_base::{Collective, Source};
use collsim_measure::{Hints, WholeSystem, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let collective = Collective::AllReduce;
    // With options, a reader gets past what a file does not say.
    let hints = match bytes.len() % 3 {
        0 => Hints::default(),
        1 => Hints { collective: Some(collective), ranks: Some(8), nodes: Some(2), ..Hints::default() },
        _ => Hints { system: Some(WholeSystem { collective, ranks: 96, nodes: 6 }), ..Hints::default() },
    };
    let _ = Source::decode("fuzz", bytes).and_then(|source| read(&source, &hints));
});
