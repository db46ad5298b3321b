//! What the rules leave open follows from the network's round trip, as in htsim.

use collsim_base::{Balancer, Bandwidth, Bytes, CongestionControl, PacketRules, WhenFull};

use crate::{PacketNet, PacketRoute, PortSpec};

pub(super) const MICROSECOND: u64 = 1_000_000;
/// No time or duration is longer, so that a sum of a few cannot overflow. It is 26 days.
pub(super) const LONGEST: u64 = 1 << 61;
/// On a chip, a round trip may be shorter than one packet, which would leave no room for queues and windows.
const FEWEST_PACKETS_IN_A_ROUND_TRIP: u64 = 24;
/// Without trimming, a loss costs a timeout, so queues are so many times deeper.
const DEEPER_FOR_DROPS: f64 = 5.0;
const LEAST_TIMEOUT: u64 = 15 * MICROSECOND;

/// Times are in picoseconds.
#[derive(Clone, Copy)]
pub(super) struct Tuning {
    pub rules: PacketRules,
    pub control: CongestionControl,
    pub balancer: Balancer,
    /// The longest, of a full packet and its acknowledgement through empty queues.
    pub round_trip: u64,
    /// After which a packet counts as lost.
    pub timeout: u64,
    /// After which a sender whose window is full asks for an acknowledgement, if its last packet did not.
    pub probe_after: u64,
}

/// In bytes.
#[derive(Clone, Copy)]
pub(super) struct Thresholds {
    pub queue: u64,
    pub mark: [u64; 2],
    pub pause: [u64; 2],
}

/// That a link of `rate` carries in a `time`.
pub(super) fn bytes_in(time: u64, rate: Bandwidth) -> f64 {
    time as f64 * 1e-12 * rate.bytes_per_second() as f64
}

impl Tuning {
    pub fn of(net: &PacketNet) -> Self {
        let (rules, full) = (net.rules, net.rules.full());
        let round_trip = |route: &PacketRoute| {
            let sending = route.forwarding.scaled((full + PacketRules::SMALL).0 as f64 / full.0 as f64);
            (route.propagation * 2 + sending).max(route.rate.time_for(full * FEWEST_PACKETS_IN_A_ROUND_TRIP)).ps()
        };
        let round_trip = net.routes.iter().map(round_trip).max().unwrap_or(0).clamp(1, LONGEST / 64);
        let mut tuning = Self {
            rules,
            control: rules.control(),
            balancer: net.balancer,
            round_trip,
            timeout: 0,
            probe_after: 3 * round_trip,
        };
        // Twice the time through full queues, of which a fat tree has three.
        let drain = |port: &PortSpec| port.rate.time_for(Bytes(tuning.of_port(port).queue));
        let queues = net.routes.iter().map(|route| u64::from(route.links)).fold(4, u64::max) - 1;
        let draining = (net.ports.iter().map(drain).max().unwrap_or_default() * (2 * queues)).ps().min(LONGEST / 2);
        tuning.timeout = (LEAST_TIMEOUT + draining).max(2 * round_trip);
        tuning
    }

    pub fn is_lossless(&self) -> bool {
        self.rules.when_full == WhenFull::Pause
    }

    /// The delay in queues that NSCC aims for.
    pub fn target_delay(&self) -> f64 {
        self.round_trip as f64 * if self.rules.when_full == WhenFull::Drop { 1.0 } else { 0.75 }
    }

    /// The share of packets that are marked just below the high threshold.
    pub fn most_marked(&self) -> f64 {
        if self.control == CongestionControl::Dcqcn { 0.01 } else { 1.0 }
    }

    pub fn of_port(&self, port: &PortSpec) -> Thresholds {
        let (rules, fault_free_rate) = (&self.rules, port.rate.scaled(1.0 / port.health));
        let full = rules.full().0 as f64;
        let in_packets = |bytes: f64| (bytes / full).ceil() * full;
        let usual = in_packets(bytes_in(self.round_trip, fault_free_rate));
        let queue = rules.queue.map(|it| it.0 as f64);
        let usual_queue = usual * if rules.when_full == WhenFull::Drop { DEEPER_FOR_DROPS } else { 1.0 };
        let stated = |pair: [Bytes; 2]| pair.map(|it| it.0 as f64);
        // A queue that is deep against drops is no reason to let it grow.
        let marked =
            if rules.when_full == WhenFull::Trim { queue.unwrap_or(usual) } else { queue.unwrap_or(usual).min(usual) };
        let mark = rules.mark.map_or([0.2, 0.8].map(|share| in_packets(share * marked)), stated);
        let stop = 0.75 * usual;
        let scaled = |bytes: f64| (bytes * port.health) as u64;
        Thresholds {
            queue: scaled(queue.unwrap_or(usual_queue)).max(rules.full().0),
            mark: mark.map(scaled),
            pause: rules.pause.map_or([stop, 0.8 * stop], stated).map(|bytes| scaled(bytes).max(1)),
        }
    }
}
