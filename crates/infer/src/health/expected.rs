//! What a row should have measured, on each machine that it may be from.

use std::cell::OnceCell;
use std::sync::Arc;

use collsim_base::{Collective, Error, Fidelity, OptionName, Result};
use collsim_machine::{Catalog, System};
use collsim_measure::{Library, Measurement, Run};
use collsim_sim::Options;

use crate::assume::{Candidate, Grade, machines_for, sound, wire};
use crate::calibrate::cases;

/// Of more ranks, several machines would take long, and an estimate errs far less than a tolerance allows.
const MOST_EXACT: u32 = 256;

/// A fit knows its machine's details, and stands for sound hardware while it has this share of that one's bandwidth.
const FIT_IS_SOUND: f64 = 0.85;

/// What runs are held against.
pub struct Standard<'a> {
    /// Without one, every machine that a log's GPU comes in.
    pub system: Option<&'a System>,
    pub catalog: &'a Arc<Catalog>,
    pub options: &'a Options<'a>,
    pub tolerances: Tolerances,
}

/// The shares of bandwidth that may be missing. One that is not set follows the data's noise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerances {
    /// Of what is expected.
    pub bandwidth: Option<f64>,
    /// Of the fleet's.
    pub host: Option<f64>,
    /// Of the neighbouring sizes'.
    pub dip: Option<f64>,
}

/// A machine is simulated once it is asked about.
pub struct Machines<'a> {
    row: Measurement,
    options: &'a Options<'a>,
    all: Vec<(Candidate, OnceCell<Result<ExpectedMachine>>)>,
}

#[derive(Clone)]
pub struct ExpectedMachine {
    pub grade: Grade,
    /// In the row's shape.
    pub system: Arc<System>,
    pub fidelity: Fidelity,
    /// Whether it is the given system without the inefficiencies of its fit.
    pub replaces_fit: bool,
    has_one_channel: bool,
    time_us: f64,
}

impl ExpectedMachine {
    /// Of its bandwidth, that `row` has.
    pub fn share(&self, row: &Measurement) -> f64 {
        self.time_us / row.time.0
    }
}

impl<'a> Machines<'a> {
    /// For rows like `row`, whatever their times.
    pub fn new(run: &Run, row: &Measurement, standard: &Standard<'a>) -> Result<Self> {
        let all = match standard.system {
            Some(system) => vec![Candidate { grade: Grade::Usual, is_faster: false, system: system.clone() }],
            None if run.library == Some(Library::Mpi) => {
                return Err(Error::new("an MPI log shows nothing of the machine")
                    .with_hint(format!("pass {}", OptionName::System)));
            }
            None => machines_for(run, row, standard.catalog)?,
        };
        let all = all.into_iter().map(|candidate| (candidate, OnceCell::new())).collect();
        // The library may have chosen badly, so its choice is no excuse.
        let free = Measurement { algorithm: None, protocol: None, channels: None, ..row.clone() };
        Ok(Self { row: if run.shows_choices { free } else { row.clone() }, options: standard.options, all })
    }

    fn expected(&self, index: usize) -> &Result<ExpectedMachine> {
        let (Candidate { grade, system, .. }, expected) = &self.all[index];
        expected.get_or_init(|| {
            let own = self.simulated(system, *grade)?;
            // At smaller sizes the software sets the pace, and only the fit knows that.
            let sound = sound(system, self.row.collective == Collective::SendRecv && own.has_one_channel)?
                .filter(|_| wire::is_large(&self.row))
                .map(|it| self.simulated(&it, *grade))
                .transpose()?;
            let sound = sound.filter(|it| it.time_us < FIT_IS_SOUND * own.time_us);
            Ok(sound.map_or(own, |it| ExpectedMachine { replaces_fit: true, ..it }))
        })
    }

    fn simulated(&self, system: &System, grade: Grade) -> Result<ExpectedMachine> {
        let case = cases(system, [&self.row]).remove(0)?;
        let patience = if self.row.ranks > MOST_EXACT { 0.0 } else { self.options.patience };
        let run = case.simulate(&Options { patience, ..*self.options })?;
        Ok(ExpectedMachine {
            grade,
            fidelity: run.fidelity,
            replaces_fit: false,
            has_one_channel: run.channels == Some(1),
            time_us: run.time.us(),
            system: case.system,
        })
    }

    /// The given one, or the most usual.
    pub fn first(&self) -> Result<&ExpectedMachine> {
        self.expected(0).as_ref().map_err(Error::clone)
    }

    /// That could explain `row`, and can run it.
    pub fn for_row(&self, row: &Measurement) -> impl Iterator<Item = &ExpectedMachine> {
        let is_fast = self.first().is_ok_and(|first| first.share(row) > 1.0);
        (0..self.all.len())
            .filter(move |&index| is_fast || !self.all[index].0.is_faster)
            .flat_map(|index| self.expected(index))
    }
}
