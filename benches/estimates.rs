//! The error of estimates against exact runs, on random clusters of 64 to 2,048 ranks.

#[path = "../tests/common/mod.rs"]
mod common;

use std::collections::BTreeMap;

use collsim_base::{Collective, Fidelity};
use collsim_sim::{Limits, Options, Placement, simulate};
use common::clusters::{Case, random_case};
use rayon::prelude::*;

/// The estimates were developed on lower ones.
const SEEDS: std::ops::Range<u64> = 3000..3300;

/// An exact all-to-all is slow where its flows fall out of step, and slowest with hashing.
fn is_affordable(Case { system, request, .. }: &Case) -> bool {
    let fabric = system.fabric();
    let is_uneven = fabric.hashes() || fabric.has_faults() || request.placement != Placement::Packed;
    let messages = f64::from(fabric.ranks()) * f64::from(fabric.ranks()).max(request.size.0 as f64 / 131_072.0);
    request.collective != Collective::AllToAll || !is_uneven || messages < if fabric.hashes() { 7e4 } else { 6e5 }
}

fn main() {
    let compare = |seed| {
        let case = random_case(seed, 64.0..=2048.0);
        let limits = Limits { flows: 5_000_000, connections: 1_200_000, ..Limits::default() };
        let run =
            |fidelity| simulate(&case.system, &case.request, &Options { fidelity, limits, ..Options::default() }).ok();
        let Some(exact) = is_affordable(&case).then(|| run(Fidelity::Exact)).flatten() else {
            eprintln!("left out: seed {seed}, {}", case.in_words);
            return None;
        };
        let error = run(Fidelity::Estimated).map_or(f64::INFINITY, |it| 100.0 * (it.time.us() / exact.time.us() - 1.0));
        eprintln!("{error:+.1}%: seed {seed}, {}", case.in_words);
        let is_large = case.system.fabric().ranks() >= 512;
        Some((format!("`{}` {}", exact.algorithm_name(), case.request.collective), is_large, error.abs()))
    };
    let (results, mut groups) =
        (Vec::from_par_iter(SEEDS.into_par_iter().filter_map(compare)), BTreeMap::<_, Vec<_>>::new());
    for (call, is_large, error) in &results {
        let names = [call.as_str(), "all"].into_iter().chain(is_large.then_some("all from 512 ranks on"));
        names.for_each(|name| groups.entry(name).or_default().push(*error));
    }
    println!("| call | cases | mean error % | worst % |\n|---|--:|--:|--:|");
    for (name, errors) in groups {
        let (mean, worst) =
            (errors.iter().sum::<f64>() / errors.len() as f64, errors.iter().copied().fold(0.0, f64::max));
        println!("| {name} | {} | {mean:.1} | {worst:.1} |", errors.len());
    }
    println!(
        "\n{} of {} cases are left out, as too long to run exactly.",
        SEEDS.count() - results.len(),
        SEEDS.count()
    );
}
