//! The fit of one system's parameters: simulate, minimise on the critical paths found so far, and again.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use collsim_base::{Bytes, Result, Time, median};
use collsim_machine::{Cost, System};
use collsim_measure::Measurement;
use collsim_sim::{Options, Outcome, Record};
use rayon::prelude::*;

use super::loss::Loss;
use super::objective::Objective;
use super::parameter::Parameter;
use super::paths::{CriticalPaths, Path, slowdowns};
use super::prior::{Family, Spreads};
use super::views::VIEWS;
use crate::calibrate::{RowCall, cases, check_rows};

/// A row that costs more than this many flows is simulated in fewer of the rounds.
const CHEAP: u64 = 60_000;
/// Guesses are tried on at least this many rows, whatever they cost.
const FEWEST_TRIED: usize = 12;
/// A row this small shows fixed costs, however large they are.
const ALL_LATENCY: Bytes = Bytes::kib(64);

/// Rounds of simulating and minimising, and the scattered starts of the first two.
#[derive(Clone, Copy)]
pub(super) struct FitBudget {
    pub rounds: usize,
    pub starts: usize,
}

/// What a guess must do to be kept.
#[derive(Clone, Copy)]
pub(super) struct Hurdle {
    /// Change so many rows,
    pub rows: usize,
    /// save so much of the loss, which is in squared standard deviations,
    pub gain: f64,
    /// and save this share of the loss on those rows.
    pub share: f64,
}

#[derive(Clone)]
pub(super) struct FitRow<'a> {
    pub measurement: &'a Measurement,
    /// What it takes at the start.
    first_time: Time,
    pub paths: CriticalPaths,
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
    pub rows: Vec<FitRow<'a>>,
    inherited: Spreads,
    least_noise: f64,
    pub options: Options<'a>,
    by_cost: BTreeMap<Cost, Option<usize>>,
    pub parameters: Vec<Parameter>,
    /// The unknowns of the [`Objective`].
    pub at: Vec<f64>,
}

/// Rows that are too costly to try guesses on, set aside meanwhile.
pub(super) struct Aside<'a>(Vec<FitRow<'a>>);

