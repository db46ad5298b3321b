//! The answer in words and numbers.

use collsim_base::rounded;
use collsim_report::KeyNumber;

use crate::axis::column;
use crate::contest::{Case, Contest, Finish, Heat};

/// Up to so many cases are told one by one.
const MOST_CASES: usize = 4;
const MOST_NAMES: usize = 5;

pub fn paragraphs(contest: &Contest, featured: &Case, effects: &[Contest]) -> Vec<String> {
    let mut paragraphs = Vec::from_iter(overall(contest));
    if contest.cases.len() <= MOST_CASES {
        paragraphs.extend(contest.cases.iter().map(|case| story(contest, case, case.name == featured.name)));
    } else {
        paragraphs.push(story(contest, featured, true));
        paragraphs.extend(crossovers(contest));
    }
    let is_of_systems = contest.rival_axes.iter().any(|axis| !column::is_software(axis));
    paragraphs.extend(is_of_systems.then(|| undecided(contest)).flatten());
    let of_choices = effects.iter().filter(|effect| column::is_design_choice(effect.rival_axes[0]));
    paragraphs.extend(of_choices.take(MOST_NAMES).filter_map(effect));
    paragraphs
}

pub fn key_numbers(contest: &Contest, rows: usize) -> Vec<KeyNumber> {
    let number = |label: &str, value: String| KeyNumber { label: label.into(), value };
    let mut numbers = Vec::new();
    if let [first, _, ..] = &contest.standings()[..] {
        let share = 100.0 * first.wins as f64 / contest.heats().count() as f64;
        numbers.push(number("Most wins", contest.rivals[first.rival].clone()));
        numbers.push(number("Its share of wins", format!("{share:.0}%")));
        numbers.extend(median_margin(contest, first.rival).map(|it| number("Its median lead", percent(it))));
    }
    numbers.push(number("Rows", rows.to_string()));
    numbers
}

fn overall(contest: &Contest) -> Option<String> {
    let standings = contest.standings();
    let [first, rest @ ..] = &standings[..] else { return None };
    let (name, heats) = (&contest.rivals[first.rival], contest.heats().count());
    if contest.rivals.len() > 1 && standings.iter().all(|it| it.wins == heats) {
        return Some("All take the same time in every comparison.".into());
    }
    let margin = percent(median_margin(contest, first.rival)?);
    let mut text = format!(
        "The fastest in {} of {heats} comparisons is {name}; where it wins, the runner-up typically takes {margin} longer.",
        first.wins
    );
    let winners = rest.iter().filter(|it| it.wins > 0).map(|it| format!("{} in {}", contest.rivals[it.rival], it.wins));
    if winners.clone().next().is_some() {
        text += &format!(" Also fastest: {}.", listed(winners));
    }
    let ties = contest.heats().filter(|heat| heat.margin_pct() == Some(0.0)).count();
    if ties > 0 {
        text += &format!(" Ties ({ties}) count for each.");
    }
    Some(text)
}

/// Where a better schedule on the runner-up's system could overturn a comparison of systems.
fn undecided(contest: &Contest) -> Option<String> {
    let is_open = |heat: &&Heat| {
        let distances = heat.ranking.iter().take(2).filter_map(Finish::over_bound_pct);
        heat.margin_pct().is_some_and(|margin| distances.fold(0.0, f64::max) > margin)
    };
    let (open, all) = (contest.heats().filter(is_open).count(), contest.heats().count());
    (open > 0).then(|| {
        format!(
            "In {open} of {all} comparisons, the winner or the runner-up is further from its lower bound than the two are \
             apart, so better schedules could change the order."
        )
    })
}

fn median_margin(contest: &Contest, rival: usize) -> Option<f64> {
    let won = |heat: &&Heat| heat.finish_of(rival).is_some_and(|finish| finish.time == heat.winner().time);
    collsim_base::median(contest.heats().filter(won).filter_map(Heat::margin_pct))
}

/// Who wins at which sizes, and, `in_full`, how the largest size ends.
pub fn story(contest: &Contest, case: &Case, in_full: bool) -> String {
    let (heat, mut text) = (case.largest(), String::new());
    if !case.name.is_empty() {
        text += &format!("With {}: ", case.name);
    }
    let (winner, has_reigns) = (heat.winner(), contest.rivals.len() > 1 && case.heats.len() > 1);
    if has_reigns {
        text += &format!("{}.", reigns(contest, case));
        if !in_full {
            return text;
        }
        text += " ";
    }
    text += &format!("{} takes {} µs", contest.rivals[winner.rival], rounded(winner.time.0));
    text.extend(heat.size.map(|size| format!(" at {size}")));
    let others = heat.ranking[1..].iter().map(|it| format!("{} {:.2}", contest.rivals[it.rival], it.times(winner)));
    if heat.ranking.len() > 1 {
        text += &format!("; as multiples of that, {}", listed(others));
    }
    text + "."
}

fn reigns(contest: &Contest, case: &Case) -> String {
    let reign = |heats: &[Heat]| {
        let sizes = match (heats[0].size, heats[heats.len() - 1].size) {
            (Some(first), Some(last)) if first < last => format!(" from {first} to {last}"),
            (size, _) => size.map(|size| format!(" at {size}")).unwrap_or_default(),
        };
        let lead = match heats.iter().filter_map(Heat::margin_pct).reduce(f64::max) {
            Some(0.0) => " (tied)".into(),
            Some(lead) => format!(" (by {}{})", if heats.len() > 1 { "up to " } else { "" }, percent(lead)),
            None => " (alone)".into(),
        };
        format!("{} wins{sizes}{lead}", contest.rivals[heats[0].winner().rival])
    };
    case.reigns().map(reign).collect::<Vec<_>>().join("; ")
}

fn crossovers(contest: &Contest) -> Option<String> {
    let mut sizes: Vec<_> = contest.cases.iter().filter_map(|case| case.reigns().nth(1)?[0].size).collect();
    sizes.sort_unstable();
    let (least, most) = (sizes.first()?, sizes.last()?);
    let place = if least == most { format!("at {least}") } else { format!("between {least} and {most}") };
    Some(format!("The winner changes with size in {} of {} cases, first {place}.", sizes.len(), contest.cases.len()))
}

fn effect(contest: &Contest) -> Option<String> {
    let mut standings = contest.standings();
    // Means over different comparisons do not compare.
    let most = standings.iter().map(|it| it.heats).max()?;
    standings.retain(|it| it.heats == most);
    standings.sort_by(|a, b| a.slowdown.total_cmp(&b.slowdown));
    let [best, .., worst] = &standings[..] else { return None };
    let (times, [best, worst]) = (worst.slowdown / best.slowdown, [best, worst].map(|it| &contest.rivals[it.rival]));
    Some(match times {
        ..1.005 => format!("The best time hardly depends on {}.", contest.rival_axes.join(", ")),
        _ => format!("On average, the best time with {worst} is {times:.2} times that with {best}."),
    })
}

fn percent(value: f64) -> String {
    if value < 10.0 { format!("{value:.1}%") } else { format!("{value:.0}%") }
}

pub fn listed(items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<_> = items.collect();
    if items.len() > MOST_NAMES {
        items[MOST_NAMES - 1] = format!("and {} more", items.len() - (MOST_NAMES - 1));
        items.truncate(MOST_NAMES);
    }
    items.join("; ")
}
