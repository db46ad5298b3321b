//! What a step's work is: its stream, its pass and its task.

use strum::{Display, IntoStaticStr, VariantArray};

use crate::graph::Label;

/// Those of a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum StepStream {
    Device,
    /// For the calls that run beside one kernel.
    #[strum(to_string = "side stream")]
    Side,
    Host,
    #[strum(to_string = "gathering stream")]
    Gather,
    #[strum(to_string = "reducing stream")]
    Reduce,
    #[strum(to_string = "sending stream")]
    Send,
    /// For the traffic that runs beside a pair of passes.
    #[strum(to_string = "expert stream")]
    Experts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Pass {
    Forward,
    Backward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Task {
    Attention,
    #[strum(to_string = "matrix products")]
    Matmuls,
    #[strum(to_string = "norms and activations")]
    Elementwise,
    #[strum(to_string = "head and loss")]
    Head,
    Optimizer,
    #[strum(to_string = "tensor parallel")]
    Tensor,
    #[strum(to_string = "context parallel")]
    Context,
    #[strum(to_string = "expert parallel")]
    Expert,
    #[strum(to_string = "pipeline send")]
    Send,
    #[strum(to_string = "gradient reduction")]
    Gradients,
    #[strum(to_string = "weight gathering")]
    Parameters,
    Dispatch,
}

impl Task {
    pub const LABELS: Label = (Self::VARIANTS.len() * Pass::VARIANTS.len()) as Label;

    pub fn computes(self) -> bool {
        matches!(self, Self::Attention | Self::Matmuls | Self::Elementwise | Self::Head | Self::Optimizer)
    }

    pub fn name_in(self, pass: Pass) -> String {
        match self {
            Self::Gradients | Self::Parameters | Self::Optimizer => self.to_string(),
            _ => format!("{pass}: {self}"),
        }
    }

    pub(crate) fn label(self, pass: Pass) -> Label {
        2 * self as Label + pass as Label
    }

    pub fn of(label: Label) -> (Self, Pass) {
        (Self::VARIANTS[label as usize / 2], Pass::VARIANTS[label as usize % 2])
    }
}
