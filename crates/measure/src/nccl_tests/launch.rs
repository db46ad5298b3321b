//! The part of a command line before the benchmark: launchers, wrappers and variables.

use collsim_base::{Error, Result, counted};

use super::hosts;
use crate::input::excerpt;
use crate::limits;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// If a launcher states it; so are the next two.
    pub processes: Option<u32>,
    pub nodes: Option<u32>,
    pub processes_per_node: Option<u32>,
    /// Where a launcher fills one node after another: the processes that each gets.
    pub processes_by_node: Vec<u32>,
    /// The names of the first nodes, as far as a launcher gives them.
    pub hosts: Vec<String>,
    /// Whether processes are dealt round the nodes, and do not fill one after another.
    pub is_cyclic: bool,
    /// The `NCCL_*` assignments, in order.
    pub variables: Vec<(String, String)>,
    /// The names of the other assignments. Their values may be secrets, and are not kept.
    pub other_variables: Vec<String>,
    /// What is not followed.
    pub(super) notes: Vec<String>,
}

/// A launcher's names, and its spellings of what places processes.
struct Launcher {
    programs: &'static [&'static str],
    processes: &'static [&'static str],
    nodes: &'static [&'static str],
    processes_per_node: &'static [&'static str],
    hosts: &'static [&'static str],
    mapping: &'static [&'static str],
    /// These depend on files or hardware that a command does not show.
    not_followed: &'static [&'static str],
    /// Whether an option has at most one value, which may be attached to a single letter even if it is no number.
    has_getopt: bool,
}

const LAUNCHERS: [Launcher; 2] = [
    Launcher {
        programs: &["mpirun", "mpiexec", "mpiexec.hydra", "orterun", "prterun", "mpirun.openmpi", "mpirun.mpich"],
        processes: &["-np", "--np", "-n", "--n"],
        nodes: &[],
        processes_per_node: &["-N", "-npernode", "--npernode", "-ppn", "--ppn", "-perhost"],
        hosts: &["-H", "-host", "--host", "-hosts", "--hosts"],
        mapping: &["--map-by", "-map-by"],
        not_followed: &[
            "--hostfile",
            "-hostfile",
            "--machinefile",
            "-machinefile",
            "-f",
            "--rankfile",
            "-rf",
            "--npersocket",
            "-npersocket",
            "--rank-by",
        ],
        has_getopt: false,
    },
    Launcher {
        programs: &["srun"],
        processes: &["-n", "--ntasks"],
        nodes: &["-N", "--nodes"],
        processes_per_node: &["--ntasks-per-node", "--tasks-per-node"],
        hosts: &["-w", "--nodelist"],
        mapping: &["-m", "--distribution"],
        not_followed: &["-F", "--nodefile", "--ntasks-per-gpu", "--ntasks-per-socket"],
        has_getopt: true,
    },
];

impl Launch {
    pub fn parse(words: &[String]) -> Result<Self> {
        let (variables, others): (Vec<_>, Vec<_>) =
            variables(words).into_iter().partition(|(name, _)| name.starts_with("NCCL_"));
        let other_variables = others.into_iter().map(|(name, _)| name).collect();
        let mut launch = Self { variables, other_variables, ..Self::default() };
        let line = words.iter().enumerate().find_map(|(at, word)| {
            let program = word.rsplit('/').next()?;
            let launcher = LAUNCHERS.iter().find(|launcher| launcher.programs.contains(&program))?;
            Some(Line::new(launcher, &words[at + 1..]))
        });
        line.map_or(Ok(()), |line| launch.follow(line))?;
        Ok(launch)
    }

    fn follow(&mut self, line: Line) -> Result<()> {
        let Line { launcher, words } = line;
        let has = |flag: &str| words.iter().any(|word| word.starts_with('-') && word.trim_start_matches('-') == flag);
        (self.processes, self.nodes) = (line.count(launcher.processes)?, line.count(launcher.nodes)?);
        self.processes_per_node = line.count(launcher.processes_per_node)?.or(has("pernode").then_some(1));
        self.is_cyclic = has("bynode");
        line.values(launcher.mapping).try_for_each(|(option, policy)| self.map_by(option, policy))?;
        line.values(launcher.not_followed).for_each(|(option, _)| self.pass_over(option));
        let listed = hosts::parse(line.values(launcher.hosts).map(|(_, list)| list)).unwrap_or_else(|error| {
            self.notes.push(format!("the launcher's hosts are not followed: {}", error.message()));
            Default::default()
        });
        let slots;
        (self.hosts, slots) = listed.into_iter().unzip();
        self.spread(slots)?;
        self.hosts.truncate(self.nodes.unwrap_or(0) as usize);
        Ok(())
    }

    /// Open MPI's `ppr:4:node` or `node:PE=2`, and Slurm's `cyclic:block`.
    fn map_by(&mut self, option: &str, policy: &str) -> Result<()> {
        let lower = policy.to_lowercase();
        match Vec::from_iter(lower.split([':', ',']))[..] {
            ["ppr", each, "node", ..] => self.processes_per_node = Some(count(option, each)?),
            ["node" | "cyclic", ..] => self.is_cyclic = true,
            [first, ..]
                if matches!(first, "ppr" | "seq" | "arbitrary") || first.contains('=') || lower.contains("span") =>
            {
                self.pass_over(&format!("{option} {}", excerpt(policy)));
            }
            // The others fill one node after another.
            _ => {}
        }
        Ok(())
    }

