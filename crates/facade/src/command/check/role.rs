//! Whether a file without results should have had some.

use std::path::Path;

use collsim_base::Source;
use collsim_measure::is_chatter;

/// What a file's name says that it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Output,
    StandardError,
    /// A script, a list of hosts or a document.
    Companion,
    Unknown,
}

impl Role {
    pub fn of(path: &str) -> Self {
        let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        // Any extension counts, since compression and rotation add their own.
        let has_extension = |known: &[&str]| name.split('.').skip(1).any(|it| known.contains(&it));
        let has_word = |known: &[&str]| name.split(|c: char| !c.is_alphabetic()).any(|it| known.contains(&it));
        // PBS writes `job.o123` and `job.e123`.
        let is_of_pbs = |stream| {
            name.split('.').skip(1).any(|it| it.strip_prefix(stream).is_some_and(|job| job.parse::<u64>().is_ok()))
        };
        match () {
            () if has_extension(&["sh", "bash", "sbatch", "py", "md"]) || name.ends_with(".slurm") => Self::Companion,
            () if has_word(&["err", "stderr"]) || has_extension(&["error"]) || is_of_pbs('e') => Self::StandardError,
            () if has_extension(&["log", "out"]) || has_word(&["stdout"]) || is_of_pbs('o') => Self::Output,
            () if name.starts_with("slurm-") => Self::Output,
            () if has_word(&["readme", "hosts", "hostfile", "hostlist", "nodelist", "nodefile", "machinefile"]) => {
                Self::Companion
            }
            () => Self::Unknown,
        }
    }

    pub fn is_of_job(self) -> bool {
        matches!(self, Self::Output | Self::StandardError)
    }

    /// Whether `source` is a script, or what a sound job leaves beside its log.
    pub fn excuses(self, source: &Source) -> bool {
        let is_aside = self == Self::StandardError || source.text.contains("NCCL INFO");
        source.text.starts_with("#!") || (is_aside && is_chatter(source))
    }
}
