//! A step's collectives as schedules on the system's links. One that recurs is simulated once.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use collsim_sim::{Algorithm, Options, Request, simulate_groups};
use collsim_system::{Setting, System};
use collsim_terms::{Collective, Dtype, Rank, Result};
use collsim_units::{Bytes, Time};
use toml::Value;

use crate::Setup;

/// Groups of `members` ranks that lie `stride` apart: as many as start within `starts` and share no rank.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Groups {
    pub starts: Range<Rank>,
    pub stride: u32,
    pub members: u32,
}

/// All that a collective's time depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Call {
    collective: Collective,
    size: Bytes,
    groups: Groups,
    with_faults: bool,
}

pub(crate) struct Traffic<'a> {
    system: &'a System,
    healthy: System,
    /// With the faults of its links only, since a late rank is late once and not for every collective.
    faulty: System,
    places: Option<Vec<Rank>>,
    algorithm: Option<Algorithm>,
    options: Options<'a>,
    known: Mutex<HashMap<Call, Arc<OnceLock<Result<Time>>>>>,
}

impl<'a> Traffic<'a> {
    pub fn new(system: &'a System, places: Option<Vec<Rank>>, setup: &Setup<'a>) -> Result<Self> {
        let faults = system.document().get("fault").and_then(Value::as_array).into_iter().flatten();
        let mut of_links: Vec<_> = faults.filter_map(Value::as_table).cloned().collect();
        of_links.retain(|fault| fault.contains_key("bandwidth_factor") || fault.contains_key("down"));
        of_links.iter_mut().for_each(|fault| _ = fault.remove("delay"));
        Ok(Self {
            system,
            healthy: system.with(&[Setting::new("fault", Value::Array(Vec::new()))])?,
            faulty: system.with(&[Setting::new("fault", of_links)])?,
            places,
            algorithm: setup.algorithm.clone(),
            options: setup.options,
            known: Mutex::default(),
        })
    }

    /// When the last of `ranks` starts.
    pub fn delay(&self, ranks: Range<Rank>) -> Time {
        ranks.map(|rank| self.system.fabric().delay(self.device(rank))).max().unwrap_or_default()
    }

    /// Until the slowest of its `own` groups ends, while `all` run.
    ///
    /// A run gives only the time of its slowest group. So a fault is met by `own` alone, lest it slow the stages
    /// that it does not touch, and the competition of `all` is met without faults.
    pub fn time(&self, collective: Collective, size: Bytes, own: Groups, all: Groups) -> Result<Time> {
        let time = |groups, with_faults| self.remembered(Call { collective, size, groups, with_faults });
        match self.faulty.fabric().has_faults() {
            false => time(all, false),
            true if own == all => time(own, true),
            true => Ok(time(own, true)?.max(time(all, false)?)),
        }
    }

    /// The first with a form for `collective` of: the one asked for, the system's, NCCL's choice on GPUs, `direct`.
    pub fn algorithm(&self, collective: Collective) -> Result<Algorithm> {
        let on_gpus = self.system.has_nccl_section().then_some(Algorithm::Nccl(None));
        let choices = [self.algorithm.clone(), Some(Algorithm::default_for(self.system, collective)?), on_gpus];
        let chosen = choices.into_iter().flatten().find(|algorithm| algorithm.collectives().contains(&collective));
        chosen.map_or_else(|| "direct".parse(), Ok)
    }

    fn remembered(&self, call: Call) -> Result<Time> {
        let cell = self.known.lock().unwrap_or_else(PoisonError::into_inner).entry(call.clone()).or_default().clone();
        cell.get_or_init(|| self.simulate(&call)).clone()
    }

    fn simulate(&self, call: &Call) -> Result<Time> {
        let Call { collective, size, groups: Groups { ref starts, stride, members }, with_faults } = *call;
        let (system, algorithm) = (if with_faults { &self.faulty } else { &self.healthy }, self.algorithm(collective)?);
        let leaders = starts.clone().filter(|rank| ((rank - starts.start) / stride).is_multiple_of(members));
        let devices = |leader: Rank| (0..members).map(|member| self.device(leader + member * stride)).collect();
        let groups: Vec<_> = leaders.map(|it| algorithm.arrange(collective, system.fabric(), devices(it))).collect();
        let request = Request { dtype: Dtype::default(), ..Request::new(system, collective, size, Some(algorithm))? };
        let simulation = simulate_groups(system, &request, &groups, &self.options);
        simulation.map(|it| it.time).map_err(|error| error.about(format!("{collective} among {members} ranks")))
    }

    fn device(&self, rank: Rank) -> Rank {
        self.places.as_ref().map_or(rank, |places| places[rank as usize])
    }
}
