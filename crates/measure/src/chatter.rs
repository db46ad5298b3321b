//! What sound jobs print beside their results.

use collsim_base::Source;

use crate::input::DataInput;
use crate::{Hints, crash, launcher};

const PHRASES: &[&str] = &[
    "INFO",
    // The banners of NCCL and RCCL
    "CCL version",
    "HIP version",
    "ROCm version",
    "Hostname  ",
    "Librccl path",
    // Environment modules
    "Loading ",
    "Unloading ",
    "module load",
    "Loaded Module",
    "Inactive Modules",
    "Activating Modules",
    "Resetting modules",
    "have been reloaded",
    "were not unloaded",
    "module --force purge",
    "Lmod is automatically replacing",
    // ssh and Slurm
    "Permanently added",
    "queued and waiting for resources",
    "has been allocated resources",
    "cpu-bind",
];

/// Whether `source` has no line but those that sound jobs print too. A line that is not known may tell of a failure.
pub fn is_chatter(source: &Source) -> bool {
    let hints = Hints::default();
    let input = DataInput::new(source, &hints);
    let has_ended_well = crash::has_ended_well(&input);
    input.lines().all(|(_, line)| is_harmless(line) || (has_ended_well && line.contains("NCCL WARN")))
}

fn is_harmless(line: &str) -> bool {
    // As in `1) cuda/12.4`.
    let is_list_item = |word: &&str| word.strip_suffix(')').is_some_and(|number| number.parse::<u32>().is_ok());
    let complains = || ["error", "fail"].iter().any(|word| line.to_lowercase().contains(word));
    line.is_empty()
        || line.starts_with('+')
        || line.contains("NCCL INFO")
        || launcher::words(line).first().is_some_and(is_list_item)
        || (PHRASES.iter().any(|phrase| line.contains(phrase)) && !complains())
}
