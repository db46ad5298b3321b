use crate::event_loop::Engine;
use crate::flows::{Flows, simplify};
use crate::fold::Folded;
use crate::{Abort, Controls, Ending, Program, Record};

/// Runs `program` until its last lane ends.
pub fn run(mut program: Program, controls: &Controls) -> Result<Ending, Abort> {
    let shortcuts = controls.record != Record::Everything && !controls.log_meters;
    let controls = &Controls { fast_forward: controls.fast_forward && shortcuts, ..*controls };
    simplify(&mut program, controls.max_hops)?;
    let run = |program: &Program| Engine::<Flows>::new(program, controls).run(controls);
    match (controls.fold && shortcuts).then(|| Folded::of(&program)).flatten() {
        Some(folded) => folded.unfold(run(&folded.program)),
        None => run(&program),
    }
}
