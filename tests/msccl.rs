//! Schedules to and from MSCCL XML.

use std::collections::HashMap;

use collsim_base::Collective::{self, Gather, Scatter, SendRecv};
use collsim_base::{Bytes, Source};
use collsim_collectives::Algorithm;
use collsim_collectives::schedule::{Correctness, verify};
use collsim_machine::System;
use collsim_sim::{Options, Request, plan, simulate};

use crate::common::{Folder, level, request, shared, system};

const PAIR: &str = "--system $ROOT/configs/examples/swing-torus-8x8.toml --nodes 2";

/// The time of a file that has passed all checks.
fn time_us(system: &System, source: &Source, size: u64) -> f64 {
    let program = collsim_collectives::msccl::read(source).unwrap();
    program.check_progress(source).unwrap();
    let custom = program.into_algorithm();
    let request = Request::new(system, custom.collectives()[0], Bytes(size), Some(Algorithm::Custom(custom)));
    let verdict = verify(&plan(system, &request).unwrap().schedule).unwrap();
    assert!(matches!(verdict, Correctness::Correct { .. }), "{}: {verdict:?}", source.name);
    simulate(system, &request, &Options::default()).unwrap().time.us()
}

/// A real step as a runtime's parser leaves it.
struct Transfer {
    awaited: Vec<(usize, usize)>,
    /// A connection, by sender, receiver and channel, and whether a chunk goes into it. The last comes first.
    moves: Vec<([i64; 3], bool)>,
    signals: bool,
}

#[derive(Default)]
struct Block {
    transfers: Vec<Transfer>,
    counter: usize,
    flag: Option<usize>,
}

/// Runs a file with one element a line as the runtimes do, with none of collsim's code: without `nop`s, with a flag for
/// each thread block, and chunk by chunk through connections that hold two.
fn on_a_runtime(xml: &str) -> Result<(), String> {
    let (mut gpus, mut awaited, mut ends) = (Vec::<Vec<Block>>::new(), Vec::new(), [0; 3]);
    for line in xml.lines().map(str::trim) {
        let text = |key: &str| line.split(&format!(" {key}=\"")).nth(1).unwrap().split('"').next().unwrap();
        let (number, rank) = (|key: &str| text(key).parse::<i64>().unwrap(), gpus.len() as i64 - 1);
        if line.starts_with("<gpu") {
            gpus.push(Vec::new());
        } else if line.starts_with("<tb") {
            gpus.last_mut().unwrap().push(Block::default());
            (awaited, ends) = (Vec::new(), ["send", "recv", "chan"].map(number));
        } else if line.starts_with("<step") {
            awaited.extend((number("depid") >= 0).then(|| (number("depid") as usize, number("deps") as usize)));
            let (send, receive) = (([rank, ends[0], ends[2]], true), ([ends[1], rank, ends[2]], false));
            let moves = match text("type") {
                "nop" => continue,
                _ if !awaited.is_empty() && number("depid") < 0 => return Err(format!("refused: {line}")),
                "s" => vec![send],
                "r" | "rrc" => vec![receive],
                "cpy" | "re" => vec![],
                _ => vec![send, receive],
            };
            let (moves, signals) = (moves.repeat(number("cnt") as usize), number("hasdep") == 1);
            let transfer = Transfer { awaited: std::mem::take(&mut awaited), moves, signals };
            gpus.last_mut().unwrap().last_mut().unwrap().transfers.insert(0, transfer);
        }
    }
    let (mut held, mut has_moved) = (HashMap::<_, u32>::new(), true);
    while std::mem::take(&mut has_moved) {
        for gpu in &mut gpus {
            let flags = Vec::from_iter(gpu.iter().map(|block| block.flag));
            for block in gpu {
                let is_ready = |it: &&mut Transfer| it.awaited.iter().all(|&(other, goal)| flags[other] >= Some(goal));
                let Some(transfer) = block.transfers.last_mut().filter(is_ready) else { continue };
                if let Some(&(connection, sends)) = transfer.moves.last() {
                    let held = held.entry(connection).or_default();
                    if *held == if sends { 2 } else { 0 } {
                        continue;
                    }
                    *held = if sends { *held + 1 } else { *held - 1 };
                    transfer.moves.pop();
                } else {
                    block.counter += transfer.awaited.len().max(1);
                    block.flag = if transfer.signals { Some(block.counter - 1) } else { block.flag };
                    block.transfers.pop();
                }
                has_moved = true;
            }
        }
    }
    let stuck = gpus.iter().flatten().filter(|block| !block.transfers.is_empty()).count();
    if stuck == 0 { Ok(()) } else { Err(format!("{stuck} thread blocks hang")) }
}

