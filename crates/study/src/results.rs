//! A finished study, and the files that it gives.

use std::collections::BTreeMap;
use std::path::PathBuf;

use collsim_base::{Error, Fidelity, Result};
use collsim_collectives::Algorithm;
use collsim_machine::System;
use collsim_report::{Content, Table};
use collsim_sim::Options;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::Study;
use crate::axis::{AxisValue, column};
use crate::contest::Contest;
use crate::outcome::{ERROR, StudyRow};

pub struct Results<'a> {
    pub study: &'a Study,
    pub(crate) options: Options<'a>,
    /// In the order of their points.
    pub outcomes: Vec<StudyRow>,
}

pub struct StudySummary<'a> {
    /// A paragraph each.
    pub conclusion: Vec<String>,
    /// The rivals, best first; empty if there are none.
    pub standings: Table,
    pub notes: Vec<String>,
    /// Each with its path within the output folder.
    pub files: Vec<(PathBuf, Content<'a>)>,
}

#[derive(Serialize)]
pub(crate) struct FailedRows<'a> {
    pub rows: usize,
    pub reason: &'a str,
}

impl<'a> Results<'a> {
    pub(crate) fn new(study: &'a Study, options: Options<'a>, by_point: BTreeMap<usize, Vec<StudyRow>>) -> Self {
        let options = Options { seeds: study.keys.seeds, ..options };
        Self { study, options, outcomes: by_point.into_values().take(study.points()).flatten().collect() }
    }

    /// An error if every row has failed.
    pub fn check(&self) -> Result<()> {
        if self.outcomes.iter().all(|outcome| outcome.text(ERROR).is_some()) {
            return Err(Error::new("no point of the study has a result").with_hint("the notes give the reasons"));
        }
        Ok(())
    }

    /// On one system of each shape.
    pub(crate) fn remarks(&self) -> IndexSet<String> {
        const MOST_SHAPES: usize = 100;
        let mut shapes = IndexSet::new();
        let firsts = self.outcomes.iter().filter(|outcome| shapes.insert(outcome.text("levels"))).take(MOST_SHAPES);
        let systems: Vec<_> = firsts.flat_map(|outcome| self.study.point(outcome.point).system()).collect();
        let has_root = |it: &StudyRow| {
            let algorithm = it.text("requested")?.parse().unwrap_or(Algorithm::Nccl(None));
            Some(algorithm.has_root(it.text("collective")?.parse().ok()?))
        };
        let is_idle = self.study.keys.root != 0 && !self.outcomes.iter().any(|it| has_root(it) == Some(true));
        let idle = is_idle.then(|| "`root` has no effect: no call of this study has one".into());
        let has_seeds =
            self.study.keys.seeds.is_some() || self.study.axes.iter().any(|axis| axis.column == column::SEED);
        let is_shuffled = self.study.keys.placement.iter().any(|it| it == "shuffled");
        let has_seeds = has_seeds && !is_shuffled && self.study.keys.fidelity != Fidelity::Packets;
        let points = (0..self.study.points()).step_by(self.study.points_per_system());
        let unhashed =
            has_seeds && !points.flat_map(|it| self.study.point(it).system()).any(|it| it.fabric().depends_on_seed());
        let unhashed = unhashed.then(|| {
            "seeds have no effect: no level of this study routes by ecmp, and no fault or placement is random".into()
        });
        let is_sampled = |it: &StudyRow| it.number("failures_tried") < it.number("failure_classes");
        let sampled = self.outcomes.iter().any(is_sampled).then(|| {
            "some rows have too many classes of failure to try all, so a worse one may exist: see failures_tried".into()
        });
        let of_systems = systems.iter().flat_map(System::remarks);
        let sizes = IndexSet::<_>::from_iter(self.outcomes.iter().filter_map(StudyRow::size));
        let outside = self.study.axes.iter().flat_map(|axis| &axis.choices).flat_map(|(_, choice)| match choice {
            AxisValue::Algorithm(Algorithm::Custom(it)) => sizes.iter().filter_map(|&size| it.warning(size)).collect(),
            _ => Vec::new(),
        });
        of_systems.chain(outside).chain(idle).chain(unhashed).chain(sampled).chain(self.plan_changes()).collect()
    }

    /// The commonest first.
    pub(crate) fn failures(&self) -> Vec<FailedRows<'_>> {
        let mut counts: IndexMap<&str, usize> = IndexMap::new();
        for reason in self.outcomes.iter().filter_map(|outcome| outcome.text(ERROR)) {
            *counts.entry(reason).or_default() += 1;
        }
        counts.sorted_by(|_, a, _, b| b.cmp(a)).map(|(reason, rows)| FailedRows { rows, reason }).collect()
    }

    /// The columns of the axes that have several values, apart from the size.
    pub(crate) fn varied(&self) -> Vec<&str> {
        let axes = self.study.axes.iter().filter(|axis| axis.breadth() > 1 && axis.column != column::SIZE);
        axes.map(|axis| axis.column.as_str()).collect()
    }

    /// The machines that the study chooses from, each with its best algorithm; `None` if there is only one.
    pub(crate) fn designs(&self) -> Option<Contest<'_>> {
        let (rivals, mut cases): (Vec<_>, Vec<_>) = self.varied().into_iter().partition(|it| column::is_hardware(it));
        cases.retain(|axis| !column::is_software(axis));
        (!rivals.is_empty()).then(|| Contest::new(&self.outcomes, rivals, cases))
    }

    /// Unless the study says what to compare: its algorithms, protocols and layouts, or else its first axis that is
    /// a design choice.
    pub(crate) fn contest(&self) -> Contest<'_> {
        let varied = self.varied();
        let among = |wanted: fn(&str) -> bool| varied.iter().copied().filter(move |axis| wanted(axis));
        let mut rivals: Vec<_> = self.study.compare.iter().map(String::as_str).collect();
        if rivals.is_empty() {
            rivals.extend(among(column::is_software));
        }
        if rivals.is_empty() {
            rivals.push(among(column::is_design_choice).next().unwrap_or(column::SYSTEM));
        }
        let cases = varied.iter().copied().filter(|axis| !rivals.contains(axis)).collect();
        Contest::new(&self.outcomes, rivals, cases)
    }
}