impl<'a> Descent<'a> {
    /// Simulates every row at the start.
    pub fn new(
        start: System,
        rows: &[&'a Measurement],
        inherited: Spreads,
        least_noise: f64,
        options: &Options<'a>,
    ) -> Result<(Self, Aside<'a>)> {
        let row = |&measurement| FitRow {
            measurement,
            first_time: Time::NEVER,
            paths: CriticalPaths::default(),
            cost: 0,
            rested: 0,
            is_open: true,
        };
        let mut descent = Self {
            start,
            rows: rows.iter().map(row).collect(),
            inherited,
            least_noise,
            options: Options { record: Record::CriticalPath, ..*options },
            by_cost: BTreeMap::new(),
            parameters: Vec::new(),
            at: vec![0.0; Family::ALL.len()],
        };
        descent.reopen()?;
        let mut costs: Vec<_> = descent.rows.iter().map(|row| row.cost).collect();
        costs.sort_unstable();
        let most = costs.iter().take(FEWEST_TRIED).fold(CHEAP, |most, &cost| most.max(cost));
        let aside = descent.rows.extract_if(.., |row| row.cost > most).collect();
        Ok((descent, Aside(aside)))
    }

    /// This fit from another `start`, to be continued on the rows that this changes. `None` if it changes none.
    pub fn supposing(&self, start: System, Aside(aside): &Aside) -> Result<Option<Self>> {
        let mut other = Self { start, ..self.clone() };
        let aside: Vec<_> = aside.iter().map(|row| row.measurement).collect();
        check_rows(&other.start, &aside).into_iter().collect::<Result<()>>()?;
        other.reopen()?;
        Ok(other.rows.iter().any(|row| row.is_open).then_some(other))
    }

    /// Takes in the costly rows. What was known of them is out of date if the start has changed.
    pub fn with_all_rows(mut self, Aside(mut rows): Aside<'a>, start_changed: bool) -> Result<Self> {
        self.rows.iter_mut().for_each(|row| row.is_open = true);
        if start_changed {
            rows.iter_mut().for_each(|row| row.paths = CriticalPaths::default());
        }
        self.rows.append(&mut rows);
        self.simulate(|row| row.paths.is_empty())?;
        Ok(self)
    }

    /// Simulates all rows at the start, and opens those whose time there is new.
    fn reopen(&mut self) -> Result<()> {
        let at = self.at.clone();
        self.at.fill(0.0);
        for (index, simulation) in self.run(&|_| true)? {
            let row = &mut self.rows[index];
            row.is_open = row.first_time != simulation.time;
            if row.is_open {
                (row.first_time, row.paths) = (simulation.time, CriticalPaths::default());
                self.learn(index, &simulation);
            }
        }
        self.return_to(&at);
        Ok(())
    }

    /// Parameters that have been met since are put where their families are.
    fn return_to(&mut self, at: &[f64]) {
        let (known, families) = at.split_at(at.len() - Family::ALL.len());
        let new = self.parameters[known.len()..].iter().map(|it| it.family.map_or(0.0, |it| families[it as usize]));
        self.at = known.iter().copied().chain(new).chain(families.iter().copied()).collect();
    }

    /// Where the fit has put what the members of `family` share.
    pub fn centre(&self, family: Option<Family>) -> f64 {
        family.map_or(0.0, |family| self.at[self.parameters.len() + family as usize])
    }

    pub fn system(&self) -> Result<System> {
        self.start.edit(|spec| self.parameters.iter().zip(&self.at).for_each(|(it, &at)| it.set(spec, at)))
    }

    /// How many rows a supposition has changed.
    pub fn changed_rows(&self) -> usize {
        self.rows.iter().filter(|row| row.is_open).count()
    }

    /// Whether this supposition explains the rows so much better that chance is unlikely: by over a `share` of the
    /// loss on those that it changes.
    pub fn beats(&self, other: &Self, Hurdle { gain: least, share, .. }: Hurdle) -> bool {
        let before = other.judgement();
        let losses = self.rows.iter().zip(before.residuals(&other.at, before.loss, 0.0));
        let at_stake: f64 = losses.filter(|(row, _)| row.is_open).map(|(_, it)| it.value * it.value).sum();
        let gain = before.value(&other.at) - Objective { loss: before.loss, ..self.objective() }.value(&self.at);
        gain > least.max(share * at_stake)
    }

    /// Looks at the machine in each of the [`VIEWS`], to find the paths that would then be critical. Without them, a limit that
    /// does not bind at the start would never be tried.
    pub fn explored(mut self) -> Result<Self> {
        let at = self.at.clone();
        for view in VIEWS {
            let known = self.by_cost.iter().filter_map(|(&cost, &parameter)| Some((parameter?, view(cost))));
            known.for_each(|(parameter, moved)| self.at[parameter] = moved);
            if self.at[..self.parameters.len()].iter().any(|&moved| moved != 0.0) {
                self.simulate(|_| true)?;
            }
        }
        self.return_to(&at);
        self.weigh_parameters();
        Ok(self)
    }

    fn weigh_parameters(&mut self) {
        for (index, parameter) in self.parameters.iter_mut().enumerate() {
            parameter.is_felt = self.rows.iter().any(|FitRow { measurement, paths, .. }| {
                let least_share = if measurement.size <= ALL_LATENCY { 0.0 } else { parameter.least_share };
                parameter.least_share == 0.0 || paths.time_of(index) > least_share * measurement.time.0
            });
        }
    }

    /// Stops early once the parameters rest.
    pub fn descended(mut self, FitBudget { rounds, starts }: FitBudget) -> Result<Self> {
        for round in 0..rounds {
            let before = self.at.clone();
            self.minimise(if round < 2 { starts } else { 0 });
            let rests = before.iter().zip(&self.at).all(|(before, now)| (before - now).abs() < 0.003);
            // A costly row's paths hold for long, since most of its time is transfer.
            self.simulate(|row| (round == 1 && row.cost < 20 * CHEAP) || row.rested * row.rested * CHEAP >= row.cost)?;
            if rests {
                break;
            }
        }
        self.minimise(0);
        Ok(self)
    }

    /// In log time.
    pub fn errors(&self) -> impl Iterator<Item = f64> {
        let slowdowns = slowdowns(&self.parameters, &self.at);
        self.rows.iter().map(move |row| row.paths.residual(row.measurement.time.0, &slowdowns, 0.0).value)
    }

    /// The median of predicted over measured time, on the largest quarter of the `chosen` rows; 1 if there are none.
    pub fn excess_on_large_rows(&self, chosen: impl Fn(&Measurement) -> bool) -> f64 {
        let all = self.rows.iter().map(|row| row.measurement).zip(self.errors());
        let mut errors: Vec<_> = all.filter(|(row, _)| chosen(row)).map(|(row, error)| (row.size, error)).collect();
        errors.sort_by_key(|&(size, _)| Reverse(size));
        errors.truncate(errors.len().div_ceil(4));
        median(errors.into_iter().map(|(_, error)| error)).map_or(1.0, f64::exp)
    }

    pub fn objective(&self) -> Objective<'_> {
        let rows = self.rows.iter().map(|row| (row.measurement.time.0, &row.paths)).collect();
        Objective { parameters: &self.parameters, rows, loss: Loss::for_errors(self.errors(), self.least_noise) }
    }

