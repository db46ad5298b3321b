use collsim_base::{Result, unknown_name};
use collsim_report::{Format, json};

use super::Shown;
use crate::options::{options, required};
use crate::task::Task;

const KINDS: [&str; 4] = ["system", "study", "workload", "jobs"];

options! {
    /// Print the JSON Schema of a kind of file, with which an editor completes and checks it
    pub struct Schema {
        /// The kind of file
        #[arg(required = true, value_parser = KINDS)]
        pub kind: Option<String>,
    }
}

impl Schema {
    pub(super) fn run(&self, task: &Task) -> Result<Shown> {
        let schema = match required(&self.kind, "kind")?.as_str() {
            "system" => collsim_machine::System::schema(),
            "study" => collsim_study::schema(),
            "workload" => collsim_workload::training::Workload::schema(),
            "jobs" => collsim_jobs::replay::file::schema(),
            other => return Err(unknown_name("kind of file", other, KINDS)),
        };
        task.notes((task.caller.format() == Some(Format::Csv)).then_some("`--format` has no effect: a schema is JSON"));
        Ok(Shown { file: json(&schema), value: schema.into(), is_flat_in_csv: false })
    }
}
