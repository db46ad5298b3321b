//! What `train` says beside its result.

use std::collections::BTreeSet;

use collsim_base::{Assumption, Collective, Fidelity, counted};
use collsim_collectives::Algorithm;
use collsim_jobs::training::{Trainer, TrainingStep};
use collsim_workload::training::{Accelerator, Layout, Workload};

use crate::command::words::gib;
use crate::options::{WOULD_QUEUE, as_footprints};
use crate::task::Task;

pub fn announce(trainer: &Trainer, asked: Option<&Algorithm>, task: &Task) {
    use Collective::{AllGather, AllReduce, AllToAll, ReduceScatter, SendRecv};
    task.assume(trainer.device().assumptions.clone());
    let Some(asked) = asked else { return };
    for collective in [AllReduce, AllGather, ReduceScatter, AllToAll, SendRecv] {
        if !asked.collectives().contains(&collective) {
            let used = trainer.algorithm(collective);
            task.note(format!("`{}` has no form for {collective}; `{}` runs it", asked.name(), used.name()));
        }
    }
}

/// If none of the `steps` fits: that, and the way out. Those of a search begin with the one that needs least.
pub fn shortage(trainer: &Trainer, steps: &[TrainingStep], is_search: bool) -> Option<String> {
    if steps.iter().any(|step| step.fits) {
        return None;
    }
    let Accelerator { room, memory, .. } = *trainer.device();
    let least = match steps {
        [least, ..] if is_search => Some((least.layout, least.peak_memory())),
        [first, ..] if trainer.can_fit(first.layout) => None,
        _ => trainer.leanest().unwrap_or_default().first().copied(),
    };
    let way_out = match least {
        Some((layout, peak)) if peak > room => {
            format!("it takes more ranks, since even {layout} needs {:.1} GiB", gib(peak))
        }
        _ => "recomputation (RC), zero3 without pp, or more tp or pp need less".into(),
    };
    let room = gib(room);
    Some(format!("no layout here fits in the {room:.1} GiB that a device's {memory} leaves for tensors; {way_out}"))
}

/// What the time of the first `layout` rests on.
pub fn of_layout(trainer: &Trainer, workload: &Workload, layout: Layout, task: &Task) {
    let overlaps = super::launch::overlaps(trainer, workload, layout).join(" ");
    task.assume((workload.framework.is_none() && !overlaps.is_empty()).then(|| {
        let sentence = format!(
            "communication is taken to overlap computation as with Megatron's {overlaps}, which are off by default; \
             --launch megatron prints all flags"
        );
        Assumption::new("that Megatron's overlap flags are on", sentence)
    }));
    task.notes(trainer.straddles(layout).then(|| {
        format!("in {layout}, some tensor or expert groups lie across NVLink domains, which slows all others too; change --ranks, --nodes or the degrees")
    }));
    task.notes((workload.overlap_experts && layout.ep > 1 && !trainer.pairs_passes(layout)).then(|| {
        format!("{layout} cannot overlap its experts' traffic: that needs vp in a pipeline, and no recomputation of the experts")
    }));
}

pub fn warn(trainer: &Trainer, steps: &[TrainingStep], task: &Task) {
    let device = trainer.device();
    task.notes(steps.iter().any(|step| step.fidelity == Fidelity::Estimated).then(|| as_footprints(trainer.ranks())));
    task.notes(steps.first().is_some_and(|step| step.would_queue).then_some(WOULD_QUEUE));
    let coarse = steps.iter().filter(|step| step.is_coarse).count();
    task.notes((coarse > 0).then(|| {
        format!(
            "in {coarse} of {} too many ranks differ in their links to estimate each, so every stage goes at the pace \
             of its slowest group, and the error of that has not been measured",
            counted(steps.len(), "layout")
        )
    }));
    if device.peak.is_none() && device.fit.is_none() {
        task.note("there is no MFU without the device's peak rate (--set training.peak=…)");
    }
    let Some(fit) = &device.fit else { return };
    if steps.iter().any(|step| step.outside_calibration().contains(&"model")) {
        let [least, most] = fit.parameters.map(|count| count as f64 / 1e9);
        task.note(match least < most {
            true => {
                format!("extrapolating: the rates were fitted to models of {least:.2} to {most:.2} billion parameters")
            }
            false => format!("extrapolating: the rates were fitted to another model, of {most:.2} billion parameters"),
        });
    }
    let ranges = [
        ("nodes", fit.nodes, "traffic between nodes rests on the network's nominal rates"),
        ("dp", fit.dp, ""),
        ("tp", fit.tp, ""),
        ("pp", fit.pp, ""),
        ("cp", fit.cp, "context parallelism can leave the host setting the pace, and double the step"),
        ("sequence", fit.sequence, ""),
    ];
    for (name, [least, most], risk) in ranges {
        let outside = steps.iter().filter(|step| step.outside_calibration().contains(&name)).count();
        if outside > 0 {
            let seen =
                if least == most { format!("only {name} = {most}") } else { format!("{name} = {least} to {most}") };
            let risk = if risk.is_empty() { String::new() } else { format!("; {risk}") };
            let share = format!("{outside} of {}", counted(steps.len(), "layout"));
            task.note(format!("extrapolating in {share}: the calibration measured {seen}{risk}"));
        }
    }
    let outside = steps.iter().flat_map(TrainingStep::outside_calibration).copied();
    let unseen =
        BTreeSet::from_iter(outside.filter(|name| *name != "model" && ranges.iter().all(|range| range.0 != *name)));
    task.notes((!unseen.is_empty()).then(|| {
        format!("extrapolating: no run that the calibration measured used {}", Vec::from_iter(unseen).join(" or "))
    }));
}
