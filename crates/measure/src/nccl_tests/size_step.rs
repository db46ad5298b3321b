//! How a benchmark's sizes grow.

use collsim_base::Bytes;

/// From one size to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Add(Bytes),
    Multiply(u32),
}

impl Step {
    pub(super) fn after(self, size: Bytes) -> Bytes {
        match self {
            Self::Add(step) => size + step,
            Self::Multiply(factor) => size * factor.into(),
        }
    }
}
