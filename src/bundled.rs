//! The files of `configs/` and `validation/`, which are built into the binary.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use collsim_measure::{Data, Hints};
use collsim_system::{Catalog, System};
use collsim_terms::{Result, Source};
use collsim_training::Defaults;

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// A kind of file that can be asked for by name.
#[derive(Clone, Copy)]
pub struct Kind {
    pub word: &'static str,
    folder: &'static str,
}

pub const SYSTEMS: Kind = Kind { word: "system", folder: "configs/systems/" };
pub const WORKLOADS: Kind = Kind { word: "workload", folder: "configs/workloads/" };
pub const STUDIES: Kind = Kind { word: "study", folder: "configs/studies/" };

impl Kind {
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        files_in(self.folder).filter_map(|(name, _)| name.strip_suffix(".toml"))
    }

    pub fn get(self, name: &str) -> Option<Source> {
        file(&format!("{}{name}.toml", self.folder))
    }
}

/// The files under `folder` (which ends in a slash), named from there.
fn files_in(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |&(path, text)| Some((path.strip_prefix(folder)?, text)))
}

fn file(path: &str) -> Option<Source> {
    FILES.iter().find(|(name, _)| *name == path).map(|&(name, text)| Source::new(name, text))
}

pub fn catalog() -> Result<Arc<Catalog>> {
    static CATALOG: LazyLock<Result<Arc<Catalog>>> = LazyLock::new(|| Catalog::new(files_in("configs/")).map(Arc::new));
    CATALOG.clone()
}

/// For a fit to inherit from.
pub fn systems() -> Result<Vec<System>> {
    SYSTEMS
        .names()
        .filter_map(|name| Some((name, SYSTEMS.get(name)?)))
        .map(|(name, it)| System::parse(name, &it, catalog()?))
        .collect()
}

pub fn training_defaults() -> Result<Defaults> {
    Defaults::parse(&Source::new("configs/training.toml", include_str!("../configs/training.toml")))
}

/// Each file's name and content.
pub type Files = Vec<(String, Data)>;

/// The tables of a bundled system, by the workload that they were measured with; collectives have none.
pub fn measurements(system: &str) -> Result<BTreeMap<Option<&'static str>, Files>> {
    let (folder, mut groups) = (format!("validation/{system}/"), BTreeMap::<_, Files>::new());
    for (path, text) in files_in(&folder) {
        let source = Source::new(format!("{folder}{path}"), text);
        let data = collsim_measure::read(&source, &Hints::default())?.data;
        groups.entry(path.split_once('/').map(|(workload, _)| workload)).or_default().push((source.name, data));
    }
    Ok(groups)
}
