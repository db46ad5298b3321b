//! How the runtimes order a GPU's thread blocks (after their parsers and kernels).
//!
//! A parser drops each `nop`, and hands its dependency to the next real step. A thread block has one counter, which it
//! publishes only after a real step with `hasdep`. That counts real steps and their `nop`s' dependencies, and a wait
//! ends once it has reached `deps`.

use crate::msccl::program::{Operation, StepId, ThreadBlock};

/// Each step of a GPU that waits, with the step whose signal ends the wait. Or else a step that cannot run, and why.
pub(crate) fn waits(blocks: &[ThreadBlock]) -> Result<Vec<(StepId, StepId)>, (StepId, String)> {
    let (published, mut waits) = (Vec::from_iter(blocks.iter().map(published)), Vec::new());
    for (block, own) in blocks.iter().enumerate() {
        let kept = own.steps.iter().rposition(|it| it.operation != Operation::Wait).map_or(0, |last| last + 1);
        let mut follows_nop = false;
        for (step, instruction) in own.steps[..kept].iter().enumerate() {
            let (id, is_nop) = (StepId { block, step }, instruction.operation == Operation::Wait);
            if let Some(StepId { block, step: goal }) = instruction.after {
                let signals = &published[block];
                let never =
                    || format!("waits for ever: tb {block} has no step from {goal} on that signals, as no `nop` does");
                let first = signals.get(signals.partition_point(|&(counter, _)| counter < goal));
                waits.push((id, StepId { block, step: first.ok_or_else(|| (id, never()))?.1 }));
            } else if follows_nop && !is_nop {
                let why = "is refused by the runtimes: it follows a `nop`, and has no dependency itself";
                return Err((id, why.into()));
            }
            follows_nop = is_nop && (follows_nop || instruction.after.is_some());
        }
    }
    Ok(waits)
}

/// The values that a thread block's counter takes, and after which steps.
fn published(block: &ThreadBlock) -> Vec<(usize, usize)> {
    let steps = block.steps.iter().enumerate();
    let counted = steps.filter(|(_, it)| it.operation != Operation::Wait || it.after.is_some()).enumerate();
    let signalling = counted.filter(|(_, (_, it))| it.signals && it.operation != Operation::Wait);
    signalling.map(|(counter, (step, _))| (counter, step)).collect()
}
