//! What a call does alone on a fault-free fabric: its time, and the bytes on its connections. Both come from runs of its
//! schedule at sizes that are powers of two, once for each shape of group.

use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use collsim_base::{Bytes, Collective, Fidelity, Matrix, Rank, Result, Time};
use collsim_collectives::Algorithm;
use collsim_machine::{Level, Link, Router, Routing, System};
use collsim_workload::graph::{Call, Costs, Exchange, ExpertCall, Graph};
use rustc_hash::FxHashMap;

use super::shape;
use crate::estimate::MINIATURE_RANKS;
use crate::lower::{Pipe, tally};
use crate::plan::{Placed, placed};
use crate::{AllocationRequest, Options, Placement, Plan, Request, simulate};

/// A call of this size is all latency.
const LEAST: Bytes = Bytes(8);

/// Results by their keys. Two threads may both work one out, since waiting could block a pool that the work needs.
struct Memo<K, V>(Mutex<FxHashMap<K, V>>);

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: K, work: impl FnOnce() -> Result<V>) -> Result<V> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known().get(&key).cloned();
        found.map_or_else(|| work().map(|value| known().entry(key).or_insert(value).clone()), Ok)
    }
}

/// What a call asks of a group.
#[derive(Clone)]
pub(super) struct Demand {
    pub exchange: Exchange,
    pub size: Bytes,
    matrix: Option<Arc<Matrix>>,
}

impl Demand {
    pub fn of(costs: &Costs, call: &Call) -> Self {
        Self { exchange: call.exchange, size: call.size, matrix: costs.matrix(call.exchange) }
    }

    /// An even one of its kind.
    pub fn at(&self, size: Bytes) -> Self {
        let exchange = if self.matrix.is_some() { Exchange::Collective(Collective::AllToAll) } else { self.exchange };
        Self { exchange, size, matrix: None }
    }
}

/// Groups that lie alike.
pub(super) struct GroupShape {
    example: Arc<[Rank]>,
    times: Memo<(Exchange, Bytes), Time>,
    patterns: Memo<(Exchange, Bytes), Arc<Pattern>>,
}

/// A call's connections, with their bytes for each byte of its size.
pub(super) struct Pattern {
    pub plan: Plan,
    /// The member of the group that each rank of the plan is.
    pub members: Vec<u32>,
    pub pipes: Vec<Pipe>,
    /// On the busiest connection.
    pub most_bytes: f64,
    /// That the busiest link needs.
    pub seconds: f64,
}

/// A job's devices on a system. It remembers what it has measured of calls there, and threads may share it.
pub struct Allocation {
    /// Without faults or collisions of hashes: those act through the loads on the real links.
    fault_free: System,
    is_fault_free: bool,
    algorithm: Option<Algorithm>,
    /// Of each rank, and the same in ascending order.
    devices: Vec<Rank>,
    sorted: Arc<[Rank]>,
    /// Of each job in turn.
    requests: Vec<AllocationRequest>,
    shapes: Memo<Vec<u32>, Arc<GroupShape>>,
}

impl Allocation {
    /// `algorithm` runs the collectives that it has a form for.
    pub fn new(system: &System, devices: Vec<Rank>, algorithm: Option<Algorithm>) -> Result<Self> {
        Self::for_jobs(system, vec![AllocationRequest::listed(&devices)], algorithm)
    }

    /// For the jobs of some `requests`, one after the other.
    pub fn for_jobs(system: &System, requests: Vec<AllocationRequest>, algorithm: Option<Algorithm>) -> Result<Self> {
        let (mut devices, mut requests) = (Vec::new(), requests);
        for wanted in &mut requests {
            let own = wanted.devices(system.fabric())?;
            // Under another seed the job has to be as large.
            wanted.ranks = Some(own.len() as Rank);
            devices.extend(own);
        }
        let spray = |level: &mut Level| (level.routing, level.paths) = (Some(Routing::Spray), None);
        let fault_free = system
            .rebuilt(|levels| levels.iter_mut().filter(|it| it.routing == Some(Routing::Ecmp)).for_each(spray))?;
        let (is_fault_free, mut sorted) = (!system.fabric().has_faults() && !system.fabric().hashes(), devices.clone());
        sorted.sort_unstable();
        Ok(Self { fault_free, is_fault_free, algorithm, devices, sorted: sorted.into(), requests, shapes: Memo::new() })
    }

