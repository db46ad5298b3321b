//! Where a command's ranks run, and in which communicator.

use super::Command;

/// One rank's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub process: u32,
    pub node: u32,
    /// Among the job's GPUs on its node.
    pub device: u32,
    /// Ranks with the same one form a communicator.
    pub group: u32,
}

impl Command {
    /// Of each rank, given how many each node has.
    pub fn seats(&self, ranks_by_node: &[u32]) -> impl Iterator<Item = Seat> {
        let in_process = self.gpus_per_process().max(1);
        let of_node = |(&ranks, node): (&u32, u32)| (0..ranks / in_process).map(move |slot| (slot, node));
        let mut slots = Vec::from_iter(ranks_by_node.iter().zip(0..).flat_map(of_node));
        if self.launch.is_cyclic {
            slots.sort_unstable();
        }
        slots.into_iter().zip(0..).flat_map(move |((slot, node), process)| {
            let group = self.split.map_or(0, |split| split.group(process));
            (0..in_process).map(move |gpu| Seat { process, node, device: slot * in_process + gpu, group })
        })
    }

    /// Those of the communicator whose times are printed: the first process's.
    pub fn timed_seats(&self, ranks_by_node: &[u32]) -> impl Iterator<Item = Seat> {
        let first = self.split.map_or(0, |split| split.group(0));
        self.seats(ranks_by_node).filter(move |seat| seat.group == first)
    }
}
