//! MSCCL XML, as far as an algorithm that can run.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = collsim_msccl::runnable(&collsim_terms::Source::new("fuzz", text));
});
