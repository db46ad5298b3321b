use collsim_base::{Blocking, Bytes, Dtype, Protocol};
use collsim_measure::Library;

use crate::*;

fn without(text: &str, phrases: &[&str]) -> String {
    text.split_inclusive('\n').filter(|line| !phrases.iter().any(|phrase| line.contains(phrase))).collect()
}

#[test]
fn a_log_describes_its_run() {
    let reading = reading(LOG);
    assert_eq!(reading.notes, [""; 0]);
    let run = runs(reading).remove(0);
    assert_eq!((run.collective, run.ranks, run.nodes), (Some(Collective::AllReduce), Some(4), Some(2)));
    assert_eq!((run.hosts.join(" "), run.gpu.as_deref()), ("alpha 4beta".into(), Some("NVIDIA H100 80GB HBM3")));
    assert_eq!((run.library, run.nccl_version.unwrap().to_string()), (Some(Library::Nccl), "2.30.7".into()));
    let row = &run.rows[1];
    assert_eq!((row.size, row.time.0, row.line, row.gpus_per_process), (Bytes::mib(1), 40.0, 15, Some(2)));
    assert_eq!((row.method.iterations, row.method.grouped), (50, 2));
}

#[test]
fn launchers_terminals_and_debug_lines_change_nothing() {
    let prefixed = |prefix: &str| LOG.lines().map(|line| format!("{prefix}{line}\r\n")).collect::<String>();
    for text in [
        prefixed("[1,0]<stdout>:").replace("-1 ", "-1[1,0]<stdout>: "),
        prefixed(" 0: "),
        prefixed("[0] "),
        prefixed("2026-01-02T03:04:05.678Z "),
        prefixed("\u{1b}[1;32m"),
        LOG.replace("   ", "\t"),
        LOG.replace(' ', "\u{a0}"),
        LOG.replace("-1 ", "-1alpha:11:11 [0] NCCL INFO Launch\n4beta:12:12 [1] NCCL INFO 64 Bytes -> Algo 0\n "),
        LOG.replace("  0    41.00", "  04beta:12:12 [1] NCCL INFO Launch\n 41.00"),
    ] {
        let reading = reading(&text);
        assert_eq!(reading.notes, [""; 0], "{text}");
        assert_eq!(runs(reading.clone())[0].wrong_results, []);
        assert_eq!(rows(reading), rows(crate::reading(LOG)), "{text}");
    }
}

#[test]
fn a_bare_table_gives_collective_and_ranks_but_not_nodes() {
    for text in [without(LOG, &["Collective", "Rank", "nThread"]), without(LOG, &["#"])] {
        assert_says(error(&text), "pass `--nodes N`");
        let reading = reading_with(&text, &Hints { nodes: Some(1), ..Hints::default() });
        assert_says(
            String::from_iter(reading.assumptions.iter().map(|it| &*it.sentence)),
            "taken to be 4, from busbw over algbw",
        );
        assert_eq!(runs(reading)[0].collective, Some(Collective::AllReduce));
    }
}

#[test]
fn an_ambiguous_table_asks_for_its_collective() {
    let text = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n\
                1048576 65536 float none -1 40.00 26.21 19.66 N/A 40.00 26.21 19.66 N/A\n";
    let hints = Hints { nodes: Some(1), ..Hints::default() };
    assert_says(error_with(text, &hints), "all_gather or all_to_all");
    let echoed = format!("+ mpirun -np 4 build/alltoall_perf -c 0\n{text}");
    assert_eq!(runs(reading_with(&echoed, &hints))[0].collective, Some(Collective::AllToAll));
    let checked = text.replace("N/A", "0");
    assert_eq!(runs(reading_with(&checked, &hints))[0].collective, Some(Collective::AllGather));
}

#[test]
fn the_2017_layout_is_in_milliseconds() {
    let text = "nThread 1 nGpus 2 minBytes 8 maxBytes 8 step: 2(factor) warmup iters: 5 iters: 20 validation: 1\n\
                #   Rank  0 on alpha device  0 [0x06] Tesla P100\n\
                #   Rank  1 on alpha device  1 [0x07] Tesla P100\n\
                #      bytes        N    type    root     time  algbw  busbw      res\n\
                1048576   262144   float       0    0.070  14.98  14.98    0e+00\n \
                Out of bounds values : 0 OK\n";
    let row = rows(reading(text)).remove(0);
    assert_eq!((row.collective, row.ranks, row.nodes, row.time.0), (Collective::Broadcast, 2, 1, 70.0));
}

