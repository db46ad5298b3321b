//! Calls as footprints: one flow over weighted links, and a latency.

use std::sync::Arc;

use collsim_base::{Bandwidth, Bytes, Result, Time};
use collsim_engine::{Connection, ConnectionId, Delivery, ResourceId, SpreadId};
use collsim_workload::graph::{CallId, Costs, Exchange, Graph};
use rustc_hash::FxHashMap;

use super::allocation::{Allocation, Demand, GroupShape, Pattern};
use super::classes::Classes;
use super::links::{Narrows, User, narrows};
use super::traffic::Loads;
use crate::Options;
use crate::lower::{Assembly, CallMaker, Side};

/// The most times a flow's rate that one link carries, which keeps its weight within the engine's range.
const HEAVIEST: f64 = 4096.0;

/// A class of groups.
struct Team {
    /// The classes of its ranks. The first runs its flows.
    classes: Vec<u32>,
    /// It goes at the pace of the slowest.
    shapes: Vec<(Arc<GroupShape>, Arc<Pattern>)>,
    /// The number of a narrows, and the load on it.
    loads: Vec<(u32, f32)>,
}

pub(super) struct Footprints {
    traffic_of: Vec<u32>,
    teams: FxHashMap<User, Team>,
    /// By kind of traffic, class of ranks, and whether they receive a message.
    team_of: FxHashMap<(u32, u32, bool), User>,
    /// Of each narrows, with the index of the efficiency that it is to be multiplied by.
    capacities: Vec<(Bandwidth, Option<u32>)>,
}

impl Footprints {
    pub fn of(graph: &Graph, loads: Loads, classes: &Classes) -> Self {
        let (mut teams, mut team_of) = (FxHashMap::default(), FxHashMap::default());
        for ((traffic, of_groups), kind) in loads.traffic.iter().zip(&classes.of_groups).zip(0..) {
            let members = graph.communicators[traffic.communicator as usize].groups();
            for ((group, members), &number) in traffic.groups.iter().zip(members).zip(of_groups) {
                let team = teams.entry((kind, number)).or_insert_with(|| {
                    let mut own = Vec::from_iter(members.iter().map(|&rank| classes.class_of[rank as usize]));
                    for (place, &class) in own.iter().enumerate() {
                        team_of
                            .insert((kind, class, traffic.exchange == Exchange::Message && place > 0), (kind, number));
                    }
                    own.sort_unstable();
                    own.dedup();
                    Team { classes: own, shapes: Vec::new(), loads: Vec::new() }
                });
                if !team.shapes.iter().any(|(shape, _)| Arc::ptr_eq(shape, &group.shape)) {
                    team.shapes.push((group.shape.clone(), group.pattern.clone()));
                }
            }
        }
        let mut capacities = Vec::new();
        for (Narrows { capacity, efficiency, loads }, number) in narrows(&loads, classes).into_iter().zip(0..) {
            capacities.push((capacity, efficiency));
            for (user, load) in loads {
                teams.entry(user).and_modify(|team| team.loads.push((number, load)));
            }
        }
        Self { traffic_of: loads.traffic_of, teams, team_of, capacities }
    }

    pub fn flows<'a>(
        &'a self,
        allocation: &'a Allocation,
        costs: &'a Costs,
        options: &'a Options,
    ) -> FootprintFlows<'a> {
        let (resources, flows, spreads, gates) = Default::default();
        FootprintFlows { footprints: self, allocation, costs, options, resources, flows, spreads, gates }
    }
}

/// The connections of one run.
pub(super) struct FootprintFlows<'a> {
    footprints: &'a Footprints,
    allocation: &'a Allocation,
    options: &'a Options<'a>,
    costs: &'a Costs,
    /// Made with the first flow.
    resources: Vec<ResourceId>,
    flows: FxHashMap<(CallId, User), (ConnectionId, Bytes)>,
    spreads: FxHashMap<User, SpreadId>,
    /// From a class to its team's first, and back.
    gates: FxHashMap<(CallId, u32), [ConnectionId; 2]>,
}

