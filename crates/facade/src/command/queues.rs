//! What packets met, in words and as a table.

use collsim_base::{Result, printable};
use collsim_sim::{CongestionSignals, Queues};

use super::report::aligned;

pub(super) fn in_words(queues: &Queues) -> Result<String> {
    let CongestionSignals { marks, trims, drops, pauses } = queues.signals;
    let columns = [("marks", marks), ("trims", trims), ("drops", drops), ("pauses", pauses), ("paused_us", pauses)];
    let idle = Vec::from_iter(columns.into_iter().filter(|&(_, count)| count == 0).map(|(name, _)| name));
    let sentences = String::from_iter(queues.sentences().iter().map(|sentence| printable(sentence) + "\n"));
    Ok(if queues.ports.is_empty() { sentences } else { format!("{sentences}\n{}", aligned(&queues.ports, &idle)?) })
}
