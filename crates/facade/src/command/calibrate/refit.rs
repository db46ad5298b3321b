//! A calibration that is made again, from the rows that it holds.

use collsim_base::{Error, Result, Source};
use collsim_infer::assume::Generation;
use collsim_infer::calibrate::Seen;
use collsim_machine::{Calibration, System};
use collsim_measure::{Data, Hints};

use super::{Calibrate, Fit, is_calibration};
use crate::options::{DataOptions, SystemOptions};
use crate::task::{Input, Task};

impl Calibrate {
    /// To those rows, and to the other files that are named beside the `calibration`.
    pub(super) fn fit_again(&self, calibration: &Input, task: &Task) -> Result<Fit> {
        task.refuse(&["system", "workload"], true, "beside a calibration that is fitted again")?;
        let (name, options) =
            (calibration.label(), SystemOptions { system: Some(calibration.clone()), ..self.system.clone() });
        let earlier = self.data.system(&options, task)?;
        self.data.check_gpu(&earlier, task)?;
        let record = earlier.spec().calibration.as_ref().filter(|it| !it.measurements.is_empty()).ok_or_else(|| {
            Error::new(format!("{name} holds no measurements to fit"))
                .with_hint("name it with --system, beside its logs or tables")
        })?;
        let table = Source::new(format!("the measurements of {name}"), &record.measurements);
        let mut files = vec![(name.clone(), task.data(&table, &Hints::default())?)];
        let others = Vec::from_iter(self.data.files.iter().filter(|it| it.label() != name).cloned());
        if let Some(second) = others.iter().find(|it| is_calibration(it)) {
            return Err(Error::new(format!(
                "{name} and {} are both systems, and only one can be fitted again",
                second.label()
            )));
        }
        if !others.is_empty() {
            let further = DataOptions { files: others, ..self.data.clone() };
            for file in further.read(self.system.nodes, Some(&earlier), task)? {
                check_gpus(&earlier, &file)?;
                match Seen::of([&file.1], &record.data) {
                    Seen::No => files.push(file),
                    _ => task.note(format!("{name} holds the rows of {} already", file.0)),
                }
            }
        }
        self.claim_output(task)?;
        // A fit that inherited nothing does so again, unless a pool is named.
        let pool = if self.pool.is_empty() && record.pool.is_empty() { vec!["none".into()] } else { self.pool.clone() };
        let (calibrated, skipped) =
            Self { pool, ..self.clone() }.fit_collectives(Some(&earlier.before_calibration()?), &files, task)?;
        // The rows are still those of the first files.
        let credit = |new: &mut Calibration| _ = new.data.splice(..1, record.data.iter().cloned());
        self.advised((calibrated.recording(credit)?, skipped), task)
    }
}

/// One system cannot stand for the logs of two generations.
fn check_gpus(system: &System, (file, data): &(String, Data)) -> Result<()> {
    let (Data::Timings(timings), Some(nccl), catalog) = (data, &system.spec().nccl, system.catalog()) else {
        return Ok(());
    };
    let is_other = |device: &&str| {
        Generation::of_device(device, catalog)
            .is_some_and(|it| catalog.generation(&it.name) != catalog.generation(&nccl.gpu))
    };
    timings.runs.iter().filter_map(|run| run.gpu.as_deref()).find(is_other).map_or(Ok(()), |device| {
        let message = format!("{file} is from {device}, and {} has `{}` GPUs", system.name(), nccl.gpu);
        Err(Error::new(message).with_hint("calibrate them apart"))
    })
}
