use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

/// Whether a time comes from a run of the whole job, or from runs of a miniature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Fidelity {
    /// Exact, unless the work counted beforehand would take more than a second or two.
    #[default]
    Auto,
    Exact,
    Estimated,
    /// The whole job, packet by packet and not as flows.
    Packets,
}

crate::read_by_name!(Fidelity as "fidelity");
