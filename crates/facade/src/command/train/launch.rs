//! A layout as the flags of a framework: Megatron-LM at d98e8a64 and Megatron Core 0.21, or torchtitan at b5bcd76c.

use collsim_jobs::training::Trainer;
use collsim_workload::training::{
    ContextParallel, Dispatcher, Framework, Gradients, Layout, Module, Pipeline, Precision, Recompute, Workload,
};

pub fn flags(framework: Framework, trainer: &Trainer, workload: &Workload, layout: Layout) -> String {
    let flags = if framework == Framework::Torchtitan { torchtitan } else { megatron };
    Vec::from_iter(flags(trainer, workload, layout).into_iter().filter_map(|(is_due, flag)| is_due.then_some(flag)))
        .join(" ")
}

/// Those of Megatron's switches for overlap that a step's time counts on.
pub fn overlaps(trainer: &Trainer, workload: &Workload, layout: Layout) -> Vec<&'static str> {
    let (rates, zero, has_replicas) = (trainer.device().rates, layout.zero_of(workload), layout.dp * layout.cp > 1);
    let switches = [
        (has_replicas && rates.gradient_overlap.0 > 0.0, "--overlap-grad-reduce"),
        (has_replicas && zero > 0 && rates.parameter_overlap.0 > 0.0, "--overlap-param-gather"),
        (layout.tp > 1 && rates.tensor_overlap.0 > 0.0, "--tp-comm-overlap"),
    ];
    switches.into_iter().filter_map(|(is_on, flag)| is_on.then_some(flag)).collect()
}

/// Megatron's text for stages with unequal numbers of layers. It also gives their number, and so the virtual stages.
fn uneven_stages(workload: &Workload, layout: Layout) -> Option<String> {
    let places = layout.pp * layout.vp;
    let layers = Vec::from_iter(
        (0..places).map(|it| workload.layers_before(it + 1, places) - workload.layers_before(it, places)),
    );
    let stages = Vec::from_iter(layers.iter().map(|count| format!("t*{count}"))).join("|");
    let predictions = "m".repeat(workload.model.mtp_layers as usize);
    layers.iter().any(|&count| count != layers[0]).then(|| format!("'E{stages}{predictions}L'"))
}

fn megatron(trainer: &Trainer, workload: &Workload, layout: Layout) -> Vec<(bool, String)> {
    let (Layout { tp, pp, cp, ep, vp, copies, recompute, .. }, model) = (layout, workload.model);
    let (zero, together) = (layout.zero_of(workload), layout.interleaved_together(workload).unwrap_or(pp));
    let has = |module: &&Module| match module {
        Module::MoeAct | Module::Moe | Module::SharedExperts => model.experts.is_some(),
        Module::MlaUpProj => model.latent.is_some(),
        _ => true,
    };
    let modules = Vec::from_iter(workload.recompute.iter().filter(has).map(|it| it.name())).join(" ");
    let (is_relayed, uneven) = (workload.dispatch == Dispatcher::Relay, uneven_stages(workload, layout));
    // DeepEP cannot use NVLink between hosts.
    let backend = if trainer.system.hosts_per_node() > 1 { "hybridep" } else { "deepep" };
    let sharded = if zero == 3 { "optim_grads_params" } else { "optim_grads" };
    let mut flags = vec![
        (true, format!("--tensor-model-parallel-size {tp}")),
        (tp > 1 && layout.sequence_parallel, "--sequence-parallel".into()),
        (true, format!("--pipeline-model-parallel-size {pp}")),
        (vp > 1 && uneven.is_none(), format!("--num-virtual-stages-per-pipeline-rank {vp}")),
        (uneven.is_some(), format!("--pipeline-model-parallel-layout {}", uneven.unwrap_or_default())),
        (vp > 1 && together > pp, format!("--microbatch-group-size-per-virtual-pipeline-stage {together}")),
        (cp > 1, format!("--context-parallel-size {cp}")),
        (
            cp > 1,
            format!(
                "--cp-comm-type {}",
                if workload.context_parallel == ContextParallel::Ring { "p2p" } else { "a2a" }
            ),
        ),
        (ep > 1, format!("--expert-model-parallel-size {ep}")),
        (model.experts.is_some() && tp > 1, format!("--expert-tensor-parallel-size {}", layout.expert_tp(workload))),
        (ep > 1, format!("--moe-token-dispatcher-type {}", if is_relayed { "flex" } else { "alltoall" })),
        (ep > 1 && is_relayed, format!("--moe-flex-dispatcher-backend {backend}")),
        (trainer.pairs_passes(layout), "--overlap-moe-expert-parallel-comm --delay-wgrad-compute".into()),
        (model.mtp_layers > 0, format!("--mtp-num-layers {}", model.mtp_layers)),
        (zero > 0, "--use-distributed-optimizer".into()),
        (zero > 1, format!("--use-megatron-fsdp --data-parallel-sharding-strategy {sharded}")),
        (copies > 1, format!("--num-distributed-optimizer-instances {copies}")),
        (true, format!("--seq-length {}", workload.sequence)),
        (true, format!("--micro-batch-size {}", layout.micro_batch_of(workload))),
        (true, format!("--global-batch-size {}", workload.global_batch)),
        (
            recompute == Recompute::Full,
            "--recompute-granularity full --recompute-method uniform --recompute-num-layers 1".into(),
        ),
        (recompute == Recompute::Selective, format!("--recompute-granularity selective --recompute-modules {modules}")),
        (true, "--bf16".into()),
        (workload.gradients == Gradients::Bf16, "--grad-reduce-in-bf16".into()),
        (workload.precision == Precision::Fp8, "--fp8-format hybrid".into()),
    ];
    flags.extend(overlaps(trainer, workload, layout).into_iter().map(|flag| (true, flag.into())));
    flags
}

