//! The sections of a report, verbose or concise.

use std::collections::BTreeMap;

use collsim_base::{Bytes, Error, Micros, OptionName, Result, counted};

use super::merge::merged;
use super::{CallSite, Profile, RankSpread, TaskTime};
use crate::input::{DataFormat, DataInput, excerpt};
use crate::limits;
use crate::timings::micros;

pub const FORMAT: DataFormat<Profile> =
    DataFormat { name: "mpiP report", recognises: |input| start(input).is_some(), read };

/// Powers of ten above a microsecond.
const SECONDS: i32 = 6;
const MILLISECONDS: i32 = 3;
const MOST_COLUMNS: usize = 32;

type RowReader = fn(&mut Report, &Row) -> Result<()>;

/// How the title of each section that is read begins. Of two that match, the first counts.
const SECTIONS: [(&str, RowReader); 8] = [
    ("MPI Time", Report::task_time),
    ("Task Time Statistics", Report::task_statistic),
    ("Callsites", Report::frame),
    ("Aggregate Time", Report::site_time),
    ("Aggregate Sent Message Size", Report::site_sent),
    ("Callsite Time statistics (all callsites", Report::spread),
    ("Callsite Time statistics", Report::rank_time),
    ("Callsite Message Sent statistics (all,", Report::rank_sent),
];

fn start(input: &DataInput) -> Option<usize> {
    input.lines().find(|(_, text)| text.split_whitespace().eq(["@", "mpiP"])).map(|(line, _)| line)
}

fn read(input: &DataInput) -> Result<Profile> {
    let start = start(input).unwrap_or(1);
    let mut report = Report::default();
    let (mut section, mut columns, mut has_end) = (None, Vec::new(), false);
    for (line, text) in input.lines().skip(start).filter(|(_, text)| !text.chars().all(|c| c == '-')) {
        if let Some(title) = text.strip_prefix("@---") {
            let title = title.trim_matches('-').split_whitespace().collect::<Vec<_>>().join(" ");
            section = SECTIONS.iter().find(|(name, _)| title.starts_with(name)).map(|(_, reader)| reader);
            columns.clear();
            has_end = title == "End of Report";
            if section.is_none() && !has_end {
                input.leave_out(line, format_args!("the section `{}` is not used", excerpt(&title)));
            }
        } else if let Some((key, value)) = text.strip_prefix('@').and_then(|entry| entry.split_once(':')) {
            if key.trim() == "Collector PID" && *report.collector.get_or_insert(value.trim().into()) != value.trim() {
                input.leave_out(line, "only the first report is read");
                break;
            }
            report.heading(key.trim(), value.trim());
        } else if section.is_some() && columns.is_empty() {
            columns = text.split_whitespace().take(MOST_COLUMNS).collect();
        } else if section.is_some() && text.chars().all(|c| matches!(c, '.' | '…')) {
            input.note(line, "rows have been cut from the report");
        } else if section.is_some() && !text.contains(|c: char| c.is_ascii_digit()) {
            input.leave_out(line, "it is not a row of the report");
        } else if let Some(read_row) = section {
            let row = Row { columns: &columns, cells: text.split_whitespace().collect() };
            let read = limits::rows(report.sites.len()).and_then(|()| read_row(&mut report, &row));
            read.map_err(|error| input.locate(line, error))?;
        }
    }
    if report.sites.is_empty() && report.profile.total.is_none() {
        return Err(input
            .error(start, "the report has neither total times nor call sites")
            .with_hint("is it cut off?"));
    }
    if !has_end {
        input.note(start, "the report has no end marker, so it may be cut off");
    }
    Ok(report.finish(start, input))
}

#[derive(Default)]
struct Report {
    profile: Profile,
    sites: BTreeMap<u32, CallSite>,
    /// Tells the two halves of a verbose and concise report from two reports.
    collector: Option<String>,
    mean_application_time: Option<Micros>,
}

impl Report {
    fn heading(&mut self, key: &str, value: &str) {
        if let ("MPI Task Assignment", Some((rank, host))) = (key, value.split_once(char::is_whitespace)) {
            self.profile.hosts.extend(rank.parse().map(|rank| (rank, excerpt(host.trim()).into())));
        }
    }

