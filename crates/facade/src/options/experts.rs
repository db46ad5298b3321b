use std::num::NonZeroU32;

use collsim_base::{Error, Gate, Gating, Result, Sizes};

use super::options;
use crate::task::{Input, Task};

options! {
    /// The tokens of a dispatch or a combine, and how they are routed.
    #[command(next_help_heading = "Experts")]
    pub struct ExpertOptions {
        /// In place of --size, for dispatch and combine: the tokens of one rank, a comma list, or a doubling range
        #[arg(long, value_name = "COUNTS")]
        pub tokens: Option<Sizes>,
        /// A workload or a Hugging Face config.json, which gives the model's figures
        #[arg(long, value_name = "NAME|FILE")]
        pub workload: Option<Input>,
        /// The model's hidden size: the number of values in one token
        #[arg(long, value_name = "N")]
        pub hidden: Option<NonZeroU32>,
        /// The experts that a token goes to
        #[arg(long, value_name = "N")]
        pub top_k: Option<NonZeroU32>,
        /// The routed experts of a layer, over all ranks
        #[arg(long, value_name = "N")]
        pub experts: Option<NonZeroU32>,
        /// The most nodes that a token may go to
        #[arg(long, value_name = "N")]
        pub max_nodes: Option<NonZeroU32>,
        /// The streaming multiprocessors that expert-relay may use; by default the system's
        #[arg(long, value_name = "N")]
        pub sms: Option<NonZeroU32>,
        /// How tokens choose their experts: random (the default), or round_robin, which spreads a token over as many ranks as it can
        #[arg(long)]
        pub gate: Option<Gate>,
        /// The busiest rank's tokens over the mean; by default 1
        #[arg(long, value_name = "FACTOR")]
        pub skew: Option<f64>,
    }
}

impl ExpertOptions {
    pub(crate) const KEYS: [&str; 9] =
        ["tokens", "workload", "hidden", "top_k", "experts", "max_nodes", "sms", "gate", "skew"];

    pub(crate) fn counts(&self) -> Result<Vec<u32>> {
        let too_many = |_| Error::too_large(format!("a rank can have at most {} tokens", u32::MAX)).blaming("tokens");
        super::required(&self.tokens, "tokens")?.0.iter().map(|count| count.0.try_into().map_err(too_many)).collect()
    }

    pub(crate) fn gating(&self, task: &Task) -> Result<Gating> {
        let workload = self.workload.as_ref().map(|input| super::WorkloadOptions::model_of(input, task)).transpose()?;
        let no_experts = |name: &str| Error::new(format!("{name} has no experts")).blaming("workload");
        let base = workload.map(|it| it.gating().ok_or_else(|| no_experts(&it.name))).transpose()?;
        let figure = |own: Option<NonZeroU32>, of_model: fn(Gating) -> NonZeroU32, key: &str| {
            let missing = || {
                Error::new(format!("no {key} is given"))
                    .with_hint("pass --hidden, --top-k and --experts, or --workload")
            };
            own.or(base.map(of_model)).ok_or_else(|| missing().blaming(key))
        };
        let skew =
            self.skew.map(|factor| factor.try_into().map_err(|error: Error| error.blaming("skew"))).transpose()?;
        Ok(Gating {
            hidden: figure(self.hidden, |it| it.hidden, "hidden")?,
            top_k: figure(self.top_k, |it| it.top_k, "top_k")?,
            experts: figure(self.experts, |it| it.experts, "experts")?,
            max_nodes: self.max_nodes.or(base.and_then(|it| it.max_nodes)),
            sms: self.sms,
            gate: self.gate.unwrap_or_default(),
            skew: skew.or(base.map(|it| it.skew)).unwrap_or_default(),
        })
    }
}
