//! NCCL's environment variables, in its own spelling.

use collsim_base::{Bytes, Collective, Error, NcclAlgorithm, Protocol, Result, same_name, unknown_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::nccl::release::Rules;

/// The environment variables of NCCL that have an effect here.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Environment {
    /// The algorithms that the tuner may choose from. From NCCL 2.24 it takes lists by collective, such as
    /// `ring;allreduce:^tree`, and a collective that is left without an algorithm fails.
    #[serde(rename = "NCCL_ALGO")]
    algorithms: Option<String>,
    /// The protocols that the tuner may choose from, written in the same way.
    #[serde(rename = "NCCL_PROTO")]
    protocols: Option<String>,
    /// The fewest channels for rings and trees.
    #[serde(rename = "NCCL_MIN_NCHANNELS")]
    pub min_channels: Option<u32>,
    /// The most channels for rings and trees.
    #[serde(rename = "NCCL_MAX_NCHANNELS")]
    pub max_channels: Option<u32>,
    /// The fewest channels, for NVLS too.
    #[serde(rename = "NCCL_MIN_CTAS")]
    min_blocks: Option<u32>,
    /// The most channels, for NVLS too.
    #[serde(rename = "NCCL_MAX_CTAS")]
    max_blocks: Option<u32>,
    /// The buffer of the Simple protocol, which sets the size of its chunks.
    #[serde(rename = "NCCL_BUFFSIZE")]
    pub simple_buffer: Option<Bytes>,
    /// The buffer of the LL protocol.
    #[serde(rename = "NCCL_LL_BUFFSIZE")]
    pub ll_buffer: Option<Bytes>,
    /// The buffer of the LL128 protocol.
    #[serde(rename = "NCCL_LL128_BUFFSIZE")]
    pub ll128_buffer: Option<Bytes>,
    /// With 0, the tuner does not let NVSwitches sum.
    #[serde(rename = "NCCL_NVLS_ENABLE")]
    pub nvls_enable: Option<u8>,
    /// With 1, a GPU does not send through the NIC of another GPU in its node.
    #[serde(rename = "NCCL_PXN_DISABLE")]
    pub pxn_disable: Option<u8>,
    /// Below 2, PXN is off for sends and all-to-all only.
    #[serde(rename = "NCCL_P2P_PXN_LEVEL")]
    pub p2p_pxn_level: Option<u8>,
    /// With 1, the tuner may let the network's switches sum.
    #[serde(rename = "NCCL_COLLNET_ENABLE")]
    pub collnet_enable: Option<u8>,
}

const ALGORITHMS: [(&str, &[NcclAlgorithm]); 8] = [
    ("Tree", &[NcclAlgorithm::Tree]),
    ("Ring", &[NcclAlgorithm::Ring]),
    ("CollNetDirect", &[NcclAlgorithm::CollnetDirect]),
    ("CollNetChain", &[NcclAlgorithm::CollnetChain]),
    // From before there were two.
    ("CollNet", &[NcclAlgorithm::CollnetDirect, NcclAlgorithm::CollnetChain]),
    ("NVLS", &[NcclAlgorithm::Nvls]),
    ("NVLSTree", &[NcclAlgorithm::NvlsTree]),
    ("PAT", &[NcclAlgorithm::Pat]),
];

const PROTOCOLS: [(&str, &[Protocol]); 3] =
    [("LL", &[Protocol::Ll]), ("LL128", &[Protocol::Ll128]), ("Simple", &[Protocol::Simple])];

impl Environment {
    /// Whether a variable has an effect here.
    pub fn knows(name: &str) -> bool {
        serde_json::json!(Self::default()).get(name).is_some()
    }

    /// What `NCCL_ALGO` leaves for `collective`; `None` if it says nothing of it.
    pub(crate) fn algorithms(&self, collective: Collective, rules: &Rules) -> Result<Option<Vec<NcclAlgorithm>>> {
        allowed(self.algorithms.as_deref(), &ALGORITHMS, collective, rules).map_err(|error| error.about("NCCL_ALGO"))
    }

