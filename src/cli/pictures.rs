//! The files of `--trace` and `--plot`.

use std::path::{Path, PathBuf};

use collsim_report::{Image, Plot, Trace};
use collsim_terms::{Error, Result};

use crate::inputs::Inputs;

pub struct Pictures<'a> {
    trace: Option<&'a PathBuf>,
    plot: Option<(&'a PathBuf, Image)>,
    inputs: &'a Inputs<'a>,
}

/// Where a file will be, whether or not it exists.
fn place(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path)).ok()?;
    Some(path.parent()?.canonicalize().map_or(path.clone(), |folder| folder.join(path.file_name().unwrap_or_default())))
}

impl<'a> Pictures<'a> {
    /// Refuses bad names before any time is spent.
    pub fn new(trace: &'a Option<PathBuf>, plot: &'a Option<PathBuf>, inputs: &'a Inputs) -> Result<Self> {
        if let [Some(trace), Some(plot)] = [trace, plot].map(|path| path.as_deref().and_then(place))
            && trace == plot
        {
            return Err(Error::new("--trace and --plot name the same file").with_hint("give each its own"));
        }
        trace.iter().chain(plot).try_for_each(|path| inputs.protect(path))?;
        let plot = plot.as_ref().map(|path| Image::for_path(path).map(|format| (path, format))).transpose()?;
        Ok(Self { trace: trace.as_ref(), plot, inputs })
    }

    pub fn are_wanted(&self) -> bool {
        self.trace.is_some() || self.plot.is_some()
    }

    pub fn write<P: Plot>(&self, trace: impl FnOnce() -> Trace, plot: impl FnOnce() -> P) -> Result<()> {
        if let Some((path, format)) = self.plot {
            self.inputs.write(path, plot().image(format)?)?;
        }
        self.trace.map_or(Ok(()), |path| self.inputs.write(path, trace().json()))
    }
}
