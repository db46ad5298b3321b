//! How many of its channels a call uses (after NCCL's enqueue.cc).

use collsim_schedule::Call;
use collsim_terms::{Collective, Protocol};

use crate::{Algorithm, Communicator};

impl Communicator<'_> {
    pub(crate) fn channels_for(&self, call: Call, algorithm: Algorithm, protocol: Protocol) -> u32 {
        let (ring, version) = (self.graphs.ring, self.settings.version);
        let narrow = f64::from(ring.paths) * ring.intra <= 12.0;
        // Threads, times the bytes that make a thread worth starting.
        let worthwhile = match (algorithm, protocol) {
            (Algorithm::Ring, Protocol::Ll) => 512 * 8 * u64::from(call.ranks),
            (_, Protocol::Ll) => 512 * 8,
            (_, Protocol::Ll128) => 640 * 8,
            (Algorithm::Ring, _) if narrow => 256 * 64,
            _ => 512 * 64,
        };
        let by_threads = match algorithm {
            Algorithm::Nvls | Algorithm::NvlsTree => self.settings.search.nvls_channels.into(),
            _ => (call.size.0 / worthwhile).min(self.graphs.channels.into()),
        };
        let least_traffic =
            [(29, 32 << 10), (23, 16 << 10)].iter().find(|(minor, _)| version.since(*minor)).map_or(512, |it| it.1);
        let passes = if call.collective == Collective::AllReduce { 2 } else { 1 };
        let weight = if protocol == Protocol::Ll && version.since(30) { 4 } else { 1 };
        by_threads.min((call.size * (passes * weight)).0.div_ceil(least_traffic)).max(1) as u32
    }
}
