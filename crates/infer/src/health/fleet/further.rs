//! The fewest further runs that single out one of some suspects.

use crate::health::finding::listed;

/// Longer lists of hosts are not spelt out.
const MOST_SPELT: usize = 8;

/// Each run takes the suspects that have one bit of their number set, and `sound` hosts to make up `size`.
pub fn runs(suspects: &[&str], sound: &[&str], size: usize) -> String {
    let count = suspects.len().next_power_of_two().ilog2();
    if suspects.len() > MOST_SPELT || sound.len() < size.saturating_sub(1) {
        let each = "each with half of the suspects that are left, and sound hosts for the rest";
        return if count == 1 {
            "run one of them with a sound host".into()
        } else {
            format!("{count} runs single it out: {each}")
        };
    }
    let run = |bit: u32| {
        let tried = suspects.iter().enumerate().filter(|(number, _)| number >> bit & 1 == 0).map(|(_, host)| host);
        Vec::from_iter(tried.chain(sound).take(size).copied()).join(",")
    };
    match suspects {
        [first, second] => format!("run {}: if that is bad too it is {first}, and if not {second}", run(0)),
        _ => format!("run {}: it is the one in just those that are bad", listed((0..count).map(run))),
    }
}
