//! Steps as a table, CSV or JSON.

use collsim_base::{Bytes, Error, Fidelity, Micros, Rank, Result, Time, printable};
use collsim_jobs::training::{Breakdown, Exposed, StepRow, TrainingAdvice, TrainingStep};
use collsim_report::{Content, Figure, Format, Plot, Timeline};
use collsim_workload::training::Layout;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::answer::{self, spelled_out};
use crate::command::queues;
use crate::command::report::{Report, aligned, csv};
use crate::command::words::gib;

const MAX_RANK_ROWS: u64 = 1 << 22;

/// The training step of each layout.
#[derive(Clone, Debug)]
pub struct Steps {
    /// The workload and the machine, in words.
    pub(super) job: String,
    /// What a device has for tensors.
    pub(super) room: Bytes,
    pub(super) steps: Vec<TrainingStep>,
    /// The layouts of a list that cannot run: the place of each in that, and the reason.
    pub(super) refused: Vec<(usize, Layout, String)>,
    pub(super) total_tokens: Option<f64>,
    /// These three are of the first step.
    pub(super) launch: Option<String>,
    pub(super) advice: Option<Vec<TrainingAdvice>>,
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
    /// Of the fullest rank.
    peak_memory_mib: f64,
    /// Means over the ranks, such as `exposed_tensor_us`.
    #[serde(flatten)]
    exposed: Map<String, Value>,
    #[serde(flatten)]
    whole_run: Option<WholeRun>,
    level_bytes: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    launch: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    would_help: Option<&'a [TrainingAdvice]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<Vec<RankRow>>,
}

#[derive(Serialize)]
struct Flat<'a> {
    #[serde(flatten)]
    step: StepRow<'a>,
    #[serde(flatten)]
    rank: RankRow,
    #[serde(flatten)]
    whole_run: Option<WholeRun>,
}

#[derive(Clone, Copy, Serialize)]
struct WholeRun {
    days: f64,
    gpu_hours: f64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Listed<'a, Row> {
    Ran(Row),
    Refused { parallel: Layout, error: &'a str },
}

pub fn check_size(layouts: usize, ranks: Rank) -> Result<()> {
    let rows = layouts as u64 * u64::from(ranks);
    if rows <= MAX_RANK_ROWS {
        return Ok(());
    }
    Err(Error::too_large(format!("the result would have {rows} rows of ranks, and the limit is {MAX_RANK_ROWS}"))
        .with_hint("pass --summary or --top, or name the best layouts with --parallel"))
}

impl Steps {
    fn whole_run(&self, step: &TrainingStep) -> Option<WholeRun> {
        let hours = self.total_tokens? / step.tokens_per_second / 3600.0;
        Some(WholeRun { days: hours / 24.0, gpu_hours: hours * f64::from(step.layout.ranks()) })
    }

    /// A row for each step, with the refusals in their places.
    fn listed<Row>(&self, mut rows: impl Iterator<Item = Row>) -> impl Iterator<Item = Listed<'_, Row>> {
        (0..self.steps.len() + self.refused.len()).filter_map(move |place| {
            match self.refused.iter().find(|it| it.0 == place) {
                Some((_, parallel, error)) => Some(Listed::Refused { parallel: *parallel, error }),
                None => rows.next().map(Listed::Ran),
            }
        })
    }

    fn nested(&self) -> impl Iterator<Item = Nested<'_>> {
        self.steps.iter().enumerate().map(|(index, step)| {
            let exposed =
                |&part: &Exposed| (format!("exposed_{part}_us"), step.mean(|time| time.exposed(part)).us().into());
            Nested {
                step: step.row(),
                peak_memory_mib: step.peak_memory().as_mib(),
                exposed: Exposed::VARIANTS.iter().map(exposed).collect(),
                whole_run: self.whole_run(step),
                level_bytes: json!(step.network.level_bytes),
                launch: self.launch.as_deref().filter(|_| index == 0),
                would_help: self.advice.as_deref().filter(|_| index == 0),
                ranks: self.has_ranks.then(|| (0..step.layout.ranks()).map(|rank| rank_row(step, rank)).collect()),
            }
        })
    }
}

