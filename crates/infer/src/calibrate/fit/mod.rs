//! Fitting a few physical parameters, one set for all rows, to the logarithms of measured times.
//!
//! A search weighs the structures that the machine may have. The most probable, at its most probable costs, is the fitted
//! system. Members are then drawn from all of them, and say how else the machine could be.

mod cache;
mod facts;
mod findings;
mod initial_values;
mod members;
mod observations;
mod parameter;
mod paths;
mod pool;
mod prior;
mod search;
mod shifts;
mod views;

use cache::{PathCache, Structure};
use collsim_base::Result;
use collsim_collectives::Algorithm;
use collsim_machine::{Calibration, Cost, System};
use collsim_measure::Measurement;
use collsim_sim::Options;
pub use findings::Fitted;
use observations::Observations;
use parameter::Parameters;
pub use pool::Pool;
use prior::Sigmas;
use search::Search;

use crate::calibrate::cases;
use crate::calibrate::repeats::thinned;

/// Structures are weighed on the cheapest rows, up to so many flows in all and so many ranks each,
const SEARCHED_FLOWS: u64 = 2_000_000;
const SEARCHED_RANKS: u32 = 256;
/// but on at least so many, whatever they cost.
const FEWEST_SEARCHED: usize = 12;
/// Of the progress.
const SEARCHING: f64 = 0.8;

pub(crate) struct Fit {
    pub system: System,
    pub parameters: Vec<Fitted>,
    pub choices: Vec<String>,
    pub doubts: Vec<String>,
    /// With its costs and its members, and nothing of the data.
    pub record: Calibration,
}

pub(crate) fn fit(start: &System, pool: &Pool, rows: &[&Measurement], options: &Options) -> Result<Fit> {
    let (rows, report) = (&thinned(rows), |share: f64| _ = options.progress.inspect(|report| report(share)));
    // An earlier record says nothing of the system that comes out.
    let start = &start.uncalibrated()?;
    let algorithms =
        Vec::from_iter(cases(start, rows.iter().copied()).into_iter().flatten().map(|it| it.request.algorithm));
    let is_of_gpus = algorithms.iter().any(Algorithm::is_nccl);
    let has_fused = algorithms.iter().any(Algorithm::is_fused);
    let is_all_fused = algorithms.iter().all(Algorithm::is_fused) && start.has_gpus();
    let named = algorithms.iter().map(|it| it.name().to_owned()).filter(|name| name.parse::<Algorithm>().is_ok());
    let start = if is_of_gpus { &start.with_gpus()? } else { start };
    let start = &start.edit(|spec| initial_values::fill_in(spec, rows, named.collect()))?;
    let (seeded, sigmas) = if is_of_gpus { pool.inheritance(start)? } else { (start.clone(), Sigmas::new()) };
    // The kernels of a library that no row ran keep their costs.
    let is_open = |cost: &Cost| match cost {
        Cost::Fused(..) => has_fused,
        _ => !is_all_fused || matches!(cost, Cost::Level(..) | Cost::Bridge(..)),
    };
    let ((observations, calls), parameters) = (Observations::of(rows), Parameters::of(&seeded, &sigmas, is_open));
    let origin = vec![0.0; parameters.priors.len()];
    let mut cache = PathCache::new(seeded, parameters, calls, &Options { progress: None, ..*options });

    let first = cache.structures(vec![Vec::new()], &origin).remove(0)?;
    let cheap = observations.of_calls(cheapest(&mut cache, &first)?);
    let mut structures =
        Search { cache: &mut cache, observations: &cheap, report: &|it| report(SEARCHING * it) }.run(first)?;
    let best = &mut structures[0].0;
    cache.simulate(
        best,
        &best.at,
        &Vec::from_iter(observations.calls.iter().copied().filter(|it| !cheap.calls.contains(it))),
    )?;
    Search { cache: &mut cache, observations: &observations, report: &report }.settle(best, 2)?;
    let members = members::draw(&mut cache, &observations, &structures)?;

    let (best, all) = (&structures[0].0, &cache.parameters.all);
    let record = Calibration {
        costs: all.iter().map(|it| it.key.clone()).collect(),
        start: all.iter().map(|it| start.value(it.cost).unwrap_or_default()).collect(),
        start_facts: best.facts.iter().rev().map(|&fact| facts::undone(fact, &cache.start)).collect(),
        members,
        ..Calibration::default()
    };
    let parameters = findings::parameters(&cache, best, &record);
    let (choices, doubts) = (findings::choices(best), findings::doubts(&parameters, &record));
    // What no row pays for follows its family, if it has one that the rows have moved.
    let is_moved = |place: usize| parameters.iter().any(|it| it.0 == place) || best.at[place].abs() > 0.01;
    let system = cache.parameters.set_some(&best.base, &best.at, is_moved)?;
    Ok(Fit { system, parameters: parameters.into_iter().map(|it| it.1).collect(), choices, doubts, record })
}

/// The calls that a search can afford, in order.
fn cheapest(cache: &mut PathCache, structure: &Structure) -> Result<Vec<usize>> {
    let (mut calls, mut flows) = (Vec::from_iter(0..cache.calls.len()), 0);
    // Even to find out what a large job costs would take too long.
    calls.sort_by_key(|&call| cache.calls[call].ranks);
    calls.truncate(calls.partition_point(|&call| cache.calls[call].ranks <= SEARCHED_RANKS).max(FEWEST_SEARCHED));
    cache.cover(structure, &calls)?;
    calls.sort_by_key(|&call| cache.cost(structure, call));
    let is_affordable = |&&call: &&usize| {
        flows += cache.cost(structure, call);
        flows <= SEARCHED_FLOWS
    };
    calls.truncate(calls.iter().take_while(is_affordable).count().max(FEWEST_SEARCHED));
    calls.sort_unstable();
    Ok(calls)
}
