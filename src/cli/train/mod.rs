mod calibration;
mod pictures;
mod rows;

use std::path::PathBuf;

use collsim_report::{Format, Plot};
use collsim_sim::{Algorithm, Placement};
use collsim_system::System;
use collsim_terms::{Collective, Error, Result, Source};
use collsim_training::{Defaults, Layout, Setup, Step, Trainer, Workload};
use rayon::prelude::*;

use super::args::{EffortArgs, SystemArgs, parsed};
use super::{Answer, console};
use crate::bundled;
pub use calibration::{bundled_data, calibrate, compare};

pub const WORKLOADS: &str = "configs/workloads/";

/// Predict a training step's time and memory, and rank the parallel layouts
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  collsim train --system ascend-910b3 --workload qwen15-1.8b-8k
  collsim train --system ascend-910b3 --workload qwen25-0.5b-32k --parallel dp1-tp2-pp4-cp1-RC --plot step.svg
  collsim train --system h100-cluster --nodes 128 --workload llama3-70b-8k
  collsim train --system h100-cluster --nodes 2 --workload config.json --sequence 8192 --global-batch 128")]
pub struct Args {
    #[command(flatten)]
    system: SystemArgs,
    /// A bundled workload (see `collsim list workloads`), a workload file, or a Hugging Face config.json
    #[arg(long, value_name = "NAME|FILE")]
    workload: String,
    /// Layouts such as dp1-tp2-pp4-cp1-RC, or `all` to rank every valid one
    #[arg(long, value_name = "LAYOUTS", value_delimiter = ',', default_value = "all")]
    parallel: Vec<String>,
    /// Tokens in a sequence, in place of the workload's
    #[arg(long, value_name = "TOKENS")]
    sequence: Option<u32>,
    /// Sequences in a step, in place of the workload's
    #[arg(long, value_name = "N")]
    global_batch: Option<u32>,
    /// Sequences in a micro-batch, in place of the workload's
    #[arg(long, value_name = "N")]
    micro_batch: Option<u32>,
    /// For the collectives that it has a form for; by default the system's
    #[arg(long, value_name = "NAME", value_parser = parsed::<Algorithm>)]
    algorithm: Option<Algorithm>,
    /// packed, scattered, or a file that lists each rank's device
    #[arg(long, default_value = "packed")]
    placement: String,
    /// Write the first layout's step as a trace that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Draw the first layout's pipeline, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    effort: EffortArgs,
}

/// A bundled workload by its name, or a workload file.
pub fn workload(name_or_path: &str) -> Result<Workload> {
    let (name, source) = bundled::find("workload", WORKLOADS, name_or_path)?;
    Workload::parse(&name, &source)
}

/// With the bundled defaults, the system's algorithm and packed ranks.
pub fn setup() -> Result<Setup<'static>> {
    let (_, source) = bundled::find("defaults", "configs/", "training")?;
    Defaults::parse(&source).map(Setup::new)
}

impl Args {
    pub fn run(self, format: Format) -> Result<Answer> {
        let (system, workload) = (self.system.load()?, self.workload()?);
        let named = self.system.system.iter().chain([&self.workload, &self.placement]).map(PathBuf::from);
        let inputs: Vec<_> = named.chain(workload.config.clone()).collect();
        self.trace.iter().chain(&self.plot).try_for_each(|output| console::protect_inputs(output, &inputs))?;

        let (algorithm, placement) = (self.algorithm.clone(), self.placement()?);
        let setup = Setup { algorithm, placement, options: self.effort.options(), ..setup()? };
        let trainer = Trainer::new(&system, &workload, &setup)?;
        let layouts = self.layouts(&system, &workload)?;
        rows::check_size(&layouts, format)?;
        self.announce(&trainer)?;
        let steps = self.steps(&trainer, &layouts)?;
        warn(&trainer, &steps);

        if let Some(step) = steps.first().filter(|_| self.trace.is_some() || self.plot.is_some()) {
            let events = trainer.timeline(step.layout)?;
            let title = format!("{} on {}, {}", workload.name, system.name(), step.layout);
            self.plot.iter().try_for_each(|path| pictures::pipeline(&title, &events).save(path))?;
            self.trace.iter().try_for_each(|path| pictures::trace(step.layout, &events).save(path))?;
        }
        rows::print(&system, &workload, &steps, !self.wants_all(), format).map(|()| Answer::Done)
    }

