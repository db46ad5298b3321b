//! The collective latency tests of the OSU micro-benchmarks.

mod job;

use std::collections::BTreeMap;

use collsim_base::{Blocking, Bytes, Collective, Dtype, Error, Method, Result, counted};
use job::OsuJob;

use crate::input::{DataFormat, DataInput, excerpt, parse_field};
use crate::timings::{CallFacts, micros};
use crate::{Library, Measurement, RanksByHost, Run, Timings, WrongResults, crash, launcher, limits};

pub const FORMAT: DataFormat<Timings> =
    DataFormat { name: "OSU benchmark log", recognises: |input| input.text.contains("# OSU"), read };

fn read(input: &DataInput) -> Result<Timings> {
    let mut runs = Vec::new();
    let mut table: Option<Table> = None;
    let (mut placement, mut launch) = (BTreeMap::new(), None);
    let mut rows = 0;
    for (line, text) in input.lines() {
        let words = launcher::words(text);
        match words[..] {
            ["#", "OSU", ..] => {
                runs.extend(table.take().map(|table| table.finish(input)));
                let job = OsuJob::listed(&std::mem::take(&mut placement)).or(launch.take());
                table = Table::start(line, &words, job, input);
            }
            // Intel MPI lists rank, process id and host as it starts.
            ["MPI", "startup():", rank, pid, host, ..] if pid.parse::<u32>().is_ok() => {
                placement.extend(rank.parse::<u32>().map(|rank| (rank, host)));
            }
            _ if let Some(job) = OsuJob::launched(&words) => launch = Some(job),
            _ => {
                let Some(table) = &mut table else { continue };
                rows += usize::from(words.first().is_some_and(|word| word.parse::<f64>().is_ok()));
                let read = limits::rows(rows).and_then(|()| table.read_line(line, &words, input));
                read.map_err(|error| input.locate(line, error))?;
            }
        }
    }
    runs.extend(table.map(|table| table.finish(input)));
    input.timings(crash::attribute(runs, input))
}

struct Table {
    run: Run,
    ranks_by_host: Option<RanksByHost>,
    dtype: Dtype,
    columns: Option<Columns>,
}

/// Positions in a row.
#[derive(Clone, Copy)]
struct Columns {
    time: usize,
    iterations: Option<usize>,
    /// Of the size and the columns that have a unit.
    width: usize,
}

impl Table {
    /// `None` for a test that is not of a collective that collsim models.
    fn start(line: usize, title: &[&str], job: Option<OsuJob>, input: &DataInput) -> Option<Self> {
        let collective = title.iter().take(8).find_map(|word| word.parse::<Collective>().ok());
        let Some(collective) = collective.filter(|_| title.contains(&"Latency") && !title.contains(&"Neighborhood"))
        else {
            input.leave_out(line, format_args!("collsim does not model `{}`", excerpt(&title[1..].join(" "))));
            return None;
        };
        let OsuJob { ranks, nodes, hosts, ranks_by_host, source } = job.unwrap_or_default();
        if let Some(ranks) = ranks {
            let nodes = nodes.map(|nodes| format!(" on {nodes}", nodes = counted(nodes, "node"))).unwrap_or_default();
            input.note(line, format_args!("{ranks} ranks{nodes} are taken from {source}"));
        }
        let ranks = ranks.or(input.hints.ranks);
        let run = Run {
            line,
            collective: Some(collective),
            ranks,
            blocks: ranks.filter(|_| mpi_size_is_per_rank(collective)),
            nodes: nodes.or(input.hints.nodes),
            hosts,
            library: Some(if title.contains(&"NCCL") { Library::Nccl } else { Library::Mpi }),
            ..Run::default()
        };
        input.note_unused_hints(&run);
        if mpi_size_is_per_rank(collective) {
            input.note(line, "sizes are multiplied by the rank count, to mean what they do in nccl-tests");
        }
        let moves_bytes = mpi_size_is_per_rank(collective) || collective == Collective::Broadcast;
        Some(Self { run, ranks_by_host, dtype: if moves_bytes { Dtype::I8 } else { Dtype::F32 }, columns: None })
    }

    fn read_line(&mut self, line: usize, words: &[&str], input: &DataInput) -> Result<()> {
        match words {
            ["#", "Datatype:", name, ..] => {
                self.dtype = name.trim_start_matches("MPI_").trim_end_matches('.').parse()?
            }
            ["#", "Size", headings @ ..] => self.columns = Some(Columns::parse(&headings.join(" "))?),
            [first, ..] if first.parse::<f64>().is_ok() => match self.columns {
                Some(columns) if words.len() >= columns.width && words[columns.time].parse::<f64>().is_ok() => {
                    let row = self.measurement(line, words, columns)?;
                    if words.last() == Some(&"Fail") {
                        self.run.wrong_results.push(WrongResults { size: row.size, count: None, line });
                    }
                    self.run.rows.push(row);
                }
                _ => input.leave_out(line, "it does not have the table's columns"),
            },
            _ => {}
        }
        Ok(())
    }

    fn measurement(&self, line: usize, words: &[&str], columns: Columns) -> Result<Measurement> {
        let Run { collective, ranks, nodes, blocks, .. } = self.run;
        let size = parse_field("size", words[0])?;
        let blocks = blocks.unwrap_or(1);
        let time = micros(words[columns.time], 0);
        let mut method = Method { blocking: Blocking::WaitAndUntimedBarrier, ..Method::default() };
        if let Some(iterations) = columns.iterations.and_then(|at| words.get(at)?.parse().ok()) {
            method.iterations = limits::count("iterations", iterations)?;
        }
        let measurement =
            CallFacts { collective, ranks, nodes }.measurement(Bytes(size) * blocks.into(), time, line)?;
        Ok(Measurement { ranks_by_host: self.ranks_by_host.clone(), dtype: self.dtype, method, ..measurement })
    }

    fn finish(self, input: &DataInput) -> Run {
        let stops_early = self.run.rows.is_empty();
        if stops_early {
            input.leave_out(self.run.line, "the run stops before its first result");
        }
        Run { stops_early, ..self.run }
    }
}

impl Columns {
    /// From the headings after `Size`. They have spaces in them, but end in a unit.
    fn parse(headings: &str) -> Result<Self> {
        let position = |name: &str| headings.find(name).map(|at| 1 + headings[..at].matches(')').count());
        let time = ["Pure Comm.(us)", "Avg Latency(us)", "Latency (us)"].into_iter().find_map(position);
        Ok(Self {
            time: time.ok_or_else(|| Error::new("the table has no `Avg Latency(us)` or `Pure Comm.(us)` column"))?,
            iterations: position("Iterations"),
            width: 1 + headings.matches(')').count(),
        })
    }
}

/// Whether the size that MPI takes, and OSU prints, is one rank's block, where nccl-tests' is that of all blocks.
pub fn mpi_size_is_per_rank(collective: Collective) -> bool {
    collective.has_block_per_rank() && !collective.reduces()
}
