//! NCCL's environment variables, in its own spelling.

use collsim_terms::{Collective, Error, Protocol, Result, same_name, unknown_name};
use collsim_units::Bytes;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Algorithm, Version};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Environment {
    #[serde(rename = "NCCL_ALGO")]
    algorithms: Option<String>,
    #[serde(rename = "NCCL_PROTO")]
    protocols: Option<String>,
    #[serde(rename = "NCCL_MIN_NCHANNELS")]
    pub min_channels: Option<u32>,
    #[serde(rename = "NCCL_MAX_NCHANNELS")]
    pub max_channels: Option<u32>,
    #[serde(rename = "NCCL_BUFFSIZE")]
    pub simple_buffer: Option<Bytes>,
    #[serde(rename = "NCCL_LL_BUFFSIZE")]
    pub ll_buffer: Option<Bytes>,
    #[serde(rename = "NCCL_LL128_BUFFSIZE")]
    pub ll128_buffer: Option<Bytes>,
    #[serde(rename = "NCCL_NVLS_ENABLE")]
    pub nvls_enable: Option<u8>,
    #[serde(rename = "NCCL_PXN_DISABLE")]
    pub pxn_disable: Option<u8>,
}

const ALGORITHMS: [(&str, Option<Algorithm>); 7] = [
    ("Tree", Some(Algorithm::Tree)),
    ("Ring", Some(Algorithm::Ring)),
    ("CollNetDirect", None),
    ("CollNetChain", None),
    ("NVLS", Some(Algorithm::Nvls)),
    ("NVLSTree", Some(Algorithm::NvlsTree)),
    ("PAT", Some(Algorithm::Pat)),
];

const PROTOCOLS: [(&str, Option<Protocol>); 3] =
    [("LL", Some(Protocol::Ll)), ("LL128", Some(Protocol::Ll128)), ("Simple", Some(Protocol::Simple))];

impl Environment {
    /// The variables that have an effect here.
    pub const NAMES: [&str; 9] = [
        "NCCL_ALGO",
        "NCCL_PROTO",
        "NCCL_MIN_NCHANNELS",
        "NCCL_MAX_NCHANNELS",
        "NCCL_BUFFSIZE",
        "NCCL_LL_BUFFSIZE",
        "NCCL_LL128_BUFFSIZE",
        "NCCL_NVLS_ENABLE",
        "NCCL_PXN_DISABLE",
    ];

    /// What `NCCL_ALGO` leaves for `collective`; `None` if it says nothing of it.
    pub(crate) fn algorithms(&self, collective: Collective, version: Version) -> Result<Option<Vec<Algorithm>>> {
        allowed(self.algorithms.as_deref(), &ALGORITHMS, collective, version).map_err(|error| error.about("NCCL_ALGO"))
    }

    pub(crate) fn protocols(&self, collective: Collective, version: Version) -> Result<Option<Vec<Protocol>>> {
        allowed(self.protocols.as_deref(), &PROTOCOLS, collective, version).map_err(|error| error.about("NCCL_PROTO"))
    }
}

/// Reads a list such as `ring;allreduce:^tree,nvls`. An unknown name is an error, although older NCCL ignores it.
fn allowed<T: Copy>(
    setting: Option<&str>,
    known: &[(&str, Option<T>)],
    collective: Collective,
    version: Version,
) -> Result<Option<Vec<T>>> {
    let mut allowed = None;
    for entry in setting.into_iter().flat_map(|text| text.split(';')).filter(|entry| !entry.trim().is_empty()) {
        let (applies, list) = match entry.split_once(':') {
            Some(_) if !version.since(24) => {
                let message = format!("NCCL {version} takes no list for a single collective, as in `{entry}`");
                return Err(Error::new(message).with_hint("those came with 2.24; see nccl.version"));
            }
            Some((name, list)) => (name.parse::<Collective>()? == collective, list.trim()),
            None => (true, entry.trim()),
        };
        let (wanted, list) = list.strip_prefix('^').map_or((true, list), |rest| (false, rest));
        if let Some(name) = list.split(',').find(|name| !known.iter().any(|(known, _)| same_name(known, name))) {
            return Err(unknown_name("name", name, known.iter().map(|(name, _)| name)));
        }
        if applies {
            let named = |known: &str| list.split(',').any(|name| same_name(known, name));
            allowed = Some(known.iter().filter(|(name, _)| named(name) == wanted).filter_map(|&(_, it)| it).collect());
        }
    }
    Ok(allowed)
}
