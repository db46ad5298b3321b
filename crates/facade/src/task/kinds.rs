//! The kinds of output that several commands write.

use std::collections::BTreeMap;
use std::path::Path;

use collsim_base::{Rank, Source};
use collsim_machine::SystemFile;
use collsim_report::{Members, OutputKind, head};
use collsim_workload::trace::chakra::is_exported;

use crate::bundled;

pub const SYSTEM: OutputKind = OutputKind {
    name: "a system file",
    is_own: |path| Source::read(path).and_then(|it| SystemFile::parse("", &it, bundled::catalog()?)).is_ok(),
};

pub const CHAKRA: &Members = &[
    (r"trace\.\d+\.et", OutputKind { name: "a trace that collsim exported", is_own: is_trace }),
    (r"comm_group\.json", OutputKind { name: "a part of a trace that collsim exported", is_own: is_groups }),
];

/// The first node lists the rank's groups, and may be long.
fn is_trace(path: &Path) -> bool {
    is_exported(&head(path)) || std::fs::read(path).is_ok_and(|whole| is_exported(&whole))
}

/// Others write the like, so it counts only beside collsim's traces.
fn is_groups(path: &Path) -> bool {
    let is_groups = |it: Source| serde_json::from_str::<BTreeMap<u64, Vec<Rank>>>(&it.text).is_ok();
    is_trace(&path.with_file_name("trace.0.et")) && Source::read(path).is_ok_and(is_groups)
}
