//! Predictions beside measurements.

use collsim_base::{Bytes, Error, Micros, Rank, Result};
use collsim_jobs::training::{Trainer, TrainingSetup};
use collsim_machine::{Rates, System};
use collsim_workload::training::{Layout, Workload};
use serde::Serialize;

use super::observed::{Observed, Timed};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Compared {
    pub system: String,
    pub workload: String,
    /// One of [`Compared::QUANTITIES`].
    pub quantity: &'static str,
    pub parallel: String,
    /// `None` for a whole step.
    pub rank: Option<Rank>,
    #[serde(flatten)]
    pub values: Values,
    pub error_pct: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Values {
    Time { time_us: Micros, predicted_us: Micros },
    Memory { peak_memory_mib: f64, predicted_mib: f64 },
}

impl Compared {
    /// One rank's wait for its host is its peers' exposed communication, so only the sum of the two is compared.
    pub const QUANTITIES: [&'static str; 4] = ["step", "computing", "exposed_and_free", "peak_memory"];
}

/// A workload on a system in each size that was measured.
pub(super) struct Bench<'a> {
    system: &'a str,
    workload: &'a str,
    trainers: Vec<(Rank, Trainer<'a>)>,
    rates: Rates,
}

impl<'a> Bench<'a> {
    pub fn new(
        system: &'a str,
        shapes: &'a [System],
        workload: &'a Workload,
        setup: &TrainingSetup<'a>,
    ) -> Result<Self> {
        let trainer = |shape: &'a System| Ok((shape.fabric().ranks(), Trainer::new(shape, workload, setup)?));
        let trainers = shapes.iter().map(trainer).collect::<Result<Vec<_>>>()?;
        let rates = trainers.first().ok_or_else(|| Error::new("the data has no rows"))?.1.device().rates;
        Ok(Self { system, workload: &workload.name, trainers, rates })
    }

    /// The system's, for this workload.
    pub fn rates(&self) -> Rates {
        self.rates
    }

    pub fn trainer(&self, layout: Layout) -> &Trainer<'a> {
        &self.trainers[self.trainers.partition_point(|&(ranks, _)| ranks < layout.ranks())].1
    }

    pub fn compare_all(&self, rates: &Rates, observed: &Observed) -> Result<Vec<Compared>> {
        let mut rows = self.compare_times(rates, &observed.times.iter().collect::<Vec<_>>())?;
        for &(layout, row) in &observed.memory {
            let predicted = self.trainer(layout).memory(layout)?[layout.stage_of(row.rank) as usize].peak();
            let [peak_memory_mib, predicted_mib] = [row.peak, predicted].map(Bytes::as_mib);
            let compared = self.row("peak_memory", layout, Some(row.rank), [peak_memory_mib, predicted_mib]);
            rows.push(Compared { values: Values::Memory { peak_memory_mib, predicted_mib }, ..compared });
        }
        Ok(rows)
    }

    pub fn compare_times(&self, rates: &Rates, times: &[&Timed]) -> Result<Vec<Compared>> {
        let mut rows = Vec::new();
        for &&Timed { layout, step: measured, ref ranks } in times {
            let step = self.trainer(layout).step_at(rates, layout)?;
            rows.push(self.row("step", layout, None, [measured.0, step.time.us()]));
            for trace in ranks {
                let computing = step.of_rank(trace.rank).0.computing;
                let idle = [trace.exposed.0 + trace.free.0, (step.time - computing).us()];
                rows.push(self.row("computing", layout, Some(trace.rank), [trace.computing.0, computing.us()]));
                // There is no relative error of nothing.
                rows.extend((idle[0] > 0.0).then(|| self.row("exposed_and_free", layout, Some(trace.rank), idle)));
            }
        }
        Ok(rows)
    }

    fn row(&self, quantity: &'static str, layout: Layout, rank: Option<Rank>, values: [f64; 2]) -> Compared {
        let [measured, predicted] = values;
        Compared {
            system: self.system.into(),
            workload: self.workload.into(),
            quantity,
            parallel: layout.to_string(),
            rank,
            values: Values::Time { time_us: Micros(measured), predicted_us: Micros(predicted) },
            error_pct: 100.0 * (predicted / measured - 1.0),
        }
    }
}
