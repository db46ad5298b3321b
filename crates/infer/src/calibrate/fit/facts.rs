//! The facts that a fit doubts, with the odds that it gives each before it has seen the rows.

use std::mem::discriminant;

use collsim_base::Bytes;
use collsim_collectives::nccl::{Cpu, NicPath, Shift};
use collsim_machine::{Fact, System};

/// Against the start as it is. They are round guesses at how often machines differ from their descriptions.
pub(super) fn odds(fact: Fact) -> f64 {
    match fact {
        Fact::Version(_) | Fact::OneShotBelow(_) => 0.3,
        Fact::Cpu(_) | Fact::AllPairsGpus(_) | Fact::RampSize(_) | Fact::NetworkFlit(_) | Fact::LargeCalls(_) => 0.3,
        Fact::NicPath(_)
        | Fact::NvlsChannels(_)
        | Fact::Ll128(_)
        | Fact::SendChunk(_)
        | Fact::Flit(_)
        | Fact::Offload(_) => 0.1,
        Fact::NicLatency(_) | Fact::EagerSize(_) | Fact::Nics(_) | Fact::NicRate(_) => 0.05,
        Fact::NodeRate(_) => 0.02,
        // There are hundreds to choose from, and one that only suits some spikes spoils the predictions for larger jobs.
        Fact::Shift(_) => 1e-6,
    }
}

/// Whether it only changes how the time of a small message or a chunk is made up. Members then follow the best structure.
pub(super) fn is_detail(fact: Fact) -> bool {
    matches!(
        fact,
        Fact::LargeCalls(_)
            | Fact::OneShotBelow(_)
            | Fact::SendChunk(_)
            | Fact::EagerSize(_)
            | Fact::RampSize(_)
            | Fact::NetworkFlit(_)
            | Fact::Flit(_)
            | Fact::Offload(_)
    )
}

/// Whether one rules the other out.
pub(super) fn are_exclusive(one: Fact, other: Fact) -> bool {
    discriminant(&one) == discriminant(&other) && !matches!(one, Fact::Shift(_))
}

/// The other ways that the software and the flits of `start` could be. `usual` is it with all that its GPU usually has.
pub(super) fn of_software(start: &System, usual: &System) -> Vec<Fact> {
    let (levels, unknown, nccl) = (&start.spec().levels, start.spec().unknown, start.nccl());
    if !start.spec().overheads.is_empty() && !start.has_gpus() {
        // Some networks sum a few numbers by themselves. Flits are too small a cost to be told from software's.
        let changes = [64, 512, 4096].into_iter().filter(|_| start.spec().large_calls.is_none());
        return changes.map(|from| Fact::LargeCalls(Bytes::kib(from))).chain([Fact::Offload(Bytes(16))]).collect();
    }
    if !start.has_gpus() {
        let has_flits = levels.iter().any(|level| level.flit.is_some());
        return [64, 128, 256, 512, 1024, 4096]
            .into_iter()
            .filter(|_| !has_flits)
            .map(|it| Fact::Flit(Bytes(it)))
            .collect();
    }
    let versions = ["2.8", "2.22", "2.26", "2.30"].into_iter().filter(|it| !nccl.version.to_string().starts_with(it));
    let versions = versions.filter_map(|it| it.parse().ok()).map(|it| (unknown.nccl_version, Fact::Version(it)));
    let (nvls, ramp) = (nccl.search.nvls_channels, nccl.ll.ramp_size);
    let of_nodes = [
        (true, Fact::NvlsChannels(if nvls > 0 { 0 } else { usual.nccl().search.nvls_channels })),
        (true, Fact::Ll128(!nccl.search.ll128)),
        (true, Fact::AllPairsGpus(0)),
        // A step with no data waits for no flag, so all of the ramp may come with the first line; or with the first threads.
        (
            ramp == usual.nccl().ll.ramp_size,
            Fact::RampSize(if ramp < Bytes::kib(1) { Bytes::kib(1) } else { Bytes(16) }),
        ),
    ];
    let of_network = [
        (unknown.cpu, Fact::Cpu(Cpu::Amd)),
        (true, Fact::NicPath(if nccl.nic_path == NicPath::Cpu { NicPath::PcieSwitch } else { NicPath::Cpu })),
        // Plugins for networks other than InfiniBand report one, and it makes the tuner shy of algorithms with many hops.
        (true, Fact::NicLatency(0.0)),
        (true, Fact::NicLatency(25.0)),
        (true, Fact::NicLatency(75.0)),
        // Clouds advise larger chunks for their networks.
        (true, Fact::SendChunk(Bytes::kib(512))),
        // Many networks send a small message at once, and a larger one only when its receiver has asked for it.
        (nccl.ll.eager_size.is_zero(), Fact::EagerSize(Bytes::kib(2))),
        (nccl.ll.eager_size.is_zero(), Fact::EagerSize(Bytes::kib(8))),
        // The smallest messages travel inside their descriptors, and so sooner.
        (levels.get(1).is_some_and(|it| it.flit.is_none()), Fact::NetworkFlit(Bytes(256))),
    ];
    let all = versions.chain(of_nodes).chain(of_network.into_iter().filter(|_| levels.len() > 1));
    all.filter(|&(is_open, fact)| is_open && undone(fact, start) != fact).map(|(_, fact)| fact).collect()
}

/// The other sizes at which a serving engine may change to two shots.
pub(super) fn of_engines(start: &System) -> impl Iterator<Item = Fact> {
    [1, 2, 4, 8, 16]
        .map(|size| Fact::OneShotBelow(Bytes::mib(size)))
        .into_iter()
        .filter(|&fact| undone(fact, start) != fact)
}

