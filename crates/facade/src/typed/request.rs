use std::ops::RangeInclusive;

use collsim_base::{Bytes, Collective, Fidelity, Method, Protocol, Time};

use super::Algorithm;

/// A call of a collective. What it leaves open is the system's default.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    size: Bytes,
    collective: Option<Collective>,
    algorithm: Option<Algorithm>,
    protocol: Option<Protocol>,
    root: u32,
    queued: bool,
    pub(super) shortcuts: bool,
    pub(super) fidelity: Fidelity,
}

/// What a call takes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// Of one call, or the mean of queued ones.
    pub time: Time,
    /// Whether that is exact, or estimated from a smaller job.
    pub fidelity: Fidelity,
    /// What no algorithm can beat.
    pub bound: Time,
    /// On a calibrated system: made to hold nine in ten measurements, and wider far from the calibration's data.
    pub interval: Option<RangeInclusive<Time>>,
    /// The ways in which the call leaves what the calibration saw, and what was wrong with that data, in words.
    pub extrapolations: Vec<String>,
    /// What ran: NCCL's choice, if it had one.
    pub algorithm: String,
    /// On GPUs.
    pub protocol: Option<Protocol>,
    /// By all ranks.
    pub bytes_sent: Bytes,
    /// Those that the shortcuts spared included.
    pub messages: u64,
}

/// What [`System::verify`](crate::System::verify) finds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Every input is counted once, where it belongs.
    Correct,
    /// A contribution is missing or doubled, a send unmatched, or the ranks wait for each other.
    #[non_exhaustive]
    Wrong {
        /// In words that name the ranks.
        reason: String,
    },
}

impl Request {
    /// `size` means what the size column of nccl-tests means.
    pub fn new(size: Bytes) -> Self {
        Self {
            size,
            collective: None,
            algorithm: None,
            protocol: None,
            root: 0,
            queued: false,
            shortcuts: true,
            fidelity: Fidelity::Auto,
        }
    }

    /// By default the system's or, for an algorithm with only one form, that form.
    pub fn collective(self, collective: Collective) -> Self {
        Self { collective: Some(collective), ..self }
    }

    /// By default the system's.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm: Some(algorithm), ..self }
    }

    /// By default NCCL's tuner chooses.
    pub fn protocol(self, protocol: Protocol) -> Self {
        Self { protocol: Some(protocol), ..self }
    }

    /// The root of a broadcast, a reduce or a binomial tree; by default rank 0.
    pub fn root(self, root: u32) -> Self {
        Self { root, ..self }
    }

    /// Whether to give the mean of calls queued back to back, and not one call on an idle system.
    pub fn queued(self, queued: bool) -> Self {
        Self { queued, ..self }
    }

    /// Whether folding and fast-forward may be used. They change no result.
    pub fn shortcuts(self, shortcuts: bool) -> Self {
        Self { shortcuts, ..self }
    }

    /// By default the run is exact unless that would take more than a second or two, as on the command line.
    pub fn fidelity(self, fidelity: Fidelity) -> Self {
        Self { fidelity, ..self }
    }

    pub(super) fn on(&self, system: &collsim_machine::System) -> collsim_sim::Request {
        let algorithm = self.algorithm.clone().map(|it| it.0);
        let only_form = algorithm.as_ref().and_then(collsim_collectives::Algorithm::only_form);
        let collective = self.collective.or(only_form).unwrap_or(system.spec().collective);
        collsim_sim::Request {
            protocol: self.protocol,
            root: self.root,
            queued: self.queued.then(Method::default),
            ..collsim_sim::Request::new(system, collective, self.size, algorithm)
        }
    }
}
