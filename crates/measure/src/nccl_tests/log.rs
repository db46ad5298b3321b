//! The text that nccl-tests and rccl-tests print, among whatever else a job printed.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::mem::take;

use collsim_base::Result;

use super::draft::Draft;
use super::header;
use super::row::{Columns, Pieces, is_field, is_figure};
use super::words::{only_test, test_name};
use super::writer::SIMULATED;
use crate::input::{DataFormat, DataInput, excerpt};
use crate::timings::Startup;
use crate::{Failure, Run, Timings, crash, launcher, limits};

pub const FORMAT: DataFormat<Timings> = DataFormat { name: "nccl-tests or rccl-tests log", recognises, read };
/// A log that has lost its headings. Rows of a table with tabs can look the same, so tables are tried first.
pub const BARE_ROWS: DataFormat<Timings> = DataFormat { name: "rows of an nccl-tests log", recognises: has_rows, read };

/// In which headings and rows are looked for.
const FIRST_LINES: usize = 1_000;

fn has_rows(input: &DataInput) -> bool {
    let is_row = |(line, text)| Pieces::start(line, &launcher::words(text)).is_some_and(|row| row.is_whole());
    input.lines().take(FIRST_LINES).any(is_row)
}

fn recognises(input: &DataInput) -> bool {
    let mut lines = input.lines().take(FIRST_LINES).map(|(_, text)| launcher::words(text));
    // A table of the user's own may have the same headings, but not behind a `#`, nor above such rows.
    let has_rows = LazyCell::new(|| has_rows(input));
    let is_heading = |words: Vec<&str>| Columns::parse(&words).is_some() && (words.first() == Some(&"#") || *has_rows);
    let marks = ["Collective test starting:", "nThread 1 nGpus", " minBytes "];
    marks.iter().any(|mark| input.text.contains(mark)) || lines.any(is_heading)
}

fn read(input: &DataInput) -> Result<Timings> {
    let (runs, open, echoed_test, hosts, startup, unanswered, excused) = Default::default();
    let mut log = Log { input, runs, open, echoed_test, hosts, startup, unanswered, excused, items: 0 };
    for (line, text) in input.lines() {
        log.read_line(line, text)?;
    }
    log.close_run()?;
    let mut runs = crash::attribute(log.runs, input);
    // The headers of jobs that print at once cut into one another.
    let has_jobs_apart = runs.iter().any(|run| run.jobs_apart.is_some());
    runs.retain(|run| !(has_jobs_apart && run.rows.is_empty() && !run.has_failed()));
    // These go only here, so that the launcher's report of their status is not taken for another crash.
    runs.retain(|run| {
        !(log.excused.contains(&run.line) && run.failure.as_ref().is_none_or(|it| Some(it.line) >= run.end))
    });
    input.timings(runs)
}

/// The parts of a run's output, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    SimulatedMark,
    Version,
    Program,
    Settings,
    Devices,
    Table,
    Footer,
}

impl Part {
    /// Whether this part, met after `last`, belongs to another run.
    fn starts_run_after(self, last: Self) -> bool {
        self < last || (self == last && self < Self::Devices)
    }
}

struct OpenRun<'a> {
    draft: Draft,
    part: Part,
    row: Option<Pieces<'a>>,
}

struct Log<'a> {
    input: &'a DataInput<'a>,
    runs: Vec<Run>,
    open: Option<OpenRun<'a>>,
    /// The program last named outside a run, as by a script that echoes its commands.
    echoed_test: Option<&'a str>,
    hosts: HashSet<String>,
    /// Since the last footer.
    startup: Startup,
    /// The hosts of runs that were interrupted by another's header.
    unanswered: Vec<String>,
    /// The lines of the runs whose wrong results are the benchmark's own doing.
    excused: HashSet<usize>,
    /// Runs, devices and rows so far.
    items: usize,
}

impl<'a> Log<'a> {
    fn read_line(&mut self, line: usize, text: &'a str) -> Result<()> {
        let input = self.input;
        let words = self.without_debug_message(launcher::words(text));
        let has = |phrase: &str| text.contains(phrase);
        self.startup.read(text);
        if let Some(row) = Pieces::start(line, &words) {
            if words.first().is_some_and(|word| word.starts_with('#')) {
                input.leave_out(line, "it is a comment");
                return Ok(());
            }
            let run = self.enter(Part::Table, line)?;
            run.close_row(input)?;
            run.row = Some(row);
        } else if has(SIMULATED) {
            self.enter(Part::SimulatedMark, line)?.draft.run.is_simulated = true;
        } else if has("ccl-tests version") {
            self.enter(Part::Version, line)?;
        } else if has("Collective test starting:") {
            self.enter(Part::Program, line)?.draft.test = words.iter().find_map(|word| test_name(word)).map(Into::into);
        } else if has("nThread") && has("nGpus") {
            let (gpus, method) = header::settings(&words).map_err(|error| input.locate(line, error))?;
            let draft = &mut self.enter(Part::Settings, line)?.draft;
            (draft.gpus_per_process, draft.method, draft.sweep) = (Some(gpus), method, header::sweep(&words));
        } else if let Some(device) = header::device(&words) {
            self.hosts.insert(device.host.clone());
            self.enter(Part::Devices, line)?.draft.devices.push(device);
        } else if let Some(columns) = Columns::parse(&words) {
            let run = self.enter(Part::Table, line)?;
            run.close_row(input)?;
            run.draft.columns = Some(columns);
        } else if has("Out of bounds values") || has("Avg bus bandwidth") || has("Collective test concluded") {
            let startup = self.open.as_ref().filter(|run| run.part < Part::Footer).map(|_| take(&mut self.startup));
            let run = self.enter(Part::Footer, line)?;
            run.draft.run.startup = startup.unwrap_or_else(|| take(&mut run.draft.run.startup));
            run.draft.run.end.get_or_insert(line);
            run.draft.footers += usize::from(has("Out of bounds values"));
            if has("FAILED") {
                run.fail(line, text);
            }
        } else if let Some(test) = only_test(&words) {
            self.echoed_test = Some(test);
        }
        if let Some(run) = &mut self.open {
            run.read_aside(line, text, &words, input);
        }
        Ok(())
    }

