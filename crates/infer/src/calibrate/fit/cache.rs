//! What the engine has shown of the rows: the critical paths of each way in which some structure runs each of them.
//!
//! Most structures run most rows alike, so a further one costs few simulations.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use collsim_base::{Bytes, Fidelity, Protocol, Result};
use collsim_collectives::Algorithm;
use collsim_machine::{Fact, System};
use collsim_measure::Measurement;
use collsim_sim::{Options, Outcome, Record, plan};
use rayon::prelude::*;

use super::parameter::Parameters;
use super::paths::{CriticalPaths, Path};
use super::prior;
use crate::calibrate::{RowCall, cases};

/// Up to this size a row shows its fixed costs, whatever their share.
const ALL_LATENCY: Bytes = Bytes::kib(64);
/// What an estimate costs, in flows.
const ESTIMATING: u64 = 1_000_000;

/// One way in which a machine could be built and set up, and the costs that then suit the rows best.
#[derive(Clone)]
pub(super) struct Structure {
    pub facts: Vec<Fact>,
    /// The start, with those facts.
    pub base: System,
    /// Of each call, among those of the cache.
    pub ways: Vec<usize>,
    /// The unknowns.
    pub at: Vec<f64>,
}

/// All that can make two structures differ in the time of one call, at equal costs.
#[derive(PartialEq)]
struct Signature {
    choice: Option<(Algorithm, Protocol, u32)>,
    facts: Vec<Fact>,
}

/// One way in which a call can run.
pub(super) struct CachedWay {
    signature: Signature,
    pub paths: CriticalPaths,
    cost: u64,
    /// Whether it has been run in each view.
    is_explored: bool,
}

pub(super) struct PathCache<'a> {
    pub start: System,
    pub parameters: Parameters,
    /// One row of each kind.
    pub calls: Vec<&'a Measurement>,
    pub ways: Vec<CachedWay>,
    ways_of_calls: Vec<Vec<usize>>,
    /// Of each parameter: whether some row can tell it from the model's error.
    is_identifiable: Vec<bool>,
    options: Options<'a>,
}

/// Whether `fact` can change the time of a `call` for which NCCL makes the same `choice`.
fn bears_on(fact: Fact, call: &Measurement, choice: Option<&(Algorithm, Protocol, u32)>) -> bool {
    let is_ll = choice.is_some_and(|(_, protocol, _)| *protocol == Protocol::Ll);
    match fact {
        Fact::Cpu(_)
        | Fact::NicLatency(_)
        | Fact::NvlsChannels(_)
        | Fact::Ll128(_)
        | Fact::AllPairsGpus(_)
        | Fact::Shift(_) => false,
        Fact::Version(_) | Fact::NodeRate(_) | Fact::Flit(_) => true,
        Fact::NicPath(_) | Fact::NicRate(_) | Fact::Nics(_) | Fact::NetworkFlit(_) => call.nodes > 1,
        Fact::SendChunk(_) => call.nodes > 1 && call.collective.is_point_to_point(),
        Fact::EagerSize(_) => call.nodes > 1 && is_ll,
        Fact::RampSize(_) => is_ll,
        Fact::OneShotBelow(_) => call.is_fused() && call.gating.is_none(),
        Fact::Offload(size) => call.size <= size,
        Fact::LargeCalls(from) => call.size >= from && call.algorithm.is_none(),
    }
}

impl<'a> PathCache<'a> {
    pub fn new(start: System, parameters: Parameters, calls: Vec<&'a Measurement>, options: &Options<'a>) -> Self {
        let (ways_of_calls, options) = (
            vec![Vec::new(); calls.len()],
            Options { record: Record::CriticalPath, fidelity: Fidelity::Auto, ..*options },
        );
        let is_identifiable = vec![false; parameters.all.len()];
        Self { start, parameters, calls, ways: Vec::new(), ways_of_calls, is_identifiable, options }
    }

    /// One for each list of `facts`, or why some row cannot run under those. Nothing is simulated.
    pub fn structures(&mut self, facts: Vec<Vec<Fact>>, at: &[f64]) -> Vec<Result<Structure>> {
        let sign = |facts: &[Fact], call: &Measurement, RowCall { system, request }: RowCall| {
            let planned = request.algorithm.is_nccl().then(|| plan(&system, &request)).transpose()?;
            let choice = planned.and_then(|it| it.nccl.map(|nccl| (it.algorithm, nccl.protocol, nccl.channels)));
            let facts = facts.iter().copied().filter(|&fact| bears_on(fact, call, choice.as_ref())).collect();
            Ok(Signature { choice, facts })
        };
        let signed = |facts: Vec<Fact>| {
            let base = self.start.supposing(&facts)?;
            let cases = self.calls.iter().zip(cases(&base, self.calls.iter().copied()));
            Ok((cases.map(|(call, case)| sign(&facts, call, case?)).collect::<Result<Vec<_>>>()?, base, facts))
        };
        let signed: Vec<Result<_>> = facts.into_par_iter().map(signed).collect();
        let structure = |signed: Result<(Vec<Signature>, _, _)>| {
            let (signatures, base, facts) = signed?;
            let ways = signatures.into_iter().enumerate().map(|(call, signature)| self.way(call, signature)).collect();
            Ok(Structure { facts, base, ways, at: at.into() })
        };
        signed.into_iter().map(structure).collect()
    }

