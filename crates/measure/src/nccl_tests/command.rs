//! A benchmark's command line.

use collsim_base::{Blocking, Bytes, Collective, Dtype, Error, Method, Op, Result, unknown_name};

use super::launch::Launch;
use super::words::{DTYPES, collective_of, integer, test_name};
use super::{CommunicatorSplit, SizeStep};
use crate::input::excerpt;
use crate::limits;

/// What a command line asks nccl-tests to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub collective: Collective,
    pub min_bytes: Bytes,
    pub max_bytes: Bytes,
    pub step: SizeStep,
    pub dtypes: Vec<Dtype>,
    pub ops: Vec<Op>,
    /// `None` for every root in turn.
    pub root: Option<u32>,
    /// In each process.
    pub threads: u32,
    /// Of each thread.
    pub gpus: u32,
    pub launch: Launch,
    pub split: Option<CommunicatorSplit>,
    /// Repeats of the whole sweep.
    pub cycles: u32,
    pub warmup_iterations: u32,
    pub method: Method,
    /// The flags given that cannot affect a simulation, each once, as in `-w (--warmup_iters)`.
    pub ignored_flags: Vec<String>,
    /// What is not followed, or would not do what it seems to.
    pub notes: Vec<String>,
}

/// Each flag's letter and long name. Those from [`RCCL_FLAGS`] on are rccl-tests' own.
const FLAGS: [(char, &str); 46] = [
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
    ('u', "cumask"),
    ('A', "output_algo_proto_channels"),
    ('Z', "rccl_output_format"),
    ('Z', "output_format"),
    ('X', "rccl_output_file"),
    ('M', "memory_report"),
    ('q', "delay_inout_place"),
    ('F', "enable_cache_flush"),
    ('E', "enable_rotating_tensor"),
];
const RCCL_FLAGS: usize = 31;

impl Command {
    /// Reads the words of a command line, from its launcher or variables to its last flag.
    pub fn parse(words: &[String]) -> Result<Self> {
        let program = words.iter().enumerate().find_map(|(at, word)| Some((at, test_name(word)?)));
        let (at, test) = program.ok_or_else(|| {
            Error::new("the command runs no nccl-tests program")
                .with_hint("write it like `all_reduce_perf -b 8 -e 1G -f 2`")
        })?;
        let mut command = Self::new(collective_of(test)?, Launch::parse(&words[..at])?);
        command.split = CommunicatorSplit::of(&command.launch.variables)?;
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
        limits::count("ranks", in_process * u64::from(command.launch.processes.unwrap_or(1)))?;
        command.requested_sizes(1)?;
        if command.min_bytes.is_zero() {
            command.notes.push("nccl-tests itself would hang: its warm-up doubles the size from `-b 0`".into());
        }
        Ok(command)
    }

    pub fn gpus_per_process(&self) -> u32 {
        self.threads.saturating_mul(self.gpus)
    }

    /// If a launcher states the number of processes.
    pub fn ranks(&self) -> Option<u32> {
        self.launch.processes.map(|processes| processes.saturating_mul(self.gpus_per_process()))
    }

    fn new(collective: Collective, launch: Launch) -> Self {
        Self {
            collective,
            min_bytes: Bytes::mib(32),
            max_bytes: Bytes::mib(32),
            step: SizeStep::Add(Bytes::mib(1)),
            dtypes: vec![Dtype::F32],
            ops: vec![Op::Sum],
            root: Some(0),
            threads: 1,
            gpus: 1,
            split: None,
            cycles: 1,
            warmup_iterations: 1,
            method: Method::default(),
            ignored_flags: Vec::new(),
            notes: launch.notes.clone(),
            launch,
        }
    }

    fn set(&mut self, flag: (char, &str), value: &str) -> Result<()> {
        let number = || integer(value).ok_or_else(|| Error::new("it is not a whole number, or is too large"));
        let count = || limits::count("it", number()?.into());
        match flag.0 {
            'b' => self.min_bytes = size(value)?,
            'e' => self.max_bytes = size(value)?,
            'i' if matches!(self.step, SizeStep::Add(_)) => self.step = SizeStep::Add(size(value)?),
            'f' if number()? > 1 => self.step = SizeStep::Multiply(number()?),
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
            'd' => {
                let names = DTYPES.into_iter().chain([(Dtype::F8E4M3, "fp8_e4m3"), (Dtype::F8E5M2, "fp8_e5m2")]);
                self.dtypes = vec![self.named('d', value, &Vec::from_iter(names), (Dtype::F32, "float"))];
            }
            'o' if self.collective.reduces() && value == "all" => self.ops = Op::ALL.into(),
            'o' if self.collective.reduces() => {
                let names = Vec::from_iter(Op::ALL.iter().map(|&op| (op, op.name())));
                self.ops = vec![self.named('o', value, &names, (Op::Sum, "sum"))];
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
            'R' if number()? > 0 => self.notes.push(format!(
                "`-R {value}` registers the buffers, so NCCL may run other kernels than those simulated, and the real \
                 times will differ"
            )),
            'w' => {
                self.warmup_iterations = number()?;
                self.ignore(flag);
            }
            _ => self.ignore(flag),
        }
        Ok(())
    }

    /// nccl-tests knows one spelling of each name, and takes its default for any other.
    fn named<T: Copy>(&mut self, letter: char, value: &str, names: &[(T, &str)], default: (T, &str)) -> T {
        let found = names.iter().find(|(_, name)| *name == value).map(|&(item, _)| item);
        found.unwrap_or_else(|| {
            let (known, value) = (Vec::from_iter(names.iter().map(|it| it.1)).join(", "), excerpt(value));
            self.notes
                .push(format!("nccl-tests reads `-{letter} {value}` as {}, since it knows only {known}", default.1));
            default.0
        })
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
    let found = match word.strip_prefix("--") {
        Some(long) => {
            let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
            long_flag(name).map(|flag| (flag, value))
        }
        None => FLAGS.into_iter().find_map(|flag| {
            word.strip_prefix('-')?.strip_prefix(flag.0).map(|rest| (flag, Some(rest).filter(|it| !it.is_empty())))
        }),
    };
    found.ok_or_else(|| unknown_name("nccl-tests flag", word, FLAGS.map(|(_, name)| format!("--{name}"))))
}

/// As `getopt_long` finds it: by its name, or by a start that no other flag of the program has.
fn long_flag(name: &str) -> Option<(char, &'static str)> {
    let only = |flags: &[(char, &'static str)]| {
        let mut matches = flags.iter().filter(|flag| flag.1.starts_with(name));
        matches.next().filter(|_| matches.next().is_none()).copied()
    };
    FLAGS.into_iter().find(|flag| flag.1 == name).or_else(|| only(&FLAGS[..RCCL_FLAGS])).or_else(|| only(&FLAGS))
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
