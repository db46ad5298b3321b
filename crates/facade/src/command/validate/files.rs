//! Files of a report, before they are written.

use std::path::PathBuf;

use collsim_report::Plot;
use collsim_terms::Result;

/// By their names in the output folder.
pub type Files = Vec<(PathBuf, Vec<u8>)>;

pub fn add_plot(files: &mut Files, plot: &impl Plot, name: &str) -> Result<()> {
    files.extend([(format!("{name}.svg").into(), plot.svg()?.into()), (format!("{name}.png").into(), plot.png()?)]);
    Ok(())
}
