//! The measurements of one workload, by configuration.

use std::collections::{BTreeMap, BTreeSet};

use collsim_base::{Error, Micros, OptionName, Rank, Result};
use collsim_machine::System;
use collsim_measure::{Data, RankMemory, RankTrace};
use collsim_workload::training::{Layout, Workload};

pub(super) const MAX_TIMED_STEPS: usize = 1000;

/// One measured step.
pub(super) struct Timed<'a> {
    pub layout: Layout,
    pub step: Micros,
    /// Empty unless it was profiled.
    pub ranks: Vec<&'a RankTrace>,
}

#[derive(Default)]
pub(super) struct Observed<'a> {
    pub times: Vec<Timed<'a>>,
    pub memory: Vec<(Layout, &'a RankMemory)>,
}

impl<'a> Observed<'a> {
    pub fn gather(workload: &Workload, data: &'a [(String, Data)]) -> Result<Self> {
        let mut observed = Self::default();
        for (file, data) in data {
            let layout = |label: &str, rank: Rank, line: usize| {
                layout_of(workload, label, rank).map_err(|error| error.about(format!("{file}:{line}")))
            };
            match data {
                Data::StepTrace(rows) => {
                    let mut steps = BTreeMap::<_, Vec<_>>::new();
                    for row in rows {
                        if row.computing.0 <= 0.0 {
                            return Err(Error::new(format!("{file}:{}: this rank computes nothing", row.line)));
                        }
                        steps.entry(layout(&row.layout, row.rank, row.line)?).or_default().push(row);
                    }
                    let mut steps = Vec::from_iter(steps);
                    steps.sort_by_key(|(_, ranks)| ranks[0].line);
                    observed.times.extend(steps.into_iter().map(|(layout, ranks)| {
                        let step = Micros(ranks.iter().map(|rank| rank.span().0).fold(0.0, f64::max));
                        Timed { layout, step, ranks }
                    }));
                }
                Data::StepTimes(rows) => {
                    for row in rows {
                        check_batch(workload, row.batch)
                            .map_err(|error| error.about(format!("{file}:{}", row.line)))?;
                        let layout = layout(&row.layout, 0, row.line)?;
                        observed.times.push(Timed { layout, step: row.time, ranks: Vec::new() });
                    }
                }
                Data::PeakMemory(rows) => {
                    for row in rows {
                        observed.memory.push((layout(&row.layout, row.rank, row.line)?, row));
                    }
                }
                _ => {
                    return Err(Error::new(format!(
                        "{file} is no step trace and no table of step times or peak memory"
                    ))
                    .with_hint(format!("only those go with {}", OptionName::Workload)));
                }
            }
        }
        match observed.times.len() {
            count if count > MAX_TIMED_STEPS => {
                Err(Error::too_large(format!("the data has {count} timed steps, and the limit is {MAX_TIMED_STEPS}"))
                    .with_hint("keep one mean for each configuration"))
            }
            _ => Ok(observed),
        }
    }

    /// `system` in the size of each run.
    pub fn shapes(&self, system: &System) -> Result<Vec<System>> {
        let layouts = self.times.iter().map(|timed| timed.layout).chain(self.memory.iter().map(|&(layout, _)| layout));
        let sizes: BTreeSet<_> = layouts.map(|layout| (layout.ranks(), layout.nodes(system))).collect();
        sizes.into_iter().map(|(ranks, nodes)| system.for_job(ranks, nodes)).collect()
    }
}

fn check_batch(workload: &Workload, measured: [Option<u32>; 3]) -> Result<()> {
    let own = [
        ("sequence", workload.sequence),
        ("global batch", workload.global_batch),
        ("micro-batch", workload.micro_batch),
    ];
    match own.into_iter().zip(measured).find(|((_, own), measured)| measured.is_some_and(|it| it != *own)) {
        Some(((name, own), Some(measured))) => {
            Err(Error::new(format!("this run has a {name} of {measured}, and the workload one of {own}"))
                .with_hint("give only the runs of one workload at a time"))
        }
        _ => Ok(()),
    }
}

fn layout_of(workload: &Workload, label: &str, rank: Rank) -> Result<Layout> {
    let layout: Layout = label.parse()?;
    let other_workload = |error: Error| error.with_hint(format!("was this measured with {}?", workload.name));
    layout.check(workload, layout.ranks()).map_err(other_workload)?;
    if rank < layout.ranks() { Ok(layout) } else { Err(Error::new(format!("{layout} has no rank {rank}"))) }
}
