//! The result of `run`.

use collsim_base::{Bytes, Fidelity, GatingColumns, Result, counted, printable};
use collsim_report::{Content, Figure, NetworkPlot, Plot};
use collsim_sim::{CallRow, Explanation};
use serde::Serialize;
use serde_json::{Value, json};

use super::row::RunRow;
use crate::command::queues;
use crate::command::report::{Report, aligned, csv};

/// A row for each size and algorithm.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Predictions {
    pub(super) rows: Vec<RunRow>,
    /// The system's, in words.
    #[serde(skip)]
    pub(super) levels: String,
}

impl Predictions {
    fn title(&self) -> String {
        let row = self.rows.first().map(|it| &it.judged.row);
        let estimated = self.rows.iter().filter(|it| it.judged.row.fidelity == Fidelity::Estimated).count();
        let label = match estimated {
            0 => "",
            all if all == self.rows.len() => " (estimated)",
            _ => " (partly estimated)",
        };
        row.map(|it| format!("{} on {} of {}{label}", it.collective, counted(it.ranks, "rank"), it.system))
            .unwrap_or_default()
    }

    /// The curves; and if they are explained, the link loads and queues of the fastest at the last size, which one row has alone.
    pub(super) fn drawings(&self) -> Vec<Box<dyn Plot>> {
        let mut drawings = Vec::<Box<dyn Plot>>::new();
        if let Some(run) = self.rows.iter().rfind(|it| it.best != Some(false)) {
            let CallRow { algorithm, size_bytes, fidelity, .. } = &run.judged.row;
            let titled = |title: &str| format!("{algorithm} at {}, {fidelity}. {title}", Bytes(*size_bytes).in_words());
            drawings.extend(
                run.loads.iter().map(|(_, it)| Box::new(NetworkPlot { title: titled(&it.title), ..it.clone() }) as _),
            );
            let queues = run.explanation.as_ref().and_then(|it| it.queues.as_ref());
            drawings.extend(
                queues.map(|it| Box::new(collsim_study::queue_charts(titled("Queues and message times"), it)) as _),
            );
        }
        if self.rows.len() > 1 || drawings.is_empty() {
            drawings.insert(
                0,
                Box::new(collsim_study::curves(self.title(), &Vec::from_iter(self.rows.iter().map(|it| &it.judged)))),
            );
        }
        drawings
    }
}

impl Report for Predictions {
    fn answer(&self) -> Option<String> {
        super::answer::of(&self.rows)
    }

    fn text(&self) -> Result<Content<'_>> {
        let mut details = vec!["system", "topology", "collective", "ranks", "dtype", "nodes", "levels", "explanation"];
        if self.rows.iter().any(|it| it.judged.row.gating.is_some()) {
            details.extend(GatingColumns::NAMES[1..].iter().chain(&["algbw_gb_s", "busbw_gb_s"]));
        }
        let mut hide_if = |columns: &[&'static str], dull: fn(&RunRow) -> bool| {
            details.extend(columns.iter().filter(|_| self.rows.iter().all(dull)));
        };
        hide_if(&["protocol", "channels"], |it| it.judged.row.protocol.is_none());
        hide_if(&["requested"], |it| it.best.is_none() || it.judged.row.requested == it.judged.row.algorithm);
        hide_if(&["time_low_us", "time_high_us"], |it| it.judged.time_low_us.is_none());
        hide_if(&["energy_j"], |it| it.judged.network.energy_j.is_none());
        hide_if(&["fidelity"], |it| it.judged.row.fidelity == Fidelity::Exact);
        hide_if(&["extrapolated"], |it| it.judged.extrapolated != Some(true));
        let explanations = self.rows.iter().map(explanation_in_words).collect::<Result<String>>()?;
        Ok(format!("{}\n{}\n{explanations}", aligned(&self.rows, &details)?, printable(&self.levels)).into())
    }

    /// With an explanation's main findings as plain columns, to stay one table.
    fn csv(&self) -> Result<Content<'_>> {
        csv(self.rows.iter().map(|it| {
            let mut row = json!(RunRow { explanation: None, ..it.clone() });
            it.explanation.iter().flat_map(columns).for_each(|(name, value)| row[name] = value);
            row
        }))
    }

    fn figures(&self, width: f64) -> Result<Vec<Figure>> {
        self.drawings().iter().map(|it| it.figure(width)).collect()
    }
}

fn columns(explanation: &Explanation) -> Vec<(String, Value)> {
    let parts = explanation.parts.iter().map(|part| (format!("{}_us", part.name), json!(part.time_us)));
    let change = explanation.best_change();
    let findings = [
        ("critical_link", json!(explanation.critical_link.as_ref().map(|link| &link.name))),
        ("best_change", json!(change.map(|it| format!("{} {}", it.change, it.key)))),
        ("best_change_time_us", json!(change.map(|it| it.time_us))),
    ];
    parts.chain(findings.map(|(name, value)| (name.into(), value))).collect()
}

fn explanation_in_words(run: &RunRow) -> Result<String> {
    let Some(explanation) = &run.explanation else { return Ok(String::new()) };
    let mut text =
        format!("\n{} at {}\n", printable(&run.judged.row.algorithm), Bytes(run.judged.row.size_bytes).in_words());
    text.extend(explanation.sentences().iter().map(|sentence| format!("  {}\n", printable(sentence))));
    let splits = [("part", &explanation.parts), ("phase", &explanation.phases), ("spent_in", &explanation.levels)];
    let splits = splits.map(|(by, portions)| {
        aligned(portions.iter().map(|it| json!({ by: it.name, "time_us": it.time_us, "share_pct": it.share_pct })), &[])
    });
    let others = [aligned(&explanation.busiest_links, &[]), aligned(&explanation.what_if, &[])];
    for table in splits.into_iter().chain(others).chain(explanation.queues.iter().map(queues::in_words)) {
        text += "\n";
        text.extend(table?.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n"));
    }
    Ok(text)
}
