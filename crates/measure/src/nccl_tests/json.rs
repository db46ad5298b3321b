//! The JSON that nccl-tests writes with `-J`. It holds the whole environment, which is never quoted, and of which only
//! `NCCL_ALGO` and `NCCL_PROTO` are read.

use collsim_base::{Blocking, Bytes, Error, Method, Micros, Result, printable};
use serde::Deserialize;
use serde_json::Value;

use super::Command;
use super::draft::{Draft, LoggedDevice};
use super::header::version_from_code;
use super::row::{Check, Columns, LogRow};
use super::words::test_name;
use crate::input::{DataFormat, DataInput, excerpt};
use crate::{Failure, Timings, limits};

pub const FORMAT: DataFormat<Timings> = DataFormat { name: "nccl-tests JSON", recognises, read };

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    args: Vec<String>,
    nccl_version: Option<u32>,
    env: Value,
    /// A run that fails to start has none.
    config: Option<Config>,
    results: Vec<Entry>,
    out_of_bounds: Option<Footer>,
    #[serde(alias = "average_bus_bandwidith")]
    average_bus_bandwidth: Option<Footer>,
    /// NCCL's last warnings, fatal or not.
    errors: Vec<String>,
}

#[derive(Deserialize)]
struct Config {
    nthreads: u64,
    ngpus: u64,
    iterations: u64,
    aggregated_iterations: Option<u64>,
    #[serde(default)]
    graph: u32,
    #[serde(default)]
    blocking_collectives: Value,
    #[serde(default)]
    per_iter_timing: Value,
    #[serde(default)]
    devices: Vec<Process>,
}

#[derive(Deserialize)]
struct Process {
    #[serde(default)]
    group: u64,
    hostname: String,
    #[serde(default)]
    device_info: String,
}

#[derive(Deserialize)]
struct Entry {
    size: u64,
    count: u64,
    #[serde(rename = "type")]
    dtype: String,
    #[serde(default)]
    redop: String,
    #[serde(default)]
    root: Value,
    out_of_place: Option<Results>,
    in_place: Option<Results>,
}

/// Any of these may be the string `"nan"`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Results {
    time: Value,
    cpu_time: Value,
    alg_bw: Value,
    bus_bw: Value,
    nwrong: Value,
}

/// A check that a run makes once it has finished.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Footer {
    count: Value,
    okay: Value,
}

impl Footer {
    fn has_failed(&self) -> bool {
        self.okay == "false" || self.okay == false || number(&self.count) > 0.0
    }
}

fn recognises(input: &DataInput) -> bool {
    let is_object = input.text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    is_object && ["\"nccl_version\"", "\"out_of_place\"", "\"env\""].iter().any(|key| input.text.contains(key))
}

fn read(input: &DataInput) -> Result<Timings> {
    timings(input).map_err(|error| {
        // Without the line's text, which may be the environment.
        let plain = Error::new(error.message()).about(input.name());
        error.hint().into_iter().fold(plain, Error::with_hint)
    })
}

fn timings(input: &DataInput) -> Result<Timings> {
    let output: Output = serde_json::from_str(&input.text).map_err(|cause| {
        let hint = if cause.is_eof() { "the file is cut off" } else { "give the file as nccl-tests' `-J` wrote it" };
        Error::new(excerpt(&cause.to_string())).with_hint(hint)
    })?;
    let has_cpu_time = output.results.iter().flat_map(|entry| &entry.out_of_place).any(|it| !it.cpu_time.is_null());
    let mut draft = Draft {
        test: output.args.first().and_then(|program| test_name(program)).map(Into::into),
        columns: Some(Columns { has_cpu_time, ..Columns::CURRENT }),
        ..Draft::at(1)
    };
    if let Some(config) = &output.config {
        let gpus = limits::count("nthreads times ngpus", config.nthreads.saturating_mul(config.ngpus))?;
        (draft.gpus_per_process, draft.method) = (Some(gpus), output.method(config)?);
        draft.devices = config.devices(gpus)?;
    } else if draft.test.is_none() {
        return Err(Error::new("it has no `config`").with_hint("give the file as nccl-tests' `-J` wrote it"));
    }
    let variables = output.env.as_array().into_iter().flatten().filter_map(|it| it.as_str()?.split_once('='));
    variables.for_each(|(name, value)| draft.steering.set(name, value));
    draft.run.nccl_version = output.nccl_version.map(version_from_code);
    draft.run.failure = output.failure().map(|text| Failure { line: 1, text });
    if let Some(warning) = output.warning().filter(|_| output.out_of_bounds.is_some()) {
        input.note(1, format_args!("the run finished, after a warning from NCCL: {warning}"));
    }
    limits::rows(output.results.len())?;
    for entry in &output.results {
        match entry.out_of_place.as_ref() {
            Some(results) => draft.rows.push(entry.row(results)?),
            None => input.leave_out(1, format_args!("size {} has no out-of-place result", entry.size)),
        }
    }
    draft.run.end = output.out_of_bounds.as_ref().map(|_| 1);
    let is_excused = draft.is_wrong_by_design();
    input.timings(Some(draft.finish(input)?).filter(|_| !is_excused).into_iter().collect())
}

