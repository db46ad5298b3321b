//! The commands as users run them.

use std::process::Stdio;

use serde_json::Value;

use crate::common::{Folder, collsim, level, root};

const PACKAGE: &str = "--system sip6 --size 64KiB";

fn first_row(line: &str) -> Value {
    collsim(&format!("run {line} --format json")).json()[0].clone()
}

#[test]
fn a_result_names_what_ran() {
    let row = first_row("--system abci-v100 --nodes 3 --size 1K");
    let names = ["system", "topology", "collective", "algorithm", "protocol", "requested"]
        .map(|key| row[key].as_str().unwrap());
    assert_eq!(names, ["abci-v100", "switch", "all_reduce", "nccl-tree", "ll", "nccl"]);
    let number = |key: &str| row[key].as_f64().unwrap();
    assert_eq!([number("ranks"), number("size_bytes"), number("bytes_sent")], [12.0, 1024.0, 22.0 * 1024.0]);
    assert!((number("algbw_gb_s") * number("time_us") - 1.024).abs() < 1e-9);
    assert!((number("busbw_gb_s") / number("algbw_gb_s") - 22.0 / 12.0).abs() < 1e-9);
    assert!(
        number("bound_us") < number("time_low_us")
            && number("time_low_us") < number("time_us")
            && number("time_us") < number("time_high_us")
    );
    let csv = collsim("run --system abci-v100 --nodes 3 --size 1K --format csv").out;
    assert_eq!(
        csv.lines().next().unwrap().split(',').collect::<Vec<_>>(),
        row.as_object().unwrap().keys().filter(|key| *key != "level_bytes").collect::<Vec<_>>()
    );
}

#[test]
fn a_run_says_when_it_leaves_the_calibration() {
    assert_eq!(collsim("run --system sophia-a100 --nodes 2 --size 1MiB").err, "");
    assert!(collsim("run --system abci-v100 --nodes 64 --size 1MiB").err.contains("only 1 to 8 nodes"));
}

#[test]
fn nodes_make_a_grid_as_square_as_can_be() {
    assert_eq!(first_row(&format!("{PACKAGE} --nodes 12"))["levels"], "4x4 mesh in 4x3 torus");
    assert_eq!(
        first_row(&format!("{PACKAGE} --set sip.topology=ring --set cube.shape=[2,2]"))["levels"],
        "2x2 mesh in 6 ring"
    );
}

