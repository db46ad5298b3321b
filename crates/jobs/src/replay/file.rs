//! Jobs files: several jobs, each on its part of one fabric.

use std::num::NonZeroU32;

use collsim_base::{Bytes, Collective, Error, MAX_RANKS, Rank, Result, Source, Time};
use collsim_machine::{Invalid, document};
use schemars::JsonSchema;
use serde::Deserialize;

const MOST_JOBS: usize = 1000;

/// Jobs that run side by side on one system. Paths count from the file's folder.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "collsim jobs")]
struct File {
    /// The version of the file's format, which is 2.
    #[serde(default, rename = "format")]
    _format: document::FormatVersion,
    /// The jobs.
    job: Vec<Keys>,
}

/// One job: a collective, a trace or a training step.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Keys {
    /// The job's name in the results.
    name: Option<String>,
    /// The devices that it runs on, in the order of its ranks: a list, or text such as "0-7,16-23".
    ranks: Devices,
    /// The collective that it runs.
    collective: Option<Collective>,
    /// The size of that collective.
    size: Option<Bytes>,
    /// The file or folder of the trace that it replays.
    trace: Option<String>,
    /// The file of communicator groups of a Chakra trace.
    groups: Option<String>,
    /// The workload that it trains, as a bundled name or a file.
    workload: Option<String>,
    /// The layout of that workload.
    parallel: Option<String>,
    /// When it starts. By default it starts at once.
    start: Option<Time>,
    /// How many times it runs, back to back. By default it runs once.
    repeat: Option<NonZeroU32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a list of device numbers, or text such as \"0-7,16-23\"")]
enum Devices {
    Listed(Vec<Rank>),
    Ranges(String),
}

/// A job, with the files that it names still to be read.
pub struct JobEntry {
    pub name: String,
    pub devices: Vec<Rank>,
    pub work: JobWork,
    pub start: Time,
    pub repeat: u32,
}

pub enum JobWork {
    Collective(Collective, Bytes),
    Trace { path: String, groups: Option<String> },
    Training { workload: String, parallel: String },
}

pub fn schema() -> schemars::Schema {
    document::schema::<File>()
}

pub fn is_jobs_file(source: &Source) -> bool {
    let starts_jobs =
        |line: &str| line.trim_start_matches(['[', ' ', '\t']).split([']', ' ', '=']).next() == Some("job");
    source.name.ends_with(".toml") || source.text.lines().any(|line| starts_jobs(line) && line.contains('['))
}

pub fn parse(source: &Source) -> Result<Vec<JobEntry>> {
    let locate = |invalid| document::locate(source, invalid);
    let File { job: jobs, .. } = document::typed(document::parse(source)?).map_err(locate)?;
    if !(1..=MOST_JOBS).contains(&jobs.len()) {
        return Err(locate(Invalid::new(
            "job",
            format!("there are {} jobs", jobs.len()),
            format!("list 1 to {MOST_JOBS}"),
        )));
    }
    let (mut entries, mut room) = (Vec::<JobEntry>::new(), MAX_RANKS as usize);
    for (index, keys) in jobs.into_iter().enumerate() {
        let entry =
            keys.entry(index, room).and_then(|entry| match entries.iter().any(|other| other.name == entry.name) {
                true => {
                    Err(Invalid::new("name", format!("two jobs are called `{}`", entry.name), "give each its own name"))
                }
                false => Ok(entry),
            });
        room -= entries.push_mut(entry.map_err(|it| locate_in(source, index, &it.key, it.error))?).devices.len();
    }
    Ok(entries)
}

/// Puts `error` at a key of a job, unless it has a place in another file.
pub fn locate_in(source: &Source, job: usize, key: &str, error: Error) -> Error {
    if error.line().is_some() {
        error
    } else {
        document::locate(source, Invalid { key: format!("job.{job}.{key}"), error })
    }
}

impl Keys {
    /// Of no more than `room` ranks.
    fn entry(self, index: usize, room: usize) -> Result<JobEntry, Invalid> {
        let work = match (self.collective, self.size, self.trace, self.groups, self.workload, self.parallel) {
            (Some(collective), Some(size), None, None, None, None) => JobWork::Collective(collective, size),
            (None, None, Some(path), groups, None, None) => JobWork::Trace { path, groups },
            (None, None, None, None, Some(workload), Some(parallel)) => JobWork::Training { workload, parallel },
            _ => {
                let hint = "give `collective` and `size`; or `trace`; or `workload` and `parallel`";
                return Err(Invalid::new("ranks", "this job does not say one thing to run", hint));
            }
        };
        let wrong = |problem: String| Invalid::new("ranks", problem, r#"write it like [0, 4] or "0-7,16-23""#);
        let devices: Vec<Rank> = match self.ranks {
            Devices::Listed(devices) => devices,
            Devices::Ranges(text) => {
                let range = |part: &str| {
                    let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
                    let ends = first
                        .trim()
                        .parse::<Rank>()
                        .ok()
                        .zip(last.trim().parse::<Rank>().ok())
                        .filter(|(first, last)| first <= last);
                    ends.map(|(first, last)| first..=last)
                        .ok_or_else(|| wrong(format!("`{}` is no device or range of devices", part.trim())))
                };
                text.split(',')
                    .map(range)
                    .collect::<Result<Vec<_>, _>>()?
                    .into_iter()
                    .flatten()
                    .take(room + 1)
                    .collect()
            }
        };
        if !(1..=room).contains(&devices.len()) {
            return Err(wrong(format!("a job needs a rank, and all together can have {MAX_RANKS}")));
        }
        let name = self.name.unwrap_or_else(|| format!("job {}", index + 1));
        Ok(JobEntry {
            name,
            devices,
            work,
            start: self.start.unwrap_or_default(),
            repeat: self.repeat.map_or(1, NonZeroU32::get),
        })
    }
}
