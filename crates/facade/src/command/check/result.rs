//! The result of `check`.

use std::collections::{BTreeMap, BTreeSet};

use collsim_base::{Result, counted, printable};
use collsim_infer::health::{COLUMNS, Evidence, Finding, HostHealth, Severity, Verdict};
use collsim_report::{Content, Format, Table};
use serde::Serialize;
use serde_json::json;

use super::Check;
use crate::command::report::{Report, aligned};

/// The terminal shows so many findings of one kind and severity, and so many hosts.
const MOST_ALIKE: usize = 5;
const MOST_HOSTS: usize = 16;
const MOST_IN_HEADLINE: usize = 4;
const UNHEALTHY: &str = "unhealthy";

/// A verdict, and its reasons.
#[derive(Clone, Debug, Serialize)]
pub struct Health {
    /// `None` if the data cannot be judged.
    healthy: Option<bool>,
    pub(super) verdict: Verdict,
    pub(super) summary: String,
    pub(super) findings: Vec<Finding>,
    pub(super) hosts: Vec<HostHealth>,
    /// Those that were set, by option.
    pub(super) tolerances_pct: BTreeMap<&'static str, f64>,
    strict: bool,
}

impl Health {
    pub(super) fn new(findings: Vec<Finding>, hosts: Vec<HostHealth>, knows_system: bool, check: &Check) -> Self {
        let (verdict, named) =
            (Verdict::of(&findings), Vec::from_iter(findings.iter().filter_map(|it| it.summary.as_deref())));
        let has_warnings = findings.iter().any(|finding| finding.severity == Severity::Warning);
        let has = |evidence| findings.iter().any(|finding| finding.evidence == evidence);
        let fails_strictly = check.strict && has_warnings && verdict == Verdict::Healthy;
        let summary = match verdict {
            _ if fails_strictly => "unhealthy, since --strict takes warnings for problems".into(),
            Verdict::Unhealthy if named.is_empty() => UNHEALTHY.into(),
            Verdict::Unhealthy if named.len() <= MOST_IN_HEADLINE => format!("unhealthy: {}", named.join("; ")),
            Verdict::Unhealthy => {
                let (first, more) = named.split_at(MOST_IN_HEADLINE);
                format!("unhealthy: {}; and {} more", first.join("; "), more.len())
            }
            Verdict::CannotJudge if has(Evidence::Works) => {
                let doubtful = findings.iter().filter(|it| it.evidence == Evidence::Doubtful);
                let files = BTreeSet::from_iter(doubtful.map(|it| printable(&it.file)));
                let others = match files.first() {
                    Some(file) if files.len() == 1 => format!("{file} does"),
                    _ => format!("{} do", counted(files.len(), "file")),
                };
                format!("cannot judge: some runs are healthy, but {others} not show whether the links work")
            }
            Verdict::CannotJudge => "cannot judge: no run shows that the links work as they should".into(),
            Verdict::Healthy if has_warnings => "healthy as far as the data shows, with warnings".into(),
            Verdict::Healthy if knows_system => "healthy".into(),
            Verdict::Healthy => "healthy as far as the data shows".into(),
        };
        let tolerances_pct = check.tolerances_pct().into_iter().filter_map(|(key, pct)| Some((key, pct?))).collect();
        let verdict = if fails_strictly { Verdict::Unhealthy } else { verdict };
        let healthy = (verdict != Verdict::CannotJudge).then_some(verdict == Verdict::Healthy);
        Self { healthy, verdict, summary, findings, hosts, tolerances_pct, strict: check.strict }
    }

    /// The first few of each kind, each with the number of its like that follow it unshown.
    pub(super) fn brief(&self, most: usize) -> Vec<(&Finding, usize)> {
        let (mut brief, mut counts) = (Vec::<(&Finding, usize)>::new(), BTreeMap::new());
        for finding in &self.findings {
            let (count, last) = counts.entry((finding.severity, finding.kind)).or_insert((0, 0));
            *count += 1;
            // Among many runs, those that are as they should be are not worth reading.
            match *count <= if finding.severity == Severity::Note && self.findings.len() > 4 * most { 1 } else { most }
            {
                true => (*last, _) = (brief.len(), brief.push((finding, 0))),
                false => brief[*last].1 += 1,
            }
        }
        brief
    }
}

impl Report for Health {
    /// A verdict that names no culprit is given the gist of its first problem.
    fn answer(&self) -> Option<String> {
        let problem = self.findings.first().filter(|_| self.summary == UNHEALTHY);
        let gist = problem.and_then(|it| it.message.split(';').next());
        Some(gist.map_or(self.summary.clone(), |gist| format!("{UNHEALTHY}: {gist}")))
    }

    fn text(&self) -> Result<Content<'_>> {
        let (mut text, mut said) = (String::new(), BTreeSet::new());
        for (Finding { severity, file, line, message, next, .. }, more) in self.brief(MOST_ALIKE) {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            text += &format!("\n{severity}: {}{line}\n", printable(file));
            // A message's further clauses are caveats, which many findings share.
            let clauses = message.split("; ").enumerate().filter(|&(index, clause)| index == 0 || said.insert(clause));
            text.extend(clauses.map(|(_, clause)| format!("  {}\n", printable(clause))));
            text.extend(next.iter().map(|next| format!("  next: {}\n", printable(next))));
            text.extend((more > 0).then(|| format!("  and {more} more like it, which --format csv lists\n")));
        }
        if self.hosts.iter().any(|host| host.speed_pct.is_some()) {
            let shown = self.hosts.len().min(MOST_HOSTS);
            let table = aligned(&self.hosts[..shown], &[])?;
            text += &format!("\n{shown} of {}, the worst first:\n{table}", counted(self.hosts.len(), "host"));
        }
        Ok(text.trim_start().to_owned().into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        let row = |finding: &Finding| {
            let mut row = json!(finding);
            row["hosts"] = finding.hosts.join(" ").into();
            row
        };
        Ok(Table::with_columns(&COLUMNS, self.findings.iter().map(row))?.render(Format::Csv).into())
    }

    fn is_yes(&self) -> bool {
        self.verdict == Verdict::Healthy
    }

    fn status(&self) -> u8 {
        match self.verdict {
            Verdict::Healthy => 0,
            Verdict::Unhealthy => 1,
            Verdict::CannotJudge => 3,
        }
    }
}
