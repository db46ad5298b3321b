//! Which layouts a workload allows.

use collsim_base::{Error, OptionName, Rank, Result, counted};

use super::{Layout, Pipeline, Recompute};
use crate::training::{ContextParallel, Framework, Workload};

/// The first and the last stage may hold only the embedding and the head.
const STAGES_WITHOUT_LAYERS: u32 = 2;
const MOST_SUGGESTIONS: usize = 12;

impl Layout {
    /// Says why `workload` cannot run this way on `ranks` ranks, if it cannot, and what would work.
    pub fn check(self, workload: &Workload, ranks: Rank) -> Result<()> {
        if self.ranks() != ranks || self.degrees().contains(&0) {
            return Err(Error::new(format!(
                "{self} needs {}, and the system has {ranks}",
                counted(self.ranks(), "rank")
            ))
            .with_hint(format!(
                "dp × tp × pp × cp must be the rank count; {} or {} sets that",
                OptionName::Ranks,
                OptionName::Nodes
            )));
        }
        let refused = |(problem, hint): (String, String)| Error::new(format!("{self}: {problem}")).with_hint(hint);
        let problem = self.misfit(workload).or_else(|| self.uneven_split(workload));
        problem
            .or_else(|| self.unschedulable(workload))
            .or_else(|| self.unlaunchable(workload))
            .map(refused)
            .map_or(Ok(()), Err)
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
            () if let Some(listed) = listed.filter(|&listed| listed != stages) => (
                format!("the workload lists the layers of {listed}", listed = counted(listed, "stage")),
                format!("pp × vp must be {listed}"),
            ),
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

    fn unschedulable(self, workload: &Workload) -> Option<(String, String)> {
        let (Self { pp, vp, pipeline, .. }, micro_batches) = (self, self.micro_batches(workload));
        let fewest = match pipeline {
            Pipeline::Dual => 2 * pp,
            _ if vp == 1 => 1,
            Pipeline::OneFOneB => pp,
            Pipeline::ZeroBubble => 2 * pp - 1,
        };
        let (problem, hint) = match () {
            () if pipeline != Pipeline::OneFOneB && pp == 1 => {
                ("there is no pipeline to order".into(), "raise pp, or leave out zb and dual")
            }
            () if pipeline != Pipeline::OneFOneB && vp > 2 => {
                (format!("vp = {vp} makes no V"), "with zb and dual, vp is 1 or 2")
            }
            () if self.is_mirrored() && (pp % 2 == 1 || micro_batches % 2 == 1) => {
                ("dual needs even numbers of stages and of micro-batches".into(), "vp2-dual takes any")
            }
            () if micro_batches < fewest => (
                format!("a replica has {micro_batches} micro-batches, and this pipeline needs {fewest}"),
                "raise the global batch, or lower dp, pp or mb",
            ),
            () => return None,
        };
        Some((problem, hint.into()))
    }

    fn unlaunchable(self, workload: &Workload) -> Option<(String, String)> {
        let (framework, is_plain) = (workload.framework?, self.pipeline == Pipeline::OneFOneB);
        let (lack, hint) = match framework {
            Framework::Megatron if !is_plain => ("neither zb nor dual", "interleave with vp"),
            Framework::Megatron if self.recompute == Recompute::Selective && workload.recompute.is_empty() => {
                ("none of the modules that the workload recomputes", "use RC or noRC")
            }
            Framework::Torchtitan if !is_plain && self.vp == 1 => ("zb and dual only as a V", "add vp2"),
            Framework::Torchtitan if self.zero == Some(1) => ("no zero1", "leave it out, for FSDP"),
            Framework::Torchtitan if self.cp > 1 && workload.context_parallel == ContextParallel::Ulysses => {
                ("no Ulysses", "use a ring, or leave out cp")
            }
            _ => return None,
        };
        Some((format!("{framework} has {lack}"), hint.into()))
    }

    fn uneven_split(self, workload: &Workload) -> Option<(String, String)> {
        let (Self { dp, tp, cp, ep, copies, .. }, model) = (self, workload.model);
        let (ulysses, expert_tp) = (workload.context_parallel == ContextParallel::Ulysses, self.expert_tp(workload));
        let (sequences, if_dense) = (self.micro_batch_of(workload), u32::from(model.dense_layers() > 0));
        // More ranks than KV heads repeat each of them.
        let of_kv_heads = |ranks: u32| if ranks.is_multiple_of(model.kv_heads) { 1 } else { ranks };
        let splits = [
            ("tp", tp, model.heads, "heads"),
            ("tp", of_kv_heads(tp), model.kv_heads, "KV heads, nor is it a multiple of them"),
            ("tp", tp, if_dense * model.ffn, "feed-forward columns"),
            ("tp", expert_tp, model.experts.map_or(0, |it| it.ffn), "columns of an expert"),
            ("ep", ep, model.experts.map_or(0, |it| it.count), "experts"),
            ("ep", ep, self.stage_ranks() / expert_tp / copies, "ranks that experts can be dealt to"),
            ("mb", sequences, workload.global_batch, "sequences of a step"),
            ("dp", dp, workload.global_batch / sequences, "micro-batches of a step"),
            ("tp × cp", tp * cp, workload.sequence, "tokens of a sequence"),
            ("tp × cp", if ulysses { tp * cp } else { 1 }, model.heads, "heads, as Ulysses needs"),
            ("tp × cp", if ulysses { of_kv_heads(tp * cp) } else { 1 }, model.kv_heads, "KV heads, as Ulysses needs"),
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
