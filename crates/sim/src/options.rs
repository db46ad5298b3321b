//! How to simulate.

use std::num::NonZeroU32;

use collsim_base::{Fidelity, Result};
use collsim_engine::{Abort, Record};

use crate::Limits;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Folding and fast-forward, which change no result.
    pub shortcuts: bool,
    pub fidelity: Fidelity,
    /// `auto` estimates what an exact run would take more seconds for. Those are counted, so the clock has no say.
    pub patience: f64,
    /// So many seeds are run, from the system's own on.
    pub seeds: Option<NonZeroU32>,
    pub record: Record,
    pub limits: Limits,
    /// Called now and then during a long run with the share that is done.
    pub progress: Option<&'a (dyn Fn(f64) + Sync)>,
    /// Asked many times a second.
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Options<'_> {
    /// The one rule for the fidelity of a run that has an estimate, given the `seconds` of an exact one.
    pub(crate) fn wants_estimate(&self, seconds: impl FnOnce() -> Result<f64>) -> Result<bool> {
        Ok(self.may_estimate() && (self.fidelity == Fidelity::Estimated || seconds()? > self.patience))
    }

    pub(crate) fn may_estimate(&self) -> bool {
        matches!(self.fidelity, Fidelity::Auto | Fidelity::Estimated)
            && self.shortcuts
            && self.record != Record::Everything
    }

    /// For a further run, of which only the time counts.
    #[must_use]
    pub fn quiet(&self) -> Self {
        Self { record: Record::Nothing, progress: None, ..*self }
    }

    pub(crate) fn report(&self, share: f64) {
        self.progress.inspect(|report| report(share));
    }

    /// An error once the work is cancelled.
    pub fn proceed(&self) -> Result<()> {
        if (self.is_cancelled)() { Err(self.limits.error(Abort::Cancelled)) } else { Ok(()) }
    }
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            shortcuts: true,
            fidelity: Fidelity::Exact,
            patience: 1.5,
            seeds: None,
            record: Record::Nothing,
            limits: Limits::default(),
            progress: None,
            is_cancelled: &|| false,
        }
    }
}
