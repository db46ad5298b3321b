//! Which layouts a workload allows.

use collsim_base::{Error, OptionName, Rank, Result};

use super::Layout;
use crate::training::{ContextParallel, Workload};

/// The first and the last stage may hold only the embedding and the head.
const STAGES_WITHOUT_LAYERS: u32 = 2;
const MOST_SUGGESTIONS: usize = 12;

impl Layout {
    /// Says why `workload` cannot run this way on `ranks` ranks, if it cannot, and what would work.
    pub fn check(self, workload: &Workload, ranks: Rank) -> Result<()> {
        if self.ranks() != ranks || self.degrees().contains(&0) {
            return Err(Error::new(format!("{self} needs {} ranks, and the system has {ranks}", self.ranks()))
                .with_hint(format!(
                    "dp × tp × pp × cp must be the rank count; {} or {} sets that",
                    OptionName::Ranks,
                    OptionName::Nodes
                )));
        }
        let refused = |(problem, hint): (String, String)| Error::new(format!("{self}: {problem}")).with_hint(hint);
        self.misfit(workload).or_else(|| self.uneven_split(workload)).map(refused).map_or(Ok(()), Err)
    }

    /// A problem and a hint.
    fn misfit(self, workload: &Workload) -> Option<(String, String)> {
        let (Self { tp, pp, ep, vp, .. }, model) = (self, workload.model);
        let (stages, most) =
            (u64::from(pp) * u64::from(vp), model.layers + if vp > 1 { STAGES_WITHOUT_LAYERS } else { 0 });
        let listed = workload.stage_layers.as_ref().map(|layers| layers.len() as u64);
        Some(match () {
            () if ep > 1 && model.experts.is_none() => {
                (format!("{} has no experts", workload.name), "leave out ep".into())
            }
            () if vp > 1 && pp == 1 => {
                ("there is no pipeline to interleave".into(), "raise pp, or leave out vp".into())
            }
            () if let Some(listed) = listed.filter(|&listed| listed != stages) => {
                (format!("the workload lists the layers of {listed} stages"), format!("pp × vp must be {listed}"))
            }
            () if listed.is_none() && stages > most.into() => (
                format!("{stages} stages are too many for {} layers", model.layers),
                format!("pp × vp can be up to {most}"),
            ),
            () if tp > 1 && !self.sequence_parallel && model.experts.is_some() => {
                ("experts need sequence parallelism beside tp".into(), "leave out noSP".into())
            }
            () => return None,
        })
    }

    fn uneven_split(self, workload: &Workload) -> Option<(String, String)> {
        let (Self { dp, tp, pp, cp, ep, vp, copies, .. }, model) = (self, workload.model);
        let (ulysses, expert_tp) = (workload.context_parallel == ContextParallel::Ulysses, self.expert_tp(workload));
        let (sequences, if_dense) = (self.micro_batch_of(workload), u32::from(model.dense_layers() > 0));
        let splits = [
            ("tp", tp, model.heads, "heads"),
            ("tp", tp, model.kv_heads, "KV heads"),
            ("tp", tp, if_dense * model.ffn, "feed-forward columns"),
            ("tp", expert_tp, model.experts.map_or(0, |it| it.ffn), "columns of an expert"),
            ("ep", ep, model.experts.map_or(0, |it| it.count), "experts"),
            ("ep", ep, self.stage_ranks() / expert_tp / copies, "ranks that experts can be dealt to"),
            ("mb", sequences, workload.global_batch, "sequences of a step"),
            ("dp", dp, workload.global_batch / sequences, "micro-batches of a step"),
            (
                "pp",
                if vp > 1 { pp } else { 1 },
                self.micro_batches(workload),
                "micro-batches of a replica, as vp needs",
            ),
            ("tp × cp", tp * cp, workload.sequence, "tokens of a sequence"),
            ("tp × cp", if ulysses { tp * cp } else { 1 }, model.kv_heads, "KV heads, as Ulysses needs"),
            // Each rank takes an early and a late piece, to even out the causal mask's work.
            ("2 × cp", if ulysses || cp == 1 { 1 } else { 2 * cp }, workload.sequence, "tokens, as a ring needs"),
        ];
        let (degree, parts, count, things) =
            splits.into_iter().find(|&(_, parts, count, _)| !count.is_multiple_of(parts))?;
        let divisors = (1..=count.min(1 << 15)).filter(|&it| count.is_multiple_of(it)).map(|it| it.to_string());
        let divisors = Vec::from_iter(divisors.take(MOST_SUGGESTIONS)).join(", ");
        let hint =
            format!("{degree} could be {divisors}; `{} all` tries the layouts that are valid", OptionName::Parallel);
        Some((format!("{degree} = {parts} does not divide the {count} {things}"), hint))
    }
}
