//! A machine in types: its description, checked, and the ways to change it.

mod checked;
mod cost;
mod numbers;
mod sections;
mod shape;
mod spec;
mod training;

pub(crate) use checked::Origin;
pub use checked::System;
pub use cost::{Cost, KernelCost, LevelCost, Quantity};
pub use numbers::{Amount, FlopRate, Fraction, Proportion};
pub use sections::{Calibration, Coverage, DataFile, Device, Host, Spread};
pub use shape::domains;
pub use spec::{Spec, Unknown};
pub use training::{Rates, Training, TrainingFit, WorkloadRates};