impl Output {
    fn method(&self, config: &Config) -> Result<Method> {
        let is_on = |flag: &Value| flag == "true" || flag == true || number(flag) > 0.0;
        // The configuration says only whether calls block; the arguments say how.
        let stated = Command::parse(&self.args).ok().map(|command| command.method.blocking);
        let mode = stated.filter(|mode| *mode != Blocking::No).unwrap_or(Blocking::WaitAndBarrier);
        Ok(Method {
            iterations: limits::count("iterations", config.iterations)?,
            grouped: limits::count("aggregated_iterations", config.aggregated_iterations.unwrap_or(1))?,
            blocking: if is_on(&config.blocking_collectives) { mode } else { Blocking::No },
            per_iteration_timing: is_on(&config.per_iter_timing),
            graph_launches: config.graph,
        })
    }

    fn warning(&self) -> Option<String> {
        self.errors.iter().map(|error| printable(excerpt(error.trim()))).find(|error| !error.is_empty())
    }

    /// An aborted run still closes its JSON, but writes no footer.
    fn failure(&self) -> Option<String> {
        let Some(values) = &self.out_of_bounds else {
            let cause = self.warning().map(|warning| format!(": {warning}")).unwrap_or_default();
            return Some(format!("it stopped before its final checks{cause}"));
        };
        if values.has_failed() {
            return Some(format!("{} values are out of bounds", number(&values.count)));
        }
        let is_slow = self.average_bus_bandwidth.as_ref().is_some_and(Footer::has_failed);
        is_slow.then(|| "its average bus bandwidth is below the floor of NCCL_TESTS_MIN_BW".into())
    }
}

impl Config {
    /// The file lists processes, each of which has `gpus` ranks.
    fn devices(&self, gpus: u32) -> Result<Vec<LoggedDevice>> {
        limits::rows(self.devices.len().saturating_mul(gpus as usize))?;
        let processes = self.devices.iter().flat_map(|process| std::iter::repeat_n(process, gpus as usize));
        let device = |(process, rank): (&Process, u64)| LoggedDevice {
            rank,
            group: process.group,
            host: excerpt(&process.hostname).into(),
            gpu: excerpt(&process.device_info).into(),
        };
        Ok(processes.zip(0..).map(device).collect())
    }
}

impl Entry {
    fn row(&self, results: &Results) -> Result<LogRow> {
        let time = Micros(number(&results.time));
        if results.cpu_time.is_null() {
            limits::time_or_zero(time).map_err(|error| error.about(format_args!("size {}", self.size)))?;
        }
        let check = |results: &Results| results.nwrong.as_f64().map_or(Check::NotRun, Check::of_count);
        Ok(LogRow {
            line: 1,
            size: Bytes(self.size),
            count: self.count,
            dtype: self.dtype.parse()?,
            op: self.redop.parse().ok(),
            has_root: number(&self.root) >= 0.0,
            time,
            algbw: number(&results.alg_bw),
            busbw: number(&results.bus_bw),
            choice: None,
            checks: [Some(check(results)), self.in_place.as_ref().map(check)],
        })
    }
}

/// A number, quoted or not; NaN for anything else.
fn number(value: &Value) -> f64 {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).unwrap_or(f64::NAN)
}
