//! Facts about a machine that files seldom state and that change what runs. The fit tries each the other way.

use collsim_base::{Bytes, Result};
use collsim_collectives::nccl::NicPath;
use collsim_machine::{Level, Setting, System};
use collsim_sim::communicator;

use super::descent::{Bar, Descent};

/// Another way that the machine could be, in words and as settings.
pub(super) type Guess = (String, Vec<Setting>);

pub(super) type Guesser = fn(&Descent, &System) -> Result<Vec<Guess>>;

const HARDWARE: Bar = Bar { rows: 1, gain: 10.0, share: 0.2 };
/// Another algorithm brings its own parameters, which can fit any few rows.
const ALGORITHMS: Bar = Bar { rows: 8, gain: 30.0, share: 0.25 };
const DETAIL: Bar = Bar { rows: 6, gain: 15.0, share: 0.0 };

/// In the order in which they are tried, each on the outcome of those before.
pub(super) const OF_NCCL: &[(Guesser, Bar)] = &[
    (node_rate, HARDWARE),
    (nic_count, HARDWARE),
    (nic_rate, HARDWARE),
    (tuner, ALGORITHMS),
    (nvls, ALGORITHMS),
    (all_pairs, ALGORITHMS),
    (nic_path, ALGORITHMS),
    (ll128, ALGORITHMS),
    (cpu, ALGORITHMS),
    (nic_latency, ALGORITHMS),
    (rendezvous, DETAIL),
    (packets, DETAIL),
    (ramp, DETAIL),
];
pub(super) const OF_OTHERS: &[(Guesser, Bar)] = &[(flit, HARDWARE)];

/// By what factors a level seems to be faster than stated. An efficiency can only slow a link down, so the signs are
/// one that the fit has pushed to its top, or large messages that it leaves too slow.
fn speedups(fit: &Descent, system: &System, level: usize) -> Vec<u32> {
    let Some(tier) = system.fabric().tiers().get(level) else { return Vec::new() };
    match fit.excess_on_large_rows(|row| (row.nodes > 1) == (level > 0)) {
        excess if excess > 2.0 => vec![2, 4, 8],
        excess if excess > 1.1 || (0.97..1.0).contains(&tier.level.efficiency) => vec![2],
        _ => Vec::new(),
    }
}

fn faster(fit: &Descent, system: &System, level: usize, links: &str) -> Vec<Guess> {
    let guess = |factor: u32| {
        let rate = system.fabric().tiers()[level].level.bandwidth.least().scaled(factor.into());
        (
            format!("{links} are faster than stated; taking {rate} each"),
            system.scaling(level, "bandwidth", factor.into()),
        )
    };
    speedups(fit, system, level).into_iter().map(guess).collect()
}

fn node_rate(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    Ok(faster(fit, system, 0, "a node's links"))
}

fn nic_rate(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    Ok(faster(fit, system, 1, "the NICs"))
}

fn nic_count(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess = |factor: u32| {
        let network = &system.fabric().tiers()[1];
        let ports = Some(network.planes() * factor).filter(|&ports| ports <= network.member_ranks)?;
        let setting = Setting::new(format!("{}.ports", network.level.name), ports);
        Some((format!("a node has {ports} NICs"), vec![setting]))
    };
    Ok(speedups(fit, system, 1).into_iter().filter_map(guess).collect())
}

fn nvls(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    const KEY: &str = "nccl.search.nvls_channels";
    Ok(match communicator(system, None)?.graphs.nvls {
        Some(_) => vec![("NVLS is not in use".into(), vec![Setting::new(KEY, 0)])],
        None if system.with(&[Setting::unset(KEY)]).is_ok() => {
            vec![("NVLS is in use".into(), vec![Setting::unset(KEY)])]
        }
        None => Vec::new(),
    })
}

fn ll128(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    let on = !system.nccl()?.search.ll128;
    Ok(vec![(
        format!("LL128 is {}", if on { "in use" } else { "not in use" }),
        vec![Setting::new("nccl.search.ll128", on)],
    )])
}

