mod rows;
mod timeline;

use std::path::PathBuf;

use collsim_report::Format;
use collsim_sim::Algorithm;
use collsim_terms::{Collective, Result, listed_or_all};
use collsim_training::{Layout, Setup, Step, Trainer};
use rayon::prelude::*;

use super::args::{BatchArgs, EffortArgs, SystemArgs, parsed};
use super::pictures::Pictures;
use super::{Answer, console};
use crate::bundled;
use crate::inputs::Inputs;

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
    #[command(flatten)]
    batch: BatchArgs,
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

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let (system, workload) = (self.system.load(inputs)?, self.batch.workload(&self.workload, inputs)?);
        let (algorithm, placement) = (self.algorithm.clone(), inputs.placement(&self.placement)?);
        let pictures = Pictures::new(&self.trace, &self.plot, inputs)?;
        let setup =
            Setup { defaults: bundled::training_defaults()?, algorithm, placement, options: self.effort.options() };
        let trainer = Trainer::new(&system, &workload, &setup)?;
        let listed = listed_or_all::<Layout>(&self.parallel)?;
        listed.iter().flatten().try_for_each(|layout| layout.check(&workload, system.fabric().ranks()))?;
        let (wants_all, layouts) = (listed.is_none(), listed.map_or_else(|| trainer.layouts(), Ok)?);
        rows::check_size(&layouts, format)?;
        self.announce(&trainer)?;
        let steps = steps(&trainer, &layouts, wants_all)?;
        warn(&trainer, &steps);

        if let Some(step) = steps.first().filter(|_| pictures.are_wanted()) {
            let events = trainer.timeline(step.layout)?;
            let title = format!("{} on {}, {}", workload.name, system.name(), step.layout);
            pictures.write(|| timeline::trace(step.layout, &events), || timeline::pipeline(&title, &events))?;
        }
        rows::print(&system, &workload, &steps, !wants_all, format).map(|()| Answer::Done)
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
}

/// If `ranked`: those that fit first, fastest first, and without those that pass a limit.
fn steps(trainer: &Trainer, layouts: &[Layout], ranked: bool) -> Result<Vec<Step>> {
    let bar = console::progress("simulating", layouts.len() as u64);
    let results: Vec<_> = layouts.par_iter().map(|&layout| trainer.step(layout)).inspect(|_| bar.inc(1)).collect();
    drop(bar);
    if !ranked || results.iter().all(Result::is_err) {
        return results.into_iter().collect();
    }
    let refusals = results.iter().filter_map(|result| result.as_ref().err());
    refusals.for_each(|error| console::note(format!("left out {}", error.message())));
    let mut steps: Vec<_> = results.into_iter().flatten().collect();
    steps.sort_by_key(|step| (!step.fits, step.time));
    Ok(steps)
}

fn warn(trainer: &Trainer, steps: &[Step]) {
    let device = trainer.device();
    if steps.iter().all(|step| !step.fits) {
        console::note(format!("no layout here fits in a device's {}", device.memory));
    }
    let Some(fit) = &device.fit else { return };
    if steps.iter().any(|step| step.outside_calibration().contains(&"model")) {
        let billions = fit.parameters as f64 / 1e9;
        console::note(format!(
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
            console::note(format!("outside the calibrated range ({share}): the fit saw {seen}{risk}"));
        }
    }
}
