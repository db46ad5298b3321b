//! The machines that a calibration's members stand for.

use collsim_base::{Bytes, Collective, Result};

use super::{Calibration, Cost, Fact, LargeCalls, LevelCost, Member, Spec, System};
use crate::fabric::Level;

impl System {
    /// A copy of which the `facts` are true.
    pub fn supposing(&self, facts: &[Fact]) -> Result<Self> {
        // A release brings its own defaults, which the other facts then change.
        let version = facts.iter().rev().find_map(|fact| if let Fact::Version(it) = fact { Some(*it) } else { None });
        let released = version.map(|version| self.with_nccl_version(version)).transpose()?;
        released.as_ref().unwrap_or(self).edit(|spec| facts.iter().for_each(|&fact| _ = self.apply(spec, fact)))
    }

    /// For each member, this system with the member's facts and its own costs. There is none where the facts are the same,
    /// or cannot be true of this system.
    pub fn member_systems(&self) -> &[Option<Self>] {
        self.member_systems.get_or_init(|| {
            let members = self.spec.calibration.as_ref().map_or(&[][..], |record| &record.members);
            let mut member_systems = Vec::<Option<Self>>::new();
            for Member { facts, .. } in members {
                let known =
                    members.iter().zip(&member_systems).find(|(other, _)| other.facts == *facts).map(|it| it.1.clone());
                let new = || (!facts.is_empty()).then(|| self.supposing(facts).ok()).flatten();
                member_systems.push(known.unwrap_or_else(new));
            }
            member_systems
        })
    }

    /// A copy with the costs of a `member` of `record`.
    pub fn slowed_as(&self, record: &Calibration, member: &Member) -> Result<Self> {
        self.edit(|spec| {
            for (index, cost) in self.costs_of(record) {
                let slowdown = member.slowdown(index).exp();
                spec.scale(cost, if cost.is_rate() { 1.0 / slowdown } else { slowdown });
            }
        })
    }

    /// Without its calibration, and with the facts and the costs from which that one started, but for costs that were
    /// changed since.
    pub fn before_calibration(&self) -> Result<Self> {
        let Some(record) = &self.spec.calibration else { return Ok(self.clone()) };
        let fitted = self.costs_of(record).filter(|(_, cost)| !self.spec.changes.contains(&cost.key(self)));
        let starts = fitted.filter_map(|(index, cost)| Some((cost, *record.start.get(index)?)));
        self.uncalibrated()?.supposing(&record.start_facts)?.edit(|spec| {
            starts.for_each(|(cost, start)| spec.set(cost, start));
            spec.unknown.nccl_version |= record.start_facts.iter().any(|it| matches!(it, Fact::Version(_)));
            spec.unknown.cpu |= record.start_facts.iter().any(|it| matches!(it, Fact::Cpu(_)));
        })
    }

    /// Those of the record's `costs` that this system has, each with its place there.
    fn costs_of(&self, record: &Calibration) -> impl Iterator<Item = (usize, Cost)> {
        Cost::all(self).filter_map(|cost| {
            let key = cost.key(self);
            Some((record.costs.iter().position(|known| *known == key)?, cost))
        })
    }

    /// Changes a copy of its description. `None` if it lacks the part that the `fact` is about.
    fn apply(&self, spec: &mut Spec, fact: Fact) -> Option<()> {
        let unless_zero = |size: Bytes| (!size.is_zero()).then_some(size);
        let (nccl, nics) = (spec.nccl.as_mut(), self.fabric.tiers().get(1).map(|network| network.planes()));
        match fact {
            Fact::Version(_) => {}
            Fact::Cpu(cpu) => nccl?.cpu = cpu,
            Fact::NicPath(path) => nccl?.nic_path = path,
            Fact::NicLatency(latency) => nccl?.tuner.nic_latency = latency,
            Fact::NvlsChannels(channels) => nccl?.search.nvls_channels = channels,
            Fact::Ll128(is_on) => nccl?.search.ll128 = is_on,
            Fact::AllPairsGpus(gpus) => nccl?.search.all_pairs.gpus = gpus,
            Fact::Shift(shift) => {
                let shifts = &mut nccl?.tuner.shifts;
                match shifts.iter().position(|known| known.inverse() == shift) {
                    Some(undone) => _ = shifts.remove(undone),
                    None => shifts.push(shift),
                }
            }
            Fact::NodeRate(factor) => spec.scale(Cost::Level(0, LevelCost::Bandwidth), factor),
            Fact::NicRate(factor) => nics.map(|_| spec.scale(Cost::Level(1, LevelCost::Bandwidth), factor))?,
            Fact::Nics(factor) => {
                let network = spec.levels.get_mut(1)?;
                network.ports = Some((f64::from(network.ports.or(nics)?) * factor).ceil() as u32);
            }
            Fact::SendChunk(size) => nccl?.rules.network_send_chunk = size,
            Fact::OneShotBelow(size) => nccl?.fused.one_shot_below = size,
            Fact::EagerSize(size) => nccl?.ll.eager_size = size,
            Fact::RampSize(size) => nccl?.ll.ramp_size = size,
            Fact::NetworkFlit(size) => set_flit(spec.levels.get_mut(1)?, size),
            Fact::Flit(size) => spec.levels.iter_mut().for_each(|level| set_flit(level, size)),
            Fact::LargeCalls(from) => {
                spec.large_calls = unless_zero(from)
                    .zip("bucket".parse().ok())
                    .map(|(from, algorithm)| LargeCalls { from, algorithm });
            }
            Fact::Offload(size) => {
                spec.overheads.get_mut(self.default_algorithm(Collective::AllReduce).name())?.offload =
                    unless_zero(size)
            }
        }
        Some(())
    }
}

/// A `size` of zero takes the flits away.
fn set_flit(level: &mut Level, size: Bytes) {
    level.flit = Some(size);
    if size.is_zero() {
        (level.flit, level.flit_time) = Default::default();
    }
}
