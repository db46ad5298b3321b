//! DCQCN (Zhu et al., SIGCOMM 2015), which paces a connection at a rate.
//!
//! The paper's timers and steps are for 40 Gb/s, and would leave faster links idle for milliseconds. Here its steps are
//! shares of the link's rate, and its period follows the round trip. As in NICs, a cut lowers the target only if the
//! rate has risen since the cut before.

use collsim_base::Bandwidth;

use super::tuning::bytes_in;

const GAIN: f64 = 1.0 / 256.0;
/// The rate rises once a period, and after the bytes that the link carries in so many periods.
const ROUND_TRIPS_OF_A_PERIOD: u64 = 2;
const PERIODS_OF_BYTES: f64 = 36.0;
/// For so many rises, it only goes back towards its target.
const FAST_RECOVERY: u32 = 5;
const ADDITIVE_STEP: f64 = 0.005;
const HYPER_STEP: f64 = 0.05;
const LEAST_RATE: f64 = 0.001;

/// Rates are shares of the link's, and times picoseconds.
pub(super) struct Dcqcn {
    rate: f64,
    target: f64,
    alpha: f64,
    notified: Option<u64>,
    /// Since then: the rises by the timer and by bytes, and the bytes towards the next.
    rises: [u32; 2],
    sent: f64,
    period: u64,
    /// At the link's rate.
    bytes_in_a_period: f64,
}

impl Dcqcn {
    pub fn new(rate: Bandwidth, round_trip: u64) -> Self {
        let period = ROUND_TRIPS_OF_A_PERIOD * round_trip;
        let bytes_in_a_period = bytes_in(period, rate);
        Self { rate: 1.0, target: 1.0, alpha: 1.0, notified: None, rises: [0; 2], sent: 0.0, period, bytes_in_a_period }
    }

    /// Between two notifications of a receiver. It is a little shorter than a period, so that steady marks allow no rise.
    pub fn quiet_time(&self) -> u64 {
        self.period / 11 * 10
    }

    pub fn slow_down(&mut self, now: u64) {
        let periods = self.follow_timer(now);
        self.alpha *= (1.0 - GAIN).powi(periods.min(1 << 20) as i32);
        if self.rises != [0; 2] {
            self.target = self.rate;
        }
        self.rate = (self.rate * (1.0 - self.alpha / 2.0)).max(LEAST_RATE);
        self.alpha += GAIN * (1.0 - self.alpha);
        (self.notified, self.rises, self.sent) = (Some(now), [0; 2], 0.0);
    }

    /// Until the next packet may follow one of so many `bytes`.
    pub fn gap_after(&mut self, bytes: u32, now: u64) -> f64 {
        self.follow_timer(now);
        self.sent += f64::from(bytes);
        if self.sent >= PERIODS_OF_BYTES * self.bytes_in_a_period {
            self.sent = 0.0;
            self.rise(1);
        }
        if self.rate < 1.0 { self.period as f64 * f64::from(bytes) / (self.rate * self.bytes_in_a_period) } else { 0.0 }
    }

    /// Gives the periods since the last notification.
    fn follow_timer(&mut self, now: u64) -> u64 {
        let periods = self.notified.map_or(0, |then| now.saturating_sub(then) / self.period);
        while self.rate < 1.0 && u64::from(self.rises[0]) < periods {
            self.rise(0);
        }
        periods
    }

    fn rise(&mut self, counter: usize) {
        self.rises[counter] = self.rises[counter].saturating_add(1);
        let step = match (self.rises[0].min(self.rises[1]), self.rises[0].max(self.rises[1])) {
            (_, ..FAST_RECOVERY) => 0.0,
            (..=FAST_RECOVERY, _) => ADDITIVE_STEP,
            (fewer, _) => HYPER_STEP * f64::from(fewer - FAST_RECOVERY),
        };
        self.target = (self.target + step).min(1.0);
        self.rate = f64::midpoint(self.rate, self.target);
    }
}