#[test]
fn every_key_changes_the_time() {
    let gpus = "--system h100-cluster --nodes 3 --queued";
    let mut cases = vec![
        (PACKAGE.to_owned(), "device.launch=1us device.reduce_latency=1us device.reduce_bandwidth=1GB/s host.call=1us host.sync=1us".to_owned()),
        (PACKAGE.into(), "algorithm=ring sip.topology=mesh sip.shape=[4,4] sip.bandwidth=1GB/s sip.efficiency=0.5 sip.latency=1us".into()),
        (PACKAGE.into(), "sip.flit=1MiB sip.flit_time=1us sip.ports=16 sip.port_ranks=[0] fault=[{rank=10,bandwidth_factor=0.5}]".into()),
        (format!("{gpus} --size 64MiB"), "collective=all_gather dtype=i8 node.shared_bandwidth=100GB/s nccl.gpu=a100 NCCL_NVLS_ENABLE=0 NCCL_ALGO=Ring".into()),
        // These steer only the tuner, so they show near a crossover.
        (format!("{gpus} --size 1MiB"), "nccl.version=2.18 nccl.channel_speed=1GB/s".into()),
        // PXN chooses the rail, which shows where one is slower.
        (format!("{gpus} --size 64MiB --collective send_recv --set 'fault=[{{level=\"network\",member=0,port=0,bandwidth_factor=0.1}}]'"), "NCCL_PXN_DISABLE=1".into()),
        (format!("{gpus} --size 8MiB --algorithm nccl-ring"), "nccl.nvlink=false nccl.channels=4 nccl.channel_launch=9us NCCL_PROTO=LL NCCL_MAX_NCHANNELS=2 NCCL_MIN_NCHANNELS=32".into()),
        (format!("{gpus} --size 512KiB --algorithm nccl-ring"), "host.gpus_per_process=8 host.call=1ms".into()),
        (format!("{gpus} --size 64MiB --collective all_to_all"), "host.peer_call=1ms nccl.p2p.step=1ms".into()),
    ];
    for (protocol, buffer) in
        [("ll", "NCCL_LL_BUFFSIZE"), ("ll128", "NCCL_LL128_BUFFSIZE"), ("simple", "NCCL_BUFFSIZE")]
    {
        let keys = |keys: &[&str]| keys.iter().map(|key| format!("nccl.{protocol}.{key} ")).collect::<String>();
        let ring = keys(&[
            "launch=1ms",
            "step=1ms",
            "ramp=1ms",
            "ramp_size=1GiB",
            "bandwidth=1MB/s",
            "network_latency=1ms",
            "network_bandwidth=1MB/s",
            "network_gap=1ms",
        ]);
        cases.push((
            format!("{gpus} --size 8MiB --algorithm nccl-ring --protocol {protocol}"),
            format!("{ring} {buffer}=16384"),
        ));
        cases.push((
            format!("{gpus} --size 8MiB --algorithm nccl-tree --protocol {protocol}"),
            keys(&["tree_step=1ms", "tree_bandwidth=1MB/s"]),
        ));
    }
    for (base, settings) in cases {
        let before = first_row(&base)["time_us"].clone();
        for setting in settings.split_whitespace() {
            assert_ne!(first_row(&format!("{base} --set '{setting}'"))["time_us"], before, "{base} --set {setting}");
        }
    }
}

#[test]
fn errors_in_a_file_show_its_line_and_a_hint() {
    let good = format!("format = 1\n{}", level("net", "ring", &[4], "50 GB/s", "1 us"));
    for (from, to, words) in [
        ("latency=", "latncy=", ["s.toml:7", "unknown key `latncy`", "did you mean `latency`?"]),
        ("'50 GB/s'", "50", ["s.toml:6", "no unit", "\"50 Gb/s\" for bits"]),
        ("50 GB/s", "400 gb/s", ["s.toml:6", "bits or bytes", "400 GB/s"]),
        ("'ring'", "'rnig'", ["s.toml:4", "unknown topology", "did you mean `ring`?"]),
        ("[4]", "[4, 0]", ["s.toml:5", "at least 1", "hint"]),
        ("[4]", "[1000000000]", ["s.toml:5", "limit", "reduce"]),
        ("bandwidth='50 GB/s'\n", "", ["s.toml:2", "`bandwidth` is missing", "hint"]),
        ("'1 us'", "1 us", ["s.toml:7", "quotes", "hint"]),
        ("format = 1", "format = 3", ["s.toml:1", "unknown format 3", "newer"]),
        ("format = 1", "nccl.ll.stepp = '1 us'", ["s.toml:1", "unknown key `stepp`", "did you mean `step`?"]),
        ("format = 1", "[[fault]]\nrank = 9\ndown = true", ["s.toml:2", "no rank 9", "0 to 3"]),
    ] {
        Folder::new()
            .write("s.toml", good.replace(from, to))
            .collsim("run --system s.toml --size 1K")
            .refused_with(&words);
    }
    collsim(&format!("run {PACKAGE} --set sip.bandwith=1GB/s")).refused_with(&["did you mean `bandwidth`?"]);
    collsim(&format!("run {PACKAGE} --set spi.latency=1us")).refused_with(&["unknown level or section `spi`"]);
    collsim("run --system sip7 --size 1K").refused_with(&["did you mean `sip6`?"]);
}

