//! The topology, drawn with the load on its links.

use collsim_base::Result;
use collsim_sim::{Options, Record, explain, simulate};

use super::figures::CaptionedPlot;
use crate::Results;
use crate::contest::{Case, Contest};
use crate::queues::queue_charts;

/// Figures and findings for the fastest and the slowest at the featured case's largest size.
pub fn link_loads(results: &Results, contest: &Contest, featured: &Case) -> Result<(Vec<CaptionedPlot>, Vec<String>)> {
    let (heat, mut figures, mut findings) = (featured.largest(), Vec::new(), Vec::new());
    let Some(size) = heat.size else { return Ok((figures, findings)) };
    let slowest = heat.ranking[1..].last().map(|finish| ("slowest", finish));
    for (place, finish) in [("fastest", heat.winner())].into_iter().chain(slowest) {
        let point = results.study.point(finish.outcome.point);
        let Some((system, request)) = point.rerun(finish.outcome, &results.options)? else { continue };
        // Recording may take a run past a limit that it kept without.
        let options = Options { record: Record::CriticalPath, ..results.options };
        let Ok(simulation) = simulate(&system, &request, &options) else { continue };
        let with = if featured.name.is_empty() { String::new() } else { format!(" with {}", featured.name) };
        let subject = format!("{}, the {place} at {size}{with}", contest.rivals[finish.rival]);
        let explanation = explain(&system, &request, &simulation, &options)?;
        for (level, network) in collsim_report::link_loads(
            system.fabric(),
            &simulation.loads,
            simulation.time,
            simulation.fidelity,
            &explanation.cut,
        ) {
            let caption = format!("{subject}. Each line shows the busiest of its directions and ports.");
            figures.push(CaptionedPlot::new(format!("links-{place}-{}", level + 1), network, caption));
        }
        let mut sentences = explanation.sentences();
        if let Some(queues) = &explanation.queues {
            let charts = queue_charts("Queues and message times".into(), queues);
            figures.push(CaptionedPlot::new(format!("queues-{place}"), charts, format!("{subject}.")));
            sentences.extend(queues.sentences());
        }
        findings.push(format!("{subject}. {}", sentences.join(" ")));
    }
    Ok((figures, findings))
}
