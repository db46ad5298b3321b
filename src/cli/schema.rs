use collsim_report::json;
use collsim_terms::Result;

use super::{Answer, console};

/// Print the JSON Schema of a kind of file, with which an editor completes and checks it
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  collsim schema system > system.schema.json

Then start the TOML file with the line `#:schema ./system.schema.json`.")]
pub struct Args {
    kind: Kind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    System,
    Study,
    Workload,
}

impl Args {
    pub fn run(self) -> Result<Answer> {
        let schema = match self.kind {
            Kind::System => collsim_system::System::schema(),
            Kind::Study => collsim_study::Study::schema(),
            Kind::Workload => collsim_training::Workload::schema(),
        };
        console::print(json(&schema)).map(|()| Answer::Done)
    }
}
