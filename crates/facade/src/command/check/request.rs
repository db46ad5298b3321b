//! The options of `check`.

use std::path::PathBuf;

use crate::options::{DataOptions, Effort, Overwrite, SystemOptions, options};

options! {
    /// Judge benchmark logs and profiles: is the machine healthy, and if not, which host and why?
    pub struct Check {
        #[command(flatten)]
        pub system: SystemOptions,
        #[command(flatten)]
        pub data: DataOptions,
        /// Take warnings for problems, so that they make the verdict unhealthy
        #[arg(long)]
        pub strict: bool,
        /// The percentage of the expected bandwidth that may be missing; by default 30, or more for noisy data
        #[arg(long, value_name = "PCT")]
        pub tolerance: Option<f64>,
        /// The percentage by which a host may be slower than the others; by default 8, or more for noisy data
        #[arg(long, value_name = "PCT")]
        pub host_tolerance: Option<f64>,
        /// The percentage by which one size may be slower than the sizes beside it; by default 20, or more for noisy data
        #[arg(long, value_name = "PCT")]
        pub dip_tolerance: Option<f64>,
        /// The folder for report.html, hosts.csv and findings.csv
        #[arg(long, value_name = "DIR")]
        pub out: Option<PathBuf>,
        #[command(flatten)]
        pub overwrite: Overwrite,
        #[command(flatten)]
        pub effort: Effort,
    }
}
