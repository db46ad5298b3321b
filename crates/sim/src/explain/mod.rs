//! Why a collective takes as long as it does.

mod what_if;

use std::cmp::Reverse;
use std::hash::Hash;

use collsim_base::{Bytes, Micros, Result, Time, counted};
use collsim_machine::{Cost, Fabric, KernelCost, Link, System};
use indexmap::IndexMap;
use serde::Serialize;
use strum::VariantArray;
use what_if::{WhatIf, percent};

use crate::confidence::{Bottleneck, bound_and_bottleneck};
use crate::{Options, Outcome, Part, Queues, Request, Share};

const BUSIEST_LINKS: usize = 5;
/// Within this factor of the bound, no other schedule is worth looking for.
const AT_THE_BOUND: f64 = 1.1;

/// Each list of portions adds up to the whole time.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub parts: Vec<Portion>,
    pub phases: Vec<Portion>,
    pub levels: Vec<Portion>,
    /// The link that the critical path spends most on.
    pub critical_link: Option<Portion>,
    pub busiest_links: Vec<LinkLoad>,
    pub bound_us: Micros,
    /// What sets the bound, in words.
    pub bottleneck: String,
    /// The links that leave the cut, if one sets the bound.
    #[serde(skip)]
    pub cut: Vec<Link>,
    /// The time as a multiple of the bound, unless that is zero.
    pub times_bound: Option<f64>,
    /// The most helpful first.
    pub what_if: Vec<WhatIf>,
    /// The keys that might help too, and that were not run.
    pub untried: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queues: Option<Queues>,
}

/// A piece of the critical path.
#[derive(Clone, Debug, Serialize)]
pub struct Portion {
    pub name: String,
    pub time_us: Micros,
    pub share_pct: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct LinkLoad {
    pub link: String,
    pub bytes: u64,
    /// The share of the time that the link needs for its bytes.
    pub busy_pct: f64,
}

/// `outcome` must have recorded its critical path.
pub fn explain(system: &System, request: &Request, outcome: &Outcome, options: &Options) -> Result<Explanation> {
    let (fabric, shares) = (system.fabric(), &outcome.shares);
    let portion = |(name, time): (&str, Time)| Portion {
        name: name.into(),
        time_us: time.into(),
        share_pct: percent(time, outcome.time),
    };
    let of_part = |&part: &Part| (part.into(), shares.iter().filter(|it| it.part == part).map(|it| it.time).sum());
    let phases = totals(shares, |share| Some(if share.phase.is_empty() { "other" } else { share.phase }));
    let critical_link = totals(shares, |share| share.link).into_iter().next();
    let (bound, bottleneck) = bound_and_bottleneck(system, request)?;
    let (what_if, untried) = what_if::try_changes(system, request, outcome, options)?;
    Ok(Explanation {
        parts: Part::VARIANTS.iter().filter(|&&it| it != Part::Compute).map(of_part).map(portion).collect(),
        phases: phases.into_iter().map(portion).collect(),
        levels: totals(shares, |share| Some(level_of(fabric, share))).into_iter().map(portion).collect(),
        critical_link: critical_link.map(|(link, time)| portion((&fabric.describe(link), time))),
        busiest_links: busiest_links(fabric, outcome),
        bound_us: bound.into(),
        bottleneck: bottleneck.to_string(),
        cut: if let Bottleneck::Cut(cut) = bottleneck { cut.links } else { Vec::new() },
        times_bound: (!bound.is_zero()).then(|| outcome.time.us() / bound.us()),
        what_if,
        untried,
        queues: outcome.queues.as_deref().cloned(),
    })
}

impl Explanation {
    pub fn best_change(&self) -> Option<&WhatIf> {
        self.what_if.first().filter(|change| change.saving_pct > 0.0)
    }

    /// The main findings, a sentence each.
    pub fn sentences(&self) -> Vec<String> {
        let largest =
            self.parts.iter().filter(|it| it.share_pct > 0.0).max_by(|a, b| a.share_pct.total_cmp(&b.share_pct));
        let part = largest.map(|it| format!("The largest part is {}, at {:.0}% of the time.", it.name, it.share_pct));
        let link = self
            .critical_link
            .as_ref()
            .map(|link| format!("The critical path spends most on the link {} ({:.1}%).", link.name, link.share_pct));
        let bound = self.times_bound.map(|times| {
            let limit = match self.queues {
                _ if times <= AT_THE_BOUND => "the network",
                Some(_) => "the queues, the schedule or the overheads",
                None => "the schedule or the overheads",
            };
            let (bound, bottleneck) = (self.bound_us.in_words(), &self.bottleneck);
            format!("The time is {times:.2} times the lower bound of {bound}, which comes from {bottleneck}. So the limit is {limit}.")
        });
        let change = self
            .best_change()
            .map(|it| format!("It would help most to {} {}: {:.1}% less time.", it.change, it.key, it.saving_pct));
        let untried = (!self.untried.is_empty()).then(|| {
            format!("Only the likeliest changes were tried, and {} not.", counted(self.untried.len(), "other"))
        });
        [part, link, bound, change, untried].into_iter().flatten().collect()
    }
}

/// The largest first.
fn totals<K: Eq + Hash>(shares: &[Share], key: impl Fn(&Share) -> Option<K>) -> IndexMap<K, Time> {
    let mut totals = IndexMap::new();
    for (key, time) in shares.iter().filter_map(|share| Some((key(share)?, share.time))) {
        *totals.entry(key).or_default() += time;
    }
    totals.sort_by_key(|_, &time| Reverse(time));
    totals
}

/// Time that no level takes is the host's or the device's.
fn level_of<'a>(fabric: &'a Fabric, share: &Share) -> &'a str {
    use KernelCost::{NetworkBandwidth, NetworkGap, NetworkLatency};
    let level = match (share.cost(), share.link) {
        (Some(Cost::Level(level, _)), _) => level,
        (_, Some(link)) => link.level as usize,
        (Some(Cost::Kernel(_, NetworkLatency | NetworkBandwidth | NetworkGap)), _) => 1,
        (Some(Cost::HostCall | Cost::HostPeerCall | Cost::HostSync | Cost::HostEvent), _) => return "host",
        _ => return "device",
    };
    fabric.tiers().get(level).map_or("device", |tier| &tier.level.name)
}

fn busiest_links(fabric: &Fabric, outcome: &Outcome) -> Vec<LinkLoad> {
    let live = outcome.loads.iter().filter(|it| fabric.bandwidth(it.0).is_some());
    let mut loads: Vec<_> = live.map(|&it| (fabric.busy_pct(it.0, it.1, outcome.time), it)).collect();
    loads.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let describe = |(busy_pct, (link, Bytes(bytes)))| LinkLoad { link: fabric.describe(link), bytes, busy_pct };
    loads.into_iter().take(BUSIEST_LINKS).map(describe).collect()
}
