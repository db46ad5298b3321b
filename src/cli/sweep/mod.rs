use collsim_report::Format;
use collsim_terms::{Error, Result};

use super::Answer;

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _: Format) -> Result<Answer> {
        Err(Error::new("this command is not built yet"))
    }
}