    /// The same job on another system.
    pub(crate) fn on(&self, system: &System) -> Result<Self> {
        Self::new(system, self.devices.clone(), self.algorithm.clone())
    }

    /// The same job on its `system` under another seed, unless it keeps its devices there.
    pub(crate) fn reallocated(&self, system: &System) -> Result<Option<Self>> {
        let other = Self::for_jobs(system, self.requests.clone(), self.algorithm.clone())?;
        Ok(Some(other).filter(|other| other.devices != self.devices))
    }

    pub(crate) fn is_shuffled(&self) -> bool {
        self.requests.iter().any(|wanted| wanted.placement == Placement::Shuffled)
    }

    pub fn devices(&self) -> &[Rank] {
        &self.devices
    }

    pub(super) fn devices_of(&self, ranks: &[Rank]) -> Vec<Rank> {
        ranks.iter().map(|&rank| self.devices[rank as usize]).collect()
    }

    /// The one that runs `collective`.
    pub fn algorithm(&self, collective: Collective) -> Algorithm {
        self.asked_for(collective).unwrap_or_else(|| self.fault_free.default_algorithm(collective))
    }

    fn asked_for(&self, collective: Collective) -> Option<Algorithm> {
        self.algorithm.clone().filter(|it| it.collectives().contains(&collective))
    }

    /// If that is all of the `graph`.
    pub(crate) fn only_call(&self, graph: &Graph) -> Option<Request> {
        let (call, group) = graph.only_call()?;
        Some(self.request(Demand::of(&graph.costs, call), self.devices_of(group).into()))
    }

    /// The call of `graph` that some rank moves most bytes in, among the first of its groups.
    pub fn heaviest_call(&self, graph: &Graph) -> Option<Request> {
        let bytes = |&(call, runs): &(&Call, u64)| u128::from(call.size.0) * u128::from(runs) * u128::from(call.times);
        let starts = graph.starts().into_iter().flatten().map(|(call, runs)| (&graph.costs.calls[call as usize], runs));
        let first_group =
            |call: &Call| graph.communicators[call.communicator as usize].groups().find(|it| it.len() > 1);
        let (call, _) = starts.filter(|(call, _)| first_group(call).is_some()).max_by_key(bytes)?;
        Some(self.request(Demand::of(&graph.costs, call), self.devices_of(first_group(call)?).into()))
    }

    pub(super) fn request(&self, Demand { exchange, size, matrix }: Demand, devices: Arc<[Rank]>) -> Request {
        // A message names two ranks, but not the communicator that it is sent in.
        let (collective, relays) =
            (exchange.collective(), (exchange == Exchange::Message).then(|| self.sorted.clone()));
        let usual = Request::new(&self.fault_free, collective, size, self.asked_for(collective));
        let request = match exchange {
            Exchange::Experts(ExpertCall { algorithm, dtype, gating, .. }) => {
                Request { algorithm: Algorithm::Fused(algorithm), dtype, gating: Some(gating), ..usual }
            }
            _ => Request { relays, matrix, ..usual },
        };
        // The first devices in order are a packed job, which is known to fold.
        match devices.iter().copied().eq(0..devices.len() as Rank) {
            true => Request { ranks: Some(devices.len() as Rank), ..request },
            false => Request { placement: Placement::Listed(devices), ..request },
        }
    }

    /// On `system`, and the device of each of the plan's ranks.
    pub(super) fn plan(&self, system: &System, demand: Demand, devices: &[Rank]) -> Result<(Plan, Vec<Rank>)> {
        let (exchange, request) = (demand.exchange, self.request(demand, devices.into()));
        let about =
            |error: collsim_base::Error| error.about(format!("{} among {} ranks", request.collective, devices.len()));
        let (mut plan, places) = placed(system, &request).map_err(about)?;
        let places = places.unwrap_or_else(|| (0..devices.len() as Rank).collect());
        if exchange == Exchange::Message {
            plan.schedule = plan.schedule.sent_by(Rank::from(places[0] != devices[0]));
        }
        Ok((plan, places))
    }

