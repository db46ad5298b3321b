//! Defaults that are data: NCCL's constants by version, and what is known of each GPU generation.

use std::collections::BTreeMap;

use collsim_fabric::Invalid;
use collsim_nccl::{Settings, Version};
use collsim_terms::{Error, Result, unknown_name};
use collsim_units::Bandwidth;
use serde::Deserialize;
use toml::{Table, Value};

use crate::document::{merge, typed};

#[derive(Debug, Default)]
pub struct Catalog {
    /// `defaults`, and one for each tuner version.
    nccl: BTreeMap<String, Table>,
    gpus: BTreeMap<String, Gpu>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    /// Parts of the device names that logs print.
    pub names: Vec<String>,
    #[serde(default)]
    pub compute_capability: Vec<u32>,
    pub node: TypicalNode,
    /// Another generation, whose `nccl` table lies under this one's.
    like: Option<String>,
    #[serde(default)]
    nccl: Table,
}

/// The machine that a generation usually comes in.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TypicalNode {
    /// So many GPUs are linked pairwise; more, through a switch.
    pub direct_up_to: u32,
    /// All of a GPU's links together, one way.
    pub bandwidth: Bandwidth,
    pub nic: Bandwidth,
    pub gpus_per_nic: u32,
}

impl Catalog {
    /// From files named `nccl/NAME.toml` and `gpus/NAME.toml`.
    pub fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut catalog = Self::default();
        for (path, text) in files {
            let broken = |cause: toml::de::Error| Error::new(cause.to_string()).about(path);
            match path.strip_suffix(".toml").and_then(|path| path.split_once('/')) {
                Some(("nccl", name)) => _ = catalog.nccl.insert(name.into(), toml::from_str(text).map_err(broken)?),
                Some(("gpus", name)) => _ = catalog.gpus.insert(name.into(), toml::from_str(text).map_err(broken)?),
                _ => {}
            }
        }
        Ok(catalog)
    }

    pub fn gpus(&self) -> impl Iterator<Item = (&str, &Gpu)> {
        self.gpus.iter().map(|(name, gpu)| (name.as_str(), gpu))
    }

    /// A file's `[nccl]` section over the defaults for its GPU and version.
    pub(crate) fn nccl_table(&self, own: &Table) -> Result<Table, Invalid> {
        let mut table = self.nccl.get("defaults").cloned().unwrap_or_default();
        let text = |key: &str| own.get(key).or(table.get(key)).and_then(Value::as_str).map(str::to_lowercase);
        let (version, gpu) = (text("version").and_then(|text| text.parse::<Version>().ok()), text("gpu"));
        let tuner = version.and_then(|version| self.nccl.get(&version.tuner().to_string()));
        let unknown =
            |name: &str| Invalid { key: "nccl.gpu".into(), error: unknown_name("GPU", name, self.gpus.keys()) };
        let gpu = gpu.map(|name| self.gpus.get(&name).ok_or_else(|| unknown(&name))).transpose()?;
        let relative = gpu.and_then(|gpu| self.gpus.get(gpu.like.as_ref()?));
        for layer in [tuner, relative.map(|gpu| &gpu.nccl), gpu.map(|gpu| &gpu.nccl), Some(own)].into_iter().flatten() {
            merge(&mut table, layer);
        }
        Ok(table)
    }

    pub(crate) fn nccl_settings(&self, own: &Table) -> Result<Settings, Invalid> {
        let within = |invalid: Invalid| Invalid { key: format!("nccl.{}", invalid.key), ..invalid };
        let settings: Settings = typed(self.nccl_table(own)?).map_err(within)?;
        settings.check().map_err(|(key, error)| within(Invalid { key: key.into(), error }))?;
        Ok(settings)
    }
}
