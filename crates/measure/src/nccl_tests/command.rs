//! A benchmark's command line.

use collsim_terms::{Blocking, Collective, Dtype, Error, Method, Op, Result, unknown_name};
use collsim_units::Bytes;

use super::Step;
use super::launch::Launch;
use super::words::{DTYPES, collective_of, test_name};
use crate::limits;

/// What a command line asks nccl-tests to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub collective: Collective,
    pub min_bytes: Bytes,
    pub max_bytes: Bytes,
    pub step: Step,
    pub dtypes: Vec<Dtype>,
    pub ops: Vec<Op>,
    /// `None` for every root in turn.
    pub root: Option<u32>,
    /// In each process.
    pub threads: u32,
    /// Of each thread.
    pub gpus: u32,
    /// If a launcher states it; so is `nodes`.
    pub processes: Option<u32>,
    pub nodes: Option<u32>,
    /// Repeats of the whole sweep.
    pub cycles: u32,
    pub warmup_iterations: u32,
    pub method: Method,
    /// The `NCCL_*` assignments, in order.
    pub variables: Vec<(String, String)>,
    /// The names of the other assignments. Their values may be secrets, and are not kept.
    pub other_variables: Vec<String>,
    /// The flags given that cannot affect a simulation, each once, as in `-w (--warmup_iters)`.
    pub ignored_flags: Vec<String>,
}

/// Each flag's letter and long name. The last six are rccl-tests' own.
const FLAGS: [(char, &str); 37] = [
    ('b', "minbytes"),
    ('e', "maxbytes"),
    ('i', "stepbytes"),
    ('f', "stepfactor"),
    ('t', "nthreads"),
    ('g', "ngpus"),
    ('w', "warmup_iters"),
    ('n', "iters"),
    ('m', "agg_iters"),
    ('N', "run_cycles"),
    ('c', "check"),
    ('I', "per_iter_timing"),
    ('K', "per_iter_skip"),
    ('z', "blocking"),
    ('d', "datatype"),
    ('o', "op"),
    ('r', "root"),
    ('a', "average"),
    ('C', "report_cputime"),
    ('G', "cudagraph"),
    ('R', "local_register"),
    ('J', "output_file"),
    ('S', "report_timestamps"),
    ('p', "parallel_init"),
    ('y', "stream_null"),
    ('T', "timeout"),
    ('x', "cta_policy"),
    ('D', "device_implementation"),
    ('V', "device_cta_count"),
    ('M', "memory"),
    ('u', "unalign"),
    ('Y', "memory_type"),
    ('s', "stress_cycles"),
    ('F', "cache_flush"),
    ('E', "rotating_tensor"),
    ('q', "delay"),
    ('O', "out_of_place"),
];

impl Command {
    /// Reads the words of a command line, from its launcher or variables to its last flag.
    pub fn parse(words: &[String]) -> Result<Self> {
        let program = words.iter().enumerate().find_map(|(at, word)| Some((at, test_name(word)?)));
        let (at, test) = program.ok_or_else(|| {
            Error::new("the command runs no nccl-tests program")
                .with_hint("write it like `all_reduce_perf -b 8 -e 1G -f 2`")
        })?;
        let mut command = Self::new(collective_of(test)?, Launch::parse(&words[..at])?);
        let is_shell = |word: &str| word.starts_with(['|', '>', '&', ';']) || word.starts_with("2>");
        let mut words = words[at + 1..].iter().map(String::as_str).take_while(|word| !is_shell(word));
        while let Some(word) = words.next() {
            let (flag, attached) = flag(word)?;
            let value =
                attached.or_else(|| words.next()).ok_or_else(|| Error::new(format!("`{word}` needs a value")))?;
            command.set(flag, value).map_err(|error| error.about(format_args!("`-{} {value}`", flag.0)))?;
        }
        if command.method.graph_launches > 0 {
            // A captured graph has no place for a host-side event or barrier.
            command.method.per_iteration_timing = false;
            if command.method.blocking == Blocking::WaitAndUntimedBarrier {
                command.method.blocking = Blocking::No;
            }
        }
        let in_process = u64::from(limits::count("-t times -g", u64::from(command.threads) * u64::from(command.gpus))?);
        limits::count("ranks", in_process * u64::from(command.processes.unwrap_or(1)))?;
        command.requested_sizes(1)?;
        Ok(command)
    }

    pub fn gpus_per_process(&self) -> u32 {
        self.threads.saturating_mul(self.gpus)
    }

