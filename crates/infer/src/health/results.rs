//! What a run says of itself.

use collsim_base::counted;
use collsim_measure::Run;

use crate::health::finding::listed;
use crate::health::{Evidence, Finding, Severity};

const WITH_MPI: &str = "build the benchmark with MPI=1, and start it with a launcher of the same MPI";

pub fn find(file: &str, run: &Run) -> Vec<Finding> {
    let name = run.collective.map_or("the", |collective| collective.name());
    let failed = run.failure.as_ref().map(|failure| {
        let message = match run.rows.len() {
            0 => format!("{name} run failed: {}", failure.text),
            rows => format!("{name} run failed after {rows}: {}", failure.text, rows = counted(rows, "row")),
        };
        Finding::new(Severity::Problem, "failed_run", file, message).at(failure.line)
    });
    let wrong = run.wrong_results.first().map(|first| {
        let elements = first.count.map(|count| format!(" with {count} wrong elements")).unwrap_or_default();
        let rows = run.wrong_results.len();
        let message = format!("{name} run gave wrong results in {rows} of its rows, first at {}{elements}", first.size);
        Finding::new(Severity::Problem, "wrong_results", file, message).at(first.line)
    });
    let simulated = run.is_simulated.then(|| {
        let message = "these times are simulated, and say nothing of a machine's health".into();
        Finding::new(Severity::Warning, "simulated", file, message).at(run.line)
    });
    let apart = run.jobs_apart.as_ref().map(|(jobs, hosts)| {
        let message =
            format!("{jobs} separate jobs ran apart on {}, so the network between them was not tested", listed(hosts));
        Finding::new(Severity::Warning, "separate_jobs", file, message)
            .at(run.line)
            .then(WITH_MPI)
            .showing(Evidence::Doubtful)
    });
    let unfinished = (run.stops_early && !run.has_failed()).then(|| {
        let place = run.rows.last().map_or("before its first result".into(), |row| format!("at {}", row.size));
        let message = format!("{name} run stops {place}, with sizes still to come: it hung, was killed or is cut off");
        let next = "read the job's standard error, and give it to check beside this log";
        Finding::new(Severity::Warning, "unfinished", file, message).at(run.line).then(next).showing(Evidence::Doubtful)
    });
    let is_idle = !run.has_failed() && !run.stops_early && !run.rows.iter().any(|row| row.moves_data());
    let idle = (is_idle && apart.is_none()).then(|| {
        let message = "no row moves data between ranks, so nothing was tested".into();
        Finding::new(Severity::Warning, "nothing_tested", file, message).at(run.line).then(WITH_MPI)
    });
    [failed, wrong, unfinished, simulated, apart, idle].into_iter().flatten().collect()
}
