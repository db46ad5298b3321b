//! A timing wheel: the events of the near future in slots of equal length, and the others in a map.
//!
//! A slot is short beside the time that a packet takes to send, so its events are handled in the order in which they were
//! made. Each keeps its exact time, from which all that follows is counted.

use std::collections::BTreeMap;

use super::packet::PacketEvent;

const SLOTS_FOR_A_PACKET: u64 = 8;
const MOST_SLOTS: u64 = 1 << 16;

pub(super) type Slot = Vec<(u64, PacketEvent)>;

pub(super) struct Wheel {
    /// A slot is 2 to this power of picoseconds long.
    pub shift: u32,
    /// The slot that was taken last.
    cursor: u64,
    slots: Vec<Slot>,
    /// A bit for each slot that has events, and how many have.
    occupied: Vec<u64>,
    in_use: usize,
    later: BTreeMap<u64, Slot>,
    /// Emptied slots, reused while they are still in the cache.
    spare: Vec<Slot>,
}

impl Wheel {
    /// From the shortest time to send a full packet, and the longest that one takes over a link.
    pub fn new(packet_time: u64, longest_hop: u64) -> Self {
        let shift = (packet_time / SLOTS_FOR_A_PACKET).max(1).ilog2();
        let count = (2 * (longest_hop >> shift).clamp(32, MOST_SLOTS / 2)).next_power_of_two() as usize;
        let (slots, occupied) = (vec![Vec::new(); count], vec![0; count / 64]);
        Self { shift, cursor: 0, slots, occupied, in_use: 0, later: BTreeMap::new(), spare: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, time: u64, event: PacketEvent) {
        let number = (time >> self.shift).max(self.cursor);
        if number - self.cursor >= self.slots.len() as u64 {
            return self.push_later(number, time, event);
        }
        let place = number as usize & (self.slots.len() - 1);
        if self.slots[place].capacity() == 0 {
            self.open(place);
        }
        self.slots[place].push((time, event));
    }

    #[inline(never)]
    fn open(&mut self, place: usize) {
        self.slots[place] = self.spare.pop().unwrap_or_default();
        self.occupied[place / 64] |= 1 << (place % 64);
        self.in_use += 1;
    }

    #[cold]
    fn push_later(&mut self, number: u64, time: u64, event: PacketEvent) {
        self.later.entry(number).or_insert_with(|| Vec::with_capacity(1)).push((time, event));
    }

    /// The number of the first slot that has events.
    pub fn next(&self) -> Option<u64> {
        let near = (self.in_use > 0).then(|| {
            let mut number = self.cursor;
            loop {
                match self.occupied[(number / 64) as usize & (self.occupied.len() - 1)] >> (number % 64) {
                    0 => number = (number | 63) + 1,
                    bits => break number + u64::from(bits.trailing_zeros()),
                }
            }
        });
        near.into_iter().chain(self.later.keys().next().copied()).min()
    }

    /// The events of the [next](Self::next) slot, whose room is to be given back.
    pub fn take(&mut self, number: u64) -> Slot {
        let place = number as usize & (self.slots.len() - 1);
        self.cursor = number;
        if let Some(first) = self.later.first_entry().filter(|first| *first.key() == number) {
            return first.remove();
        }
        self.occupied[place / 64] &= !(1 << (place % 64));
        self.in_use -= 1;
        std::mem::take(&mut self.slots[place])
    }

    pub fn give_back(&mut self, mut slot: Slot) {
        if self.spare.len() < self.slots.len() {
            slot.clear();
            self.spare.push(slot);
        }
    }
}
