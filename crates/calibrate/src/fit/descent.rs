//! The fit of one system's parameters: simulate, minimise on the critical paths found so far, and again.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use collsim_measure::Measurement;
use collsim_sim::{Cost, Options, Record, Simulation};
use collsim_system::{Setting, System};
use collsim_terms::Result;
use collsim_units::Time;
use rayon::prelude::*;

use super::loss::Loss;
use super::parameter::Parameter;
use super::paths::{Path, Paths, slowdowns};
use crate::least_squares::{Residual, minimise};
use crate::{Case, cases, check_rows};

/// A row that costs more than this many flows is simulated in fewer of the rounds.
const CHEAP: u64 = 60_000;
/// Guesses are tried on at least this many rows, whatever they cost.
const FEWEST_TRIED: usize = 12;
const SCATTERED_STARTS: usize = 6;

#[derive(Clone)]
struct Row<'a> {
    measurement: &'a Measurement,
    /// What it takes at the start.
    first_time: Time,
    paths: Paths,
    /// About its flows, with building counted in.
    cost: u64,
    /// Rounds since it was last simulated.
    rested: u64,
    /// Whether it is simulated again, or known well enough.
    is_open: bool,
}

#[derive(Clone)]
pub(super) struct Descent<'a> {
    pub start: System,
    rows: Vec<Row<'a>>,
    by_cost: BTreeMap<Cost, Option<usize>>,
    pub parameters: Vec<Parameter>,
    pub at: Vec<f64>,
}

/// Rows that are too costly to try guesses on, set aside meanwhile.
pub(super) struct Aside<'a>(Vec<Row<'a>>);

