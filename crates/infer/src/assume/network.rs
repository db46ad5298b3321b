//! ASTRA-sim's network as a system file.

use collsim_base::Bytes;
use collsim_measure::Dimension;

const HEADER: &str = "\
# From an ASTRA-sim network file. ASTRA-sim labels its bandwidths GB/s but counts them in GiB/s, as here.
format = 2
description = \"An ASTRA-sim network; its GB/s are GiB/s\"
";

/// A level for each dimension, named `dim1`, `dim2` and so on.
pub fn file_of_network(dimensions: &[Dimension]) -> String {
    let level = |(index, Dimension { topology, members, bandwidth, latency }): (usize, &Dimension)| {
        let gib_s = (bandwidth.bytes_per_second() as f64 / Bytes::gib(1).0 as f64 * 1e6).round() / 1e6;
        // In ASTRA-sim every rank has its own link in every dimension, also above a switch.
        let is_above_switch = index > 1 && dimensions[index - 1].topology == "switch";
        let uplinks = if is_above_switch { "uplinks = false\n" } else { "" };
        format!(
            "\n[[level]]\nname = \"dim{}\"\ntopology = \"{topology}\"\nshape = [{members}]\n\
             bandwidth = \"{gib_s} GiB/s\"\nlatency = \"{latency}\"\n{uplinks}",
            index + 1
        )
    };
    [HEADER.to_owned()].into_iter().chain(dimensions.iter().enumerate().map(level)).collect()
}
