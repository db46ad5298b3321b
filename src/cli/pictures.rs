//! The files of `--trace` and `--plot`.

use std::path::PathBuf;

use collsim_report::{Image, Plot, Trace};
use collsim_terms::{Error, Result};

use crate::inputs::Inputs;

pub struct Pictures<'a> {
    trace: Option<&'a PathBuf>,
    plot: Option<(&'a PathBuf, Image)>,
    inputs: &'a Inputs<'a>,
}

impl<'a> Pictures<'a> {
    /// Refuses bad names before any time is spent.
    pub fn new(trace: &'a Option<PathBuf>, plot: &'a Option<PathBuf>, inputs: &'a Inputs) -> Result<Self> {
        if trace.is_some() && trace == plot {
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
