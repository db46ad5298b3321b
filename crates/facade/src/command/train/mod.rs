mod rows;
mod timeline;

use collsim_report::Format;
use collsim_sim::{Algorithm, OverSeeds};
use collsim_terms::{Collective, Fidelity, Result, listed_or_all};
use collsim_training::{Layout, Setup, Step, Trainer};
use rayon::prelude::*;

use crate::bundled;
use crate::options::{Effort, JobOptions, Pictures, SystemOptions, WorkloadOptions, options, required};
use crate::task::{Input, Task};
pub use rows::Steps;

options! {
    /// Predict a training step's time and memory, and rank the parallel layouts
    pub struct Train {
        #[command(flatten)]
        pub system: SystemOptions,
        #[command(flatten)]
        pub training: WorkloadOptions,
        #[command(flatten)]
        pub job: JobOptions,
        /// Layouts such as dp1-tp2-pp4-cp1-RC, or `all` (the default) to rank every valid one
        #[arg(long, value_name = "LAYOUTS", value_delimiter = ',')]
        pub parallel: Vec<String>,
        /// For the collectives that it has a form for; by default the system's
        #[arg(long, value_name = "NAME")]
        pub algorithm: Option<String>,
        /// packed (the default), scattered, or a file that lists each rank's device
        #[arg(long)]
        pub placement: Option<Input>,
        /// Give a row for each layout, and none for its ranks
        #[arg(long)]
        pub summary: bool,
        #[command(flatten)]
        pub pictures: Pictures,
        #[command(flatten)]
        pub effort: Effort,
    }
}

impl Train {
    pub(super) fn run(&self, task: &Task) -> Result<Steps> {
        let (system, workload) = (
            self.job.system(&self.system, task)?,
            self.training.of(required(&self.training.workload, "workload")?, task)?,
        );
        let algorithm = self.algorithm.as_deref().map(str::parse).transpose()?;
        let placement = task.placement(self.placement.as_ref())?;
        self.pictures.claim(task)?;
        task.note_idle(
            &["fidelity"],
            self.job.fidelity == Some(Fidelity::Estimated),
            "on a training step, which is always exact",
        );
        let setup = Setup {
            defaults: bundled::training_defaults()?,
            algorithm,
            placement,
            ranks: self.job.ranks(),
            options: self.effort.options(task),
        };
        let trainer = Trainer::new(&system, &workload, &setup)?;
        let ranks = trainer.ranks();
        task.notes(
            (self.job.ranks.is_none() && ranks < system.fabric().ranks()).then(|| format!("the job has {ranks} ranks")),
        );
        let listed = listed_or_all::<Layout>(&self.parallel)?.filter(|listed| !listed.is_empty());
        listed.iter().flatten().try_for_each(|layout| layout.check(&workload, ranks))?;
        let (wants_all, layouts) = (listed.is_none(), listed.map_or_else(|| trainer.layouts(), Ok)?);
        let is_table = task.caller.format() == Some(Format::Table);
        task.note_idle(&["summary"], is_table && wants_all, "on the table of all layouts, which shows no ranks");
        if !self.summary && !is_table {
            rows::check_size(&layouts)?;
        }
        announce(&trainer, setup.algorithm.as_ref(), task)?;
        let step = |layout| {
            let mut step = trainer.step(layout)?;
            if let Some(count) = self.job.seeds {
                let time = |system: &_| Ok(Trainer::new(system, &workload, &setup)?.step(layout)?.time);
                step.average(OverSeeds::of(&system, count, step.time, time)?);
            }
            Ok(step)
        };
        let steps = steps(step, &layouts, wants_all, task)?;
        warn(&trainer, &steps, task);

        let (layout, subject) = (steps.first().map_or(layouts[0], |step| step.layout), &workload.name);
        let events = trainer.timeline(layout)?;
        let pipeline = timeline::pipeline(&format!("{subject} on {}, {layout}", system.name()), &events);
        self.pictures.write(|| timeline::trace(layout, &events), || pipeline.clone(), task)?;
        let billions = workload.model.parameters() / 1e9;
        let title = format!("{subject} ({billions:.2} billion parameters) on {}: {ranks} ranks", system.name());
        Ok(Steps { title, steps, pipeline, has_ranks: !self.summary, is_ranking: wants_all })
    }
}

fn announce(trainer: &Trainer, asked: Option<&Algorithm>, task: &Task) -> Result<()> {
    use Collective::{AllGather, AllReduce, AllToAll, ReduceScatter, SendRecv};
    task.notes(&trainer.device().assumptions);
    let Some(asked) = asked else { return Ok(()) };
    for collective in [AllReduce, AllGather, ReduceScatter, AllToAll, SendRecv] {
        if !asked.collectives().contains(&collective) {
            let used = trainer.algorithm(collective)?;
            task.note(format!("`{}` has no form for {collective}; `{}` runs it", asked.name(), used.name()));
        }
    }
    Ok(())
}

/// If `ranked`: those that fit first, fastest first, and without those that pass a limit.
fn steps(
    step: impl Fn(Layout) -> Result<Step> + Sync,
    layouts: &[Layout],
    ranked: bool,
    task: &Task,
) -> Result<Vec<Step>> {
    let (advance, share) = (task.meter("simulating"), 1.0 / layouts.len() as f64);
    let results: Vec<_> = layouts.par_iter().map(|&layout| step(layout)).inspect(|_| advance(share)).collect();
    if !ranked || results.iter().all(Result::is_err) {
        return results.into_iter().collect();
    }
    let refusals = results.iter().filter_map(|result| result.as_ref().err());
    refusals.for_each(|error| task.note(format!("left out {}", error.message())));
    let mut steps: Vec<_> = results.into_iter().flatten().collect();
    steps.sort_by_key(|step| (!step.fits, step.time));
    Ok(steps)
}

fn warn(trainer: &Trainer, steps: &[Step], task: &Task) {
    let device = trainer.device();
    if steps.iter().all(|step| !step.fits) {
        task.note(format!("no layout here fits in a device's {}", device.memory));
    }
    let Some(fit) = &device.fit else { return };
    if steps.iter().any(|step| step.outside_calibration().contains(&"model")) {
        let billions = fit.parameters as f64 / 1e9;
        task.note(format!(
            "the rates under this workload's name were fitted to another model, of {billions:.2} billion parameters"
        ));
    }
    let ranges = [
        ("nodes", fit.nodes, "traffic between nodes rests on the network's nominal rates"),
        ("dp", fit.dp, ""),
        ("tp", fit.tp, ""),
        ("pp", fit.pp, ""),
        ("cp", fit.cp, "context parallelism can leave the host setting the pace, and double the step"),
        ("sequence", [fit.sequence; 2], ""),
    ];
    for (name, [least, most], risk) in ranges {
        let outside = steps.iter().filter(|step| step.outside_calibration().contains(&name)).count();
        if outside > 0 {
            let seen =
                if least == most { format!("only {name} = {most}") } else { format!("{name} = {least} to {most}") };
            let risk = if risk.is_empty() { String::new() } else { format!("; {risk}") };
            let share = format!("{outside} of {} layouts", steps.len());
            task.note(format!("outside the calibrated range ({share}): the fit saw {seen}{risk}"));
        }
    }
}
