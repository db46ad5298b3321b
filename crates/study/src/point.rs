//! One choice on every axis, and the rows that it gives.

use collsim_base::{Bytes, Collective, Error, Method, Protocol, Result};
use collsim_collectives::Algorithm;
use collsim_jobs::training::TrainingSetup;
use collsim_machine::{Fault, Invalid, Setting, System};
use collsim_sim::{JudgedRow, Options, Placement, Request, predict};
use collsim_workload::trace::Recording;
use collsim_workload::training::{Layout, Workload};
use rayon::prelude::*;
use serde_json::json;

use crate::axis::{AxisValue, StudyAxis, column};
use crate::failures::{Failing, FailureSearch, worst};
use crate::outcome::{COST, Fields, StudyRow, row};
use crate::{Study, replay, training};

pub struct Point<'a> {
    study: &'a Study,
    labels: Fields,
    base: usize,
    settings: Vec<Setting>,
    nodes: Option<u32>,
    ranks: Option<u32>,
    seed: u64,
    failing: Option<Failing>,
    faults: &'a [Fault],
    placement: Placement,
    collective: Option<Collective>,
    algorithm: Option<&'a Algorithm>,
    all_algorithms: bool,
    protocol: Option<Protocol>,
    /// An earlier point differs from this one only in its protocol.
    is_further_protocol: bool,
    size: Bytes,
    workload: Option<&'a Workload>,
    trace: Option<&'a Recording>,
    layout: Option<Layout>,
}

#[derive(serde::Serialize)]
struct Timed {
    #[serde(flatten)]
    row: JudgedRow,
    #[serde(flatten)]
    search: Option<FailureSearch>,
}

impl<'a> Point<'a> {
    pub fn new(study: &'a Study) -> Self {
        Self {
            study,
            labels: Fields::new(),
            base: 0,
            settings: Vec::new(),
            nodes: None,
            ranks: None,
            seed: 0,
            failing: None,
            faults: &[],
            placement: Placement::Packed,
            collective: None,
            algorithm: None,
            all_algorithms: false,
            protocol: None,
            is_further_protocol: false,
            size: Bytes::ZERO,
            workload: None,
            trace: None,
            layout: None,
        }
    }

    pub fn choose(&mut self, axis: &'a StudyAxis, index: usize) {
        let (label, choice) = &axis.choices[index];
        self.labels.insert(axis.column.clone(), label.clone());
        match choice {
            AxisValue::System(base) => self.base = *base,
            AxisValue::Settings(settings) => self.settings.extend_from_slice(settings),
            AxisValue::Nodes(nodes) => self.nodes = Some(*nodes),
            AxisValue::Ranks(ranks) => self.ranks = Some(*ranks),
            AxisValue::Seed(seed) => self.seed = *seed,
            AxisValue::Failure(failing) => self.failing = Some(*failing),
            AxisValue::Faults(faults) => self.faults = faults,
            AxisValue::Placement(placement) => self.placement = placement.clone(),
            AxisValue::Collective(collective) => self.collective = Some(*collective),
            AxisValue::Algorithm(algorithm) => self.algorithm = Some(algorithm),
            AxisValue::AllAlgorithms => self.all_algorithms = true,
            AxisValue::Protocol(protocol) => (self.protocol, self.is_further_protocol) = (Some(*protocol), index > 0),
            AxisValue::Size(size) => self.size = *size,
            AxisValue::Workload(workload) => self.workload = Some(workload),
            AxisValue::Trace(trace) => self.trace = Some(trace),
            AxisValue::Layout(layout) => self.layout = *layout,
        }
    }

    pub fn system(&self) -> Result<System> {
        let mut system = self.study.systems[self.base].for_ranks(&self.settings, self.nodes, self.ranks)?;
        if let Some(budget) = &self.study.wire {
            system = budget.spend(&system)?;
        }
        Ok(if self.faults.is_empty() { system } else { system.with_faults(self.faults)? }.with_seed(self.seed))
    }

    pub fn is_whole_and_sound(&self) -> bool {
        self.ranks.is_none() && self.failing.is_none_or(|failing| failing == Failing::None)
    }

    /// The system and the request that gave a row of this point, unless that is of a training step.
    pub fn rerun(&self, row: &StudyRow, options: &Options) -> Result<Option<(System, Request)>> {
        let system = self.system()?;
        let ran =
            self.requests(&system).into_iter().find(|it| Some(it.algorithm.name()) == row.text(column::ALGORITHM));
        Ok(match (ran, self.failing) {
            (Some(request), Some(failing)) => Some(worst(&system, &request, failing, options).map(|it| (it.0, it.1))?),
            (ran, _) => ran.map(|request| (system, request)),
        })
    }