#[test]
fn the_samples_verify_and_run() {
    let switch = system(&format!("format=1\n{}", level("node", "switch", &[8], "1 GB/s", "0 ns")));
    for (name, expected) in [("msccl_allreduce_ring_8", 14.0), ("msccl_alltoall_8", 7.0)] {
        let Some(path) = shared(&format!("data/samples/{name}.xml")) else { return };
        assert!((time_us(&switch, &Source::read(&path).unwrap(), 8000) - expected).abs() < 1e-3, "{name}");
        assert_eq!(on_a_runtime(&Source::read(&path).unwrap().text), Ok(()), "{name}");
    }
}

/// Each with a size of so many `units`. A large forest has more lanes than a runtime takes.
fn exportable(system: &System, collective: Collective, units: u64) -> impl Iterator<Item = (Algorithm, u64)> {
    let algorithms = system.algorithms_for(collective, None).filter(|it| *it != Algorithm::ConcurrentFlow);
    algorithms.map(move |it| (it.clone(), if it == Algorithm::Forest { units << 12 } else { units << 20 }))
}

#[test]
fn an_export_reads_back_to_the_same_time() {
    let levels = level("node", "mesh", &[3, 2], "90 GB/s", "70 ns") + &level("net", "ring", &[2], "7 GB/s", "1 us");
    let system = system(&format!("format=1\n[device]\nreduce_latency='30 ns'\nreduce_bandwidth='200 GB/s'\n{levels}"));
    for &collective in Collective::OF_BUFFERS.iter().filter(|it| ![SendRecv, Gather, Scatter].contains(it)) {
        for (algorithm, size) in exportable(&system, collective, 36) {
            let request = request(&system, algorithm.name(), collective, size);
            let program =
                collsim_collectives::msccl::export("<\"&", &plan(&system, &request).unwrap().schedule).unwrap();
            let source = Source::new(format!("{} {collective}", algorithm.name()), program.to_string());
            let own = simulate(&system, &request, &Options::default()).unwrap().time.us();
            // The chunks of a forest, or of a bucket's unequal parts, need not divide the size, and XML rounds all of them up by a byte.
            let rounding = if ["forest", "bucket"].contains(&algorithm.name()) { own / 4096.0 } else { 0.0 };
            assert!((time_us(&system, &source, size) - own).abs() <= rounding, "{}", source.name);
            assert_eq!(on_a_runtime(&source.text), Ok(()), "{}", source.name);
        }
    }
}

