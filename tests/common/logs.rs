//! Logs as nccl-tests prints them.

/// An all-reduce log with a row for each busbw, from 256 MiB up.
pub fn log(gpu: &str, hosts: &[&str], gpus: usize, busbw: &[f64]) -> String {
    log_on(gpu, &Vec::from_iter(hosts.iter().map(|&host| (host, gpus))), busbw)
}

/// The same, with each host's own number of ranks.
pub fn log_on(gpu: &str, hosts: &[(&str, usize)], busbw: &[f64]) -> String {
    let devices = Vec::from_iter(hosts.iter().flat_map(|&(host, gpus)| (0..gpus).map(move |device| (host, device))));
    let (ranks, mut text) = (devices.len(), "# Collective test starting: all_reduce_perf\n".to_owned());
    for (rank, (host, device)) in devices.into_iter().enumerate() {
        text += &format!("# Rank {rank} Group 0 Pid {rank} on {host} device {device} [0x01] {gpu}\n");
    }
    text += "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
    for (index, busbw) in busbw.iter().enumerate() {
        let (size, algbw) = (1_u64 << (28 + index), busbw * ranks as f64 / (2 * ranks - 2) as f64);
        let results = format!("{:.2} {algbw:.2} {busbw:.2} 0", size as f64 / algbw / 1e3);
        text += &format!("{size} {} float sum -1 {results} {results}\n", size / 4);
    }
    text + "# Out of bounds values : 0 OK\n"
}
