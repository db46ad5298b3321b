//! A study: its axes, and how many points they cross at.

use collsim_base::{Collective, Error, Result, Source};
use collsim_machine::SystemFile;
use collsim_workload::training::Defaults;

use crate::axis::StudyAxis;
use crate::goal::Goal;
use crate::keys::File;
use crate::range::KeyRange;
use crate::wire::Budget;

/// Merging holds every row in memory, at about 4 kB each.
const MAX_POINTS: usize = 1_000_000;

pub struct Study {
    pub(crate) title: String,
    pub keys: File,
    /// The columns whose values compete; empty to let the report choose.
    pub(crate) compare: Vec<String>,
    pub(crate) source: Source,
    /// What of the source decides the results.
    pub(crate) definition: String,
    /// The other files that it names.
    pub(crate) inputs: Vec<Source>,
    pub(crate) systems: Vec<SystemFile>,
    /// The last changes fastest.
    pub(crate) axes: Vec<StudyAxis>,
    /// The collective of its first schedule file.
    pub(crate) only_form: Option<Collective>,
    pub(crate) wire: Option<Budget>,
    pub(crate) training: Defaults,
    /// Of a study with a goal, whose axes are only those of the system.
    pub(crate) brief: Option<Brief>,
}

/// What a design is asked.
pub struct Brief {
    pub goal: Goal,
    pub parts: Vec<MixPart>,
    pub ranges: Vec<KeyRange>,
}

pub struct MixPart {
    pub name: String,
    pub weight: f64,
    /// Its points are the ways to do this work, of which each design takes its best.
    pub study: Study,
}

impl Study {
    /// The one that runs it.
    pub fn command(&self) -> &'static str {
        if self.brief.is_some() { "design" } else { "sweep" }
    }

    pub fn points(&self) -> usize {
        self.axes.iter().map(|axis| axis.choices.len()).product()
    }

    /// So many consecutive points have the same system.
    pub(crate) fn points_per_system(&self) -> usize {
        self.axes.iter().filter(|axis| !axis.changes_system()).map(|axis| axis.choices.len()).product()
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        let points: f64 = self.axes.iter().map(|axis| axis.breadth() as f64).product();
        if points <= MAX_POINTS as f64 {
            return Ok(());
        }
        let factors = self.axes.iter().filter(|axis| axis.breadth() > 1);
        let factors: Vec<_> = factors.map(|axis| format!("{} of {}", axis.breadth(), axis.key)).collect();
        let message = format!("this study has {points} points, and the limit is {MAX_POINTS}");
        Err(Error::too_large(message)
            .with_hint(format!("it crosses {}; shorten a list, or split the study", factors.join(", "))))
    }
}
