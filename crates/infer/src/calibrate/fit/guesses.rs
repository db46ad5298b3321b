//! Facts about a machine that files seldom state and that change what runs. The fit tries each the other way.

use collsim_base::{Bytes, Result};
use collsim_collectives::nccl::{Cpu, NicPath, Settings};
use collsim_machine::{Cost, Level, LevelCost, Spec, System};
use collsim_sim::communicator;

use super::descent::{Descent, Hurdle};

/// Another way that the machine could be, in words and as a start for the fit.
pub(super) type Guess = (String, Result<System>);

/// It is given the fit so far, and the system that this has come to.
pub(super) type Guesser = fn(&Descent, &System) -> Result<Vec<Guess>>;

const HARDWARE: Hurdle = Hurdle { rows: 1, gain: 10.0, share: 0.2 };
/// Another algorithm brings its own parameters, which can fit any few rows.
const ALGORITHMS: Hurdle = Hurdle { rows: 8, gain: 30.0, share: 0.25 };
const DETAIL: Hurdle = Hurdle { rows: 6, gain: 15.0, share: 0.0 };

/// In the order in which they are tried, each on the outcome of those before.
pub(super) const OF_NCCL: &[(Guesser, Hurdle)] = &[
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
pub(super) const OF_OTHERS: &[(Guesser, Hurdle)] = &[(flit, HARDWARE)];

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

fn suppose(fit: &Descent, words: impl Into<String>, change: impl FnOnce(&mut Spec)) -> Guess {
    (words.into(), fit.start.edit(change))
}

pub(super) fn suppose_of_nccl(fit: &Descent, words: impl Into<String>, change: impl FnOnce(&mut Settings)) -> Guess {
    suppose(fit, words, |spec| spec.nccl.as_mut().map_or((), change))
}

fn faster(fit: &Descent, system: &System, level: usize, links: &str) -> Vec<Guess> {
    let guess = |factor: u32| {
        let rate = system.spec().levels[level].bandwidth.least().scaled(factor.into());
        let words = format!("{links} are faster than stated; taking {rate} each");
        suppose(fit, words, |spec| spec.scale(Cost::Level(level, LevelCost::Bandwidth), factor.into()))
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
        Some(suppose(fit, format!("a node has {ports} NICs"), |spec| spec.levels[1].ports = Some(ports)))
    };
    Ok(speedups(fit, system, 1).into_iter().filter_map(guess).collect())
}

fn nvls(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let (words, channels) = match communicator(system, None)?.graphs.nvls {
        Some(_) => ("NVLS is not in use", 0),
        None => ("NVLS is in use", system.with_usual_nccl()?.nccl().search.nvls_channels),
    };
    let is_new = channels != system.nccl().search.nvls_channels;
    Ok(Vec::from_iter(is_new.then(|| suppose_of_nccl(fit, words, |nccl| nccl.search.nvls_channels = channels))))
}

fn ll128(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let words = if system.nccl().search.ll128 { "LL128 is not in use" } else { "LL128 is in use" };
    Ok(vec![suppose_of_nccl(fit, words, |nccl| nccl.search.ll128 = !nccl.search.ll128)])
}

fn nic_path(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let (path, words) = match system.nccl().nic_path {
        NicPath::Cpu => (NicPath::PcieSwitch, "the NICs are behind the GPUs' PCIe switches"),
        _ => (NicPath::Cpu, "the NICs are behind the CPU, so that LL128 stays inside a node"),
    };
    Ok(vec![suppose_of_nccl(fit, words, |nccl| nccl.nic_path = path)])
}

fn all_pairs(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess = || suppose_of_nccl(fit, "RCCL's all-pairs schedules are not in use", |it| it.search.all_pairs.gpus = 0);
    Ok(Vec::from_iter((system.nccl().search.all_pairs.gpus > 0).then(guess)))
}

/// Many networks send a small message at once, and a larger one only when its receiver has asked for it.
fn rendezvous(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let ll = system.nccl().ll;
    let guess = |size: Bytes| {
        suppose_of_nccl(fit, format!("LL messages above {size} cross the network by rendezvous"), |nccl| {
            (nccl.ll.eager_size, nccl.ll.rendezvous) = (size, ll.network_latency);
        })
    };
    Ok(if ll.eager_size.is_zero() { [2, 8].map(Bytes::kib).map(guess).into() } else { Vec::new() })
}

/// The smallest messages travel inside their descriptors, and so sooner.
fn packets(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess = |fitted: &Level| {
        suppose(fit, "messages below 256 B cross the network sooner", |it| give_flits(&mut it.levels[1], fitted, 256))
    };
    Ok(Vec::from_iter(system.spec().levels.get(1).filter(|level| level.flit.is_none()).map(guess)))
}

/// A step with no data waits for no flag, so all of the ramp may come with the first line; or with the first threads.
fn ramp(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let size = system.nccl().ll.ramp_size;
    let other = if size < Bytes::kib(1) { Bytes::kib(1) } else { Bytes(16) };
    let words = format!("an LL step takes its full time from {other} on");
    let is_usual = size == system.with_usual_nccl()?.nccl().ll.ramp_size;
    Ok(Vec::from_iter(is_usual.then(|| suppose_of_nccl(fit, words, |nccl| nccl.ll.ramp_size = other))))
}

fn tuner(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess =
        |other: &str| Ok((format!("NCCL behaves like version {other}"), fit.start.with_nccl_version(other.parse()?)));
    ["2.8", "2.22", "2.26", "2.30"].into_iter().filter(|_| system.spec().unknown.nccl_version).map(guess).collect()
}

fn cpu(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess = || suppose_of_nccl(fit, "the tuner behaves as with AMD CPUs", |nccl| nccl.cpu = Cpu::Amd);
    Ok(Vec::from_iter(system.spec().unknown.cpu.then(guess)))
}

/// Plugins for networks other than InfiniBand report one, and it makes the tuner shy of algorithms with many hops.
fn nic_latency(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess = |us: f32| {
        suppose_of_nccl(fit, format!("the tuner is told of a NIC latency of {us} us"), |it| it.tuner.nic_latency = us)
    };
    Ok(if system.spec().levels.len() > 1 { [0.0, 25.0, 75.0].map(guess).into() } else { Vec::new() })
}

fn flit(fit: &Descent, system: &System) -> Result<Vec<Guess>> {
    let fitted = &system.spec().levels;
    let of_size = |size: u64| {
        suppose(fit, format!("links move flits of {size} B"), |spec| {
            spec.levels.iter_mut().zip(fitted).for_each(|(level, fitted)| give_flits(level, fitted, size));
        })
    };
    let has_flits = fitted.iter().any(|level| level.flit.is_some());
    Ok(if has_flits { Vec::new() } else { [64, 128, 256, 512, 1024, 4096].map(of_size).into() })
}

fn give_flits(level: &mut Level, fitted: &Level, size: u64) {
    (level.flit, level.flit_time) = (Some(Bytes(size)), fitted.latency.least().scaled(0.2));
}
