//! A profile's collectives beside their simulated times.

use std::collections::BTreeSet;

use collsim_base::{Bytes, Collective, Error, Micros, OptionName, Result};
use collsim_machine::System;
use collsim_measure::{CallSite, Profile, mpi_size_is_per_rank};
use collsim_sim::{Options, Request, simulate};

use crate::health::finding::duration;
use crate::health::mpi_waiting::name;
use crate::health::{Finding, Severity};

/// Of the sites that take the most time.
const MOST_SITES: usize = 20;

pub fn find(file: &str, profile: &Profile, system: &System, options: &Options) -> Vec<Finding> {
    let not_judged = |subject: &str, error: &Error| {
        Finding::new(Severity::Warning, "not_judged", file, format!("{subject} is not simulated: {}", error.message()))
    };
    let system = match reshaped(profile, system) {
        Ok(system) => system,
        Err(error) => return vec![not_judged("the profile", &error)],
    };
    let mut sites: Vec<_> =
        profile.sites.iter().filter_map(|site| Some((site, collective(site)?, site.time?))).collect();
    sites.sort_by(|a, b| b.2.0.total_cmp(&a.2.0));
    let compare = |(site, collective, time): (&CallSite, Collective, Micros)| {
        let unknown = || Error::new("the report does not give its calls and their sizes");
        let calls = site.calls.filter(|&calls| calls > 0).ok_or_else(unknown)?;
        let (size, what) = match site.call.as_str() {
            "Barrier" => (Bytes(4), "as an all_reduce of"),
            _ => (size(collective, Bytes(site.sent.ok_or_else(unknown)?.0 / calls), &system), "at its mean size of"),
        };
        let simulated = simulate(&system, &Request::new(&system, collective, size, None), options)?;
        let (mean, predicted) = (Micros(time.0 / calls as f64), Micros::from(simulated.time));
        let fastest = site.ranks.values().map(|rank| rank.min.0).reduce(f64::min);
        let fastest = fastest.map(|us| format!(" and {} at best", duration(Micros(us)))).unwrap_or_default();
        let message = format!(
            "{} takes {} a call{fastest}, waiting included; simulated {what} {size} with {}, it takes {}",
            name(site),
            duration(mean),
            simulated.algorithm_name(),
            duration(predicted)
        );
        let finding = Finding::new(Severity::Note, "collective", file, message).with_whole("size_bytes", size.0);
        Ok(finding.with("measured_us", mean.0).with("predicted_us", predicted.0))
    };
    let finding = |entry| compare(entry).unwrap_or_else(|error: Error| not_judged(&name(entry.0), &error));
    sites.into_iter().take(MOST_SITES).map(finding).collect()
}

/// All ranks are taken to join each call, since a report does not show communicators.
fn reshaped(profile: &Profile, system: &System) -> Result<System> {
    let ranks = profile
        .ranks
        .ok_or_else(|| Error::new(format!("the report does not show its ranks; pass {}", OptionName::Ranks)))?;
    let in_node = system.ranks_per_host();
    let nodes = match system.fabric().tiers().len() {
        1 => 1,
        _ if profile.hosts.len() == ranks as usize => profile.hosts.values().collect::<BTreeSet<_>>().len() as u32,
        _ => ranks.div_ceil(in_node),
    };
    system.for_job(ranks, nodes)
}

fn collective(site: &CallSite) -> Option<Collective> {
    match site.call.as_str() {
        "Barrier" => Some(Collective::AllReduce),
        "Sendrecv" => None,
        call => call.parse().ok(),
    }
}

/// From MPI's argument, which for some is one rank's block, to nccl-tests' size.
fn size(collective: Collective, argument: Bytes, system: &System) -> Bytes {
    if mpi_size_is_per_rank(collective) { argument * system.fabric().ranks().into() } else { argument }
}
