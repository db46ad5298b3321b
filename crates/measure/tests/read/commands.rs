use collsim_measure::nccl_tests::{Command, SimulatedRun};
use collsim_terms::Result;
use collsim_units::{Bytes, Micros};

use crate::*;

fn parse(line: &str) -> Result<Command> {
    Command::parse(&line.split_whitespace().map(Into::into).collect::<Vec<_>>())
}

fn sizes_and_counts(line: &str, ranks: u32) -> Vec<(u64, u64)> {
    parse(line).unwrap().cases(ranks).unwrap().iter().map(|case| (case.size.0, case.count)).collect()
}

#[test]
fn flags_may_be_short_long_or_attached() {
    let command = parse("all_reduce_perf -b 8 -e 1.5MB -f 2 -g 4 -w 5 -w 6 -r 1").unwrap();
    let long = parse("all_reduce_perf --minbytes=8 --maxbytes 1536k -f2 --ngpus 4 --warmup_iters 6 --root 1").unwrap();
    assert_eq!(command, long);
    assert_eq!(command.max_bytes, Bytes::kib(1536));
    assert_eq!(command.ignored_flags, ["-w (--warmup_iters)", "-r (--root)"]);
}

#[test]
fn launchers_state_processes_nodes_and_variables() {
    for line in [
        "env NCCL_ALGO=Ring KEY=secret mpirun -np 8 -N 4 taskset -c 0 ./alltoall_perf -g 2 -n 5",
        "mpiexec -n 8 -ppn 4 -genv NCCL_ALGO Ring alltoall_perf -t 2",
        "srun -N2 --ntasks-per-node=4 --export=ALL,NCCL_ALGO=Ring /opt/alltoall_perf -g 2",
    ] {
        let command = parse(line).unwrap();
        assert_eq!((command.collective, command.ranks(), command.nodes), (Collective::AllToAll, Some(16), Some(2)));
        assert_eq!(command.variables, [("NCCL_ALGO".into(), "Ring".into())]);
    }
}

#[test]
fn sizes_are_rounded_as_nccl_tests_rounds_them() {
    assert_eq!(sizes_and_counts("all_gather_perf -b 1M -e 1M", 24), [(1_048_320, 10_920)]);
    assert_eq!(sizes_and_counts("reduce_scatter_perf -b 64 -e 128 -f 2", 8), [(0, 0), (128, 4)]);
    assert_eq!(sizes_and_counts("all_reduce_perf -b 3 -e 10 -i 7 -d double", 8), [(0, 0), (8, 1)]);
    assert_eq!(sizes_and_counts("reduce_perf -d all -o all -r -1 -N 2", 3).len(), 12 * 6 * 3 * 2);
}

#[test]
fn impossible_commands_say_why() {
    for (line, reason) in [
        ("all_reduce_perf -N 0", "for ever"),
        ("all_reduce_perf -b 0 -f 2", "never ends"),
        ("all_reduce_perf -i 0", "never ends"),
        ("all_reduce_perf -b 1 -e 8G -i 1", "more than 100000 rows"),
        ("all_reduce_perf -N 200000", "more than 100000 rows"),
        ("all_reduce_perf -e 1M", "above the last"),
        ("all_reduce_perf -e 1T", "not a size"),
        ("all_reduce_perf -g 0", "from 1 to"),
        ("all_reduce_perf -b", "needs a value"),
        ("all_reduce_perf --minbyte 8", "did you mean `--minbytes`"),
        ("all_reduce_perf -D 1", "own kernel"),
        ("gather_perf", "does not model gather_perf"),
        ("ls -l", "no nccl-tests program"),
    ] {
        assert_says(parse(line).unwrap_err(), reason);
    }
    assert_says(parse("broadcast_perf -r 4").unwrap().cases(4).unwrap_err(), "no root 4");
}

#[test]
fn a_simulated_table_reads_back() {
    let programs = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce", "alltoall", "sendrecv"];
    let methods = ["", "-z 1 -n 7", "-z 2 -m 3", "-z 3 -I 1", "-G 4", "-d all", "-N 2"];
    for (program, method) in programs.into_iter().zip(methods) {
        let command = parse(&format!("{program}_perf -b 1 -e 16G -f 4 -g 2 {method}")).unwrap();
        let timed = command.cases(6).unwrap().into_iter().map(|case| (case, Micros((5 + case.size.0 / 900) as f64)));
        let timed: Vec<_> = timed.collect();
        let text = SimulatedRun { command: &command, ranks: 6, nodes: 3, gpu: "NVIDIA H100", rows: &timed }.to_string();
        let reading = reading(&text);
        assert_eq!(reading.notes, [""; 0]);
        let [run] = &runs(reading)[..] else { panic!("{text}") };
        assert!(run.is_simulated && run.failure.is_none());
        assert_eq!((run.collective, run.ranks, run.nodes), (Some(command.collective), Some(6), Some(3)));
        let read = run.rows.iter().map(|row| (row.size, row.dtype, row.time, row.method));
        assert!(read.eq(timed.iter().map(|(case, time)| (case.size, case.dtype, *time, command.method))), "{text}");
    }
}

#[test]
fn a_manifest_numbers_its_commands() {
    let Data::Manifest(manifest) = reading(MANIFEST).data else { panic!() };
    let [first, second] = &manifest.commands[..] else { panic!() };
    assert_eq!((manifest.world_size, first.command.cases(4).unwrap().len()), (Some(4), 20));
    assert_eq!((second.number, second.line, second.command.ranks()), (2, 4, Some(4)));
    assert_eq!(error(&MANIFEST.replace("perf'", "perf")).line(), Some(4));
    assert_says(error(&MANIFEST.replace("_02", "_1")), "earlier command 1");
}