    fn wants_all(&self) -> bool {
        self.parallel.iter().any(|name| name.eq_ignore_ascii_case("all"))
    }

    fn workload(&self) -> Result<Workload> {
        let (name, source) = bundled::find("workload", WORKLOADS, &self.workload)?;
        let workload = match self.sequence.zip(self.global_batch).filter(|_| Workload::is_config(&source)) {
            Some((sequence, global_batch)) => Workload::from_config(&name, &source, sequence, global_batch)?,
            None => Workload::parse(&name, &source)?,
        };
        let sequence = self.sequence.unwrap_or(workload.sequence());
        let global_batch = self.global_batch.unwrap_or(workload.global_batch());
        let micro_batch = self.micro_batch.unwrap_or(workload.micro_batch());
        workload.with_batch(sequence, global_batch, micro_batch)
    }

    fn placement(&self) -> Result<Placement> {
        Placement::named(&self.placement, |path| Source::read(path.as_ref()))
    }

    fn layouts(&self, system: &System, workload: &Workload) -> Result<Vec<Layout>> {
        let ranks = system.fabric().ranks();
        if !self.wants_all() {
            let valid = |layout: Layout| layout.check(workload, ranks).map(|()| layout);
            return self.parallel.iter().map(|text| valid(text.parse()?)).collect();
        }
        Some(Layout::all(workload, ranks)).filter(|layouts| !layouts.is_empty()).ok_or_else(|| {
            Error::new(format!("no layout splits {} over {ranks} ranks", workload.name)).with_hint(
                "dp must divide the batch, tp the KV heads, pp the layers and cp the sequence; \
                 change --nodes or --global-batch",
            )
        })
    }

    fn announce(&self, trainer: &Trainer) -> Result<()> {
        use Collective::{AllGather, AllReduce, AllToAll, ReduceScatter, SendRecv};
        trainer.device().assumptions.iter().for_each(console::note);
        let Some(asked) = &self.algorithm else { return Ok(()) };
        for collective in [AllReduce, AllGather, ReduceScatter, AllToAll, SendRecv] {
            if !asked.collectives().contains(&collective) {
                let used = trainer.algorithm(collective)?;
                console::note(format!("`{}` has no form for {collective}; `{}` runs it", asked.name(), used.name()));
            }
        }
        Ok(())
    }

    /// With `all`: those that fit first, fastest first, and without those that pass a limit.
    fn steps(&self, trainer: &Trainer, layouts: &[Layout]) -> Result<Vec<Step>> {
        let bar = console::progress("simulating", layouts.len() as u64);
        let results: Vec<_> = layouts.par_iter().map(|&layout| trainer.step(layout)).inspect(|_| bar.inc(1)).collect();
        drop(bar);
        if !self.wants_all() || results.iter().all(Result::is_err) {
            return results.into_iter().collect();
        }
        let refusals = results.iter().filter_map(|result| result.as_ref().err());
        refusals.for_each(|error| console::note(format!("left out {}", error.message())));
        let mut steps: Vec<_> = results.into_iter().flatten().collect();
        steps.sort_by_key(|step| (!step.fits, step.time));
        Ok(steps)
    }
}

fn warn(trainer: &Trainer, steps: &[Step]) {
    let device = trainer.device();
    if steps.iter().all(|step| !step.fits) {
        console::note(format!("no layout here fits in a device's {}", device.memory));
    }
    let Some(fit) = &device.fit else { return };
    let ranges = [
        ("nodes", fit.nodes, "traffic between nodes rests on the network's nominal rates"),
        ("dp", fit.dp, ""),
        ("tp", fit.tp, ""),
        ("pp", fit.pp, ""),
        ("cp", fit.cp, "context parallelism can leave the host setting the pace, and double the step"),
        ("sequence", [fit.sequence; 2], ""),
    ];
    for (name, [least, most], risk) in ranges {
        let outside = steps.iter().filter(|step| step.extrapolations.contains(&name)).count();
        if outside > 0 {
            let seen =
                if least == most { format!("only {name} = {most}") } else { format!("{name} = {least} to {most}") };
            let risk = if risk.is_empty() { String::new() } else { format!("; {risk}") };
            let share = format!("{outside} of {} layouts", steps.len());
            console::note(format!("outside the calibrated range ({share}): the fit saw {seen}{risk}"));
        }
    }
}