    pub(crate) fn protocols(&self, collective: Collective, rules: &Rules) -> Result<Option<Vec<Protocol>>> {
        allowed(self.protocols.as_deref(), &PROTOCOLS, collective, rules).map_err(|error| error.about("NCCL_PROTO"))
    }

    /// The variables that leave NCCL only this pair.
    pub fn forcing(algorithm: NcclAlgorithm, protocol: Protocol) -> Vec<String> {
        use NcclAlgorithm::{CollnetChain, CollnetDirect};
        let algorithms = ALGORITHMS.iter().filter(|it| it.1 == [algorithm]).map(|it| format!("NCCL_ALGO={}", it.0));
        let protocols = PROTOCOLS.iter().filter(|it| it.1 == [protocol]).map(|it| format!("NCCL_PROTO={}", it.0));
        let enabling = matches!(algorithm, CollnetChain | CollnetDirect).then(|| "NCCL_COLLNET_ENABLE=1".into());
        algorithms.chain(protocols).chain(enabling).collect()
    }

    /// The channels of rings and trees, within the limits. The lower limit wins a conflict.
    pub(crate) fn channels(&self, found: u32) -> u32 {
        self.blocks(found.min(self.max_channels.unwrap_or(u32::MAX))).max(self.min_channels.unwrap_or(0))
    }

    /// Any kernel's channels, within the limits on its CUDA blocks.
    pub(crate) fn blocks(&self, found: u32) -> u32 {
        found.min(self.max_blocks.unwrap_or(u32::MAX)).max(self.min_blocks.unwrap_or(0)).max(1)
    }

    /// The lists that have a meaning here, but that NCCL would not take as they are written.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        [("NCCL_ALGO", &self.algorithms), ("NCCL_PROTO", &self.protocols)].into_iter().filter_map(|(name, text)| {
            let text = text.as_deref()?;
            let lists = || entries(text).map(|entry| entry.split_once(':').map_or(entry, |(_, list)| list));
            let fault = match entries(text).skip(1).all(|entry| entry.contains(':')) {
                true if lists().any(|list| list.contains(['_', '-'])) => "its names have no `_` or `-`, as in NVLSTree",
                true => return None,
                false => "only the first of its lists may lack a collective, as in `ring;allreduce:tree`",
            };
            Some(format!("NCCL itself would not take {name}={text}: {fault}"))
        })
    }
}

fn entries(setting: &str) -> impl Iterator<Item = &str> {
    setting.split(';').filter(|entry| !entry.trim().is_empty())
}

/// Reads a list such as `ring;allreduce:^tree,nvls`. An unknown name is an error, although older NCCL ignores it.
fn allowed<T: Copy + Ord>(
    setting: Option<&str>,
    known: &[(&str, &[T])],
    collective: Collective,
    rules: &Rules,
) -> Result<Option<Vec<T>>> {
    let mut allowed = None;
    for entry in setting.into_iter().flat_map(entries) {
        let (applies, list) = match entry.split_once(':') {
            Some(_) if !rules.lists_by_collective => {
                let message = format!("this NCCL takes no list for a single collective, as in `{entry}`");
                return Err(Error::new(message).with_hint("those came with 2.24; see nccl.version"));
            }
            Some((name, list)) => (name.parse::<Collective>()? == collective, list.trim()),
            None => (true, entry.trim()),
        };
        let (wanted, list) = list.strip_prefix('^').map_or((true, list), |rest| (false, rest));
        let meaning = |name: &str| {
            let found = known.iter().find(|(known, _)| same_name(known, name));
            found.map(|&(_, meant)| meant).ok_or_else(|| unknown_name("name", name, known.iter().map(|it| it.0)))
        };
        let named = list.split(',').map(meaning).collect::<Result<Vec<_>>>()?.concat();
        if applies {
            let all: std::collections::BTreeSet<T> = known.iter().flat_map(|(_, meant)| *meant).copied().collect();
            allowed = Some(all.into_iter().filter(|it| named.contains(it) == wanted).collect());
        }
    }
    Ok(allowed)
}
