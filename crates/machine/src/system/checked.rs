//! A description that has been checked, with the fabric that it makes.

use std::sync::{Arc, OnceLock};

use collsim_base::{Bytes, Collective, Error, NcclAlgorithm, Rank, Result};
use collsim_collectives::Algorithm;
use collsim_collectives::fused::Fused;
use collsim_collectives::nccl::Settings;
use collsim_collectives::schedule::algorithms::{DIRECT, RING, TREE};

use super::{Calibration, Overheads, Spec};
use crate::Catalog;
use crate::fabric::{Fabric, Fault, Invalid, Level, PacketLevels, Tier};

#[derive(Clone, Debug)]
pub struct System {
    name: String,
    /// Shared, since a graph makes it large.
    pub(crate) spec: Arc<Spec>,
    pub(crate) fabric: Fabric,
    pub(crate) origin: Arc<Origin>,
    /// Made at the first prediction, with its seed.
    pub(super) member_systems: Arc<OnceLock<Vec<Option<System>>>>,
}

/// What a system was read from, so that a written file keeps its author's spelling.
#[derive(Debug)]
pub(crate) struct Origin {
    pub document: toml::Table,
    pub spec: Arc<Spec>,
    pub catalog: Arc<Catalog>,
}

impl System {
    /// `name` stands unless `spec` gives one.
    pub(crate) fn new(name: &str, spec: Arc<Spec>, origin: Arc<Origin>) -> Result<Self, Invalid> {
        if let Some(nccl) = &spec.nccl {
            nccl.check().map_err(|(key, error)| Invalid { key: format!("nccl.{key}"), error })?;
        }
        if let Some(rules) = &spec.packets {
            rules.check().map_err(|(key, error)| Invalid { key: format!("packets.{key}"), error })?;
        }
        if let Some(record) = &spec.calibration {
            record.check().map_err(|(key, error)| Invalid { key: format!("calibration.{key}"), error })?;
        }
        for name in spec.overheads.keys().filter(|name| *name != Overheads::OTHER) {
            let invalid = |error| Invalid { key: format!("overheads.{name}"), error };
            if name.parse::<Algorithm>().map_err(invalid)?.is_nccl() {
                return Err(invalid(Error::new(
                    "NCCL's algorithms have their costs under [nccl], and pay no overheads",
                )));
            }
        }
        let (name, fabric) = (spec.name.as_deref().unwrap_or(name).into(), Fabric::new(&spec.levels, &spec.faults)?);
        // NVLink has credits and a transport of its own, which a calibration describes better than these rules would.
        let first_level = usize::from(spec.nccl.is_some() && fabric.ranks() > fabric.tiers()[0].members);
        let fabric = fabric.with_packets(PacketLevels { rules: spec.packets, first_level });
        Ok(Self { name, spec, fabric, origin, member_systems: Arc::default() })
    }

    /// A changed copy, which is checked as a file would be.
    pub fn edit(&self, change: impl FnOnce(&mut Spec)) -> Result<Self> {
        let mut spec = Spec::clone(&self.spec);
        change(&mut spec);
        let edited = Self::new(&self.name, spec.into(), self.origin.clone());
        edited.map(|it| it.with_seed(self.fabric.seed)).map_err(|invalid| self.once_changed(invalid))
    }

    pub(crate) fn once_changed(&self, Invalid { key, error }: Invalid) -> collsim_base::Error {
        let in_level = key.strip_prefix("level.").and_then(|rest| rest.split_once('.')).and_then(|(index, rest)| {
            Some(format!("{}.{rest}", self.spec.levels.get(index.parse::<usize>().ok()?)?.name))
        });
        let key = in_level.unwrap_or(key);
        error.about(format!("`{key}` of {}, once changed", self.name)).blaming(&key)
    }

    /// A copy with `faults` beside its own.
    pub fn with_faults(&self, faults: &[Fault]) -> Result<Self> {
        self.edit(|spec| {
            spec.faults.extend_from_slice(faults);
            spec.note_change("fault");
        })
    }

    /// Without faults or rules for packets, and with other levels: a machine that stands in for this one.
    pub fn rebuilt(&self, change: impl FnOnce(&mut Vec<Level>)) -> Result<Self> {
        self.edit(|spec| {
            (spec.faults, spec.packets) = Default::default();
            change(&mut spec.levels);
        })
    }

    /// With other links than its description says.
    #[must_use]
    pub fn with_fabric(&self, fabric: Fabric) -> Self {
        Self { fabric, ..self.clone() }
    }

