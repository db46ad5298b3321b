//! Completing a [`Draft`] into a [`Run`].

use std::collections::BTreeSet;

use collsim_base::{Micros, Result};
use indexmap::IndexMap;

use super::draft::Draft;
use super::inference::{self, Test};
use super::row::{Check, LogRow};
use super::words::HYPERCUBE;
use crate::input::DataInput;
use crate::timings::CallFacts;
use crate::{Measurement, RanksByHost, Run, WrongResults};

/// Below this many GB/s, two decimals are too coarse to give a time.
const USABLE_ALGBW: f64 = 1.0;

impl Draft {
    /// A run of a test that collsim does not model has no rows, but may still have failed.
    pub fn finish(mut self, input: &DataInput) -> Result<Run> {
        let line = self.run.line;
        self.run.wrong_results = self.rows.iter().filter_map(wrong_results).collect();
        let is_excused = self.is_wrong_by_design() && !self.run.wrong_results.is_empty();
        self.find_jobs_apart(input);
        self.keep_first_group(input);
        let collective = match inference::test(&self, input) {
            Test::Modelled(collective) => collective,
            Test::LeftOut(cause) => {
                let excuse = ", whose results are always wrong where a process has several GPUs";
                input.leave_out(line, format_args!("{cause}{}", if is_excused { excuse } else { "" }));
                self.rows.clear();
                None
            }
        };
        self.note_doubts(input);
        self.method.per_iteration_timing |= self.columns.is_some_and(|columns| columns.has_iteration_statistics);
        let setting = inference::setting(&self, collective, input).map_err(|error| input.locate(line, error))?;
        let ranks_by_host = self.ranks_by_host(setting);
        let rows = self.rows.iter().filter_map(|row| {
            let measurement = self.measurement(row, self.time(row, input)?, setting);
            let measurement = measurement.map(|it| Measurement { ranks_by_host: ranks_by_host.clone(), ..it });
            Some(measurement.map_err(|error| input.locate(row.line, error)))
        });
        let gpu = self.devices.iter().map(|device| &device.gpu).find(|gpu| !gpu.is_empty()).cloned();
        let run = Run {
            rows: rows.collect::<Result<_>>()?,
            collective: setting.collective,
            ranks: setting.ranks,
            nodes: setting.nodes,
            hosts: self.hosts().cloned().collect(),
            gpu,
            nccl_version: self.run.nccl_version.or(self.run.startup.versions.first().copied()),
            shows_choices: self.rows.iter().any(|row| row.choice.is_some()) && !self.steering.is_set(),
            ..self.run
        };
        input.note_unused_hints(&run);
        Ok(run)
    }

    /// For a run without a footer: whether its table lacks sizes that its header announces.
    pub fn lacks_sizes(&self) -> bool {
        let Some(last) = self.rows.last() else { return !self.devices.is_empty() || self.columns.is_some() };
        self.sweep.is_some_and(|(largest, step)| step.after(last.size) <= largest)
    }

    /// The benchmark groups the calls of a process's GPUs, so the hypercube's steps do not wait for one another.
    pub fn is_wrong_by_design(&self) -> bool {
        self.run.end.is_some() && self.gpus_per_process > Some(1) && inference::unmodelled_test(self) == Some(HYPERCUBE)
    }

    /// The ranks that a shortened list of devices leaves out are on the host that it names before them.
    fn ranks_by_host(&self, setting: CallFacts) -> Option<RanksByHost> {
        let (mut counts, ranks) = (IndexMap::<_, u32>::new(), setting.ranks?);
        let ends = self.devices.iter().skip(1).map(|next| next.rank).chain([ranks.into()]);
        for (device, end) in self.devices.iter().zip(ends) {
            let count = counts.entry(&device.host).or_default();
            *count = count.checked_add(end.checked_sub(device.rank).filter(|&it| it > 0)?.try_into().ok()?)?;
        }
        let is_whole = self.hides_no_host(ranks) && setting.nodes == Some(counts.len() as u32);
        RanksByHost::unequal(counts.into_values().collect()).filter(|_| is_whole)
    }

