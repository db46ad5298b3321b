use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::read_by_name;

/// How NCCL signals that data has arrived.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumMessage, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Protocol {
    Ll,
    Ll128,
    Simple,
}

read_by_name!(Protocol as "protocol");
