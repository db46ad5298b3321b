//! What a run says of itself.

use collsim_measure::Run;

use crate::{Finding, Severity};

pub fn find(file: &str, run: &Run) -> Vec<Finding> {
    let name = run.collective.map_or("the", |collective| collective.name());
    let failed = run.failure.as_ref().map(|failure| {
        let message = format!("{name} run failed after {} rows: {}", run.rows.len(), failure.text);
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
    [failed, wrong, simulated].into_iter().flatten().collect()
}
