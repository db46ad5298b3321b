//! Numbers as people read them.

use std::fmt::Display;

use crate::{Bytes, Error, Micros, Result};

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

impl Bytes {
    /// Exact where five digits will do, and otherwise rounded: 33553920 B is `32.00 MiB`.
    pub fn in_words(self) -> String {
        let exact = self.to_string();
        if exact.bytes().take_while(u8::is_ascii_digit).count() <= 5 {
            return exact;
        }
        scaled(self.0 as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
    }
}

impl Micros {
    /// Rounded, in the unit that suits it.
    pub fn in_words(self) -> String {
        scaled(self.0, 1000.0, &["µs", "ms", "s"])
    }
}

/// In the largest of the `units` that `value` reaches, where each is `step` times the one before.
fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value >= step && !larger.is_empty() => scaled(value / step, step, larger),
        _ => format!("{} {}", rounded(value), units[0]),
    }
}

/// As in `1 rank`, `8 ranks` and `2 switches`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    let ending = match count.as_str() {
        "1" => "",
        _ if noun.ends_with("ch") || noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// As in `a, b and c`.
pub fn in_series(items: impl IntoIterator<Item = impl Display>) -> String {
    match &Vec::from_iter(items.into_iter().map(|item| item.to_string()))[..] {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        few => few.concat(),
    }
}

/// Tokens as people write the length of a sequence: `8192`, or `8k` for the same.
pub fn sequence_length(text: &str) -> Result<u32> {
    let text = text.trim();
    let units = [(['k', 'K'], 1 << 10), (['m', 'M'], 1 << 20)];
    let (digits, unit) =
        units.into_iter().find_map(|(ends, unit)| Some((text.strip_suffix(ends)?, unit))).unwrap_or((text, 1));
    let tokens = digits.trim().parse::<u32>().ok().and_then(|count| count.checked_mul(unit));
    tokens
        .ok_or_else(|| Error::new(format!("`{text}` is not a number of tokens")).with_hint("write it like 8192 or 8k"))
}

/// A large count, such as `14.8T`, `300B` or `1.5e13`.
pub fn large_count(text: &str) -> Result<f64> {
    let (text, units) = (text.trim().to_lowercase(), [('k', 1e3), ('m', 1e6), ('b', 1e9), ('g', 1e9), ('t', 1e12)]);
    let (digits, unit) =
        units.into_iter().find_map(|(end, unit)| Some((text.strip_suffix(end)?, unit))).unwrap_or((&text, 1.0));
    let count = digits.trim().parse::<f64>().ok().map(|count| count * unit).filter(|count| (1.0..1e24).contains(count));
    count.ok_or_else(|| {
        Error::new(format!("`{text}` is not a count of at least 1")).with_hint("write it like 14.8T or 300B")
    })
}
