//! `sweep --slurm` on a real one-node Slurm.
#![cfg(target_os = "linux")]

mod common;

use std::process::Command;

use common::{Folder, level, root};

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
        .args(["--slurm", "3", "--sbatch=--output=%x-%a.txt"])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");

    assert_eq!(folder.collsim(&format!("sweep '{study}' --out here")).status, 0);
    for file in ["results.csv", "report.html"] {
        assert!(folder.read(&format!("{out}/{file}")) == folder.read(&format!("here/{file}")), "{file} differs");
    }
    assert!(folder.read(&format!("{out}/slurm/collsim-shard-2.txt")).contains("shard 2/3 is done"));
    assert!(!folder.path(&format!("{out}/slurm/marker")).exists());
}

#[test]
fn without_slurm_the_error_says_what_to_do() {
    let folder = Folder::new();
    let output = folder.command("sweep topologies --out out --slurm 2").env("PATH", folder.path("")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--shard I/N"));
}
