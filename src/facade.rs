//! The library's own types, which keep the inner crates free to change.

use collsim_sim::{Options, simulate};
use collsim_terms::{Collective, Method, Protocol, Result};
use collsim_units::{Bytes, Time};

/// A machine, as a system file describes it.
#[derive(Clone, Debug)]
pub struct System(collsim_system::System);

/// A way to carry out collectives.
#[derive(Clone, Debug)]
pub struct Algorithm(collsim_sim::Algorithm);

/// A call of a collective. What it leaves open is the system's default.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    size: Bytes,
    collective: Option<Collective>,
    algorithm: Option<Algorithm>,
    protocol: Option<Protocol>,
    queued: bool,
    shortcuts: bool,
}

/// What a call takes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    pub time: Time,
    /// What ran: NCCL's choice, if it had one.
    pub algorithm: String,
    pub protocol: Option<Protocol>,
    /// By all ranks.
    pub bytes_sent: Bytes,
    /// Those that the shortcuts spared included.
    pub messages: u64,
}

impl System {
    /// A bundled system by its name, or a file by its path.
    pub fn load(name_or_path: &str) -> Result<Self> {
        crate::bundled::system(name_or_path).map(Self)
    }

    /// A copy with one key changed, written as for `--set`: `sip.topology=ring`.
    pub fn with(&self, setting: &str) -> Result<Self> {
        self.0.with(&[setting.parse()?]).map(Self)
    }

    /// A copy whose outermost level has `nodes` members.
    pub fn with_nodes(&self, nodes: u32) -> Result<Self> {
        self.0.with_nodes(nodes).map(Self)
    }

    pub fn ranks(&self) -> u32 {
        self.0.fabric().ranks()
    }

    pub fn simulate(&self, request: &Request) -> Result<Prediction> {
        let (collective, algorithm) =
            (request.collective.unwrap_or(self.0.spec().collective), request.algorithm.clone());
        let inner = collsim_sim::Request {
            protocol: request.protocol,
            queued: request.queued.then(Method::default),
            ..collsim_sim::Request::new(&self.0, collective, request.size, algorithm.map(|it| it.0))?
        };
        let run = simulate(&self.0, &inner, &Options { shortcuts: request.shortcuts, ..Options::default() })?;
        Ok(Prediction {
            time: run.time,
            algorithm: run.algorithm,
            protocol: run.protocol,
            bytes_sent: run.bytes_sent,
            messages: run.effort.flows,
        })
    }
}

impl Algorithm {
    /// By a name from `collsim list algorithms`.
    pub fn named(name: &str) -> Result<Self> {
        name.parse().map(Self)
    }
}

impl Request {
    /// `size` means what the size column of nccl-tests means.
    pub fn new(size: Bytes) -> Self {
        Self { size, collective: None, algorithm: None, protocol: None, queued: false, shortcuts: true }
    }

    pub fn collective(self, collective: Collective) -> Self {
        Self { collective: Some(collective), ..self }
    }

    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm: Some(algorithm), ..self }
    }

    pub fn protocol(self, protocol: Protocol) -> Self {
        Self { protocol: Some(protocol), ..self }
    }

    /// Whether to give the mean of calls queued back to back, and not one call on an idle system.
    pub fn queued(self, queued: bool) -> Self {
        Self { queued, ..self }
    }

    /// Whether folding and fast-forward may be used. They change no result.
    pub fn shortcuts(self, shortcuts: bool) -> Self {
        Self { shortcuts, ..self }
    }
}
