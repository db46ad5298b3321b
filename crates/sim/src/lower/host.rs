//! What a benchmark's clock shows: calls queued by a host that has a pace of its own.

use collsim_base::Collective::{AllToAll, Gather, Scatter};
use collsim_base::{Blocking, Error, Method, Rank, Result, Time};
use collsim_machine::{Cost, System};

use crate::share::apportion;
use crate::{Request, Share};

/// The calls between two waits of the host.
pub(crate) struct Batch {
    calls: u32,
    /// How many of them the engine runs. Where every rank needs data from every other, no call can overlap the
    /// next, and one stands for all.
    pub simulated: u32,
    /// Launched as one, so they share a kernel's start.
    pub grouped: u32,
    /// The host's time for each call.
    queuing: [(Cost, Time); 2],
    sync: Time,
    pub event: Time,
}

impl Batch {
    pub fn new(system: &System, request: &Request, ranks: Rank) -> Self {
        // Fused kernels are replayed from CUDA graphs, and their `launch` holds all that the host adds.
        let host = if request.algorithm.is_fused() { Default::default() } else { system.spec().host };
        let method = request.queued.unwrap_or(Method { iterations: 1, ..Method::default() });
        let grouped = method.grouped.max(1);
        let replayed = method.graph_launches > 0;
        let iterations = if method.blocking == Blocking::No || replayed { method.iterations.max(1) } else { 1 };
        let calls = iterations.saturating_mul(grouped).saturating_mul(method.graph_launches.max(1));

        let gpus = request.gpus_per_process.or(host.gpus_per_process.map(Into::into)).unwrap_or(1);
        let gpus = u64::from(gpus.min(system.ranks_per_host()));
        let peers = if matches!(request.collective, AllToAll | Gather | Scatter) { ranks } else { 0 };
        // A graph is queued once for all the calls in it.
        let share = if replayed { 1.0 / (f64::from(iterations) * f64::from(grouped)) } else { 1.0 };
        let queuing =
            [(Cost::HostCall, host.call * gpus), (Cost::HostPeerCall, host.peer_call * (gpus * u64::from(peers)))];
        Self {
            calls,
            simulated: if request.collective.has_root() { calls } else { 1 },
            grouped,
            queuing: queuing.map(|(cost, time)| (cost, time.scaled(share))),
            sync: host.sync,
            event: if method.per_iteration_timing && !replayed { host.event } else { Time::ZERO },
        }
    }

    /// The mean time of a call and its parts, given the devices' time for the simulated calls and its parts.
    ///
    /// Host and devices work side by side, so the slower sets the pace, and the faster adds only one call.
    pub fn mean(&self, device: Time, path: Vec<Share>) -> Result<(Time, Vec<Share>)> {
        let (once, simulated) = (1.0 / f64::from(self.calls), f64::from(self.simulated));
        let host: Time = self.queuing.iter().map(|&(_, time)| time).sum();
        let (host_weight, device_weight) =
            if host * self.simulated.into() > device { (1.0, once) } else { (once, 1.0) };
        let device = device.scaled(device_weight / simulated);
        let own = self.queuing.iter().map(|&(cost, time)| (cost, time.scaled(host_weight)));
        let own = own.chain([(Cost::HostSync, self.sync.scaled(once))]).filter(|(_, time)| !time.is_zero());
        let mut shares: Vec<_> = own.map(|(cost, time)| Share::of_launch(cost, time)).collect();
        let time = device + shares.iter().map(|share| share.time).sum();
        if time == Time::NEVER {
            return Err(Error::new(collsim_engine::Abort::Overflow.to_string()));
        }
        shares.extend(
            apportion(device, path.iter().map(|share| (share, share.time.us())).collect())
                .map(|(share, time)| Share { time, ..*share }),
        );
        Ok((time, shares))
    }
}
