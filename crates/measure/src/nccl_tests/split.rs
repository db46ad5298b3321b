//! How the ranks of a command are dealt to communicators.

use collsim_base::{Error, Result};

use crate::nccl_tests::words::integer;

/// How `NCCL_TESTS_SPLIT` gets a process's group from its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommunicatorSplit {
    And(u32),
    Or(u32),
    Modulo(u32),
    Divide(u32),
}

impl CommunicatorSplit {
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

    pub(super) fn group(self, process: u32) -> u32 {
        match self {
            Self::And(mask) => process & mask,
            Self::Or(mask) => process | mask,
            Self::Modulo(groups) => process.checked_rem(groups).unwrap_or(0),
            Self::Divide(size) => process.checked_div(size).unwrap_or(0),
        }
    }
}
