//! Running a study's points: in memory, or into a folder from which they are gathered again.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use collsim_base::{Error, OptionName, Result};
use collsim_sim::Options;
use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::journal::{JournalEntry, JournalPolicy, Reader, Writer};
use crate::outcome::{ERROR, Fields, Packer};
use crate::{Results, Shard, Study, design};

pub struct Sweep<'a> {
    study: &'a Study,
    options: Options<'a>,
    journals: PathBuf,
    expected: JournalPolicy,
    /// The journals whose points do not count.
    pub outdated: usize,
}

/// What is left of a shard.
pub struct ShardWork<'a> {
    sweep: &'a Sweep<'a>,
    journal: Writer,
    pub finished: usize,
    pub pending: Vec<usize>,
}

impl<'a> Sweep<'a> {
    /// Refuses a folder that holds points of anything else, unless it `replaces_any`.
    pub fn open(study: &'a Study, options: Options<'a>, folder: &Path, replaces_any: bool) -> Result<Self> {
        let (journals, expected) = (folder.join("shards"), JournalPolicy::new(study, replaces_any));
        let mut sweep = Self { study, options, journals, expected, outdated: 0 };
        let others = sweep.each_journal(|_| Ok(()))?;
        sweep.outdated = others.iter().filter(|it| it.metadata().is_ok_and(|it| it.len() > 0)).count();
        Ok(sweep)
    }

    pub fn resume(&'a self, shard: Shard) -> Result<ShardWork<'a>> {
        let mut done = HashSet::new();
        let mut note = |entry: JournalEntry| done.extend(self.is_settled(&entry).then_some(entry.point));
        let journal = Writer::resume(&self.journals, shard, &self.expected, &mut note)?;
        // A run of the whole study finishes what shards have begun.
        self.each_journal(|mut other| {
            if shard == Shard::WHOLE && other.shard != shard {
                other.read(&mut note)?;
            }
            Ok(())
        })?;
        let (finished, pending): (Vec<_>, _) = shard.points(self.study.points()).partition(|it| done.contains(it));
        Ok(ShardWork { sweep: self, journal, finished: finished.len(), pending })
    }

    /// Refuses unless the shards hold every point between them. The journals that add nothing are then removed.
    pub fn merge(&self) -> Result<Results<'a>> {
        let (mut rows, mut last_shard, mut packer) = (BTreeMap::new(), None, Packer::default());
        let idle = self.each_journal(|mut journal| {
            last_shard = last_shard.max(Some(journal.shard));
            journal.read(|entry| {
                if self.is_settled(&entry) || !rows.contains_key(&entry.point) {
                    rows.insert(entry.point, entry.rows.into_iter().map(|row| packer.pack(entry.point, row)).collect());
                }
            })
        })?;
        let missing: Vec<_> = (0..self.study.points()).filter(|point| !rows.contains_key(point)).collect();
        if !missing.is_empty() {
            return Err(self.incomplete(&missing, last_shard));
        }
        idle.iter().for_each(|path| _ = std::fs::remove_file(path));
        Ok(Results::new(self.study, self.options, rows))
    }

    fn effort(&self) -> String {
        let Options { shortcuts, limits, .. } = self.options;
        format!("shortcuts {shortcuts}, {} connections, {} flows", limits.connections, limits.flows)
    }

    /// Whether running its point again would give the same.
    fn is_settled(&self, entry: &JournalEntry) -> bool {
        entry.failed_under.as_ref().is_none_or(|effort| *effort == self.effort())
    }

    fn incomplete(&self, missing: &[usize], split: Option<Shard>) -> Error {
        use OptionName::{Merge, Out};
        const MOST_NAMED: usize = 10;
        let Some(split) = split else {
            let message = format!("every shard is missing from {}", self.journals.display());
            return Error::new(message)
                .with_hint(format!("run them with {} I/N and the same {Out}", OptionName::Shard));
        };
        let shards: BTreeSet<_> = missing.iter().map(|&point| split.sibling_with(point)).collect();
        let mut names: Vec<_> = shards.iter().take(MOST_NAMED).map(Shard::to_string).collect();
        names.extend((shards.len() > MOST_NAMED).then(|| format!("{} more", shards.len() - MOST_NAMED)));
        let (count, total) = (missing.len(), self.study.points());
        Error::new(format!("{count} of {total} points are missing, from shard {}", names.join(", ")))
            .with_hint(format!("run each with {}, or leave out {Merge} to finish them here", OptionName::Shard))
    }

    /// Visits those whose points count, and returns the others.
    fn each_journal(&self, mut visit: impl FnMut(Reader) -> Result<()>) -> Result<Vec<PathBuf>> {
        let mut others = Vec::new();
        if !self.journals.exists() {
            return Ok(others);
        }
        let paths = std::fs::read_dir(&self.journals).and_then(|files| files.map(|file| Ok(file?.path())).collect());
        let paths: BTreeSet<PathBuf> = paths.map_err(Error::cannot("read", &self.journals))?;
        for path in paths.into_iter().filter(|path| Shard::is_file(path)) {
            match Reader::open(&path, &self.expected)? {
                Some(journal) => visit(journal)?,
                None => others.push(path),
            }
        }
        Ok(others)
    }
}

impl ShardWork<'_> {
    /// Runs the pending points on all cores, and calls `finished` after each.
    pub fn run(self, finished: &(dyn Fn() + Sync)) -> Result<()> {
        run_points(self.sweep.study, &self.sweep.options, &self.pending, &|point, rows| {
            let failed_under = rows.iter().any(|row| !row[ERROR].is_null()).then(|| self.sweep.effort());
            self.journal.append(&JournalEntry { point, rows, failed_under }).map(|()| finished())
        })
    }
}

/// Runs all points on all cores, keeping no record, and calls `finished` after each.
pub fn in_memory<'a>(study: &'a Study, options: Options<'a>, finished: &(dyn Fn() + Sync)) -> Result<Results<'a>> {
    let kept = Mutex::new((Packer::default(), BTreeMap::new()));
    run_points(study, &options, &Vec::from_iter(0..study.points()), &|point, rows| {
        finished();
        let (packer, by_point) = &mut *kept.lock().unwrap_or_else(PoisonError::into_inner);
        by_point.insert(point, rows.into_iter().map(|row| packer.pack(point, row)).collect());
        Ok(())
    })?;
    Ok(Results::new(study, options, kept.into_inner().unwrap_or_else(PoisonError::into_inner).1))
}

/// Takes a point's number and rows.
type Keep<'a> = dyn Fn(usize, Vec<Fields>) -> Result<()> + Sync + 'a;

/// Threads take points one by one, which keeps them all busy to the end. The first to need a system builds it.
fn run_points(study: &Study, options: &Options, points: &[usize], keep: &Keep) -> Result<()> {
    let stride = study.points_per_system();
    let points = points.chunk_by(|a, b| a / stride == b / stride).flat_map(|neighbours| {
        let system = Arc::new(OnceLock::new());
        neighbours.iter().map(move |&index| (index, Arc::clone(&system)))
    });
    points.par_bridge().try_for_each(|(index, system)| {
        let point = study.point(index);
        let rows = match &study.brief {
            Some(brief) => design::rows(brief, &point, options),
            None => point.rows(system.get_or_init(|| point.system()), options),
        };
        // A point that was cut short has not failed.
        options.proceed().and_then(|()| keep(index, rows))
    })
}
