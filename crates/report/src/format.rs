//! The forms of printed results.

use collsim_base::read_by_name;
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

/// How results are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
}

read_by_name!(Format as "format");
