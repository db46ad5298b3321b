//! Taking the rows of data files to a system, with a word for each that is left out.

use std::collections::BTreeMap;

use collsim_calibrate::runs;
use collsim_measure::{Data, Measurement};
use collsim_terms::{Error, Result};

use crate::task::Task;

pub struct Usable<'a, T> {
    pub rows: Vec<(&'a Measurement, T)>,
    pub skipped: usize,
}

/// Applies `judge` to all rows. Those it refuses are named in notes, unless it refuses all.
pub fn usable_rows<'a, T>(
    files: &'a [(String, Data)],
    task: &Task,
    judge: impl FnOnce(&[&Measurement]) -> Vec<Result<T>>,
) -> Result<Usable<'a, T>> {
    let runs = runs(files)?;
    for (file, run) in &runs {
        let caveats = [
            (run.failure.is_some(), "failed"),
            (!run.wrong_results.is_empty(), "gave wrong results"),
            (run.is_simulated, "is itself simulated"),
        ];
        caveats
            .iter()
            .filter(|(applies, _)| *applies)
            .for_each(|(_, caveat)| task.note(format!("{file}:{}: this run {caveat}", run.line)));
    }
    let (places, rows): (Vec<&str>, Vec<_>) =
        runs.iter().flat_map(|(file, run)| run.rows.iter().map(move |row| (*file, row))).unzip();
    let (mut usable, mut refused) = (Vec::new(), BTreeMap::<_, (usize, usize, Error)>::new());
    for ((file, row), result) in places.into_iter().zip(&rows).zip(judge(&rows)) {
        match result {
            Ok(value) => usable.push((*row, value)),
            Err(error) => refused.entry((file, error.message().to_owned())).or_insert((row.line, 0, error)).1 += 1,
        }
    }
    if usable.is_empty() {
        let first = refused.pop_first().map(|((file, _), (line, _, error))| error.about(format!("{file}:{line}")));
        return Err(first.unwrap_or_else(|| Error::new("the data has no rows")));
    }
    for ((file, reason), (line, count, _)) in refused {
        task.note(format!("{file}:{line}: skipped {count} rows from here on: {reason}"));
    }
    Ok(Usable { skipped: rows.len() - usable.len(), rows: usable })
}
