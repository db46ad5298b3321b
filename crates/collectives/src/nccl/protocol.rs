//! The protocols' buffers, and the chunks that follow from them.

use collsim_base::{Bytes, Error, NcclAlgorithm, Protocol, Result};

use crate::nccl::NcclCommunicator;

/// The slots of a connection's FIFO.
pub(crate) const SLOTS: u16 = 8;

/// Bytes on the wire for each byte of payload; the rest are flags.
pub fn wire_factor(protocol: Protocol) -> f64 {
    match protocol {
        Protocol::Ll => 2.0,
        Protocol::Ll128 => 16.0 / 15.0,
        _ => 1.0,
    }
}

/// The payload of `raw` bytes of a buffer, in whole grains.
fn payload(protocol: Protocol, raw: u64) -> Bytes {
    Bytes(match protocol {
        Protocol::Ll => raw / 2 / 16 * 16,
        Protocol::Ll128 => raw / 2048 * 1920,
        _ => raw / 512 * 512,
    })
}

/// Halves `chunk`, down to `least`, while `bytes` fill fewer than `wanted` of them.
pub(crate) fn halve(mut chunk: u64, bytes: Bytes, wanted: f64, least: u64) -> u64 {
    while chunk > least && ((bytes.0 / chunk) as f64) < wanted {
        chunk /= 2;
    }
    chunk
}

impl NcclCommunicator<'_> {
    /// The payload of one slot.
    pub(crate) fn slot(&self, protocol: Protocol) -> Result<Bytes> {
        let env = &self.settings.env;
        let buffer = match protocol {
            Protocol::Ll => env.ll_buffer.unwrap_or(Bytes::kib(512)),
            Protocol::Ll128 => env.ll128_buffer.unwrap_or(Bytes::kib(4800)),
            _ => env.simple_buffer.unwrap_or(Bytes::mib(4)),
        };
        if !(Bytes::kib(16)..=Bytes::gib(1)).contains(&buffer) {
            return Err(Error::new(format!("the {protocol} buffer of {buffer} is not between 16 KiB and 1 GiB")));
        }
        Ok(payload(protocol, buffer.0 / u64::from(SLOTS)))
    }

    /// Trees shrink their chunks until the `bytes` of a channel fill the pipeline.
    pub(crate) fn tree_chunk(&self, protocol: Protocol, bytes: Bytes) -> Result<Bytes> {
        let slot = self.slot(protocol)?;
        let (gpus, tree_depth) = (f64::from(self.machine.gpus), f64::from(self.tuned_for.0.ilog2()));
        let shrink = |rules: &[(f64, u64)]| {
            rules.iter().fold(slot.0, |chunk, &(wanted, least)| halve(chunk, bytes, wanted, least))
        };
        Ok(match protocol {
            Protocol::Ll128 => {
                let steps = (1.0 + tree_depth + 0.1 * gpus) / gpus;
                Bytes(shrink(&[(64.0 * steps, 131_072), (16.0 * steps, 32_768)]) / 1920 * 1920)
            }
            Protocol::Simple if self.settings.rules.shrinks_simple_trees => {
                let depth = gpus - 1.0 + tree_depth;
                payload(protocol, shrink(&[(8.0 * depth, 131_072), (4.0 * depth, 65_536), (depth, 32_768)]))
            }
            _ => slot,
        })
    }

    /// What one head reduces at a time, out of the `bytes` of a channel.
    pub(crate) fn nvls_chunk(&self, heads: u32, bytes: Bytes) -> Bytes {
        let rules: &[(u64, u64)] =
            if self.machine.nodes == 1 { &[(64, 64), (8, 32), (2, 16)] } else { &[(16, 128), (4, 64), (1, 32)] };
        rules.iter().fold(self.nvls_plan().1, |chunk, &(passes, lower)| {
            if bytes < chunk * (passes * u64::from(heads)) { chunk.min(Bytes::kib(lower)) } else { chunk }
        })
    }

    /// What CollNet moves at a time for each of `heads`, out of the `bytes` of a channel.
    pub(crate) fn collnet_chunk(&self, algorithm: NcclAlgorithm, heads: u32, bytes: Bytes) -> Result<Bytes> {
        let (largest, each, wanted) = match algorithm {
            NcclAlgorithm::CollnetChain => (Bytes::kib(256), self.machine.gpus, [64.0, 8.0, 1.0]),
            _ => (Bytes::kib(512), heads, [128.0, 16.0, 16.0]),
        };
        let shrink = |chunk, (wanted, least): (f64, u64)| halve(chunk, bytes, wanted * f64::from(each), least << 10);
        Ok(Bytes(wanted.into_iter().zip([128, 64, 32]).fold(self.slot(Protocol::Simple)?.min(largest).0, shrink)))
    }
}
