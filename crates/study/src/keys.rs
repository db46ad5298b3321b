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

/// Systems, algorithms and sizes to cross. An axis takes one value or a list.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "collsim study")]
pub struct File {
    #[serde(default, rename = "format")]
    _format: document::FormatVersion,
    pub title: Option<String>,
    pub description: Option<String>,
    /// The axes whose values compete in the report.
    #[serde(default)]
    pub compare: Vec<String>,
    /// Also write the winners as a file for NCCL's example tuner plugin.
    #[serde(default)]
    pub tuner_file: bool,
    /// Bundled names, or paths from this file's folder.
    pub system: Vec<String>,
    /// Keys of the system, as `--set` takes them. Each is an axis.
    #[serde(default)]
    #[schemars(with = "AnyTable")]
    pub set: Table,
    // This and the next are read here to be checked. Their order is the document's.
    /// One axis of named sets of keys that change together.
    #[serde(default, rename = "variant")]
    #[schemars(with = "BTreeMap<String, AnyTable>")]
    _variant: BTreeMap<String, Table>,
    /// One axis of names, each with a fault or a list of them.
    #[serde(default)]
    pub fault: BTreeMap<String, Vec<Fault>>,
    /// Members of the outermost level.
    #[serde(default)]
    pub nodes: Vec<u32>,
    /// Of the job: the first so many devices. Without `nodes`, the system grows to hold them.
    #[serde(default)]
    pub ranks: Vec<u32>,
    /// Picks the hash of `ecmp`, random faults and shuffled nodes.
    #[serde(default)]
    pub seed: Vec<u64>,
    /// So many seeds run for each row, whose time is their mean.
    pub seeds: Option<NonZeroU32>,
    /// A row has the worst single failure of that kind.
    #[serde(default)]
    pub failure: Vec<Failing>,
    /// A level whose links, in every system, add up to the bandwidth for each member that they have in the first.
    pub equal_wire: Option<String>,
    /// `packed`, `scattered`, `shuffled` or files.
    #[serde(default)]
    pub placement: Vec<String>,
    #[serde(default)]
    pub collective: Vec<Collective>,
    /// Names, or `all`.
    #[serde(default)]
    pub algorithm: Vec<String>,
    /// MSCCL XML or JSON files, which join the algorithms.
    #[serde(default)]
    pub schedule: Vec<String>,
    #[serde(default)]
    pub protocol: Vec<Protocol>,
    /// Sizes, and doubling ranges such as "1KiB..1MiB".
    #[serde(default)]
    #[schemars(with = "Vec<collsim_base::Bytes>")]
    pub size: Vec<Value>,
    /// In place of `size`, for dispatch and combine: the tokens of one rank, as counts and ranges.
    #[serde(default)]
    #[schemars(with = "Vec<collsim_base::Bytes>")]
    pub tokens: Vec<Value>,
    /// How those are routed.
    pub gating: Option<Gating>,
    /// Bundled names or files, or traces. The study then times training steps, or replays.
    #[serde(default)]
    pub workload: Vec<String>,
    /// Layouts such as "dp2-tp2-pp2", or `all`.
    #[serde(default)]
    pub parallel: Vec<String>,
    pub dtype: Option<Dtype>,
    #[serde(default)]
    pub fidelity: Fidelity,
    #[serde(default)]
    pub root: Rank,
    /// The mean of calls queued back to back, and not one call on an idle system.
    #[serde(default)]
    pub queued: bool,
    /// Makes it a study for `collsim design`. A key of `set` may then be a range, as in { from = "10 GB/s", to = "400 GB/s" }.
    pub goal: Option<Goal>,
    /// The work that a design is timed on. Each part has a `weight`, and a `collective` with a `size`, a `workload`, or a `trace`.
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
