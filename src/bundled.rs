//! The files of `configs/` and `validation/`, which are built into the binary.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use collsim_calibrate::start::file_of_network;
use collsim_measure::{Data, Hints, Reading, is_astra_network};
use collsim_report::printable;
use collsim_system::{Catalog, System};
use collsim_terms::{Result, Source, unknown_name};

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// The files under `folder` (which ends in a slash), named from there.
pub fn files_in(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |&(path, text)| Some((path.strip_prefix(folder)?, text)))
}

/// The names of the TOML files under `folder`.
pub fn names_in(folder: &str) -> impl Iterator<Item = &'static str> {
    files_in(folder).filter_map(|(name, _)| name.strip_suffix(".toml"))
}

/// A bundled `kind` of file by its name, or else a file by its path; and the name that results call it by.
pub fn find(kind: &str, folder: &str, name_or_path: &str) -> Result<(String, Source)> {
    if let Some((file, text)) = files_in(folder).find(|(file, _)| file.strip_suffix(".toml") == Some(name_or_path)) {
        return Ok((name_or_path.into(), Source::new(format!("{folder}{file}"), text)));
    }
    let path = Path::new(name_or_path);
    if name_or_path != "-" && !path.exists() && !name_or_path.contains(['/', '\\']) && !name_or_path.ends_with(".toml")
    {
        return Err(unknown_name(&format!("{kind} or file"), name_or_path, names_in(folder)));
    }
    Ok((path.file_stem().unwrap_or_default().to_string_lossy().into(), Source::read(path)?))
}

pub fn catalog() -> Result<Arc<Catalog>> {
    static CATALOG: LazyLock<Result<Arc<Catalog>>> = LazyLock::new(|| Catalog::new(files_in("configs/")).map(Arc::new));
    CATALOG.clone()
}

pub const SYSTEMS: &str = "configs/systems/";

pub fn system(name_or_path: &str) -> Result<System> {
    let (name, source) = find("system", SYSTEMS, name_or_path)?;
    System::parse(&name, &as_system_file(source)?, catalog()?)
}

/// Translates ASTRA-sim's network file. Its rates are not what their label says, which is always worth a note.
fn as_system_file(source: Source) -> Result<Source> {
    let reading = is_astra_network(&source).then(|| collsim_measure::read(&source, &Hints::default())).transpose()?;
    let Some(Reading { data: Data::Network(dimensions), notes }) = reading else { return Ok(source) };
    for note in notes {
        _ = writeln!(std::io::stderr(), "note: {}", printable(&note));
    }
    Ok(Source::new(format!("{}, as a system file", source.name), file_of_network(&dimensions)))
}