    /// A benchmark that was built without MPI runs once for each process, and each calls itself rank 0.
    fn find_jobs_apart(&mut self, input: &DataInput) {
        let firsts = self.devices.iter().filter(|device| device.rank == 0 && device.group == 0);
        let jobs = BTreeSet::from_iter(firsts.map(|device| &device.host)).len().max(self.footers);
        if jobs > 1 {
            let hosts = BTreeSet::from_iter(self.earlier_hosts.iter().chain(self.hosts()).cloned());
            self.run.jobs_apart = Some((jobs, hosts.into_iter().collect()));
            input.note(self.run.line, format_args!("{jobs} jobs printed at once; ranks and nodes are those of one"));
        }
    }

    /// Where `NCCL_TESTS_SPLIT` makes several communicators, the rows are those of one.
    fn keep_first_group(&mut self, input: &DataInput) {
        self.devices.sort_by_key(|device| device.rank);
        self.devices.dedup_by_key(|device| device.rank);
        let Some(first) = self.devices.first().map(|device| device.group) else { return };
        if self.devices.iter().any(|device| device.group != first) {
            input.note(self.run.line, "several groups ran at once; ranks and nodes are those of the first");
            self.devices.retain(|device| device.group == first);
            self.devices.iter_mut().zip(0..).for_each(|(device, rank)| device.rank = rank);
        }
    }

    fn note_doubts(&self, input: &DataInput) {
        let Some(first) = self.rows.first() else { return };
        if self.steering.leaves_a_choice() {
            input.note(self.run.line, "NCCL_ALGO or NCCL_PROTO is not one known name, so it is read as NCCL's choice");
        }
        if self.gpus_per_process.is_none() {
            input.assume(
                first.line,
                "nccl-tests' default way of timing",
                "the log lacks its settings, so nccl-tests' default way of timing is assumed",
            );
        }
        if self.columns.is_none() {
            input.note(first.line, "the table has no heading, so times are taken to be in microseconds");
        }
        let disagrees =
            |row: &&LogRow| row.algbw >= USABLE_ALGBW && !(0.4..2.5).contains(&(row.time.0 / time_from_algbw(row).0));
        if self.has_cpu_time() {
            input.note(first.line, "the time column is the host's (`-C 1`), so times are size over algbw");
        } else if let Some(row) = self.rows.iter().find(disagrees) {
            input.note(row.line, "time and algbw disagree; the time is read");
        }
    }

    fn has_cpu_time(&self) -> bool {
        self.columns.is_some_and(|columns| columns.has_cpu_time)
    }

    fn time(&self, row: &LogRow, input: &DataInput) -> Option<Micros> {
        let cause = match self.has_cpu_time() {
            true if row.algbw >= USABLE_ALGBW => return Some(time_from_algbw(row)),
            true => "its algbw has too few digits to give a time",
            false if row.size.is_zero() && row.time.0 == 0.0 => "it moved nothing in no time",
            false => return Some(row.time),
        };
        input.leave_out(row.line, cause);
        None
    }

    fn measurement(&self, row: &LogRow, time: Micros, setting: CallFacts) -> Result<Measurement> {
        let measurement = setting.measurement(row.size, time, row.line)?;
        let choice = row.choice.filter(|choice| choice.algorithm.collectives().contains(&measurement.collective));
        Ok(Measurement {
            algorithm: choice.map(|it| it.name()).or_else(|| self.steering.algorithm(measurement.collective)),
            protocol: choice.map(|it| it.protocol).or_else(|| self.steering.protocol(measurement.collective)),
            channels: choice.map(|it| it.channels),
            dtype: row.dtype,
            op: row.op.unwrap_or_default(),
            gpus_per_process: self.gpus_per_process,
            method: self.method,
            ..measurement
        })
    }
}

fn time_from_algbw(row: &LogRow) -> Micros {
    Micros(row.size.0 as f64 / row.algbw / 1e3)
}

fn wrong_results(row: &LogRow) -> Option<WrongResults> {
    let counts = row.checks.into_iter().filter_map(|check| match check? {
        Check::Failed { count } => Some(count),
        Check::Passed | Check::NotRun => None,
    });
    counts.max().map(|count| WrongResults { size: row.size, count, line: row.line })
}
