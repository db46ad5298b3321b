//! An algorithm that is made at run time, for one collective.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use collsim_base::{Bytes, Collective, Error, OptionName, Rank, Result, counted, printable};

use super::check_form;
use crate::schedule::{CollectiveCall, Hierarchy, Schedule};

type Build = dyn Fn(CollectiveCall, &Hierarchy) -> Schedule + Send + Sync;

#[derive(Clone)]
pub struct Custom {
    name: Arc<str>,
    collective: Collective,
    /// `None` for any number.
    ranks: Option<Rank>,
    /// Those that its file claims.
    sizes: Option<RangeInclusive<Bytes>>,
    build: Arc<Build>,
}

impl Custom {
    pub fn new(
        name: &str,
        collective: Collective,
        ranks: Option<Rank>,
        build: impl Fn(CollectiveCall, &Hierarchy) -> Schedule + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), collective, ranks, sizes: None, build: Arc::new(build) }
    }

    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    #[must_use]
    pub fn meant_for(self, sizes: RangeInclusive<Bytes>) -> Self {
        Self { sizes: Some(sizes), ..self }
    }

    /// If it is not meant for `size`. All sizes on one side get the same words.
    pub fn warning(&self, size: Bytes) -> Option<String> {
        let sizes = self.sizes.as_ref().filter(|sizes| !sizes.contains(&size))?;
        let (side, bound) = if size < *sizes.start() {
            ("below its minBytes", sizes.start())
        } else {
            ("above its maxBytes", sizes.end())
        };
        Some(format!("`{}` is run {side} of {bound}, where MSCCL's runtime would not use it", printable(&self.name)))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The one it has a form for.
    pub fn collectives(&self) -> &[Collective] {
        std::slice::from_ref(&self.collective)
    }

    /// The schedule, or the reason why there is none.
    pub fn schedule(&self, call: CollectiveCall, layout: &Hierarchy) -> Result<Schedule> {
        check_form(&self.name, self.collectives(), call.collective)?;
        if let Some(ranks) = self.ranks.filter(|&ranks| ranks != call.ranks) {
            let message = format!(
                "`{}` is for {ranks}, and the system has {}",
                self.name,
                call.ranks,
                ranks = counted(ranks, "rank")
            );
            let hint = format!("resize the system with {} or {}", OptionName::Nodes, OptionName::Set);
            return Err(Error::new(message).with_hint(hint));
        }
        Ok((self.build)(call, layout))
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Custom").field("name", &self.name).finish_non_exhaustive()
    }
}
