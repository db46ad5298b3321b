//! The public API, as a program outside the project uses it.

use collsim::{Algorithm, Bytes, Collective, Lane, Request, System, Verdict};

fn switch(ranks: u32) -> System {
    let level = format!("name='net', topology='switch', shape=[{ranks}], bandwidth='1 GB/s', latency='1 us'");
    System::from_toml(&format!("level = [{{ {level} }}]")).unwrap()
}

fn own(collective: Collective, write: fn(&mut Lane)) -> Request {
    Request::new(Bytes(8000)).algorithm(Algorithm::new("mine", collective, write))
}

fn ring(lane: &mut Lane, rounds: i64) {
    let me = lane.rank();
    lane.repeat(rounds, -1, |lane| {
        lane.send(me + 1, me..me + 1).receive(me - 1, me - 1..me);
    });
}

#[test]
fn an_algorithm_of_ones_own_takes_its_closed_form() {
    let request = own(Collective::AllGather, |lane| ring(lane, lane.ranks() - 1));
    assert_eq!(switch(8).verify(&request).unwrap(), Verdict::Correct);
    // Seven rounds of two links and 1,000 bytes.
    let prediction = switch(8).simulate(&request).unwrap();
    assert_eq!((prediction.time.us(), prediction.bytes_sent), (21.0, Bytes(56_000)));
}

#[test]
fn a_round_too_few_is_wrong() {
    let verdict = switch(8).verify(&own(Collective::AllGather, |lane| ring(lane, lane.ranks() - 2))).unwrap();
    assert!(matches!(verdict, Verdict::Wrong { .. }));
}

#[test]
fn a_stuck_schedule_says_who_waits() {
    let request = own(Collective::AllGather, |lane| {
        let me = lane.rank();
        lane.receive(me - 1, me - 1..me).send(me + 1, me..me + 1);
    });
    let message = switch(2).simulate(&request).unwrap_err().to_string();
    assert!(["rank 0", "rank 1", "wait"].iter().all(|word| message.contains(word)), "{message}");
    assert!(matches!(switch(2).verify(&request).unwrap(), Verdict::Wrong { .. }));
}

#[test]
fn loops_nest_two_deep_and_far_deeper_is_an_error() {
    fn nested(lane: &mut Lane, depth: u32) {
        match depth {
            1 => ring(lane, 2),
            _ => _ = lane.repeat(2, 0, |lane| nested(lane, depth - 1)),
        }
    }
    let two = own(Collective::AllGather, |lane| nested(lane, 2));
    assert_eq!(switch(8).simulate(&two).unwrap().time.us(), 12.0);
    assert!(switch(8).simulate(&own(Collective::AllGather, |lane| nested(lane, 9))).is_err());
}

#[test]
fn a_saved_system_remembers_what_changed_since_its_calibration() {
    let changed = System::load("sip6").unwrap().with("sip.bandwidth=1 GB/s").unwrap();
    let request = Request::new(Bytes::kib(4));
    let (before, after) = (changed.simulate(&request), System::from_toml(&changed.to_toml().unwrap()).unwrap());
    let after = after.simulate(&request).unwrap();
    assert!(after.extrapolations.concat().contains("sip.bandwidth"), "{after:?}");
    assert_eq!(before.unwrap(), after);
}

#[test]
fn an_exported_schedule_is_an_algorithm() {
    let folder = crate::common::Folder::new();
    folder
        .write("s.toml", switch(4).to_toml().unwrap())
        .collsim("verify --system s.toml --algorithm ring --export ring.xml");
    let time =
        |algorithm: Algorithm| switch(4).simulate(&Request::new(Bytes::mib(1)).algorithm(algorithm)).unwrap().time;
    assert_eq!(time(Algorithm::from_msccl(folder.path("ring.xml")).unwrap()), time(Algorithm::named("ring").unwrap()));
}
