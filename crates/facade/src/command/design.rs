use std::ops::ControlFlow;

use collsim_base::{Error, Result};
use collsim_report::{Content, Format};
use collsim_study::DesignChoice;
use serde::{Serialize, Serializer};

use super::report::Report;
use super::sweep::{Sweep, Swept};
use crate::options::options;
use crate::task::Task;

options! {
    /// Search for the fastest or cheapest machine for a mix of work, under limits on cost, power and wire
    pub struct Design {
        #[command(flatten)]
        pub sweep: Sweep,
    }
}

/// The best design and its rivals; or the jobs that were submitted; or, of one shard, nothing.
#[derive(Debug)]
pub struct Designed {
    choice: Option<DesignChoice>,
    summary: Swept,
}

impl Design {
    pub(super) fn run(&self, task: &Task) -> Result<Designed> {
        let study = self.sweep.read(task)?;
        if study.keys.goal.is_none() {
            return Err(Error::new("this study has no [goal]")
                .with_hint("add [goal] and [[mix]], or run it with `collsim sweep`"));
        }
        match self.sweep.gather(&study, task)? {
            ControlFlow::Continue(results) => {
                let choice = results.choose()?;
                let summary = self.sweep.publish(&study, results.review(&choice, self.sweep.out.is_some())?, task)?;
                Ok(Designed { choice: Some(choice), summary })
            }
            ControlFlow::Break(summary) => Ok(Designed { choice: None, summary }),
        }
    }
}

impl Serialize for Designed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.choice {
            Some(choice) => choice.serialize(serializer),
            None => self.summary.serialize(serializer),
        }
    }
}

impl Report for Designed {
    fn text(&self) -> Result<Content<'_>> {
        self.summary.text()
    }

    fn csv(&self) -> Result<Content<'_>> {
        self.choice.as_ref().map_or_else(|| self.summary.csv(), |choice| Ok(choice.table()?.render(Format::Csv).into()))
    }

    fn is_yes(&self) -> bool {
        self.choice.as_ref().is_none_or(|choice| choice.best.is_some())
    }

    fn plots(&self) -> Result<Vec<String>> {
        self.summary.plots()
    }
}
