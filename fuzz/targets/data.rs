//! Logs, tables, manifests, profiles and node topologies.
#![no_main]

use collsim_measure::{Hints, read};
use collsim_terms::Source;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Source::decode("fuzz", bytes).and_then(|source| read(&source, &Hints::default()));
});