impl FootprintFlows<'_> {
    /// The connection that `user` runs a call on, and the bytes to send.
    fn flow(&mut self, assembly: &mut Assembly, id: CallId, user: User) -> Result<(ConnectionId, Bytes)> {
        if let Some(&known) = self.flows.get(&(id, user)) {
            return Ok(known);
        }
        let (call, team) = (self.costs.calls[id as usize], &self.footprints.teams[&user]);
        let mut slowest = ([Time::ZERO; 2], &team.shapes[0].1);
        for (shape, pattern) in &team.shapes {
            let times =
                self.allocation.time(shape, Demand::of(self.costs, &call), call.is_sized_exactly, self.options)?;
            slowest = if times > slowest.0 { (times, pattern) } else { slowest };
        }
        let ([alone, latency], pattern) = slowest;
        // Its rate is that of its busiest connection, so that it shares a link as its connections would.
        let heaviest = team.loads.iter().map(|it| f64::from(it.1)).fold(0.0, f64::max);
        let unit = team.shapes[0].1.most_bytes.max(heaviest / HEAVIEST).max(f64::MIN_POSITIVE);
        let size = (call.size.0 as f64).min(alone.seconds() / pattern.seconds);
        let moving = (alone - latency).seconds().max(size * pattern.seconds);
        let bytes = (size * unit * f64::from(call.times)).ceil();
        let rate = self.costs.share(call.efficiency) * bytes / (moving * f64::from(call.times));
        let limit = Bandwidth::from_bytes_per_second(rate.ceil() as u64);
        let latency = (alone - Time::from_us(1e6 * moving)) * call.times.into();
        let delivery = if call.exchange == Exchange::Message { Delivery::Whole } else { Delivery::Offloaded };

        for &(capacity, efficiency) in &self.footprints.capacities[self.resources.len()..] {
            self.resources.push(assembly.builder.resource(capacity.scaled(self.costs.share(efficiency))));
        }
        let connection = assembly.connection_of(id);
        assembly.builder.route(connection, Connection { latency, limit, slots: None, delivery }, &[]);
        let shares = team.loads.iter().map(|&(link, load)| (self.resources[link as usize], f64::from(load) / unit));
        let spread = *self.spreads.entry(user).or_insert_with(|| assembly.builder.spread(shares));
        assembly.builder.route_over(connection, spread, 0);
        Ok(*self.flows.entry((id, user)).or_insert((connection, Bytes(bytes as u64))))
    }

    fn gates(&mut self, assembly: &mut Assembly, call: CallId, class: u32) -> [ConnectionId; 2] {
        *self.gates.entry((call, class)).or_insert_with(|| [(); 2].map(|()| assembly.builder.connection()))
    }
}

impl CallMaker for FootprintFlows<'_> {
    fn take_part(&mut self, assembly: &mut Assembly, class: u32, call: CallId, side: Side) -> Result<()> {
        let footprints = self.footprints;
        let user = footprints.team_of[&(footprints.traffic_of[call as usize], class, side == Side::Receiver)];
        let ((flow, bytes), classes) = (self.flow(assembly, call, user)?, &footprints.teams[&user].classes);
        match side {
            Side::Sender => assembly.send(flow, bytes),
            Side::Receiver => assembly.receive(flow),
            Side::Member if class == classes[0] => {
                let gates = Vec::from_iter(classes[1..].iter().map(|&other| self.gates(assembly, call, other)));
                gates.iter().for_each(|&[come, _]| assembly.receive(come));
                assembly.start(flow, bytes);
                assembly.receive(flow);
                gates.iter().for_each(|&[_, go]| assembly.start(go, Bytes::ZERO));
            }
            Side::Member => {
                let [come, go] = self.gates(assembly, call, class);
                assembly.start(come, Bytes::ZERO);
                assembly.receive(go);
            }
        }
        Ok(())
    }
}
