//! The accuracy that docs/accuracy/collectives.md claims between measured sizes and on packages. Every fit starts from a nominal
//! description.

use std::path::Path;

use collsim_base::{Bytes, Collective, Source};
use collsim_infer::assume::assume;
use collsim_infer::calibrate::{Accuracy, Comparison, HoldOut, Pool, calibrate, compare};
use collsim_machine::System;
use collsim_measure::{Data, Hints, Measurement, Run, read};
use collsim_sim::Options;

use crate::common::{config, root, shared};

fn rows_of(path: &Path) -> Vec<Measurement> {
    match read(&Source::read(path).unwrap(), &Hints::default()).unwrap().data {
        Data::Timings(timings) => timings.rows().cloned().collect(),
        other => panic!("{other:?}"),
    }
}

fn table(system: &str, file: &str) -> Vec<Measurement> {
    rows_of(&root().join(format!("validation/{system}/{file}.csv")))
}

/// The other bundled systems of the generation of `start`'s GPU.
fn pool_for(start: &System) -> Pool {
    let paths = std::fs::read_dir(root().join("configs/systems")).unwrap().map(|entry| entry.unwrap().path());
    let mut names: Vec<_> = paths.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    names.sort();
    let others =
        names.iter().filter(|name| !start.name().ends_with(*name)).map(|name| config(&format!("systems/{name}")));
    Pool::of_generation(others.collect(), start, &[])
}

fn fit(start: &System, rows: &[Measurement]) -> System {
    calibrate(
        &|_| Ok(start.clone()),
        &pool_for(start),
        &rows.iter().collect::<Vec<_>>(),
        &[],
        HoldOut::None,
        &Options::default(),
    )
    .unwrap()
    .system
}

fn judge(system: &System, rows: &[Measurement]) -> Vec<Comparison> {
    compare(system, &rows.iter().collect::<Vec<_>>(), &Options::default(), &|| {})
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

fn summary<'a>(rows: impl IntoIterator<Item = &'a Comparison>) -> Accuracy {
    Accuracy::of(rows.into_iter().map(|row| row.error_pct))
}

/// Fits the rows that are `seen`. Gives the system, and its errors on the rest: all-reduce, and other collectives.
fn split(start: &System, rows: Vec<Measurement>, seen: impl Fn(&Measurement) -> bool) -> (System, Accuracy, Accuracy) {
    let (seen, unseen): (Vec<_>, Vec<_>) = rows.into_iter().partition(seen);
    let system = fit(start, &seen);
    let (all_reduce, others): (Vec<_>, Vec<_>) =
        judge(&system, &unseen).into_iter().partition(|row| row.collective == Collective::AllReduce);
    assert!(!all_reduce.is_empty());
    (system, summary(&all_reduce), summary(&others))
}

fn odd_digits(row: &Measurement) -> bool {
    row.size.0.leading_zeros() % 2 == 1
}

fn every_other_size(name: &str) -> (System, Accuracy, Accuracy) {
    split(&config(&format!("nominal/{name}")), table(name, name), odd_digits)
}

#[test]
fn one_parameter_set_explains_all_three_sip_topologies() {
    let errors = summary(&judge(&config("systems/sip6"), &table("sip6", "sip_allreduce_latency")));
    assert!(errors.count == 36 && errors.mean_abs_error_pct <= 0.3 && errors.max_abs_error_pct <= 1.9, "{errors}");
}

#[test]
fn small_sip_sizes_predict_large_ones_from_links_three_times_off() {
    let calibrated = config("systems/sip6");
    for (rates, latencies) in [(3.0, 3.0), (3.0, 1.0 / 3.0), (1.0 / 3.0, 3.0), (1.0 / 3.0, 1.0 / 3.0)] {
        let off = calibrated.fabric().tiers().iter().map(|tier| &tier.level).flat_map(|level| {
            let values = [
                ("bandwidth", level.bandwidth.least().scaled(rates).to_string()),
                ("latency", level.latency.least().scaled(latencies).to_string()),
            ];
            values.map(|(key, value)| collsim_machine::Setting::new(format!("{}.{key}", level.name), value))
        });
        let start = config("nominal/sip6").with(&off.collect::<Vec<_>>()).unwrap();
        let (_, errors, _) = split(&start, table("sip6", "sip_allreduce_latency"), |row| row.size <= Bytes::kib(4));
        assert!(errors.mean_abs_error_pct <= 1.0 && errors.max_abs_error_pct <= 2.9, "{rates}, {latencies}: {errors}");
    }
}

