//! Small programs whose times can be worked out on paper.
#![allow(clippy::unwrap_used)]

use std::num::NonZeroU16;

use collsim_base::{Bandwidth, Bytes, Time};
use collsim_engine::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const LATENCY: Time = Time::from_ns(1000);
/// Takes 100 ns on the link.
const MESSAGE: Bytes = Bytes(100);

fn link() -> Connection {
    Connection { latency: LATENCY, limit: Bandwidth::from_gb_s(1.0), ..Connection::default() }
}

fn pair(connection: Connection, sender: &Code, receiver: &Code) -> Program {
    let mut builder = ProgramBuilder::default();
    let id = builder.connection();
    builder.route(id, connection, &[]);
    builder.lane(sender, &[Port::Out(id)], None);
    builder.lane(receiver, &[Port::In(id)], None);
    builder.finish().unwrap()
}

fn stream(connection: Connection, messages: u32) -> Program {
    let (mut sender, mut receiver) = (Code::default(), Code::default());
    pair(connection, sender.repeat(messages).send(0, MESSAGE).end(), receiver.repeat(messages).receive(0).end())
}

fn time(program: &Program) -> Time {
    run(program.clone(), &Controls::default()).unwrap().time
}

#[test]
fn pipelined_sends_pay_the_latency_once() {
    assert_eq!(time(&stream(link(), 5)), Time::from_ns(1500));
}

#[test]
fn a_single_slot_costs_a_round_trip_a_message() {
    assert_eq!(time(&stream(Connection { slots: NonZeroU16::new(1), ..link() }, 5)), Time::from_ns(4 * 2100 + 1100));
}

#[test]
fn a_streamed_message_arrives_with_its_first_byte() {
    assert_eq!(time(&stream(Connection { delivery: Delivery::Streamed, ..link() }, 1)), LATENCY);
}

#[test]
fn offloaded_messages_queue_while_the_sender_goes_on() {
    let (mut sender, mut receiver) = (Code::default(), Code::default());
    sender.send(0, MESSAGE).send(0, Bytes::ZERO).send(0, MESSAGE).pause(Time::from_ns(1150), 0);
    let program =
        pair(Connection { delivery: Delivery::Offloaded, ..link() }, &sender, receiver.repeat(3).receive(0).end());
    assert_eq!(time(&program), Time::from_ns(1200));
}

#[test]
fn a_barrier_releases_when_the_last_lane_comes() {
    let mut builder = ProgramBuilder::default();
    let barrier = Some(builder.barrier());
    builder.lane(Code::default().meet().pause(Time::from_ns(7), 0), &[], barrier);
    builder.lane(Code::default().pause(Time::from_ns(30), 0).meet(), &[], barrier);
    assert_eq!(time(&builder.finish().unwrap()), Time::from_ns(37));
}

#[test]
fn a_stuck_program_names_who_waits_for_what() {
    let program = pair(link(), Code::default().send(0, MESSAGE), Code::default().receive(0).receive(0));
    let waiters = vec![Waiter { lane: 1, awaits: Awaited::Message(0) }];
    assert_eq!(run(program.clone(), &Controls::default()), Err(Abort::Stuck(waiters)));
}

#[test]
fn time_overflows_into_an_error() {
    let program = pair(link(), Code::default().send(0, Bytes(u64::MAX)), Code::default().receive(0));
    assert_eq!(run(program.clone(), &Controls::default()), Err(Abort::Overflow));
}

#[test]
fn nested_loops_are_jumped_over_and_the_critical_path_still_adds_up() {
    let (mut sender, mut receiver) = (Code::default(), Code::default());
    sender.repeat(1_000_000).pause(Time::from_ns(50), 7).repeat(1000).send(0, MESSAGE).end().end();
    receiver.repeat(1_000_000_000).receive(0).end();
    let options = Controls { record: Record::CriticalPath, ..Controls::default() };
    let outcome = run(pair(link(), &sender, &receiver), &options).unwrap();
    assert_eq!(outcome.time, Time::from_ns(1_000_000 * (50 + 1000 * 100)) + LATENCY);
    assert!(outcome.flows_simulated < 100_000, "{}", outcome.flows_simulated);
    let times: Vec<_> = outcome.critical_path.iter().map(|stretch| stretch.time).collect();
    assert_eq!(times, [Time::from_ns(50_000_000), LATENCY, Time::from_ns(100_000_000_000)]);
}

#[test]
fn too_long_a_run_is_refused_unless_a_shortcut_helps() {
    let (program, limited) = (stream(link(), 1 << 30), Controls { max_flows: 1000, ..Controls::default() });
    assert_eq!(run(program.clone(), &Controls { fast_forward: false, ..limited }), Err(Abort::TooManyFlows(1 << 30)));
    assert_eq!(run(program.clone(), &limited).unwrap().time, Time::from_ns(100 << 30) + LATENCY);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..ProptestConfig::default() })]

    /// A recorded run paces each flow by itself. Few routes and sizes make bundles, overtaking and ties common.
    #[test]
    fn bundled_flows_end_as_single_ones_do(
        senders in vec((0..3usize, 0..3u64, 1..4u64, 3..40u32, any::<bool>()), 2..12),
    ) {
        let mut builder = ProgramBuilder::default();
        let links = [0.7, 1.3].map(|rate| builder.resource(Bandwidth::from_gb_s(rate)));
        for (route, pause, size, messages, offloaded) in senders {
            let (id, mut sender, mut receiver) = (builder.connection(), Code::default(), Code::default());
            let delivery = if offloaded { Delivery::Offloaded } else { Delivery::Whole };
            builder.route(id, Connection { delivery, ..link() }, [&links[..1], &links[1..], &links][route]);
            sender.repeat(messages).pause(Time::from_ns(50 * pause), 0).send(0, Bytes(100 * size)).end();
            builder.lane(&sender, &[Port::Out(id)], None);
            builder.lane(receiver.repeat(messages).receive(0).end(), &[Port::In(id)], None);
        }
        let program = builder.finish().unwrap();
        let single = run(program.clone(), &Controls { record: Record::Everything, ..Controls::default() }).unwrap();
        prop_assert_eq!(time(&program), single.time);
    }
}