impl Serialize for Steps {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.listed(self.nested()))
    }
}

impl Report for Steps {
    fn answer(&self) -> Option<String> {
        answer::of(&self.steps, &self.job, self.room, self.is_ranking)
    }

    fn text(&self) -> Result<Content<'_>> {
        let is_idle = [
            ("outside_calibration", self.steps.iter().all(|step| step.outside_calibration().is_empty())),
            ("mfu_pct", self.steps.iter().all(|step| step.mfu.is_none())),
            ("step_low_s", self.steps.iter().all(|step| step.interval.is_none())),
            ("step_high_s", self.steps.iter().all(|step| step.interval.is_none())),
            ("fidelity", self.steps.iter().all(|step| step.fidelity == Fidelity::Exact)),
        ];
        let unused = Vec::from_iter(is_idle.into_iter().filter_map(|(column, is_idle)| is_idle.then_some(column)));
        let mut text = aligned(self.steps.iter().map(|step| overview(step, self.whole_run(step))), &unused)?;
        text.extend(self.refused.iter().map(|(.., error)| format!("cannot run: {}\n", printable(error))));
        text.extend(
            answer::best(&self.steps).map(|it| format!("\n{} stands for {}.\n", it.layout, spelled_out(it.layout))),
        );
        for step in self.steps.iter().filter(|_| self.has_ranks && !self.is_ranking) {
            let stages = (0..step.layout.pp).map(|stage| detail(step, stage));
            text += &format!("\n{}, the first rank of each stage:\n{}", step.layout, aligned(stages, &[])?);
        }
        for step in self.steps.iter().take(if self.is_ranking { 1 } else { usize::MAX }) {
            let parts = exposed(step).into_iter().map(|(part, time)| format!("{part} {:.1}%", percent(step, time)));
            let parts = Some(Vec::from_iter(parts).join(", ")).filter(|parts| !parts.is_empty());
            text +=
                &format!("\n{}, the time not spent computing: {}\n", step.layout, parts.as_deref().unwrap_or("none"));
        }
        if let Some(queues) = self.steps.first().and_then(|step| step.queues.as_deref()) {
            text += &format!("\n{}", queues::in_words(queues)?);
        }
        if let Some(advice) = self.advice.as_ref().filter(|advice| !advice.is_empty()) {
            let row = |it: &TrainingAdvice| {
                let step_s = it.step_us.0 / 1e6;
                json!({ "change": it.change, "step_s": step_s, "saves_pct": it.saves_pct })
            };
            text += &format!("\nWhat would help most:\n{}", aligned(advice.iter().map(row), &[])?);
        }
        let (first, warning) =
            (self.steps[0].layout, if self.steps[0].fits { "" } else { ", which does not fit in memory" });
        text.extend(
            self.launch.iter().map(|flags| format!("\nTo launch the first layout, {first}{warning}:\n{flags}\n")),
        );
        Ok(text.into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        if !self.has_ranks {
            return csv(self.listed(self.nested().map(|it| Nested { would_help: None, ..it })));
        }
        let flat = |Nested { step, ranks, whole_run, .. }| {
            ranks.into_iter().flatten().map(move |rank| Flat { step, rank, whole_run })
        };
        // The refusals come last, so that the first row names the usual columns.
        let rows = move || {
            let refused =
                self.refused.iter().map(|(_, parallel, error)| Listed::Refused { parallel: *parallel, error });
            self.nested().flat_map(flat).map(Listed::Ran).chain(refused)
        };
        Ok(if self.refused.is_empty() {
            Content::rows(Format::Csv, &[], rows)
        } else {
            Content::ragged_rows(Format::Csv, &[], rows)
        })
    }

    fn is_yes(&self) -> bool {
        !self.is_ranking || self.steps.iter().any(|step| step.fits)
    }

