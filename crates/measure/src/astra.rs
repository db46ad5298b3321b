//! The network file of ASTRA-sim's analytical back end.

use std::collections::BTreeMap;

use collsim_base::{Bandwidth, Bytes, Error, Result, Source, Time, same_name, unknown_name};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::input::{DataFormat, DataInput, excerpt};
use crate::limits;

pub const FORMAT: DataFormat<Vec<Dimension>> =
    DataFormat { name: "ASTRA-sim network", recognises: |input| has_keys(&input.text), read };

const LARGEST_FILE: Bytes = Bytes::kib(64);
const MOST_DIMENSIONS: usize = 8;
const TOPOLOGIES: [(&str, &str); 3] = [("Ring", "ring"), ("Switch", "switch"), ("FullyConnected", "full")];

/// One dimension of a network. The first varies fastest in the rank number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// As a system file names it.
    pub topology: &'static str,
    pub members: u32,
    /// Of each link, as is `latency`.
    pub bandwidth: Bandwidth,
    pub latency: Time,
}

#[derive(Deserialize)]
struct File {
    topology: Vec<String>,
    npus_count: Vec<u64>,
    bandwidth: Vec<f64>,
    latency: Vec<f64>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

/// Whether [`read`](crate::read) takes `source` for such a file.
pub fn is_astra_network(source: &Source) -> bool {
    has_keys(&source.text)
}

fn has_keys(text: &str) -> bool {
    let mut keys = text.split(['\n', '\r']).filter_map(|line| line.split_once(':'));
    keys.any(|(key, _)| key.trim().trim_matches(['"', '\'']) == "npus_count")
}

fn read(input: &DataInput) -> Result<Vec<Dimension>> {
    if input.text.len() as u64 > LARGEST_FILE.0 {
        return Err(Error::too_large(format!(
            "{} is larger than a network file's limit of {LARGEST_FILE}",
            input.name()
        )));
    }
    let file: File = serde_saphyr::from_str(&input.text).map_err(|cause| {
        let line = cause.location().map_or(1, |place| place.line() as usize);
        let hint = "it needs the lists `topology`, `npus_count`, `bandwidth` and `latency`";
        input.error(line, excerpt(&cause.without_snippet().to_string())).with_hint(hint)
    })?;
    let line_of = |key: &str| input.lines().find(|(_, text)| text.starts_with(key)).map_or(1, |(line, _)| line);
    let count = file.topology.len();
    if !(1..=MOST_DIMENSIONS).contains(&count) {
        let message = format!("a network has 1 to {MOST_DIMENSIONS} dimensions, not {count}");
        return Err(input.error(line_of("topology"), message));
    }
    let lists =
        [("npus_count", file.npus_count.len()), ("bandwidth", file.bandwidth.len()), ("latency", file.latency.len())];
    if let Some((key, length)) = lists.into_iter().find(|&(_, length)| length != count) {
        return Err(input.error(line_of(key), format!("`{key}` has {length} entries, and `topology` has {count}")));
    }
    for key in file.others.keys() {
        input.leave_out(line_of(key), format_args!("ASTRA-sim does not read `{}` either", excerpt(key)));
    }
    input.note(line_of("bandwidth"), "ASTRA-sim's GB/s are GiB/s, 7.4% more, and are read as such");
    let at = |key| move |error| input.locate(line_of(key), error);
    let dimension = |index: usize| {
        Ok(Dimension {
            topology: topology(&file.topology[index]).map_err(at("topology"))?,
            members: limits::count("npus_count", file.npus_count[index]).map_err(at("npus_count"))?,
            bandwidth: bandwidth(file.bandwidth[index]).map_err(at("bandwidth"))?,
            latency: latency(file.latency[index]).map_err(at("latency"))?,
        })
    };
    (0..count).map(dimension).collect()
}

fn topology(name: &str) -> Result<&'static str> {
    let known = TOPOLOGIES.into_iter().find(|(known, _)| same_name(known, name));
    known.map(|(_, topology)| topology).ok_or_else(|| unknown_name("topology", name, TOPOLOGIES.map(|it| it.0)))
}

fn bandwidth(gib_s: f64) -> Result<Bandwidth> {
    if !(1e-6..=1e9).contains(&gib_s) {
        return Err(Error::new(format!("a bandwidth must be from 1e-6 to 1e9 GiB/s, not {gib_s:?}")));
    }
    Ok(Bandwidth::from_bytes_per_second((gib_s * Bytes::gib(1).0 as f64).round() as u64))
}

fn latency(ns: f64) -> Result<Time> {
    if !(0.0..=1e12).contains(&ns) {
        return Err(Error::new(format!("a latency must be from 0 to 1e12 ns, not {ns:?}")));
    }
    Ok(Time::from_ps((ns * 1e3).round() as u64))
}
