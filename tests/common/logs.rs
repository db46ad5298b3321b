//! Logs as nccl-tests prints them.

/// An all-reduce log with a row for each busbw, from 256 MiB up.
pub fn log(gpu: &str, hosts: &[&str], gpus: usize, busbw: &[f64]) -> String {
    let ranks = hosts.len() * gpus;
    let mut text = "# Collective test starting: all_reduce_perf\n".to_owned();
    for rank in 0..ranks {
        text += &format!(
            "# Rank {rank} Group 0 Pid {rank} on {} device {} [0x01] {gpu}\n",
            hosts[rank / gpus],
            rank % gpus
        );
    }
    text += "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
    for (index, busbw) in busbw.iter().enumerate() {
        let (size, algbw) = (1_u64 << (28 + index), busbw * ranks as f64 / (2 * ranks - 2) as f64);
        let results = format!("{:.2} {algbw:.2} {busbw:.2} 0", size as f64 / algbw / 1e3);
        text += &format!("{size} {} float sum -1 {results} {results}\n", size / 4);
    }
    text + "# Out of bounds values : 0 OK\n"
}
