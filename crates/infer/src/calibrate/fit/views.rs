//! Machines that are far from the fitted one, each in a way that makes another limit bind. Without their paths, a limit
//! that does not bind at the start would never be tried.

use collsim_machine::Cost;

use super::prior::Family;

/// How far each moves a cost's parameter: the logarithm of a factor on its value.
pub(super) const VIEWS: [fn(Cost) -> f64; 6] =
    [fast_kernels, slow_network, slow_kernels, slow_proxies, slow_host, long_latencies];

fn is_link(cost: Cost) -> bool {
    matches!(cost, Cost::Level(..) | Cost::Bridge(..)) && cost.is_rate()
}

fn is_kernel(cost: Cost) -> bool {
    matches!(cost, Cost::Kernel(..) | Cost::Fused(..) | Cost::Overhead(..)) && cost.is_rate()
}

fn fast_kernels(cost: Cost) -> f64 {
    if is_kernel(cost) { 2.0 } else { 0.0 }
}

fn slow_network(cost: Cost) -> f64 {
    if is_link(cost) && matches!(cost, Cost::Level(1.., _)) { -3.0 } else { 0.0 }
}

fn slow_kernels(cost: Cost) -> f64 {
    match cost {
        Cost::HostCall => -2.0,
        _ if is_link(cost) => 2.0,
        _ if is_kernel(cost) => -1.0,
        _ => 0.0,
    }
}

fn slow_proxies(cost: Cost) -> f64 {
    if matches!(Family::of(cost), Some(Family::FlaggedRate | Family::BulkRate)) { -2.0 } else { 0.0 }
}

fn slow_host(cost: Cost) -> f64 {
    match cost {
        Cost::HostCall => 2.0,
        _ if is_link(cost) => -2.0,
        _ => 0.0,
    }
}

fn long_latencies(cost: Cost) -> f64 {
    if cost.is_rate() || matches!(cost, Cost::HostCall | Cost::Jitter | Cost::Stalls) { 0.0 } else { 1.5 }
}
