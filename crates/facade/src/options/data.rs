use std::collections::BTreeSet;
use std::path::Path;

use collsim_base::{Assumption, Collective, Error, ErrorKind, Result, counted, unknown_name};
use collsim_infer::assume::Generation;
use collsim_machine::System;
use collsim_measure::{Data, Hints, Library, Measurement, Run, Timings, WholeSystem};
use collsim_workload::trace::{ProfiledTiming, ProfiledTimings, Recording, TraceFormat};

use super::{Counts, SystemOptions, options};
use crate::bundled::{self, Files};
use crate::task::{Input, Task, admit_files};

const MOST_HOSTS_IN_DOMAIN: u32 = 65_536;

options! {
    /// Measurements, and what their files may not show.
    pub struct DataOptions {
        /// Logs, tables or profiles, or folders of them, recognised by content; - is standard input
        #[arg(value_name = "DATA")]
        pub files: Vec<Input>,
        /// The collective of a file that does not show it
        #[arg(long)]
        pub collective: Option<Collective>,
        /// The ranks of a file that does not show them
        #[arg(long, value_name = "N")]
        pub ranks: Option<u32>,
        /// The ranks and nodes of one file or folder that does not show them, as in osu-2.log=16/2
        #[arg(long, value_name = "FILE=RANKS/NODES")]
        pub job: Vec<String>,
        /// The GPU that the data is from, as in h100, for a machine that has to be assumed
        #[arg(long, value_name = "NAME")]
        pub gpu: Option<String>,
        /// The hosts that one NVLink domain joins, as 18 in a GB200 NVL72 rack; no log shows it
        #[arg(long, value_name = "HOSTS")]
        pub domain: Option<u32>,
        /// Read the column HEADER as NAME, as in time_ms=Latency
        #[arg(long, value_name = "NAME=HEADER")]
        pub column: Vec<String>,
    }
}

impl DataOptions {
    /// The system that the data is held against.
    pub(crate) fn system(&self, options: &SystemOptions, task: &Task) -> Result<System> {
        let mut file = options.file(task)?;
        if let Some(hosts) = self.domain()? {
            file.healthy = file.healthy.with_domain(hosts)?;
        }
        options.for_data(&file, task)
    }

    /// The one that is named or else, for training runs on `gpu`, the bundled one that stands for such a cluster.
    pub(crate) fn system_of_runs(&self, options: &SystemOptions, gpu: Option<&str>, task: &Task) -> Result<System> {
        let defaults = bundled::training_defaults()?;
        let usual = gpu.or(self.gpu.as_deref()).and_then(|gpu| defaults.system_of(gpu));
        if let Some(name) = usual.filter(|_| options.system.is_none() && !self.files.is_empty()) {
            let gpu = gpu.unwrap_or("that GPU");
            let sentence = format!("the runs on {gpu} are compared with {name} (--system names another)");
            task.assume([Assumption::new(format!("{name} as the machine for {gpu}"), sentence)]);
        }
        self.system(
            &SystemOptions { system: options.system.clone().or(usual.map(Input::from)), ..options.clone() },
            task,
        )
    }

    fn domain(&self) -> Result<Option<u32>> {
        let wrong = || Error::new(format!("--domain takes 1 to {MOST_HOSTS_IN_DOMAIN} hosts")).blaming("domain");
        self.domain.map(|it| (1..=MOST_HOSTS_IN_DOMAIN).contains(&it).then_some(it).ok_or_else(wrong)).transpose()
    }

    /// The generation that `gpu` names, if it is given.
    pub(crate) fn generation(&self) -> Result<Option<String>> {
        let catalog = bundled::catalog()?;
        let unknown = |gpu: &str| unknown_name("GPU", gpu, catalog.gpus().map(|(name, _)| name)).blaming("gpu");
        let known = |gpu: &str| Generation::of_device(gpu, &catalog).map(|it| it.name).ok_or_else(|| unknown(gpu));
        self.gpu.as_deref().map(known).transpose()
    }

    /// A given system names its own GPU, and `gpu` may only repeat that.
    pub(crate) fn check_gpu(&self, system: &System, task: &Task) -> Result<()> {
        let own = system.spec().nccl.as_ref().map(|nccl| nccl.gpu.clone());
        let [own, named] = [own, self.generation()?].map(|gpu| gpu.map(|gpu| system.catalog().generation(&gpu)));
        let why = "beside --system, whose GPU is its key nccl.gpu";
        task.refuse(&["gpu"], named != own, why)?;
        task.note_idle(&["gpu"], true, why);
        Ok(())
    }

    pub(crate) fn read(&self, nodes: Option<u32>, system: Option<&System>, task: &Task) -> Result<Files> {
        let files = self.read_these(&self.files, nodes, system, task)?;
        Counts::check(&self.job, &Vec::from_iter(files.iter().map(|(name, _)| name.clone())))?;
        let takes_ranks =
            |run: &Run| run.library == Some(Library::Mpi) && run.hosts.is_empty() && run.ranks == self.ranks;
        let alike = files.iter().filter(|file| matches!(&file.1, Data::Timings(it) if it.runs.iter().any(takes_ranks)));
        let alike = alike.count();
        task.notes(self.ranks.filter(|_| alike > 1).map(|ranks| {
            format!(
                "{alike} files of MPI are all taken to have {ranks}; --job gives a file its own counts",
                ranks = counted(ranks, "rank")
            )
        }));
        Ok(files)
    }

    fn columns(&self) -> Result<Vec<(String, String)>> {
        let column = |text: &String| {
            let wrong =
                || Error::new(format!("`{text}` is not NAME=HEADER")).with_hint("write it like time_ms=Latency");
            text.split_once('=').map(|(name, header)| (name.trim().into(), header.trim().into())).ok_or_else(wrong)
        };
        self.column.iter().map(column).collect()
    }

