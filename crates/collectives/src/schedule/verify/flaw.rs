//! What can be wrong with a schedule.

use std::fmt;

/// Why a schedule is wrong, in words that name the ranks and blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flaw {
    /// It names ranks, stripes or connections that cannot be.
    Malformed(String),
    /// A send that is never received, or a receive that is never sent to.
    Unmatched(String),
    Deadlock(String),
    /// A missing, doubled or misplaced contribution.
    WrongResult(String),
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Malformed(detail) => write!(f, "malformed: {detail}"),
            Self::Unmatched(detail) => write!(f, "unmatched: {detail}"),
            Self::Deadlock(detail) => write!(f, "deadlock: {detail}"),
            Self::WrongResult(detail) => write!(f, "wrong result: {detail}"),
        }
    }
}
