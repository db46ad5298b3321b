//! The bounds beyond which a value is taken for a mistake.

use collsim_base::{Bytes, Error, MAX_RANKS, MAX_SIZE, Micros, Result};

const ROWS: usize = 1_000_000;
/// Splitting a line takes many times its length in memory.
pub const LINE: Bytes = Bytes::mib(16);
/// About eleven days.
const TIME: Micros = Micros(1e12);
const SHORTEST_TIME: Micros = Micros(1e-6);

pub fn rows(count: usize) -> Result<()> {
    if count > ROWS {
        return Err(Error::too_large(format!("there are more than {ROWS} rows")).with_hint("split the file"));
    }
    Ok(())
}

/// A number of ranks, nodes or the like.
pub fn count(name: &str, count: u64) -> Result<u32> {
    let within = u32::try_from(count).ok().filter(|count| (1..=MAX_RANKS).contains(count));
    within.ok_or_else(|| Error::new(format!("{name} must be from 1 to {MAX_RANKS}, not {count}")))
}

pub fn rank(rank: u64) -> Result<u32> {
    let within = u32::try_from(rank).ok().filter(|&rank| rank < MAX_RANKS);
    within.ok_or_else(|| Error::new(format!("a rank must be below {MAX_RANKS}, not {rank}")))
}

pub fn size(size: Bytes) -> Result<Bytes> {
    if size > MAX_SIZE {
        return Err(
            Error::too_large(format!("size {size} is above the limit of {MAX_SIZE}")).with_hint("check its unit")
        );
    }
    Ok(size)
}

/// The time that something took.
pub fn time(time: Micros) -> Result<Micros> {
    if !(SHORTEST_TIME..=TIME).contains(&time) {
        return Err(Error::new(format!("a time must be from 1 ps to {:e} us, not {:?} us", TIME.0, time.0)));
    }
    Ok(time)
}

/// A part of a time, which may be none of it.
pub fn time_or_zero(part: Micros) -> Result<Micros> {
    if (Micros(0.0)..SHORTEST_TIME).contains(&part) { Ok(part) } else { time(part) }
}
