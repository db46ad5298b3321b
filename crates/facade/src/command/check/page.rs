//! The files of an acceptance report.

use std::collections::BTreeMap;
use std::path::PathBuf;

use collsim_base::Result;
use collsim_infer::health::{Finding, HostPair, Verdict};
use collsim_report::{Block, Content, Format, KeyNumber, Members, OutputKind, Page, Section, Table, has_columns};
use serde_json::json;

use super::Health;
use crate::command::Report;

pub const NAMES: [&str; 3] = ["report.html", "hosts.csv", "findings.csv"];
pub const MEMBERS: &Members = &[
    (r"report\.html", OutputKind::PAGE),
    (r"hosts\.csv", OutputKind::table(|path| has_columns(path, &["verdict", "runs_slow", "runs_failed", "speed_pct"]))),
    (r"findings\.csv", OutputKind::table(|path| has_columns(path, &["severity", "kind", "message", "next", "hosts"]))),
];
const HOST_COLUMNS: [&str; 7] = ["host", "verdict", "runs", "runs_slow", "runs_failed", "speed_pct", "group"];
const MOST_ALIKE: usize = 20;
const MOST_IN_MATRIX: usize = 128;

pub fn files<'a>(health: &'a Health, pairs: &[HostPair]) -> Result<Vec<(PathBuf, Content<'a>)>> {
    let hosts = Table::with_columns(&HOST_COLUMNS, &health.hosts)?.render(Format::Csv);
    let contents = [page(health, pairs)?.html()?.into(), hosts.into(), health.csv()?];
    Ok(NAMES.map(PathBuf::from).into_iter().zip(contents).collect())
}

fn page(health: &Health, pairs: &[HostPair]) -> Result<Page> {
    let count = |verdict, label: &str| KeyNumber {
        value: health.hosts.iter().filter(|host| host.verdict == verdict).count().to_string(),
        label: label.into(),
    };
    let row = |(Finding { severity, file, line, message, next, .. }, more): (&Finding, usize)| {
        let more = if more > 0 { format!(" (and {more} more like it, in findings.csv)") } else { String::new() };
        json!({ "severity": severity, "file": file, "line": line, "finding": format!("{message}{more}"), "next": next })
    };
    let advice =
        |it: &Finding| Some(format!("{}. Next: {}.", it.summary.as_ref().map(|_| &it.message)?, it.next.as_ref()?));
    let mut sections = Vec::new();
    if !health.hosts.is_empty() {
        sections.push(Section::new("Hosts", [Block::Table(Table::of(&health.hosts)?)]));
    }
    sections.extend((!pairs.is_empty()).then(|| matrix(health, pairs)));
    sections.push(Section::new("Findings", [Block::Table(Table::of(health.brief(MOST_ALIKE).into_iter().map(row))?)]));
    let set =
        health.tolerances_pct.iter().map(|(key, pct)| format!("The {} was set to {pct}%.", key.replace('_', " ")));
    Ok(Page {
        title: health.summary.clone(),
        conclusion: health.findings.iter().filter_map(advice).take(MOST_ALIKE).chain(set).collect(),
        key_numbers: vec![
            count(Verdict::Unhealthy, "unhealthy hosts"),
            count(Verdict::CannotJudge, "hosts that cannot be judged"),
            count(Verdict::Healthy, "healthy hosts"),
        ],
        sections,
    })
}

fn matrix(health: &Health, pairs: &[HostPair]) -> Section {
    let mut names = Vec::from_iter(health.hosts.iter().take(MOST_IN_MATRIX).map(|it| it.host.clone()));
    names.sort();
    let known = BTreeMap::from_iter(pairs.iter().map(|pair| (pair.hosts.each_ref(), pair)));
    let cell = |a: &String, b: &String| {
        let HostPair { speed_pct, is_slow, .. } = known.get(&[a.min(b), a.max(b)])?;
        Some((speed_pct.map_or("×".into(), |pct| format!("{pct:.0}")), *is_slow))
    };
    let cells = names.iter().map(|a| names.iter().map(|b| cell(a, b)).collect()).collect();
    let mut key = String::from("Each pair's bandwidth, in percent of the fleet's.");
    key += " Slow pairs are dark and bold, and × is a failed run.";
    key.extend((health.hosts.len() > names.len()).then(|| format!(" These are the {} worst hosts.", names.len())));
    Section::new("Pairs", [Block::Paragraph(key), Block::Matrix { names, cells }])
}