    fn pass_over(&mut self, option: &str) {
        self.notes.push(format!("the launcher's `{option}` is not followed"));
    }

    /// Completes the counts of processes and nodes from each other and from the hosts' `slots`.
    fn spread(&mut self, slots: Vec<u32>) -> Result<()> {
        let listed = Some(slots.len() as u32).filter(|&hosts| hosts > 0);
        let total = slots.iter().copied().map(u64::from).sum::<u64>();
        let implied = match (self.nodes.or(listed), self.processes_per_node) {
            (Some(nodes), Some(each)) => Some(u64::from(nodes) * u64::from(each)),
            _ => listed.filter(|_| self.nodes.is_none()).map(|_| total),
        };
        let Some(processes) = self.processes.map(u64::from).or(implied) else { return Ok(()) };
        let processes = limits::count("processes", processes)?;
        let nodes = match (self.nodes, self.processes_per_node, listed) {
            (Some(nodes), ..) => Some(nodes.min(processes)),
            (None, Some(each), Some(listed)) if processes.div_ceil(each) > listed => {
                let message = format!(
                    "{processes} processes, {each} to a node, do not fit on {listed}",
                    listed = counted(listed, "host")
                );
                return Err(Error::new(message));
            }
            (None, Some(each), _) if self.is_cyclic => Some(processes.div_ceil(each)),
            (None, Some(each), _) => Some(self.fill(std::iter::repeat(each), processes)),
            (None, None, Some(listed)) if self.is_cyclic || total < processes.into() => Some(listed.min(processes)),
            (None, None, Some(_)) => Some(self.fill(slots.into_iter(), processes)),
            (None, None, None) => None,
        };
        (self.processes, self.nodes) = (Some(processes), nodes);
        Ok(())
    }

    /// The hosts that `processes` take when each is filled before the next.
    fn fill(&mut self, slots: impl Iterator<Item = u32>, processes: u32) -> u32 {
        let taken = slots.scan(processes, |left, slots| {
            let taken = slots.min(*left);
            *left -= taken;
            (taken > 0).then_some(taken)
        });
        self.processes_by_node = taken.collect();
        self.processes_by_node.len() as u32
    }
}

/// The words after a launcher's name.
#[derive(Clone, Copy)]
struct Line<'a> {
    launcher: &'static Launcher,
    words: &'a [String],
}

impl<'a> Line<'a> {
    /// Without the options of a wrapper, such as `nice -n 5`, where it can be told where that starts.
    fn new(launcher: &'static Launcher, words: &'a [String]) -> Self {
        let takes_value = |word: &String| word.starts_with('-') && !word.contains('=');
        let is_program =
            |&at: &usize| !words[at].starts_with(['-', '$']) && !words[..at].last().is_some_and(takes_value);
        let end = (0..words.len()).find(is_program).filter(|_| launcher.has_getopt);
        Self { launcher, words: &words[..end.unwrap_or(words.len())] }
    }

    /// Each use of one of `options`, written as `-n 4`, `-n4` or `--ntasks=4`, and its value.
    fn values(self, options: &'static [&'static str]) -> impl Iterator<Item = (&'static str, &'a str)> {
        self.words.iter().enumerate().filter_map(move |(at, word)| {
            options.iter().find_map(|&option| match word.strip_prefix(option)? {
                "" => Some((option, self.words.get(at + 1).map_or("", String::as_str))),
                rest if rest.starts_with(|c: char| c == '=' || c.is_ascii_digit()) => {
                    Some((option, rest.trim_start_matches('=')))
                }
                rest => (self.launcher.has_getopt && option.len() == 2).then_some((option, rest)),
            })
        })
    }

    fn count(self, options: &'static [&'static str]) -> Result<Option<u32>> {
        self.values(options).next().map(|(option, value)| count(option, value)).transpose()
    }
}

fn count(option: &str, value: &str) -> Result<u32> {
    let number = value.parse().map_err(|_| Error::new(format!("the launcher's `{option} {value}` is not a number")))?;
    limits::count(option, number)
}

/// Variables, however they are passed: `NCCL_X=1`, `-x NCCL_X=1`, `-genv NCCL_X 1`, `--export=ALL,NCCL_X=1`.
fn variables(words: &[String]) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for (at, word) in words.iter().enumerate() {
        match &words[at..] {
            [option, name, value, ..] if option == "-genv" || option == "-env" => {
                variables.extend(Some((name.as_str(), value.as_str())).filter(|_| !name.contains('=')));
            }
            _ if word.starts_with("--export=") || word.starts_with("ALL,") => {
                variables.extend(word.trim_start_matches("--export=").split(',').filter_map(|it| it.split_once('=')));
            }
            _ => variables.extend(word.split_once('=')),
        }
    }
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    variables.into_iter().filter(|(name, _)| is_name(name)).map(|(name, value)| (name.into(), value.into())).collect()
}
