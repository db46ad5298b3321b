//! The true times of a profile's collectives.

use std::collections::{BTreeMap, BTreeSet};

use collsim_base::{Bytes, Collective, Dtype, Error, Micros, Rank, Result, counted, median};

use crate::trace::link::Sessions;
use crate::trace::recording::{RankPart, USUAL_GPUS};
use crate::trace::{Recording, ReplayTarget};

/// The collectives of a set of profiles, as measurements.
#[derive(Clone, Debug, Default)]
pub struct ProfiledTimings {
    pub rows: Vec<ProfiledTiming>,
    pub gpu: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct ProfiledTiming {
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
    pub fn timings(&self, hosts: Option<u32>) -> Result<ProfiledTimings> {
        let ranks = self.recorded_ranks(&ReplayTarget { ranks: None, levels: Vec::new() })?;
        let (sessions, first) = (Sessions::of(self, ranks, &[])?, self.parts[0].measured.as_ref());
        if let Some(hosts) = hosts.filter(|hosts| !(1..=ranks).contains(hosts)) {
            return Err(Error::new(format!(
                "{ranks} cannot be on {hosts}",
                ranks = counted(ranks, "rank"),
                hosts = counted(hosts, "node")
            ))
            .blaming("nodes"));
        }
        let named =
            |rank: &Rank| self.part_of(*rank).and_then(|part| host(&self.parts[part])).filter(|_| hosts.is_none());
        let each = hosts.map_or_else(|| self.ranks_of_a_host(), |hosts| ranks.div_ceil(hosts));
        let (mut times, mut is_guessed) = (BTreeMap::<_, Vec<f64>>::new(), false);
        let mut uneven = BTreeMap::<Collective, usize>::new();
        for session in sessions.all.iter().filter(|session| session.ranks.len() > 1) {
            let names = session.ranks.iter().map(named).collect::<Option<BTreeSet<_>>>();
            is_guessed |= names.is_none() && hosts.is_none();
            let numbers = || BTreeSet::from_iter(session.ranks.iter().map(|rank| rank / each)).len();
            let nodes = names.map_or_else(numbers, |names| names.len()) as u32;
            for (at, &(collective, size)) in session.calls.iter().enumerate() {
                if !session.is_even(self, at) {
                    *uneven.entry(collective).or_default() += 1;
                } else if let Some(least) = session.least_recorded(self, at).filter(|it| it.sharers == 1) {
                    let like = (collective, session.ranks.len() as Rank, nodes, size, least.dtype.unwrap_or_default());
                    times.entry(like).or_default().push(least.time.us());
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
            is_guessed.then(|| {
                let each = each.min(ranks);
                format!(
                    "the profiles do not name every rank's host, so the ranks are taken to be {each} to a host; \
                     if they are not, give the number of nodes"
                )
            }),
        ];
        let row = |((collective, ranks, nodes, size, dtype), times)| ProfiledTiming {
            collective,
            ranks,
            nodes,
            dtype,
            size,
            time: Micros(median(times).unwrap_or_default()),
        };
        let gaps = self.coverage(|_| "gives no measurement").1;
        let uneven = uneven.into_iter().map(|(collective, calls)| {
            format!(
                "uneven calls of {collective} are left out ({calls} in all), since a row has one size for all ranks"
            )
        });
        let notes = self.notes.iter().cloned().chain(gaps).chain(uneven).chain(notes.into_iter().flatten()).collect();
        Ok(ProfiledTimings {
            rows: times.into_iter().map(row).collect(),
            gpu: first.and_then(|it| it.gpu.clone()),
            notes,
        })
    }

    /// As many as the GPUs that a rank sees, or fewer if the hosts that are named demand it. A rank that sees one GPU
    /// says nothing of its host, since launchers hide the others.
    fn ranks_of_a_host(&self) -> Rank {
        let seen = self.parts[0].measured.as_ref().map(|it| it.gpus).filter(|&gpus| gpus > 1).unwrap_or(USUAL_GPUS);
        let fits = |each: &Rank| {
            self.parts.array_windows().all(|[a, b]| {
                host(a).zip(host(b)).is_none_or(|(first, second)| (first == second) == (a.rank / each == b.rank / each))
            })
        };
        (1..=seen).rev().find(fits).unwrap_or(seen)
    }
}

fn host(part: &RankPart) -> Option<&str> {
    part.measured.as_ref()?.host.as_deref()
}
