/// SplitMix64 (Steele, Lea and Flood, 2014): the `seed`-th number after `value`, the same on every platform.
#[inline]
pub fn splitmix64(seed: u64, value: u64) -> u64 {
    let value = value.wrapping_add(seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// The same as a random number, uniform between 0 and 1 and never either.
pub fn uniform(seed: u64, value: u64) -> f64 {
    ((splitmix64(seed, value) >> 12) as f64 + 0.5) / (1u64 << 52) as f64
}

/// The same with the standard normal distribution (Box and Muller, 1958).
pub fn normal(seed: u64, value: u64) -> f64 {
    (-2.0 * uniform(seed, value).ln()).sqrt() * (std::f64::consts::TAU * uniform(!seed, value)).cos()
}
