//! One call of a collective.

use std::sync::Arc;

use collsim_base::{Bytes, Collective, Dtype, Gating, Matrix, Method, Op, Protocol, Rank};
use collsim_collectives::Algorithm;
use collsim_machine::System;

use crate::Placement;

#[derive(Clone, Debug)]
pub struct Request {
    pub collective: Collective,
    /// As in the size column of nccl-tests.
    pub size: Bytes,
    /// Of an uneven all-to-all, whose `size` is then the matrix's.
    pub matrix: Option<Arc<Matrix>>,
    /// Of a dispatch or a combine, whose `size` is that of one rank's tokens.
    pub gating: Option<Gating>,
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
    pub fn new(system: &System, collective: Collective, size: Bytes, algorithm: Option<Algorithm>) -> Self {
        Self {
            collective,
            size,
            matrix: None,
            gating: None,
            algorithm: algorithm.unwrap_or_else(|| system.algorithm_for(collective, size)),
            protocol: None,
            dtype: system.spec().dtype,
            op: Op::default(),
            root: 0,
            placement: Placement::Packed,
            ranks: None,
            queued: None,
            gpus_per_process: None,
            relays: None,
        }
    }
}
