//! A machine in types: its description, checked, and the ways to change it.

mod calibration;
mod checked;
mod cost;
mod fact;
mod members;
mod numbers;
mod sections;
mod shape;
mod spec;
mod training;

pub use calibration::{Calibration, Coverage, DataFile, Member};
pub(crate) use checked::Origin;
pub use checked::System;
pub use cost::{Cost, FusedCost, KernelCost, LevelCost, OverheadCost, Quantity};
pub use fact::Fact;
pub use numbers::{Amount, FlopRate, Fraction, Proportion};
pub use sections::{Device, Host, LargeCalls, Overheads};
pub use shape::domains;
pub use spec::{Spec, Unknown};
pub use training::{Rates, Training, TrainingFit, WorkloadRates};
