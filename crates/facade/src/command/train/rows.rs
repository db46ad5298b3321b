//! Steps as a table, CSV or JSON.

use collsim_report::{Plot, Timeline};
use collsim_terms::{Error, Rank, Result, printable};
use collsim_training::{Layout, Stage, Step, StepRow};
use collsim_units::{Bytes, Micros, Time};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::command::report::{Report, aligned, csv};

const MAX_RANK_ROWS: u64 = 1 << 21;

/// The training step of each layout.
#[derive(Clone, Debug)]
pub struct Steps {
    pub(super) title: String,
    pub(super) steps: Vec<Step>,
    /// Of the first.
    pub(super) pipeline: Timeline,
    pub(super) has_ranks: bool,
    pub(super) is_ranking: bool,
}

#[derive(Serialize)]
struct RankRow {
    rank: Rank,
    peak_memory_mib: f64,
    computing_us: Micros,
    communication_us: Micros,
    overlapped_us: Micros,
    free_us: Micros,
    stage: u32,
    weights_mib: f64,
    gradients_mib: f64,
    optimizer_mib: f64,
    activations_mib: f64,
    transient_mib: f64,
}

#[derive(Serialize)]
struct Nested<'a> {
    #[serde(flatten)]
    step: StepRow<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<Vec<RankRow>>,
}

#[derive(Serialize)]
struct Flat<'a> {
    #[serde(flatten)]
    step: StepRow<'a>,
    #[serde(flatten)]
    rank: RankRow,
}

pub fn check_size(layouts: &[Layout]) -> Result<()> {
    let rows: u64 = layouts.iter().map(|layout| u64::from(layout.ranks())).sum();
    if rows <= MAX_RANK_ROWS {
        return Ok(());
    }
    Err(Error::too_large(format!("the result would have {rows} rows of ranks, and the limit is {MAX_RANK_ROWS}"))
        .with_hint("pass --summary, or name the best layouts with --parallel"))
}

impl Steps {
    fn nested(&self) -> impl Iterator<Item = Nested<'_>> {
        let ranks = |step: &Step| step.ranks().map(|(rank, stage)| rank_row(step.layout, rank, stage)).collect();
        self.steps.iter().map(move |step| Nested { step: step.row(), ranks: self.has_ranks.then(|| ranks(step)) })
    }
}

impl Serialize for Steps {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.nested())
    }
}

impl Report for Steps {
    fn text(&self) -> Result<String> {
        let unused = self.steps.iter().all(|it| it.outside_calibration().is_empty()).then_some("outside_calibration");
        let mut text =
            format!("{}\n\n{}", printable(&self.title), aligned(self.steps.iter().map(overview), unused.as_slice())?);
        for step in self.steps.iter().filter(|_| self.has_ranks && !self.is_ranking) {
            let stages = step.stages.iter().zip(0..).map(|(stage, index)| detail(step.layout, index, stage));
            text += &format!("\n{}, each rank of a stage:\n{}", step.layout, aligned(stages, &[])?);
        }
        Ok(text)
    }

    fn csv(&self) -> Result<String> {
        let flat = |Nested { step, ranks }| ranks.into_iter().flatten().map(move |rank| Flat { step, rank });
        if self.has_ranks { csv(self.nested().flat_map(flat)) } else { csv(self.nested()) }
    }

    fn plots(&self) -> Result<Vec<String>> {
        Ok(vec![self.pipeline.svg()?])
    }
}

fn gib(size: Bytes) -> f64 {
    size.as_mib() / 1024.0
}

fn rank_row(layout: Layout, rank: Rank, Stage { time, memory }: &Stage) -> RankRow {
    RankRow {
        rank,
        peak_memory_mib: memory.peak().as_mib(),
        computing_us: time.computing.into(),
        communication_us: time.communication.into(),
        overlapped_us: time.overlapped.into(),
        free_us: time.free.into(),
        stage: layout.stage_of(rank),
        weights_mib: memory.weights.as_mib(),
        gradients_mib: memory.gradients.as_mib(),
        optimizer_mib: memory.optimizer.as_mib(),
        activations_mib: memory.activations.as_mib(),
        transient_mib: memory.transient.as_mib(),
    }
}

/// The shares are means over the ranks, and add up to 100.
fn overview(step: &Step) -> Value {
    let share = |part: fn(&Stage) -> Time| {
        let mean = step.stages.iter().map(|stage| part(stage).seconds()).sum::<f64>() / step.stages.len() as f64;
        (100.0 * mean / step.time_of_stages().seconds()).round() as u64
    };
    let mut row = json!({
        "parallel": step.layout,
        "step_s": step.time.seconds(),
        "tokens_per_s": step.tokens_per_second.round() as u64,
        "peak_gib": gib(step.peak_memory()),
        "fits": step.fits,
        "computing_pct": share(|stage| stage.time.computing),
        "exposed_pct": share(|stage| stage.time.communication - stage.time.overlapped),
        "free_pct": share(|stage| stage.time.free),
        "outside_calibration": step.outside_calibration().join(" "),
    });
    if let Some([low, high]) = step.percentiles() {
        (row["p5_s"], row["p95_s"]) = (low.seconds().into(), high.seconds().into());
    }
    row
}

fn detail(layout: Layout, index: u32, Stage { time, memory }: &Stage) -> Value {
    let ranks = layout.ranks_of(index);
    json!({
        "ranks": format!("{}-{}", ranks.start, ranks.end - 1),
        "computing_s": time.computing.seconds(),
        "communication_s": time.communication.seconds(),
        "overlapped_s": time.overlapped.seconds(),
        "free_s": time.free.seconds(),
        "peak_gib": gib(memory.peak()),
        "weights_gib": gib(memory.weights),
        "gradients_gib": gib(memory.gradients),
        "optimizer_gib": gib(memory.optimizer),
        "activations_gib": gib(memory.activations),
        "transient_gib": gib(memory.transient),
    })
}
