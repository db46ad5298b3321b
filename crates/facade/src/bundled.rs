//! The files of `configs/` and `validation/`, which are built into the library.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use collsim_base::{Error, Result, Source};
use collsim_machine::{Catalog, System};
use collsim_measure::{Data, Hints};
use collsim_workload::training::Defaults;
use include_dir::Dir;

/// A kind of file that can be asked for by name.
#[derive(Clone, Copy)]
pub struct Collection {
    pub word: &'static str,
    folder: &'static str,
}

pub const SYSTEMS: Collection = Collection { word: "system", folder: "systems" };
/// Systems that show a topology, and that no measurement stands behind.
pub const EXAMPLES: Collection = Collection { word: "system", folder: "examples" };
pub const WORKLOADS: Collection = Collection { word: "workload", folder: "workloads" };
pub const STUDIES: Collection = Collection { word: "study", folder: "studies" };
/// None is bundled.
pub const JOBS: Collection = Collection { word: "jobs", folder: "jobs" };
/// Named after a GPU and a table of runs on it.
const FITTED_RATES: Collection = Collection { word: "GPU", folder: "training" };

impl Collection {
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let files = collsim_configs::FILES.get_dir(self.folder).into_iter().flat_map(Dir::files);
        files.filter_map(|file| file.path().file_name()?.to_str()?.strip_suffix(".toml"))
    }

    pub fn get(self, name: &str) -> Option<Source> {
        config(&format!("{}/{}.toml", self.folder, self.names().find(|known| *known == name)?))
    }
}

fn config(path: &str) -> Option<Source> {
    Some(Source::new(format!("configs/{path}"), collsim_configs::FILES.get_file(path)?.contents_utf8()?))
}

/// The path and text of each file in `folder` and below.
fn files_in(folder: &'static Dir) -> Vec<(&'static str, &'static str)> {
    let own = folder.files().filter_map(|file| file.path().to_str().zip(file.contents_utf8()));
    own.chain(folder.dirs().flat_map(files_in)).collect()
}

pub fn catalog() -> Result<Arc<Catalog>> {
    static CATALOG: LazyLock<Result<Arc<Catalog>>> =
        LazyLock::new(|| Catalog::new(files_in(&collsim_configs::FILES)).map(Arc::new));
    CATALOG.clone()
}

/// For a fit to inherit from.
pub fn systems() -> Result<Vec<System>> {
    let sources = SYSTEMS.names().filter_map(|name| Some((name, SYSTEMS.get(name)?)));
    sources.map(|(name, source)| System::parse(name, &source, catalog()?)).collect()
}

pub fn training_defaults() -> Result<Defaults> {
    let source = config("training.toml").ok_or_else(|| Error::new("the training defaults are not built in"))?;
    let fitted = FITTED_RATES.names().filter_map(|name| Some((name.split_once('-')?.0, FITTED_RATES.get(name)?)));
    Defaults::parse(&source, fitted)
}

/// Published training runs, a table at a time.
pub fn run_tables() -> Result<Files> {
    let files = collsim_validation::FILES.get_dir("runs").into_iter().flat_map(files_in);
    files.filter(|(path, _)| path.ends_with(".csv")).map(table).collect()
}

fn table((path, text): (&str, &str)) -> Result<(String, Data)> {
    let source = Source::new(format!("validation/{path}"), text);
    let data = collsim_measure::read(&source, &Hints::default())?.data;
    Ok((source.name, data))
}

/// Each file's name and content.
pub type Files = Vec<(String, Data)>;

/// The tables of a bundled system, by the workload that they were measured with; collectives have none.
pub fn measurements(system: &str) -> Result<BTreeMap<Option<&'static str>, Files>> {
    let mut groups = BTreeMap::<_, Files>::new();
    let files = SYSTEMS.get(system).and(collsim_validation::FILES.get_dir(system)).into_iter().flat_map(files_in);
    for (path, text) in files.filter(|(path, _)| path.ends_with(".csv")) {
        groups.entry(path.split('/').nth(1).filter(|it| !it.ends_with(".csv"))).or_default().push(table((path, text))?);
    }
    Ok(groups)
}
