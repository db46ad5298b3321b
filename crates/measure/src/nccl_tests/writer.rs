//! Prints simulated times as nccl-tests prints measured ones.

use std::fmt;

use collsim_base::{Blocking, Collective, Micros, Op};

use super::steering::{SET_TO, VARIABLES};
use super::words::{dtype_name, program_name};
use super::{BenchmarkCase, Command, Seat, SizeStep};
use crate::LoggedVersion;

/// What marks a log as not measured.
pub(super) const SIMULATED: &str = "SIMULATED by collsim";
/// The nccl-tests whose output and way of timing are followed.
const RELEASE: &str = "2.19.6";

/// Displays as the output of `command`. Nothing is checked or sampled, so those columns read `N/A`.
#[derive(Clone, Copy, Debug)]
pub struct SimulatedRun<'a> {
    pub command: &'a Command,
    /// In all communicators.
    pub ranks_by_node: &'a [u32],
    pub gpu: &'a str,
    pub nccl_version: Option<LoggedVersion>,
    pub rows: &'a [(BenchmarkCase, Micros)],
}

impl fmt::Display for SimulatedRun<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let program = program_name(self.command.collective);
        writeln!(f, "# {SIMULATED}: these times are predictions, not measurements")?;
        write!(f, "# nccl-tests version {RELEASE}")?;
        if let Some(code) = self.nccl_version.map(version_code) {
            write!(f, " nccl-headers={code} nccl-library={code}")?;
        }
        writeln!(f, "\n# Collective test starting: {program}")?;
        self.write_settings(f)?;
        self.write_devices(f)?;
        let timed = self.command.timed_seats(self.ranks_by_node).count() as u32;
        let bus_factor = self.command.collective.bus_factor(timed);
        self.write_table(f, bus_factor)?;
        let total: f64 = self.rows.iter().map(|(case, time)| algbw(case, *time) * bus_factor).sum();
        writeln!(f, "# Out of bounds values : 0 OK")?;
        writeln!(f, "# Avg bus bandwidth    : {:.4}", total / self.rows.len().max(1) as f64)?;
        writeln!(f, "#\n# Collective test concluded: {program}")
    }
}

impl SimulatedRun<'_> {
    fn write_settings(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Command { threads, gpus, min_bytes, max_bytes, warmup_iterations, method, .. } = self.command;
        write!(f, "# nThread {threads} nGpus {gpus} minBytes {} maxBytes {} ", min_bytes.0, max_bytes.0)?;
        match self.command.step {
            SizeStep::Add(step) => write!(f, "step: {}(bytes) ", step.0)?,
            SizeStep::Multiply(factor) => write!(f, "step: {factor}(factor) ")?,
        }
        write!(f, "warmup iters: {warmup_iterations} iters: {} agg iters: {} ", method.iterations, method.grouped)?;
        writeln!(f, "validation: 0 graph: {} unalign: 0", method.graph_launches)?;
        let waits = match method.blocking {
            Blocking::No => None,
            Blocking::WaitAndBarrier => Some("and barrier after each collective"),
            Blocking::Wait => Some("after each collective (no barrier)"),
            Blocking::WaitAndUntimedBarrier => Some("after each collective, untimed barrier after each iteration"),
        };
        if let Some(waits) = waits {
            writeln!(f, "# Blocking Enabled: wait for completion {waits}")?;
        }
        if method.per_iteration_timing {
            writeln!(f, "# Per-Iteration Report: enabled")?;
        }
        for (name, value) in self.command.launch.variables.iter().filter(|(name, _)| VARIABLES.contains(&name.as_str()))
        {
            writeln!(f, "# {name}{SET_TO}{}", value.escape_debug())?;
        }
        Ok(())
    }

    fn write_devices(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "#\n# Using devices")?;
        for (rank, Seat { process, node, device, group }) in self.command.seats(self.ranks_by_node).enumerate() {
            let host = self.command.launch.hosts.get(node as usize).cloned().unwrap_or_else(|| format!("node{node}"));
            write!(f, "#  Rank {rank:2} Group {group:2} Pid {process:6} on {host:>10} device {device:2} ")?;
            writeln!(f, "[0000:{device:02x}:00] {}", self.gpu)?;
        }
        writeln!(f, "#")
    }

    fn write_table(&self, f: &mut fmt::Formatter, bus_factor: f64) -> fmt::Result {
        let width = if self.command.method.per_iteration_timing { 8 } else { 4 };
        let group = |cells: [&str; 8]| {
            let cells = cells.iter().zip([7, 6, 6, 6, 7, 7, 7, 7]).take(width);
            cells.map(|(cell, width)| format!("  {cell:>width$}")).collect::<String>()
        };
        let mut line = |mark, [size, count, dtype, op, root]: [&str; 5], results: &str, in_place: &str| {
            let line = format!("{mark}{size:>11} {count:>13} {dtype:>9} {op:>7} {root:>7}{results}{in_place}");
            writeln!(f, "{}", line.trim_end())
        };
        let names = group(["time", "algbw", "busbw", "#wrong", "i_min", "i_max", "i_p99", "i_cv%"]);
        let units = group(["(us)", "(GB/s)", "(GB/s)", "", "(us)", "(us)", "(us)", "(%)"]);
        let centred = |title| format!("{title:^0$}", names.len());
        line('#', [""; 5], &centred("out-of-place"), &centred("in-place"))?;
        line('#', ["size", "count", "type", "redop", "root"], &names, &names)?;
        line('#', ["(B)", "(elements)", "", "", ""], &units, &units)?;
        for (case, time) in self.rows {
            let (algbw, busbw) = (algbw(case, *time), algbw(case, *time) * bus_factor);
            let (time, algbw, busbw) = (figure(printable(*time), 1e4), figure(algbw, 1e3), figure(busbw, 1e3));
            let results = group([&time, &algbw, &busbw, "N/A", "N/A", "N/A", "N/A", "N/A"]);
            // nccl-tests prints `sum` for sendrecv.
            let unused_op = if self.command.collective == Collective::SendRecv { "sum" } else { "none" };
            let (size, count, root) =
                (case.size.0.to_string(), case.count.to_string(), case.root.map_or(-1, i64::from));
            let op = case.op.map_or(unused_op, Op::name);
            line(' ', [&size, &count, dtype_name(case.dtype), op, &root.to_string()], &results, &results)?;
        }
        Ok(())
    }
}

/// In GB/s.
fn algbw(case: &BenchmarkCase, time: Micros) -> f64 {
    Micros(printable(time)).algbw(case.size)
}

/// NCCL's version as one number, which gained a digit at 2.9.
fn version_code(LoggedVersion { major, minor, patch }: LoggedVersion) -> u64 {
    u64::from(major) * if minor < 9 { 1_000 } else { 10_000 } + u64::from(minor) * 100 + u64::from(patch)
}

/// A time that two decimals do not show as zero.
fn printable(time: Micros) -> f64 {
    time.0.max(0.01)
}

/// Two decimals below `limit`, then one fewer for each further digit.
fn figure(value: f64, limit: f64) -> String {
    let decimals = usize::from(value < limit) + usize::from(value < 10.0 * limit);
    format!("{value:.decimals$}")
}
