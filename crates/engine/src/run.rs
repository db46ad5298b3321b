use crate::event_loop::Engine;
use crate::flows::{Flows, simplify};
use crate::fold::Folded;
use crate::packets::Packets;
use crate::{Abort, Controls, Ending, PacketNet, Program, Record};

/// Runs `program` until its last lane ends.
pub fn run(mut program: Program, controls: &Controls) -> Result<Ending, Abort> {
    let shortcuts = controls.record != Record::Everything && !controls.log_meters;
    let controls = &Controls { fast_forward: controls.fast_forward && shortcuts, ..*controls };
    simplify(&mut program, controls.max_hops)?;
    let run = |program: &Program| Engine::new(program, Flows::new(program, controls.record), controls).run(controls);
    match (controls.fold && shortcuts).then(|| Folded::of(&program)).flatten() {
        Some(folded) => folded.unfold(run(&folded.program)),
        None => run(&program),
    }
}

/// The same, but the connections that have a route in `net` send packets. That leaves no shortcut.
pub fn run_with_packets(mut program: Program, net: &PacketNet, controls: &Controls) -> Result<Ending, Abort> {
    let (controls, mut sends_packets) =
        (&Controls { fast_forward: false, ..*controls }, vec![false; program.wires.len()]);
    for route in &net.routes {
        (program.wires[route.connection as usize].hops, sends_packets[route.connection as usize]) = (0..0, true);
    }
    program.spread_uses.retain(|&(connection, ..)| !sends_packets[connection as usize]);
    simplify(&mut program, controls.max_hops)?;
    Engine::new(&program, Packets::new(&program, net, Flows::new(&program, controls.record)), controls).run(controls)
}
