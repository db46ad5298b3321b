//! Finding the best layout: every split of the ranks, and then the options of the most promising splits.

use std::collections::BTreeSet;

use collsim_base::{Bytes, Error, Fidelity, OptionName, Rank, Result, counted};
use collsim_workload::training::{Layout, Memory, Recompute};
use rayon::prelude::*;

use crate::training::{Trainer, TrainingStep};

const MAX_RANKS: Rank = 1 << 15;
/// The splits whose options are tried.
const PROMISING: usize = 24;
/// That a rank attends to, or routes, from each sequence.
const FEWEST_TOKENS: u32 = 1024;
const MICRO_BATCHES: [u32; 3] = [1, 2, 4];
const RECOMPUTATIONS: [Recompute; 3] = [Recompute::None, Recompute::Selective, Recompute::Full];
/// Of the ways to interleave a pipeline evenly.
const MOST_INTERLEAVINGS: usize = 5;
/// The best layouts, which are run as they would be alone.
const FINALISTS: usize = 10;
/// Of layouts times ranks, beyond which only the sensible splits are run.
const MOST_RANKS_IN_ALL: usize = 1 << 21;
/// On more ranks, a split is run only with the recomputation that it needs, and only the best few with larger micro-batches.
const MOST_RANKS_IN_FULL: Rank = 2048;
const BEST_FEW: usize = 8;
/// For the progress: the options that a search usually runs at first and later, and the finalists' share.
const USUAL_OPTIONS: [f64; 2] = [300.0, 0.0];
const FEWER_OPTIONS: [f64; 2] = [50.0, 40.0];
const OF_FINALISTS: f64 = 0.05;

