use std::path::PathBuf;

use collsim_base::{Error, Result};
use collsim_report::{Image, OutputKind, Plot, Trace, destination};

use super::options;
use crate::task::Task;

options! {
    /// Files that show a result.
    #[command(next_help_heading = "Looking inside")]
    pub struct Pictures {
        /// Write the timeline of one call, or of the first layout's step, for ui.perfetto.dev
        #[arg(long, value_name = "FILE")]
        pub trace: Option<PathBuf>,
        /// Draw time and bandwidth against size, with --explain the load on the links, or the first layout's pipeline,
        /// as .svg or .png
        #[arg(long, value_name = "FILE")]
        pub plot: Option<PathBuf>,
    }
}

impl Pictures {
    /// Refuses bad names before any time is spent.
    pub(crate) fn claim(&self, task: &Task) -> Result<()> {
        self.plot.as_deref().map(Image::for_path).transpose()?;
        self.trace.iter().try_for_each(|path| task.claim(path, OutputKind::TRACE))?;
        self.plot.iter().try_for_each(|path| task.claim(path, OutputKind::PLOT))?;
        if let [Some(trace), Some(plot)] = [&self.trace, &self.plot].map(|path| path.as_deref().map(destination))
            && trace == plot
        {
            return Err(Error::new("--trace and --plot name the same file").with_hint("give each its own"));
        }
        Ok(())
    }

    pub(crate) fn draw(&self, plot: &dyn Plot, task: &Task) -> Result<()> {
        self.plot.iter().try_for_each(|path| task.write(path, OutputKind::PLOT, plot.image(Image::for_path(path)?)?))
    }

    pub(crate) fn write_trace(&self, trace: impl FnOnce() -> Trace, task: &Task) -> Result<()> {
        self.trace.as_ref().map_or(Ok(()), |path| task.write(path, OutputKind::TRACE, trace().json()))
    }
}
