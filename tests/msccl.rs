//! Schedules to and from MSCCL XML.
#![allow(clippy::unwrap_used)]

mod common;

use collsim_schedule::{Verdict, verify};
use collsim_sim::{Algorithm, Options, Request, plan, simulate};
use collsim_system::System;
use collsim_terms::Collective::{self, SendRecv};
use collsim_terms::Source;
use collsim_units::Bytes;
use common::{Folder, level, request, shared, system};

const PAIR: &str = "--system $ROOT/configs/examples/swing-torus-8x8.toml --nodes 2";

/// The time of a file that has passed all checks.
fn time_us(system: &System, source: &Source, size: u64) -> f64 {
    let program = collsim_msccl::read(source).unwrap();
    program.check_progress(source).unwrap();
    let custom = program.into_algorithm();
    let request = Request::new(system, custom.collectives()[0], Bytes(size), Some(Algorithm::Custom(custom))).unwrap();
    let verdict = verify(&plan(system, &request).unwrap().schedule).unwrap();
    assert!(matches!(verdict, Verdict::Correct { .. }), "{}: {verdict:?}", source.name);
    simulate(system, &request, &Options::default()).unwrap().time.us()
}

#[test]
fn the_samples_verify_and_run() {
    let switch = system(&format!("format=1\n{}", level("node", "switch", &[8], "1 GB/s", "0 ns")));
    for (name, expected) in [("msccl_allreduce_ring_8", 14.0), ("msccl_alltoall_8", 7.0)] {
        let Some(path) = shared(&format!("data/samples/{name}.xml")) else { return };
        assert!((time_us(&switch, &Source::read(&path).unwrap(), 8000) - expected).abs() < 1e-3, "{name}");
    }
}

#[test]
fn an_export_reads_back_to_the_same_time() {
    let levels = level("node", "mesh", &[3, 2], "90 GB/s", "70 ns") + &level("net", "ring", &[2], "7 GB/s", "1 us");
    let system = system(&format!("format=1\n[device]\nreduce_latency='30 ns'\nreduce_bandwidth='200 GB/s'\n{levels}"));
    let size = 36 << 20;
    for &collective in Collective::ALL.iter().filter(|&&collective| collective != SendRecv) {
        for algorithm in Algorithm::applicable(&system, collective) {
            let request = request(&system, algorithm.name(), collective, size);
            let program = collsim_msccl::export("<\"&", &plan(&system, &request).unwrap().schedule).unwrap();
            let source = Source::new(format!("{} {collective}", algorithm.name()), program.to_string());
            let own = simulate(&system, &request, &Options::default()).unwrap().time.us();
            assert_eq!(time_us(&system, &source, size), own, "{}", source.name);
        }
    }
}

#[test]
fn flaws_name_their_place() {
    let folder = Folder::new();
    assert_eq!(folder.collsim(&format!("verify {PAIR} --algorithm recursive-doubling --export a.xml")).status, 0);
    let xml = folder.read("a.xml");
    assert!(["ngpus=\"2\"", "minBytes=", "maxBytes=", "outofplace="].iter().all(|it| xml.contains(it)));
    let waits_for_receive = xml.replace(r#"depid="-1" deps="-1""#, r#"depid="1" deps="0""#);
    for (text, status, words) in [
        (xml.clone(), 0, ["is correct", "2 messages"]),
        (xml.replacen(" cnt=\"1\"", "", 1), 2, ["lacks the attribute `cnt`", "b.xml:4"]),
        (xml[..xml.len() / 2].into(), 2, ["not well-formed", "b.xml:"]),
        ("<a>".repeat(100_000), 2, ["XML", "b.xml"]),
        (xml.replacen("\"rrc\"", "\"nop\"", 1), 1, ["unmatched: gpu 1 tb 0 step 0", "b.xml:12"]),
        (waits_for_receive.replace("hasdep=\"0\"", "hasdep=\"1\""), 1, ["cycle, gpu 0 tb 0 step 0", "b.xml:4"]),
        (xml.replace("\"rrc\"", "\"r\""), 1, ["wrong result", "rank 0"]),
    ] {
        let output = folder.write("b.xml", text).collsim("verify --schedule b.xml");
        let said = format!("{}{}", output.out, output.err);
        assert!(output.status == status && words.iter().all(|word| said.contains(word)), "{output:?}");
    }
}

#[test]
fn an_export_says_what_it_cannot_do() {
    let folder = Folder::new();
    folder.write("s.toml", format!("format=1\n{}", level("node", "switch", &[40], "1 GB/s", "0 ns")));
    folder.collsim("verify --system s.toml --export s.toml").refused_with(&["is an input"]);
    folder.collsim("verify --system s.toml --collective send_recv --export a.xml").refused_with(&["cannot hold"]);
    folder.collsim("verify --system v100x4 --algorithm nccl-ring --export a.xml").refused_with(&["cannot hold"]);
    assert!(folder.collsim("verify --system s.toml --algorithm direct --export a.xml").err.contains("it allows 32"));
}