    fn task_time(&mut self, row: &Row) -> Result<()> {
        row.check_width()?;
        let time = TaskTime { application: row.time("AppTime", SECONDS)?, mpi: row.time("MPITime", SECONDS)? };
        match row.rank("Task")? {
            Some(rank) => _ = self.profile.times.insert(rank, time),
            None => self.profile.total = Some(time),
        }
        Ok(())
    }

    /// These rows are ragged, and start with a label that has no heading.
    fn task_statistic(&mut self, row: &Row) -> Result<()> {
        let row = Row { columns: &["Statistic", "AppTime", "MPITime"], cells: row.cells.clone() };
        let time = TaskTime { application: row.time("AppTime", SECONDS)?, mpi: row.time("MPITime", SECONDS)? };
        match row.cell("Statistic")? {
            "Mean" => self.mean_application_time = Some(time.application),
            "Aggregate" => self.profile.total = Some(time),
            _ => {}
        }
        Ok(())
    }

    /// An address has no line, a function's name may have spaces, and only the innermost frame has the call.
    fn frame(&mut self, row: &Row) -> Result<()> {
        let site = self.site(row.id("ID")?);
        let mut cells = row.cells.get(2..).unwrap_or_default();
        if row.whole("Lev")? == 0 {
            let (call, rest) = cells.split_last().ok_or_else(|| Error::new("the call site names no call"))?;
            (site.call, site.stack, cells) = (excerpt(call).into(), Vec::new(), rest);
        }
        let frame = match cells {
            [address, ..] if address.starts_with("0x") => (*address).into(),
            [file, line, function @ ..] => format!("{file}:{line} {}", function.join(" ")),
            _ => cells.join(" "),
        };
        site.stack.push(excerpt(&frame).into());
        Ok(())
    }

    fn site_time(&mut self, row: &Row) -> Result<()> {
        let site = self.site_of(row)?;
        (site.time, site.in_aggregate_time) = (Some(row.time("Time", MILLISECONDS)?), true);
        if row.columns.contains(&"Count") {
            site.calls = Some(row.whole("Count")?);
        }
        Ok(())
    }

    fn site_sent(&mut self, row: &Row) -> Result<()> {
        let site = self.site_of(row)?;
        (site.calls, site.sent) = (Some(row.whole("Count")?), Some(row.bytes("Total")?));
        Ok(())
    }

    fn spread(&mut self, row: &Row) -> Result<()> {
        let site = self.site_of(row)?;
        let [max, mean, min] = row.max_mean_min()?;
        let ranks = limits::count("Tasks", row.whole("Tasks")?)?;
        let (max_rank, min_rank) = (limits::rank(row.whole("MaxRnk")?)?, limits::rank(row.whole("MinRnk")?)?);
        site.spread = Some(RankSpread { ranks, max, mean, min, max_rank, min_rank });
        site.time.get_or_insert(Micros(mean.0 * f64::from(ranks)));
        Ok(())
    }

    fn rank_time(&mut self, row: &Row) -> Result<()> {
        let site = self.site_of(row)?;
        let (count, [_, mean, min]) = (row.whole("Count")?, row.max_mean_min()?);
        if let Some(rank) = row.rank("Rank")? {
            let calls = site.ranks.entry(rank).or_default();
            (calls.count, calls.mean, calls.min) = (count, mean, min);
        } else {
            site.calls = Some(count);
            site.time.get_or_insert(Micros(mean.0 * count as f64));
        }
        Ok(())
    }

    fn rank_sent(&mut self, row: &Row) -> Result<()> {
        let site = self.site_of(row)?;
        let (count, sent) = (row.whole("Count")?, row.bytes("Sum")?);
        match row.rank("Rank")? {
            // A threshold (`-t`) can drop a rank's times, and its bytes alone would read as calls that took none.
            Some(rank) => site.ranks.get_mut(&rank).into_iter().for_each(|calls| calls.sent = sent),
            None => (site.calls, site.sent) = (Some(count), Some(sent)),
        }
        Ok(())
    }

    fn site(&mut self, id: u32) -> &mut CallSite {
        self.sites.entry(id).or_insert_with(|| CallSite { ids: vec![id], ..CallSite::default() })
    }

