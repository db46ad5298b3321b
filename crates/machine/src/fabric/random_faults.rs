//! Faults whose targets the seed draws.

use collsim_base::{Rank, Time, splitmix64};
use indexmap::IndexMap;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use crate::fabric::fault::{CheckedFault, Fault, FaultPlan, Population, RandomFault, Target};
use crate::fabric::{Fabric, Invalid, Link, Vertex};

/// A draw looks at each link.
const MOST_LINKS: u64 = 10_000_000;

impl FaultPlan {
    pub fn of(faults: &[Fault], fabric: &Fabric) -> Result<Self, Invalid> {
        let mut all = Self::default();
        for (index, fault) in faults.iter().enumerate() {
            let added = match fault.random {
                Some(population) => RandomFault::of(fault, population, fabric).map(|draw| all.random.push(draw)),
                None if fault.share.is_some() || fault.count.is_some() => {
                    let (key, hint) =
                        (if fault.share.is_some() { "share" } else { "count" }, r#"add random = "ranks" or "links""#);
                    Err(Invalid::new(key, format!("`{key}` is for a random fault"), hint))
                }
                None => fault.check(fabric).map(|checked| all.fixed.push(checked)),
            };
            added.map_err(|invalid| invalid.within("fault", index))?;
        }
        Ok(all)
    }
}

impl RandomFault {
    fn of(fault: &Fault, population: Population, fabric: &Fabric) -> Result<Self, Invalid> {
        if fault.rank.or(fault.group).or(fault.member).or(fault.port).is_some() || fault.link.is_some() {
            return Err(Invalid::new("random", "a random fault names no target", "keep only `level`, if that"));
        }
        if fabric.link_count() > 2 * MOST_LINKS {
            return Err(Invalid::new(
                "random",
                format!("random faults are limited to systems of {MOST_LINKS} links"),
                "list them",
            ));
        }
        let level = fault.level.as_ref().map(|name| fabric.level_called(name)).transpose()?;
        let like = if population == Population::Ranks { Target::Rank(0) } else { Target::Between(0, 0) };
        let draw = Self { population, level, count: 0, effect: fault.effect_on(like)? };
        let all = draw.candidates(fabric).len();
        let count = match (fault.share, fault.count) {
            (Some(share), None) if (0.0..=1.0).contains(&share) => (share * all as f64).round() as usize,
            (Some(share), None) => {
                return Err(Invalid::new(
                    "share",
                    format!("share {share} is not between 0 and 1"),
                    "write 0.03 for 3%",
                ));
            }
            (None, Some(count)) if count as usize <= all => count as usize,
            (None, Some(count)) => {
                return Err(Invalid::new("count", format!("there are only {all} to draw {count} from"), "lower it"));
            }
            _ => {
                return Err(Invalid::new(
                    "random",
                    "a random fault has either `share` or `count`",
                    "write share = 0.03",
                ));
            }
        };
        Ok(Self { count, ..draw })
    }

    /// Of a member with several ranks, the first.
    fn candidates(&self, fabric: &Fabric) -> Vec<Target> {
        let is_cable = |link: &Link| link.from < link.to && self.level.is_none_or(|level| level == link.level);
        let target =
            |Link { level, group, plane, from, to }| Target::Link { level, group, ends: [from, to], port: Some(plane) };
        match self.population {
            Population::Ranks => {
                (0..fabric.ranks()).step_by(self.ranks_each(fabric) as usize).map(Target::Rank).collect()
            }
            Population::Links => fabric.links().filter(is_cable).map(target).collect(),
        }
    }

    fn ranks_each(&self, fabric: &Fabric) -> Rank {
        self.level.map_or(1, |level| fabric.tiers[level as usize].member_ranks)
    }

    /// Under one `seed`, a larger draw holds each smaller one, so that more faults never happen to be kinder ones.
    fn faults(&self, fabric: &Fabric, seed: u64) -> Vec<CheckedFault> {
        let mut shuffled = Vec::from_iter((0..).map(|place| splitmix64(place, seed)).zip(self.candidates(fabric)));
        shuffled.sort_unstable_by_key(|&(key, _)| key);
        let whole = |&(_, target): &(u64, Target)| match target {
            Target::Rank(first) => (first..first + self.ranks_each(fabric)).map(Target::Rank).collect(),
            link => vec![link],
        };
        shuffled[..self.count].iter().flat_map(whole).map(|target| CheckedFault { target, ..self.effect }).collect()
    }
}

impl Fabric {
    /// Whether another seed gives other routes or faults.
    pub fn depends_on_seed(&self) -> bool {
        self.hashes() || !self.fault_plan.random.is_empty()
    }

    /// Whether some random fault draws no target, as where its share rounds to none.
    pub(crate) fn has_idle_random_fault(&self) -> bool {
        self.fault_plan.random.iter().any(|fault| fault.count == 0)
    }

    /// Gives it the faults of its seed. Ranks that those cut off are then down too.
    pub(crate) fn draw(&mut self) {
        let fault_plan = self.fault_plan.clone();
        if fault_plan.random.is_empty() && self.has_faults() {
            return;
        }
        let drawn =
            fault_plan.random.iter().zip(0..).flat_map(|(draw, index)| draw.faults(self, splitmix64(index, self.seed)));
        let mut faults = Vec::from_iter(fault_plan.fixed.iter().copied().chain(drawn));
        self.faults = faults.iter().copied().collect();
        if fault_plan.random.iter().any(|draw| draw.count > 0 && draw.effect.factor.is_none()) {
            let down = |rank| CheckedFault {
                target: Target::Rank(rank),
                factor: None,
                delay: Time::ZERO,
                compute_factor: 1.0,
            };
            faults.extend(self.cut_off().into_iter().map(down));
            self.faults = faults.into_iter().collect();
        }
        if self.has_faults() {
            self.bottlenecks_of_all = Default::default();
        }
    }

    /// The working ranks outside the connected component that has most of them.
    fn cut_off(&self) -> Vec<Rank> {
        let (mut components, mut switches) = (UnionFind::new(self.ranks() as usize), FxHashMap::default());
        for link in self.links().filter(|&link| self.bandwidth(link).is_some()) {
            let [from, to] = self.ends(link).map(|end| match end {
                Vertex::Rank(rank) => rank,
                switch => *switches.entry(switch).or_insert_with(|| components.new_set()),
            });
            components.union(from, to);
        }
        let (dead, mut parts) = (self.dead_ranks(), IndexMap::<_, Vec<Rank>>::new());
        for rank in (0..self.ranks()).filter(|rank| dead.binary_search(rank).is_err()) {
            parts.entry(components.find_mut(rank)).or_default().push(rank);
        }
        let mut parts = Vec::from_iter(parts.into_values());
        parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
        parts.into_iter().skip(1).flatten().collect()
    }
}