    /// The run that a line of `part` belongs to.
    fn enter(&mut self, part: Part, line: usize) -> Result<&mut OpenRun<'a>> {
        self.items += 1;
        limits::rows(self.items).map_err(|error| self.input.locate(line, error))?;
        if self.open.as_ref().is_some_and(|run| part.starts_run_after(run.part)) {
            self.close_run()?;
        }
        let run = self.open.get_or_insert_with(|| {
            let draft = Draft { echoed_test: self.echoed_test.take().map(Into::into), ..Draft::at(line) };
            OpenRun { draft, part, row: None }
        });
        run.part = part;
        Ok(run)
    }

    fn close_run(&mut self) -> Result<()> {
        let Some(mut run) = self.open.take() else { return Ok(()) };
        let torn_row = run.close_row(self.input)?;
        if run.part == Part::Footer {
            run.draft.earlier_hosts = take(&mut self.unanswered);
        } else {
            self.unanswered.extend(run.draft.hosts().cloned());
            match (torn_row, run.draft.rows.last()) {
                (Some(line), _) => run.fail(line, "the log stops in the middle of a row"),
                (None, None) => self.input.leave_out(run.draft.run.line, "the run stops before its first result"),
                (None, Some(last)) => self.input.note(last.line, "the run has no footer, so it may be cut off"),
            }
            run.draft.run.stops_early = run.draft.lacks_sizes();
            if run.part >= Part::Devices {
                run.draft.run.startup = take(&mut self.startup);
            }
        }
        if run.draft.is_wrong_by_design() {
            self.excused.insert(run.draft.run.line);
        }
        self.runs.push(run.draft.finish(self.input)?);
        Ok(())
    }

    /// Drops `host:pid:tid [device] NCCL INFO …`, and keeps the field of a row that it may be glued to.
    fn without_debug_message(&self, mut words: Vec<&'a str>) -> Vec<&'a str> {
        let is_message = |two: &[&str]| two[0] == "NCCL" && matches!(two[1], "INFO" | "WARN" | "TRACE" | "CALL");
        let Some(at) = words.windows(2).position(is_message) else { return words };
        words.truncate(at);
        let glued = words.pop().and_then(|origin| origin.split(':').next()).unwrap_or_default();
        let cuts = || (0..=12).filter_map(|at| glued.split_at_checked(at));
        let cut =
            cuts().find(|(_, host)| self.hosts.contains(*host)).or_else(|| cuts().rfind(|(field, _)| is_field(field)));
        words.extend(cut.map(|(field, _)| field).filter(|field| !field.is_empty() && !words.is_empty()));
        words
    }
}

impl<'a> OpenRun<'a> {
    /// Takes what a line says that may stand anywhere in a run.
    fn read_aside(&mut self, line: usize, text: &str, words: &[&'a str], input: &DataInput) {
        let has = |phrase: &str| text.contains(phrase);
        let draft = &mut self.draft;
        draft.run.nccl_version = draft.run.nccl_version.or_else(|| header::version(text));
        if has("Blocking Enabled") {
            draft.method.blocking = header::blocking(text);
        }
        draft.method.per_iteration_timing |= has("Per-Iteration Report");
        draft.steering.read(text);
        if words == ["#", "in-place"] {
            input.note(line, "the log has only in-place times, so those are read");
        }
        let is_row = self.row.as_ref().is_some_and(|row| row.line == line);
        if self.part == Part::Table && !is_row && words.first().is_some_and(|word| is_figure(word)) {
            let columns = draft.columns.unwrap_or(Columns::CURRENT);
            if !self.row.as_mut().is_some_and(|row| row.resume(words, columns)) {
                input.leave_out(line, "it is not a size, a count and a known type followed by results");
            }
        }
    }

    fn fail(&mut self, line: usize, text: &str) {
        self.draft.run.failure.get_or_insert_with(|| Failure { line, text: excerpt(text).into() });
    }

    /// Gives the row's line if it was cut short.
    fn close_row(&mut self, input: &DataInput) -> Result<Option<usize>> {
        let Some(pieces) = self.row.take() else { return Ok(None) };
        let Some(row) = pieces.finish(self.draft.columns).map_err(|error| input.locate(pieces.line, error))? else {
            input.leave_out(pieces.line, "the row stops before its results are complete");
            return Ok(Some(pieces.line));
        };
        self.draft.rows.push(row);
        Ok(None)
    }
}
