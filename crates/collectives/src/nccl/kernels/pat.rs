//! PAT, parallel aggregated trees (Jeaugey, 2025): every block follows its own binomial tree, and the blocks that
//! cross the same distance travel together while they fit the buffer.

use collsim_base::Collective::AllGather;
use collsim_base::{Bytes, Protocol, Result};

use super::passes::{Stripes, lane_of};
use super::{GpuSeat, GpuSeats};
use crate::nccl::NcclCommunicator;
use crate::nccl::protocol::{SLOTS, halve};
use crate::schedule::{Chunks, CollectiveCall, Lane, Peer, Schedule, Stride, Stripe};

pub(super) fn binomial(nccl: &NcclCommunicator, call: CollectiveCall, channels: u32) -> Result<Schedule> {
    let (slot, ranks, gpus) = (nccl.slot(Protocol::Simple)?, call.ranks, GpuSeats::of(nccl, channels));
    let wanted_chunks = if call.collective == AllGather { 32.0 } else { 16.0 };
    let chunk = |bytes| Ok(Bytes(halve(slot.0, bytes, wanted_chunks, 65_536)));
    let stripes = Stripes::of_chunks(call, channels, ranks, chunk)?;
    let fitting =
        |stripe: &Stripe| (slot.0 * u64::from(SLOTS) / stripe.bytes.0.div_ceil(ranks.into())).min(ranks.into()) as u32;
    let together: Vec<u32> = stripes.all.iter().map(fitting).collect();

    Ok(stripes.schedule(move |rank, channel, passes, lanes| {
        let gpu = gpus.at(rank);
        lanes.push(lane_of(passes, |lane, stripe| {
            let round = |distance| Round { gpu, channel, stripe, distance, gathers: call.collective == AllGather };
            let mut rounds: Vec<_> = (0..=(ranks - 1).ilog2()).map(|power| round(1 << power)).collect();
            if call.collective == AllGather {
                rounds.reverse();
            }
            rounds.iter().for_each(|round| round.write(lane, together[stripe as usize]));
            gpu.forward(lane, &Chunks::block(rank.into()).of_stripe(stripe), &[]);
        }));
    }))
}

/// All that crosses one distance.
struct Round {
    gpu: GpuSeat,
    channel: u32,
    stripe: u32,
    distance: u32,
    gathers: bool,
}

impl Round {
    fn write(&self, lane: &mut Lane, together: u32) {
        let (rank, ranks, apart) = (self.gpu.rank, self.gpu.all.ranks, 2 * self.distance);
        let [behind, ahead] =
            [ranks - self.distance, self.distance].map(|on| Peer::on((rank + on) % ranks, self.channel));
        let exchange = |lane: &mut Lane, skipped: u32, count: u32| {
            let blocks = |offset: u32| {
                Chunks::spaced((rank + offset + skipped * apart).into(), count, apart).of_stripe(self.stripe)
            };
            let (near, far) = (blocks(0), blocks(self.distance));
            if self.gathers {
                self.gpu.forward(lane, &near, &[behind]);
                lane.receive(ahead, far);
            } else {
                self.gpu.forward(lane, &far, &[ahead]);
                lane.receive_and_add(behind, near);
            }
        };
        let blocks = (ranks - self.distance).div_ceil(apart);
        let stride = Stride::blocks(i64::from(together) * i64::from(apart));
        lane.repeat(blocks / together, stride, |lane| exchange(lane, 0, together));
        if blocks % together > 0 {
            exchange(lane, blocks - blocks % together, blocks % together);
        }
    }
}
