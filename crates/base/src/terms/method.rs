use crate::{Error, Result};

/// How a benchmark issues and times its calls. The default is that of nccl-tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    /// Timed iterations (`-n`).
    pub iterations: u32,
    /// Calls in each iteration, launched as one group (`-m`).
    pub grouped: u32,
    pub blocking: Blocking,
    /// An event is recorded after each iteration (`-I 1`).
    pub per_iteration_timing: bool,
    /// Replays of the loop as a CUDA graph (`-G`); 0 for none.
    pub graph_launches: u32,
}

impl Default for Method {
    fn default() -> Self {
        Self { iterations: 20, grouped: 1, blocking: Blocking::No, per_iteration_timing: false, graph_launches: 0 }
    }
}

/// What the host does after each call: the values 0 to 3 of nccl-tests' `-z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Blocking {
    No,
    WaitAndBarrier,
    Wait,
    WaitAndUntimedBarrier,
}

impl Blocking {
    pub fn from_mode(mode: u64) -> Result<Self> {
        let all = [Self::No, Self::WaitAndBarrier, Self::Wait, Self::WaitAndUntimedBarrier];
        let unknown = || Error::new(format!("the blocking mode must be from 0 to 3, not {mode}"));
        all.into_iter().find(|it| u64::from(it.mode()) == mode).ok_or_else(unknown)
    }

    pub fn mode(self) -> u8 {
        self as u8
    }
}
