use std::num::NonZeroU32;

use collsim_base::{Error, Fidelity, Result, counted};
use collsim_collectives::Algorithm;
use collsim_jobs::decode::{DecodeRow, Serving};
use collsim_report::Content;
use collsim_sim::extrapolations;
use collsim_workload::training::{Layout, Precision};
use serde::Serialize;

use super::report::{Report, aligned, csv};
use super::words::predicted;
use crate::options::{Effort, JobOptions, SystemOptions, WorkloadOptions, as_footprints, options, required};
use crate::task::{Input, Task};

const USUAL_BATCH: u32 = 128;

options! {
    /// Predict the communication of one decoded token in serving, and a KV cache's transfer beside it
    pub struct Decode {
        #[command(flatten)]
        pub system: SystemOptions,
        /// A Hugging Face config.json or its folder, a workload file, or a bundled workload
        #[arg(long, value_name = "NAME|FILE", required = true)]
        pub workload: Option<Input>,
        /// Layouts such as tp8, dp32 or dp4-tp8: dp replicas of attention on tp ranks each. Experts are dealt to all ranks,
        /// unless ep says fewer. By default tp8, or with experts dp8,dp16,dp32,dp64
        #[arg(long, value_name = "LAYOUTS", value_delimiter = ',')]
        pub parallel: Vec<String>,
        /// The requests that each replica decodes together; by default 128
        #[arg(long, value_name = "N")]
        pub batch: Option<NonZeroU32>,
        /// Also send the KV cache of a request of so many tokens, such as 32k, from the next free hosts to the first replica
        #[arg(long, value_name = "TOKENS", value_parser = collsim_base::sequence_length)]
        pub prompt: Option<u32>,
        /// bf16 or fp8, for tokens on their way to the experts, in place of the workload's
        #[arg(long, value_name = "PRECISION")]
        pub dispatch_dtype: Option<Precision>,
        /// expert-direct or expert-relay; by default the faster
        #[arg(long, value_name = "NAME")]
        pub algorithm: Option<String>,
        /// Decides all that is left to chance: ECMP hashes, random faults and packets' paths; by default 0
        #[arg(long, value_name = "N")]
        pub seed: Option<u64>,
        /// Run so many seeds, and give a token's mean time with its 5th and 95th percentile
        #[arg(long, value_name = "N")]
        pub seeds: Option<NonZeroU32>,
        /// How closely to simulate: exact, estimated, auto (the default) or packets
        #[arg(long)]
        pub fidelity: Option<Fidelity>,
        #[command(flatten)]
        pub effort: Effort,
    }
}

/// A row for each layout.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Decoded {
    /// The workload, its batch and the system, in words.
    #[serde(skip)]
    job: String,
    rows: Vec<DecodeRow>,
}

impl Decode {
    pub(super) fn run(&self, task: &Task) -> Result<Decoded> {
        let mut workload = WorkloadOptions::model_of(required(&self.workload, "workload")?, task)?;
        workload.dispatch_dtype = self.dispatch_dtype.unwrap_or(workload.dispatch_dtype);
        let has_experts = workload.model.experts.is_some();
        task.note_idle(&["dispatch_dtype", "algorithm"], !has_experts, "on a model without experts");
        let algorithm = match self.algorithm.as_deref().map(str::parse).transpose()? {
            Some(Algorithm::Fused(fused)) => Some(fused),
            Some(other) => return Err(Error::new(format!("`{other}` has no form for dispatch")).blaming("algorithm")),
            None => None,
        };
        let batch = self.batch.map_or(USUAL_BATCH, NonZeroU32::get);
        let serving =
            Serving { workload: &workload, batch, prompt: self.prompt.filter(|&tokens| tokens > 0), algorithm };
        let experts = workload.model.experts.map_or(1, |it| it.count);
        let usual = match has_experts {
            true => [8, 16, 32, 64]
                .into_iter()
                .filter(|&dp| dp <= experts.max(8))
                .map(|dp| Layout::plain([dp, 1, 1, 1]))
                .collect(),
            false => vec![Layout::plain([1, 8, 1, 1])],
        };
        let listed = self.parallel.iter().map(|text| text.parse()).collect::<Result<Vec<Layout>>>()?;
        let layouts = if listed.is_empty() { usual } else { listed };
        let described = self.system.file(task)?.healthy;
        let room = layouts.iter().map(|&it| serving.room(&described, it)).max();
        let job = JobOptions { ranks: None, seed: self.seed, seeds: self.seeds, fidelity: self.fidelity };
        let system = job.seeded(self.system.load_for(room, task)?, None, task);
        task.note_idle(
            &["nodes"],
            room < Some(system.fabric().ranks()),
            "beyond the first ranks, which the layouts take",
        );
        let options = job.options(&self.effort, task)?;
        let rows: Vec<_> =
            layouts.into_iter().map(|layout| serving.decode(&system, layout, &options)).collect::<Result<_>>()?;
        let calls = rows.iter().filter_map(|row| row.heaviest_call.as_ref());
        self.system.note_plan_changes((&system, room), calls.clone(), task);
        task.notes(
            rows.iter().filter(|it| it.fidelity == Fidelity::Estimated).map(|it| it.ranks).max().map(as_footprints),
        );
        task.notes(calls.flat_map(|call| extrapolations(&system, call)));
        task.notes(
            self.seeds.map(|_| "the parts of a token's time and the KV cache's times are of the first seed only"),
        );
        let job = format!("{} on {}, for {} a replica", workload.name, system.name(), counted(batch, "request"));
        Ok(Decoded { job, rows })
    }
}

impl Report for Decoded {
    fn answer(&self) -> Option<String> {
        let least = self.rows.iter().min_by(|a, b| a.token_us.0.total_cmp(&b.token_us.0))?;
        let time = predicted(least.token_us, least.token_low_us.zip(least.token_high_us), least.fidelity);
        let rivals = if self.rows.len() > 1 { ", the least of these layouts" } else { "" };
        Some(format!("Each token of {}, spends {time} in communication with {}{rivals}.", self.job, least.parallel))
    }

    fn text(&self) -> Result<Content<'_>> {
        let mut hidden = vec!["fidelity"];
        let mut hide_if = |columns: &[&'static str], dull: fn(&DecodeRow) -> bool| {
            hidden.extend(columns.iter().filter(|_| self.rows.iter().all(dull)));
        };
        hide_if(&["token_low_us", "token_high_us"], |it| it.token_low_us.is_none());
        hide_if(&["all_reduce_us"], |it| it.all_reduce_us.0 == 0.0);
        hide_if(&["dispatch_us", "combine_us", "algorithm"], |it| it.algorithm.is_none());
        hidden.retain(|&it| it != "fidelity" || self.rows.iter().all(|row| row.fidelity == Fidelity::Exact));
        Ok(aligned(&self.rows, &hidden)?.into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        csv(&self.rows)
    }
}
