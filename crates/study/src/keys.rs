//! The keys of a study file.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use collsim_base::{Collective, Dtype, Error, Fidelity, Gating, Protocol, Rank};
use collsim_machine::{Fault, Invalid, document};
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::json;
use toml::{Table, Value};

use crate::failures::Failing;
use crate::goal::Goal;

pub const NOT_FOR_TRAINING: [&str; 10] =
    ["failure", "size", "tokens", "gating", "schedule", "collective", "protocol", "dtype", "root", "queued"];

/// Keys that take one value or a list of them.
const LISTS: [&str; 15] = [
    "system",
    "nodes",
    "ranks",
    "seed",
    "failure",
    "placement",
    "collective",
    "algorithm",
    "schedule",
    "protocol",
    "size",
    "tokens",
    "workload",
    "parallel",
    "compare",
];

/// A study runs every combination of its axes. A key that takes a list is an axis, and also takes a single value. Paths
/// count from the file's folder.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "collsim study")]
pub struct File {
    /// The version of the file's format, which is 2.
    #[serde(default, rename = "format")]
    _format: document::FormatVersion,
    /// The title of the report.
    pub title: Option<String>,
    /// A paragraph for the report.
    pub description: Option<String>,
    /// The axes whose values compete with each other. By default these are the algorithms, protocols and layouts if any
    /// of them vary, and otherwise the first axis that varies the machine.
    #[serde(default)]
    pub compare: Vec<String>,
    /// Whether to write the winners as a file for NCCL's example tuner plugin.
    #[serde(default)]
    pub tuner_file: bool,
    /// The systems, as bundled names or files.
    pub system: Vec<String>,
    /// Keys of the system, as `--set` takes them, each with a list of values. Each key is an axis, and "" removes it.
    /// For keys such as `shape`, a flat list is one value.
    #[serde(default)]
    #[schemars(with = "AnyTable")]
    pub set: Table,
    // This and the next are read here to be checked. Their order is the document's.
    /// One axis of named sets of keys that change together, as in `corner = { sip.port_ranks = [0] }`.
    #[serde(default, rename = "variant")]
    #[schemars(with = "BTreeMap<String, AnyTable>")]
    _variant: BTreeMap<String, Table>,
    /// One axis of names, each with a fault or a list of faults that is added to the system's own.
    #[serde(default)]
    pub fault: BTreeMap<String, Vec<Fault>>,
    /// The numbers of members of the outermost level.
    #[serde(default)]
    pub nodes: Vec<u32>,
    /// The numbers of ranks of the job. Without `nodes`, the system grows to hold them.
    #[serde(default)]
    pub ranks: Vec<u32>,
    /// The seeds, which pick the hashes of `ecmp`, random faults and the order of shuffled nodes.
    #[serde(default)]
    pub seed: Vec<u64>,
    /// How many seeds run for each row. Its time is their mean.
    pub seeds: Option<NonZeroU32>,
    /// With `link` or `chip`, a row has the time under the worst single failure of that kind.
    #[serde(default)]
    pub failure: Vec<Failing>,
    /// The name of a level whose links are scaled, so that in every system a member has as much bandwidth in all as in
    /// the first system.
    pub equal_wire: Option<String>,
    /// How ranks are put on devices: `packed` (the default), `scattered`, `shuffled`, or files.
    #[serde(default)]
    pub placement: Vec<String>,
    /// The collectives. By default it is the system's.
    #[serde(default)]
    pub collective: Vec<Collective>,
    /// The algorithms, or `all`. By default it is the system's.
    #[serde(default)]
    pub algorithm: Vec<String>,
    /// Schedule files in MSCCL XML or JSON, which compete beside the algorithms.
    #[serde(default)]
    pub schedule: Vec<String>,
    /// NCCL's protocols. By default its tuner chooses.
    #[serde(default)]
    pub protocol: Vec<Protocol>,
    /// The sizes, or doubling ranges such as "1KiB..1MiB".
    #[serde(default)]
    #[schemars(with = "Vec<collsim_base::Bytes>")]
    pub size: Vec<Value>,
    /// For dispatch and combine, in place of `size`: the tokens of one rank, as counts or ranges.
    #[serde(default)]
    #[schemars(with = "Vec<collsim_base::Bytes>")]
    pub tokens: Vec<Value>,
    /// How those tokens are routed to experts.
    pub gating: Option<Gating>,
    /// Workloads or traces. The study then times training steps or replays, and not single collectives.
    #[serde(default)]
    pub workload: Vec<String>,
    /// The layouts of a workload, such as "dp2-tp2-pp2". By default it is `all`, every split of the ranks.
    #[serde(default)]
    pub parallel: Vec<String>,
    /// The type of the elements. By default it is the system's.
    pub dtype: Option<Dtype>,
    /// How runs are simulated. By default it is `auto`.
    #[serde(default)]
    pub fidelity: Fidelity,
    /// The root rank of a broadcast or a reduce.
    #[serde(default)]
    pub root: Rank,
    /// Whether a time is the mean of calls that are queued back to back, as in nccl-tests, and not that of one call.
    #[serde(default)]
    pub queued: bool,
    /// What `collsim design` searches for. A key under `set` may then be a range, as in `{ from = "10 GB/s", to = "400
    /// GB/s" }`.
    pub goal: Option<Goal>,
    /// The work that a design is timed on. Each part has a `collective` with a `size`, a `workload` with a `parallel`,
    /// or a `trace`, and may have a `weight`.
    #[serde(default, rename = "mix")]
    #[schemars(with = "Vec<AnyTable>")]
    _mix: Vec<Table>,
}

type AnyTable = serde_json::Map<String, serde_json::Value>;

impl File {
    /// Makes lists of the single values in `document` first.
    pub fn read(document: &mut Table) -> Result<Self, Invalid> {
        let wrap = |value: &mut Value| {
            if !value.is_array() {
                *value = vec![value.clone()].into();
            }
        };
        for (key, value) in document.iter_mut() {
            match (key.as_str(), value) {
                ("fault", Value::Table(named)) => named.iter_mut().for_each(|(_, faults)| wrap(faults)),
                ("fault", _) => {
                    let hint = "under [fault], write lines such as healthy = [] and \
                                slow = { rank = 0, bandwidth_factor = 0.5 }";
                    return Err(Invalid::new(key, "the faults of a study have names", hint));
                }
                (_, Value::Array(items)) if items.is_empty() && LISTS.contains(&key.as_str()) => {
                    return Err(Invalid { key: key.clone(), error: empty_list() });
                }
                (key, value) if LISTS.contains(&key) => wrap(value),
                _ => {}
            }
        }
        document::typed(document.clone())
    }
}

pub fn empty_list() -> Error {
    Error::new("this list is empty").with_hint("list at least one value, or remove the line")
}

pub fn schema() -> Schema {
    let mut schema = document::schema::<File>();
    for key in LISTS.into_iter().chain(["fault/additionalProperties"]) {
        if let Some(list) = schema.pointer_mut(&format!("/properties/{key}")) {
            let (one, description) = (list["items"].clone(), list["description"].as_str().unwrap_or_default());
            *list = json!({ "description": description, "anyOf": [one, { "type": "array", "items": one }] });
        }
    }
    schema
}
