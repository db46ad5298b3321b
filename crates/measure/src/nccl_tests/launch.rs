//! The part of a command line before the benchmark: launchers, wrappers and variables.

use collsim_terms::{Error, Result};

use crate::limits;

pub struct Launch {
    pub processes: Option<u32>,
    pub nodes: Option<u32>,
    pub variables: Vec<(String, String)>,
    pub other_variables: Vec<String>,
}

/// A launcher's names, and its spellings of three counts.
struct Launcher {
    programs: &'static [&'static str],
    processes: &'static [&'static str],
    nodes: &'static [&'static str],
    processes_per_node: &'static [&'static str],
}

const LAUNCHERS: [Launcher; 2] = [
    Launcher {
        programs: &["mpirun", "mpiexec", "mpiexec.hydra", "orterun"],
        processes: &["-np", "--np", "-n", "--n"],
        nodes: &[],
        processes_per_node: &["-N", "-npernode", "--npernode", "-ppn", "--ppn"],
    },
    Launcher {
        programs: &["srun"],
        processes: &["-n", "--ntasks"],
        nodes: &["-N", "--nodes"],
        processes_per_node: &["--ntasks-per-node"],
    },
];

impl Launch {
    pub fn parse(words: &[String]) -> Result<Self> {
        let (variables, others): (Vec<_>, Vec<_>) =
            variables(words).into_iter().partition(|(name, _)| name.starts_with("NCCL_"));
        let other_variables = others.into_iter().map(|(name, _)| name).collect();
        let launcher = words.iter().enumerate().find_map(|(at, word)| {
            let program = word.rsplit('/').next()?;
            LAUNCHERS.iter().find(|launcher| launcher.programs.contains(&program)).map(|it| (it, &words[at..]))
        });
        let Some((launcher, words)) = launcher else {
            return Ok(Self { processes: None, nodes: None, variables, other_variables });
        };
        let (processes, nodes) = (count(words, launcher.processes)?, count(words, launcher.nodes)?);
        let per_node = count(words, launcher.processes_per_node)?;
        let product = nodes.zip(per_node).map(|(a, b)| limits::count("processes", u64::from(a) * u64::from(b)));
        Ok(Self {
            processes: processes.or(product.transpose()?),
            nodes: nodes.or(processes.zip(per_node).map(|(processes, per_node)| processes.div_ceil(per_node))),
            variables,
            other_variables,
        })
    }
}

/// The value of the first of `options`, written as `-n 4`, `-n4` or `--ntasks=4`.
fn count(words: &[String], options: &[&str]) -> Result<Option<u32>> {
    let given = words.iter().enumerate().find_map(|(at, word)| {
        options.iter().find_map(|option| match word.strip_prefix(option)? {
            "" => Some((option, words.get(at + 1).map_or("", String::as_str))),
            rest if rest.starts_with(|c: char| c == '=' || c.is_ascii_digit()) => {
                Some((option, rest.trim_start_matches('=')))
            }
            _ => None,
        })
    });
    let Some((option, value)) = given else { return Ok(None) };
    let number = value.parse().map_err(|_| Error::new(format!("the launcher's `{option} {value}` is not a number")))?;
    limits::count(option, number).map(Some)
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
