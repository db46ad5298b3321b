//! The table of a log: its columns, which changed over the years, and its rows.

use collsim_base::{Bytes, Dtype, Micros, NcclAlgorithm, Op, Protocol, Result};

use crate::input::parse_field;
use crate::limits;
use crate::timings::micros;

/// What a table's heading says.
#[derive(Clone, Copy, Debug)]
pub struct Columns {
    pub has_op: bool,
    pub has_root: bool,
    /// The check counts wrong elements; older ones give the largest deviation.
    pub counts_wrong: bool,
    /// The time is that of the host's enqueueing (`-C 1`).
    pub has_cpu_time: bool,
    pub has_iteration_statistics: bool,
    pub in_milliseconds: bool,
}

impl Columns {
    pub const CURRENT: Self = Self {
        has_op: true,
        has_root: true,
        counts_wrong: true,
        has_cpu_time: false,
        has_iteration_statistics: false,
        in_milliseconds: false,
    };

    pub fn parse(words: &[&str]) -> Option<Self> {
        let has = |name: &str| words.iter().any(|word| word.eq_ignore_ascii_case(name));
        (has("algbw") && has("busbw") && has("type")).then(|| Self {
            has_op: has("redop") || has("op"),
            has_root: has("root"),
            counts_wrong: has("#wrong"),
            has_cpu_time: has("cputime"),
            has_iteration_statistics: has("i_min"),
            in_milliseconds: has("bytes"),
        })
    }

    /// The results come twice, out-of-place first.
    fn results_width(self) -> usize {
        if self.has_iteration_statistics { 8 } else { 4 }
    }
}

/// The outcome of checking a collective's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    NotRun,
    Passed,
    Failed { count: Option<u64> },
}

impl Check {
    pub fn of_count(wrong: f64) -> Self {
        if wrong == 0.0 { Self::Passed } else { Self::Failed { count: Some(wrong as u64).filter(|&count| count > 0) } }
    }

    fn parse(field: &str, columns: Columns) -> Self {
        match field.parse() {
            _ if field.ends_with('*') => Self::Failed { count: None },
            Ok(wrong) if columns.counts_wrong => Self::of_count(wrong),
            Ok(_) => Self::Passed,
            Err(_) => Self::NotRun,
        }
    }
}

/// What RCCL ran, which rccl-tests prints on request.
#[derive(Clone, Copy, Debug)]
pub struct RcclChoice {
    pub algorithm: NcclAlgorithm,
    pub protocol: Protocol,
    pub channels: u32,
}

impl RcclChoice {
    /// From `RING SIMPLE 56` among the words that follow a row's figures.
    fn find(words: &[&str]) -> Option<Self> {
        words.array_windows::<3>().filter(|[name, ..]| !is_figure(name)).find_map(|[algorithm, protocol, channels]| {
            let channels = limits::count("channels", channels.parse().ok()?).ok()?;
            Some(Self { algorithm: algorithm.parse().ok()?, protocol: protocol.parse().ok()?, channels })
        })
    }

    /// As a table's `algorithm` column has it.
    pub fn name(self) -> String {
        self.algorithm.name().trim_start_matches("nccl-").into()
    }
}

/// A row as printed. Time and bandwidths are out-of-place.
#[derive(Clone, Debug)]
pub struct LogRow {
    pub line: usize,
    pub size: Bytes,
    pub count: u64,
    pub dtype: Dtype,
    pub op: Option<Op>,
    pub has_root: bool,
    pub time: Micros,
    pub algbw: f64,
    pub busbw: f64,
    pub choice: Option<RcclChoice>,
    /// Out-of-place and in-place, as far as the row goes.
    pub checks: [Option<Check>; 2],
}

/// The fields of a row so far: it is printed in pieces, and other output may come between them.
pub struct Pieces<'a> {
    pub line: usize,
    size_count_type: [&'a str; 3],
    op: Option<Op>,
    figures: Vec<&'a str>,
    choice: Option<RcclChoice>,
}

impl<'a> Pieces<'a> {
    /// Finds a size, a count and a type, behind whatever prefix.
    pub fn start(line: usize, words: &[&'a str]) -> Option<Self> {
        let starts_row =
            |three: &[&str]| three[..2].iter().all(|word| word.parse::<f64>().is_ok()) && is_dtype(three[2]);
        let (size_count_type, rest) = words[words.windows(3).position(starts_row)?..].split_first_chunk()?;
        let op = rest.first().filter(|word| is_op(word));
        let figures = rest.iter().skip(usize::from(op.is_some())).copied().take_while(|word| is_figure(word)).collect();
        let (op, choice) = (op.and_then(|op| op.parse().ok()), RcclChoice::find(&rest[usize::from(op.is_some())..]));
        Some(Self { line, size_count_type: *size_count_type, op, figures, choice })
    }

    /// Takes `words` if they are one of the row's missing groups of results.
    pub fn resume(&mut self, words: &[&'a str], columns: Columns) -> bool {
        let figures: Vec<_> = words.iter().copied().take_while(|word| is_figure(word)).collect();
        let resumes = figures.len() >= 4 && self.figures.len() < 2 * columns.results_width();
        if resumes {
            self.figures.extend(figures);
            self.choice = self.choice.or_else(|| RcclChoice::find(words));
        }
        resumes
    }

    /// Whether the row is as long as one with both groups of results.
    pub fn is_whole(&self) -> bool {
        self.figures.len() >= 8
    }

    /// `None` if the row stops before its bandwidths, as its time may then have lost digits.
    pub fn finish(&self, columns: Option<Columns>) -> Result<Option<LogRow>> {
        let columns = columns.unwrap_or(Columns { has_root: self.figures.len() % 4 == 1, ..Columns::CURRENT });
        let Some((root, results @ [time, algbw, busbw, ..])) = self.figures.split_at_checked(columns.has_root.into())
        else {
            return Ok(None);
        };
        let [size, count, dtype] = self.size_count_type;
        let check = |at: usize| results.get(at).map(|field| Check::parse(field, columns));
        Ok(Some(LogRow {
            line: self.line,
            size: Bytes(parse_field("size", size)?),
            count: parse_field("count", count)?,
            dtype: dtype.parse()?,
            op: self.op,
            has_root: root.first().is_some_and(|root| !root.starts_with('-')),
            time: micros(time, if columns.in_milliseconds { 3 } else { 0 }),
            algbw: parse_field("algbw", algbw)?,
            busbw: parse_field("busbw", busbw)?,
            choice: self.choice,
            checks: [check(3), check(3 + columns.results_width())],
        }))
    }
}

/// Whether `word` could be any field of a row.
pub fn is_field(word: &str) -> bool {
    is_figure(word) || is_op(word) || is_dtype(word)
}

pub fn is_figure(word: &str) -> bool {
    word.eq_ignore_ascii_case("N/A") || word.trim_end_matches(['*', '%']).parse::<f64>().is_ok()
}

fn is_op(word: &str) -> bool {
    Op::ALL.iter().map(|op| op.name()).chain(["none"]).any(|name| name.eq_ignore_ascii_case(word))
}

fn is_dtype(word: &str) -> bool {
    // Most words fail the first test, which is far cheaper than the error of a failed parse.
    word.starts_with(['f', 'd', 'i', 'u', 'h', 'b', 'c', 'F', 'D', 'I', 'U', 'H', 'B', 'C'])
        && word.parse::<Dtype>().is_ok()
}
