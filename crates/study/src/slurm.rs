//! A study as a Slurm job array, and a job that merges its shards.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;

use collsim_base::OptionName::{Merge, Sbatch, Shard, Slurm};
use collsim_base::{Error, Result};
use collsim_report::Content;

/// Slurm's default MaxArraySize, less one.
const USUAL_LAST_INDEX: u32 = 1000;

pub struct Submission<'a> {
    /// The sweep's command line without `--shard` or `--merge`. Its paths are absolute.
    pub command: Vec<String>,
    pub shards: NonZeroU32,
    /// Passed to `sbatch` for both jobs. Of an `--array`, only the shards get the limit after its `%`.
    pub options: &'a [String],
    /// Takes the scripts and their logs. It is absolute.
    pub folder: &'a Path,
}

impl Submission<'_> {
    /// They have to be in the folder before the jobs are submitted.
    pub fn scripts(&self) -> Result<Vec<(PathBuf, Content<'static>)>> {
        self.options()?;
        let command = shlex::try_join(self.command.iter().map(String::as_str));
        let command = command.map_err(|cause| Error::new(format!("cannot write the command for Slurm: {cause}")))?;
        let script = |(name, last_words): (&str, String)| {
            (name.into(), format!("#!/bin/sh\nexec {command} {last_words}\n").into())
        };
        let shard = format!(r#"{Shard} "$SLURM_ARRAY_TASK_ID/{}""#, self.shards);
        Ok([("shard.sh", shard), ("merge.sh", Merge.to_string())].map(script).into())
    }

    /// Returns the ids of the array and of the merge job.
    pub fn submit(&self) -> Result<[String; 2]> {
        let (options, throttle) = self.options()?;
        let tasks = format!("--array=1-{}{throttle}", self.shards);
        let (array, cluster) =
            self.sbatch("shard", "shard-%a.log", &options, &[tasks]).map_err(|error| self.with_size_hint(error))?;
        // After a failed shard, `afterok` would wait for ever; this way the merge names what is missing.
        let mut after = vec![format!("--dependency=afterany:{array}")];
        // An id means something only on its own cluster.
        after.extend(cluster.map(|cluster| format!("--clusters={cluster}")));
        let merge = self.sbatch("merge", "merge.log", &options, &after);
        let (merge, _) =
            merge.map_err(|it| it.with_hint(format!("job {array} runs the shards; {Merge} them afterwards")))?;
        Ok([array, merge])
    }

    /// The options for both jobs, and the array's throttle, such as `%10`.
    fn options(&self) -> Result<(Vec<String>, String)> {
        let (mut options, mut throttle, mut words) = (Vec::new(), String::new(), self.options.iter());
        while let Some(word) = words.next() {
            let mut value_of = |short, long| value(word, short, long, &mut words);
            if let Some(tasks) = value_of("-a", "--array") {
                let limit = tasks.split_once('%').and_then(|(_, limit)| limit.parse::<NonZeroU32>().ok());
                if limit.is_none() && tasks != format!("1-{}", self.shards) {
                    let message = format!("sbatch's `--array={tasks}` contradicts `{Slurm} {}`", self.shards);
                    let hint = format!("to run at most ten shards at a time, write {Sbatch}=--array=%10");
                    return Err(Error::new(message).with_hint(hint));
                }
                throttle = limit.map(|limit| format!("%{limit}")).unwrap_or_default();
            } else if let Some((option, file)) = [("-o", "--output"), ("-e", "--error"), ("-i", "--input")]
                .into_iter()
                .find_map(|(short, long)| Some((long, value_of(short, long)?)))
            {
                options.push(format!("{option}={}", anchored(file)?));
            } else {
                options.push(word.clone());
            }
        }
        Ok((options, throttle))
    }

    fn with_size_hint(&self, error: Error) -> Error {
        let is_of_size = self.shards.get() > USUAL_LAST_INDEX || error.message().contains("array specification");
        if !is_of_size || error.hint().is_some() {
            return error;
        }
        let limit = "the MaxArraySize of `scontrol show config`";
        error.with_hint(format!("{Slurm} must be below {limit}, which by default allows {USUAL_LAST_INDEX}"))
    }

    /// The job's id, and its cluster if there are several. `own` options overrule the user's.
    fn sbatch(&self, job: &str, log: &str, options: &[String], own: &[String]) -> Result<(String, Option<String>)> {
        let output = Command::new("sbatch")
            // It would make an array of the merge.
            .env_remove("SBATCH_ARRAY_INX")
            .args([format!("--job-name=collsim-{job}"), format!("--chdir={}", self.folder.display())])
            // Appending keeps the reason why an earlier submission failed.
            .args([&format!("--output={log}"), "--open-mode=append"])
            .args(options)
            .arg("--parsable")
            .args(own)
            .arg(self.folder.join(format!("{job}.sh")))
            .output()
            .map_err(|cause| {
                Error::new(format!("cannot run sbatch: {}", cause.kind()))
                    .with_hint(format!("submit from a login node, or start each {Shard} I/N yourself"))
            })?;
        let said = String::from_utf8_lossy(&output.stdout);
        let mut answers = said.lines().map(|line| line.trim().split_once(';').unwrap_or((line.trim(), "")));
        let answer = answers.rfind(|(id, _)| id.parse::<u64>().is_ok() && output.status.success());
        let Some((id, cluster)) = answer else {
            let reason = String::from_utf8_lossy(&output.stderr);
            return Err(Error::new(format!("sbatch did not take the {job} job: {}", reason.trim())));
        };
        Ok((id.into(), (!cluster.is_empty()).then(|| cluster.into())))
    }
}

/// The value of an option, if `word` is that one. It may be attached or the next word, and a long name shortened.
fn value<'a>(word: &'a str, short: &str, long: &str, rest: &mut impl Iterator<Item = &'a String>) -> Option<&'a str> {
    let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    let attached = match word.strip_prefix(short) {
        Some(attached) => Some(attached.trim_start()).filter(|it| !it.is_empty()),
        None if name.len() > "--x".len() && long.starts_with(name) => attached,
        None => return None,
    };
    attached.or_else(|| rest.next().map(String::as_str))
}

/// Slurm looks for a job's files in the job's folder. That suits a bare name, but a path starts where the user is.
fn anchored(pattern: &str) -> Result<String> {
    if !pattern.contains('/') || Path::new(pattern).is_absolute() {
        return Ok(pattern.into());
    }
    let here = std::env::current_dir().map_err(Error::cannot("find", "the current folder"))?;
    Ok(format!("{}/{pattern}", here.display().to_string().replace('%', "%%")))
}
