//! Timed collectives, whichever format they came from.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use collsim_base::{
    Bytes, Collective, Dtype, Error, Gating, Method, Micros, Op, OptionName, Protocol, Result, counted,
};

use crate::{Hints, WholeSystem, limits};

const WRONG: &str = "wrong_results";
const FAILED: &str = "failed";
const SIMULATED: &str = "simulated";
const UNFINISHED: &str = "unfinished";

/// A run without rows has no place in a table, so the rows of the others tell of it.
pub(crate) const BESIDE_FAILED: &str = "beside_failed";
pub(crate) const BESIDE_UNFINISHED: &str = "beside_unfinished";
pub(crate) const FLAWS: [&str; 6] = [WRONG, FAILED, SIMULATED, UNFINISHED, BESIDE_FAILED, BESIDE_UNFINISHED];

/// The time of one collective at one size.
#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    pub collective: Collective,
    pub ranks: u32,
    pub nodes: u32,
    /// `None` where the hosts have equally many, or the file does not show it.
    pub ranks_by_host: Option<RanksByHost>,
    /// In lower case; `None` where the library chose.
    pub algorithm: Option<String>,
    /// `None` where the library chose.
    pub protocol: Option<Protocol>,
    pub dtype: Dtype,
    pub op: Op,
    /// As in nccl-tests' size column. May be zero.
    pub size: Bytes,
    /// Of a dispatch or a combine.
    pub gating: Option<Gating>,
    /// Above zero.
    pub time: Micros,
    pub channels: Option<u32>,
    pub gpus_per_process: Option<u32>,
    /// Of the outermost level, in lower case.
    pub topology: Option<String>,
    pub method: Method,
    /// Of the file, counted from 1.
    pub line: usize,
}

impl Measurement {
    /// If not, its time is that of an empty call or of a local copy, and says nothing about communication.
    pub fn moves_data(&self) -> bool {
        self.ranks > 1 && !self.size.is_zero()
    }

    /// Whether a kernel of its own ran it, for experts or in a serving engine. Such a time says little of the links' health.
    pub fn is_fused(&self) -> bool {
        self.gating.is_some()
            || self.algorithm.as_ref().is_some_and(|name| name.trim_end_matches('s').ends_with("shot"))
    }
}

/// The ranks on each of a job's hosts, where they differ. It is written as in `8+2`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RanksByHost(Arc<Vec<u32>>);

impl RanksByHost {
    /// `None` if all have equally many.
    pub fn unequal(counts: Vec<u32>) -> Option<Self> {
        counts.iter().any(|&count| count != counts[0]).then(|| Self(counts.into()))
    }

    pub fn counts(&self) -> &[u32] {
        &self.0
    }
}

impl fmt::Display for RanksByHost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(u32::to_string)).join("+"))
    }
}

/// One invocation of a benchmark, or one table, with what it says about itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub rows: Vec<Measurement>,
    /// Where the run starts.
    pub line: usize,
    /// The line by which its results are complete, if there is one that says so.
    pub end: Option<usize>,
    /// Whether its log ends before the sizes that it announced, as that of a run that hangs does.
    pub stops_early: bool,
    /// `None` if unknown or not the same in all rows; so are `ranks` and `nodes`.
    pub collective: Option<Collective>,
    pub ranks: Option<u32>,
    pub nodes: Option<u32>,
    /// Each once, in the order of their ranks.
    pub hosts: Vec<String>,
    pub gpu: Option<String>,
    /// The hosts of one NVLink domain, which no log shows.
    pub domain: Option<u32>,
    /// `None` for a table that does not name it.
    pub library: Option<Library>,
    /// Whether the rows' algorithms, protocols and channels are what the library chose, and were not forced on it.
    pub shows_choices: bool,
    /// RCCL's versions follow NCCL's.
    pub nccl_version: Option<LoggedVersion>,
    pub startup: Startup,
    /// Where several jobs, each by itself, printed into one another: how many, and their hosts.
    pub jobs_apart: Option<(usize, Vec<String>)>,
    /// Where the file gives the size of one rank's block: the blocks in a row's size.
    pub blocks: Option<u32>,
    /// Written by collsim, not measured.
    pub is_simulated: bool,
    pub wrong_results: Vec<WrongResults>,
    pub failure: Option<Failure>,
}

