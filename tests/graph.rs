//! Graphs on the engine, as lanes and as footprints, against closed forms and against each other.

use collsim_base::{Bytes, Collective, Fidelity, Time};
use collsim_machine::System;
use collsim_sim::{Allocation, Cause, Options, Outcome, Record, Request, Scenario, Watch, simulate};
use collsim_workload::graph::{Call, Communicator, Exchange, Graph, Stream, StreamOp};

const BOTH: [Fidelity; 2] = [Fidelity::Exact, Fidelity::Estimated];
const GB: Bytes = Bytes(1_000_000_000);

fn stream(ops: &[StreamOp]) -> Stream {
    let mut stream = Stream::default();
    ops.iter().for_each(|&op| _ = stream.push(op));
    stream
}

fn call(communicator: u32, exchange: Exchange, size: Bytes) -> Call {
    Call::new(0, communicator, exchange, size)
}

fn seconds(system: &System, graph: &Graph, fidelity: Fidelity) -> f64 {
    run(system, graph, (0..graph.ranks()).collect(), Watch::Nothing, fidelity).time.seconds()
}

fn run(system: &System, graph: &Graph, devices: Vec<u32>, watch: Watch, fidelity: Fidelity) -> Outcome {
    let allocation = Allocation::new(system, devices, None).unwrap();
    Scenario::of_graph(system, graph, &allocation, watch).run(&Options { fidelity, ..Options::default() }).unwrap()
}

/// Two nodes of two ranks, which share a NIC of 1 GB/s.
fn two_nodes(more: &str) -> System {
    let levels = crate::common::level("node", "switch", &[2], "1000000 GB/s", "0 ns")
        + &crate::common::level("net", "switch", &[2], "1 GB/s", "0 ns");
    crate::common::system(&format!("algorithm = 'direct'\n{levels}ports = 1\n{more}"))
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-4, "{found} is not {expected}");
}

#[test]
fn one_call_takes_the_time_that_run_gives() {
    let system = crate::common::config("systems/h100-cluster").with_nodes(2).unwrap();
    for collective in [Collective::AllReduce, Collective::AllGather, Collective::AllToAll, Collective::SendRecv] {
        let mut graph =
            Graph { roles: vec![vec![stream(&[StreamOp::Collective(0)])]], role_of: vec![0; 16], ..Graph::default() };
        graph.communicators.push(Communicator::new(16, 0..16));
        graph.costs.call(call(0, Exchange::Collective(collective), Bytes::mib(64)));
        let request = Request::new(&system, collective, Bytes::mib(64), None);
        let alone = simulate(&system, &request, &Options::default()).unwrap().time.seconds();
        BOTH.into_iter().for_each(|fidelity| assert_near(seconds(&system, &graph, fidelity), alone));
    }
}

#[test]
fn messages_that_overlap_share_their_link() {
    // Rank 0 sends at once and rank 1 after a while, both through one NIC.
    for (delay, end) in [(0.0, 2.0), (0.5, 2.0), (1.5, 2.5)] {
        let ops = [&[StreamOp::Send(0)][..], &[StreamOp::Compute(0), StreamOp::Send(0)], &[StreamOp::Receive(0)]];
        let mut graph =
            Graph { roles: ops.map(|ops| vec![stream(ops)]).into(), role_of: vec![0, 1, 2, 2], ..Graph::default() };
        graph.communicators.push(Communicator::new(2, [0, 2, 1, 3]));
        graph.costs.call(call(0, Exchange::Message, GB));
        graph.costs.kernel(0, Time::from_us(delay * 1e6));
        BOTH.into_iter().for_each(|fidelity| assert_near(seconds(&two_nodes(""), &graph, fidelity), end));
    }
}

#[test]
fn a_call_hides_behind_a_kernel_until_a_fault_slows_it() {
    let device = stream(&[
        StreamOp::Repeat(100),
        StreamOp::Signal(0),
        StreamOp::Compute(0),
        StreamOp::Wait(1, 0),
        StreamOp::End,
    ]);
    let side = stream(&[
        StreamOp::Repeat(100),
        StreamOp::Wait(0, 0),
        StreamOp::Collective(0),
        StreamOp::Signal(1),
        StreamOp::End,
    ]);
    let mut graph = Graph { roles: vec![vec![device, side]], role_of: vec![0; 4], ..Graph::default() };
    graph.communicators.push(Communicator::strided(4, 2, 2));
    graph.costs.call(call(0, Exchange::Collective(Collective::SendRecv), GB));
    graph.costs.kernel(0, Time::from_us(3e6));
    let slow = "[[fault]]\nlevel = 'net'\nmember = 1\nbandwidth_factor = 0.5";
    for fidelity in BOTH {
        assert_near(seconds(&two_nodes(""), &graph, fidelity), 300.0);
        assert_near(seconds(&two_nodes(slow), &graph, fidelity), 400.0);
    }
}

