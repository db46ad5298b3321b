//! Files of a report, before they are written.

use std::path::PathBuf;

use collsim_base::Result;
use collsim_machine::System;
use collsim_report::{Content, Members, OutputKind, Plot, has_columns};

/// By their names in the output folder.
pub type Files<'a> = Vec<(PathBuf, Content<'a>)>;

pub const MEMBERS: &Members = &[
    (r"report\.html", OutputKind::PAGE),
    (
        r"validation\.csv",
        OutputKind::table(|path| has_columns(path, &["error_pct", "simulated_algorithm", "nccl_formula_us"])),
    ),
    (r"training\.csv", OutputKind::table(|path| has_columns(path, &["workload", "quantity", "parallel", "error_pct"]))),
    (r"runs\.csv", OutputKind::table(|path| has_columns(path, &["error_pct", "fits", "predicted_memory_mib"]))),
    (r"(measured-against-predicted|training|runs|curves-[^.]*)\.(svg|png)", OutputKind::PLOT),
];

/// The name of its plots, without the extension.
pub fn curves_of(system: &System) -> String {
    let name = system.name().chars().take(100).map(|c| if c.is_alphanumeric() { c } else { '-' });
    "curves-".chars().chain(name).collect()
}

pub fn add_plot(files: &mut Files, plot: &impl Plot, name: &str) -> Result<()> {
    files.push((format!("{name}.svg").into(), plot.svg()?.into()));
    files.push((format!("{name}.png").into(), plot.png()?.into()));
    Ok(())
}
