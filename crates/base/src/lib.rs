//! What all crates share: units, the field's terms, source text, errors, and a few small tools.

mod assumption;
mod error;
mod hash;
mod lists;
mod names;
mod option_name;
pub mod refine;
mod slice;
mod source;
mod statistics;
mod terms;
mod text;
mod units;

pub use assumption::Assumption;
pub use error::{Error, ErrorKind, Place, Result};
pub use hash::{normal, splitmix64, uniform};
pub use lists::Lists;
pub use names::{listed_or_all, same_name, unknown_name};
pub use option_name::OptionName;
pub use slice::{Counter, Slice};
pub use source::{Source, decoded, printable};
pub use statistics::{error_pct, median, min_max, percent_true, quantile};
pub use terms::*;
pub use text::{counted, in_series, large_count, rounded, sequence_length};
pub use units::*;
#[doc(hidden)]
pub use {schemars, serde};