fn nic_path(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    let (path, words) = match system.nccl()?.nic_path {
        NicPath::Cpu => (NicPath::PcieSwitch, "the NICs are behind the GPUs' PCIe switches"),
        _ => (NicPath::Cpu, "the NICs are behind the CPU, so that LL128 stays inside a node"),
    };
    Ok(vec![(words.into(), vec![Setting::new("nccl.nic_path", path.name())])])
}

fn all_pairs(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess =
        ("RCCL's all-pairs schedules are not in use".into(), vec![Setting::new("nccl.search.all_pairs.gpus", 0)]);
    Ok((system.nccl()?.search.all_pairs.gpus > 0).then_some(guess).into_iter().collect())
}

/// Many networks send a small message at once, and a larger one only when its receiver has asked for it.
fn rendezvous(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    const KEY: &str = "nccl.ll.eager_size";
    let handshake = system.nccl()?.ll.network_latency.to_string();
    let guess = |size: &str| {
        let settings = vec![Setting::new(KEY, size), Setting::new("nccl.ll.rendezvous", handshake.as_str())];
        (format!("LL messages above {size} cross the network by rendezvous"), settings)
    };
    Ok(if system.states(KEY) { Vec::new() } else { ["2 KiB", "8 KiB"].map(guess).into() })
}

/// The smallest messages travel inside their descriptors, and so sooner.
fn packets(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    let network = system.fabric().tiers().get(1).map(|tier| &tier.level).filter(|level| level.flit.is_none());
    let guess = |level: &Level| ("messages below 256 B cross the network sooner".into(), flits(level, 256).into());
    Ok(network.map(guess).into_iter().collect())
}

/// A step with no data waits for no flag, so all of the ramp may come with the first line; or with the first threads.
fn ramp(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    const KEY: &str = "nccl.ll.ramp_size";
    let other = if system.nccl()?.ll.ramp_size < Bytes::kib(1) { Bytes::kib(1) } else { Bytes(16) };
    let guess = (format!("an LL step takes its full time from {other} on"), vec![Setting::new(KEY, other.to_string())]);
    Ok((!system.states(KEY)).then_some(guess).into_iter().collect())
}

fn tuner(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess = |other| (format!("NCCL behaves like version {other}"), vec![Setting::new("nccl.version", other)]);
    Ok(if system.states("nccl.version") { Vec::new() } else { ["2.8", "2.22", "2.26", "2.30"].map(guess).into() })
}

fn cpu(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess = ("the tuner behaves as with AMD CPUs".into(), vec![Setting::new("nccl.cpu", "amd")]);
    Ok((!system.states("nccl.cpu")).then_some(guess).into_iter().collect())
}

/// Plugins for networks other than InfiniBand report one, and it makes the tuner shy of algorithms with many hops.
fn nic_latency(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess = |us: u32| {
        (format!("the tuner is told of a NIC latency of {us} us"), vec![Setting::new("nccl.tuner.nic_latency", us)])
    };
    Ok(if system.fabric().tiers().len() > 1 { [0, 25, 75].map(guess).into() } else { Vec::new() })
}

fn flit(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    let levels = || system.fabric().tiers().iter().map(|tier| &tier.level);
    let of_size =
        |size: u32| (format!("links move flits of {size} B"), levels().flat_map(|level| flits(level, size)).collect());
    Ok(if levels().any(|level| level.flit.is_some()) {
        Vec::new()
    } else {
        [64, 128, 256, 512, 1024, 4096].map(of_size).into()
    })
}

fn flits(level: &Level, size: u32) -> [Setting; 2] {
    let set = |key: &str, value: String| Setting::new(format!("{}.{key}", level.name), value);
    [set("flit", format!("{size} B")), set("flit_time", level.latency.least().scaled(0.2).to_string())]
}
