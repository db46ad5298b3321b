//! Taking the rows of data files to a system, with a word for each that is left out.

use std::collections::BTreeMap;

use collsim_base::{Error, Result, counted};
use collsim_infer::calibrate::runs;
use collsim_machine::System;
use collsim_measure::{Data, Library, Measurement, Run};

use crate::task::Task;

/// The runs that say how fast a working machine is, each with its file's name.
pub struct Selection<'a> {
    pub runs: Vec<(&'a str, &'a Run)>,
    /// The rows of the others.
    skipped: usize,
}

pub struct Usable<'a, T> {
    pub rows: Vec<(&'a Measurement, T)>,
    /// Rows that move no data are not counted, since they measure nothing that could have been predicted.
    pub skipped: usize,
}

impl<'a> Selection<'a> {
    /// No system stands for both NCCL and MPI. Of data from both, NCCL's is taken unless `system` has no GPUs.
    pub fn of(files: &'a [(String, Data)], system: Option<&System>, task: &Task) -> Result<Self> {
        let all = runs(files)?;
        let [own, other] = match system.is_none_or(System::has_gpus) {
            true => [Library::Nccl, Library::Mpi],
            false => [Library::Mpi, Library::Nccl],
        };
        let has_own = all.iter().any(|(_, run)| run.library == Some(own) && !run.has_failed() && !run.rows.is_empty());
        let (mut selection, mut reasons) = (Self { runs: Vec::new(), skipped: 0 }, Vec::new());
        for (file, run) in all {
            let reason = match &run.failure {
                _ if !run.wrong_results.is_empty() => "gave wrong results".into(),
                Some(failure) => format!("failed: {}", failure.text),
                None if has_own && run.library == Some(other) => {
                    format!("is of {}, and one system cannot stand for that and {}", other.name(), own.name())
                }
                None => {
                    task.notes(run.is_simulated.then(|| format!("{file}:{}: this run is itself simulated", run.line)));
                    selection.runs.push((file, run));
                    continue;
                }
            };
            selection.skipped += run.rows.len();
            reasons.push(format!("{file}:{}: this run is left out, since it {reason}", run.line));
        }
        if selection.rows().next().is_none() {
            let error = Error::new("no run that succeeded has a row that moves data between ranks");
            return Err(reasons.into_iter().take(1).fold(error, Error::with_hint));
        }
        task.notes(reasons);
        Ok(selection)
    }

    /// Those that move data, each with its file's name.
    pub fn rows(&self) -> impl Iterator<Item = (&'a str, &'a Measurement)> {
        self.all_rows().filter(|(_, row)| row.moves_data())
    }

    fn all_rows(&self) -> impl Iterator<Item = (&'a str, &'a Measurement)> {
        self.runs.iter().flat_map(|&(file, run)| run.rows.iter().map(move |row| (file, row)))
    }

    /// Applies `judge` to the rows. Those it refuses are named in notes, unless it refuses all.
    pub fn usable<T>(
        &self,
        task: &Task,
        judge: impl FnOnce(&[&Measurement]) -> Vec<Result<T>>,
    ) -> Result<Usable<'a, T>> {
        let mut idle = BTreeMap::new();
        for (file, row) in self.all_rows().filter(|(_, row)| !row.moves_data()) {
            idle.entry(file).or_insert((row.line, 0)).1 += 1;
        }
        for (file, (line, count)) in idle {
            task.note(format!(
                "{file}:{line}: left out {} of 0 B or of one rank, in which no data moves",
                counted(count, "row")
            ));
        }
        let rows = Vec::from_iter(self.rows().map(|(_, row)| row));
        let (mut usable, mut refused) = (Vec::new(), BTreeMap::<_, (usize, usize, Error)>::new());
        for ((file, row), result) in self.rows().zip(judge(&rows)) {
            match result {
                Ok(value) => usable.push((row, value)),
                Err(error) => refused.entry((file, error.message().to_owned())).or_insert((row.line, 0, error)).1 += 1,
            }
        }
        if let Some(((file, _), (line, _, error))) = refused.first_key_value().filter(|_| usable.is_empty()) {
            return Err(error.clone().about(format!("{file}:{line}")));
        }
        for ((file, reason), (line, count, _)) in refused {
            task.note(format!("{file}:{line}: skipped {} from here on: {reason}", counted(count, "row")));
        }
        Ok(Usable { skipped: self.skipped + rows.len() - usable.len(), rows: usable })
    }
}