    fn figures(&self, width: f64) -> Result<Vec<Figure>> {
        [&self.pipeline].into_iter().filter(|it| !it.bars.is_empty()).map(|it| it.figure(width)).collect()
    }
}

fn rank_row(step: &TrainingStep, rank: Rank) -> RankRow {
    let (time, memory) = step.of_rank(rank);
    RankRow {
        rank,
        peak_memory_mib: memory.peak().as_mib(),
        computing_us: time.computing.into(),
        communication_us: time.communication().into(),
        overlapped_us: time.overlapped.into(),
        free_us: time.free().into(),
        stage: step.layout.stage_of(rank),
        weights_mib: memory.weights.as_mib(),
        gradients_mib: memory.gradients.as_mib(),
        optimizer_mib: memory.optimizer.as_mib(),
        activations_mib: memory.activations.as_mib(),
        transient_mib: memory.transient.as_mib(),
    }
}

fn percent(step: &TrainingStep, time: Time) -> f64 {
    100.0 * time.seconds() / step.time_of_ranks.seconds()
}

/// Means over the ranks, largest first, and without those too small to show.
fn exposed(step: &TrainingStep) -> Vec<(Exposed, Time)> {
    let mut parts = Vec::from_iter(Exposed::VARIANTS.iter().map(|&part| (part, step.mean(|time| time.exposed(part)))));
    parts.retain(|&(_, time)| percent(step, time) >= 0.05);
    parts.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    parts
}

/// The shares are means over the ranks, and add up to 100.
fn overview(step: &TrainingStep, whole_run: Option<WholeRun>) -> Value {
    let share = |part: fn(&Breakdown) -> Time| percent(step, step.mean(part)).round() as u64;
    let mut row = json!({
        "parallel": step.layout,
        "step_s": step.time.seconds(),
        "step_low_s": step.interval.map(|[low, _]| low.seconds()),
        "step_high_s": step.interval.map(|[_, high]| high.seconds()),
        "tokens_per_s": step.tokens_per_second.round() as u64,
        "tflops_per_gpu": (step.operations_per_second / 1e12).round() as u64,
        "mfu_pct": step.mfu.map(|mfu| (1e3 * mfu).round() / 10.0),
        "peak_gib": gib(step.peak_memory()),
        "fits": step.fits,
        "computing_pct": share(|time| time.computing),
        "exposed_comm_pct": share(|time| time.communication() - time.overlapped),
        "host_wait_pct": share(Breakdown::free),
        "main_overhead": exposed(step).first().map(|(part, _)| part),
        "fidelity": step.fidelity,
        "outside_calibration": step.outside_calibration().join(" "),
    });
    if let Some(joules) = step.network.energy_j {
        row["energy_j"] = joules.into();
    }
    if let Some(WholeRun { days, gpu_hours }) = whole_run {
        (row["days"], row["gpu_hours"]) = (days.into(), (gpu_hours.round() as u64).into());
    }
    if let Some(seeds) = step.percentiles {
        (row["step_p5_s"], row["step_p95_s"]) = ((seeds.time_p5_us.0 / 1e6).into(), (seeds.time_p95_us.0 / 1e6).into());
    }
    row
}

fn detail(step: &TrainingStep, stage: u32) -> Value {
    let ranks = step.layout.ranks_of(stage);
    let (time, memory) = step.of_rank(ranks.start);
    json!({
        "ranks": format!("{}-{}", ranks.start, ranks.end - 1),
        "computing_s": time.computing.seconds(),
        "communication_s": time.communication().seconds(),
        "overlapped_s": time.overlapped.seconds(),
        "host_wait_s": time.free().seconds(),
        "peak_gib": gib(memory.peak()),
        "weights_gib": gib(memory.weights),
        "gradients_gib": gib(memory.gradients),
        "optimizer_gib": gib(memory.optimizer),
        "activations_gib": gib(memory.activations),
        "transient_gib": gib(memory.transient),
    })
}
