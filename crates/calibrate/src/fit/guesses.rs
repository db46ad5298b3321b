//! Facts about a machine that files seldom state and that change what runs. The fit tries each the other way.

use collsim_sim::communicator;
use collsim_system::{Setting, System};
use collsim_terms::Result;

use super::descent::Descent;

/// Another way that the machine could be, in words and as settings.
pub(super) type Guess = (String, Vec<Setting>);

type Guesser = fn(&Descent, &System) -> Result<Vec<Guess>>;

/// In the order in which they are tried, each on the outcome of those before.
pub(super) const OF_NCCL: &[Guesser] = &[node_rate, nic_count, nic_rate, nvls, tuner, ll128, cpu, nic_latency];
pub(super) const OF_OTHERS: &[Guesser] = &[flit];

fn states(system: &System, key: &str) -> bool {
    system.document().get("nccl").is_some_and(|nccl| nccl.get(key).is_some())
}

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
        let level = &system.fabric().tiers()[level].level;
        let rate = level.bandwidth.scaled(factor.into());
        let setting = Setting::new(format!("{}.bandwidth", level.name), rate.to_string());
        (format!("{links} are faster than stated; taking {rate} each"), vec![setting])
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

fn tuner(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    let other = if system.nccl()?.version.since(23) { "2.22" } else { "2.30" };
    let guess = (format!("the tuner behaves like that of NCCL {other}"), vec![Setting::new("nccl.version", other)]);
    Ok((!states(system, "version")).then_some(guess).into_iter().collect())
}

fn cpu(_: &Descent, system: &System) -> Result<Vec<Guess>> {
    let guess = ("the tuner behaves as with AMD CPUs".into(), vec![Setting::new("nccl.cpu", "amd")]);
    Ok((!states(system, "cpu")).then_some(guess).into_iter().collect())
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
    let of_size = |size: u32| {
        let settings = levels().flat_map(|level| {
            let (flit, time) =
                (Setting::new(format!("{}.flit", level.name), format!("{size} B")), level.latency.scaled(0.2));
            [flit, Setting::new(format!("{}.flit_time", level.name), time.to_string())]
        });
        (format!("links move flits of {size} B"), settings.collect())
    };
    Ok(if levels().any(|level| level.flit.is_some()) {
        Vec::new()
    } else {
        [64, 128, 256, 512, 1024, 4096].map(of_size).into()
    })
}