/// What carried out the collectives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Library {
    /// Or RCCL.
    Nccl,
    Mpi,
}

impl Library {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nccl => "NCCL",
            Self::Mpi => "MPI",
        }
    }

    /// From a name such as `RCCL` or `Open MPI 5`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let known = [("nccl", Self::Nccl), ("rccl", Self::Nccl), ("mpi", Self::Mpi), ("mvapich", Self::Mpi)];
        let name = name.to_lowercase();
        known.into_iter().find(|(part, _)| name.contains(part)).map(|(_, library)| library)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LoggedVersion {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

/// A size at which the benchmark's check of the results failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrongResults {
    pub size: Bytes,
    /// Wrong elements, where the log counts them.
    pub count: Option<u64>,
    pub line: usize,
}

/// The first line that reports a run's failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub line: usize,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timings {
    pub runs: Vec<Run>,
}

/// Empty for a log without `NCCL_DEBUG=INFO`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Startup {
    /// The hosts whose traffic goes over TCP sockets.
    pub on_sockets: BTreeSet<String>,
    /// Those whose NICs reach a GPU only through the host's memory.
    pub without_gpudirect: BTreeSet<String>,
    /// The RDMA NICs that each host uses.
    pub nics: BTreeMap<String, u32>,
    pub channels: Option<u32>,
    /// Whether GPUs of one host are connected through its memory.
    pub uses_shared_memory: bool,
    /// Each that is named.
    pub versions: BTreeSet<LoggedVersion>,
}

impl Timings {
    pub fn rows(&self) -> impl Iterator<Item = &Measurement> {
        self.runs.iter().flat_map(|run| &run.rows)
    }
}

impl Run {
    /// Or gave wrong results.
    pub fn has_failed(&self) -> bool {
        self.failure.is_some() || !self.wrong_results.is_empty()
    }

    /// Why its times are not those of a working machine, in the word that a table's `flaw` column has for it.
    pub fn flaw(&self) -> Option<&'static str> {
        let flaws = [
            (!self.wrong_results.is_empty(), WRONG),
            (self.failure.is_some(), FAILED),
            (self.is_simulated, SIMULATED),
            (self.stops_early, UNFINISHED),
        ];
        flaws.into_iter().find(|(applies, _)| *applies).map(|(_, word)| word)
    }

    /// If it has no rows: the word by which the other rows of a table tell of its flaw.
    pub fn flaw_for_others(&self) -> Option<&'static str> {
        let flaw = if self.has_failed() { Some(BESIDE_FAILED) } else { self.stops_early.then_some(BESIDE_UNFINISHED) };
        flaw.filter(|_| self.rows.is_empty())
    }

    /// The reverse of [`Self::flaw`] and [`Self::flaw_for_others`].
    pub(crate) fn with_flaw(mut self, flaw: &str) -> Self {
        let wrong = |row: &Measurement| WrongResults { size: row.size, count: None, line: row.line };
        match flaw {
            WRONG => self.wrong_results = self.rows.iter().map(wrong).collect(),
            FAILED => self.failure = Some(Failure { line: self.line, text: "the table marks it as failed".into() }),
            BESIDE_FAILED => {
                let text = "the table tells of a failure that left no rows".into();
                self.failure = Some(Failure { line: self.line, text });
            }
            SIMULATED => self.is_simulated = true,
            _ => self.stops_early = true,
        }
        self
    }

    /// The run that a table amounts to.
    pub fn of(line: usize, rows: Vec<Measurement>) -> Self {
        fn shared<T: PartialEq>(rows: &[Measurement], field: impl Fn(&Measurement) -> T) -> Option<T> {
            rows.first().map(&field).filter(|first| rows.iter().all(|row| field(row) == *first))
        }
        Self {
            line,
            end: Some(line),
            collective: shared(&rows, |row| row.collective),
            ranks: shared(&rows, |row| row.ranks),
            nodes: shared(&rows, |row| row.nodes),
            rows,
            ..Self::default()
        }
    }
}

