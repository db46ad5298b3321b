//! The result of `replay`.

use collsim_base::{Micros, Result, counted, printable};
use collsim_jobs::replay::{CallTimes, JobRow, Meeting, TimeSplit};
use collsim_report::Content;
use serde::Serialize;
use serde_json::{Value, json};

use crate::command::queues;
use crate::command::report::{Report, Rows, aligned, csv};
use crate::command::words::predicted;

/// Times within this factor of each other are called alike.
const ALIKE: f64 = 1.25;
/// The least slowdown that shows in two decimals.
const SLOWED: f64 = 1.005;

/// A row for each job, or for each size of a manifest's commands.
#[derive(Clone, Debug, Serialize)]
pub struct Replayed(pub(super) ReplayRows);

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum ReplayRows {
    Commands(Rows),
    Jobs(Vec<JobRow>),
}

/// With its busiest shared link in place of the list.
fn flat(row: &JobRow) -> Value {
    let mut flat = json!(JobRow { queues: None, ..row.clone() });
    flat["meetings"] = json!(row.meetings.first().map(|meeting| &meeting.link));
    flat
}

fn slowdown(row: &JobRow) -> f64 {
    row.time_us.0 / row.alone_us.0
}

impl Report for Replayed {
    fn answer(&self) -> Option<String> {
        let ReplayRows::Jobs(jobs) = &self.0 else { return None };
        let time = |row: &JobRow| predicted(row.time_us, row.time_low_us.zip(row.time_high_us), row.fidelity);
        if let [row] = &jobs[..] {
            let subject = if row.steps.is_some() { format!("A step of {}", row.job) } else { row.job.clone() };
            let recorded = row.measured_us.map(|it| format!("; it took {} when it was recorded", it.in_words()));
            let ranks = counted(row.ranks, "rank");
            return Some(format!("{subject} takes {} on {ranks}{}.", time(row), recorded.unwrap_or_default()));
        }
        let slowed = jobs.iter().filter(|row| slowdown(row) >= SLOWED);
        Some(match slowed.max_by(|a, b| slowdown(a).total_cmp(&slowdown(b))) {
            Some(row) => format!(
                "Of the {} jobs, {} is slowed most by the others: it takes {}, or {:.2} times as long as alone.",
                jobs.len(),
                row.job,
                time(row),
                slowdown(row)
            ),
            None => format!("The {} jobs do not slow each other.", jobs.len()),
        })
    }

    fn text(&self) -> Result<Content<'_>> {
        let jobs = match &self.0 {
            ReplayRows::Commands(rows) => return rows.text(),
            ReplayRows::Jobs(jobs) => jobs,
        };
        let brief = |row: &JobRow| {
            let mut brief = json!({
                "job": row.job,
                "ranks": row.ranks,
                "steps": row.steps,
                "time_us": row.time_us,
                "time_low_us": row.time_low_us,
                "time_high_us": row.time_high_us,
                "time_p5_us": row.percentiles.map(|it| it.time_p5_us),
                "time_p95_us": row.percentiles.map(|it| it.time_p95_us),
                "alone_us": (jobs.len() > 1).then_some(row.alone_us),
                "slowdown": (jobs.len() > 1).then(|| slowdown(row)),
                "measured_us": row.measured_us,
                "error_pct": row.error_pct,
                "calls_error_pct": row.calls.calls_error_pct,
                "unsimulated_pct": Some(row.coverage.unsimulated_pct).filter(|&pct| pct > 0.0),
                "energy_j": row.network.energy_j,
                "fidelity": row.fidelity,
                "packets": row.packets.map(|it| it.packets),
                "resent_pct": row.packets.map(|it| it.resent_pct),
                "deepest_queue_bytes": row.packets.map(|it| it.deepest_queue_bytes),
            });
            brief.as_object_mut().into_iter().for_each(|cells| cells.retain(|_, cell| !cell.is_null()));
            brief
        };
        let mut text = aligned(jobs.iter().map(brief), &[])?;
        for row in jobs {
            let name = printable(&row.job);
            if row.shared_links > 0 {
                let links = counted(row.shared_links, "link");
                let table = aligned(row.meetings.iter().map(meeting), &[])?;
                text += &format!("\n{name} shares {links}, busiest first:\n{table}");
            } else if jobs.len() > 1 {
                text += &format!("\n{name} shares no link.\n");
            }
            text += &comparison(row.calls).unwrap_or_default();
            text += &row.split.map_or(Ok(String::new()), |split| explanation(&name, split))?;
        }
        if let Some(queues) = jobs.first().and_then(|row| row.queues.as_ref()) {
            text += &format!("\n{}", queues::in_words(queues)?);
        }
        Ok(text.into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        match &self.0 {
            ReplayRows::Commands(rows) => rows.csv(),
            ReplayRows::Jobs(jobs) => csv(jobs.iter().map(flat)),
        }
    }
}

fn meeting(Meeting { link, with, busy_us, own_pct, .. }: &Meeting) -> Value {
    json!({ "link": link, "with": with.join(", "), "busy_us": busy_us, "own_pct": own_pct })
}

fn comparison(calls: CallTimes) -> Option<String> {
    let (simulated, measured) = (calls.calls_us?, calls.calls_measured_us?);
    let verdict = match simulated.0 / measured.0 {
        ratio if ratio > ALIKE => format!("{ratio:.1} times slower than"),
        ratio if ratio < 1.0 / ALIKE => format!("{:.1} times faster than", 1.0 / ratio),
        _ => "about as fast as".into(),
    };
    let [simulated, measured] = [simulated, measured].map(Micros::in_words);
    Some(format!(
        "\nWithout waiting for late ranks, a rank's calls take {simulated} here and took {measured} when \
         recorded.\nFor these calls, this system is {verdict} the recorded one.\n"
    ))
}

fn explanation(name: &str, split: TimeSplit) -> Result<String> {
    let parts = [
        ("compute", split.compute_us),
        ("exposed communication", split.exposed_communication_us),
        ("waiting for a late rank", split.waiting_for_rank_us),
        ("waiting for the host", split.waiting_for_host_us),
    ];
    let whole = parts.iter().map(|(_, time)| time.0).sum::<f64>().max(f64::MIN_POSITIVE);
    let rows = parts.map(|(part, time)| json!({ "part": part, "time_us": time, "share_pct": 100.0 * time.0 / whole }));
    let table = aligned(rows, &[])?;
    let late = split.late_rank.zip(split.late_rank_pct);
    let late = late.map(|(rank, share)| format!(" Rank {rank} is waited for most: {share:.0}% of that waiting."));
    let TimeSplit { limited_by, limit_pct, limit_waiting_pct: waiting, critical_communication_pct: critical, .. } =
        split;
    let limit = if limited_by == "host" { "the host" } else { limited_by };
    let through_others = (waiting >= 0.5).then(|| {
        format!(": {:.0}% directly, and {waiting:.0}% in waiting for ranks that it makes late", limit_pct - waiting)
    });
    Ok(format!(
        "\n{name}, the mean rank:\n{table}\nIt is limited by {limit}, which takes {limit_pct:.0}% of the time{}.{}\n\
         Communication is {critical:.0}% of the critical path, and a faster network can save no more than that.\n",
        through_others.unwrap_or_default(),
        late.unwrap_or_default()
    ))
}