#[test]
fn a_file_saved_on_windows_gives_the_same_result() {
    let (folder, text) = (Folder::new(), collsim("show --system sip6").out);
    let utf16: Vec<u8> =
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.write("wide.toml", utf16).write("marked.toml", format!("\u{feff}{text}"));
    for file in ["wide.toml", "marked.toml"] {
        assert_eq!(
            folder.collsim(&format!("run --system {file} --size 64KiB --format json")).json()[0]["time_us"],
            first_row(PACKAGE)["time_us"]
        );
    }
}

#[test]
fn runs_past_the_limits_are_refused_with_what_to_reduce() {
    let folder = Folder::new();
    folder.write("s.toml", level("net", "switch", &[1_000_000], "50 GB/s", "1 us"));
    folder.collsim("run --system s.toml --size 1G --no-shortcuts").refused_with(&["flows", "reduce", "--max-flows"]);
    folder
        .collsim("run --system s.toml --size 1G --fidelity exact --set 'fault=[{rank=0,delay=\"1ms\"}]'")
        .refused_with(&["flows", "faults"]);
    folder
        .collsim("run --system s.toml --nodes 100000 --size 1G --algorithm direct --fidelity exact")
        .refused_with(&["connections", "--max-connections"]);
    folder.collsim("run --system s.toml --nodes 64 --size 1G --max-connections 63").refused_with(&["limit is 63"]);
    assert_eq!(folder.collsim("run --system s.toml --nodes 64 --size 1G --max-connections 64").status, 0);
}

