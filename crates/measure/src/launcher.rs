//! Removes what job launchers add to a program's output.

/// The words of `line` without the rank tags of mpirun (`[1,0]<stdout>:`) and MPICH (`[0]`), which may be anywhere
/// in it, and without the labels in front of it (`0:`, `node3:`, `[pod/a]`, a date and time).
pub fn words(line: &str) -> Vec<&str> {
    let untagged = line.split_whitespace().flat_map(|word| word.split_inclusive(">:")).map(without_tag);
    let mut words: Vec<_> = untagged.filter(|word| !word.is_empty()).collect();
    let labels = words.iter().take_while(|word| is_label(word)).count();
    words.drain(..labels);
    words
}

fn without_tag(word: &str) -> &str {
    let is_rank = |tag: &str| tag.strip_suffix(']').is_some_and(|rank| rank.parse::<u32>().is_ok());
    match word.rsplit_once('[') {
        Some((before, tag)) if tag.ends_with(">:") || is_rank(tag) => before,
        _ => word,
    }
}

fn is_label(word: &str) -> bool {
    let is_date_or_time = word.starts_with(|c: char| c.is_ascii_digit())
        && (word.matches('-').count() >= 2 || word.matches(':').count() >= 2)
        && word.chars().all(|c| c.is_ascii_digit() || "-:.,+TZ".contains(c));
    (word.ends_with([':', ']']) && !word.starts_with("nThread")) || word.starts_with('[') || is_date_or_time
}
