//! The one choice between an exact run and an estimate.

use collsim_base::{Error, ErrorKind, Fidelity, Result};

use crate::tally::Tally;
use crate::{Limits, Options, Outcome};

/// A run that `auto` took for a quick one may go on for so many times the usual patience.
const OVERRUN: f64 = 1.25;

/// Work that has an estimate.
pub(crate) struct Fidelities<'a> {
    /// That an exact run would take.
    pub seconds: &'a dyn Fn() -> Result<f64>,
    /// Whether the estimate runs less than the whole.
    pub can_save: bool,
    pub exact: &'a dyn Fn(&Options) -> Result<Outcome>,
    pub estimate: &'a dyn Fn() -> Result<Outcome>,
}

impl Fidelities<'_> {
    /// Under `auto`, each way stands in for the other where that meets a limit.
    pub fn run(&self, options: &Options) -> Result<Outcome> {
        let may_retry = |error: &Error| error.kind() == ErrorKind::Limit && options.fidelity == Fidelity::Auto;
        if options.wants_estimate(self.seconds)? {
            return (self.estimate)().or_else(|error| match may_retry(&error) {
                true => (self.exact)(options).map_err(|exact| exact.about(format!("{}, and exactly", error.message()))),
                false => Err(error),
            });
        }
        if !(self.can_save && options.may_estimate()) {
            return (self.exact)(options);
        }
        // Whether shortcuts help, and how hard the sharing is, shows only in the run.
        let effort = Tally::flows_in(OVERRUN * Options::default().patience) as u64;
        let run = (self.exact)(&Options { limits: Limits { effort, ..options.limits }, ..*options });
        run.or_else(|error| if may_retry(&error) { (self.estimate)() } else { Err(error) })
    }
}
