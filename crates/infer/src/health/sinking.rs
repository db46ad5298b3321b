//! Bandwidth that sinks with size and does not recover.

use collsim_base::Bytes;

use crate::assume::wire::busbw;
use crate::health::finding::rate;
use crate::health::{Finding, Severity, SizeSeries};

/// Shares of the peak.
const PROBLEM_BELOW: f64 = 0.5;
const WARNING_BELOW: f64 = 0.75;
/// A sweep that ends sooner may end on a change of protocol.
const MATTERS_FROM: Bytes = Bytes::mib(4);

pub fn find(series: &SizeSeries) -> Option<Finding> {
    let (last, peak) = (series.largest(), series.rows.iter().max_by_key(|row| busbw(row).bytes_per_second())?);
    let (low, high) = (busbw(last), busbw(peak));
    let severity = match low.gb_s() / high.gb_s() {
        share if share < PROBLEM_BELOW && last.size >= MATTERS_FROM => Severity::Problem,
        share if share < WARNING_BELOW => Severity::Warning,
        _ => return None,
    };
    let text = format!(
        "busbw sinks with size, from {} at {} to {} at {}; look for congestion, retransmission or throttling",
        rate(high),
        series.size(peak),
        rate(low),
        series.size(last)
    );
    let finding = series.finding(severity, "sinking", last, text);
    Some(finding.with("peak_gb_s", high.gb_s()).with("measured_gb_s", low.gb_s()))
}