    /// One request, unless the study asks for all algorithms. One without protocols runs at only the first of them.
    pub fn requests(&self, system: &System) -> Vec<Request> {
        let collective = self.collective.or(self.study.only_form).unwrap_or(system.spec().collective);
        let mut algorithms = match self.algorithm {
            Some(algorithm) => vec![algorithm.clone()],
            None if self.all_algorithms => system.algorithms_for(collective).collect(),
            None => vec![system.default_algorithm(collective)],
        };
        algorithms.retain(|algorithm| system.runs_on_kernels(&algorithm) || !self.is_further_protocol);
        let request = |algorithm: Algorithm| Request {
            protocol: self.protocol.filter(|_| system.runs_on_kernels(&algorithm)),
            dtype: self.study.dtype.unwrap_or(system.spec().dtype),
            root: self.study.root,
            placement: self.placement.clone(),
            ranks: self.ranks,
            queued: self.study.queued.then(Method::default),
            ..Request::new(system, collective, self.size, Some(algorithm))
        };
        algorithms.into_iter().map(request).collect()
    }

    pub fn rows(&self, system: &Result<System>, options: &Options) -> Vec<Fields> {
        let options = &Options { seeds: self.study.seeds, ..*options };
        let rows = system.as_ref().map_err(Error::clone).and_then(|system| match self.workload {
            Some(workload) => {
                let (algorithm, placement) = (self.algorithm.cloned(), self.placement.clone());
                let setup = TrainingSetup {
                    defaults: self.study.training.clone(),
                    algorithm,
                    placement,
                    ranks: self.ranks,
                    options: *options,
                };
                training::rows(&self.labels, system, workload, self.layout, &setup)
            }
            None if let Some(trace) = self.trace => {
                Ok(vec![row(self.labels.clone(), replay::of(trace, system, (self.ranks, &self.placement), options))])
            }
            None => self.collective_rows(system, options),
        });
        let mut rows = rows.unwrap_or_else(|error| vec![row(self.labels.clone(), Err::<(), _>(error))]);
        if let Ok(system) = system {
            let link = self.study.wire.as_ref().and_then(|budget| budget.link_gb_s(system));
            for (column, value) in [(COST, system.fabric().cost()), ("link_gb_s", link)] {
                rows.iter_mut().for_each(|row| row.extend(value.map(|value| (column.into(), json!(value)))));
            }
        }
        rows
    }

    fn collective_rows(&self, system: &System, options: &Options) -> Result<Vec<Fields>> {
        let judged = |system: &System, request: &Request| {
            predict(system, request, options).map(|prediction| JudgedRow::new(system, request, &prediction))
        };
        let time = |request: &Request| match self.failing.map(|it| worst(system, request, it, options)).transpose()? {
            Some((system, request, search)) => judged(&system, &request).map(|row| Timed { row, search: Some(search) }),
            None => judged(system, request).map(|row| Timed { row, search: None }),
        };
        let row_of = |request: &Request| {
            let mut labels = self.labels.clone();
            labels.entry(column::ALGORITHM).and_modify(|label| *label = json!(request.algorithm.name()));
            labels.entry(column::PROTOCOL).and_modify(|label| *label = json!(request.protocol));
            row(labels, time(request))
        };
        Ok(self.requests(system).par_iter().map(row_of).collect())
    }
}

const SYSTEMS_TO_TRY: usize = 2000;

impl Study {
    pub(crate) fn point(&self, index: usize) -> Point<'_> {
        let (mut point, mut stride) = (Point::new(self), self.points());
        for axis in &self.axes {
            stride /= axis.choices.len();
            point.choose(axis, index / stride % axis.choices.len());
        }
        point
    }

    /// Where none of its systems can be built, the fault is the file's and not a point's.
    pub(crate) fn check_systems(&self) -> Result<(), Invalid> {
        let Err(error) = self.point(0).system() else { return Ok(()) };
        // Steps of a prime above the limit of points visit each system once, and spread over all axes.
        let (stride, systems) = (self.points_per_system(), self.points() / self.points_per_system());
        let mut sample = (1..systems.min(SYSTEMS_TO_TRY)).map(|step| step * 1_000_003 % systems * stride);
        if sample.any(|index| self.point(index).system().is_ok()) {
            return Ok(());
        }
        let blamed = self.axes.iter().find(|axis| error.key() == Some(&axis.column));
        let blamed = blamed.or_else(|| self.axes.iter().rfind(|axis| axis.changes_system()));
        Err(Invalid { key: blamed.map(|axis| axis.key.clone()).unwrap_or_default(), error })
    }
}