#[test]
fn output_is_the_same_on_any_number_of_threads() {
    let outputs = ["1", "5"].map(|threads| {
        let folder = Folder::new();
        let lines = [
            "run --system abci-v100 --size 8..4MiB --algorithm nccl,ring,tree --format csv",
            "calibrate --system pcie-2080ti-x2 $ROOT/validation/pcie-2080ti-x2/pcie-2080ti-x2.csv --out new.toml --format json",
        ];
        let printed = lines.map(|line| folder.command(line).env("RAYON_NUM_THREADS", threads).output().unwrap().stdout);
        (printed, folder.read("new.toml"))
    });
    assert!(outputs[0] == outputs[1] && outputs[0].0.iter().all(|printed| printed.len() > 1000));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::new();
    let mut child = folder
        .command("run --system sip6 --size 8..1MiB")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn calibrate_writes_a_system_that_validates_and_spares_its_inputs() {
    let (folder, data) = (Folder::new(), "$ROOT/validation/sip6/sip_allreduce_latency.csv");
    let report = folder.collsim(&format!(
        "calibrate --system sip6 --set sip.latency=1us {data} --hold-out largest --parameters --out new.toml"
    ));
    assert!(
        ["sip.latency", " 1.000 ", "sizes from 8 KiB", "Held out of the fit", "cannot tell"]
            .iter()
            .all(|it| report.out.contains(it)),
        "{report:?}"
    );
    assert!(report.err.contains("the held-out error is too low"), "{report:?}");

    let validated =
        folder.collsim(&format!("validate --system new.toml {data} --max-error 0.6 --out report --format json"));
    assert_eq!((validated.status, &validated.json()["summary"]["count"]), (0, &Value::from(36)));
    assert_eq!(folder.read("report/validation.csv").lines().count(), 37);
    assert!(
        folder.read("report/measured-against-predicted.svg").contains("predicted")
            && folder.path("report/curves-new.png").exists()
    );
    assert_eq!(
        folder.collsim(&format!("validate --system new.toml --set sip.latency=1us {data} --max-error 5")).status,
        1
    );

    let before = folder.read("new.toml");
    folder.collsim(&format!("calibrate --system new.toml {data} --out ./new.toml")).refused_with(&["is an input"]);
    assert_eq!(folder.read("new.toml"), before);
}

#[test]
fn a_log_alone_is_enough_to_calibrate() {
    let folder = Folder::new();
    for nodes in [1, 2] {
        let log = folder
            .collsim(&format!("nccl-tests --system sophia-a100 --nodes {nodes} -- all_reduce_perf -b 8 -e 1G -f 2"))
            .out;
        folder.write(&format!("{nodes}.log"), log);
    }
    let report = folder.collsim("calibrate 1.log 2.log --out cluster.toml --format json");
    assert!(
        report.json()["held_out"]["median_abs_error_pct"].as_f64().unwrap() < 5.0 && report.err.contains("assum"),
        "{report:?}"
    );
    assert_eq!(
        folder.collsim("run --system cluster.toml --nodes 64 --size 1MiB --format json").json()[0]["ranks"],
        512
    );
    let blind = folder.collsim("calibrate 1.log 2.log --hold-out largest --out blind.toml");
    assert!(blind.err.contains("saw no run across nodes") && !report.err.contains("first fit"), "{blind:?}");
}

#[test]
fn rows_that_cannot_run_are_counted_and_named() {
    let table = "collective,ranks,nodes,algorithm,protocol,dtype,size_bytes,time_us\n\
        all_reduce,4,1,auto,auto,float,8,19\nall_reduce,7,2,auto,auto,float,8,19\n";
    let output = Folder::new().write("t.csv", table).collsim("validate --system v100x4 t.csv --format json");
    assert_eq!([&output.json()["summary"]["count"], &output.json()["summary"]["skipped"]], [1, 1]);
    assert!(output.err.contains("t.csv:3") && output.err.contains("do not spread evenly"), "{output:?}");
    let gate = |rows: &str| Folder::new().write("t.csv", rows).collsim("validate --system v100x4 t.csv --max-error 99");
    assert_eq!([gate(table).status, gate(&table.replace("7,2", "4,1")).status], [1, 0]);
}

#[test]
fn a_micro_sign_in_an_unknown_encoding_is_not_read_as_seconds() {
    let import = |table: &[u8]| Folder::new().write("t.csv", table).collsim("import t.csv --format json");
    let table =
        |sign: &[u8]| [b"collective,ranks,nodes,size_bytes,time (", sign, b"s)\nall_reduce,4,1,8,19\n"].concat();
    assert!(import(&table("µ".as_bytes())).out.contains("\"time_us\": 19"));
    import(&table(b"\xb5")).refused_with(&["UTF-8"]);
}

#[test]
fn a_fault_may_name_a_rank_that_only_nodes_adds() {
    let slow = "--set fault=[{rank=200,delay='\"1ms\"'}]";
    assert!(first_row(&format!("{PACKAGE} --nodes 16 {slow}"))["time_us"].as_f64().unwrap() > 1000.0);
    collsim(&format!("run {PACKAGE} {slow}")).refused_with(&["200"]);
}

#[test]
fn schemas_know_the_keys_of_the_bundled_files() {
    for (kind, folder) in [("system", "systems"), ("study", "studies"), ("workload", "workloads")] {
        let schema = collsim(&format!("schema {kind}")).json();
        assert_eq!(schema["additionalProperties"], false);
        for entry in std::fs::read_dir(crate::common::root().join("configs").join(folder)).unwrap() {
            let file: toml::Table = std::fs::read_to_string(entry.unwrap().path()).unwrap().parse().unwrap();
            file.keys().for_each(|key| assert!(schema["properties"].get(key).is_some(), "{kind}: {key}"));
        }
    }
}

#[test]
fn every_command_has_examples_in_its_help() {
    let help = collsim("--help").out;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line[2..].split(' ').next()).filter(|it| !["", "help"].contains(it)).collect();
    assert!(commands.len() > 10, "{help}");
    for command in commands {
        let help = collsim(&format!("{command} --help")).out;
        assert!(
            help.split_once("Example").is_some_and(|(_, shown)| shown.contains(&format!("collsim {command}"))),
            "{help}"
        );
    }
}

