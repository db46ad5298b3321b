use collsim_base::{Bytes, Dtype, Micros, Op, Result};
use collsim_measure::LoggedVersion;
use collsim_measure::nccl_tests::{Command, SimulatedRun};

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
        assert_eq!(
            (command.collective, command.ranks(), command.launch.nodes),
            (Collective::AllToAll, Some(16), Some(2))
        );
        assert_eq!(command.launch.variables, [("NCCL_ALGO".into(), "Ring".into())]);
    }
}

#[test]
fn launchers_place_processes_on_their_hosts() {
    for (launcher, processes, nodes, hosts) in [
        ("mpirun -np 16 --map-by ppr:4:node", 16, 4, ""),
        ("mpirun -np 16 -H a:4,b:4,c:4,d:4", 16, 4, "a b c d"),
        ("mpirun --host a:8,b:8 --map-by=ppr:2:node:PE=4", 4, 2, "a b"),
        ("mpirun -H a,a -H b:2", 4, 2, "a b"),
        ("mpirun -np 8 -H a:8,b:8 --map-by slot", 8, 1, "a"),
        ("mpirun -np 8 -H a:8,b:8 --map-by node", 8, 2, "a b"),
        ("mpirun -H a:8,b:8 -pernode", 2, 2, "a b"),
        ("mpiexec -hosts a,b,c -ppn 4 -n 8", 8, 2, "a b"),
        ("srun -n 24 -wgpu[08-09,11]", 24, 3, "gpu08 gpu09 gpu11"),
        ("srun --nodelist=r[1-2]n[1,3],x nice -n 19", 5, 5, "r1n1 r1n3 r2n1 r2n3 x"),
    ] {
        let command = parse(&format!("{launcher} all_reduce_perf")).unwrap();
        let found = (command.launch.processes, command.launch.nodes, command.launch.hosts.join(" "), command.notes);
        assert_eq!(found, (Some(processes), Some(nodes), hosts.into(), vec![]), "{launcher}");
    }
}

#[test]
fn what_is_not_followed_is_named() {
    for (line, words) in [
        ("mpirun -np 8 --hostfile hosts all_reduce_perf", "`--hostfile` is not followed"),
        ("mpirun -np 8 --map-by ppr:2:socket all_reduce_perf", "ppr:2:socket` is not followed"),
        ("mpirun -np 8 -H $HOSTS all_reduce_perf", "hosts are not followed"),
        ("srun -n 8 -w a[1-4000000000] all_reduce_perf", "hosts are not followed"),
        ("all_reduce_perf -R 2", "the real times will differ"),
        ("all_reduce_perf -b 0 -i 1M", "would hang"),
    ] {
        assert_says(parse(line).unwrap().notes.concat(), words);
    }
}

#[test]
fn values_are_read_as_nccl_tests_reads_them() {
    let plain = parse("all_reduce_perf -b 8 -n 16 -g 8 -u 1").unwrap();
    assert_eq!(parse("all_reduce_perf --minb 8 --it=0x10 -g 010 --un 1").unwrap(), plain);
    assert_eq!(parse("all_reduce_perf --cumask ff").unwrap().ignored_flags, ["-u (--cumask)"]);
    let unknown = parse("all_reduce_perf -d bf16 -o MAX").unwrap();
    assert_eq!((unknown.dtypes, unknown.ops), (vec![Dtype::F32], vec![Op::Sum]));
    assert_says(&unknown.notes[0], "`-d bf16` as float");
    let known = parse("all_reduce_perf -d bfloat16 -o max").unwrap();
    assert_eq!((known.dtypes, known.ops, known.notes), (vec![Dtype::Bf16], vec![Op::Max], vec![]));
}

#[test]
fn a_split_groups_processes_by_their_numbers() {
    for (variable, groups) in [
        ("_MASK=0x2", [0, 0, 2, 2, 0, 0]),
        ("=AND0b1", [0, 1, 0, 1, 0, 1]),
        ("=|1", [1, 1, 3, 3, 5, 5]),
        ("=mod3", [0, 1, 2, 0, 1, 2]),
        ("=/4", [0, 0, 0, 0, 1, 1]),
    ] {
        let command = parse(&format!("NCCL_TESTS_SPLIT{variable} all_reduce_perf")).unwrap();
        assert_eq!(Vec::from_iter(command.seats(&[3, 3]).map(|seat| seat.group)), groups, "{variable}");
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
        ("all_reduce_perf --minbites 8", "did you mean `--minbytes`"),
        ("all_reduce_perf --step 8", "unknown nccl-tests flag"),
        ("NCCL_TESTS_SPLIT=MOD0 all_reduce_perf", "not as nccl-tests reads it"),
        ("mpirun -np 9 -H a,b --map-by ppr:4:node all_reduce_perf", "do not fit on 2 hosts"),
        ("all_reduce_perf -D 1", "own kernel"),
        ("hypercube_perf", "does not model hypercube_perf"),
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
        let nccl_version = Some(LoggedVersion { major: 2, minor: if method.is_empty() { 8 } else { 29 }, patch: 4 });
        let run =
            SimulatedRun { command: &command, ranks_by_node: &[2; 3], gpu: "NVIDIA H100", nccl_version, rows: &timed };
        let text = run.to_string();
        let reading = reading(&text);
        assert_eq!(reading.notes, [""; 0]);
        let [run] = &runs(reading)[..] else { panic!("{text}") };
        assert!(run.is_simulated && run.failure.is_none() && run.nccl_version == nccl_version);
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

#[test]
fn rccl_tests_own_flags_are_named_and_ignored() {
    let command = parse("all_reduce_perf -A 1 -Z csv -X out.csv --memory_report 1 --delay_inout_place 5").unwrap();
    assert_eq!(command.ignored_flags.len(), 5);
}
