//! Where a study's systems differ in the plan that NCCL makes for one call.

use collsim_collectives::Algorithm;
use collsim_sim::{NcclDecision, PlanChange};

use crate::Results;
use crate::axis::{StudyAxis, column};
use crate::outcome::StudyRow;

impl Results<'_> {
    /// A sentence for each axis of the system along which the plan changes. Whole systems are expected to differ.
    pub(crate) fn plan_changes(&self) -> Vec<String> {
        let (mut stride, mut sentences) = (self.study.points(), Vec::new());
        for axis in &self.study.axes {
            stride /= axis.choices.len();
            if axis.changes_system() && axis.choices.len() > 1 && axis.column != column::SYSTEM {
                sentences.extend(self.plan_change_along(axis, stride));
            }
        }
        sentences
    }

    /// Points that are `stride` apart differ only in `axis`.
    fn plan_change_along(&self, axis: &StudyAxis, stride: usize) -> Option<String> {
        let has_next = |row: &&StudyRow| !(row.point / stride + 1).is_multiple_of(axis.choices.len());
        let changes = self.outcomes.iter().filter(has_next).filter_map(|row| {
            let (before, point) = (choice_in(row)?, row.point + stride);
            let later = &self.outcomes[self.outcomes.partition_point(|it| it.point < point)..];
            let is_same_call = |it: &&StudyRow| it.text(column::ALGORITHM) == row.text(column::ALGORITHM);
            let next = later.iter().take_while(|it| it.point == point).find(is_same_call)?;
            Some((row, next, PlanChange::between(before, choice_in(next)?)?))
        });
        let (row, next, change) = changes.min_by_key(|(.., change)| change.likeness())?;
        let [from, to] = [row, next].map(|it| it.name(&[&axis.column]));
        let (collective, size) = (row.text(column::COLLECTIVE)?, row.size()?.in_words());
        Some(format!(
            "NCCL changes its plan with `{}`, which can move the time either way: between {from} and {to}, {collective} \
             of {size} goes {change}; the rows give each algorithm, protocol and channels",
            axis.key
        ))
    }
}

fn choice_in(row: &StudyRow) -> Option<NcclDecision> {
    let (protocol, channels) = (row.text(column::PROTOCOL)?.parse().ok()?, row.number("channels")? as u32);
    let algorithm = row.text("algorithm").filter(|name| name.parse().is_ok_and(|it: Algorithm| it.is_nccl()))?;
    Some(NcclDecision { algorithm: algorithm.into(), protocol, channels })
}
