//! System files: reading them with exact errors, editing them by key, and writing them.
//!
//! A [`System`] keeps its TOML document beside the checked values. An edit changes the document and checks it anew,
//! so `--set`, sweeps and calibration can reach every key and can never make a system that a file could not hold.

mod base;
mod catalog;
pub mod document;
mod edit;
mod file;
mod format_1;
mod numbers;
mod sections;
mod shape;
mod training;

use std::sync::{Arc, OnceLock};

pub use catalog::{Catalog, Gpu, TypicalNode};
use collsim_base::{Collective, Dtype, Error, Result, Source};
use collsim_collectives::nccl::Settings;
pub use edit::{Setting, scaled};
pub use file::SystemFile;
pub use numbers::{Amount, FlopRate, Fraction, Share};
use schemars::JsonSchema;
pub use sections::{Calibration, Coverage, DataFile, Device, Host, Spread};
use serde::Deserialize;
pub use shape::domains;
use toml::Table;
pub use training::{Rates, Training, TrainingFit, WorkloadRates};

use crate::fabric::{Fabric, Fault, Invalid, Level};

#[derive(Clone, Debug)]
pub struct System {
    name: String,
    /// These two are shared, since a graph makes them large.
    document: Arc<Table>,
    spec: Arc<Spec>,
    fabric: Fabric,
    nccl: OnceLock<Settings>,
    catalog: Arc<Catalog>,
    /// The keys that have been set since it was written or calibrated.
    edited: Vec<String>,
}

/// A machine, as levels of links.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "collsim system")]
pub struct Spec {
    #[serde(default, rename = "format")]
    _format: document::Format,
    /// A bundled system, from which this file differs only as it says. Its levels go by their names.
    base: Option<String>,
    pub name: Option<String>,
    pub description: Option<String>,
    /// The default, from `collsim list algorithms`.
    pub algorithm: Option<String>,
    #[serde(default)]
    pub collective: Collective,
    #[serde(default)]
    pub dtype: Dtype,
    #[serde(default)]
    pub device: Device,
    #[serde(default)]
    pub host: Host,
    /// Innermost first.
    #[serde(default)]
    level: Vec<Level>,
    #[serde(default)]
    fault: Vec<Fault>,
    #[serde(default)]
    #[schemars(schema_with = "document::schema_of_overrides::<Settings>")]
    nccl: Option<Table>,
    #[serde(default)]
    pub training: Training,
    pub calibration: Option<Calibration>,
    /// The keys that were changed after a calibration.
    #[serde(default)]
    edited: Vec<String>,
}

impl System {
    /// `name` stands unless the file gives one.
    pub fn parse(name: &str, source: &Source, catalog: Arc<Catalog>) -> Result<Self> {
        let mut merged = base::Merged::read(source, &catalog)?;
        Self::check(name, std::mem::take(&mut merged.document), catalog).map_err(|invalid| merged.locate(invalid))
    }

    fn check(name: &str, mut document: Table, catalog: Arc<Catalog>) -> Result<Self, Invalid> {
        let spec: Spec = document::typed(document.clone())?;
        if spec.base.is_some() {
            return Err(Invalid::new("base", "only a file can have a base", "name that system instead"));
        }
        let fabric = Fabric::new(&spec.level, &spec.fault)?;
        let nccl = spec.nccl.as_ref().map(|own| catalog.nccl_settings(own)).transpose()?;
        let (name, nccl) =
            (spec.name.clone().unwrap_or_else(|| name.into()), nccl.map(OnceLock::from).unwrap_or_default());
        document.retain(|key, _| !["edited", "format"].contains(&key));
        Ok(Self {
            name,
            document: document.into(),
            edited: spec.edited.clone(),
            spec: spec.into(),
            fabric,
            nccl,
            catalog,
        })
    }

    pub fn schema() -> schemars::Schema {
        document::schema::<Spec>()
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
        &self.catalog
    }

    /// The outermost level.
    pub fn top(&self) -> &crate::fabric::Tier {
        &self.fabric.tiers()[self.fabric.tiers().len() - 1]
    }

    pub fn has_nccl_section(&self) -> bool {
        self.spec.nccl.is_some()
    }

    /// The catalog's defaults, for a system with no `[nccl]` section.
    pub fn nccl(&self) -> Result<&Settings> {
        if let Some(settings) = self.nccl.get() {
            return Ok(settings);
        }
        let defaults = self.catalog.nccl_settings(&Table::new()).map_err(|invalid| invalid.error)?;
        Ok(self.nccl.get_or_init(|| defaults))
    }

    /// What is valid, but seldom meant.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let levels = self.fabric.tiers().iter().filter(|tier| tier.members > 3).map(|tier| &tier.level);
        let was_regridded = |level: &&Level| self.edited.contains(&format!("{}.topology", level.name));
        let of_nccl = self.nccl.get().into_iter().flat_map(|nccl| nccl.env.remarks());
        let of_levels = levels.filter(|level| level.topology.is_grid() && level.shape.len() == 1).filter(was_regridded).map(|level| {
            let Level { name, topology, shape, .. } = level;
            format!(
                "`{name}` is a {topology} of one dimension, {shape:?}; to give it sides, set {name}.shape or the nodes"
            )
        });
        let dated = self.spec.calibration.as_ref().filter(|record| !record.outdated.is_empty()).map(|_| {
            format!(
                "{} was calibrated under an earlier model of NCCL, and is less accurate: calibrate it again",
                self.name
            )
        });
        let aborts = (self.has_nccl_section() && self.fabric.has_dead_links()).then(|| {
            "the times are those of a job that starts after the failure: one that is running when a GPU or a NIC fails \
             hangs until its timeout and aborts"
                .into()
        });
        let unhealthy = self.spec.calibration.as_ref().and_then(|record| record.caveat(&self.name));
        of_levels.chain(self.fabric.idle_routing()).chain(of_nccl).chain(dated).chain(aborts).chain(unhealthy)
    }

    pub fn edited_keys(&self) -> &[String] {
        &self.edited
    }

    pub fn document(&self) -> &Table {
        &self.document
    }

    /// As a system file, which reads back to the same system.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(&self.to_table()).map_err(|cause| Error::new(format!("cannot write the system: {cause}")))
    }

    pub fn to_table(&self) -> Table {
        let mut document = Table::from_iter([("format".into(), document::FORMAT.into())]);
        let Spec { calibration, training, .. } = &*self.spec;
        if !self.edited.is_empty() && (calibration.is_some() || training.fit.is_some() || !training.workload.is_empty())
        {
            document.insert("edited".into(), self.edited.clone().into());
        }
        document.extend(Table::clone(&self.document));
        document
    }
}
