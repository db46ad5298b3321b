//! No option is accepted and ignored: it changes the result, or is refused, or a note says that it has no effect.

use std::path::Path;

use collsim_base::OptionName;
use rayon::prelude::*;

use crate::common::{Folder, collsim};

/// Each way of using a command.
const USES: [&str; 30] = [
    "run --system sip6 --size 1MiB",
    "run --system sip6 --size 1MiB --collective broadcast --algorithm tree",
    "run --system abci-v100 --nodes 2 --size 1MiB --collective all_gather",
    "run --system h100-cluster --nodes 4 --collective combine --tokens 4096 --hidden 7168 --top-k 8 --experts 256",
    "decode --system h100-cluster --workload deepseek-v3-4k --parallel dp16",
    "decode --system h100-cluster --workload llama3-70b-8k",
    "sweep study.toml",
    "sweep study.toml --out results",
    "design design.toml --out results",
    "calibrate run.log --out new.toml",
    "calibrate --system sip6 sip.csv --out new.toml",
    "validate --system sip6",
    "validate --system sip6 sip.csv",
    "validate --system abci-v100 run.log",
    "check run.log",
    "check --system abci-v100 run.log",
    "import run.log",
    "import --ranks 4 --nodes 1 --collective all_reduce sip.csv",
    "nccl-tests --system v100x4 -- all_reduce_perf -b 1M -e 1M",
    "replay --system v100x4 manifest.txt",
    "replay --system v100x4 pair.goal --set 'fault=[{rank=0, delay=\"1 ms\"}]'",
    "replay --system v100x4 jobs.toml",
    "train --system h100-cluster --nodes 1 --workload qwen15-1.8b-8k --parallel dp8",
    "verify --system sip6",
    "verify --schedule pair.json",
    "describe --system sip6",
    "list",
    "show --system sip6",
    "show --system v100x4",
    "schema study",
];

/// For each option, a value that no use above has already.
const VALUES: &str = "system=abci-a100 nodes=3 set=level.0.shape=[2] collective=reduce protocol=ll128 root=1 size=2MiB \
    algorithm=pairwise matrix=order.txt schedule=pair.json dtype=i8 op=prod placement=order.txt queued explain trace=t.json plot=p.svg \
    max-connections=1 max-flows=1 out=elsewhere shard=1/2 merge slurm=0 sbatch=--time=1 ranks=2 gpu=h100 domain=2 job=run.log=2/1 \
    column=time_ms=other workload=llama3-70b-8k sequence=4096 global-batch=32 micro-batch=2 hold-out=none pool=none parameters \
    predict-nodes=3 predict-size=8 predict-collective=all_gather predict-algorithm=nccl-tree max-error=0 \
    parallel=dp4-tp2 seed=1 seeds=2 fidelity=estimated tolerance=0.001 host-tolerance=1 dip-tolerance=1 strict summary chakra=traces groups=groups.json top=1 precision=fp8 export=e.xml defaults force \
    tokens=16 hidden=64 top-k=2 experts=64 max-nodes=2 sms=4 gate=round_robin skew=2 per-rank total-tokens=1T launch=megatron batch=4 prompt=1k dispatch-dtype=bf16";

/// It changes no result, which `tests/shortcuts.rs` holds it to.
const INVISIBLE: &str = "no-shortcuts";

fn files_in(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    let file = |path: &Path| (path.file_name().unwrap().to_string_lossy().into(), std::fs::read(path).unwrap());
    paths.iter().flat_map(|path| if path.is_dir() { files_in(path) } else { vec![file(path)] }).collect()
}