impl Trainer<'_> {
    /// Every split of the ranks that is valid or, where those are too many, sensible, with and without recomputation. There is at least one.
    pub fn layouts(&self) -> Result<Vec<Layout>> {
        let (ranks, workload) = (self.ranks(), self.workload);
        let divisors = Vec::from_iter((1..=ranks).filter(|&degree| ranks.is_multiple_of(degree)));
        let dividing = |count: u32| divisors.iter().copied().filter(move |&degree| count.is_multiple_of(degree));
        let mut layouts = Vec::new();
        let widest =
            workload.model.kv_heads.max(self.system.ranks_per_host().min(self.system.fabric().tiers()[0].members));
        for tp in dividing(workload.model.heads).take_while(|&tp| tp <= widest) {
            for (pp, cp) in dividing(ranks / tp).flat_map(|pp| dividing(ranks / tp / pp).map(move |cp| (pp, cp))) {
                let vp = workload.stage_layers.as_ref().map_or(1, |listed| listed.len() as u32 / pp).max(1);
                for ep in dividing(workload.model.experts.map_or(1, |experts| experts.count)) {
                    let split = Layout { ep, vp, ..Layout::plain([ranks / tp / pp / cp, tp, pp, cp]) };
                    layouts.extend([Recompute::None, Recompute::Full].map(|recompute| Layout { recompute, ..split }));
                }
            }
        }
        layouts.retain(|layout| layout.check(workload, ranks).is_ok());
        let are_many = workload.model.experts.is_some() || layouts.len() * ranks as usize > MOST_RANKS_IN_ALL;
        if are_many && layouts.iter().any(|&layout| self.is_sensible(layout)) {
            layouts.retain(|&layout| self.is_sensible(layout));
        }
        layouts.sort_unstable();
        Some(layouts).filter(|layouts| !layouts.is_empty()).ok_or_else(|| {
            Error::new(format!("no layout splits {} over {ranks}", workload.name, ranks = counted(ranks, "rank")))
                .with_hint(
                    "dp must divide the batch, tp the heads and cp the sequence, and pp can be at most the layers; \
                 change the nodes or the global batch",
                )
        })
    }

    /// Whether anybody would run it.
    fn is_sensible(&self, split: Layout) -> bool {
        let lean = Layout { recompute: Recompute::Full, zero: (split.pp == 1).then_some(3), ..split };
        let sharers = split.cp * if self.workload.model.experts.is_some() { split.tp } else { 1 };
        split.tp <= self.system.fabric().tiers()[0].members
            && (sharers == 1 || self.workload.sequence / sharers >= FEWEST_TOKENS)
            && self.fits(lean)
    }

    /// Whether some way of running the split of `layout` fits.
    pub fn can_fit(&self, layout: Layout) -> bool {
        self.ways_of(layout).any(|way| self.fits(way))
    }

    /// Those that differ in what they keep in memory.
    fn ways_of(&self, split: Layout) -> impl Iterator<Item = Layout> {
        let stages = [split.vp].into_iter().chain(self.interleavings(split.pp)).map(move |vp| Layout { vp, ..split });
        let sharded = stages.flat_map(|it| [None, (it.dp * it.cp > 1).then_some(3)].map(|zero| Layout { zero, ..it }));
        sharded.flat_map(|it| RECOMPUTATIONS.map(|recompute| Layout { recompute, ..it }))
    }

    /// For each split, the way to run it that needs the least memory, and its peak. The least come first.
    pub fn leanest(&self) -> Result<Vec<(Layout, Bytes)>> {
        let lean = |split: Layout| {
            self.ways_of(split)
                .filter_map(|it| Some((it, Memory::fullest(&self.memory(it).ok()?))))
                .min_by_key(|&(_, peak)| peak)
        };
        let splits = self.layouts()?.into_par_iter().filter(|it| it.recompute == Recompute::None);
        let mut leanest: Vec<_> = splits.filter_map(lean).collect();
        leanest.sort_by_key(|&(_, peak)| peak);
        Ok(leanest)
    }

    /// Those that fit first, fastest first, and then the failures. If none fits, those that need the least memory lead.
    /// `advance` is told of each further share that is done.
    pub fn search(&self, advance: impl Fn(f64) + Sync) -> Result<Vec<Result<TrainingStep>>> {
        let run = |layouts: &[Layout], share: f64| -> Vec<_> {
            layouts.par_iter().map(|&it| self.screen(it)).inspect(|_| advance(share / layouts.len() as f64)).collect()
        };
        if self.ranks() > MAX_RANKS {
            let message = format!("a search is limited to {MAX_RANKS} ranks, and the job has {}", self.ranks());
            return Err(Error::too_large(message).with_hint(format!("name layouts with {}", OptionName::Parallel)));
        }
        let (mut layouts, is_large) = (self.layouts()?, self.ranks() > MOST_RANKS_IN_FULL);
        if is_large {
            let is_needed = |&layout: &Layout| {
                let options = self.options_of(layout);
                options.is_empty() || stands_for(layout, &options)
            };
            layouts = layouts.into_par_iter().filter(is_needed).collect();
        }
        let [at_first, later] = if is_large { FEWER_OPTIONS } else { USUAL_OPTIONS };
        let of_each = (1.0 - OF_FINALISTS) / (layouts.len() as f64 + at_first + later);
        let mut steps = run(&layouts, of_each * layouts.len() as f64);
        let promise = |step: &TrainingStep| {
            let options = self.options_of(step.layout);
            stands_for(step.layout, &options).then_some((step.time, options))
        };
        let mut splits: Vec<_> = steps.par_iter().flatten().filter_map(promise).collect();
        splits.sort_by_key(|&(time, _)| time);
        let mut layouts = Vec::from_iter(splits.into_iter().take(PROMISING).flat_map(|(_, options)| options));
        if layouts.is_empty() && !steps.iter().flatten().any(|step| step.fits) {
            layouts.extend(self.leanest()?.into_iter().take(PROMISING).map(|(layout, _)| layout));
        }
        layouts.retain(|layout| steps.iter().flatten().all(|step| step.layout != *layout));
        let mut batched = Vec::from_iter(layouts.extract_if(.., |it| is_large && it.micro_batch.is_some()));
        steps.extend(run(&layouts, of_each * at_first));
        let best = best_splits(&steps);
        batched.retain(|&layout| best.contains(&split_of(layout)));
        steps.extend(run(&batched, of_each * later));
        if !steps.iter().flatten().any(|step| step.fits) {
            steps.sort_by_key(|it| it.as_ref().map(|it| (it.peak_memory(), it.time)).map_err(|_| ()));
            return Ok(steps);
        }

        // A finalist that turns out slower lets another in.
        let mut settled = Vec::new();
        loop {
            steps.sort_by_key(|it| it.as_ref().map(|it| (!it.fits, it.time)).map_err(|_| ()));
            let is_open =
                |it: &TrainingStep| it.fits && it.fidelity == Fidelity::Estimated && !settled.contains(&it.layout);
            let finalists = steps.iter_mut().take(FINALISTS);
            let open = finalists.filter_map(|it| Some((it.as_ref().ok().filter(|it| is_open(it))?.layout, it)));
            let open = Vec::from_iter(open);
            if open.is_empty() {
                return Ok(steps);
            }
            settled.extend(open.iter().map(|&(layout, _)| layout));
            open.into_par_iter().for_each(|(layout, step)| {
                *step = self.step(layout);
                advance(OF_FINALISTS / FINALISTS as f64);
            });
        }
    }

    /// Ways to run the split of `layout` that fit, each with the least recomputation that does. Rates that were fitted to
    /// this workload alone are not asked about options that its runs did not have.
    pub(crate) fn options_of(&self, layout: Layout) -> Vec<Layout> {
        let (split, workload) = (split_of(layout), self.workload);
        let seen = self.device.fit.as_ref().filter(|_| self.device.is_own_fit).map(|fit| &fit.features);
        let is_known = |layout: &Layout| {
            let is_new = |feature| collsim_workload::training::features(workload, split).all(|it| it != feature);
            collsim_workload::training::features(workload, *layout)
                .all(|it| !is_new(it) || seen.is_none_or(|seen| seen.iter().any(|seen| seen == it)))
        };
        let fitting = |layout: Layout| {
            RECOMPUTATIONS
                .into_iter()
                .map(|recompute| Layout { recompute, ..layout })
                .filter(is_known)
                .find(|&it| self.fits(it))
        };
        let batches = MICRO_BATCHES.map(|times| (times > 1).then_some(times * workload.micro_batch));
        let of = |layout: Layout| {
            let interleaved = self.interleavings(split.pp).into_iter().map(move |vp| Layout { vp, ..layout });
            interleaved.flat_map(|it| batches.map(|micro_batch| Layout { micro_batch, ..it })).filter_map(fitting)
        };
        let mut options = Vec::from_iter(of(split));
        // Under a pipeline, FSDP saves no more than a distributed optimizer does.
        if split.dp * split.cp > 1 && (split.pp == 1 || split.zero_of(workload) == 0) {
            let in_a_node = self.system.fabric().tiers()[0].members / (split.tp * split.cp);
            let hybrid = (in_a_node > 1 && split.dp > in_a_node && split.dp.is_multiple_of(in_a_node))
                .then(|| split.dp / in_a_node);
            options
                .extend([1].into_iter().chain(hybrid).flat_map(|copies| of(Layout { zero: Some(3), copies, ..split })));
        }
        options
    }

    /// Those that leave the fullest rank no more layers than it has without.
    fn interleavings(&self, pp: u32) -> Vec<u32> {
        let most = if pp > 1 { self.workload.model.layers.div_ceil(pp) } else { 1 };
        (1..=most).filter(|&vp| most.is_multiple_of(vp)).take(1 + MOST_INTERLEAVINGS).collect()
    }
}

/// Whether `layout` has the recomputation that the `options` of its split need, so that its time tells of theirs.
fn stands_for(layout: Layout, options: &[Layout]) -> bool {
    let is_full = |layout: &Layout| layout.recompute == Recompute::Full;
    !options.is_empty() && options.iter().all(is_full) == is_full(&layout)
}

fn split_of(layout: Layout) -> Layout {
    Layout { ep: layout.ep, ..Layout::plain(layout.degrees()) }
}

/// Those of the fastest `steps` that fit.
fn best_splits(steps: &[Result<TrainingStep>]) -> BTreeSet<Layout> {
    let mut fitting = Vec::from_iter(steps.iter().flatten().filter(|step| step.fits));
    fitting.sort_by_key(|step| step.time);
    let mut seen = BTreeSet::new();
    fitting.into_iter().map(|step| split_of(step.layout)).filter(|&split| seen.insert(split)).take(BEST_FEW).collect()
}
