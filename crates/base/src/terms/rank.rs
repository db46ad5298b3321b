/// A participant in a collective, counted from 0.
pub type Rank = u32;

/// The most ranks that a system or a measurement may have.
pub const MAX_RANKS: Rank = 1 << 24;