/// All that a user could notice.
fn effects(line: &str, log: &str) -> (i32, String, Vec<(String, Vec<u8>)>) {
    let folder = Folder::new();
    let pair = r#"[[["send", 1, 0], ["receive", 1, 1]], [["send", 0, 1], ["receive", 0, 0]]]"#;
    folder
        .write("study.toml", "system = 'sip6'\nsize = [8, 16]")
        .write("design.toml", "system = 'sip6'\ngoal = {}\nmix = [{ size = 8 }]")
        .write("run.log", log)
        .write("sip.csv", "size,time_us,other\n8,3,1\n1024,4,1\n65536,40,1\n")
        .write("manifest.txt", "command_01=all_reduce_perf -b 1M -e 1M -g 4")
        .write("pair.goal", "num_ranks 2\nrank 0 {\nsend 9999b to 1\n}\nrank 1 {\nrecv 9999b from 0\n}")
        .write("jobs.toml", "[[job]]\nranks = '0-3'\ncollective = 'all_reduce'\nsize = '1MiB'")
        .write("groups.json", r#"{"1": [0, 1]}"#)
        .write("order.txt", "1 0")
        .write("pair.json", format!(r#"{{"collective": "all_gather", "ranks": {pair}}}"#));
    let output = folder.collsim(line);
    (output.status, output.out + &output.err, files_in(&folder.path("")))
}

#[test]
fn every_option_does_something_or_says_that_it_does_not() {
    let (parser, log) = (
        collsim::cli::parser(),
        collsim("nccl-tests --system abci-v100 --nodes 2 -- all_reduce_perf -b 1K -e 64M -f 16").out,
    );
    let names = USES.map(|line| line.split(' ').next().unwrap());
    assert!(
        parser
            .get_subcommands()
            .all(|it| names.contains(&it.get_name()) || ["serve", "completions"].contains(&it.get_name()))
    );
    let ignored = USES.par_iter().zip(names).flat_map_iter(|(line, name)| {
        let before = effects(&format!("--format json {line}"), &log);
        // The log is simulated, so `check` cannot judge it.
        assert_eq!(before.0, if name == "check" { 3 } else { 0 }, "{line}: {}", before.1);
        let options = parser.find_subcommand(name).unwrap().get_arguments().filter_map(|it| it.get_long());
        let with = |option: &str| {
            let value = VALUES.split(' ').find(|it| it.split('=').next() == Some(option));
            line.replacen(
                name,
                &format!("{name} --format json --{}", value.unwrap_or_else(|| panic!("no value for {option}"))),
                1,
            )
        };
        let lines = options.filter(|option| *option != INVISIBLE).map(with);
        lines.filter(|line| effects(line, &log) == before).collect::<Vec<_>>()
    });
    assert_eq!(ignored.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn verbose_says_more_or_that_there_is_no_more() {
    let assumed = collsim("--verbose run --system sip6 --size 8 --algorithm nccl-ring").err;
    assert!(assumed.contains("sip6 has no [nccl] section") && !assumed.contains("--verbose"), "{assumed}");
    for line in ["run --system sip6 --size 8", "list", "completions bash"] {
        assert!(collsim(&format!("{line} --verbose")).err.contains("`--verbose` has no effect"), "{line}");
    }
}

#[test]
fn messages_name_only_flags_that_a_command_has() {
    let parser = collsim::cli::parser();
    let options = parser.get_subcommands().flat_map(|it| it.get_arguments()).filter_map(|it| it.get_long());
    let flags: Vec<_> = options.map(|option| format!("--{option}")).collect();
    for option in OptionName::ALL {
        assert!(flags.contains(&option.to_string()), "no command has {option}");
    }
}

#[test]
fn what_would_have_no_effect_is_refused() {
    collsim("validate --system sip6 --ranks 3").refused_with(&["without data"]);
    collsim("validate --nodes 4").refused_with(&["--nodes", "without data"]);
    collsim("run --system sip6 --size 1K --root 3").refused_with(&["--root", "all_reduce"]);
    let table = "$ROOT/validation/v100x4/v100x4.csv";
    for command in ["validate", "check", "calibrate --out x"] {
        collsim(&format!("{command} --system v100x4 --gpu nosuch {table}")).refused_with(&["nosuch"]);
    }
    collsim("show --system sip6 --set algorithm=bogus").refused_with(&["bogus"]);
    collsim("show --system sip6 --set 'fault=[{rank=0, down=false}]'").refused_with(&["no effect"]);
    let steps = "--workload qwen15-1.8b-8k $ROOT/validation/ascend-910b3/qwen15-1.8b-8k/step_time.csv";
    collsim(&format!("calibrate --system ascend-910b3 {steps} --hold-out largest --out x")).refused_with(&["layouts"]);
}
