use collsim_calibrate::start::Generation;
use collsim_measure::{Data, Hints, Measurement, Run, Timings, Whole};
use collsim_system::System;
use collsim_terms::{Collective, Error, Result, unknown_name};
use collsim_trace::{Format, Recording, Timing};

use super::{SystemOptions, options};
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
        let usual = gpu.or(self.gpu.as_deref()).and_then(|gpu| defaults.system_of(gpu)).map(Input::from);
        task.notes(
            usual.as_ref().and_then(Input::name).filter(|_| options.system.is_none() && !self.files.is_empty()).map(
                |name| {
                    format!(
                        "the runs on {} are held against {name} (--system names another)",
                        gpu.unwrap_or("that GPU")
                    )
                },
            ),
        );
        self.system(&SystemOptions { system: options.system.clone().or(usual), ..options.clone() }, task)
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
        let own = system.nccl().ok().filter(|_| system.has_nccl_section()).map(|nccl| nccl.gpu.clone());
        let [own, named] = [own, self.generation()?].map(|gpu| gpu.map(|gpu| system.catalog().generation(&gpu)));
        let why = "beside --system, whose GPU is its key nccl.gpu";
        task.refuse(&["gpu"], named != own, why)?;
        task.note_idle(&["gpu"], true, why);
        Ok(())
    }

    pub(crate) fn read(&self, nodes: Option<u32>, system: Option<&System>, task: &Task) -> Result<Files> {
        if self.files.is_empty() {
            return Err(Error::new("no data file is given").with_hint("name one or more logs or tables"));
        }
        let whole = |system: &System| Whole {
            collective: system.spec().collective,
            ranks: system.fabric().ranks(),
            nodes: system.hosts(),
        };
        let column = |text: &String| {
            let wrong =
                || Error::new(format!("`{text}` is not NAME=HEADER")).with_hint("write it like time_ms=Latency");
            text.split_once('=').map(|(name, header)| (name.trim().into(), header.trim().into())).ok_or_else(wrong)
        };
        let (columns, domain) = (self.column.iter().map(column).collect::<Result<_>>()?, self.domain()?);
        let hints = Hints { collective: self.collective, ranks: self.ranks, nodes, columns, system: system.map(whole) };
        let (mut profiles, mut others) = (Vec::new(), Vec::new());
        for (input, number) in self.files.iter().zip(1..) {
            let input = task.rereadable(input)?;
            match task.trace_format(&input)? {
                Some(Format::Profile) => profiles.push(input),
                Some(_) => {
                    let name = input.name().unwrap_or("the data");
                    return Err(Error::new(format!("{name} is a trace that measures no collective"))
                        .with_hint("`collsim replay` runs it"));
                }
                None => match task.folder(&input) {
                    Some(folder) => others.extend(task.files_under(folder)?.into_iter().map(|file| (file, number))),
                    None => others.push((input, number)),
                },
            }
            admit_files(profiles.len() + others.len())?;
        }
        let of_profiles = (!profiles.is_empty()).then(|| measured(task.recording(&profiles)?, nodes, task));
        let of_others = others.into_iter().map(|(input, number): (Input, usize)| {
            let source = task.source(&input, &format!("data {number}"))?;
            task.data(&source, &hints).map(|data| (source.name, data))
        });
        let with_options = |file: Result<(String, Data)>| {
            let (name, mut data) = file?;
            if let Data::Timings(timings) = &mut data {
                for run in &mut timings.runs {
                    (run.gpu, run.domain) = (self.gpu.clone().or(run.gpu.take()), domain);
                }
            }
            Ok((name, data))
        };
        of_others.chain(of_profiles).map(with_options).collect()
    }
}

/// The collectives of one job's profiles, under the name of the first.
fn measured(recording: Recording, nodes: Option<u32>, task: &Task) -> Result<(String, Data)> {
    let (name, collsim_trace::Timings { rows, gpu, notes }) =
        (recording.censuses[0].file.clone(), recording.timings(nodes)?);
    task.notes(notes);
    if rows.is_empty() {
        return Err(Error::new(format!("{name} shows no collective with a size")));
    }
    let row = |Timing { collective, ranks, nodes, dtype, size, time }| {
        let (op, method, algorithm, protocol, channels, gpus_per_process, topology) = Default::default();
        Measurement {
            collective,
            ranks,
            nodes,
            dtype,
            size,
            time,
            op,
            method,
            algorithm,
            protocol,
            channels,
            gpus_per_process,
            topology,
            line: 1,
        }
    };
    let run = Run { gpu, ..Run::of(1, rows.into_iter().map(row).collect()) };
    Ok((name, Data::Timings(Timings { runs: vec![run] })))
}