#[test]
fn bare_validate_covers_every_bundled_system() {
    let (systems, validated) = (collsim("list systems --format json").json(), collsim("validate --format json"));
    let names = systems.as_array().unwrap().iter().map(|system| system["name"].as_str().unwrap());
    // That one is derived from `h100-cluster`, and has no measurements of its own.
    assert_eq!(Vec::from_iter(names.filter(|name| !validated.out.contains(name))), ["h800-cluster"]);
    assert_eq!((validated.status, &validated.json()["summary"]["skipped"]), (0, &Value::from(0)));
}

#[test]
fn no_algorithm_and_no_interval_goes_below_the_one_bound() {
    let rows = collsim("run --system h100-cluster --nodes 1 --size 1G --algorithm nccl-nvls,ring --format json");
    assert_eq!(rows.json()[0]["bound_us"], rows.json()[1]["bound_us"]);
    let row = first_row("--system a100x8-superbench --collective broadcast --size 64G");
    assert_eq!(row["time_low_us"], row["bound_us"]);
}

#[test]
fn a_table_of_sizes_and_times_takes_the_rest_from_the_system() {
    let folder = Folder::new();
    folder.write("all.csv", "Payload (KiB),Latency [µs]\n1,3\n").write("some.csv", "nodes,size,time_ms\n4,1K,1\n");
    let output = folder.collsim("validate --system sip6 all.csv some.csv --format json");
    let shapes: Vec<_> = (0..2).map(|at| ["ranks", "nodes"].map(|it| output.json()["rows"][at][it].clone())).collect();
    assert_eq!(shapes, [[96, 6], [64, 4]]);
    assert!(
        output.err.contains("the system gives what the table does not: collective all_reduce, ranks 96, nodes 6"),
        "{output:?}"
    );
    folder.write("gpus.csv", "# GPUs,size,time_us\n16,8,3\n");
    folder.collsim("validate --system sip6 gpus.csv").refused_with(&["--column 'ranks=# GPUs'"]);
    folder.write("odd.csv", "Length,Latency [µs]\n1,3\n").collsim("import odd.csv").refused_with(&["size", "Length"]);
}

#[test]
fn seen_rows_are_known_by_their_times_and_not_by_their_file() {
    let table = std::fs::read_to_string(root().join("validation/sip6/sip_allreduce_latency.csv")).unwrap();
    let folder = Folder::new();
    folder.write("renamed.csv", table.replace('\n', "\r\n")).write("sip_allreduce_latency.csv", "size,time_us\n8,3");
    for (file, seen) in [("renamed.csv", "yes"), ("sip_allreduce_latency.csv", "no")] {
        let output = folder.collsim(&format!("validate --system sip6 {file} --format json"));
        assert_eq!(output.json()["systems"][0]["fit_saw_rows"], seen);
    }
}

#[test]
fn no_output_replaces_standard_input_or_another_output() {
    let folder = Folder::new();
    folder.write("in.csv", "size,time_us\n8,3\n");
    let mut command = folder.command("calibrate --system sip6 - --out in.csv");
    let status = command.stdin(std::fs::File::open(folder.path("in.csv")).unwrap()).output().unwrap().status;
    assert_eq!((status.code(), folder.read("in.csv").as_str()), (Some(2), "size,time_us\n8,3\n"));
    folder.collsim("run --system sip6 --size 1K --trace a.svg --plot ./a.svg").refused_with(&["same file"]);
}

#[test]
fn a_level_may_share_its_name_with_a_section() {
    let folder = Folder::new();
    folder.write("s.toml", level("fault", "ring", &[12], "1 GB/s", "1 us"));
    let output =
        folder.collsim("show --system s.toml --set fault.topology=torus --set fault.0.rank=0 --set fault.0.down=true");
    assert!(output.out.contains("a torus of 12") && output.out.contains("down = true"), "{output:?}");
    assert!(output.err.contains("a torus of one dimension"), "{output:?}");
}

