//! What one decoded token costs in communication, alone and beside the transfer of a KV cache.

use collsim_base::{Error, Fidelity, Micros, Rank, Result, Time, counted};
use collsim_collectives::Algorithm;
use collsim_collectives::fused::Fused;
use collsim_machine::System;
use collsim_sim::{Allocation, Options, Outcome, Percentiles, Placement, Request, Scenario, Watch};
use collsim_workload::graph::{Label, StreamOp};
use collsim_workload::serving::{ALL_REDUCE, COMBINE, DISPATCH, Decoder, KV_TRANSFER};
use collsim_workload::training::{Layout, Workload};
use serde::Serialize;

const MAX_RANKS: Rank = 4096;
/// Decoding goes on for so many times as long as a transfer takes alone, but for at most so many tokens.
const OUTLASTING: f64 = 4.0;
const MOST_TOKENS: f64 = 1000.0;
const WATCH: Watch = Watch::Totals(|_, _: StreamOp, label| [Some(label), None]);

/// The times are sums over all layers.
#[derive(Clone, Debug, Serialize)]
pub struct DecodeRow {
    pub parallel: String,
    pub ranks: Rank,
    pub token_us: Micros,
    pub token_low_us: Option<Micros>,
    pub token_high_us: Option<Micros>,
    pub all_reduce_us: Micros,
    pub dispatch_us: Micros,
    pub combine_us: Micros,
    /// Of those two.
    pub algorithm: Option<&'static str>,
    pub fidelity: Fidelity,
    #[serde(flatten)]
    pub transfer: Option<KvTransfer>,
    /// Of a token's time.
    #[serde(flatten)]
    pub percentiles: Option<Percentiles>,
    /// The one that moves most bytes.
    #[serde(skip)]
    pub heaviest_call: Option<Request>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct KvTransfer {
    /// Over the ranks of a replica.
    pub kv_bytes: u64,
    pub kv_alone_us: Micros,
    /// While the ranks do nothing but communicate, which is the worst case.
    pub kv_beside_us: Micros,
    pub token_beside_us: Micros,
}

/// A model that is served, and its requests.
#[derive(Clone, Copy)]
pub struct Serving<'a> {
    pub workload: &'a Workload,
    /// Of one replica of attention.
    pub batch: u32,
    pub prompt: Option<u32>,
    /// For the experts; otherwise the faster one.
    pub algorithm: Option<Fused>,
}

