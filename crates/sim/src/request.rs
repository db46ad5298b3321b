//! What to simulate, and how.

use std::sync::Arc;

use collsim_base::{Bytes, Collective, Dtype, Fidelity, Matrix, Method, Op, Protocol, Rank, Result};
use collsim_engine::{Failure, Record};
use collsim_machine::System;

use crate::{Algorithm, Limits, Placement};

#[derive(Clone, Debug)]
pub struct Request {
    pub collective: Collective,
    /// As in the size column of nccl-tests.
    pub size: Bytes,
    /// Of an uneven all-to-all, whose `size` is then the matrix's.
    pub matrix: Option<Arc<Matrix>>,
    pub algorithm: Algorithm,
    pub protocol: Option<Protocol>,
    pub dtype: Dtype,
    pub op: Op,
    pub root: Rank,
    pub placement: Placement,
    /// The first so many of the placement; otherwise all.
    pub ranks: Option<Rank>,
    /// `None` times one call on an idle system.
    pub queued: Option<Method>,
    /// Otherwise the system's.
    pub gpus_per_process: Option<u32>,
    /// The GPUs that may pass on its messages, in ascending order; otherwise those that take part.
    pub relays: Option<Arc<[Rank]>>,
}

impl Request {
    /// One call, with the system's data type and, unless one is given, its algorithm.
    pub fn new(system: &System, collective: Collective, size: Bytes, algorithm: Option<Algorithm>) -> Result<Self> {
        Ok(Self {
            collective,
            size,
            matrix: None,
            algorithm: algorithm.map_or_else(|| Algorithm::default_for(system, collective), Ok)?,
            protocol: None,
            dtype: system.spec().dtype,
            op: Op::default(),
            root: 0,
            placement: Placement::Packed,
            ranks: None,
            queued: None,
            gpus_per_process: None,
            relays: None,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Folding and fast-forward, which change no result.
    pub shortcuts: bool,
    pub fidelity: Fidelity,
    pub record: Record,
    pub limits: Limits,
    /// Called now and then during a long run with the share that is done.
    pub progress: Option<&'a (dyn Fn(f64) + Sync)>,
    /// Asked many times a second.
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Options<'_> {
    pub(crate) fn report(&self, share: f64) {
        self.progress.inspect(|report| report(share));
    }

    /// An error once the work is cancelled.
    pub fn proceed(&self) -> Result<()> {
        if (self.is_cancelled)() { Err(self.limits.error(Failure::Cancelled)) } else { Ok(()) }
    }
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            shortcuts: true,
            fidelity: Fidelity::Exact,
            record: Record::Nothing,
            limits: Limits::default(),
            progress: None,
            is_cancelled: &|| false,
        }
    }
}
