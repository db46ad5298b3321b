//! Machines that are far from the start, each in a way that makes another limit bind.

use collsim_machine::Cost;

use super::prior::Family;

/// Where each puts a cost's parameter: the logarithm of a factor on its value.
pub(super) const VIEWS: [fn(Cost) -> f64; 5] = [slow_links, slow_kernels, slow_proxies, slow_host, long_latencies];

fn is_link(cost: Cost) -> bool {
    matches!(cost, Cost::Level(..) | Cost::Bridge(..)) && cost.is_rate()
}

fn is_kernel(cost: Cost) -> bool {
    matches!(cost, Cost::Kernel(..)) && cost.is_rate()
}

fn slow_links(cost: Cost) -> f64 {
    if is_kernel(cost) { 2.0 } else { 0.0 }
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
    if Family::of(cost) == Some(Family::NetworkRate) { -2.0 } else { 0.0 }
}

fn slow_host(cost: Cost) -> f64 {
    match cost {
        Cost::HostCall => 2.0,
        _ if is_link(cost) => -2.0,
        _ => 0.0,
    }
}

fn long_latencies(cost: Cost) -> f64 {
    if cost.is_rate() || cost == Cost::HostCall { 0.0 } else { 1.5 }
}
