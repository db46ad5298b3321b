//! Numbers as people read them.

/// About four significant digits. Whole digits are all kept, and only extreme values get an exponent.
pub fn rounded(value: f64) -> String {
    if value == 0.0 {
        return "0".into();
    }
    if !(1e-5..1e15).contains(&value.abs()) {
        return format!("{value:.3e}");
    }
    // The factor counts 9.9996 as the 10.00 that it rounds to.
    let decimals = (3.0 - (value.abs() * 1.00005).log10().floor()).max(0.0) as usize;
    format!("{value:.decimals$}")
}
