//! Public reports that are easy to judge wrongly, and others of their kinds.

use serde_json::Value;

use crate::common::logs::log;
use crate::common::{Folder, collsim, shared};

const H100: &str = "NVIDIA H100 80GB HBM3";

fn judge(options: &str, text: &str) -> Value {
    Folder::new().write("log", text).collsim(&format!("check {options} log --format json")).json()
}

/// `$CASES` in `line` stands for the folder of the reports.
fn reported(line: &str) -> Option<Value> {
    let line = line.replace("$CASES", shared("data/cases")?.to_str().unwrap());
    Some(collsim(&format!("check {line} --format json")).json())
}

#[track_caller]
fn finding<'a>(health: &'a Value, kind: &str) -> &'a Value {
    let found = health["findings"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {health:#}"))
}

fn hosts(count: usize) -> Vec<String> {
    (0..count).map(|host| format!("n{host}")).collect()
}

fn on_nodes(gpu: &str, nodes: usize, gpus: usize, busbw: f64) -> String {
    log(gpu, &Vec::from_iter(hosts(nodes).iter().map(String::as_str)), gpus, &[busbw; 4])
}

#[test]
fn the_reports_get_their_verdicts_and_reasons() {
    for (line, verdict, said, unsaid) in [
        ("$CASES/two-separate-jobs.log", "cannot_judge", "2 separate jobs ran apart on node01 and node02", "problem"),
        ("$CASES/h100-300-nodes-slow.log", "unhealthy", "which takes 9 runs", "lesser"),
        ("$CASES/../samples/nccl_allreduce_gb200x72_elided.log --nodes 18", "cannot_judge", "--domain", "problem"),
        (
            "$CASES/../samples/nccl_allreduce_gb200x72_elided.log --nodes 18 --gpu gb200",
            "healthy",
            "nodes of 72 GPUs",
            "warning",
        ),
        ("$CASES/a100-pair-on-4-gpu-board.log", "healthy", "linked in pairs", "warning"),
        ("$CASES/h100-pcie.log", "healthy", "on PCIe", "switch"),
        ("$CASES/socket-fallback.log", "unhealthy", "socket transport", "NICs are a guess"),
        ("$CASES/mi300x-topo.xml $CASES/mi300x-slow.log", "unhealthy", "110 GB/s", "other_gpu"),
        ("$CASES/bridged-pairs-topo.txt $CASES/bridged-pair.log $CASES/bridged-three.log", "healthy", "208", "warning"),
        ("--system abci-a100 $CASES/a100-4-nics.log", "healthy", "allow a ring 96 to 100 GB/s", "problem"),
        ("$CASES/osu-spike.log --ranks 4 --nodes 1", "cannot_judge", "256 KiB (65536 in the log", "problem"),
    ] {
        let Some(health) = reported(line) else { return };
        let text = health["findings"].to_string();
        assert!(health["verdict"] == verdict && text.contains(said) && !text.contains(unsaid), "{line}: {health:#}");
    }
}

#[test]
fn imported_topologies_expect_what_such_nodes_measure() {
    let Some(cases) = shared("data/cases") else { return };
    for (topology, log, gb_s) in [
        ("mi300x-topo.xml", "mi300x-slow.log", 310.0),
        ("bridged-pairs-topo.txt", "bridged-pair.log", 208.0),
        ("bridged-pairs-topo.txt", "bridged-three.log", 20.0),
        ("a100-4-gpu-board-topo.txt", "a100-pair-on-4-gpu-board.log", 72.0),
    ] {
        let (folder, cases) = (Folder::new(), cases.display());
        assert_eq!(folder.collsim(&format!("import {cases}/{topology} --out node.toml")).status, 0);
        let health = folder.collsim(&format!("check --system node.toml {cases}/{log} --format json")).json();
        let expected = finding(&health, "bandwidth")["expected_gb_s"].as_f64().unwrap();
        assert!((expected / gb_s - 1.0).abs() < 0.15, "{log}: {expected}");
    }
}

#[test]
fn cells_of_a_matrix_that_run_together_are_read_apart() {
    let matrix = "GPU0 GPU1 NIC0 CPU Affinity\nGPU0 X NV12 PXB 0-31\nGPU1 NV12 X SYS 32-63\nNIC0 PXB SYS X\n";
    let import = |text: &str| Folder::new().write("topo", text).collsim("import topo");
    for merged in
        [matrix.replace("NV12 PXB", "NV12PXB").replace("X SYS 32", "XSYS32"), matrix.replace("PXB SYS X", "PXBSYSX")]
    {
        assert_eq!(import(&merged).out, import(matrix).out);
    }
    import("GPU0 GPU1 CPU Affinity\nGPU0 X NV120-31\nGPU1 NV12 X 0-31").refused_with(&["NV120-31"]);
    let Some(cases) = shared("data/cases") else { return };
    assert!(collsim(&format!("import {}/merged-cells-topo.txt", cases.display())).out.contains("Of 10 NICs"));
}

#[test]
fn a_guess_condemns_only_what_no_machine_with_that_gpu_explains() {
    for (gpu, nodes, gpus, busbw, verdict) in [
        (H100, 1, 8, 360.0, "healthy"),
        (H100, 1, 2, 115.0, "healthy"),
        (H100, 1, 8, 45.0, "unhealthy"),
        ("NVIDIA H100 NVL", 1, 8, 20.0, "healthy"),
        ("NVIDIA H100 NVL", 1, 2, 210.0, "healthy"),
        ("NVIDIA H100 PCIe", 1, 8, 0.5, "unhealthy"),
        ("Tesla V100-SXM2-16GB", 1, 2, 22.0, "healthy"),
        ("AMD Instinct MI300X", 1, 2, 45.0, "healthy"),
        ("AMD Instinct MI300X", 1, 8, 110.0, "unhealthy"),
        (H100, 4, 8, 95.0, "healthy"),
        (H100, 4, 8, 12.0, "cannot_judge"),
        (H100, 32, 8, 14.0, "unhealthy"),
        ("NVIDIA A100", 1, 8, 900.0, "cannot_judge"),
        ("Unheard Of", 1, 8, 0.1, "cannot_judge"),
    ] {
        let health = judge("", &on_nodes(gpu, nodes, gpus, busbw));
        assert_eq!(health["verdict"], verdict, "{gpu} at {busbw}: {health:#}");
    }
}

#[test]
fn a_log_that_tested_nothing_is_not_healthy() {
    let [a, b] = ["a", "b"].map(|host| log(H100, &[host], 8, &[470.0; 2]));
    let in_turns = Vec::from_iter(a.lines().zip(b.lines()).flat_map(<[_; 2]>::from)).join("\n");
    let halves = [&a, &b].map(|it| it.split_at(it.find("# size").unwrap()));
    let in_blocks = [halves[0].0, halves[1].0].concat()
        + &Vec::from_iter(halves[0].1.lines().zip(halves[1].1.lines()).flat_map(<[_; 2]>::from)).join("\n");
    let alone = "# Rank 0 Group 0 Pid 1 on a device 0 [0x01] NVIDIA H100";
    let alone = format!(
        "# Collective test starting: all_reduce_perf\n{alone}\n1048576 262144 float sum -1 5.0 209.7 0.00 0 5.0 209.7 0.00 0\n"
    );
    let simulated = collsim("nccl-tests --system h100-cluster --nodes 2 -- all_reduce_perf -b 1G -e 1G").out;
    for (text, kind) in
        [(in_turns, "separate_jobs"), (in_blocks, "separate_jobs"), (alone, "nothing_tested"), (simulated, "simulated")]
    {
        let health = judge("", &text);
        assert!(health["verdict"] == "cannot_judge" && health["healthy"].is_null(), "{health:#}");
        assert!(kind != "separate_jobs" || finding(&health, kind)["message"].as_str().unwrap().contains("a and b"));
        assert_eq!(finding(&health, kind)["severity"], "warning");
    }
    assert_eq!(judge("", &(a + &b))["verdict"], "healthy");
}

#[test]
fn debug_lines_name_the_cause() {
    let nics = |host: &str, count: usize| {
        let ports: String = (0..count).map(|it| format!("[{it}]mlx5_{it}:1/IB ")).collect();
        format!("{host}:1:2 [0] NCCL INFO NET/IB : Using {ports}[RO]; OOB eth0:192.0.2.1<0>\n")
    };
    let info = |host: &str, text: &str| format!("[1,0]<stdout>:{host}:1:2 [0] NCCL INFO {text}\n");
    for (lines, kind, words) in [
        (info("n1", "Using network Socket"), "socket_transport", "on n1"),
        (info("n0", "Channel 00/0 : 8[0] -> 0[0] [receive] via NET/IB/0"), "no_gpudirect", "on n0"),
        (nics("n0", 8) + &nics("n1", 7), "missing_nic", "n1 7"),
        (
            info("n0", "NCCL version 2.21.5+cuda12") + &info("n1", "NCCL version 2.27.3"),
            "mixed_versions",
            "2.21.5 and 2.27.3",
        ),
        (info("n0", "2 coll channels, 0 nvls channels"), "bandwidth", "only 2 channels"),
        (String::new(), "bandwidth", "4 of 8 NICs"),
    ] {
        let health = judge("--system h100-cluster", &(lines + &on_nodes(H100, 4, 8, 180.0)));
        assert!(finding(&health, kind).to_string().contains(words), "{health:#}");
    }
    let sound = info("n0", "Channel 00/0 : 8[0] -> 0[0] [send] via NET/IB/0(1)/GDRDMA")
        + &info("n0", "NET/Socket : Using [0]eth0");
    let folder = Folder::new();
    assert_eq!(
        folder.write("log", sound + &nics("n0", 2) + &on_nodes(H100, 4, 8, 95.0)).collsim("check --strict log").status,
        0
    );
    let on_pcie = judge("", &on_nodes(H100, 1, 8, 45.0));
    assert!(finding(&on_pcie, "bandwidth")["next"].as_str().unwrap().contains("PCIe 5"));
}

#[test]
fn a_dip_of_a_third_is_a_warning_unless_the_data_is_as_noisy() {
    let has_dip = |options: &str, busbw: &[f64]| {
        judge(options, &log("NVIDIA A100", &["a"], 8, busbw))["findings"].to_string().contains("\"dip\"")
    };
    assert!(has_dip("", &[220.0, 150.0, 230.0, 232.0]) && has_dip("", &[150.0, 228.0, 230.0]));
    assert!(!has_dip("", &[220.0, 205.0, 230.0]) && has_dip("--dip-tolerance 5", &[220.0, 205.0, 230.0]));
    assert!(!has_dip("", &[230.0, 190.0, 235.0, 170.0, 230.0, 195.0, 235.0, 185.0, 230.0]));
}

#[test]
fn strict_fails_on_warnings_and_tolerances_can_be_set() {
    let status = |options: &str, busbw| {
        let line = format!("check --system sophia-a100 {options} log");
        Folder::new().write("log", on_nodes("NVIDIA A100", 1, 8, busbw)).collsim(&line).status
    };
    assert_eq!([status("--strict", 235.0), status("", 185.0), status("--strict", 185.0)], [0, 0, 1]);
    assert_eq!(
        [status("--tolerance 10", 185.0), status("--tolerance 60", 120.0), status("--tolerance 100", 1.0)],
        [1, 0, 2]
    );
}

#[test]
fn a_sound_log_does_not_answer_for_its_neighbour() {
    let sound = on_nodes(H100, 1, 8, 470.0);
    let announced =
        sound.replacen('\n', "\n# nThread 1 nGpus 1 minBytes 268435456 maxBytes 8589934592 step: 2(factor)\n", 1);
    let until = |phrase: &str| announced[..announced.find(phrase).unwrap()].to_owned();
    for (neighbour, verdict, status) in [
        ("Segmentation fault (core dumped)\n".to_owned(), "unhealthy", 1),
        (sound.clone() + "srun: error: n0: task 3: Killed\n", "unhealthy", 1),
        (until("# size") + "n0:1:1 [0] socket.cc:1 NCCL WARN Connection refused\n", "unhealthy", 1),
        ("n0:1:1 [0] socket.cc:1 NCCL WARN Connection refused\n".into(), "unhealthy", 1),
        (sound.clone() + "n0:1:1 [0] proxy.cc:1 NCCL WARN [Service thread] Accept failed\n", "healthy", 0),
        ("# OSU MPI Allreduce Latency Test\n# Size Avg Latency(us)\n4 9.0\nBus error\n".into(), "unhealthy", 1),
        (until("# size"), "cannot_judge", 3),
        (until("# Out of"), "cannot_judge", 3),
        (sound.replace("float sum -1 ", "float sum -1 -"), "cannot_judge", 3),
        ("# OSU MPI Allreduce Latency Test\n# Size Avg Latency(us)\n1048576 90.0\n".into(), "cannot_judge", 3),
        (on_nodes(H100, 4, 8, 12.0), "cannot_judge", 3),
        ("Ran on Monday, after the firmware update.\n".into(), "cannot_judge", 3),
        (String::new(), "cannot_judge", 3),
    ] {
        let output = Folder::new().write("a.log", &sound).write("b.log", &neighbour).collsim("check . --format json");
        let (health, healthy) = (output.json(), Value::from((status != 3).then_some(status == 0)));
        assert!(
            health["verdict"] == verdict && health["healthy"] == healthy && output.status == status,
            "{neighbour}: {output:?}"
        );
    }
}

#[test]
fn an_old_report_s_crash_is_not_held_against_new_logs() {
    let folder = Folder::new();
    assert_eq!(folder.write("log", "Bus error").collsim("check . --out report").status, 1);
    assert_eq!(folder.write("log", on_nodes(H100, 1, 8, 470.0)).collsim("check . --strict").status, 0);
}

#[test]
fn noise_does_not_make_a_slow_run_healthy() {
    let noisy = log(H100, &["a"], 8, &[200.0, 130.0, 200.0, 130.0, 200.0, 130.0, 200.0, 130.0, 200.0]);
    assert_eq!(judge("--system h100-cluster", &noisy)["verdict"], "cannot_judge");
}

#[test]
fn a_job_s_output_without_results_leaves_a_doubt_unless_it_is_harmless() {
    let chatter =
        "Loading cuda/12.4\n  1) gcc/12\nWarning: Permanently added 'n2' (ED25519) to the list of known hosts.\n";
    let debug = "NCCL version 2.21.5+cuda12.4\nn0:1:1 [0] NCCL INFO Failed to open libibverbs.so\n";
    for (name, text, in_folder, named) in [
        ("job.err", "./all_reduce_perf: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by x)", 1, 1),
        ("job.err", "ssh: connect to host n2 port 22: Connection timed out", 1, 1),
        ("job.err", "run.sh: line 3: all_reduce_perf: command not found", 1, 1),
        ("job.err", "bash: line 1: ./build/all_reduce_perf: No such file or directory", 1, 1),
        ("job.err", "Invalid number of GPUs: 8 requested but only 7 were found.", 1, 1),
        ("job.err", "Failed to initialize NVML: Driver/library version mismatch", 1, 1),
        ("job.err", "Unable to determine the device handle for GPU0: GPU is lost.", 1, 1),
        ("job.err", "Loading cuda/12.4\nthe flux capacitor is empty", 3, 3),
        ("job.out", "mpirun -np 8 all_reduce_perf -b 8 -e 1G\nthe flux capacitor is empty", 3, 3),
        ("slurm-7", "no luck", 3, 3),
        ("n2.log.xz", "7zXZ\0", 3, 3),
        ("n2.out", "", 3, 3),
        ("n2", "no luck", 0, 3),
        ("job.err", "", 0, 0),
        ("job.err", chatter, 0, 0),
        ("nccl.n0.log", debug, 0, 0),
        ("slurm-job.sh", "srun hostname", 0, 0),
        ("hosts", "n0\nn1", 0, 0),
        ("README", "Ran on Monday.", 0, 0),
    ] {
        let folder = Folder::new();
        folder.write("good.log", on_nodes(H100, 1, 8, 470.0)).write(name, text);
        let statuses = ["check .".into(), format!("check good.log {name}")].map(|it| folder.collsim(&it).status);
        assert_eq!(statuses, [in_folder, named], "{name}: {text}");
    }
}

#[test]
fn a_verdict_left_open_names_the_file_that_leaves_it_so() {
    let folder = Folder::new();
    let output =
        folder.write("good.log", on_nodes(H100, 1, 8, 470.0)).write("n2.out", "").collsim("check good.log n2.out");
    assert!(output.out.starts_with("cannot judge: some runs are healthy, but n2.out does not show"), "{output:?}");
}

#[test]
fn an_imported_table_keeps_a_run_that_left_no_rows() {
    let sound = on_nodes(H100, 1, 8, 470.0);
    let (crashed, hung) = (sound.clone() + "Segmentation fault\n", &sound[..sound.find("# size").unwrap()]);
    for (a, b, status) in [(&*crashed, "", 1), (&*sound, "Killed", 1), (&*sound, &(sound.clone() + hung), 3)] {
        let folder = Folder::new();
        std::fs::create_dir(folder.path("logs")).unwrap();
        folder.write("logs/a.log", a).write("logs/b.err", b).collsim("import logs --out t.csv");
        assert_eq!(["check logs", "check t.csv"].map(|it| folder.collsim(it).status), [status; 2], "{b}");
        assert_eq!(folder.collsim("import t.csv --format csv").out, folder.read("t.csv"));
    }
}

#[test]
fn a_send_receive_is_held_against_what_sound_channels_carry() {
    let status = |system: &str, nodes: u32, gb_s: f64| {
        let table = format!("collective,ranks,nodes,size,time_us\nsend_recv,{},{nodes},4GB,{}", 8 * nodes, 4e6 / gb_s);
        Folder::new().write("t.csv", table).collsim(&format!("check --system {system} t.csv")).status
    };
    for system in ["abci-a100", "$ROOT/configs/nominal/abci-a100.toml"] {
        assert_eq!([10.0, 17.0].map(|gb_s| status(&format!("{system} --set network.ports=1"), 2, gb_s)), [1, 0]);
    }
    // The least that sound H100 clusters have measured, on two channels and on one.
    assert_eq!([status("h100-cluster", 8, 21.3), status("h100-cluster", 10, 15.2)], [0, 0]);
}
