use collsim_base::{Bytes, Micros};
use collsim_measure::Profile;

use crate::*;

fn profile(text: &str) -> Profile {
    let Data::Profile(profile) = reading(text).data else { panic!("not a profile") };
    profile
}

#[test]
fn sites_merge_only_across_different_ranks() {
    let profile = profile(VERBOSE);
    let [merged, lookalike] = &profile.sites[..] else { panic!("{:?}", profile.sites) };
    assert_eq!((&merged.ids[..], &lookalike.ids[..]), (&[1, 2][..], &[3][..]));
    assert_eq!((merged.time, merged.calls), (Some(Micros(11_000.0)), Some(6)));
    assert_eq!((merged.ranks[&1].time(), merged.ranks[&1].sent), (Micros(9_000.0), Bytes(1200)));
    assert_eq!((profile.ranks, profile.hosts[&1].as_str(), profile.times[&1].mpi), (Some(2), "beta", Micros(9_000.0)));
}

#[test]
fn a_concise_report_gives_the_spread() {
    let profile = profile(CONCISE);
    let (site, spread) = (&profile.sites[0], profile.sites[0].spread.unwrap());
    assert_eq!(site.stack, ["solver.cc:42 step(int, int)", "main.cc:7 main"]);
    assert_eq!((profile.ranks, site.time), (Some(64), Some(Micros(384_000.0))));
    assert_eq!((spread.max, spread.max_rank), (Micros(9_000.0), 1));
}

#[test]
fn a_second_report_is_not_mixed_in() {
    let text = format!("{VERBOSE}{}", CONCISE.replace(": 7", ": 8"));
    assert_says(reading(&text).notes.concat(), "only the first report");
    assert_eq!(profile(&text), profile(VERBOSE));
}

#[test]
fn broken_reports_are_refused() {
    assert_eq!(error(&VERBOSE.replace("0.009", "-nan")).line(), Some(11));
    assert_says(error(&VERBOSE[..VERBOSE.find("75.00").unwrap()]), "cut off");
    assert_says(error("@ mpiP\n"), "cut off");
}
