//! Which rows a fit is not shown, so that its error means something.

use std::collections::{BTreeSet, HashSet};

use collsim_base::{Error, OptionName, Result, counted, read_by_name};
use collsim_measure::Measurement;
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::calibrate::Comparison;

/// Rows that one fit was not shown, against that fit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fold {
    pub held_out: String,
    pub rows: Vec<Comparison>,
}

/// The rows that a first fit is not shown, and is judged on.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumMessage, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum HoldOut {
    /// Every other size: those with an even number of binary digits.
    #[default]
    Sizes,
    /// The largest node count or, if there is only one, the largest two fifths of the sizes.
    Largest,
    /// Each topology in turn.
    Topology,
    /// There is only the final fit.
    None,
}

read_by_name!(HoldOut as "hold-out");

/// What is held out, in words and for each row.
pub(crate) type Split = (String, Vec<bool>);

impl HoldOut {
    /// Empty if the rows have only one size.
    pub(crate) fn splits(self, rows: &[&Measurement]) -> Result<Vec<Split>> {
        let split = |label: String, held: &dyn Fn(&Measurement) -> bool| -> Option<Split> {
            let held: Vec<_> = rows.iter().map(|row| held(row)).collect();
            (held.contains(&true) && held.contains(&false)).then_some((label, held))
        };
        let sizes: Vec<_> = rows.iter().map(|row| row.size).collect::<BTreeSet<_>>().into_iter().collect();
        Ok(match self {
            Self::None => Vec::new(),
            Self::Sizes => {
                // A node count or a collective that was measured at one size only is not about sizes.
                let (is_even, shape) = (
                    |row: &Measurement| row.size.0.leading_zeros().is_multiple_of(2),
                    |row: &Measurement| (row.collective, row.nodes, row.gating.map(|it| (it, row.algorithm.clone()))),
                );
                let shown: HashSet<_> = rows.iter().filter(|row| !is_even(row)).map(|row| shape(row)).collect();
                let by_digits = split("every other size".into(), &|row| is_even(row) && shown.contains(&shape(row)));
                // Sizes that grow fourfold all have an odd number of digits, or all an even one.
                let by_order =
                    || split("every other size".into(), &|row| sizes.partition_point(|&it| it < row.size) % 2 == 1);
                by_digits.or_else(by_order).into_iter().collect()
            }
            Self::Largest => {
                let most = rows.iter().map(|row| row.nodes).max().unwrap_or(0);
                let by_size = || {
                    let from = *sizes.get((3 * sizes.len() + 2) / 5)?;
                    split(format!("sizes from {from}"), &|row| row.size >= from)
                };
                split(counted(most, "node"), &|row| row.nodes == most).or_else(by_size).into_iter().collect()
            }
            Self::Topology => {
                let topologies: BTreeSet<_> = rows.iter().filter_map(|row| row.topology.as_ref()).collect();
                let each = topologies
                    .into_iter()
                    .filter_map(|it| split(format!("the {it}"), &|row| row.topology.as_ref() == Some(it)));
                let splits: Vec<_> = each.collect();
                if splits.is_empty() {
                    return Err(Error::new("the data has only one topology, so none can be held out")
                        .with_hint(format!("use {} sizes", OptionName::HoldOut)));
                }
                splits
            }
        })
    }
}
