//! Joins call sites that are one place in code loaded at different addresses.

use std::collections::HashMap;

use collsim_base::Micros;

use super::{CallSite, RankSpread};

/// Loading moves code by whole pages.
const PAGE: u64 = 4096;
/// Distinct sites seldom share their offsets, and a bound keeps the search linear.
const MOST_LOOKALIKES: usize = 16;

pub fn merged(sites: impl Iterator<Item = CallSite>, ranks: Option<u32>) -> Vec<CallSite> {
    let mut merged: Vec<CallSite> = Vec::new();
    let mut lookalikes: HashMap<_, Vec<usize>> = HashMap::new();
    for site in sites {
        let lookalikes = lookalikes.entry((site.call.clone(), offsets(&site))).or_default();
        let is_twin = |at: &&usize| merged[**at].stack != site.stack && have_other_ranks(&merged[**at], &site, ranks);
        match lookalikes.iter().take(MOST_LOOKALIKES).find(is_twin) {
            Some(&at) => absorb(&mut merged[at], site),
            None => {
                lookalikes.push(merged.len());
                merged.push(site);
            }
        }
    }
    merged
}

/// The stack with each address cut down to its offset in a page.
fn offsets(site: &CallSite) -> Vec<String> {
    let offset = |frame: &str| u64::from_str_radix(frame.strip_prefix("0x")?, 16).ok().map(|address| address % PAGE);
    site.stack.iter().map(|frame| offset(frame).map_or_else(|| frame.clone(), |offset| offset.to_string())).collect()
}

fn have_other_ranks(site: &CallSite, other: &CallSite, ranks: Option<u32>) -> bool {
    match (site.spread, other.spread, ranks) {
        _ if !site.ranks.is_empty() && !other.ranks.is_empty() => {
            other.ranks.keys().all(|it| !site.ranks.contains_key(it))
        }
        // A concise report names only the ranks at the extremes.
        (Some(a), Some(b), Some(ranks)) => {
            a.ranks.saturating_add(b.ranks) <= ranks
                && [a.max_rank, a.min_rank].iter().all(|it| ![b.max_rank, b.min_rank].contains(it))
        }
        _ => false,
    }
}

fn absorb(site: &mut CallSite, other: CallSite) {
    site.ids.extend(other.ids);
    site.in_aggregate_time |= other.in_aggregate_time;
    site.time = site.time.zip(other.time).map(|(a, b)| Micros(a.0 + b.0));
    site.calls = site.calls.zip(other.calls).map(|(a, b)| a.saturating_add(b));
    site.sent = site.sent.zip(other.sent).map(|(a, b)| a + b);
    site.ranks.extend(other.ranks);
    site.spread = site.spread.zip(other.spread).map(|(a, b)| {
        let (longest, shortest) = (if a.max >= b.max { a } else { b }, if a.min <= b.min { a } else { b });
        let ranks = a.ranks.saturating_add(b.ranks);
        let mean = Micros((a.mean.0 * f64::from(a.ranks) + b.mean.0 * f64::from(b.ranks)) / f64::from(ranks));
        RankSpread { ranks, mean, min: shortest.min, min_rank: shortest.min_rank, ..longest }
    });
}