/// The other links that a `fitted` system may have. An efficiency can only slow a link down, so the signs of faster ones
/// are an efficiency that is pushed to its top, or an `excess` of predicted over measured time on the large rows of a level.
pub(super) fn of_hardware(fitted: &System, excess: impl Fn(usize) -> f64) -> Vec<Fact> {
    let tiers = if fitted.has_gpus() { fitted.fabric().tiers() } else { &[] };
    let speedups = |level: usize| match (tiers.get(level), excess(level)) {
        (None, _) => vec![],
        (_, 2.0..) => vec![2.0, 4.0, 8.0],
        (Some(tier), excess) if excess > 1.1 || (0.96..1.0).contains(&tier.level.efficiency) => vec![2.0],
        _ => vec![],
    };
    let fewer = tiers.get(1).filter(|it| it.level.efficiency < 0.6 && it.planes() > 1).map(|_| 0.5);
    let has_room = |&factor: &f64| f64::from(tiers[1].planes()) * factor <= f64::from(tiers[1].member_ranks);
    let counts = speedups(1).into_iter().filter(has_room).chain(fewer).map(Fact::Nics);
    speedups(0)
        .into_iter()
        .map(Fact::NodeRate)
        .chain(speedups(1).into_iter().map(Fact::NicRate))
        .chain(counts)
        .collect()
}

/// The fact that leads back to `start`.
pub(super) fn undone(fact: Fact, start: &System) -> Fact {
    let nccl = start.nccl();
    match fact {
        Fact::Version(_) => Fact::Version(nccl.version),
        Fact::Cpu(_) => Fact::Cpu(nccl.cpu),
        Fact::NicPath(_) => Fact::NicPath(nccl.nic_path),
        Fact::NicLatency(_) => Fact::NicLatency(nccl.tuner.nic_latency),
        Fact::NvlsChannels(_) => Fact::NvlsChannels(nccl.search.nvls_channels),
        Fact::Ll128(_) => Fact::Ll128(nccl.search.ll128),
        Fact::AllPairsGpus(_) => Fact::AllPairsGpus(nccl.search.all_pairs.gpus),
        Fact::Shift(it) => Fact::Shift(it.inverse()),
        Fact::NodeRate(factor) => Fact::NodeRate(1.0 / factor),
        Fact::NicRate(factor) => Fact::NicRate(1.0 / factor),
        Fact::Nics(factor) => Fact::Nics(1.0 / factor),
        Fact::SendChunk(_) => Fact::SendChunk(nccl.rules.network_send_chunk),
        Fact::OneShotBelow(_) => Fact::OneShotBelow(nccl.fused.one_shot_below),
        Fact::EagerSize(_) => Fact::EagerSize(nccl.ll.eager_size),
        Fact::RampSize(_) => Fact::RampSize(nccl.ll.ramp_size),
        Fact::NetworkFlit(_) => Fact::NetworkFlit(Bytes::ZERO),
        Fact::Flit(_) => Fact::Flit(Bytes::ZERO),
        Fact::Offload(_) => Fact::Offload(Bytes::ZERO),
        Fact::LargeCalls(_) => Fact::LargeCalls(Bytes::ZERO),
    }
}

pub(super) fn in_words(fact: Fact) -> String {
    let in_use = |name: &str, is_on: bool| format!("{name} is {}in use", if is_on { "" } else { "not " });
    let times = |factor: f64| format!("{} times", (factor * 100.0).round() / 100.0);
    match fact {
        Fact::Version(version) => format!("NCCL behaves like version {version}"),
        Fact::Cpu(cpu) => format!("the tuner behaves as with {cpu} CPUs"),
        Fact::NicPath(NicPath::Cpu) => "the NICs are behind the CPU, so that LL128 stays inside a node".into(),
        Fact::NicPath(_) => "the NICs are not behind the CPU".into(),
        Fact::NicLatency(latency) => format!("the tuner is told of a NIC latency of {latency} us"),
        Fact::NvlsChannels(channels) => in_use("NVLS", channels > 0),
        Fact::Ll128(is_on) => in_use("LL128", is_on),
        Fact::AllPairsGpus(gpus) => in_use("RCCL's all-pairs schedule", gpus > 0),
        Fact::Shift(Shift { algorithm, protocol, across_nodes, latency, bandwidth }) => {
            let (what, factor) = if latency == 1.0 { ("bandwidth", bandwidth) } else { ("latency", latency) };
            let side = if across_nodes { "across nodes" } else { "on one node" };
            format!("the tuner takes the {what} of {algorithm} {protocol} {side} to be {} its table's", times(factor))
        }
        Fact::NodeRate(factor) => format!("a node's links have {} the assumed rate", times(factor)),
        Fact::NicRate(factor) => format!("the NICs have {} the assumed rate", times(factor)),
        Fact::Nics(factor) => format!("a node has {} as many NICs as was assumed", times(factor)),
        Fact::SendChunk(size) => format!("sends cross the network in chunks of {size}"),
        Fact::EagerSize(size) => format!("LL messages above {size} cross the network by rendezvous"),
        Fact::RampSize(size) => format!("an LL step takes its full time from {size} on"),
        Fact::NetworkFlit(size) => format!("messages below {size} cross the network sooner"),
        Fact::OneShotBelow(size) => {
            format!("an all-reduce takes one shot while all its buffers together are below {size}")
        }
        Fact::Flit(size) => format!("links move flits of {size}"),
        Fact::LargeCalls(size) => format!("from {size} on, the library chooses an algorithm like `bucket`"),
        Fact::Offload(size) => format!("the library leaves calls of up to {size} to the network's hardware"),
    }
}
