//! The TOML files: systems, which must also read back as they are saved, studies and workloads.
#![no_main]

use collsim::{Study, System};
use collsim_base::Source;
use collsim_workload::training::Workload;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(system) = System::from_toml(text) {
        assert_eq!(System::from_toml(&system.to_toml().unwrap()).unwrap().ranks(), system.ranks());
    }
    let _ = Study::from_toml(text);
    let source = Source::new("fuzz", text);
    let _ = Workload::parse("fuzz", &source, |_| Ok(source.clone()));
    let _ = Workload::from_config("fuzz", &source, 8192, 8);
});
