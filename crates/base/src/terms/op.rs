use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::read_by_name;

/// How a reduction combines elements.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumMessage, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Op {
    #[default]
    Sum,
    Prod,
    Max,
    Min,
    Avg,
    #[strum(to_string = "mulsum")]
    MulSum,
}

read_by_name!(Op as "reduction operation");
