//! What `train` found, in words.

use collsim_base::{Bytes, Micros, in_series};
use collsim_jobs::training::TrainingStep;
use collsim_workload::training::{Layout, Pipeline, Recompute};

use crate::command::words::{gib, predicted};

/// The fastest that fits. If none does, the first, which in a search needs least memory.
pub fn best(steps: &[TrainingStep]) -> Option<&TrainingStep> {
    steps.iter().filter(|step| step.fits).min_by_key(|step| step.time).or(steps.first())
}

/// For the `job`, on devices that have `room` for tensors.
pub fn of(steps: &[TrainingStep], job: &str, room: Bytes, is_search: bool) -> Option<String> {
    let best = best(steps)?;
    let interval = best.interval.map(|[low, high]| (Micros::from(low), Micros::from(high)));
    let (layout, time) = (best.layout, predicted(best.time.into(), interval, best.fidelity));
    let (peak, room) = (gib(best.peak_memory()), gib(room));
    let shortage = format!("needs {peak:.1} GiB on a device that has {room:.1} GiB for tensors");
    Some(match best.fits {
        false if is_search => {
            format!("No layout fits in memory for {job}: it takes more ranks, since even {layout} {shortage}.")
        }
        false => format!("{layout} does not fit in memory for {job}: it {shortage}. A step would take {time}."),
        true if is_search => format!("The best layout for {job} is {layout}, with a step of {time}."),
        true if steps.len() > 1 => format!("Of these layouts, the best for {job} is {layout}, with a step of {time}."),
        true => format!("A step of {job} takes {time} with {layout}."),
    })
}

/// What the name of a layout stands for.
pub fn spelled_out(layout: Layout) -> String {
    let degrees = [
        (layout.dp, "data"),
        (layout.tp, "tensor"),
        (layout.pp, "pipeline"),
        (layout.cp, "context"),
        (layout.ep, "expert"),
    ];
    let degrees = degrees.into_iter().filter(|it| it.0 > 1).map(|(degree, kind)| format!("{degree}-way {kind}"));
    let degrees = Some(in_series(degrees)).filter(|it| !it.is_empty()).unwrap_or("no".into());
    let features = [
        (layout.vp > 1).then(|| format!("{} virtual stages a rank", layout.vp)),
        (layout.pipeline == Pipeline::ZeroBubble).then(|| "a zero-bubble pipeline".into()),
        (layout.pipeline == Pipeline::Dual).then(|| "DualPipe".into()),
        layout.zero.map(|stage| format!("ZeRO stage {stage}")),
        layout.micro_batch.map(|size| format!("micro-batches of {size}")),
    ];
    let recomputation = match layout.recompute {
        Recompute::None => "no recomputation",
        Recompute::Selective => "selective recomputation",
        Recompute::Full => "full recomputation",
    };
    format!("{degrees} parallelism, with {}", in_series(features.into_iter().flatten().chain([recomputation.into()])))
}