    pub(super) fn shape(&self, devices: &[Rank]) -> Result<Arc<GroupShape>> {
        let new = || Ok(Arc::new(GroupShape { example: devices.into(), times: Memo::new(), patterns: Memo::new() }));
        self.shapes.get(shape::of(self.fault_free.fabric(), devices), new)
    }

    /// The time alone, and the part of it that no link's rate changes.
    pub(super) fn time(
        &self,
        shape: &GroupShape,
        demand: Demand,
        is_sized_exactly: bool,
        options: &Options,
    ) -> Result<[Time; 2]> {
        let of =
            |demand: Demand| shape.times.get((demand.exchange, demand.size), || self.simulate(shape, demand, options));
        let (size, at) = (demand.size.max(LEAST), |size: Bytes| of(demand.at(size)));
        let below = Bytes(1 << size.0.ilog2());
        let beyond = (size - below).0 as f64 / below.0 as f64;
        let alone = match size == below || is_sized_exactly {
            _ if demand.matrix.is_some() => of(demand.clone())?,
            true => at(size)?,
            false => at(below)?.scaled(1.0 - beyond) + at(below * 2)?.scaled(beyond),
        };
        Ok([alone, at(LEAST)?.min(alone)])
    }

    fn simulate(&self, GroupShape { example, .. }: &GroupShape, demand: Demand, options: &Options) -> Result<Time> {
        let patience = if example.len() > 8 * MINIATURE_RANKS as usize { 0.0 } else { Options::default().patience };
        let (request, fidelity) = (self.request(demand, example.clone()), Fidelity::Auto);
        let simulation =
            simulate(&self.fault_free, &request, &Options { fidelity, shortcuts: true, patience, ..options.quiet() });
        let call = || format!("{} among {} ranks", request.collective, example.len());
        simulation.map(|it| it.time).map_err(|error| error.about(call()))
    }

    pub(super) fn pattern(&self, shape: &GroupShape, demand: &Demand, options: &Options) -> Result<Arc<Pattern>> {
        let demand = if demand.matrix.is_some() {
            demand.clone()
        } else {
            demand.at(Bytes(1 << demand.size.max(LEAST).0.ilog2()))
        };
        shape.patterns.get((demand.exchange, demand.size), || self.survey(shape, demand, options).map(Arc::new))
    }

    fn survey(&self, GroupShape { example, .. }: &GroupShape, demand: Demand, options: &Options) -> Result<Pattern> {
        let (size, (plan, places), fabric) =
            (demand.size, self.plan(&self.fault_free, demand, example)?, self.fault_free.fabric());
        let job = Placed::new(plan, Some(&places));
        options.limits.check(tally(fabric, &job), true, false)?;
        let (mut router, mut loads) = (Router::new(fabric), FxHashMap::<Link, f64>::default());
        let (mut pipes, mut most_bytes) = (Vec::<Pipe>::new(), 0.0f64);
        for actor in 0..job.plan.schedule.actors() {
            let mut by_route = FxHashMap::default();
            for (pipe, _) in Pipe::sent_by(&job, actor).into_iter().filter(|(pipe, _)| pipe.wire_bytes > 0.0) {
                let (route, bytes) = (pipe.route(&mut router, &job)?, pipe.wire_bytes / size.0 as f64);
                route.shares().for_each(|(link, share)| *loads.entry(link).or_default() += share * bytes);
                most_bytes = most_bytes.max(bytes);
                // Channels that share a route here do so everywhere, unless a fault or a hash parts them.
                let key = (pipe.to.rank, route.links.clone(), (!self.is_fault_free).then_some(pipe.to.channel));
                let index = *by_route.entry(key).or_insert_with(|| {
                    pipes.push(Pipe { wire_bytes: 0.0, ..pipe });
                    pipes.len() - 1
                });
                pipes[index].wire_bytes += bytes;
            }
            options.proceed()?;
        }
        let seconds = loads.iter().map(|(&link, bytes)| bytes / fabric.sound_bandwidth(link).bytes_per_second() as f64);
        let member_of = FxHashMap::from_iter(example.iter().copied().zip(0..));
        let members = places.iter().map(|device| member_of[device]).collect();
        Ok(Pattern { members, pipes, most_bytes, seconds: seconds.fold(0.0, f64::max), plan: job.plan })
    }
}
