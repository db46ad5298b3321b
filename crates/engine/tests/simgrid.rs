//! Link sharing against SimGrid, an independent max-min simulator.
#![allow(clippy::unwrap_used)]

use std::fmt::Write;
use std::process::Command;

use collsim_base::{Bandwidth, Bytes, Time};
use collsim_engine::{Activity, Code, Connection, Controls, Port, ProgramBuilder, Record, run};
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

struct Flow {
    start: Time,
    bytes: Bytes,
    route: Vec<u32>,
}

fn our_finishes(links: &[u64], flows: &[Flow]) -> Vec<f64> {
    let mut builder = ProgramBuilder::default();
    for &rate in links {
        builder.resource(Bandwidth::from_bytes_per_second(rate));
    }
    for flow in flows {
        let id = builder.connection();
        builder.route(id, Connection::default(), &flow.route);
        builder.lane(Code::default().pause(flow.start, 0).send(0, flow.bytes), &[Port::Out(id)], None);
        builder.lane(Code::default().receive(0), &[Port::In(id)], None);
    }
    let options = Controls { record: Record::Everything, ..Controls::default() };
    let mut finishes = vec![0.0; flows.len()];
    for span in run(builder.finish().unwrap(), &options).unwrap().timeline {
        if let Activity::Transfer { connection, .. } = span.activity {
            finishes[connection as usize] = span.end.seconds();
        }
    }
    finishes
}

/// `None` where SimGrid is not installed.
fn simgrid_finishes(links: &[u64], flows: &[Flow]) -> Option<Vec<f64>> {
    let mut text: String = links.iter().enumerate().map(|(id, rate)| format!("link l{id} {rate} 0\n")).collect();
    for flow in flows {
        let route: String = flow.route.iter().map(|link| format!(" l{link}")).collect();
        writeln!(text, "flow {} {}{route}", flow.start.seconds(), flow.bytes.0).unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let harness = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/simgrid/run");
    let output = Command::new(harness).arg("flows").arg(file.path()).output().ok()?;
    if output.status.code() == Some(3) {
        return None;
    }
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let rows = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    Some(rows.map(|row| row.unwrap()["finish_s"].as_f64().unwrap()).collect())
}

#[test]
fn staggered_flows_finish_when_simgrid_says() {
    let flow = (0..2_000_000u64, 100_000..50_000_000u64, btree_set(0..8u32, 1..5));
    let case = (vec(1_000_000_000..100_000_000_000u64, 8), vec(flow, 2..40));
    let mut runner = TestRunner::deterministic();
    for _ in 0..60 {
        let (links, flows) = case.new_tree(&mut runner).unwrap().current();
        let flows: Vec<_> = flows
            .into_iter()
            .map(|(ns, bytes, route)| Flow {
                start: Time::from_ns(ns),
                bytes: Bytes(bytes),
                route: Vec::from_iter(route),
            })
            .collect();
        let Some(expected) = simgrid_finishes(&links, &flows) else {
            assert!(std::env::var_os("COLLSIM_REQUIRE_PEERS").is_none(), "SimGrid is not installed");
            return eprintln!("skipped: SimGrid (libsimgrid-dev) is not installed");
        };
        assert_eq!(expected.len(), flows.len());
        for (ours, theirs) in our_finishes(&links, &flows).into_iter().zip(expected) {
            assert!((ours / theirs - 1.0).abs() < 1e-6, "{ours} s against {theirs} s");
        }
    }
}