    /// The objective by which discrete choices are judged. A very close fit must not make a trifle look decisive.
    pub fn judgement(&self) -> Objective<'_> {
        Objective { loss: Loss::for_errors(self.errors(), self.least_noise * 1.7), ..self.objective() }
    }

    fn minimise(&mut self, starts: usize) {
        self.at = self.objective().minimum(&self.at, starts);
    }

    fn simulate(&mut self, due: impl Fn(&FitRow) -> bool) -> Result<()> {
        self.rows.iter_mut().for_each(|row| row.rested += 1);
        let simulations = self.run(&|row| row.is_open && due(row))?;
        simulations.iter().for_each(|(index, simulation)| self.learn(*index, simulation));
        Ok(())
    }

    /// The rows that are `due`, by index.
    fn run(&self, due: &dyn Fn(&FitRow) -> bool) -> Result<Vec<(usize, Outcome)>> {
        let mut chosen: Vec<usize> = (0..self.rows.len()).filter(|&index| due(&self.rows[index])).collect();
        // The longest first, so that no core is left alone with one at the end.
        chosen.sort_by_key(|&index| {
            Reverse((
                self.rows[index].cost,
                self.rows[index].measurement.size * self.rows[index].measurement.ranks.into(),
            ))
        });
        let cases = cases(&self.system()?, chosen.iter().map(|&index| self.rows[index].measurement));
        let run = |case: Result<RowCall>| case?.simulate(&self.options).map(|it| Outcome { loads: Vec::new(), ..it });
        let mut simulations: Vec<_> =
            chosen.into_iter().zip(cases).par_bridge().map(|(index, case)| (index, run(case))).collect();
        simulations.sort_by_key(|&(index, _)| index);
        simulations.into_iter().map(|(index, simulation)| Ok((index, simulation?))).collect()
    }

    fn learn(&mut self, index: usize, simulation: &Outcome) {
        let path = self.path_of(simulation);
        let row = &mut self.rows[index];
        row.paths.add(path, &slowdowns(&self.parameters, &self.at));
        (row.cost, row.rested) = (simulation.effort.flows_simulated + 8 * simulation.effort.lanes as u64, 0);
    }

    /// The parameter that sets `cost`, with the spread of its prior.
    pub fn parameter_for(&self, cost: Cost, of_nccl: bool) -> Option<Parameter> {
        let mut parameter = Parameter::for_cost(&self.start, cost, of_nccl)?;
        parameter.spread = self.inherited.get(&cost).copied().unwrap_or(parameter.spread);
        Some(parameter)
    }

    /// A cost that has not been met before becomes a parameter.
    fn parameter_of(&mut self, cost: Cost, of_nccl: bool) -> Option<usize> {
        if let Some(&known) = self.by_cost.get(&cost) {
            return known;
        }
        let index = self.parameter_for(cost, of_nccl).map(|new| {
            self.parameters.iter().position(|known| known.cost == new.cost).unwrap_or_else(|| {
                self.at.insert(self.parameters.len(), 0.0);
                self.parameters.push(new);
                self.parameters.len() - 1
            })
        });
        *self.by_cost.entry(cost).or_insert(index)
    }

    pub fn path_of(&mut self, simulation: &Outcome) -> Path {
        let (mut path, mut terms) = (Path::default(), BTreeMap::<usize, f64>::new());
        for share in &simulation.shares {
            match share.cost().and_then(|cost| self.parameter_of(cost, simulation.protocol.is_some())) {
                Some(it) => {
                    *terms.entry(it).or_default() += share.time.us() / self.parameters[it].felt_slowdown(self.at[it]).0
                }
                None => path.fixed += share.time.us(),
            }
        }
        Path { terms: terms.into_iter().collect(), ..path }
    }
}
