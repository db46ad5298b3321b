//! System files of format 1, converted as they are read. No other code knows of them.

use std::collections::BTreeMap;

use collsim_base::normal;
use toml::{Table, Value, toml};

use crate::document::merge;
use crate::system::Member;

const MEMBERS: u32 = 32;
const UNDETERMINED_PCT: i32 = 30;
/// About what intervals allowed for a doubling of the nodes, another collective or a changed key.
const MODEL_ERROR: f64 = 0.07;

/// Leaves alone what is not as format 1 had it, so that the usual checks find and name that.
pub(crate) fn convert(document: &mut Table) {
    if let Some(Value::Table(training)) = document.get_mut("training") {
        training.get_mut("fit").and_then(join_ranges);
        let workloads = training.get_mut("workload").and_then(Value::as_array_mut).into_iter().flatten();
        workloads.filter_map(|workload| workload.get_mut("fit")).for_each(|fit| _ = join_ranges(fit));
    }
    // A bundled `base` brings a record of the present format.
    let record = document.get("calibration").and_then(Value::as_table).filter(|it| !it.contains_key("costs"));
    let Some(mut record) = record.cloned() else { return };
    // The first release recorded no spreads.
    let is_first = !record.contains_key("spread");
    let spreads = record.remove("spread").unwrap_or_else(|| spreads(&record).into());
    record.extend(members(spreads).unwrap_or_default());
    let coverage = coverage(document, &record).filter(|_| !record.contains_key("coverage"));
    record.extend(coverage.map(|coverage| ("coverage".into(), coverage.into())));
    if let Some(Value::Table(nccl)) = document.get_mut("nccl") {
        record.insert("outdated".into(), cancel_later_costs(nccl, is_first).into());
    }
    document.insert("calibration".into(), record.into());
}

fn join_ranges(fit: &mut Value) -> Option<()> {
    let fit = fit.as_table_mut()?;
    for key in ["parameters", "sequence"] {
        let most = fit.get(key).filter(|most| most.is_integer())?.clone();
        let least = fit.remove(&format!("least_{key}")).unwrap_or_else(|| most.clone());
        fit.insert(key.into(), vec![least, most].into());
    }
    Some(())
}

/// That fit did not know these costs and has put them into other keys, so they must not be charged again. Gives the keys
/// that it has set.
fn cancel_later_costs(nccl: &mut Table, is_of_first_release: bool) -> Vec<String> {
    let mut cancelled = toml! {
        jitter = 0.0
        stalls = 0.0
        rules = { ll_sends_by_channels = false, joined_gap = 0.0 }
    };
    let earlier = toml! {
        ll = { ramp_size = "1 KiB", network_step = "0 s", peer_bandwidth = "1000000 GB/s" }
        ll128 = { network_step = "0 s", peer_bandwidth = "1000000 GB/s" }
        simple = { network_step = "0 s", peer_bandwidth = "1000000 GB/s", fence = "0 s" }
        nvls = { network_step = "0 s", peer_step = "0 s", efficiency = 1.0 }
        p2p = { network_step = "0 s" }
        search = { all_pairs = { gpus = 0 } }
    };
    cancelled.extend(earlier.into_iter().filter(|_| is_of_first_release));
    let (own, mut keys) = (keys("nccl", nccl), keys("nccl", &cancelled));
    keys.retain(|key| !own.contains(key));
    merge(&mut cancelled, nccl);
    *nccl = cancelled;
    keys
}

/// The dotted keys of all values in `table`, which is called `name`.
fn keys(name: &str, table: &Table) -> Vec<String> {
    let of_entry = |(key, value): (&String, &Value)| match value {
        Value::Table(inner) => keys(&format!("{name}.{key}"), inner),
        _ => vec![format!("{name}.{key}")],
    };
    table.iter().flat_map(of_entry).collect()
}

/// The keys that the data determined count as certain.
fn spreads(record: &Table) -> Table {
    let undetermined = record.get("undetermined").and_then(Value::as_array).into_iter().flatten();
    undetermined.filter_map(Value::as_str).map(|key| (key.into(), vec![UNDETERMINED_PCT].into())).collect()
}

/// Members that are drawn from each key's `spreads`. Those are standard deviations in percent: first the key's own, and then
/// those of errors that it shares with the other keys' numbers in the same place.
fn members(spreads: Value) -> Option<Table> {
    let spreads: BTreeMap<String, Vec<i16>> = spreads.try_into().ok()?;
    let member = |number: u64| {
        let slowdown = |(spread, key): (&Vec<i16>, u64)| {
            let draws = [!key].into_iter().chain(0..).map(|error| normal(number, error));
            spread.iter().zip(draws).map(|(&deviation, draw)| f64::from(deviation) * draw).sum::<f64>().round() as i16
        };
        let (weight, slowdowns) = (1.0 / f64::from(MEMBERS), spreads.values().zip(0..).map(slowdown).collect());
        Member { weight, facts: Vec::new(), slowdowns }
    };
    let members = Value::try_from(Vec::from_iter((0..MEMBERS.into()).map(member))).ok()?;
    let costs = Vec::from_iter(spreads.keys().cloned());
    Some(toml! { model_error = MODEL_ERROR costs = costs member = members })
}

/// It recorded only the ranges of all rows together.
fn coverage(document: &Table, record: &Table) -> Option<Vec<Table>> {
    let (sizes, nodes) = (record.get("sizes")?, record.get("nodes")?);
    let has_network = document.get("level")?.as_array()?.len() > 1;
    let mut sides = Vec::from_iter(nodes.as_array()?.iter().map(|nodes| has_network && nodes.as_integer() > Some(1)));
    sides.dedup();
    let pairs = record.get("collectives")?.as_array()?.iter().flat_map(|it| sides.iter().map(move |&side| (it, side)));
    let entry = |(collective, side): (&Value, bool)| {
        let values = [collective.clone(), side.into(), sizes.clone(), nodes.clone()];
        ["collective", "across_nodes", "sizes", "nodes"].map(String::from).into_iter().zip(values).collect()
    };
    Some(pairs.map(entry).collect())
}
