//! What an exact run is made of, counted beforehand.

/// Roughly, on one core.
const SECONDS_A_CONNECTION: f64 = 1e-6;
const SECONDS_A_HOP: f64 = 3e-8;
const SECONDS_A_FLOW: f64 = 3e-7;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    /// Or lanes, if those are more.
    pub connections: f64,
    pub steps: f64,
    pub flows: f64,
    /// The links on all routes.
    pub hops: f64,
    /// How often a rank waits for its messages to leave.
    pub rounds: f64,
    /// Then the run takes far longer than its flows suggest.
    pub is_of_packets: bool,
}

impl Tally {
    pub fn seconds(self) -> f64 {
        self.connections * SECONDS_A_CONNECTION + self.hops * SECONDS_A_HOP + self.flows * SECONDS_A_FLOW
    }

    pub fn flows_in(seconds: f64) -> f64 {
        seconds / SECONDS_A_FLOW
    }

    /// Of an exact run's time, for progress.
    pub fn lowering_share(self) -> f64 {
        if self.is_of_packets {
            return 0.02;
        }
        (Self { flows: 0.0, ..self }.seconds() / self.seconds().max(f64::MIN_POSITIVE)).clamp(0.1, 0.6)
    }
}
