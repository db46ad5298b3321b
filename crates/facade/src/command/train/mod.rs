mod notes;
mod rows;
mod timeline;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use collsim_base::{Error, ErrorKind, Result, listed_or_all};
use collsim_jobs::training::{Trainer, TrainingSetup, TrainingStep};
use collsim_report::{Format, Plot};
use collsim_workload::trace::chakra;
use collsim_workload::training::Layout;
use rayon::prelude::*;
pub use rows::Steps;

use crate::bundled;
use crate::options::{Effort, JobOptions, Overwrite, Pictures, SystemOptions, WorkloadOptions, options, required};
use crate::task::{Input, Task};

options! {
    /// Predict a training step's time and memory, and rank the parallel layouts
    pub struct Train {
        #[command(flatten)]
        pub system: SystemOptions,
        #[command(flatten)]
        pub training: WorkloadOptions,
        #[command(flatten)]
        pub job: JobOptions,
        /// Layouts such as dp1-tp2-pp4-cp1-RC, fsdp64 or dp8-tp4-pp4-vp5-mb2, or `all` (the default) to search for the best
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
        /// Give only the first so many layouts
        #[arg(long, value_name = "N")]
        pub top: Option<NonZeroUsize>,
        /// Say what would shorten the first layout's step most; the table of a single layout always does
        #[arg(long)]
        pub explain: bool,
        /// Write the first layout's step to this folder as Chakra's traces
        #[arg(long, value_name = "DIR")]
        pub chakra: Option<PathBuf>,
        #[command(flatten)]
        pub overwrite: Overwrite,
        #[command(flatten)]
        pub pictures: Pictures,
        #[command(flatten)]
        pub effort: Effort,
    }
}

impl Train {
    pub(super) fn run(&self, task: &Task) -> Result<Steps> {
        let system = self.job.system(&self.system, task)?;
        let workload = self.training.of(required(&self.training.workload, "workload")?, task)?;
        let algorithm = self.algorithm.as_deref().map(str::parse).transpose()?;
        let placement = task.placement(self.placement.as_ref())?;
        self.pictures.claim(task)?;
        self.chakra.iter().try_for_each(|folder| task.claim_chakra(folder))?;
        let options = self.job.options(&self.effort, task)?;
        let defaults = bundled::training_defaults()?;
        let setup = TrainingSetup { defaults, algorithm, placement, ranks: self.job.ranks(), options };
        let trainer = Trainer::new(&system, &workload, &setup)?;
        let ranks = trainer.ranks();
        task.notes(
            (self.job.ranks.is_none() && ranks < system.fabric().ranks()).then(|| format!("the job has {ranks} ranks")),
        );
        let listed = listed_or_all::<Layout>(&self.parallel)?.filter(|listed| !listed.is_empty());
        if self.job.has_packets() && listed.is_none() {
            return Err(Error::new("a search runs too many steps to run them packet by packet")
                .with_hint("search without --fidelity packets, and then name the best layouts with --parallel"));
        }
        listed.iter().flatten().try_for_each(|layout| layout.check(&workload, ranks))?;
        let is_table = task.caller.format() == Some(Format::Table);
        task.note_idle(&["summary"], is_table && listed.is_none(), "on the table of all layouts, which shows no ranks");
        let (shows_ranks, most) = (!self.summary && !is_table, self.top.map_or(usize::MAX, NonZeroUsize::get));
        if shows_ranks {
            let count = listed.as_ref().map_or_else(|| trainer.layouts().map(|it| it.len()), |it| Ok(it.len()))?;
            rows::check_size(count.min(most), ranks)?;
        }
        let advance = task.meter("simulating");
        let (mut steps, omissions) = match &listed {
            Some(listed) => {
                let steps =
                    listed.par_iter().map(|&it| trainer.step(it)).inspect(|_| advance(1.0 / listed.len() as f64));
                (steps.collect::<Result<_>>()?, Vec::new())
            }
            None => search(&trainer, advance, task)?,
        };
        task.notes(notes::shortage(&trainer, &steps, listed.is_none()));
        notes::announce(&trainer, setup.algorithm.as_ref(), task);
        task.notes(omissions);
        task.note_idle(&["top"], steps.len() <= most, "on so few layouts");
        steps.truncate(most);
        notes::warn(&trainer, &steps, task);

        let is_explained = is_table && listed.as_ref().is_some_and(|listed| listed.len() == 1);
        let why = "on the table of a single layout, which always says what would help";
        task.note_idle(&["explain"], is_explained, why);
        let advice = (self.explain || is_explained).then(|| trainer.advise(&steps[0])).transpose()?;
        let (layout, subject) = (steps[0].layout, &workload.name);
        if let Some(folder) = &self.chakra {
            let graph = trainer.graph(&trainer.device().rates, layout)?;
            task.write_chakra(folder, chakra::of_graph(&graph, &|| task.options().proceed())?)?;
        }
        // Only a program can ask for the plot later.
        let is_drawn = self.pictures != Pictures::default();
        let events = match (is_drawn || task.caller.format().is_none()).then(|| trainer.timeline(layout)) {
            Some(Err(error)) if is_drawn || error.kind() != ErrorKind::Limit => return Err(error),
            events => events.and_then(Result::ok).unwrap_or_default(),
        };
        let pipeline = timeline::pipeline(&format!("{subject} on {}, {layout}", system.name()), &events);
        let queues = steps[0]
            .queues
            .iter()
            .map(|it| Box::new(collsim_study::queue_charts("Queues and message times".into(), it)) as _);
        self.pictures
            .draw(&Vec::from_iter([Box::new(pipeline.clone()) as Box<dyn Plot>].into_iter().chain(queues)), task)?;
        self.pictures.write_trace(|| timeline::trace(&steps[0], &events), task)?;
        let billions = workload.model.parameters() / 1e9;
        let title = format!("{subject} ({billions:.2} billion parameters) on {}: {ranks} ranks", system.name());
        Ok(Steps { title, steps, advice, pipeline, has_ranks: !self.summary, is_ranking: listed.is_none() })
    }
}

/// The ranking, and a note for each layout that could not be run.
fn search(trainer: &Trainer, advance: impl Fn(f64) + Sync, task: &Task) -> Result<(Vec<TrainingStep>, Vec<String>)> {
    let results = trainer.search(advance)?;
    task.options().proceed()?;
    if let Some(Err(error)) = results.first() {
        return Err(error.clone());
    }
    let refusals = results.iter().filter_map(|it| it.as_ref().err()).map(|it| format!("left out {}", it.message()));
    let notes = refusals.collect();
    Ok((results.into_iter().flatten().collect(), notes))
}
