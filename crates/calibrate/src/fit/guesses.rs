//! Facts about a machine that files seldom state and that change what runs. The fit tries each the other way.

use collsim_sim::communicator;
use collsim_system::{Setting, System};
use collsim_terms::Result;

/// Another way that the machine could be, in words and as settings.
pub(super) type Guess = (String, Vec<Setting>);

type Guesser = fn(&System) -> Result<Vec<Guess>>;

/// In the order in which they are tried, each on the outcome of those before.
pub(super) const OF_NCCL: &[Guesser] = &[nic_rate, nvls, tuner, ll128, cpu, nic_latency];
pub(super) const OF_OTHERS: &[Guesser] = &[flit];

fn states(system: &System, key: &str) -> bool {
    system.document().get("nccl").is_some_and(|nccl| nccl.get(key).is_some())
}

/// An efficiency can only slow a link down, so one that the fit has pushed to its top asks for more.
fn nic_rate(system: &System) -> Result<Vec<Guess>> {
    let faster = system.fabric().tiers().get(1).filter(|network| network.level.efficiency > 0.97).map(|network| {
        let rate = network.level.bandwidth.scaled(2.0);
        let setting = Setting::new(format!("{}.bandwidth", network.level.name), rate.to_string());
        (format!("the NICs are twice as fast or as many as stated; taking {rate} each"), vec![setting])
    });
    Ok(faster.into_iter().collect())
}

fn nvls(system: &System) -> Result<Vec<Guess>> {
    const KEY: &str = "nccl.search.nvls_channels";
    Ok(match communicator(system, None)?.graphs.nvls {
        Some(_) => vec![("NVLS is not in use".into(), vec![Setting::new(KEY, 0)])],
        None if system.with(&[Setting::unset(KEY)]).is_ok() => {
            vec![("NVLS is in use".into(), vec![Setting::unset(KEY)])]
        }
        None => Vec::new(),
    })
}

fn ll128(system: &System) -> Result<Vec<Guess>> {
    let on = !system.nccl()?.search.ll128;
    Ok(vec![(
        format!("LL128 is {}", if on { "in use" } else { "not in use" }),
        vec![Setting::new("nccl.search.ll128", on)],
    )])
}

fn tuner(system: &System) -> Result<Vec<Guess>> {
    let other = if system.nccl()?.version.since(23) { "2.22" } else { "2.30" };
    let guess = (format!("the tuner behaves like that of NCCL {other}"), vec![Setting::new("nccl.version", other)]);
    Ok((!states(system, "version")).then_some(guess).into_iter().collect())
}

fn cpu(system: &System) -> Result<Vec<Guess>> {
    let guess = ("the tuner behaves as with AMD CPUs".into(), vec![Setting::new("nccl.cpu", "amd")]);
    Ok((!states(system, "cpu")).then_some(guess).into_iter().collect())
}

/// Plugins for networks other than InfiniBand report one, and it makes the tuner shy of algorithms with many hops.
fn nic_latency(system: &System) -> Result<Vec<Guess>> {
    let guess = |us: u32| {
        (format!("the tuner is told of a NIC latency of {us} us"), vec![Setting::new("nccl.tuner.nic_latency", us)])
    };
    Ok(if system.fabric().tiers().len() > 1 { [0, 25, 75].map(guess).into() } else { Vec::new() })
}

fn flit(system: &System) -> Result<Vec<Guess>> {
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