impl Serving<'_> {
    /// The devices that `layout` takes on `system`, with the hosts that send a KV cache.
    pub fn room(&self, system: &System, layout: Layout) -> Rank {
        self.prompt.map_or(layout.ranks(), |_| {
            layout.ranks().next_multiple_of(system.ranks_per_host().max(layout.tp)) + layout.tp
        })
    }

    pub fn decode(&self, system: &System, layout: Layout, options: &Options) -> Result<DecodeRow> {
        let (Layout { dp, tp, .. }, ranks) = (layout, layout.ranks());
        let ep = self.experts_over(layout).map_err(|error| error.about(format!("dp{dp}-tp{tp}")))?;
        let room = self.room(system, layout);
        let mut devices = Placement::Packed.places(system.fabric(), Some(room))?.unwrap_or_else(|| (0..room).collect());
        devices.drain(ranks as usize..self.prompt.map_or(ranks, |_| room - tp) as usize);
        let domain = |device: &Rank| device / system.fabric().tiers()[0].members;
        let are_whole = devices[..ranks as usize]
            .chunks(tp as usize)
            .all(|it| it.iter().all(|device| domain(device) == domain(&it[0])));
        let allocation = Allocation::new(
            system,
            devices,
            (are_whole && system.has_gpus()).then_some(Algorithm::Fused(Fused::FewestShots)),
        )?;

        let run = |algorithm: Fused| {
            let decoder = Decoder { workload: self.workload, ranks, tp, ep, batch: self.batch, algorithm };
            Scenario::of_graph(system, &decoder.graph(1, None), &allocation, WATCH)
                .evaluate(options)
                .map(|it| (decoder, it))
        };
        let usual = [Fused::ExpertDirect, Fused::ExpertRelay].into_iter().take(if ep > 1 { 2 } else { 1 });
        let runs = usual.filter(|&it| ep == 1 || self.algorithm.is_none_or(|asked| asked == it)).map(run);
        let best = runs.min_by_key(|it| it.as_ref().map_or(Time::NEVER, |(_, it)| it.timing().time));
        let (decoder, alone) =
            best.ok_or_else(|| Error::new("experts take `expert-direct` or `expert-relay`").blaming("algorithm"))??;

        let beside = |tokens: u32, prompt| {
            Scenario::of_graph(system, &decoder.graph(tokens, Some(prompt)), &allocation, WATCH).run(&options.quiet())
        };
        let transfer = |prompt: u32| {
            let kv_alone = beside(0, prompt)?.time;
            let tokens = (OUTLASTING * kv_alone.us() / alone.outcome.time.us()).ceil().clamp(1.0, MOST_TOKENS) as u32;
            Result::<_>::Ok(KvTransfer {
                kv_bytes: (decoder.kv_cache(prompt) * tp.into()).0,
                kv_alone_us: kv_alone.into(),
                kv_beside_us: longest(&beside(tokens, prompt)?, &[KV_TRANSFER]),
                token_beside_us: longest(&beside(1, prompt)?, &[ALL_REDUCE, DISPATCH, COMBINE]),
            })
        };
        let ([token_low_us, token_high_us], first) = (alone.timing().interval_us(), alone.outcome.ranks.of(0));
        let [all_reduce_us, dispatch_us, combine_us] =
            [ALL_REDUCE, DISPATCH, COMBINE].map(|label| first.total(label).into());
        Ok(DecodeRow {
            parallel: if ep > 1 { format!("dp{dp}-tp{tp}-ep{ep}") } else { format!("dp{dp}-tp{tp}") },
            ranks,
            token_us: alone.timing().time.into(),
            token_low_us,
            token_high_us,
            all_reduce_us,
            dispatch_us,
            combine_us,
            algorithm: (ep > 1).then_some(decoder.algorithm.into()),
            fidelity: alone.outcome.fidelity,
            transfer: self.prompt.map(transfer).transpose()?,
            percentiles: alone.timing().percentiles,
            heaviest_call: allocation.heaviest_call(&decoder.graph(1, None)),
        })
    }

    /// The ranks that share the experts: all, unless `layout` says fewer.
    fn experts_over(&self, layout @ Layout { dp, tp, ep, .. }: Layout) -> Result<u32> {
        let (model, ranks) = (self.workload.model, layout.ranks());
        let problem = match () {
            () if layout != (Layout { ep, ..Layout::plain([dp, tp, 1, 1]) }) => {
                "decoding has only dp, tp and ep".into()
            }
            () if ranks > MAX_RANKS => {
                return Err(Error::too_large(format!("decoding is limited to {MAX_RANKS} ranks")));
            }
            () if !model.heads.is_multiple_of(tp) => format!("tp = {tp} does not divide the {} heads", model.heads),
            () if ep > 1 && model.experts.is_none() => format!("{} has no experts", self.workload.name),
            () if !ranks.is_multiple_of(ep) => {
                format!("ep = {ep} does not divide the {ranks}", ranks = counted(ranks, "rank"))
            }
            () => return Ok(if ep == 1 && model.experts.is_some() { ranks } else { ep }),
        };
        Err(Error::new(problem).blaming("parallel"))
    }
}

/// The most that a rank spent in calls with the `labels`.
fn longest(outcome: &Outcome, labels: &[Label]) -> Micros {
    let spent = outcome.ranks.classes.iter().map(|it| labels.iter().map(|&label| it.total(label)).sum::<Time>());
    spent.max().unwrap_or_default().into()
}
