//! `sweep --slurm` on a real one-node Slurm, and on a stand-in for what that cannot show.
#![cfg(target_os = "linux")]

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::common::{Folder, level, root};

const SUBMIT_AND_WAIT: &str = r#"
"$@" || exit
for _ in $(seq 600); do [ -z "$(squeue --noheader)" ] && exit; sleep 0.2; done
exit 1"#;

#[test]
fn three_slurm_tasks_give_the_bytes_of_one_process() {
    let probe = Command::new("sh").args(["-c", "command -v slurmctld && command -v ip && unshare --net true"]).output();
    if !probe.unwrap().status.success() {
        assert!(std::env::var_os("COLLSIM_REQUIRE_PEERS").is_none(), "this test needs Slurm, iproute2 and root");
        return eprintln!("skipped: this test needs Slurm, iproute2 and root");
    }
    let (folder, study, out) = (Folder::new(), "<script> $(touch marker).toml", "=1+1 'out'");
    folder.write("machine.toml", format!("name = '<script>'\n{}", level("wire", "ring", &[6], "50 GB/s", "1 us")));
    folder.write(study, "system = 'machine.toml'\nalgorithm = ['ring', 'tree']\nsize = '1KiB..1MiB'");
    let output = Command::new(root().join(".ci/with-slurm"))
        .args(["sh", "-c", SUBMIT_AND_WAIT, "sh", env!("CARGO_BIN_EXE_collsim"), "sweep", study, "--out", out])
        .args(["--slurm", "3", "--sbatch=--output=%x-%a.txt", "--sbatch=--array=%2", "--sbatch=--error=./%x.err"])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");

    assert_eq!(folder.collsim(&format!("sweep '{study}' --out here")).status, 0);
    for file in ["results.csv", "report.html"] {
        assert!(folder.read(&format!("{out}/{file}")) == folder.read(&format!("here/{file}")), "{file} differs");
    }
    assert!(folder.path(&format!("{out}/slurm/collsim-shard-2.txt")).exists());
    // All shards write to this file, and none may truncate it.
    assert!((1..=3).all(|shard| folder.read("collsim-shard.err").contains(&format!("shard {shard}/3 is done"))));
    assert!(!folder.path(&format!("{out}/slurm/marker")).exists());
}

#[test]
fn without_slurm_the_error_says_what_to_do() {
    let folder = Folder::new();
    let output =
        folder.command("sweep root-position --out out --slurm 2").env("PATH", folder.path("")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--shard I/N"));
}

/// Keeps its arguments, a line for each call, and answers as Slurm does with several clusters.
const SBATCH: &str = r#"#!/bin/sh
echo "$*" >> calls
case "$*" in *--array=1-1001*) echo "Invalid job array specification" >&2; exit 1;; esac
echo "41;west""#;

/// What collsim says, and the calls of `sbatch`.
fn submit(options: &str) -> (String, Vec<String>) {
    let folder = Folder::new();
    folder.write("sbatch", SBATCH).write("calls", "");
    std::fs::set_permissions(folder.path("sbatch"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = folder.command(&format!("sweep root-position --out out {options}"));
    let said = command.env("PATH", folder.path("")).output().unwrap().stderr;
    (String::from_utf8(said).unwrap(), folder.read("calls").lines().map(Into::into).collect())
}

#[test]
fn only_the_shards_are_an_array_and_it_takes_a_throttle() {
    for option in ["--array=1-5000%10", "--array=%10", "-a%10", "--arr --sbatch=1-20%10"] {
        let (said, calls) = submit(&format!("--slurm 20 --sbatch={option} --sbatch=--time=5"));
        assert!(calls.len() == 2 && calls.iter().all(|call| call.contains("--time=5")), "{said}");
        assert!(calls[0].contains(" --array=1-20%10 ") && calls[0].matches("%10").count() == 1, "{calls:?}");
        assert!(!calls[1].contains("%10") && !calls[1].contains("--arr"), "{calls:?}");
    }
    let (said, calls) = submit("--slurm 20 --sbatch=--array=1-5");
    assert!(said.contains("contradicts") && calls.is_empty(), "{said}");
    assert!(submit("--slurm 1001").0.contains("MaxArraySize"));
}

#[test]
fn the_merge_follows_the_shards_to_their_cluster() {
    let (_, calls) = submit("--slurm 2 --sbatch=--clusters=east,west");
    assert!(calls[1].contains("--dependency=afterany:41 "), "{calls:?}");
    assert!(calls[1].rsplit("--clusters=").next().unwrap().starts_with("west "), "{calls:?}");
}
