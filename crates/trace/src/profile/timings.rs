//! The true times of a profile's collectives.

use std::collections::{BTreeMap, BTreeSet};

use collsim_terms::{Collective, Dtype, Error, Rank, Result};
use collsim_units::{Bytes, Micros, median};

use crate::link::Sessions;
use crate::{Machine, Recording};

/// Of a host.
const USUAL_GPUS: u32 = 8;

/// The collectives of a set of profiles, as measurements.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    pub rows: Vec<Timing>,
    pub gpu: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub collective: Collective,
    pub ranks: Rank,
    pub nodes: u32,
    pub dtype: Dtype,
    pub size: Bytes,
    pub time: Micros,
}

impl Recording {
    /// A kernel's time includes waiting for peers, so a call's is the least over the ranks. A row is the median of like
    /// calls. `hosts` is how many the job ran on, if the user says.
    pub fn timings(&self, hosts: Option<u32>) -> Result<Timings> {
        let ranks = self.ranks_on(&Machine { ranks: None, levels: Vec::new() })?;
        let (sessions, first) = (Sessions::of(self, ranks, &[])?, self.parts[0].measured.as_ref());
        if let Some(hosts) = hosts.filter(|hosts| !(1..=ranks).contains(hosts)) {
            return Err(Error::new(format!("{ranks} ranks cannot be on {hosts} nodes")).blaming("nodes"));
        }
        let shown = hosts.map(|hosts| ranks.div_ceil(hosts)).or(first.and_then(|it| it.gpus));
        let (each, mut times) = (shown.unwrap_or(USUAL_GPUS), BTreeMap::<_, Vec<f64>>::new());
        for session in sessions.all.iter().filter(|session| session.ranks.len() > 1) {
            let nodes = BTreeSet::from_iter(session.ranks.iter().map(|rank| rank / each)).len() as u32;
            for (at, &(collective, size)) in session.calls.iter().enumerate() {
                let kernels = session
                    .members
                    .iter()
                    .filter_map(|(part, own)| self.parts[*part].measured.as_ref()?.kernels.get(&own[at]));
                let least =
                    kernels.map(|&(span, dtype)| (span.end - span.start, dtype)).min_by(|a, b| a.0.total_cmp(&b.0));
                if let Some((time, dtype)) = least.filter(|(time, _)| *time > 0.0) {
                    times
                        .entry((collective, session.ranks.len() as Rank, nodes, size, dtype.unwrap_or_default()))
                        .or_default()
                        .push(time);
                }
            }
        }
        let notes = [
            (self.parts.len() < ranks as usize).then(|| {
                format!(
                    "only {} of {ranks} ranks have a profile, so the times may include waiting for the others",
                    self.parts.len()
                )
            }),
            (shown.is_none() && ranks > USUAL_GPUS)
                .then(|| format!("the profiles show no hosts; assuming {USUAL_GPUS} ranks on each (--nodes)")),
        ];
        let row = |((collective, ranks, nodes, size, dtype), times)| Timing {
            collective,
            ranks,
            nodes,
            dtype,
            size,
            time: Micros(median(times).unwrap_or_default()),
        };
        let notes = self.notes.iter().cloned().chain(notes.into_iter().flatten()).collect();
        Ok(Timings { rows: times.into_iter().map(row).collect(), gpu: first.and_then(|it| it.gpu.clone()), notes })
    }
}
