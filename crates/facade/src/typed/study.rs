use std::fmt;
use std::path::Path;

use collsim_base::Result;
use collsim_study::StudyRow;

use crate::command;
use crate::task::{Input, Task};

/// Systems, algorithms and sizes to cross, as a study file describes them.
///
/// ```
/// let study = collsim::Study::from_toml(r#"
///     system = "sip6"
///     algorithm = ["lrab", "ring"]
///     size = "1KiB..4KiB"
/// "#)?;
/// # let folder = tempfile::tempdir().unwrap();
/// let sweep = study.run(&folder)?;
/// assert_eq!(sweep.rows.len(), 6);
/// assert_eq!(sweep.rows[0].text("algorithm"), Some("lrab"));
/// # Ok::<(), collsim::Error>(())
/// ```
pub struct Study {
    study: collsim_study::Study,
    read: Vec<std::path::PathBuf>,
}

/// The results of a [`Study`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Sweep {
    /// Who wins, where and by how much, a paragraph each.
    pub conclusion: Vec<String>,
    /// Why rows failed, what a tuner file is worth, and what may mislead.
    pub notes: Vec<String>,
    /// The rows of `results.csv`.
    pub rows: Vec<SweepRow>,
}

/// A row of results, by the names of its columns. One that failed has its reason in `error`.
#[derive(Debug)]
pub struct SweepRow(StudyRow);

impl Study {
    /// A bundled study by its name, or a file by its path.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self> {
        Self::of(&name_or_path.as_ref().into())
    }

    /// From the text of a study file. Its paths count from the working folder.
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::of(&Input::Text { text: text.into(), name: None })
    }

    fn of(input: &Input) -> Result<Self> {
        let task = Task::quiet();
        Ok(Self { study: task.study(input)?, read: task.files_read.take() })
    }

    /// How many points its axes make.
    pub fn points(&self) -> usize {
        self.study.points()
    }

    /// Runs the points on all cores, and writes what `collsim sweep` does to `folder`. Points that the folder already
    /// holds are not run again. It is an error if no point has a result, or if a file that is not the sweep's own is in
    /// the way; [`command::Sweep`] can force that.
    pub fn run(&self, folder: impl AsRef<Path>) -> Result<Sweep> {
        let (task, request) =
            (Task::quiet(), command::Sweep { out: Some(folder.as_ref().into()), ..Default::default() });
        task.files_read.replace(self.read.clone());
        let command::Swept { conclusion, notes, outcomes, .. } = request.of(&self.study, &task)?;
        Ok(Sweep { conclusion, notes, rows: outcomes.into_iter().map(SweepRow).collect() })
    }
}

impl fmt::Debug for Study {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Study").field("points", &self.points()).finish_non_exhaustive()
    }
}

impl SweepRow {
    /// Such as `time_us`. `None` if the column is absent, empty or text.
    pub fn number(&self, column: &str) -> Option<f64> {
        self.0.number(column)
    }

    /// Such as `algorithm`. `None` if the column is absent, empty or no text.
    pub fn text(&self, column: &str) -> Option<&str> {
        self.0.text(column)
    }
}