#[test]
fn host_time_is_not_taken_for_the_collectives() {
    let reading = reading(&LOG.replace(" time ", " cputime ").replace("40.00", "3.00"));
    assert_says(reading.notes.concat(), "file:14: left out");
    assert!((rows(reading)[0].time.0 - 40.0).abs() < 0.01);
}

#[test]
fn concurrent_groups_are_not_added_up() {
    let run = runs(reading(
        &LOG.replace("Group  0 Pid     12", "Group  1 Pid     12").replace("39.32", "26.21").replace("0.12", "0.08"),
    ))
    .remove(0);
    assert_eq!((run.ranks, run.nodes), (Some(2), Some(1)));
}

#[test]
fn failures_belong_to_their_own_run() {
    let failed = LOG[..LOG.find("     1048576").unwrap()].to_owned() + "alpha: Test NCCL failure common.cu:1 'error'\n";
    let wrong = LOG.replace("38.36       0", "38.36 1.04858e+06").replace("0 OK", "1 FAILED");
    let runs = runs(reading(&format!("{failed}{LOG}srun: error: later step\n{wrong}")));
    let failures: Vec<_> = runs.iter().map(|run| (run.rows.len(), run.failure.as_ref().map(|it| it.line))).collect();
    assert_eq!(failures, [(1, Some(15)), (2, None), (2, Some(51))]);
    assert_eq!((runs[2].wrong_results[0].size, runs[2].wrong_results[0].count), (Bytes::mib(1), Some(1_048_580)));
}

#[test]
fn a_cut_off_row_gives_no_time() {
    let run = runs(reading(&LOG[..LOG.find("0.00   26").unwrap()])).remove(0);
    assert_eq!((run.rows.len(), run.failure.unwrap().line), (1, 15));
    assert_says(error(&LOG[..LOG.find("# Using").unwrap()]), "stops before its first result");
}

#[test]
fn bad_rows_are_refused_or_noted() {
    for (good, bad) in [("40.00", "0.00"), ("40.00", "-4"), ("40.00", "nan"), ("40.00", "1e99"), ("1048576  ", "-8 ")] {
        assert_eq!(error(&LOG.replace(good, bad)).line(), Some(15), "{bad}");
    }
    assert_says(reading(&LOG.replace("144     float", "144 quad")).notes.concat(), "file:15: left out");
    assert_says(error(&LOG.replace("all_reduce_perf", "hypercube_perf")), "does not model hypercube_perf");
}

#[test]
fn json_lists_processes_and_keeps_its_environment_to_itself() {
    let reading = reading(JSON);
    assert!(!format!("{reading:?}").contains("hunter2"));
    let row = rows(reading).remove(0);
    assert_eq!((row.collective, row.ranks, row.nodes, row.time.0), (Collective::AllGather, 4, 2, 52.5));
    assert_eq!((row.method.iterations, row.method.blocking), (10, Blocking::Wait));
    for bad in [&JSON[..100], &JSON.replace("52.5", "\"nan\"")] {
        assert!(!error(bad).to_string().contains("hunter2"));
    }
    assert_says(error(&JSON.replace("52.5", &"[".repeat(100_000))), "recursion limit");
}

#[test]
fn osu_sizes_become_those_of_nccl_tests() {
    assert_says(error(OSU), "--ranks N --nodes N");
    let rows = rows(reading_with(OSU, &all_reduce_on(4, 2)));
    assert_eq!((rows[1].collective, rows[1].size, rows[1].time.0), (Collective::AllGather, Bytes(32), 3.15));
    assert_eq!((rows[1].dtype, rows[1].method.iterations), (Dtype::I8, 1000));
    assert_says(error(&OSU.replace("Allgather", "Barrier")), "does not model");
}

#[test]
fn osu_runs_keep_their_own_counts_whatever_the_options_say() {
    let listed: String =
        ["a", "b", "a"].iter().zip(0..).map(|(host, rank)| format!("[0] MPI startup(): {rank} 7 {host}\n")).collect();
    let text =
        format!("{listed}{OSU}+ srun -N 4 -n 32 ./osu_allgather -f\n{OSU}{}", OSU.replace("Allgather", "Gather"));
    let firsts = runs(reading_with(&text, &all_reduce_on(8, 1))).into_iter().map(|mut run| run.rows.remove(0));
    let read = firsts.map(|row| (row.ranks, row.nodes, row.size.0, row.ranks_by_host.map(|it| it.to_string())));
    assert_eq!(Vec::from_iter(read), [(3, 2, 12, Some("2+1".into())), (32, 4, 128, None), (8, 1, 32, None)]);
}

