//! Schedules that share out a machine's links so that none is fuller than it must be.
//!
//! They work by multiplicative weights: a link's price grows exponentially with its load, and each tree or path is taken up
//! and laid again at the lowest price, several times over. The times in here only steer that search.

pub mod concurrent_flow;
pub mod forest;
mod prices;
mod trees;

use collsim_base::{Error, Rank, Result};

pub(super) fn check_ranks(algorithm: &str, ranks: Rank, most: Rank, rivals: &str) -> Result<()> {
    if ranks > most {
        let message = format!("`{algorithm}` takes at most {most} ranks for this collective, not {ranks}");
        return Err(Error::too_large(message).with_hint(format!("reduce the system, or choose {rivals}")));
    }
    Ok(())
}

pub(super) fn cut_off() -> Error {
    Error::new("some ranks are cut off from the others")
}