#[test]
fn a_fit_finds_flits_that_the_file_leaves_out_and_admits_what_it_cannot_tell() {
    let unset = ["cube.flit=", "cube.flit_time=", "sip.flit=", "sip.flit_time="].map(|text| text.parse().unwrap());
    let rows = table("sip6", "sip_allreduce_latency");
    let fitted = calibrate(
        &|_| config("nominal/sip6").with(&unset),
        &Pool::default(),
        &rows.iter().collect::<Vec<_>>(),
        &[],
        HoldOut::None,
        &Options::default(),
    )
    .unwrap();
    assert_eq!(fitted.system.top().level.flit, Some(Bytes(256)));
    assert!(
        fitted.doubts.iter().any(|it| it.contains("device.launch") && it.contains("cube.latency")),
        "{:?}",
        fitted.doubts
    );
}

#[test]
fn every_other_size_is_predicted_as_documented() {
    // The mean errors of all-reduce, and of the other collectives together.
    for (name, all_reduce_limit, others_limit) in [
        ("a100x8-superbench", 2.8, 3.3),
        ("abci-a100", 6.2, 8.5),
        ("abci-v100", 5.1, 12.8),
        ("gcp-a3mega-h100", 10.3, 0.0),
        ("h100-cluster", 2.5, 4.8),
        ("kestrel-h100", 17.9, 0.0),
        ("mi300x8", 3.3, 0.0),
        ("pcie-2080ti-x2", 5.0, 8.4),
        ("sophia-a100", 2.8, 6.1),
    ] {
        let (_, all_reduce, others) = every_other_size(name);
        assert!(all_reduce.mean_abs_error_pct <= all_reduce_limit, "{name}: {all_reduce}");
        assert!(others.count == 0 || others.mean_abs_error_pct <= others_limit, "{name}: {others}");
    }
}

#[test]
fn v100x4_predicts_the_files_that_it_has_not_seen() {
    let (system, all_reduce, _) = every_other_size("v100x4");
    let unseen =
        summary(&judge(&system, &[table("v100x4", "v100x4-collectives"), table("v100x4", "v100x4-channels")].concat()));
    assert!(
        all_reduce.mean_abs_error_pct <= 5.1
            && unseen.mean_abs_error_pct <= 13.0
            && unseen.median_abs_error_pct <= 10.0,
        "{all_reduce}; {unseen}"
    );
    let methods = summary(&judge(&config("systems/v100x4"), &table("v100x4", "v100x4-methodology")));
    assert!(methods.mean_abs_error_pct <= 6.0, "{methods}");
}

#[test]
fn large_noisy_systems_on_every_other_size() {
    for (name, mean, median) in [("alps-gh200", 19.9, 8.5), ("polaris-a100", 7.9, 6.2)] {
        let errors = every_other_size(name).1;
        assert!(errors.mean_abs_error_pct <= mean && errors.median_abs_error_pct <= median, "{name}: {errors}");
    }
}

#[test]
fn other_machines_calibrate_from_a_similar_one() {
    for (name, like) in [
        ("aws-p5-h100", "h100-cluster"),
        ("perlmutter-a100", "polaris-a100"),
        ("mi300x-2node", "mi300x8"),
        ("mi355x-2node", "mi300x8"),
    ] {
        let Some(path) = shared(&format!("data/more-figures/{name}.csv")) else { return };
        let (_, errors, _) = split(&config(&format!("systems/{like}")), rows_of(&path), odd_digits);
        assert!(errors.median_abs_error_pct <= 10.0, "{name}: {errors}");
    }
}

#[test]
fn a_spike_on_few_nodes_is_not_taken_for_a_slow_channel() {
    let Some(path) = shared("data/more-figures/alps-gh200-median.csv") else { return };
    let (run, catalog) = (Run { rows: rows_of(&path), ..Run::default() }, crate::common::catalog());
    let few: Vec<_> = run.rows.iter().filter(|row| [2, 4].contains(&row.nodes)).cloned().collect();
    let (start, _) = assume(&[&run], &few.iter().collect::<Vec<_>>(), catalog).unwrap();
    let many: Vec<_> = run.rows.iter().filter(|row| row.nodes == 64 && row.size == Bytes::mib(64)).cloned().collect();
    let error_pct = judge(&fit(&start, &few), &many)[0].error_pct;
    // A slow channel would make it many times too slow.
    assert!(error_pct.abs() < 50.0, "{error_pct}");
}

#[test]
fn fugakus_small_tori_are_fitted_with_links_at_their_stated_rate() {
    let system = config("systems/fugaku-tofu");
    let errors = summary(&judge(&system, &table("fugaku-tofu", "fugaku-tofu")));
    assert!(errors.count == 97 && errors.mean_abs_error_pct <= 13.0, "{errors}");
    assert!((system.top().level.bandwidth.least().gb_s() / 6.8 - 1.0).abs() < 0.1);
}
