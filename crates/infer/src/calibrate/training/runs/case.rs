//! A row of a run table as a workload and a layout.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use collsim_base::{Assumption, Error, Result, counted};
use collsim_measure::{Data, TrainingRun};
use collsim_workload::training::{Gradients, Layout, Module, Precision, Recompute, Shape, Workload};

use crate::calibrate::training::observed::MAX_TIMED_STEPS;

pub struct RunCase<'a> {
    pub file: &'a str,
    pub run: &'a TrainingRun,
    /// Or why the row describes no run.
    pub job: Result<(Workload, Layout)>,
}

impl<'a> RunCase<'a> {
    /// Of all files, which must be run tables.
    pub fn gather(files: &'a [(String, Data)]) -> Result<Vec<Self>> {
        let mut cases = Vec::new();
        for (file, data) in files {
            let Data::Runs(runs) = data else {
                return Err(
                    Error::new(format!("{file} is no run table, and another file is")).with_hint("give them apart")
                );
            };
            if cases.len() + runs.len() > MAX_TIMED_STEPS {
                return Err(Error::too_large(format!("the tables have more than the limit of {MAX_TIMED_STEPS} runs"))
                    .with_hint("keep one mean for each configuration"));
            }
            cases.extend(runs.iter().map(|run| Self { file, run, job: job(run) }));
        }
        Ok(cases)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.run.line)
    }

    /// Empty where the table does not name it.
    pub fn gpu(&self) -> &'a str {
        self.run.gpu.as_deref().unwrap_or_default()
    }

    /// Equal for the runs of one model, also if it was cut to fewer layers.
    pub fn family(&self) -> String {
        let TrainingRun { hidden, ffn, heads, experts, .. } = self.run;
        format!("{hidden} {ffn} {heads} {experts}")
    }
}

/// What was taken for the cells that the `cases` leave empty, and what they ask for in vain, in words.
pub fn assumptions(cases: &[RunCase]) -> Vec<Assumption> {
    let mut counts = BTreeMap::<_, usize>::new();
    for RunCase { run, .. } in cases {
        let blanks = [
            (run.gated.is_none(), "`gated` is taken for 1"),
            (run.virtual_stages.is_none() && run.pp > Some(1), "`virtual_stages` is taken for 1"),
            (run.zero.is_none(), "`zero` is taken for 1"),
            (run.sequence_parallel.is_none() && run.tp > Some(1), "`sequence_parallel` is taken for 1"),
            (run.recompute.is_none(), "`recompute` is taken for none"),
            (run.micro_batch.is_none(), "`micro_batch` is taken for 1"),
            (
                run.split_logits.is_none() && run.tp > Some(1) && !splits_logits(run),
                "`split_logits` is taken for 0 beside `zero` 1, the costlier case",
            ),
            (run.dispatch.is_none() && run.ep > Some(1), "`dispatch` is taken for all_to_all"),
            (
                run.flash_attention.is_none() && run.precision == Some("fp16"),
                "`flash_attention` is taken for 0 in fp16, which came before it",
            ),
            (run.precision.is_none(), "`precision` is taken for bf16"),
        ];
        blanks
            .into_iter()
            .filter(|(is_blank, _)| *is_blank)
            .for_each(|(_, words)| *counts.entry(words).or_default() += 1);
    }
    let sentence = |(words, count)| format!("an empty {words} ({count} of {})", counted(cases.len(), "run"));
    let blanks = counts.into_iter().map(|blank| Assumption::new("defaults for empty cells", sentence(blank)));
    let offloaded =
        Some(cases.iter().filter(|case| case.run.offloads).count()).filter(|&count| count > 0).map(|count| {
            let runs = counted(count, "run");
            Assumption::new(
                "no offloading",
                format!("`+offload` is not modelled, so {runs} with it may seem not to fit"),
            )
        });
    blanks.chain(offloaded).collect()
}

/// Megatron and PyTorch's FSDP split the loss. Of the other frameworks with ZeRO 1, which lack these features, some do not.
fn splits_logits(run: &TrainingRun) -> bool {
    run.zero != Some(1) || run.virtual_stages > Some(1) || run.experts > 0 || run.precision == Some("fp8")
}

/// What the word `selective` stands for: with FSDP, PyTorch's recomputation; otherwise what Megatron's recipes name.
fn selective(run: &TrainingRun) -> &'static [Module] {
    match () {
        () if run.zero >= Some(2) => Module::USUAL,
        () if run.kv_rank.is_some() => &[Module::MlaUpProj],
        () if run.experts > 0 => &[Module::Layernorm, Module::MoeAct],
        () => &[Module::CoreAttn],
    }
}

fn job(run: &TrainingRun) -> Result<(Workload, Layout)> {
    let shape = Shape {
        layers: Some(run.layers),
        hidden: Some(run.hidden),
        ffn: run.dense_ffn.or(Some(run.ffn)),
        expert_ffn: (run.experts > 0).then_some(run.ffn),
        dense_layers: run.dense_layers,
        shared_experts: run.shared_experts,
        kv_rank: run.kv_rank,
        query_rank: run.query_rank,
        rope_width: run.rope_width,
        value_width: run.value_width,
        mtp_layers: run.mtp_layers,
        heads: Some(run.heads),
        kv_heads: run.kv_heads,
        head_width: run.head_width,
        vocabulary: Some(run.vocab),
        gated: run.gated,
        // The GPTs, whose layers are ungated, share their embedding with the head.
        tied_embeddings: run.gated.map(|gated| !gated),
        experts: Some(run.experts),
        top_k: Some(run.top_k),
        ..Shape::default()
    };
    let model = shape.model().map_err(|invalid| invalid.error)?;
    let mut workload = Workload::of(run.model.as_deref().unwrap_or("the model"), model).with_batch(
        run.seq_len,
        run.global_batch,
        1,
    )?;
    workload.gradients = Gradients::Bf16;
    workload.split_logits = run.split_logits.unwrap_or(splits_logits(run));
    workload.recompute = selective(run).into();
    workload.dispatch = run.dispatch.map(str::parse).transpose()?.unwrap_or_default();
    workload.max_nodes = run.max_nodes.and_then(NonZeroU32::new);
    workload.overlap_experts = run.overlap_experts.unwrap_or(false);
    workload.flash_attention = run.flash_attention.unwrap_or(run.precision != Some("fp16"));
    workload.precision = if run.precision == Some("fp8") { Precision::Fp8 } else { Precision::Bf16 };
    let [tp, pp, cp, ep, vp] = [run.tp, run.pp, run.cp, run.ep, run.virtual_stages].map(|degree| degree.unwrap_or(1));
    let layout = Layout {
        ep,
        vp,
        zero: run.zero,
        micro_batch: run.micro_batch.filter(|&sequences| sequences > 1),
        sequence_parallel: tp == 1 || run.sequence_parallel.unwrap_or(true),
        recompute: match run.recompute {
            Some("full") => Recompute::Full,
            Some("selective") => Recompute::Selective,
            _ => Recompute::None,
        },
        ..Layout::plain([run.dp.unwrap_or(run.gpus / tp / pp / cp), tp, pp, cp])
    };
    if layout.ranks() != run.gpus {
        return Err(Error::new(format!("dp × tp × pp × cp is {}, and `gpus` is {}", layout.ranks(), run.gpus)));
    }
    layout.check(&workload, run.gpus).map(|()| (workload, layout))
}