#[test]
fn an_option_relabels_no_run_that_says_what_it_is() {
    let table = |root: &str, busbw: &str| {
        format!(
            "# nThread 1 nGpus 4\n# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n\
             1048576 65536 float none {root} 40.00 26.21 {busbw} 0 40.00 26.21 {busbw} 0\n# Out of bounds values : 0 OK\n"
        )
    };
    let (rooted, hypercube) = (table("0", "19.66"), table("-1", "26.21"));
    let text = format!(
        "tests: scatter_perf gather_perf\n{rooted}== gather_perf: ==\n{rooted}\"scatter_perf\"\n{rooted}{hypercube}"
    );
    let read = |collective| {
        let reading = reading_with(&text, &Hints { collective, ..Hints::default() });
        assert_says(reading.notes.concat(), "does not model hypercube_perf");
        Vec::from_iter(rows(reading).iter().map(|row| row.collective.name()))
    };
    assert_eq!(read(None), ["gather", "scatter"]);
    assert_eq!(read(Some(Collective::AllGather)), ["gather", "scatter"]);
    assert_eq!(read(Some(Collective::Scatter)), ["scatter", "gather", "scatter"]);
    assert_says(reading(&text).notes.concat(), "its table fits gather or scatter");
}

#[test]
fn tables_and_manifests_leave_out_what_is_not_modelled() {
    let table = reading("collective,ranks,nodes,size,time_us\nhypercube,2,1,8,1\ngather,2,1,8,2\n");
    assert_says(table.notes.concat(), "file:2: left out: collsim does not model hypercube");
    assert_eq!(sizes_and_times(table), [(8, 2.0)]);
    assert_says(reading("command_1=hypercube_perf\ncommand_2=gather_perf").notes.concat(), "file:1: left out");
}

#[test]
fn rccl_reports_give_their_out_of_place_times() {
    let lines = JSON_REPORT.replace(['[', ']'], "").replace("},", "}");
    for text in [REPORT, JSON_REPORT, &lines, &REPORT.replace(',', ", ")] {
        let read =
            rows(reading(text)).into_iter().map(|row| (row.collective, row.ranks, row.nodes, row.size, row.time.0));
        let listed = [(Bytes::mib(64), 400.0), (Bytes::gib(1), 6000.0)];
        assert_eq!(Vec::from_iter(read), listed.map(|(size, time)| (Collective::AllReduce, 16, 2, size, time)));
    }
    let without_mpi = REPORT.replace("ranks,rankspernode,gpusperrank", "gpus").replace("2,16,8,1,", "4,");
    let run = runs(reading(&without_mpi.replacen("\"0\"", "\"9\"", 1))).remove(0);
    assert_eq!((run.ranks, run.nodes, run.wrong_results[0].count), (Some(4), Some(1), Some(9)));
}

#[test]
fn rccl_s_choice_is_kept() {
    let run = runs(reading(
        &LOG.replace("38.36       0", "38.36 0 RING SIMPLE 56").replace("0.12       0\n", "0.12 0 N/A N/A N/A\n"),
    ))
    .remove(0);
    let choices = Vec::from_iter(run.rows.iter().map(|row| (row.algorithm.as_deref(), row.protocol, row.channels)));
    assert_eq!(choices, [(None, None, None), (Some("ring"), Some(Protocol::Simple), Some(56))]);
}

#[test]
fn debug_lines_are_read_as_each_library_and_plug_in_prints_them() {
    let startup =
        |message: &str| runs(reading(&format!("alpha:11:11 [0] NCCL INFO {message}\n{LOG}"))).remove(0).startup;
    let merged =
        "NET/IB : Using [0]={[0] mlx5_0:1/RoCE, [1] mlx5_1:1/RoCE} [1]mlx5_2:1/RoCE [RO]; OOB eth0:192.0.2.1<0>";
    assert_eq!(startup(merged).nics["alpha"], 2);
    for (way, is_off) in [
        ("[receive] via NET/IB/0 comm 0x1000 nRanks 16", true),
        ("[receive] via NET/AWS Libfabric/0", true),
        ("[receive] via NET/UCX/1/Shared", true),
        ("[receive] via NET/AWS Libfabric/0/GDRDMA", false),
        ("[receive] via NET/IB/0/GDRDMA comm 0x1000 nRanks 16", false),
        ("[send] via NET/IB/0", false),
    ] {
        assert_eq!(
            startup(&format!("Channel 00/0 : 2[0] -> 0[0] {way}")).without_gpudirect.len(),
            usize::from(is_off),
            "{way}"
        );
    }
    assert!(startup("Channel 00 : 0[0] -> 1[1] via SHM/direct/direct comm 0x1000 nRanks 04").uses_shared_memory);
}
