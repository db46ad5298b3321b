//! The lists of hosts that launchers take.

use collsim_base::{Error, Result};
use indexmap::IndexMap;

use crate::input::excerpt;
use crate::limits;

const MOST_HOSTS: usize = 100_000;

/// Each host once, in order, with its slots: one each time that it is named, or as many as in `a:4`.
pub fn parse<'a>(lists: impl Iterator<Item = &'a str>) -> Result<IndexMap<String, u32>> {
    let mut hosts = IndexMap::<String, u32>::new();
    for entry in lists.flat_map(entries) {
        let wrong = || Error::new(format!("`{}` is not written like `a`, `a:8` or `a[1-4]`", excerpt(entry)));
        let (pattern, slots) = entry.split_once(':').unwrap_or((entry, "1"));
        let slots = limits::count("a host's slots", slots.parse().map_err(|_| wrong())?)?;
        for name in expanded(pattern).filter(|names| names.iter().all(|name| is_name(name))).ok_or_else(wrong)? {
            let total = hosts.entry(name).or_default();
            *total = total.saturating_add(slots);
        }
        if hosts.len() > MOST_HOSTS {
            return Err(Error::too_large(format!("there are more than {MOST_HOSTS}")));
        }
    }
    Ok(hosts)
}

/// One word of a log, and neither a file nor something left to a shell.
fn is_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && !name.contains(|c: char| c.is_whitespace() || c.is_control() || "]/$`".contains(c))
}

/// Cuts at the commas outside brackets.
fn entries(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let separates = move |c: char| {
        is_inside = (is_inside || c == '[') && c != ']';
        (c == ',' || c.is_whitespace()) && !is_inside
    };
    list.split(separates).filter(|entry| !entry.is_empty())
}

/// The names that Slurm's `rack[1-2]n[01,05-07]` stands for.
fn expanded(pattern: &str) -> Option<Vec<String>> {
    let mut parts = Some(pattern).filter(|it| it.len() < 1 << 16)?.split('[');
    let mut names = vec![parts.next()?.to_owned()];
    for part in parts {
        let ((ranges, tail), mut longer) = (part.split_once(']')?, Vec::new());
        for (name, range) in names.iter().flat_map(|name| ranges.split(',').map(move |range| (name, range))) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            for number in first.parse::<u32>().ok()?..=last.parse().ok()? {
                longer.push(Some(format!("{name}{number:00$}{tail}", first.len())).filter(|name| is_name(name))?);
                if longer.len() > MOST_HOSTS {
                    return None;
                }
            }
        }
        names = longer;
    }
    Some(names).filter(|names| !names.is_empty())
}
