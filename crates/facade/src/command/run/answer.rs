//! What `run` found, in a sentence.

use collsim_base::{Bytes, Fidelity, counted, in_series};
use collsim_sim::{CallRow, JudgedRow};

use super::row::RunRow;
use crate::command::words::predicted;

/// With more changes of the winner than this, the table tells them better.
const MOST_REIGNS: usize = 5;

pub fn of(rows: &[RunRow]) -> Option<String> {
    let first = &rows.first()?.judged.row;
    let (collective, job) = (first.collective, format!("on {} of {}", counted(first.ranks, "rank"), first.system));
    let by_size = Vec::from_iter(rows.chunk_by(|a, b| a.judged.row.size_bytes == b.judged.row.size_bytes));
    Some(match (&by_size[..], rows[0].best) {
        ([rivals], None) => {
            let only = &rivals[0].judged;
            format!("{collective} of {} {job} takes {} with {}.", size(first), time(only), first.algorithm)
        }
        ([rivals], Some(_)) => format!("For {collective} of {} {job}, {}.", size(first), race(rivals)?),
        (_, None) => {
            let all = rows.iter().map(|it| &it.judged.row);
            let ends = [all.clone().min_by_key(|it| it.size_bytes)?, all.max_by_key(|it| it.size_bytes)?];
            let [least, most] = ends.map(|it| format!("{} at {}", predicted(it.time_us, None, it.fidelity), size(it)));
            format!("{collective} {job} takes from {least} to {most}.")
        }
        (_, Some(_)) => format!("For {collective} {job}, {}.", reigns(by_size)),
    })
}

fn size(row: &CallRow) -> String {
    row.gating.as_ref().map_or_else(|| Bytes(row.size_bytes).in_words(), |it| counted(it.tokens, "token"))
}

fn time(JudgedRow { row, time_low_us, time_high_us, .. }: &JudgedRow) -> String {
    predicted(row.time_us, time_low_us.zip(*time_high_us), row.fidelity)
}

fn winners(rivals: &[RunRow]) -> impl Iterator<Item = &JudgedRow> {
    rivals.iter().filter(|it| it.best == Some(true)).map(|it| &it.judged)
}

/// The winner at one size, and the next of another algorithm.
fn race(rivals: &[RunRow]) -> Option<String> {
    let winner = winners(rivals).next()?;
    let others = rivals.iter().map(|it| &it.judged.row).filter(|it| it.algorithm != winner.row.algorithm);
    let next = others.min_by(|a, b| a.time_us.0.total_cmp(&b.time_us.0)).map(|next| {
        match next.time_us == winner.row.time_us {
            true => format!("; {} ties with it", next.algorithm),
            false => format!("; next is {}, at {}", next.algorithm, predicted(next.time_us, None, next.fidelity)),
        }
    });
    Some(format!("{} is fastest, at {}{}", winner.row.algorithm, time(winner), next.unwrap_or_default()))
}

/// Which algorithm wins at which sizes. A tie does not end a reign.
fn reigns(mut by_size: Vec<&[RunRow]>) -> String {
    by_size.sort_by_key(|rivals| rivals[0].judged.row.size_bytes);
    let mut reigns = Vec::<[&CallRow; 2]>::new();
    for rivals in &by_size {
        let ruler = reigns.last().map(|[first, _]| &first.algorithm);
        match (winners(rivals).find(|it| Some(&it.row.algorithm) == ruler), reigns.last_mut()) {
            (Some(same), Some([_, last])) => *last = &same.row,
            _ => reigns.extend(winners(rivals).next().map(|new| [&new.row; 2])),
        }
    }
    let told = reigns.iter().enumerate().map(|(index, [first, last])| {
        let verb = if index == 0 { " is fastest" } else { "" };
        match first.size_bytes == last.size_bytes {
            true => format!("{}{verb} at {}", first.algorithm, size(first)),
            false => format!("{}{verb} from {} to {}", first.algorithm, size(first), size(last)),
        }
    });
    let has_estimates = by_size.iter().flat_map(|it| winners(it)).any(|it| it.row.fidelity == Fidelity::Estimated);
    let doubt = if has_estimates { ", partly by estimates" } else { "" };
    match &reigns[..] {
        [[first, _], .., [_, last]] if reigns.len() > MOST_REIGNS => format!(
            "{} is fastest at {} and {} at {}{doubt}; the winner changes {} times",
            first.algorithm,
            size(first),
            last.algorithm,
            size(last),
            reigns.len() - 1
        ),
        _ => in_series(told) + doubt,
    }
}
