//! Where a command's ranks run, and in which communicator.

use collsim_terms::{Error, Result};

use super::Command;
use super::words::integer;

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

/// How `NCCL_TESTS_SPLIT` gets a process's group from its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    And(u32),
    Or(u32),
    Modulo(u32),
    Divide(u32),
}

impl Split {
    pub const VARIABLES: [&str; 2] = ["NCCL_TESTS_SPLIT_MASK", "NCCL_TESTS_SPLIT"];

    /// The mask wins if both are set.
    pub(super) fn of(variables: &[(String, String)]) -> Result<Option<Self>> {
        let last = |name: &str| variables.iter().rfind(|it| it.0 == name).filter(|it| !it.1.trim().is_empty());
        let Some((name, value)) = Self::VARIABLES.into_iter().find_map(last) else { return Ok(None) };
        let text = value.trim().to_lowercase();
        let split = match name == Self::VARIABLES[0] {
            true => u32::from_str_radix(text.trim_start_matches("0x"), 16).ok().map(Self::And),
            false => Self::parse(&text),
        };
        let wrong = || {
            Error::new(format!("{name} is not as nccl-tests reads it"))
                .with_hint("write NCCL_TESTS_SPLIT as AND, OR, MOD or DIV and a number, or the mask as in 0x7")
        };
        split.map(Some).ok_or_else(wrong)
    }

    fn parse(text: &str) -> Option<Self> {
        let (operation, operand) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
        let operand = operand.strip_prefix("0b").map_or(integer(operand), |bits| u32::from_str_radix(bits, 2).ok())?;
        match operation.trim() {
            "and" | "&" => Some(Self::And(operand)),
            "or" | "|" => Some(Self::Or(operand)),
            "mod" | "%" if operand > 0 => Some(Self::Modulo(operand)),
            "div" | "/" if operand > 0 => Some(Self::Divide(operand)),
            _ => None,
        }
    }

    fn group(self, process: u32) -> u32 {
        match self {
            Self::And(mask) => process & mask,
            Self::Or(mask) => process | mask,
            Self::Modulo(groups) => process.checked_rem(groups).unwrap_or(0),
            Self::Divide(size) => process.checked_div(size).unwrap_or(0),
        }
    }
}

impl Command {
    /// Of each rank, where the nodes have equally many.
    pub fn seats(&self, ranks: u32, nodes: u32) -> impl Iterator<Item = Seat> {
        let (in_process, nodes) = (self.gpus_per_process().max(1), nodes.max(1));
        (0..ranks).map(move |rank| {
            let (process, in_node) = (rank / in_process, ranks.div_ceil(nodes));
            let (node, device) = match self.is_cyclic {
                true => (process % nodes, process / nodes * in_process + rank % in_process),
                false => (rank / in_node, rank % in_node),
            };
            Seat { process, node, device, group: self.split.map_or(0, |split| split.group(process)) }
        })
    }

    /// Those of the communicator whose times are printed: the first process's.
    pub fn timed_seats(&self, ranks: u32, nodes: u32) -> impl Iterator<Item = Seat> {
        let first = self.split.map_or(0, |split| split.group(0));
        self.seats(ranks, nodes).filter(move |seat| seat.group == first)
    }
}