    /// For a row that starts with a call and a site.
    fn site_of(&mut self, row: &Row) -> Result<&mut CallSite> {
        row.check_width()?;
        let site = self.site(row.id("Site")?);
        site.call = excerpt(row.cells.first().unwrap_or(&"")).into();
        Ok(site)
    }

    fn finish(self, line: usize, input: &DataInput) -> Profile {
        let ranks = self.ranks(line, input);
        let listed = self.sites.len();
        let sites = merged(self.sites.into_values(), ranks);
        if sites.len() < listed {
            input.note(line, format_args!("{listed} call sites are {}, loaded at different addresses", sites.len()));
        }
        Profile { ranks, sites, ..self.profile }
    }

    fn ranks(&self, line: usize, input: &DataInput) -> Option<u32> {
        let times = &self.profile.times;
        let listed_time: f64 = times.values().map(|time| time.application.0).sum();
        let mean = self.mean_application_time.map_or(listed_time / times.len() as f64, |mean| mean.0);
        let estimate = self.profile.total.map(|total| total.application.0 / mean).filter(|it| it.is_finite());
        // The total and the mean each have three digits or more.
        let is_near = |count: f64| estimate.is_some_and(|estimate| (count / estimate - 1.0).abs() < 0.011);
        if is_near(times.len() as f64) {
            return Some(times.len() as u32);
        }
        if input.hints.ranks.is_some() {
            return input.hints.ranks;
        }
        // Some call, such as a barrier, is usually made once by each rank.
        let by_calls = self.sites.values().filter_map(|site| site.calls).find(|&calls| is_near(calls as f64));
        let is_precise = self.mean_application_time.is_some();
        let by_time =
            estimate.filter(|&estimate| is_precise || estimate < 45.0).map(|estimate| estimate.round() as u64);
        let ranks = by_time.or(by_calls).and_then(|ranks| limits::count("ranks", ranks).ok());
        match ranks {
            Some(ranks) => input.note(line, format_args!("the rank count is taken to be {ranks}, from the total time")),
            None => input.note(
                line,
                format!("the report does not list all ranks; pass `{} N` to give their number", OptionName::Ranks),
            ),
        }
        ranks
    }
}

struct Row<'a> {
    columns: &'a [&'a str],
    cells: Vec<&'a str>,
}

impl Row<'_> {
    fn check_width(&self) -> Result<()> {
        if self.cells.len() < self.columns.len() {
            let message =
                format!("the row has {} but its section has {}", counted(self.cells.len(), "cell"), self.columns.len());
            return Err(Error::new(message).with_hint("is the report cut off?"));
        }
        Ok(())
    }

    fn cell(&self, column: &str) -> Result<&str> {
        let cell = self.columns.iter().position(|name| *name == column).and_then(|at| self.cells.get(at));
        cell.copied().ok_or_else(|| Error::new(format!("the row has no {column}")).with_hint("is the report cut off?"))
    }

    fn number(&self, column: &str) -> Result<f64> {
        let cell = self.cell(column)?;
        let number = cell.parse().ok().filter(|number| (0.0..1e19).contains(number));
        number.ok_or_else(|| Error::new(format!("`{}` is not a valid {column}", excerpt(cell))))
    }

    fn whole(&self, column: &str) -> Result<u64> {
        Ok(self.number(column)?.round() as u64)
    }

    fn id(&self, column: &str) -> Result<u32> {
        limits::count(column, self.whole(column)?)
    }

    fn bytes(&self, column: &str) -> Result<Bytes> {
        self.whole(column).map(Bytes)
    }

    /// `None` for `*`, which stands for all ranks.
    fn rank(&self, column: &str) -> Result<Option<u32>> {
        if self.cell(column)? == "*" { Ok(None) } else { limits::rank(self.whole(column)?).map(Some) }
    }

    fn time(&self, column: &str, unit: i32) -> Result<Micros> {
        self.number(column).and(self.cell(column)).map(|cell| micros(cell, unit))
    }

    fn max_mean_min(&self) -> Result<[Micros; 3]> {
        Ok([self.time("Max", MILLISECONDS)?, self.time("Mean", MILLISECONDS)?, self.time("Min", MILLISECONDS)?])
    }
}
