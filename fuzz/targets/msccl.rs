//! MSCCL XML, as far as an algorithm that can run.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = collsim_collectives::msccl::Loaded::read(&collsim_base::Source::new("fuzz", text))
        .and_then(|it| it.unless_wrong(0));
});