#[test]
fn flaws_name_their_place() {
    let folder = Folder::new();
    assert_eq!(folder.collsim(&format!("verify {PAIR} --algorithm recursive-doubling --export a.xml")).status, 0);
    let xml = folder.read("a.xml");
    assert!(["ngpus=\"2\"", "minBytes=", "maxBytes=", "outofplace="].iter().all(|it| xml.contains(it)));
    let waits_for_receive = xml.replace(r#"depid="-1" deps="-1""#, r#"depid="1" deps="0""#);
    for (text, status, words) in [
        (xml.clone(), 0, ["is correct", "2 messages"]),
        (xml.replacen(" cnt=\"1\"", "", 1), 2, ["lacks the attribute `cnt`", "b.xml:4"]),
        (xml[..xml.len() / 2].into(), 2, ["not well-formed", "b.xml:"]),
        ("<a>".repeat(100_000), 2, ["XML", "b.xml"]),
        (xml.replacen("\"rrc\"", "\"nop\"", 1), 1, ["unmatched: gpu 1 tb 0 step 0", "b.xml:12"]),
        (waits_for_receive.replace("hasdep=\"0\"", "hasdep=\"1\""), 1, ["cycle, gpu 0 tb 0 step 0", "b.xml:4"]),
        (xml.replace("\"rrc\"", "\"r\""), 1, ["wrong result", "rank 0"]),
    ] {
        let output = folder.write("b.xml", text).collsim("verify --schedule b.xml");
        let said = format!("{}{}", output.out, output.err);
        assert!(output.status == status && words.iter().all(|word| said.contains(word)), "{output:?}");
    }
}

#[test]
fn an_export_says_what_it_cannot_do() {
    let folder = Folder::new();
    folder.write("s.toml", format!("format=1\n{}", level("node", "switch", &[40], "1 GB/s", "0 ns")));
    folder.collsim("verify --system s.toml --export s.toml").refused_with(&["is an input"]);
    folder.collsim("verify --system s.toml --collective send_recv --export a.xml").refused_with(&["cannot hold"]);
    folder
        .collsim("verify --system s.toml --collective all_to_all --algorithm concurrent-flow --export a.xml")
        .refused_with(&["which route"]);
    folder.collsim("verify --system v100x4 --algorithm nccl-ring --export a.xml").refused_with(&["cannot hold"]);
    assert!(folder.collsim("verify --system s.toml --algorithm direct --export a.xml").err.contains("it allows 32"));
}

#[test]
fn every_export_is_right_and_ends_on_a_runtime() {
    let of = |topology, shape: &[u32]| level(topology, topology, shape, "9 GB/s", "1 us");
    let shapes =
        [of("switch", &[8]) + &of("ring", &[2]), of("torus", &[4, 4]), of("torus", &[2, 3, 2]), of("full", &[7])];
    for system in shapes.map(|levels| system(&format!("format=1\n{levels}"))) {
        for &collective in Collective::OF_BUFFERS.iter().filter(|it| ![SendRecv, Gather, Scatter].contains(it)) {
            for (algorithm, size) in exportable(&system, collective, 21) {
                let request = request(&system, algorithm.name(), collective, size);
                let name = format!("{} {collective} on {} ranks", algorithm.name(), system.fabric().ranks());
                let Ok(plan) = plan(&system, &request) else { continue };
                let xml = collsim_collectives::msccl::export(&name, &plan.schedule).unwrap().to_string();
                assert_eq!(on_a_runtime(&xml), Ok(()), "{name}");
                let own = simulate(&system, &request, &Options::default()).unwrap().time.us();
                assert_eq!(time_us(&system, &Source::new(&name, xml), size), own, "{name}");
            }
        }
    }
}

/// A broadcast whose root has a second thread block. `steps` are the sender's, and then that one's: a type, the step of
/// the other block that it waits for, and `hasdep`.
fn broadcast(steps: [&[(&str, i32, u8)]; 2]) -> String {
    let block = |id: i32, peers: &str, steps: &[(&str, i32, u8)]| {
        let step = |(s, &(kind, deps, hasdep)): (usize, &(&str, i32, u8))| {
            let (depid, places) =
                (if deps < 0 { -1 } else { 1 - id }, r#"srcbuf="i" srcoff="0" dstbuf="i" dstoff="0""#);
            format!(r#"<step s="{s}" type="{kind}" {places} cnt="1" depid="{depid}" deps="{deps}" hasdep="{hasdep}"/>"#)
        };
        let steps = Vec::from_iter(steps.iter().enumerate().map(step)).join("\n");
        format!("<tb id=\"{id}\" {peers} chan=\"0\">\n{steps}\n</tb>\n")
    };
    let gpu = |id, blocks| format!("<gpu id=\"{id}\" i_chunks=\"1\" o_chunks=\"0\" s_chunks=\"0\">\n{blocks}</gpu>\n");
    let root = block(0, r#"send="1" recv="-1""#, steps[0]) + &block(1, r#"send="-1" recv="-1""#, steps[1]);
    let gpus = gpu(0, root) + &gpu(1, block(0, r#"send="-1" recv="0""#, &[("r", -1, 0)]));
    let algo = r#"name="b" proto="Simple" nchannels="1" nchunksperloop="1" ngpus="2" coll="broadcast" inplace="1""#;
    format!("<algo {algo} outofplace=\"0\" minBytes=\"1024\" maxBytes=\"4096\">\n{gpus}</algo>\n")
}

#[test]
fn a_file_is_verified_by_the_runtimes_signals() {
    for (steps, flaw) in [
        ([&[("s", 0, 0)][..], &[("cpy", -1, 1)]], None),
        // A later step's signal ends the wait for a `nop`.
        ([&[("s", 0, 0)], &[("nop", -1, 1), ("cpy", -1, 1)]], None),
        ([&[("s", 0, 0)], &[("nop", -1, 1)]], Some("waits for ever")),
        // A `nop` without a dependency is not counted, so the copy signals as step 0.
        ([&[("s", 1, 0)], &[("nop", -1, 0), ("cpy", -1, 1)]], Some("waits for ever")),
        ([&[("s", 0, 1)], &[("nop", -1, 1), ("cpy", 0, 1)]], Some("cycle")),
        ([&[("nop", 0, 0), ("s", -1, 0)], &[("cpy", -1, 1)]], Some("refused by the runtimes")),
    ] {
        let xml = broadcast(steps);
        assert_eq!(on_a_runtime(&xml).is_err(), flaw.is_some(), "{xml}");
        let output = Folder::new().write("b.xml", xml).collsim("verify --schedule b.xml");
        assert_eq!((output.status, output.err.as_str()), (flaw.is_some().into(), ""), "{output:?}");
        assert!(output.out.contains(flaw.unwrap_or("is correct")), "{output:?}");
    }
}

#[test]
fn what_a_runtime_would_not_take_is_noted() {
    let folder = Folder::new();
    for (ranks, options, words) in [
        (40, "--algorithm ring", "Azure's executor allows 64, RCCL allows 64"),
        (40, "--algorithm ring", "a multiple of 40 elements"),
        (40, "--algorithm direct --collective reduce", "39 receiving thread blocks"),
        (4, "--algorithm ring --collective reduce_scatter", "`reduce_scatter` for microsoft/msccl"),
    ] {
        folder.write("s.toml", format!("format=1\n{}", level("node", "switch", &[ranks], "1 GB/s", "0 ns")));
        let output = folder.collsim(&format!("verify --system s.toml {options} --export a.xml"));
        assert!(output.status == 0 && output.err.contains(words), "{output:?}");
    }
    assert!(folder.read("a.xml").contains(r#"coll="reducescatter""#));
    let xml = broadcast([&[("s", -1, 0)], &[]]);
    for (text, words) in [
        (folder.read("a.xml").replace(r#""reducescatter""#, r#""reduce_scatter""#), "`reducescatter` for Azure"),
        (xml.replace("Simple", "simple"), "only as `Simple`"),
        (xml.replace("<tb", "\t<tb"), "no tabs"),
        (format!("<?xml version=\"1.0\"?>\n{xml}"), "no `<?xml?>` line"),
        (xml.replace(r#" outofplace="0""#, ""), "requires `outofplace`"),
        (xml.replace("4096", "4K"), "`maxBytes` must be a plain number"),
    ] {
        let output = folder.write("b.xml", text).collsim("verify --schedule b.xml");
        assert!(output.status == 0 && output.err.contains(words), "{output:?}");
    }
}

#[test]
fn an_export_is_refused_if_a_runtime_would_cut_a_number_short() {
    use collsim_collectives::schedule::{Chunks, CollectiveCall, Schedule};
    let schedule =
        Schedule::single(CollectiveCall::new(Collective::Broadcast, 2, Bytes::mib(1), 0), 1 << 16, |lane, rank| {
            let last = Chunks::block(0xffff);
            _ = if rank == 0 { lane.send(1, last) } else { lane.receive(0, last) };
        });
    assert!(
        collsim_collectives::msccl::export("wide", &schedule).unwrap_err().message().contains("65535 as an offset")
    );
}

#[test]
fn a_file_warns_outside_its_sizes() {
    let (folder, xml) = (Folder::new(), broadcast([&[("s", -1, 0)], &[]]));
    let warned = |xml: &str| {
        folder.write("b.xml", xml);
        ["1023", "1024", "4096", "4097", "1GiB"].map(|size| {
            let output = folder.collsim(&format!("run {PAIR} --schedule b.xml --size {size}"));
            assert_eq!(output.status, 0, "{output:?}");
            output.err.contains("would not use it")
        })
    };
    assert_eq!(warned(&xml.replace("4096", "0")), [true, false, false, false, false]);
    assert_eq!(warned(&xml.replace(r#" minBytes="1024" maxBytes="4096""#, "")), [false, false, false, false, true]);
    assert_eq!(warned(&xml), [true, false, false, true, true]);
    assert!(folder.collsim("verify --schedule b.xml --size 8").err.contains("below its minBytes of 1 KiB"));
    folder.write("s.toml", format!("format=1\n{}", level("node", "switch", &[2], "1 GB/s", "0 ns")));
    folder.write("study.toml", "system='s.toml'\nschedule='b.xml'\nsize=['2K','1M']");
    assert!(folder.collsim("sweep study.toml").err.contains("above its maxBytes of 4 KiB"));
}
