//! One choice on every axis, and the rows that it gives.

use collsim_base::{Dtype, Error, Method, Rank, Result};
use collsim_collectives::Algorithm;
use collsim_jobs::replay::{self, Job, Looks};
use collsim_jobs::training::{StepRow, Trainer, TrainingSetup, TrainingStep};
use collsim_machine::{Invalid, Setting, System};
use collsim_sim::{JudgedRow, Options, Placement, Request, predict};
use collsim_workload::trace::Recording;
use collsim_workload::training::Workload;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Study;
use crate::axis::{AxisValue, column};
use crate::failures::{Failing, FailureSearch, worst};
use crate::outcome::{COST, Fields, StudyRow, named, row};

pub struct Point<'a> {
    study: &'a Study,
    pub index: usize,
    labels: Fields,
    choices: Vec<&'a AxisValue>,
    /// An earlier point differs from this one only in its protocol.
    is_further_protocol: bool,
}

#[derive(Serialize)]
struct Timed {
    #[serde(flatten)]
    row: JudgedRow,
    #[serde(flatten)]
    search: Option<FailureSearch>,
}

#[derive(Serialize)]
struct Trained<'a> {
    ranks: Rank,
    #[serde(flatten)]
    step: StepRow<'a>,
    peak_memory_mib: f64,
}