    fn way(&mut self, call: usize, signature: Signature) -> usize {
        let known = self.ways_of_calls[call].iter().copied().find(|&way| self.ways[way].signature == signature);
        known.unwrap_or_else(|| {
            let cost = self.ways_of_calls[call].first().map_or(0, |&first| self.ways[first].cost);
            self.ways_of_calls[call].push(self.ways.len());
            self.ways.push(CachedWay { signature, paths: CriticalPaths::default(), cost, is_explored: false });
            self.ways.len() - 1
        })
    }

    /// About the flows of a `call`, with building counted in; 0 if it has never been run.
    pub fn cost(&self, structure: &Structure, call: usize) -> u64 {
        self.ways[structure.ways[call]].cost
    }

    /// What the paths take each parameter to be `at` a point.
    pub fn slowdowns(&self, at: &[f64]) -> Vec<(f64, f64)> {
        let all = self.parameters.slowdowns(at).into_iter().zip(&self.is_identifiable);
        all.map(|(slowdown, &is_identifiable)| if is_identifiable { slowdown } else { (1.0, 0.0) }).collect()
    }

    /// Runs those of the `calls` whose way is new.
    pub fn cover(&mut self, structure: &Structure, calls: &[usize]) -> Result<()> {
        let new = calls.iter().copied().filter(|&call| self.ways[structure.ways[call]].paths.is_empty());
        self.simulate(structure, &structure.at, &Vec::from_iter(new))
    }

    /// Runs those of the `calls` in each view that have not been.
    pub fn explore(&mut self, structure: &Structure, calls: &[usize]) -> Result<()> {
        let new = Vec::from_iter(calls.iter().copied().filter(|&call| !self.ways[structure.ways[call]].is_explored));
        new.iter().for_each(|&call| self.ways[structure.ways[call]].is_explored = true);
        for moves in self.parameters.views() {
            self.simulate(structure, &Vec::from_iter(structure.at.iter().zip(moves).map(|(at, by)| at + by)), &new)?;
        }
        Ok(())
    }

    /// Runs the `calls` of `structure` with the costs `at` a point, and keeps their paths.
    pub fn simulate(&mut self, structure: &Structure, at: &[f64], calls: &[usize]) -> Result<()> {
        let mut calls = calls.to_vec();
        // The longest first, so that no core is left alone with one at the end.
        calls.sort_by_key(|&it| Reverse((self.cost(structure, it), self.calls[it].size * self.calls[it].ranks.into())));
        let (system, slowdowns) = (self.parameters.set(&structure.base, at)?, self.parameters.slowdowns(at));
        let run = |case: Result<RowCall>| {
            let outcome = case?.simulate(&self.options)?;
            let estimating = ESTIMATING * u64::from(outcome.fidelity == Fidelity::Estimated);
            Ok((self.path_of(&outcome), outcome.effort.flows_simulated + 8 * outcome.effort.lanes as u64 + estimating))
        };
        let cases = calls.iter().copied().zip(cases(&system, calls.iter().map(|&call| self.calls[call])));
        let runs: BTreeMap<_, Result<_>> = cases.par_bridge().map(|(call, case)| (call, run(case))).collect();
        for (call, run) in runs {
            let ((mut path, cost), own, row) = (run?, structure.ways[call], self.calls[call]);
            for (parameter, time) in &mut path.terms {
                let at_start = *time / slowdowns[*parameter].0;
                let paid = self.parameters.all[*parameter].cost;
                self.is_identifiable[*parameter] |=
                    (!paid.is_rate() && row.size <= ALL_LATENCY) || at_start > prior::least_share(paid) * row.time.0;
                *time = at_start;
            }
            // A fact that changes nothing here is taken to change nothing elsewhere.
            let mut others = self.ways_of_calls[call].iter().map(|&way| &self.ways[way]);
            let twin = others.find(|way| way.paths.has_one_like(&path)).filter(|_| self.ways[own].paths.is_empty());
            if let Some(known) = twin.map(|twin| (twin.paths.clone(), twin.is_explored)) {
                let way = &mut self.ways[own];
                (way.paths, way.is_explored) = known;
            }
            self.ways[own].paths.add(path, &slowdowns);
            self.ways[own].cost = cost;
        }
        Ok(())
    }

    /// With the times that its parameters took in that run.
    fn path_of(&self, outcome: &Outcome) -> Path {
        let (mut fixed, mut terms) = (0.0, BTreeMap::<usize, f64>::new());
        for share in &outcome.shares {
            match share.cost().and_then(|cost| self.parameters.place_of(cost)) {
                Some(parameter) => *terms.entry(parameter).or_default() += share.time.us(),
                None => fixed += share.time.us(),
            }
        }
        Path { fixed, terms: terms.into_iter().collect() }
    }
}