impl fmt::Display for LoggedVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

/// The three facts without which a time means nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CallFacts {
    pub collective: Option<Collective>,
    pub ranks: Option<u32>,
    pub nodes: Option<u32>,
}

impl CallFacts {
    /// Fills the gaps from the user's options.
    pub fn or(self, hints: &Hints) -> Self {
        Self {
            collective: self.collective.or(hints.collective),
            ranks: self.ranks.or(hints.ranks),
            nodes: self.nodes.or(hints.nodes),
        }
    }

    /// Fills the gaps that are left from the system that the rows are for.
    pub fn or_whole(self, system: WholeSystem) -> Self {
        let per_node = (system.ranks / system.nodes).max(1);
        let ranks = self.ranks.unwrap_or(self.nodes.map_or(system.ranks, |nodes| nodes.saturating_mul(per_node)));
        let nodes = self.nodes.unwrap_or(ranks.div_ceil(per_node));
        Self { collective: self.collective.or(Some(system.collective)), ranks: Some(ranks), nodes: Some(nodes) }
    }

    /// A measurement in this setting, or an error that asks for all the options that are missing.
    pub fn measurement(self, size: Bytes, time: Micros, line: usize) -> Result<Measurement> {
        let nodes = self.nodes.or(self.ranks.filter(|&ranks| ranks == 1));
        let (Some(collective), Some(ranks), Some(nodes)) = (self.collective, self.ranks, nodes) else {
            return Err(Self { nodes, ..self }.missing());
        };
        let (ranks, nodes) = (limits::count("ranks", ranks.into())?, limits::count("nodes", nodes.into())?);
        if nodes > ranks {
            return Err(Error::new(format!(
                "{ranks} cannot be on {nodes}",
                ranks = counted(ranks, "rank"),
                nodes = counted(nodes, "node")
            )));
        }
        Ok(Measurement {
            collective,
            ranks,
            nodes,
            ranks_by_host: None,
            algorithm: None,
            protocol: None,
            dtype: Dtype::default(),
            op: Op::default(),
            size: limits::size(size)?,
            gating: None,
            time: limits::time(time)?,
            channels: None,
            gpus_per_process: None,
            topology: None,
            method: Method::default(),
            line,
        })
    }

    fn missing(self) -> Error {
        let facts = [
            (self.collective.is_none(), "the collective", OptionName::Collective, "NAME"),
            (self.ranks.is_none(), "the number of ranks", OptionName::Ranks, "N"),
            (self.nodes.is_none(), "the number of nodes", OptionName::Nodes, "N"),
        ];
        let (facts, options): (Vec<_>, Vec<_>) = facts
            .into_iter()
            .filter(|fact| fact.0)
            .map(|(_, fact, option, value)| (fact, format!("{option} {value}")))
            .unzip();
        Error::new(format!("the file does not show {}", facts.join(" or ")))
            .with_hint(format!("pass `{}`", options.join(" ")))
    }
}

/// `number` times 10^`power` microseconds, or NaN. Moving the point in the text keeps 0.07 ms at exactly 70 us.
pub(crate) fn micros(number: &str, power: i32) -> Micros {
    let (digits, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let shifted = exponent.parse().map(|exponent: i32| format!("{digits}e{}", exponent.saturating_add(power)));
    Micros(shifted.ok().and_then(|shifted| shifted.parse().ok()).unwrap_or(f64::NAN))
}