    /// Whether `input` is one of the other files that lie among logs, such as a script, a picture or an empty file.
    pub(crate) fn is_stray(&self, input: &Input, task: &Task) -> bool {
        let hints = Hints { columns: self.columns().unwrap_or_default(), ..Hints::default() };
        let is_named_as_log = || [".log", ".out", ".err", ".gz"].iter().any(|end| input.label().ends_with(end));
        // A look does not make it an input, which no output may replace.
        let task = task.heard_by(&());
        let is_other = match task.source(input, "data") {
            Ok(source) => !collsim_measure::recognises(&source, &hints),
            Err(error) => error.kind() == ErrorKind::Input && !is_named_as_log(),
        };
        is_other && task.trace_format(input).is_ok_and(|format| format != Some(TraceFormat::Profile))
    }

    /// With these options, but in place of their own files.
    pub(crate) fn read_these(
        &self,
        inputs: &[Input],
        nodes: Option<u32>,
        system: Option<&System>,
        task: &Task,
    ) -> Result<Files> {
        if inputs.is_empty() {
            return Err(Error::new("no data file is given").with_hint("name one or more logs or tables"));
        }
        let whole = |system: &System| WholeSystem {
            collective: system.spec().collective,
            ranks: system.fabric().ranks(),
            nodes: system.hosts(),
        };
        let (columns, domain, jobs) = (self.columns()?, self.domain()?, Counts::parse(&self.job)?);
        let hints = Hints { collective: self.collective, ranks: self.ranks, nodes, columns, system: system.map(whole) };
        let (mut profiles, mut others) = (Vec::new(), Vec::new());
        for (input, number) in inputs.iter().zip(1..) {
            let input = task.rereadable(input)?;
            // A look at a folder's files does not make inputs of them all.
            let own_profiles = match task.heard_by(&()).trace_format(&input)? {
                None => Vec::new(),
                Some(TraceFormat::Profile) => task.heard_by(&()).trace_files(&input)?,
                Some(_) => {
                    let name = input.name().unwrap_or("the data");
                    return Err(Error::new(format!("{name} is a trace that measures no collective"))
                        .with_hint("`collsim replay` runs it"));
                }
            };
            if let Some(folder) = task.folder(&input) {
                others.extend(self.data_under(folder, &own_profiles, task)?.into_iter().map(|file| (file, number)));
            } else if own_profiles.is_empty() {
                others.push((input, number));
            }
            profiles.extend(own_profiles);
            admit_files(profiles.len() + others.len())?;
        }
        let of_profiles = (!profiles.is_empty()).then(|| measured(task.recording(&profiles)?, nodes, task));
        let of_others = others.into_iter().map(|(input, number): (Input, usize)| {
            let source = task.source(&input, &format!("data {number}"))?;
            let job = jobs.iter().rfind(|job| job.covers(&source.name));
            let own = job.map(|job| Hints { ranks: Some(job.ranks), nodes: Some(job.nodes), ..hints.clone() });
            task.data(&source, own.as_ref().unwrap_or(&hints)).map(|data| (source.name, data))
        });
        let mut files = of_others.chain(of_profiles).collect::<Result<Files>>()?;
        for (_, data) in &mut files {
            if let Data::Timings(timings) = data {
                timings
                    .runs
                    .iter_mut()
                    .for_each(|run| (run.gpu, run.domain) = (self.gpu.clone().or(run.gpu.take()), domain));
            }
        }
        Ok(files)
    }

    /// Without its `profiles`, and without its stray files, unless it has no others: their errors then say what is wrong.
    fn data_under(&self, folder: &Path, profiles: &[Input], task: &Task) -> Result<Vec<Input>> {
        let taken = BTreeSet::from_iter(profiles.iter().map(Input::label));
        let is_other_trace = |it: &Input| !taken.is_empty() && !matches!(task.heard_by(&()).trace_format(it), Ok(None));
        let files = task.files_under(folder)?.into_iter().filter(|it| !taken.contains(&it.label()));
        let (strays, data): (Vec<_>, Vec<_>) = files.partition(|it| is_other_trace(it) || self.is_stray(it, task));
        let ([first, others @ ..], false) = (&strays[..], data.is_empty() && taken.is_empty()) else {
            return Ok([strays, data].concat());
        };
        let more =
            if others.is_empty() { String::new() } else { format!(", like {}", counted(others.len(), "more file")) };
        task.note(format!("{} is left out as being in no format that collsim reads{more}", first.label()));
        Ok(data)
    }
}

/// The collectives of one job's profiles, under the name of the first.
fn measured(recording: Recording, nodes: Option<u32>, task: &Task) -> Result<(String, Data)> {
    let (name, ProfiledTimings { rows, gpu, notes }) = (recording.censuses[0].file.clone(), recording.timings(nodes)?);
    task.notes(notes);
    if rows.is_empty() {
        return Err(Error::new(format!("{name} shows no collective with a size that is the same for all ranks")));
    }
    let row = |ProfiledTiming { collective, ranks, nodes, dtype, size, time }| {
        let (op, method, algorithm, protocol, channels, gpus_per_process, topology, ranks_by_host) = Default::default();
        Measurement {
            collective,
            ranks,
            nodes,
            dtype,
            size,
            gating: None,
            time,
            op,
            method,
            algorithm,
            protocol,
            channels,
            gpus_per_process,
            topology,
            ranks_by_host,
            line: 1,
        }
    };
    let run = Run { gpu, ..Run::of(1, rows.into_iter().map(row).collect()) };
    Ok((name, Data::Timings(Timings { runs: vec![run] })))
}
