//! Costs that a file leaves out although the data may show them. A fit scales values, so it needs one to start from.

use std::collections::BTreeSet;

use collsim_base::{Bandwidth, Blocking, Bytes, Collective, Method, Time};
use collsim_machine::{ByDimension, Overheads, Spec};
use collsim_measure::Measurement;

/// The `rows` ran so many `algorithms`.
pub(super) fn fill_in(spec: &mut Spec, rows: &[&Measurement], algorithms: BTreeSet<String>) {
    let of_nccl = spec.nccl.is_some();
    let any = |test: &dyn Fn(&Measurement) -> bool| rows.iter().any(|row| test(row));
    let shortest = Time::from_us(rows.iter().map(|row| row.time.0).fold(f64::INFINITY, f64::min));
    let waits = any(&|row| row.method.blocking != Blocking::No || row.method.iterations < Method::default().iterations);
    // Several algorithms may come from several libraries.
    if !of_nccl && algorithms.len() > 1 {
        let usual = spec.overheads.get(Overheads::OTHER).copied().unwrap_or(Overheads {
            launch: shortest.scaled(0.5),
            message: shortest.scaled(0.2),
            ramp: shortest,
            // The usual limit of MPI's eager messages.
            ramp_size: Bytes::kib(32),
            bandwidth: Some(spec.levels.last().map_or(Bandwidth::UNLIMITED, |top| top.bandwidth.least().scaled(4.0))),
            offload: None,
        });
        algorithms
            .into_iter()
            .chain([Overheads::OTHER.into()])
            .for_each(|it| _ = spec.overheads.entry(it).or_insert(usual));
    }
    let mut wanted = vec![
        (&mut spec.host.call, of_nccl, Time::from_ns(4000)),
        (&mut spec.host.peer_call, of_nccl && any(&|row| row.collective == Collective::AllToAll), Time::from_ns(500)),
        (&mut spec.host.sync, of_nccl && waits, Time::from_ns(5000)),
        (&mut spec.host.event, any(&|row| row.method.per_iteration_timing), Time::from_ns(3000)),
        (&mut spec.device.launch, !of_nccl, shortest.scaled(0.05)),
    ];
    for level in &mut spec.levels {
        if let ByDimension::One(latency) = &mut level.latency {
            wanted.push((latency, true, shortest.scaled(0.01)));
        }
    }
    wanted.into_iter().filter(|(time, shows, _)| *shows && time.is_zero()).for_each(|(time, _, value)| *time = value);
}
