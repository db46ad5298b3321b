//! The single failure that hurts a call most.
//!
//! Links and chips fall into classes by colour refinement: from their rates, the bytes that the healthy call puts on
//! them, and the same of their surroundings. One of each class is tried.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use collsim_base::refine::{numbered, paint, refine_labelled};
use collsim_base::{Bytes, Error, Micros, Rank, Result, read_by_name, splitmix64};
use collsim_machine::{Fault, Link, System, Vertex};
use collsim_sim::{Options, Placement, Record, Request, Scenario, Site};
use rayon::prelude::*;
use serde::Serialize;
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

const MOST_LINKS: u64 = 500_000;
/// Of more classes, the busiest are tried.
const MOST_TRIED: usize = 256;
/// Fewer are tried where their runs would have more flows than this in all.
const MOST_FLOWS: u64 = 20_000_000;
const FEWEST_TRIED: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Failing {
    #[default]
    None,
    Link,
    Chip,
}

read_by_name!(Failing as "failure");

/// What a row says of the search.
#[derive(Serialize)]
pub struct FailureSearch {
    worst_failure: Option<String>,
    failure_classes: usize,
    failures_tried: usize,
    healthy_us: Micros,
}

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    Link(Link),
    Chip(Rank),
}

/// The system and request under the worst failure. One that cuts the job off is an error that names it.
pub fn worst(
    system: &System,
    request: &Request,
    failing: Failing,
    options: &Options,
) -> Result<(System, Request, FailureSearch)> {
    let recording = Options { record: Record::CriticalPath, ..*options };
    let (healthy, timings) = Scenario::of_call(system, request).over_seeds(&recording, |run| vec![run.time])?;
    let classes =
        if failing == Failing::None { Vec::new() } else { classes(system, request, &healthy.loads, failing)? };
    let time = |failure: &Failure| {
        let (faulty, request) = failure.strike(system, request)?;
        let time = Scenario::of_call(&faulty, &request).time(options);
        time.map_err(|error| error.about(format!("with {} down", failure.name(system))))
    };
    let affordable = ((MOST_FLOWS / healthy.effort.flows.max(1)) as usize).clamp(FEWEST_TRIED, MOST_TRIED);
    let times: Vec<_> = classes.par_iter().take(affordable).map(time).collect();
    let times = times.into_iter().collect::<Result<Vec<_>>>()?;
    let worst = times.iter().zip(&classes).rev().max_by_key(|(time, _)| **time);
    // A way round may have more paths than the link had.
    let worst = worst.filter(|(time, _)| **time >= timings[0].time).map(|(_, failure)| failure);
    let search = FailureSearch {
        worst_failure: worst.map(|failure| failure.name(system)),
        failure_classes: classes.len(),
        failures_tried: times.len(),
        healthy_us: timings[0].time.into(),
    };
    let (system, request) =
        worst.map_or_else(|| Ok((system.clone(), request.clone())), |it| it.strike(system, request))?;
    Ok((system, request, search))
}

impl Failure {
    fn name(self, system: &System) -> String {
        match self {
            Self::Link(link) => system.fabric().describe(link),
            Self::Chip(rank) => format!("rank {rank}"),
        }
    }

    /// A job leaves a dead chip out, and takes a spare one if its placement has any.
    fn strike(self, system: &System, request: &Request) -> Result<(System, Request)> {
        let (fault, mut request) = (self.fault(system), request.clone());
        let faulty = system.with_faults(&[fault])?;
        if let (Self::Chip(dead), Placement::Listed(places)) = (self, &request.placement) {
            request.placement = Placement::Listed(places.iter().copied().filter(|&device| device != dead).collect());
        }
        let room = Site::of(&faulty, &Request { ranks: None, ..request.clone() })?.ranks;
        (request.ranks, request.root) = (request.ranks.map(|ranks| ranks.min(room)), request.root.min(room - 1));
        Ok((faulty, request))
    }

    fn fault(self, system: &System) -> Fault {
        let down = Fault { down: Some(true), ..Fault::default() };
        match self {
            Self::Chip(rank) => Fault { rank: Some(rank), ..down },
            Self::Link(Link { level, group, plane, from, to }) => {
                let level = Some(system.spec().levels[level as usize].name.clone());
                Fault { level, group: Some(group), port: Some(plane), link: Some([from, to]), ..down }
            }
        }
    }
}

/// One of each, the busiest first, and then the chips that may differ all the same. A link that the call does not use is none.
fn classes(system: &System, request: &Request, bytes: &[(Link, Bytes)], failing: Failing) -> Result<Vec<Failure>> {
    let (fabric, site) = (system.fabric(), Site::of(system, request)?);
    if fabric.link_count() > MOST_LINKS {
        return Err(Error::too_large(format!("failures are searched only in systems of up to {MOST_LINKS} links")));
    }
    let loads = HashMap::<_, _>::from_iter(bytes.iter().copied());
    let load = |link: Link| loads.get(&link).copied().unwrap_or_default();
    let links = Vec::from_iter(fabric.links().filter(|&link| fabric.bandwidth(link).is_some()));
    let ends = Vec::from_iter(numbered(links.iter().flat_map(|&link| fabric.ends(link))));
    let ends: &[[u32; 2]] = ends.as_chunks().0;
    let vertices = ends.iter().flatten().max().map_or(0, |last| last + 1);
    let mut colours = vec![0; vertices as usize];
    paint(&mut colours, links.iter().map(|&it| (it.level, fabric.bandwidth(it), fabric.latency(it), load(it))));
    let colours = refine_labelled(colours, |join| {
        for (ends, link) in ends.iter().zip(vertices..) {
            ends.iter().zip(0..).for_each(|(&end, side)| join(link, end, side));
        }
    });

    let (mut classes, mut chips) = (BTreeMap::new(), BTreeSet::new());
    for (&link, &[from, to]) in links.iter().zip(ends) {
        let bytes = load(link).max(load(link.reversed()));
        let is_in_job = |rank| site.devices.as_ref().is_none_or(|devices| devices.binary_search(&rank).is_ok());
        let (class, failure) = match (failing, fabric.ends(link)[0]) {
            (Failing::Link, _) if link.from < link.to && !bytes.is_zero() => {
                let (mut ends, rate) = (
                    [(colours[from as usize], load(link)), (colours[to as usize], load(link.reversed()))],
                    fabric.bandwidth(link),
                );
                ends.sort_unstable();
                ((ends, Some((link.level, rate, fabric.latency(link)))), Failure::Link(link))
            }
            (Failing::Chip, Vertex::Rank(rank)) if is_in_job(rank) || !bytes.is_zero() => {
                chips.insert(rank);
                (([(colours[from as usize], Bytes::ZERO); 2], None), Failure::Chip(rank))
            }
            _ => continue,
        };
        let (most, _) = classes.entry(class).or_insert((Bytes::ZERO, failure));
        *most = bytes.max(*most);
    }
    let mut classes = Vec::from_iter(classes.into_values());
    classes.sort_by_key(|&(bytes, _)| std::cmp::Reverse(bytes));
    let mut failures = Vec::from_iter(classes.into_iter().map(|(_, failure)| failure));
    // Round a dead chip the other ranks close up along the machine's ring, which no symmetry of the links survives.
    if !request.algorithm.is_nccl() {
        let mut others = Vec::from_iter(chips.into_iter().filter(|&rank| !failures.contains(&Failure::Chip(rank))));
        others.sort_by_key(|&rank| splitmix64(0, rank.into()));
        failures.extend(others.into_iter().map(Failure::Chip));
    }
    Ok(failures)
}
