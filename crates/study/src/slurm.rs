//! A study as a Slurm job array, and a job that merges its shards.

use std::num::NonZeroU32;
use std::path::Path;
use std::process::Command;

use collsim_report::write_atomically;
use collsim_terms::{Error, Result};

pub struct Submission<'a> {
    /// The sweep's command line without `--shard` or `--merge`. Its paths are absolute.
    pub command: Vec<String>,
    pub shards: NonZeroU32,
    /// Passed to `sbatch` for both jobs.
    pub options: &'a [String],
    /// Takes the scripts and their logs.
    pub folder: &'a Path,
}

impl Submission<'_> {
    /// Returns the ids of the array and of the merge job.
    pub fn submit(&self) -> Result<[String; 2]> {
        self.write_script("shard", &format!(r#"--shard "$SLURM_ARRAY_TASK_ID/{}""#, self.shards))?;
        self.write_script("merge", "--merge")?;
        let array = self.sbatch("shard", "shard-%a.log", &format!("--array=1-{}", self.shards))?;
        // After a failed shard, `afterok` would wait for ever; this way the merge names what is missing.
        let merge = self.sbatch("merge", "merge.log", &format!("--dependency=afterany:{array}"));
        let merge =
            merge.map_err(|error| error.with_hint(format!("job {array} runs the shards; --merge them afterwards")))?;
        Ok([array, merge])
    }

    fn write_script(&self, job: &str, last_words: &str) -> Result<()> {
        let command = shlex::try_join(self.command.iter().map(String::as_str));
        let command = command.map_err(|cause| Error::new(format!("cannot write the command for Slurm: {cause}")))?;
        write_atomically(self.folder.join(format!("{job}.sh")), format!("#!/bin/sh\nexec {command} {last_words}\n"))
    }

    fn sbatch(&self, job: &str, log: &str, relation: &str) -> Result<String> {
        let output = Command::new("sbatch")
            .current_dir(self.folder)
            .args([format!("--job-name=collsim-{job}"), format!("--output={log}")])
            .args(self.options)
            .args(["--parsable", relation, &format!("{job}.sh")])
            .output()
            .map_err(|cause| {
                Error::new(format!("cannot run sbatch: {}", cause.kind()))
                    .with_hint("submit from a login node, or start each --shard I/N yourself")
            })?;
        // With several clusters, the id is followed by the cluster's name.
        let id: String = output.stdout.iter().copied().take_while(u8::is_ascii_digit).map(char::from).collect();
        if !output.status.success() || id.is_empty() {
            let reason = String::from_utf8_lossy(&output.stderr);
            return Err(Error::new(format!("sbatch did not take the {job} job: {}", reason.trim())));
        }
        Ok(id)
    }
}
