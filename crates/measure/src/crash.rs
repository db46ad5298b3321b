//! The lines by which a job's output shows a crash, and the runs that they belong to.

use crate::input::{DataFormat, DataInput, excerpt};
use crate::{Failure, Run, Timings, launcher};

/// All that a job printed before it got to any table, or what it sent to standard error.
pub const FORMAT: DataFormat<Timings> = DataFormat {
    name: "log of a crash",
    recognises: |input| is_output(input) && !attribute(Vec::new(), input).is_empty(),
    read: |input| Ok(Timings { runs: attribute(Vec::new(), input) }),
};

/// A process or its job has died.
const DEATHS: &[&str] = &[
    // The benchmark
    "Test NCCL failure",
    "Test CUDA failure",
    "Test HIP failure",
    "Test MPI failure",
    "Test failure",
    "Test timeout",
    "Invalid number of GPUs",
    // A shell that cannot start it. Sound jobs say the same of other programs.
    "_perf: command not found",
    "_perf: not found",
    "_perf: No such file",
    "_perf: Permission denied",
    "_perf: cannot execute",
    "mpirun: command not found",
    // Signals, the C library, the loader and the kernel
    "Segmentation fault",
    "segmentation fault  ",
    "segfault at",
    "core dumped",
    "Bus error",
    "Illegal instruction",
    "Floating point exception",
    "Caught signal",
    "received signal",
    "(SIGSEGV)",
    "(SIGABRT)",
    "(SIGKILL)",
    "(SIGBUS)",
    "terminate called",
    "stack smashing detected",
    "double free or corruption",
    "Assertion `",
    "Traceback (most recent call last)",
    "error while loading shared libraries",
    "symbol lookup error",
    "not found (required by",
    "Out of memory: Kill",
    // MPI
    "exited on signal",
    "died from signal",
    "terminated by signal",
    "KILLED BY SIGNAL",
    "BAD TERMINATION",
    "MPI_ABORT",
    "MPI_Abort",
    "MPI_ERRORS_ARE_FATAL",
    "An error occurred in MPI",
    "Fatal error in",
    "mpirun has exited due to",
    "was unable to launch",
    "was unable to reliably start",
    "has lost communication",
    "not enough slots available",
    // Schedulers
    "slurmstepd: error: ***",
    "CANCELLED AT",
    "Exceeded job memory limit",
    "DUE TO TIME LIMIT",
    "DUE TO NODE FAILURE",
    "Node failure on",
    "Job step aborted",
    "Force Terminated",
    "Unable to create step",
    "Unable to allocate resources",
    "execve():",
    "oom-kill",
    "oom_kill",
    "OOMKilled",
    "Out Of Memory",
    "PBS: job killed",
    "TERM_RUNLIMIT",
    "TERM_MEMLIMIT",
    // NCCL, the GPU and the network
    "NCCL error",
    "NCCL Error",
    "NCCL failure",
    "ncclSystemError",
    "ncclInternalError",
    "ncclRemoteError",
    "ncclUnhandledCudaError",
    "unhandled system error",
    "unhandled cuda error",
    "collective operation timeout",
    "CUDA error",
    "CUDA Error",
    "Cuda error",
    "CUDA failure",
    "Cuda failure",
    "CUDA out of memory",
    "HIP error",
    "HIP failure",
    "HSA_STATUS_ERROR",
    "Memory access fault by GPU",
    "NVRM: Xid",
    "fallen off the bus",
    "GPU is lost",
    "Got completion",
    "retry count exceeded",
    "Call to ibv_",
    "socketStartConnect",
    "Error while creating shared memory",
    "Duplicate GPU detected",
];
/// A job can get over these.
const ERRORS: [&str; 5] = [
    "srun: error",
    "ssh: connect to host",
    "ssh: Could not resolve hostname",
    "Permission denied (publickey",
    "Failed to initialize NVML",
];
/// A shell or a launcher says only this, after a process's number or by itself.
const SIGNALS: [&str; 3] = ["Aborted", "Killed", "Terminated"];
/// A launcher passes on a process's status.
const STATUSES: [&str; 5] = [
    "non-zero exit code",
    "exited with non-zero status",
    "Exited with exit code",
    "exited with code 1",
    "ChildFailedError",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Death,
    /// It says nothing new after a run that has failed.
    Status,
    /// The job has got over it if results follow.
    Error,
    /// Sound runs have these too, so it counts only as the last word of one that did not finish.
    Warning,
}

