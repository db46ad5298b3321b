//! Lossless links (PFC): a switch counts the bytes that it holds from each link, and pauses that link while they are many.
//!
//! Links that wait for each other in a cycle would deadlock. So the ports are put in an order that routes follow as far as
//! they can, and a packet that has to step back in it, as at the dateline of a ring, moves to the next virtual channel. Each
//! channel is counted and paused by itself (Dally and Seitz, 1987). A fat tree needs only one.

use std::collections::VecDeque;

use collsim_base::Lists;

use super::packet::{PacketId, VirtualChannel};
use crate::{PacketNet, PortHop, PortNumber};

pub(super) type PortInput = (PortNumber, VirtualChannel);

#[derive(Default)]
pub(super) struct ChannelState {
    /// At the port: its packets, with where each came from, and since when it is paused.
    pub queue: VecDeque<(PacketId, PortInput)>,
    pub paused_since: Option<u64>,
    /// At the far end of the port's link: the bytes that are held there, and whether that end has asked for a pause.
    pub held: u64,
    pub is_told_to_pause: bool,
}

pub(super) struct Pausing {
    /// Of each port.
    channels: Vec<Vec<ChannelState>>,
    turns: Vec<usize>,
    places: Vec<u32>,
}

impl Pausing {
    pub fn new(net: &PacketNet) -> Self {
        let channels = net.ports.iter().map(|_| vec![ChannelState::default()]).collect();
        Self { channels, turns: vec![0; net.ports.len()], places: places(net) }
    }

    /// Of a packet that came through `input`, at the `next` port.
    pub fn channel_after(&self, (port, channel): PortInput, next: PortNumber) -> VirtualChannel {
        channel.saturating_add((self.places[next as usize] <= self.places[port as usize]).into())
    }

    pub fn state(&mut self, (port, channel): PortInput) -> &mut ChannelState {
        let channels = &mut self.channels[port as usize];
        channels.resize_with(channels.len().max(usize::from(channel) + 1), ChannelState::default);
        &mut channels[usize::from(channel)]
    }

    /// Packets start on the first channel.
    pub fn may_start(&self, port: PortNumber) -> bool {
        self.channels[port as usize][0].paused_since.is_none()
    }

    /// The channels that are not paused take turns.
    pub fn pop(&mut self, port: PortNumber) -> Option<(PacketId, PortInput)> {
        let (channels, turn) = (&mut self.channels[port as usize], &mut self.turns[port as usize]);
        (0..channels.len()).find_map(|_| {
            *turn = if *turn + 1 < channels.len() { *turn + 1 } else { 0 };
            let channel = &mut channels[*turn];
            channel.queue.pop_front_if(|_| channel.paused_since.is_none())
        })
    }
}

/// Each port's place in the reverse postorder of a depth-first search, which is a topological order but for cycles.
fn places(net: &PacketNet) -> Vec<u32> {
    let onward = Lists::new(net.ports.len(), |add| {
        for &PortHop { port, next } in &net.hops {
            next.hops().for_each(|hop| add(port, net.hops[hop as usize].port));
        }
    });
    let (mut places, mut is_seen) = (vec![0; net.ports.len()], vec![false; net.ports.len()]);
    let (mut left, mut path) = (net.ports.len() as u32, Vec::new());
    for start in 0..net.ports.len() as u32 {
        path.extend((!std::mem::replace(&mut is_seen[start as usize], true)).then(|| (start, onward.of(start).iter())));
        while let Some((port, others)) = path.last_mut() {
            if let Some(&next) = others.find(|&&next| !std::mem::replace(&mut is_seen[next as usize], true)) {
                path.push((next, onward.of(next).iter()));
            } else {
                left -= 1;
                places[*port as usize] = left;
                path.pop();
            }
        }
    }
    places
}
