//! The fewest hosts that explain the slow trials. A trial goes at the pace of its slowest host.

use std::collections::{BTreeMap, BTreeSet};

use collsim_base::median;
use petgraph::unionfind::UnionFind;

use super::trials::Trials;

/// Some hosts, and the trials that speak against them.
pub struct Charge<'a> {
    pub kind: SuspectKind,
    pub hosts: Vec<&'a str>,
    pub trials: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SuspectKind {
    Host,
    /// No trial tells these apart.
    OneOf,
    /// Fast among themselves, and slow with all others.
    Group,
}

pub struct Blame<'a, 't> {
    trials: &'t Trials<'a>,
    /// In order of name, each with its trials.
    pub hosts: Vec<(&'a str, Vec<usize>)>,
    /// Of each trial.
    members: Vec<Vec<usize>>,
    pub is_explained: Vec<bool>,
    pub charges: Vec<Charge<'a>>,
}

impl<'a, 't> Blame<'a, 't> {
    pub fn of(trials: &'t Trials<'a>) -> Self {
        let mut hosts = BTreeMap::<&str, Vec<usize>>::new();
        for (index, trial) in trials.all.iter().enumerate() {
            trial.hosts.iter().for_each(|host| hosts.entry(host).or_default().push(index));
        }
        let (hosts, mut members) = (Vec::from_iter(hosts), vec![Vec::new(); trials.all.len()]);
        hosts.iter().enumerate().for_each(|(host, (_, own))| own.iter().for_each(|&trial| members[trial].push(host)));
        let mut blame =
            Self { trials, hosts, members, is_explained: vec![false; trials.all.len()], charges: Vec::new() };
        let accused = blame.accuse();
        blame.charge(accused);
        blame
    }

    /// Those of its trials that no other host explains.
    pub fn open(&self, host: usize) -> Vec<usize> {
        self.hosts[host].1.iter().copied().filter(|&trial| !self.is_explained[trial]).collect()
    }

    /// NaN of no trials.
    pub fn lead(&self, trials: &[usize]) -> f64 {
        median(trials.iter().map(|&trial| self.trials.all[trial].lead)).unwrap_or(f64::NAN)
    }

    /// How much speaks against a host, if it is slow.
    fn guilt(&self, host: usize) -> Option<f64> {
        let open = self.open(host);
        let lead = self.lead(&open);
        (lead < self.trials.limit(open.len())).then(|| open.iter().map(|&it| -self.trials.all[it].lead.max(lead)).sum())
    }

    /// Takes the most guilty host, with those in the very same trials, and then looks at the trials that are left.
    fn accuse(&mut self) -> Vec<(Vec<usize>, Vec<usize>)> {
        let (mut guilts, mut accused) =
            (Vec::from_iter((0..self.hosts.len()).map(|host| self.guilt(host))), Vec::new());
        let most = |guilts: &[Option<f64>]| {
            let guilty = guilts.iter().enumerate().filter_map(|(host, guilt)| Some((host, (*guilt)?)));
            guilty.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(host, _)| host)
        };
        while let Some(host) = most(&guilts) {
            let open = self.open(host);
            let alike = Vec::from_iter(self.members[open[0]].iter().copied().filter(|&other| self.open(other) == open));
            open.iter().for_each(|&trial| self.is_explained[trial] = true);
            for &other in BTreeSet::from_iter(open.iter().flat_map(|&trial| &self.members[trial])) {
                guilts[other] = self.guilt(other);
            }
            accused.push((alike, open));
        }
        accused
    }

    /// Hosts that good trials join are a group, if they are accused or if the trials that leave them are slow.
    fn charge(&mut self, accused: Vec<(Vec<usize>, Vec<usize>)>) {
        let named =
            BTreeSet::from_iter(accused.iter().filter(|(hosts, _)| hosts.len() == 1).map(|(hosts, _)| hosts[0]));
        let mut joined = UnionFind::<usize>::new(self.hosts.len());
        for (trial, members) in self.trials.all.iter().zip(&self.members) {
            if self.trials.is_good(trial) && members.iter().all(|it| named.contains(it) == named.contains(&members[0]))
            {
                members.iter().for_each(|&host| _ = joined.union(members[0], host));
            }
        }
        let (set_of, mut sets) = (joined.into_labeling(), BTreeMap::<usize, Vec<usize>>::new());
        set_of.iter().enumerate().for_each(|(host, &set)| sets.entry(set).or_default().push(host));
        let largest = sets.values().filter(|hosts| !named.contains(&hosts[0])).rev().max_by_key(|hosts| hosts.len());
        let names = |hosts: &[usize]| hosts.iter().map(|&it| self.hosts[it].0).collect();
        for hosts in sets.values().filter(|hosts| hosts.len() > 1 && Some(*hosts) != largest) {
            let (own, is_named) = (hosts.iter().flat_map(|&host| &self.hosts[host].1), named.contains(&hosts[0]));
            let leaves = |trial: &&usize| self.members[**trial].iter().any(|&host| set_of[host] != set_of[hosts[0]]);
            let leaving =
                BTreeSet::from_iter(own.filter(leaves).filter(|&&it| is_named || !self.is_explained[it]).copied());
            let leaving = Vec::from_iter(leaving);
            if is_named || (leaving.len() > 1 && self.lead(&leaving) < self.trials.limit(1)) {
                leaving.iter().for_each(|&trial| self.is_explained[trial] = true);
                self.charges.push(Charge { kind: SuspectKind::Group, hosts: names(hosts), trials: leaving });
            }
        }
        for (hosts, trials) in accused {
            let kind = match hosts[..] {
                [host] if sets[&set_of[host]].len() > 1 => continue,
                [_] => SuspectKind::Host,
                _ => SuspectKind::OneOf,
            };
            self.charges.push(Charge { kind, hosts: names(&hosts), trials });
        }
    }
}