impl<'a> Point<'a> {
    /// `None` if the study has no axis of that `kind`.
    fn chosen<T>(&self, kind: fn(&AxisValue) -> Option<&T>) -> Option<&'a T> {
        self.choices.iter().copied().find_map(kind)
    }

    fn ranks(&self) -> Option<Rank> {
        self.chosen(AxisValue::try_as_ranks_ref).copied()
    }

    fn failing(&self) -> Option<Failing> {
        self.chosen(AxisValue::try_as_failure_ref).copied()
    }

    fn placement(&self) -> Placement {
        self.chosen(AxisValue::try_as_placement_ref).cloned().unwrap_or(Placement::Packed)
    }

    pub fn label(&self, column: &str) -> Option<&Value> {
        self.labels.get(column)
    }

    /// Its values on the axes that have several.
    pub fn distinctions(&self) -> impl Iterator<Item = String> {
        let varied = self.study.axes.iter().filter(|axis| axis.choices.len() > 1);
        varied.filter_map(|axis| named(&axis.column, self.label(&axis.column)?))
    }

    pub fn settings(&self) -> Vec<Setting> {
        self.choices.iter().filter_map(|it| it.try_as_settings_ref()).flatten().cloned().collect()
    }

    pub fn system(&self) -> Result<System> {
        self.system_with(&[])
    }

    pub fn system_with(&self, more: &[Setting]) -> Result<System> {
        let file = &self.study.systems[*self.chosen(AxisValue::try_as_system_ref).unwrap_or(&0)];
        let settings = [&self.settings(), more].concat();
        let mut system = file.for_ranks(&settings, self.chosen(AxisValue::try_as_nodes_ref).copied(), self.ranks())?;
        if let Some(budget) = &self.study.wire {
            system = budget.spend(&system)?;
        }
        if let Some(faults) = self.chosen(AxisValue::try_as_faults_ref).filter(|faults| !faults.is_empty()) {
            system = system.with_faults(faults)?;
        }
        Ok(system.with_seed(*self.chosen(AxisValue::try_as_seed_ref).unwrap_or(&0)))
    }

    pub fn is_whole_and_sound(&self) -> bool {
        self.ranks().is_none() && self.failing().is_none_or(|failing| failing == Failing::None)
    }

    /// The system and the request that gave a row of this point, unless that is of a training step.
    pub fn rerun(&self, row: &StudyRow, options: &Options) -> Result<Option<(System, Request)>> {
        let system = self.system()?;
        let ran =
            self.requests(&system).into_iter().find(|it| Some(it.algorithm.name()) == row.text(column::ALGORITHM));
        Ok(match (ran, self.failing()) {
            (Some(request), Some(failing)) => Some(worst(&system, &request, failing, options).map(|it| (it.0, it.1))?),
            (ran, _) => ran.map(|request| (system, request)),
        })
    }

    /// One request, unless the study asks for all algorithms. One without protocols runs at only the first of them.
    pub fn requests(&self, system: &System) -> Vec<Request> {
        let collective = self.chosen(AxisValue::try_as_collective_ref).copied().or(self.study.only_form);
        let collective = collective.unwrap_or(system.spec().collective);
        let (keys, size) = (&self.study.keys, self.chosen(AxisValue::try_as_size_ref).copied().unwrap_or_default());
        let wants_all = self.choices.iter().any(|it| matches!(it, AxisValue::AllAlgorithms));
        let mut algorithms = match self.chosen(AxisValue::try_as_algorithm_ref) {
            Some(algorithm) => vec![algorithm.clone()],
            None if wants_all => system.algorithms_for(collective, self.ranks()).collect(),
            None => vec![system.algorithm_for(collective, size)],
        };
        algorithms.retain(|algorithm| system.runs_on_kernels(algorithm) || !self.is_further_protocol);
        let request = |algorithm: Algorithm| Request {
            protocol: self
                .chosen(AxisValue::try_as_protocol_ref)
                .copied()
                .filter(|_| system.runs_on_kernels(&algorithm)),
            gating: keys.gating,
            dtype: keys.dtype.unwrap_or(if keys.gating.is_some() { Dtype::Bf16 } else { system.spec().dtype }),
            root: keys.root,
            placement: self.placement(),
            ranks: self.ranks(),
            queued: keys.queued.then(Method::default),
            ..Request::new(system, collective, size, Some(algorithm))
        };
        algorithms.into_iter().map(request).collect()
    }

    pub fn rows(&self, system: &Result<System>, options: &Options) -> Vec<Fields> {
        let options = &Options { seeds: self.study.keys.seeds, ..*options };
        let job = (self.chosen(AxisValue::try_as_workload_ref), self.chosen(AxisValue::try_as_trace_ref));
        let rows = system.as_ref().map_err(Error::clone).and_then(|system| match job {
            (Some(workload), _) => self.training_rows(system, workload, options),
            (_, Some(trace)) => Ok(vec![row(self.labels.clone(), self.replay(system, trace, options))]),
            _ => Ok(self.collective_rows(system, options)),
        });
        let mut rows = rows.unwrap_or_else(|error| vec![row(self.labels.clone(), Err(error))]);
        if let Ok(system) = system {
            let link = self.study.wire.as_ref().and_then(|budget| budget.link_gb_s(system));
            for (column, value) in [(COST, system.fabric().cost()), ("link_gb_s", link)] {
                rows.iter_mut().for_each(|row| row.extend(value.map(|value| (column.into(), json!(value)))));
            }
        }
        rows
    }

    fn collective_rows(&self, system: &System, options: &Options) -> Vec<Fields> {
        let timed = |system: &System, request: &Request, search| {
            let row = JudgedRow::new(system, request, &predict(system, request, options)?);
            Ok(json!(Timed { row, search }))
        };
        let time = |request: &Request| match self.failing().map(|it| worst(system, request, it, options)).transpose()? {
            Some((system, request, search)) => timed(&system, &request, Some(search)),
            None => timed(system, request, None),
        };
        let row_of = |request: &Request| {
            let mut labels = self.labels.clone();
            labels.entry(column::ALGORITHM).and_modify(|label| *label = json!(request.algorithm.name()));
            labels.entry(column::PROTOCOL).and_modify(|label| *label = json!(request.protocol));
            row(labels, time(request))
        };
        self.requests(system).par_iter().map(row_of).collect()
    }

    /// One for its layout or, without one, one for each that the search of `train` runs.
    fn training_rows(&self, system: &System, workload: &Workload, options: &Options) -> Result<Vec<Fields>> {
        let setup = TrainingSetup {
            defaults: self.study.training.clone(),
            algorithm: self.chosen(AxisValue::try_as_algorithm_ref).cloned(),
            placement: self.placement(),
            ranks: self.ranks(),
            options: *options,
        };
        let room = self
            .ranks()
            .filter(|_| self.chosen(AxisValue::try_as_nodes_ref).is_none())
            .map(|it| system.room_for_segments(it));
        let roomy = room.and_then(|ranks| system.clone().holding(ranks).ok());
        let trainer = Trainer::new(roomy.as_ref().unwrap_or(system), workload, &setup)?;
        let (ranks, layout) = (trainer.ranks(), self.chosen(AxisValue::try_as_layout_ref).copied().flatten());
        let steps = match layout {
            Some(layout) => vec![layout.check(workload, ranks).and_then(|()| trainer.step(layout))],
            None => trainer.search(|_| {})?,
        };
        let row_of = |step: Result<TrainingStep>| {
            let (mut labels, layout) = (self.labels.clone(), step.as_ref().map(|step| step.layout).ok().or(layout));
            labels.extend(layout.map(|it| (column::PARALLEL.into(), json!(it))));
            row(
                labels,
                step.map(|it| json!(Trained { ranks, step: it.row(), peak_memory_mib: it.peak_memory().as_mib() })),
            )
        };
        Ok(steps.into_iter().map(row_of).collect())
    }

    fn replay(&self, system: &System, trace: &Recording, options: &Options) -> Result<Value> {
        let trace = replay::link(trace.clone(), system, self.ranks(), options)?;
        let (notes, system) = (trace.notes.join("; "), system.clone().holding(trace.graph.ranks())?);
        let job = Job::of_trace("", trace, &system, &self.placement())?;
        let (rows, _) = replay::run(&system, vec![job], options, Looks::default())?;
        let row = &rows[0];
        let mut fields = json!({
            "ranks": row.ranks,
            "time_us": row.time_us,
            "step_us": row.time_us,
            "time_low_us": row.time_low_us,
            "time_high_us": row.time_high_us,
            "measured_us": row.measured_us,
            "fidelity": row.fidelity,
            "energy_j": row.network.energy_j,
            "assumed": Some(notes).filter(|notes| !notes.is_empty()),
        });
        for more in [json!(row.percentiles), json!(row.packets)] {
            more.as_object().into_iter().flatten().for_each(|(key, value)| fields[key] = value.clone());
        }
        Ok(fields)
    }
}

const SYSTEMS_TO_TRY: usize = 2000;

impl Study {
    pub(crate) fn point(&self, index: usize) -> Point<'_> {
        let mut point =
            Point { study: self, index, labels: Fields::new(), choices: Vec::new(), is_further_protocol: false };
        let mut stride = self.points();
        for axis in &self.axes {
            stride /= axis.choices.len();
            let place = index / stride % axis.choices.len();
            let (label, choice) = &axis.choices[place];
            point.labels.insert(axis.column.clone(), label.clone());
            point.choices.push(choice);
            point.is_further_protocol |= place > 0 && matches!(choice, AxisValue::Protocol(_));
        }
        point
    }

    /// Where none of its systems can be built, the fault is the file's and not a point's.
    pub(crate) fn check_systems(&self) -> Result<(), Invalid> {
        if let Some(brief) = &self.brief {
            return brief.check_prices(self);
        }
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
