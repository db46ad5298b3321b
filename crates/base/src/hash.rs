/// SplitMix64 (Steele, Lea and Flood, 2014): the `seed`-th number after `value`, the same on every platform.
#[inline]
pub fn scrambled(seed: u64, value: u64) -> u64 {
    let value = value.wrapping_add(seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
