//! A run as its log or JSON states it.

use std::collections::HashSet;

use collsim_base::{Bytes, Method};

use super::SizeStep;
use super::row::{Columns, LogRow};
use super::steering::NcclVariables;
use crate::{Library, Run};

pub struct LoggedDevice {
    pub rank: u64,
    /// Of concurrent communicators.
    pub group: u64,
    pub host: String,
    pub gpu: String,
}

#[derive(Default)]
pub struct Draft {
    pub run: Run,
    /// The test that the run names itself, such as `all_reduce`.
    pub test: Option<String>,
    /// The test that a line before the run names.
    pub echoed_test: Option<String>,
    pub gpus_per_process: Option<u32>,
    /// The largest size that was asked for, and the way to it.
    pub sweep: Option<(Bytes, SizeStep)>,
    pub method: Method,
    pub steering: NcclVariables,
    pub devices: Vec<LoggedDevice>,
    pub columns: Option<Columns>,
    pub rows: Vec<LogRow>,
    /// More than one are those of jobs that printed at once, of which the others' headers named `earlier_hosts`.
    pub footers: usize,
    pub earlier_hosts: Vec<String>,
}

impl Draft {
    pub fn at(line: usize) -> Self {
        Self { run: Run { line, library: Some(Library::Nccl), ..Run::default() }, ..Self::default() }
    }

    /// Whether the devices run from the first of the `ranks` to the last, with gaps only within hosts.
    pub fn hides_no_host(&self, ranks: u32) -> bool {
        let ends = [self.devices.first(), self.devices.last()].map(|end| end.map(|device| device.rank));
        ends == [Some(0), u64::from(ranks).checked_sub(1)]
            && self.devices.array_windows().all(|[a, b]| a.rank + 1 == b.rank || a.host == b.host)
    }

    pub fn hosts(&self) -> impl Iterator<Item = &String> {
        let mut seen = HashSet::new();
        self.devices.iter().map(|device| &device.host).filter(move |host| seen.insert(*host))
    }
}