fn torchtitan(trainer: &Trainer, workload: &Workload, layout: Layout) -> Vec<(bool, String)> {
    let (Layout { dp, tp, pp, cp, ep, vp, recompute, .. }, zero) = (layout, layout.zero_of(workload));
    let copies = if zero == 0 { dp } else { layout.copies };
    let schedule = match (layout.pipeline, vp) {
        (Pipeline::OneFOneB, 1) => "1F1B",
        (Pipeline::OneFOneB, _) => "Interleaved1F1B",
        (Pipeline::ZeroBubble, _) => "ZBVZeroBubble",
        (Pipeline::Dual, _) => "DualPipeV",
    };
    let of_parallelism = [
        (true, format!("data_parallel_replicate_degree {copies}")),
        (true, format!("data_parallel_shard_degree {}", dp / copies)),
        (zero == 2, "fsdp_reshard_after_forward never".into()),
        (true, format!("tensor_parallel_degree {tp}")),
        (tp > 1 && !layout.sequence_parallel, "no_enable_sequence_parallel".into()),
        (true, format!("pipeline_parallel_degree {pp}")),
        (pp > 1, format!("pipeline_parallel_schedule {schedule}")),
        (vp > 1, format!("pipeline_parallel_layers_per_stage {}", workload.model.layers.div_ceil(pp * vp))),
        (pp > 1, format!("num_pp_microbatches {}", layout.micro_batches(workload))),
        (cp > 1, format!("context_parallel_degree {cp}")),
        (ep > 1, format!("expert_parallel_degree {ep}")),
    ];
    let tokens = u64::from(layout.micro_batch_of(workload)) * u64::from(workload.sequence);
    // These two are set in the run's configuration, and have no flags.
    let configured = [
        (recompute == Recompute::Full, "activation_checkpoint = FullAC"),
        (recompute == Recompute::Selective, "activation_checkpoint = SelectiveAC"),
        (workload.precision == Precision::Fp8, "the model's Float8LinearConverter"),
    ];
    let configured = Vec::from_iter(configured.into_iter().filter_map(|(is_due, key)| is_due.then_some(key)));
    let others = [
        (true, format!("--training.num_tokens_per_microbatch_per_dp_rank {tokens}")),
        (tp > 1 && trainer.device().rates.tensor_overlap.0 > 0.0, "--compile.enable_async_tensor_parallel".into()),
        (!configured.is_empty(), format!("# and in the configuration: {}", configured.join(", "))),
    ];
    of_parallelism.into_iter().map(|(is_due, key)| (is_due, format!("--parallelism.{key}"))).chain(others).collect()
}