impl<'a> Descent<'a> {
    /// Simulates every row at the start.
    pub fn new(start: System, rows: &[&'a Measurement]) -> Result<(Self, Aside<'a>)> {
        let row = |&measurement| Row {
            measurement,
            first_time: Time::NEVER,
            paths: Paths::default(),
            cost: 0,
            rested: 0,
            is_open: true,
        };
        let mut descent = Self {
            start,
            rows: rows.iter().map(row).collect(),
            by_cost: BTreeMap::new(),
            parameters: Vec::new(),
            at: Vec::new(),
        };
        descent.reopen()?;
        let mut costs: Vec<_> = descent.rows.iter().map(|row| row.cost).collect();
        costs.sort_unstable();
        let most = costs.iter().take(FEWEST_TRIED).fold(CHEAP, |most, &cost| most.max(cost));
        let aside = descent.rows.extract_if(.., |row| row.cost > most).collect();
        Ok((descent, Aside(aside)))
    }

    /// This fit under other settings, to be continued on the rows that they change. `None` if they change none.
    pub fn supposing(&self, settings: &[Setting], Aside(aside): &Aside) -> Result<Option<Self>> {
        let mut other = Self { start: self.start.with(settings)?, ..self.clone() };
        let aside: Vec<_> = aside.iter().map(|row| row.measurement).collect();
        check_rows(&other.start, &aside).into_iter().collect::<Result<()>>()?;
        other.reopen()?;
        Ok(other.rows.iter().any(|row| row.is_open).then_some(other))
    }

    /// Takes in the costly rows. What was known of them is out of date if the start has changed.
    pub fn with_all_rows(mut self, Aside(mut rows): Aside<'a>, start_changed: bool) -> Result<Self> {
        self.rows.iter_mut().for_each(|row| row.is_open = true);
        if start_changed {
            rows.iter_mut().for_each(|row| row.paths = Paths::default());
        }
        self.rows.append(&mut rows);
        self.simulate(|row| row.paths.is_empty())?;
        Ok(self)
    }

    /// Simulates all rows at the start, and opens those whose time there is new.
    fn reopen(&mut self) -> Result<()> {
        let at = std::mem::replace(&mut self.at, vec![0.0; self.parameters.len()]);
        for (index, simulation) in self.run(&|_| true)? {
            let row = &mut self.rows[index];
            row.is_open = row.first_time != simulation.time;
            if row.is_open {
                (row.first_time, row.paths) = (simulation.time, Paths::default());
                self.learn(index, &simulation);
            }
        }
        self.at[..at.len()].copy_from_slice(&at);
        Ok(())
    }

    pub fn system(&self) -> Result<System> {
        self.start.with(
            &self.parameters.iter().zip(&self.at).map(|(parameter, &at)| parameter.setting(at)).collect::<Vec<_>>(),
        )
    }

    /// Whether this explains the same rows so much better that chance is unlikely.
    pub fn beats(&self, other: &Self) -> bool {
        let loss = other.loss();
        let (own, others) = (self.objective(&self.at, loss), other.objective(&other.at, loss));
        own < (others - 10.0).min(0.85 * others)
    }

    /// Looks at the machine with slow links, slow kernels and a slow host in turn, to find the paths that would then
    /// be critical. Without them, a limit that does not bind at the start would never be tried.
    pub fn explored(mut self) -> Result<Self> {
        let at = self.at.clone();
        let is_link = |cost: Cost| matches!(cost, Cost::Level(..)) && cost.is_rate();
        let is_kernel = |cost: Cost| matches!(cost, Cost::Kernel(..)) && cost.is_rate();
        let is_host = |cost: Cost| matches!(cost, Cost::HostCall);
        let views: [&dyn Fn(Cost) -> f64; 4] = [
            &|cost| if is_kernel(cost) { 2.0 } else { 0.0 },
            &|cost| {
                if is_link(cost) {
                    2.0
                } else if is_kernel(cost) {
                    -1.0
                } else if is_host(cost) {
                    -2.0
                } else {
                    0.0
                }
            },
            &|cost| {
                if is_host(cost) {
                    2.0
                } else if is_link(cost) {
                    -2.0
                } else {
                    0.0
                }
            },
            &|cost| if cost.is_rate() || is_host(cost) { 0.0 } else { 1.5 },
        ];
        for view in views {
            self.by_cost
                .iter()
                .for_each(|(&cost, parameter)| parameter.iter().for_each(|&it| self.at[it] = view(cost)));
            self.simulate(|_| true)?;
        }
        self.at.fill(0.0);
        self.at[..at.len()].copy_from_slice(&at);
        Ok(self)
    }

    /// Stops early once the parameters rest.
    pub fn descended(mut self, rounds: usize) -> Result<Self> {
        for round in 0..rounds {
            let before = self.at.clone();
            self.minimise(round < 2);
            let rests = before.iter().zip(&self.at).all(|(before, now)| (before - now).abs() < 0.003);
            // A costly row's paths hold for long, since most of its time is transfer.
            self.simulate(|row| (round == 1 && row.cost < 20 * CHEAP) || row.rested * row.rested * CHEAP >= row.cost)?;
            if rests {
                break;
            }
        }
        self.minimise(false);
        Ok(self)
    }

    /// The errors in log time, with their slopes.
    pub fn errors(&self, at: &[f64], softness: f64) -> impl Iterator<Item = Residual> {
        let slowdowns = slowdowns(&self.parameters, at);
        self.rows.iter().map(move |row| row.paths.residual(row.measurement.time.0, &slowdowns, softness))
    }

    /// The median of predicted over measured time, on the largest quarter of the `chosen` rows; 1 if there are none.
    pub fn excess_on_large_rows(&self, chosen: impl Fn(&Measurement) -> bool) -> f64 {
        let all = self.rows.iter().map(|row| row.measurement).zip(self.errors(&self.at, 0.0));
        let mut errors: Vec<_> =
            all.filter(|(row, _)| chosen(row)).map(|(row, error)| (row.size, error.value)).collect();
        errors.sort_by_key(|&(size, _)| Reverse(size));
        errors.truncate(errors.len().div_ceil(4));
        errors.sort_by(|a, b| a.1.total_cmp(&b.1));
        errors.get(errors.len() / 2).map_or(1.0, |(_, error)| error.exp())
    }

    pub fn loss(&self) -> Loss {
        Loss::for_errors(self.errors(&self.at, 0.0).map(|error| error.value))
    }

    /// The rows' and the priors'.
    pub fn residuals(&self, at: &[f64], loss: Loss, softness: f64) -> Vec<Residual> {
        let prior = self.parameters.iter().enumerate().map(|(index, parameter)| {
            let (value, slope) = parameter.prior(at[index]);
            Residual { value, slopes: (0..at.len()).map(|other| if other == index { slope } else { 0.0 }).collect() }
        });
        self.errors(at, softness).map(|error| loss.weigh(error)).chain(prior).collect()
    }

    pub fn objective(&self, at: &[f64], loss: Loss) -> f64 {
        self.residuals(at, loss, 0.0).iter().map(|residual| residual.value * residual.value).sum()
    }

    /// From where it is and, if asked, from scattered starts too: the paths cost next to nothing to evaluate.
    fn minimise(&mut self, scatter: bool) {
        if self.at.is_empty() {
            return;
        }
        let loss = self.loss();
        let scattered = (0..if scatter { SCATTERED_STARTS } else { 0 }).map(|attempt| {
            // Multiples of the golden ratio spread evenly, and are the same on every run.
            let offset =
                |index: usize| ((attempt * 101 + 1) as f64 * (index + 1) as f64 * 0.618_033_988_749_895).fract() - 0.5;
            self.at.iter().enumerate().map(|(index, at)| 0.5 * at + 1.5 * offset(index)).collect()
        });
        let starts: Vec<Vec<f64>> = [self.at.clone()].into_iter().chain(scattered).collect();
        let found = starts.into_par_iter().map(|mut at| {
            for (loss, softness) in [(loss.gentler(), 0.1), (loss, 0.005)].into_iter().skip(usize::from(!scatter)) {
                at = minimise(&at, |at| self.residuals(at, loss, softness));
            }
            at
        });
        let found: Vec<_> = found.chain([self.at.clone()]).map(|at| (self.objective(&at, loss), at)).collect();
        self.at = found.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at)| at).unwrap_or_default();
    }

    fn simulate(&mut self, due: impl Fn(&Row) -> bool) -> Result<()> {
        self.rows.iter_mut().for_each(|row| row.rested += 1);
        let simulations = self.run(&|row| row.is_open && due(row))?;
        simulations.iter().for_each(|(index, simulation)| self.learn(*index, simulation));
        Ok(())
    }

    /// The rows that are `due`, by index.
    fn run(&self, due: &dyn Fn(&Row) -> bool) -> Result<Vec<(usize, Simulation)>> {
        let mut chosen: Vec<usize> = (0..self.rows.len()).filter(|&index| due(&self.rows[index])).collect();
        // The longest first, so that no core is left alone with one at the end.
        chosen.sort_by_key(|&index| {
            Reverse((
                self.rows[index].cost,
                self.rows[index].measurement.size * self.rows[index].measurement.ranks.into(),
            ))
        });
        let cases = cases(&self.system()?, chosen.iter().map(|&index| self.rows[index].measurement));
        let options = Options { record: Record::CriticalPath, ..Options::default() };
        let run = |case: Result<Case>| case?.simulate(&options).map(|it| Simulation { loads: Vec::new(), ..it });
        let mut simulations: Vec<_> =
            chosen.into_iter().zip(cases).par_bridge().map(|(index, case)| (index, run(case))).collect();
        simulations.sort_by_key(|&(index, _)| index);
        simulations.into_iter().map(|(index, simulation)| Ok((index, simulation?))).collect()
    }

    fn learn(&mut self, index: usize, simulation: &Simulation) {
        let path = self.path_of(simulation);
        let row = &mut self.rows[index];
        row.paths.add(path, &slowdowns(&self.parameters, &self.at));
        (row.cost, row.rested) = (simulation.effort.flows_simulated + 8 * simulation.effort.lanes as u64, 0);
    }

    /// A cost that has not been met before becomes a parameter.
    fn path_of(&mut self, simulation: &Simulation) -> Path {
        let (mut path, mut terms) = (Path::default(), BTreeMap::<usize, f64>::new());
        for share in &simulation.shares {
            let parameter = *self.by_cost.entry(share.cost).or_insert_with(|| {
                let new = Parameter::for_cost(&self.start, share.cost, simulation.protocol.is_some())?;
                self.parameters.iter().position(|known| known.key == new.key).or_else(|| {
                    self.parameters.push(new);
                    self.at.push(0.0);
                    Some(self.at.len() - 1)
                })
            });
            match parameter {
                Some(it) => {
                    *terms.entry(it).or_default() += share.time.us() / self.parameters[it].slowdown(self.at[it]).0
                }
                None => path.fixed += share.time.us(),
            }
        }
        Path { terms: terms.into_iter().collect(), ..path }
    }
}
