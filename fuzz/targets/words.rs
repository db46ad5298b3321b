//! What is typed on a command line: quantities, layouts and settings.
#![no_main]

use std::sync::LazyLock;

use collsim::System;
use collsim_base::{Bandwidth, Sizes, Time};

static SYSTEM: LazyLock<System> = LazyLock::new(|| System::load("sip6").unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (text.parse::<Sizes>(), text.parse::<Bandwidth>(), text.parse::<Time>());
    let _ = (text.parse::<collsim_workload::training::Layout>(), SYSTEM.with(text));
});
