mod answer;
mod launch;
mod notes;
mod rows;
mod timeline;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use collsim_base::{Error, ErrorKind, Result, counted, large_count, listed_or_all};
use collsim_jobs::training::{Trainer, TrainingSetup, TrainingStep};
use collsim_report::{Format, Plot};
use collsim_workload::trace::chakra;
use collsim_workload::training::{Framework, Layout};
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
        /// The algorithm of the step's collectives, wherever it applies; by default the system's
        #[arg(long, value_name = "NAME")]
        pub algorithm: Option<String>,
        /// Which device each rank gets: `packed` (the default) fills one node after another, `scattered` deals the ranks
        /// round the nodes, `shuffled` fills the nodes in a random order, or a file lists the devices
        #[arg(long)]
        pub placement: Option<Input>,
        /// Give a row for each layout, and none for its ranks
        #[arg(long)]
        pub summary: bool,
        /// In the JSON of a search, give each layout's ranks too
        #[arg(long, conflicts_with = "summary")]
        pub per_rank: bool,
        /// The tokens of the whole run, such as 14.8T, to give its days and GPU hours
        #[arg(long, value_name = "COUNT")]
        pub total_tokens: Option<String>,
        /// megatron or torchtitan: allow only what that framework can run, and print the first layout's flags
        #[arg(long, value_name = "FRAMEWORK")]
        pub launch: Option<Framework>,
        /// Give only the N best layouts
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
        let mut system = self.job.system(&self.system, self.placement.as_ref(), task)?;
        if let Some(ranks) = self.job.ranks().filter(|_| self.system.nodes.is_none()) {
            // A machine that cannot grow runs the job packed.
            system = system.clone().holding(system.room_for_segments(ranks)).unwrap_or(system);
        }
        let workload = self.training.of(required(&self.training.workload, "workload")?, task)?;
        let workload = self.launch.into_iter().fold(workload, |workload, framework| workload.launched_by(framework));
        let total_tokens =
            self.total_tokens.as_deref().map(large_count).transpose().map_err(|it| it.blaming("total_tokens"))?;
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
            (self.job.ranks.is_none() && ranks < system.fabric().ranks())
                .then(|| format!("the job has {}", counted(ranks, "rank"))),
        );
        let listed = listed_or_all::<Layout>(&self.parallel)?.filter(|listed| !listed.is_empty());
        if self.job.has_packets() && listed.is_none() {
            return Err(Error::new("a search runs too many steps to run them packet by packet")
                .with_hint("search without --fidelity packets, and then name the best layouts with --parallel"));
        }
        let is_table = task.caller.format() == Some(Format::Table);
        let is_brief = listed.is_none() && task.caller.format() != Some(Format::Csv) && !self.per_rank;
        task.note_idle(
            &["per_rank"],
            listed.is_some() || task.caller.format().is_some_and(|it| it != Format::Json),
            "but on the JSON of a search",
        );
        task.note_idle(&["summary"], is_brief, "on a search, which shows no ranks unless it is printed as CSV");
        let has_ranks = !self.summary && !is_brief;
        let (shows_ranks, most) = (has_ranks && !is_table, self.top.map_or(usize::MAX, NonZeroUsize::get));
        if shows_ranks {
            let count = listed.as_ref().map_or_else(|| trainer.layouts().map(|it| it.len()), |it| Ok(it.len()))?;
            rows::check_size(count.min(most), ranks)?;
        }
        let advance = task.meter("simulating");
        let (mut steps, refusals) = match &listed {
            Some(listed) => {
                let step = |&layout: &Layout| layout.check(&workload, ranks).and_then(|()| trainer.step(layout));
                sorted_out(listed.par_iter().map(step).inspect(|_| advance(1.0 / listed.len() as f64)).collect(), task)?
            }
            None => sorted_out(trainer.search(advance)?, task)?,
        };
        // The table of a search says it in its answer.
        task.notes(notes::shortage(&trainer, &steps, listed.is_none()).filter(|_| !is_table || listed.is_some()));
        notes::announce(&trainer, setup.algorithm.as_ref(), task);
        task.notes(
            refusals.iter().filter(|_| listed.is_none()).map(|(_, error)| format!("left out {}", error.message())),
        );
        let refused = listed
            .iter()
            .flat_map(|listed| refusals.iter().map(|(place, error)| (*place, listed[*place], error.in_one_line())));
        let refused = refused.collect();
        task.note_idle(&["top"], steps.len() <= most, "on so few layouts");
        steps.truncate(most);
        notes::warn(&trainer, &steps, task);
        notes::of_layout(&trainer, &workload, steps[0].layout, task);
        let heaviest = steps[..1].iter().filter_map(|step| trainer.heaviest_call(step.layout));
        self.system.note_plan_changes((&system, Some(system.fabric().ranks())), heaviest, task);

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
        let job =
            format!("{subject} ({billions:.2} billion parameters) on {} of {}", counted(ranks, "rank"), system.name());
        let launch = self.launch.map(|framework| launch::flags(framework, &trainer, &workload, layout));
        Ok(Steps {
            job,
            room: trainer.device().room,
            steps,
            refused,
            advice,
            launch,
            pipeline,
            total_tokens,
            has_ranks,
            is_ranking: listed.is_none(),
        })
    }
}

/// An error, and its place among the layouts.
type Refusal = (usize, Error);

/// The steps, of which there is at least one, and the layouts that could not be run.
fn sorted_out(results: Vec<Result<TrainingStep>>, task: &Task) -> Result<(Vec<TrainingStep>, Vec<Refusal>)> {
    task.options().proceed()?;
    let refusals =
        Vec::from_iter(results.iter().enumerate().filter_map(|(place, it)| Some((place, it.as_ref().err()?.clone()))));
    match refusals.first() {
        Some((_, error)) if refusals.len() == results.len() => Err(error.clone()),
        _ => Ok((results.into_iter().flatten().collect(), refusals)),
    }
}