/// And neither a script nor a document, which only quote.
fn is_output(input: &DataInput) -> bool {
    !["#!", "{", "<"].iter().any(|start| input.text.starts_with(start))
}

/// Whether NCCL got as far as destroying a communicator.
pub fn has_ended_well(input: &DataInput) -> bool {
    input.text.contains("Destroy COMPLETE")
}

/// For a file whose results cannot be read, and so cannot show that the job got over an error.
pub fn beyond_doubt(input: &DataInput) -> Option<Failure> {
    let (line, text, _) = signs(input).find(|(.., sign)| matches!(sign, Sign::Death | Sign::Status))?;
    is_output(input).then(|| Failure { line, text: excerpt(text).into() })
}

fn signs<'a>(input: &'a DataInput) -> impl Iterator<Item = (usize, &'a str, Sign)> {
    // One search of the whole text rules most phrases out.
    let [deaths, signals, statuses, errors, warnings] = [DEATHS, &SIGNALS, &STATUSES, &ERRORS, &["NCCL WARN"]]
        .map(|phrases| Vec::from_iter(phrases.iter().copied().filter(|phrase| input.text.contains(phrase))));
    input.lines().filter_map(move |(line, text)| {
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let sign = match has(&deaths) || (has(&signals) && reports_signal(text)) {
            true if text.contains("NCCL WARN") => Sign::Error,
            true => Sign::Death,
            false if has(&statuses) => Sign::Status,
            false if has(&errors) => Sign::Error,
            false => has(&warnings).then_some(Sign::Warning)?,
        };
        // A comment, a command that the shell echoes, and NCCL's debug output may all quote these words.
        let is_quoted = text.starts_with(['#', '+']) || (text.contains("NCCL INFO") && !text.contains(": Test "));
        (!is_quoted).then_some((line, text, sign))
    })
}

/// As in `Killed`, `job.sh: line 4: 1234 Killed mpirun …` and `srun: error: a: task 3: Killed`.
fn reports_signal(text: &str) -> bool {
    let is_number = |word: &str| word.trim_end_matches(':').ends_with(|c: char| c.is_ascii_digit());
    match launcher::words(text)[..] {
        [only] => SIGNALS.contains(&only),
        ref words => words.array_windows().any(|[before, word]| is_number(before) && SIGNALS.contains(word)),
    }
}

/// `runs`, of which each has failed that a crash interrupted, and a run without rows for each crash between them.
pub fn attribute(mut runs: Vec<Run>, input: &DataInput) -> Vec<Run> {
    let (mut between, mut interrupted) = (Vec::<Run>::new(), None);
    let has_ended_well = has_ended_well(input);
    for (line, text, sign) in signs(input) {
        let (started, all) = (runs.partition_point(|run| run.line <= line), runs.len());
        let failure = || Failure { line, text: excerpt(text).into() };
        match runs[..started].last_mut() {
            Some(run) if run.end.is_none_or(|end| line < end) => {
                let goes_on = run.end.is_some() || run.rows.last().is_some_and(|row| row.line > line);
                let is_fatal = match sign {
                    Sign::Death | Sign::Status => true,
                    Sign::Error => !goes_on,
                    Sign::Warning => !goes_on && run.stops_early,
                };
                if is_fatal && interrupted != Some(started) {
                    (run.failure, interrupted) = (Some(failure()), Some(started));
                }
            }
            before => {
                let is_told = between.last().is_some_and(|last| before.as_ref().is_none_or(|it| it.line < last.line));
                let is_news = match sign {
                    Sign::Death => true,
                    Sign::Status => !before.is_some_and(|run| run.has_failed()),
                    Sign::Error => started == all && !before.is_some_and(|run| run.has_failed()),
                    Sign::Warning => all == 0 && !has_ended_well,
                };
                between.extend((is_news && !is_told).then(|| Run { line, failure: Some(failure()), ..Run::default() }));
            }
        }
    }
    runs.extend(between);
    runs.sort_by_key(|run| run.line);
    runs
}
