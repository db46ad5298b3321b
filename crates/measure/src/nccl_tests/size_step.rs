//! How a benchmark's sizes grow.

use collsim_base::Bytes;

/// From one size to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SizeStep {
    Add(Bytes),
    Multiply(u32),
}

impl SizeStep {
    pub(super) fn after(self, size: Bytes) -> Bytes {
        match self {
            Self::Add(step) => size + step,
            Self::Multiply(factor) => size * factor.into(),
        }
    }
}
