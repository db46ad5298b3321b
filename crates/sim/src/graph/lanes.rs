//! Calls as the lanes of their schedules, which each rank starts and awaits. Footprints are judged against this.

use collsim_base::{Bytes, OptionName, Rank, Result, Time};
use collsim_machine::{Cost, System};
use collsim_workload::graph::{CallId, Exchange, Graph};
use rustc_hash::FxHashMap;

use super::allocation::{Allocation, Demand};
use crate::execute::{Execution, Streams};
use crate::lower::{Assembly, Batch, CallMaker, LaneGate, Side, Start, tally};
use crate::plan::{Placed, Throttle};
use crate::tally::Tally;
use crate::{Options, Outcome, Plan, Ranks, Watch};

/// To plan one, which each needs by itself.
const SECONDS_A_CALL: f64 = 7.5e-5;

/// Each call in each group that runs it, and how often in all.
fn uses(graph: &Graph) -> impl Iterator<Item = (CallId, &[Rank], u64)> {
    let mut roles_of = vec![FxHashMap::default(); graph.costs.calls.len()];
    for (starts, role) in graph.starts().into_iter().zip(0..) {
        starts.into_iter().for_each(|(call, count)| _ = roles_of[call as usize].insert(role, count));
    }
    graph.costs.calls.iter().zip(roles_of).zip(0..).flat_map(move |((call, roles), id)| {
        graph.communicators[call.communicator as usize].groups().filter_map(move |group| {
            let runs = roles.get(&graph.role_of[group[0] as usize])?.saturating_mul(call.times.into());
            (runs > 0).then_some((id, group, runs))
        })
    })
}

/// What the calls need, judged by one group of each. `None` once its flows pass `most`.
fn count(system: &System, graph: &Graph, allocation: &Allocation, most: f64) -> Result<Option<Tally>> {
    // Every rank of a call sends at least once, and counting that needs no schedule.
    if uses(graph).map(|(_, group, runs)| (group.len() - 1) as f64 * runs as f64).sum::<f64>() > most {
        return Ok(None);
    }
    let (mut all, mut known) = (Tally::default(), None);
    for (id, group, runs) in uses(graph) {
        let (call, fabric) = (graph.costs.calls[id as usize], system.fabric());
        let one = match known {
            Some((known, work)) if known == id => work,
            _ => {
                let mut demand = Demand::of(&graph.costs, &call);
                if call.exchange == Exchange::Message {
                    // Tally is counted from the rank that has least, which must not be the receiver.
                    demand.exchange = Exchange::Collective(call.exchange.collective());
                }
                let (plan, places) = allocation.plan(system, demand, &allocation.devices_of(group))?;
                known.insert((id, tally(fabric, &Placed::new(plan, Some(&places))))).1
            }
        };
        // Each lane also has two gates.
        (all.connections, all.steps) = (all.connections + 3.0 * one.connections, all.steps + one.steps);
        (all.hops, all.flows) = (all.hops + one.hops, all.flows + (one.flows + 2.0 * one.connections) * runs as f64);
        if all.flows > most {
            return Ok(None);
        }
    }
    Ok(Some(all))
}

/// That a run would take. The count stops once it is past `enough`.
pub(super) fn seconds(system: &System, graph: &Graph, allocation: &Allocation, enough: f64) -> Result<f64> {
    let planning = graph.costs.calls.len() as f64 * SECONDS_A_CALL;
    let all = if planning > enough { None } else { count(system, graph, allocation, Tally::flows_in(enough))? };
    Ok(all.map_or(f64::INFINITY, Tally::seconds))
}

/// For each call, rank and side: the host's time, and the gates of its lanes.
struct Gates<'a> {
    graph: &'a Graph,
    gates: FxHashMap<(CallId, Rank, bool), (Time, Vec<LaneGate>)>,
}

pub(super) fn run(
    system: &System,
    graph: &Graph,
    allocation: &Allocation,
    watch: Watch,
    options: &Options,
) -> Result<Outcome> {
    let limits = options.limits;
    let work = count(system, graph, allocation, f64::INFINITY)?.unwrap_or_default();
    let hint = format!("{} estimated runs each call as one flow", OptionName::Fidelity);
    limits.check(work, false, false).map_err(|error| error.with_hint(hint))?;

    let uses = Vec::from_iter(uses(graph));
    let plan = |&(id, group, _): &(CallId, &[Rank], u64)| {
        let call = graph.costs.calls[id as usize];
        options
            .proceed()
            .and_then(|()| allocation.plan(system, Demand::of(&graph.costs, &call), &allocation.devices_of(group)))
    };
    let (plans, places): (Vec<Plan>, Vec<_>) = uses.iter().map(plan).collect::<Result<_>>()?;
    let has_rivals = graph.costs.mixes_efficiencies();
    let throttles = uses.iter().map(|it| Throttle::of(&graph.costs, &graph.costs.calls[it.0 as usize], has_rivals));
    let job = |((plan, places), throttle)| Placed::new(plan, Some(places)).throttled(throttle);
    let jobs = Vec::from_iter(plans.into_iter().zip(places.iter().map(Vec::as_slice)).zip(throttles).map(job));
    let (mut manners, mut hosts) = (Vec::new(), Vec::new());
    for &(id, group, runs) in &uses {
        let (call, devices) = (graph.costs.calls[id as usize], allocation.devices_of(group));
        let ungated = (call.exchange == Exchange::Message).then(|| devices[1]);
        let request = allocation.request(Demand::of(&graph.costs, &call), devices.into());
        let batch = Batch::new(system, &request, group.len() as Rank);
        hosts.push(batch.mean(Time::ZERO, Vec::new())?.0);
        let runs = runs.try_into().map_err(|_| limits.too_many_flows(runs))?;
        manners.push((batch, Start::ByStreams { runs, ungated }));
    }
    let execution = Execution::new(system, &jobs, &manners, work, options)?;

    let mut gates = FxHashMap::default();
    for of_job in execution.lowered.gates.chunk_by(|a, b| a.0 == b.0) {
        let (job, (id, group, _)) = (of_job[0].0 as usize, uses[of_job[0].0 as usize]);
        let rank_of = FxHashMap::from_iter(allocation.devices_of(group).into_iter().zip(group.iter().copied()));
        for &(_, actor, gate) in of_job {
            let rank = rank_of[&places[job][actor as usize]];
            let receives = graph.costs.calls[id as usize].exchange == Exchange::Message && rank == group[1];
            let host = if receives { Time::ZERO } else { hosts[job] };
            gates.entry((id, rank, receives)).or_insert((host, Vec::new())).1.push(gate);
        }
    }
    let all = Vec::from_iter(0..graph.ranks());
    let streams = Streams { graph, costs: &graph.costs, firsts: &all, devices: allocation.devices(), watch };
    let outcome = execution.run_streams(streams, &mut Gates { graph, gates })?;
    Ok(Outcome { ranks: Ranks { class_of: all, ..outcome.ranks }, ..outcome })
}

impl CallMaker for Gates<'_> {
    fn take_part(&mut self, assembly: &mut Assembly, rank: u32, call: CallId, side: Side) -> Result<()> {
        let Some((host, gates)) = self.gates.get(&(call, rank, side == Side::Receiver)) else { return Ok(()) };
        assembly.code.repeat(self.graph.costs.calls[call as usize].times);
        assembly.pause(Cost::HostCall, *host);
        gates.iter().filter_map(|gate| gate.start).for_each(|start| assembly.start(start, Bytes::ZERO));
        gates.iter().for_each(|gate| assembly.receive(gate.end));
        assembly.code.end();
        Ok(())
    }
}