#[test]
fn a_files_faults_are_checked_after_nodes() {
    let folder = Folder::new();
    folder.write("s.toml", level("net", "ring", &[4], "1 GB/s", "1 us") + "[[fault]]\nrank = 7\ndelay = '1 ms'");
    let output = folder.collsim("run --system s.toml --nodes 8 --size 8 --format json");
    assert!(output.json()[0]["time_us"].as_f64().unwrap() > 1000.0);
    folder.collsim("run --system s.toml --nodes 7 --size 8").refused_with(&["no rank 7"]);
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_fit() {
    let folder = Folder::new();
    let output =
        folder.write("file", "").collsim("calibrate $ROOT/validation/v100x4/v100x4.csv --gpu v100 --out file/x");
    output.refused_with(&["cannot write file/x"]);
    assert!(!output.err.contains("assum"), "{output:?}");
}

#[test]
fn bare_list_names_everything() {
    let listed = collsim("list").out;
    assert!(["sip6", "lrab", "llama3-70b-8k", "topologies"].iter().all(|name| listed.contains(name)), "{listed}");
}

#[test]
fn a_search_in_which_nothing_fits_says_no_and_leads_with_the_least_memory() {
    let train = "train --system h100-cluster --ranks 8 --workload llama3-405b-8k --global-batch 8";
    let output = collsim(&format!("{train} --format json"));
    let peak = |row: &serde_json::Value| row["peak_memory_mib"].as_f64().unwrap();
    let peaks = Vec::from_iter(output.json().as_array().unwrap().iter().map(peak));
    assert!(
        output.status == 1 && output.err.starts_with("note: no layout here fits") && peaks.is_sorted(),
        "{output:?}"
    );
    // 405.85 billion parameters keep 16 bytes each under FSDP, and no layout does better than to share them evenly.
    let even = 405.85e9 * 16.0 / 8.0 / f64::from(1 << 20);
    assert!((even..1.02 * even).contains(&peaks[0]), "{} against {even}", peaks[0]);
    let table = collsim(&format!("{train} --top 1"));
    assert!(table.status == 1 && table.out.starts_with("No layout fits in memory"), "{table:?}");
    assert_eq!(collsim(&format!("{train} --parallel tp8")).status, 0);
}

#[test]
fn finalists_past_a_limit_keep_their_estimates() {
    let train = "train --system h100-cluster --ranks 2 --workload qwen15-1.8b-8k --global-batch 2 --summary";
    let best = |options: &str| collsim(&format!("{train} --format json {options}")).json()[0]["fidelity"].clone();
    assert_eq!([best(""), best("--max-flows 3000")], ["exact", "estimated"]);
}

#[cfg(target_os = "linux")]
#[test]
fn serve_gives_the_browser_a_private_file_and_no_token() {
    use std::io::BufRead;
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::new();
    folder.write("xdg-open", "#!/bin/sh\necho \"$@\" >> \"$HOME/opened\"\n").write("opened", "");
    std::fs::set_permissions(folder.path("xdg-open"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = folder.command("serve --port 0");
    command.env("PATH", folder.path("")).env("HOME", folder.path("")).stdout(std::process::Stdio::piped());
    let mut server = command.spawn().unwrap();
    let address = std::io::BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    while !folder.read("opened").ends_with('\n') {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let opened = folder.read("opened");
    let found = std::fs::read_to_string(opened.trim()).and_then(|text| Ok((text, std::fs::metadata(opened.trim())?)));
    std::process::Command::new("sh").args(["-c", &format!("kill {}", server.id())]).status().unwrap();
    server.wait().unwrap();
    let (text, file) = found.unwrap();
    assert!(!opened.contains(address.split_once("token=").unwrap().1) && text.contains(&format!("url={address}")));
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
    assert!(!std::path::Path::new(opened.trim()).exists());
}
