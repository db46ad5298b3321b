//! Defaults that are data: NCCL's constants by version, and what is known of each GPU generation.

use std::collections::BTreeMap;

use collsim_base::{Bandwidth, Error, Result, unknown_name};
use collsim_collectives::nccl::{NcclVersion, Settings};
use serde::Deserialize;
use toml::{Table, Value};

use crate::document::{merge, typed};
use crate::fabric::Invalid;

#[derive(Debug)]
pub struct Catalog {
    layers: Layers,
    /// For a system that names no GPU.
    pub(crate) usual_nccl: Settings,
    /// The text of each that a file may take as its `base`.
    pub(crate) systems: BTreeMap<String, String>,
}

#[derive(Debug, Default)]
struct Layers {
    /// By name. Under `since`, these and the GPUs' tables have what changes with each version, oldest first.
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
    /// The first of its generation, whose `nccl` table lies under this one's.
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
    /// The share of that which collectives get, where it is not the usual one.
    pub efficiency: Option<f64>,
    /// Whether eight also come in a mesh, of which a few GPUs have half the links of a board.
    #[serde(default)]
    pub has_cube_mesh: bool,
    pub nic: Bandwidth,
    pub gpus_per_nic: u32,
    /// The hosts of one NVLink domain, and the GPUs of each, where a domain spans several.
    pub rack: Option<[u32; 2]>,
}

impl Catalog {
    /// From files named `nccl/NAME.toml`, `gpus/NAME.toml`, `fused/GPU.toml` and `systems/NAME.toml`.
    pub fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let (mut layers, mut systems, mut fitted) = (Layers::default(), BTreeMap::new(), Vec::<(_, Table)>::new());
        for (path, text) in files {
            let broken = |cause: toml::de::Error| Error::new(cause.to_string()).about(path);
            match path.strip_suffix(".toml").and_then(|path| path.split_once('/')) {
                Some(("nccl", name)) => _ = layers.nccl.insert(name.into(), toml::from_str(text).map_err(broken)?),
                Some(("gpus", name)) => _ = layers.gpus.insert(name.into(), toml::from_str(text).map_err(broken)?),
                Some(("fused", gpu)) => fitted.push((gpu, toml::from_str(text).map_err(broken)?)),
                Some(("systems", name)) => _ = systems.insert(name.into(), text.into()),
                _ => {}
            }
        }
        for (gpu, file) in fitted {
            let (known, section) = (layers.gpus.get_mut(gpu), file.get("nccl").and_then(Value::as_table));
            known.zip(section).into_iter().for_each(|(known, section)| merge(&mut known.nccl, section));
        }
        Ok(Self { usual_nccl: layers.settings(&Table::new())?, layers, systems })
    }

    pub fn gpus(&self) -> impl Iterator<Item = (&str, &Gpu)> {
        self.layers.gpus.iter().map(|(name, gpu)| (name.as_str(), gpu))
    }

    /// The first GPU of the generation that `gpu` belongs to.
    pub fn generation(&self, gpu: &str) -> String {
        let gpu = gpu.to_lowercase();
        self.layers.gpus.get(&gpu).and_then(|known| known.like.clone()).unwrap_or(gpu)
    }

    /// The defaults for a GPU and a version.
    pub(crate) fn nccl_of(&self, gpu: &str, version: NcclVersion) -> Result<Settings> {
        let version = version.to_string();
        self.layers.settings(&toml::toml! { gpu = gpu version = version })
    }

    /// A file's `[nccl]` section over the defaults for its GPU and version.
    pub(crate) fn nccl_table(&self, own: &Table) -> Result<Table, Invalid> {
        self.layers.under(own)
    }
}

impl Layers {
    fn under(&self, own: &Table) -> Result<Table, Invalid> {
        let defaults = self.nccl.get("defaults");
        let gpu =
            [Some(own), defaults].into_iter().flatten().find_map(|it| Some(it.get("gpu")?.as_str()?.to_lowercase()));
        let unknown =
            |name: &str| Invalid { key: "nccl.gpu".into(), error: unknown_name("GPU", name, self.gpus.keys()) };
        let gpu = gpu.map(|name| self.gpus.get(&name).ok_or_else(|| unknown(&name))).transpose()?;
        let gpus = [gpu.and_then(|gpu| self.gpus.get(gpu.like.as_ref()?)), gpu].map(|gpu| Some(&gpu?.nccl));
        let stating = [Some(own), gpus[1], gpus[0], defaults].into_iter().flatten();
        let version =
            stating.filter_map(|it| it.get("version")?.as_str()).find_map(|it| it.parse::<NcclVersion>().ok());

        let mut table = Table::new();
        for layer in [defaults, self.nccl.get("releases")].into_iter().chain(gpus).flatten() {
            merge(&mut table, layer);
            let Some(Value::Table(changes)) = table.remove("since") else { continue };
            let is_due = |since: &str| since.parse().ok() <= version;
            changes
                .iter()
                .filter(|(since, _)| is_due(since))
                .filter_map(|it| it.1.as_table())
                .for_each(|it| merge(&mut table, it));
        }
        merge(&mut table, own);
        Ok(table)
    }

    fn settings(&self, own: &Table) -> Result<Settings> {
        self.under(own).and_then(typed).map_err(|invalid| invalid.error)
    }
}
