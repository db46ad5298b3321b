//! The options of `validate`.

use std::path::PathBuf;

#[cfg(feature = "clap")]
use collsim_base::{Error, Result};

use crate::options::{DataOptions, Effort, Overwrite, SystemOptions, WorkloadOptions, options};

options! {
    /// Compare a system's predictions with measurements; with no arguments, every bundled system with its own
    pub struct Validate {
        #[command(flatten)]
        pub system: SystemOptions,
        #[command(flatten)]
        pub data: DataOptions,
        #[command(flatten)]
        pub training: WorkloadOptions,
        /// Also write a CSV, plots and an HTML report to this folder
        #[arg(long, value_name = "DIR")]
        pub out: Option<PathBuf>,
        #[command(flatten)]
        pub overwrite: Overwrite,
        /// Exit with 1 if a system's mean absolute error is above this, or if it cannot run some row
        #[arg(long, value_name = "PERCENT", value_parser = percent)]
        pub max_error: Option<f64>,
        #[command(flatten)]
        pub effort: Effort,
    }
}

#[cfg(feature = "clap")]
fn percent(text: &str) -> Result<f64> {
    let value = text.trim().trim_end_matches('%').trim().parse::<f64>().ok().filter(|value| *value >= 0.0);
    value.ok_or_else(|| Error::new("write a percentage, such as 5"))
}