    /// With other hashes, random faults and shuffles. The seed is no part of its file.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        if seed != self.fabric.seed {
            self.fabric.seed = seed;
            self.fabric.draw();
            self.member_systems = Arc::default();
        }
        self
    }

    /// With the catalog's usual GPUs, if it has none.
    pub fn with_gpus(&self) -> Result<Self> {
        self.edit(|spec| spec.nccl = Some(self.nccl().clone()))
    }

    /// With all that its GPU and its release of NCCL usually have.
    pub fn with_usual_nccl(&self) -> Result<Self> {
        let usual = self.catalog().nccl_of(&self.nccl().gpu, self.nccl().version)?;
        self.edit(|spec| spec.nccl = Some(usual))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    pub fn fabric(&self) -> &Fabric {
        &self.fabric
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.origin.catalog
    }

    /// The outermost level.
    pub fn top(&self) -> &Tier {
        &self.fabric.tiers()[self.fabric.tiers().len() - 1]
    }

    pub fn has_gpus(&self) -> bool {
        self.spec.nccl.is_some()
    }

    /// The catalog's defaults, for a system without GPUs.
    pub fn nccl(&self) -> &Settings {
        self.spec.nccl.as_ref().unwrap_or(&self.catalog().usual_nccl)
    }

    /// Those with a form for `collective` in a job of so many `ranks`, or of all: NCCL's only on GPUs, CollNet's only where a
    /// network sums, RCCL's only where it is the library, and those of serving engines only inside an NVLink domain.
    pub fn algorithms_for(&self, collective: Collective, ranks: Option<Rank>) -> impl Iterator<Item = Algorithm> {
        let is_one_domain = ranks.unwrap_or(self.fabric.ranks()) <= self.fabric.tiers()[0].members;
        use NcclAlgorithm::{AllPairs, CollnetChain, CollnetDirect};
        let suits = move |algorithm: &Algorithm| match algorithm {
            Algorithm::Nccl(_) if !self.has_gpus() => false,
            Algorithm::Fused(_) => collective.is_of_experts() || (self.has_gpus() && is_one_domain),
            Algorithm::ConcurrentFlow => !self.has_gpus(),
            Algorithm::Nccl(Some(CollnetChain | CollnetDirect)) => self.spec.levels.iter().any(|it| it.reduces),
            Algorithm::Nccl(Some(AllPairs)) => self.nccl().tuner.is_rccl(),
            _ => true,
        };
        Algorithm::all().filter(move |it| it.collectives().contains(&collective) && suits(it))
    }

    /// Its own, if that has a form for `collective`; else NCCL's choice on GPUs; else a plain textbook one.
    pub fn default_algorithm(&self, collective: Collective) -> Algorithm {
        match &self.spec.algorithm {
            Some(own) if own.collectives().contains(&collective) => own.clone(),
            _ if collective.is_of_experts() => Algorithm::Fused(Fused::ExpertRelay),
            _ if self.has_gpus() => Algorithm::Nccl(None),
            _ if collective.is_point_to_point() => Algorithm::Textbook(DIRECT),
            _ if collective.has_root() => Algorithm::Textbook(TREE),
            _ => Algorithm::Textbook(RING),
        }
    }

    /// The same, or the one for large calls if a call of `size` is one.
    pub fn algorithm_for(&self, collective: Collective, size: Bytes) -> Algorithm {
        let large = self
            .spec
            .large_calls
            .as_ref()
            .filter(|it| size >= it.from && it.algorithm.collectives().contains(&collective));
        large.map_or_else(|| self.default_algorithm(collective), |it| it.algorithm.clone())
    }

    /// Whether NCCL's kernels run `algorithm`, so that it has a protocol.
    pub fn runs_on_kernels(&self, algorithm: &Algorithm) -> bool {
        algorithm.is_nccl() || (self.has_gpus() && !algorithm.is_fused())
    }

    /// The changes that bear on the times of calls, other than those to what its calibration has `seen`.
    pub fn changes_since(&self, seen: &Calibration) -> Vec<&str> {
        let top = &self.top().level;
        let topology_seen = seen.topologies.iter().any(|name| name == top.topology.name());
        let is_seen = |key: &str| topology_seen && key.strip_prefix(&top.name) == Some(".topology");
        let idle = [
            "name",
            "description",
            "radix",
            "port_cost",
            "link_cost",
            "bandwidth_cost",
            "energy",
            "link_power",
            "port_power",
        ];
        let is_idle = |key: &str| key.rsplit('.').next().is_some_and(|last| idle.contains(&last));
        let changes = self.spec.changes.iter().map(String::as_str);
        changes.filter(|key| !is_seen(key) && !is_idle(key) && !key.starts_with("training.")).collect()
    }
}