#[test]
fn meters_count_what_fast_forward_jumps_over() {
    let ops = [StreamOp::Repeat(100_000), StreamOp::Compute(0), StreamOp::Collective(0), StreamOp::End];
    let mut graph = Graph { roles: vec![vec![stream(&ops)]], role_of: vec![0; 4], ..Graph::default() };
    graph.communicators.push(Communicator::strided(4, 2, 2));
    graph.costs.call(call(0, Exchange::Collective(Collective::SendRecv), Bytes::mib(1)));
    graph.costs.kernel(1, Time::from_us(7.0));
    let system = two_nodes("");
    let run =
        run(&system, &graph, vec![0, 1, 2, 3], Watch::Totals(|_, _, label| [Some(label), None]), Fidelity::Estimated);
    assert_eq!(run.ranks.of(0).total(1), Time::from_us(700_000.0));
    assert_near(run.ranks.of(0).total(0).seconds(), 100_000.0 * 2.0 * 1_048_576e-9);
}

#[test]
fn a_late_rank_starts_each_call_late() {
    let mut graph = Graph { role_of: vec![0; 4], communicators: vec![Communicator::new(4, 0..4)], ..Graph::default() };
    graph.costs.call(Call { times: 2, ..call(0, Exchange::Collective(Collective::AllReduce), GB) });
    graph.roles = vec![vec![stream(&[StreamOp::Repeat(3), StreamOp::Collective(0), StreamOp::End])]];
    for fidelity in BOTH {
        let [punctual, late] =
            ["", "[[fault]]\nrank = 3\ndelay = '100 s'"].map(|it| seconds(&two_nodes(it), &graph, fidelity));
        assert!((600.0..=600.001 + punctual).contains(&late), "{late}");
    }
}

#[test]
fn an_efficiency_caps_a_jobs_rate_and_adds_no_bytes() {
    // Each job sends 1 GB from a rank of one node to a rank of the other.
    let job = |efficiency: Option<f64>| {
        let mut graph =
            Graph { role_of: vec![0, 1], communicators: vec![Communicator::new(2, 0..2)], ..Graph::default() };
        graph.costs.efficiencies.extend(efficiency);
        graph.costs.call(Call { efficiency: efficiency.map(|_| 0), ..call(0, Exchange::Message, GB) });
        graph.roles = vec![vec![stream(&[StreamOp::Send(0)])], vec![stream(&[StreamOp::Receive(0)])]];
        graph
    };
    let system = two_nodes("");
    for fidelity in BOTH {
        let run = run(&system, &job(Some(0.25)).beside(job(None)), vec![0, 2, 1, 3], Watch::Nothing, fidelity);
        let end = |rank: u32| run.ranks.of(rank).end.seconds();
        // The neighbour gets the three quarters of the link that are left.
        assert_near(end(1), 4.0);
        assert_near(end(3), 4.0 / 3.0);
        assert_eq!(
            Allocation::new(&system, vec![0, 2], None)
                .unwrap()
                .loads(&system, &job(Some(0.25)), &Options::default())
                .unwrap()
                .iter()
                .map(|it| it.1)
                .fold(0.0, f64::max),
            1e9
        );
    }
}

#[test]
fn the_critical_path_tells_kernels_from_the_steps_of_calls() {
    let ops = [StreamOp::Compute(0), StreamOp::Collective(0)];
    let mut graph = Graph { roles: vec![vec![stream(&ops)]], role_of: vec![0; 8], ..Graph::default() };
    graph.communicators.push(Communicator::new(8, 0..8));
    graph.costs.call(call(0, Exchange::Collective(Collective::AllReduce), Bytes::kib(1)));
    graph.costs.kernel(1, Time::from_us(7.0));
    let system = crate::common::config("systems/h100x8");
    let allocation = Allocation::new(&system, (0..8).collect(), None).unwrap();
    for fidelity in BOTH {
        let options = Options { fidelity, record: Record::CriticalPath, ..Options::default() };
        let run = Scenario::of_graph(&system, &graph, &allocation, Watch::Nothing).run(&options).unwrap();
        let time = |is_kernel: bool| {
            run.shares.iter().filter(|it| (it.cause == Cause::Kernel(0)) == is_kernel).map(|it| it.time).sum::<Time>()
        };
        assert_eq!((time(true), time(true) + time(false)), (Time::from_us(7.0), run.time));
    }
}
