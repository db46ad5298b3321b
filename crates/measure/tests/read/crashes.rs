use crate::*;

const CRASHES: [&str; 20] = [
    "Segmentation fault (core dumped)",
    "Aborted",
    "Killed",
    "job.sh: line 9: 4242 Killed                  mpirun -np 4 all_reduce_perf",
    "[alpha:11] *** Process received signal ***",
    "[alpha:11:0:11] Caught signal 7 (Bus error: nonexistent physical address)",
    "mpirun noticed that process rank 3 with PID 0 on node alpha exited on signal 9 (Killed).",
    "mpirun detected that one or more processes exited with non-zero status, thus causing",
    "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
    "srun: error: alpha: tasks 0-3: Terminated",
    "srun: error: alpha: task 1: Exited with exit code 3",
    "slurmstepd: error: *** JOB 7 ON alpha CANCELLED AT 2026-01-02T03:04:05 DUE TO TIME LIMIT ***",
    "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.",
    "=>> PBS: job killed: walltime 620 exceeded limit 600",
    "alpha: Test CUDA failure common.cu:1 'an illegal memory access was encountered'",
    "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:268, unhandled system error",
    "RuntimeError: CUDA error: uncorrectable ECC error encountered",
    "Memory access fault by GPU node-4 (Agent handle: 0x1) on address 0x7f. Reason: Unknown.",
    "alpha:11:12 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion from peer with error 12",
    "all_reduce_perf: error while loading shared libraries: libnccl.so.2",
];

/// The rows of each run, and whether it failed.
fn outcomes(text: &str) -> Vec<(usize, bool)> {
    runs(reading_with(text, &all_reduce_on(4, 2))).iter().map(|run| (run.rows.len(), run.has_failed())).collect()
}

fn before(phrase: &str) -> &'static str {
    &LOG[..LOG.find(phrase).unwrap()]
}

#[test]
fn a_crash_is_found_wherever_it_is() {
    for crash in CRASHES {
        assert_eq!(outcomes(crash), [(0, true)], "{crash}");
        assert_eq!(outcomes(&format!("{}{crash}", before("# Using"))), [(0, true)], "{crash}");
        assert_eq!(outcomes(&format!("{}{crash}", before("     1048576"))), [(1, true)], "{crash}");
        assert_eq!(outcomes(&format!("{LOG}{crash}\n{crash}")), [(2, false), (0, true)], "{crash}");
        assert_eq!(outcomes(&format!("{OSU}{crash}")), [(2, true)], "{crash}");
    }
}

#[test]
fn what_a_job_gets_over_or_only_quotes_is_no_crash() {
    for line in [
        "alpha:11:11 [0] init.cc:1 NCCL WARN Cuda failure 'invalid argument'",
        "alpha:11:11 [0] NCCL INFO NET/Plugin: Failed to find a symbol after a CUDA error",
        "srun: error: WARNING: Multiple leaf switches contain nodes: alpha",
        "slurmstepd: error: couldn't chdir to `/home': going to /tmp instead",
        "+ grep -c 'Segmentation fault' earlier.log",
        "Killed the monitor first",
    ] {
        assert_eq!(outcomes(&format!("{line}\n{LOG}")), [(2, false)], "{line}");
        assert_eq!(outcomes(&LOG.replace("# Using", &format!("{line}\n# Using"))), [(2, false)], "{line}");
    }
    assert_says(error("#!/bin/sh\ngrep 'NCCL error' *.log"), "in no format");
}

#[test]
fn a_log_without_a_footer_stops_early_only_if_sizes_are_missing() {
    let stops_early = |text: &str| Vec::from_iter(runs(reading(text)).iter().map(|run| run.stops_early));
    assert_eq!(stops_early(before("# Out of")), [false]);
    assert_eq!(stops_early(before("     1048576")), [true]);
    assert_eq!(stops_early(&format!("{}{LOG}", before("        1024"))), [true, false]);
}

#[test]
fn a_test_that_is_not_modelled_can_still_fail() {
    let wrong = |test: &str| {
        let run = LOG.replace("all_reduce_perf", test).replace("38.36       0", "38.36 7").replace("0 OK", "1 FAILED");
        format!("{LOG}{run}a non-zero exit code. Per user-direction, the job has been aborted.\n")
    };
    assert_eq!(outcomes(&wrong("alltoallv_perf")), [(2, false), (0, true)]);
    assert_eq!(outcomes(&wrong("hypercube_perf").replace("nGpus 2", "nGpus 1")), [(2, false), (0, true)]);
    assert_eq!(outcomes(&wrong("hypercube_perf")), [(2, false)]);
    assert_eq!(outcomes(&(wrong("hypercube_perf") + CRASHES[0])), [(2, false), (0, true)]);
}
