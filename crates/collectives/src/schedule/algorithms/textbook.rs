//! What an algorithm says of itself, and the calls that it refuses.

use std::sync::Arc;

use collsim_base::{Collective, Error, Matrix, Result};

use crate::schedule::{CollectiveCall, Hierarchy, Schedule};

/// A function from a call and a layout of ranks to a schedule.
#[derive(Clone, Copy, Debug)]
pub struct Textbook {
    pub name: &'static str,
    pub summary: &'static str,
    /// Those it has a form for.
    pub collectives: &'static [Collective],
    /// It finds its way by the machine and not by rank numbers, so a placement does not change it.
    pub follows_wiring: bool,
    /// Even its all-reduce goes through the root.
    pub is_rooted: bool,
    /// Its all-to-all sends each block straight to its receiver, so the blocks may differ in size.
    pub(super) is_straight: bool,
    pub(super) build: fn(CollectiveCall, &Hierarchy) -> Schedule,
}

impl Textbook {
    pub const fn new(
        name: &'static str,
        summary: &'static str,
        collectives: &'static [Collective],
        build: fn(CollectiveCall, &Hierarchy) -> Schedule,
    ) -> Self {
        Self { name, summary, collectives, follows_wiring: false, is_rooted: false, is_straight: false, build }
    }

    /// The schedule, or the reason why there is none.
    pub fn schedule(&self, call: CollectiveCall, layout: &Hierarchy) -> Result<Schedule> {
        check_form(self.name, self.collectives, call.collective)?;
        Ok((self.build)(call, layout))
    }

    /// The same for an all-to-all with the sizes of `matrix`.
    pub fn uneven(&self, call: CollectiveCall, matrix: Arc<Matrix>, layout: &Hierarchy) -> Result<Schedule> {
        let even = self.schedule(call, layout)?;
        if self.is_straight { Ok(even.resized(matrix)) } else { Err(only_even(self.name)) }
    }
}

/// The error for an `algorithm` that is given a matrix.
pub fn only_even(algorithm: &str) -> Error {
    Error::new(format!("`{algorithm}` needs blocks of one size, so it has no form for a matrix"))
        .with_hint("direct, pairwise and nccl have one")
}

/// Refuses a collective that is not among an algorithm's `forms`.
pub fn check_form(algorithm: &str, forms: &[Collective], collective: Collective) -> Result<()> {
    if forms.contains(&collective) {
        return Ok(());
    }
    let names: Vec<_> = forms.iter().map(|form| form.name()).collect();
    Err(Error::new(format!("`{algorithm}` has no form for {collective}"))
        .with_hint(format!("it runs {}", names.join(", "))))
}
