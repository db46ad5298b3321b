//! What NCCL's debug lines show of how it set itself up.

use super::header;
use crate::input::excerpt;
use crate::timings::Startup;

impl Startup {
    /// Takes what `text` says, if it is a line such as `node1:42:42 [0] NCCL INFO Using network IB`.
    pub(super) fn read(&mut self, text: &str) {
        let Some((origin, message)) = text.split_once("NCCL INFO") else { return };
        let host = || {
            let mut words = origin.split_whitespace().rev().map(|word| Vec::from_iter(word.rsplit(':')));
            let host = words.find_map(|parts| parts.get(2).copied().filter(|_| parts[1].parse::<u32>().is_ok()));
            excerpt(host.unwrap_or("a host")).to_owned()
        };
        let words = Vec::from_iter(message.split_whitespace());
        // A plug-in's name may have a space, and RCCL says more after the way.
        let way = message.split_once(" via ").map_or("", |(_, way)| way);
        match words[..] {
            ["Using", "network", "Socket", ..] => _ = self.on_sockets.insert(host()),
            ["NET/IB", ":", "Using", ref listed @ ..] => self.nics.extend(nics(listed).map(|count| (host(), count))),
            [count, "coll", "channels,", ..] => self.channels = count.parse().ok(),
            _ if way.starts_with("SHM") || way.starts_with("direct shared memory") => self.uses_shared_memory = true,
            _ if way.starts_with("NET/Socket") => _ = self.on_sockets.insert(host()),
            // Before Ampere, NCCL sends through the host's memory by design.
            _ if way.starts_with("NET/") && words.contains(&"[receive]") && !way.contains("GDRDMA") => {
                self.without_gpudirect.insert(host());
            }
            _ => self.versions.extend(header::version(text)),
        }
    }
}

/// Counts those like `[0]mlx5_0:1/IB`, and as one each those whose ports are merged: `[1]={[1] mlx5_1:1/IB, …}`.
fn nics(words: &[&str]) -> Option<u32> {
    let is_nic =
        |word: &&&str| word.split_once(']').is_some_and(|(_, name)| name.contains(':') || name.starts_with("={"));
    Some(words.iter().take_while(|word| **word != "OOB").filter(is_nic).count() as u32).filter(|&count| count > 0)
}