    /// If a launcher states the number of processes.
    pub fn ranks(&self) -> Option<u32> {
        self.processes.map(|processes| processes.saturating_mul(self.gpus_per_process()))
    }

    fn new(collective: Collective, launch: Launch) -> Self {
        Self {
            collective,
            min_bytes: Bytes::mib(32),
            max_bytes: Bytes::mib(32),
            step: Step::Add(Bytes::mib(1)),
            dtypes: vec![Dtype::F32],
            ops: vec![Op::Sum],
            root: Some(0),
            threads: 1,
            gpus: 1,
            processes: launch.processes,
            nodes: launch.nodes,
            cycles: 1,
            warmup_iterations: 1,
            method: Method::default(),
            variables: launch.variables,
            other_variables: launch.other_variables,
            ignored_flags: Vec::new(),
        }
    }

    fn set(&mut self, flag: (char, &str), value: &str) -> Result<()> {
        let number = || value.parse::<u32>().map_err(|_| Error::new("it is not a whole number, or is too large"));
        let count = || limits::count("it", number()?.into());
        match flag.0 {
            'b' => self.min_bytes = size(value)?,
            'e' => self.max_bytes = size(value)?,
            'i' if matches!(self.step, Step::Add(_)) => self.step = Step::Add(size(value)?),
            'f' if number()? > 1 => self.step = Step::Multiply(number()?),
            'f' => {}
            't' => self.threads = count()?,
            'g' => self.gpus = count()?,
            'n' => self.method.iterations = count()?,
            'm' => self.method.grouped = count()?,
            'N' if number()? == 0 => return Err(Error::new("it repeats for ever").with_hint("give a number of cycles")),
            'N' => self.cycles = count()?,
            'I' => self.method.per_iteration_timing = number()? != 0,
            'z' => self.method.blocking = Blocking::from_mode(number()?.into())?,
            'G' if number()? == 0 => self.method.graph_launches = 0,
            'G' => self.method.graph_launches = count()?,
            'd' if value == "all" => self.dtypes = DTYPES.map(|(dtype, _)| dtype).into(),
            'd' => self.dtypes = vec![value.parse()?],
            'o' if self.collective.reduces() => {
                self.ops = if value == "all" { Op::ALL.into() } else { vec![value.parse()?] };
            }
            'r' if self.collective.has_root() => {
                self.root = match value {
                    "-1" => None,
                    // nccl-tests documents `all`, but reads it as 0.
                    "all" => Some(0),
                    _ => Some(number()?),
                };
            }
            'D' if number()? > 0 => {
                return Err(Error::new("it runs the test's own kernel, which collsim does not model"));
            }
            'w' => {
                self.warmup_iterations = number()?;
                self.ignore(flag);
            }
            _ => self.ignore(flag),
        }
        Ok(())
    }

    fn ignore(&mut self, (letter, name): (char, &str)) {
        let flag = format!("-{letter} (--{name})");
        if !self.ignored_flags.contains(&flag) {
            self.ignored_flags.push(flag);
        }
    }
}

/// The flag in `word`, and the value attached to it as in `-b8` or `--minbytes=8`.
fn flag(word: &str) -> Result<((char, &'static str), Option<&str>)> {
    let found = FLAGS.into_iter().find_map(|flag| {
        let long = word.strip_prefix("--").and_then(|long| long.strip_prefix(flag.1));
        match long.filter(|rest| rest.is_empty() || rest.starts_with('=')) {
            Some(rest) => Some((flag, rest.strip_prefix('='))),
            None => {
                word.strip_prefix('-')?.strip_prefix(flag.0).map(|rest| (flag, Some(rest).filter(|it| !it.is_empty())))
            }
        }
    });
    found.ok_or_else(|| unknown_name("nccl-tests flag", word, FLAGS.map(|(_, name)| format!("--{name}"))))
}

/// A size as nccl-tests reads it: only the first letter after the number counts, and it is binary.
fn size(text: &str) -> Result<Bytes> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let scale = match text[number.len()..].chars().next().map(|letter| letter.to_ascii_uppercase()) {
        None => Some(Bytes(1)),
        Some('K') => Some(Bytes::kib(1)),
        Some('M') => Some(Bytes::mib(1)),
        Some('G') => Some(Bytes::gib(1)),
        Some(_) => None,
    };
    match (number.trim().parse::<f64>(), scale) {
        (Ok(number), Some(scale)) if number >= 0.0 => limits::size(Bytes((number * scale.0 as f64) as u64)),
        _ => {
            Err(Error::new("it is not a size that nccl-tests reads")
                .with_hint("write a number, then K, M, G or nothing"))
        }
    }
}
