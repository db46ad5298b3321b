//! Costs that a file leaves out although the data may show them. A fit scales values, so it needs one to start from.

use collsim_base::{Blocking, Collective, Method, Time};
use collsim_machine::{Setting, System};
use collsim_measure::Measurement;

pub(super) fn seeds(system: &System, rows: &[&Measurement], of_nccl: bool) -> Vec<Setting> {
    let any = |test: &dyn Fn(&Measurement) -> bool| rows.iter().any(|row| test(row));
    let shortest = Time::from_us(rows.iter().map(|row| row.time.0).fold(f64::INFINITY, f64::min));
    let (host, usual) = (system.spec().host, Method::default());
    let waits = any(&|row| row.method.blocking != Blocking::No || row.method.iterations < usual.iterations);
    let mut wanted = vec![
        ("host.call".to_owned(), host.call, of_nccl.then_some(Time::from_ns(4000))),
        (
            "host.peer_call".into(),
            host.peer_call,
            (of_nccl && any(&|row| row.collective == Collective::AllToAll)).then_some(Time::from_ns(500)),
        ),
        ("host.sync".into(), host.sync, (of_nccl && waits).then_some(Time::from_ns(5000))),
        ("host.event".into(), host.event, any(&|row| row.method.per_iteration_timing).then_some(Time::from_ns(3000))),
        ("device.launch".into(), system.spec().device.launch, (!of_nccl).then(|| shortest.scaled(0.05))),
    ];
    let levels = system.fabric().tiers().iter().map(|tier| &tier.level).filter(|it| it.latency.listed().is_empty());
    wanted.extend(
        levels.map(|level| (format!("{}.latency", level.name), level.latency.least(), Some(shortest.scaled(0.01)))),
    );
    let absent = wanted.into_iter().filter(|(_, given, _)| given.is_zero());
    absent.filter_map(|(key, _, seed)| Some(Setting::new(key, seed?.to_string()))).collect()
}
