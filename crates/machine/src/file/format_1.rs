//! System files of format 1, converted as they are read. No other code knows of them.

use toml::{Table, Value, toml};

use crate::document::merge;

/// Leaves alone what is not as format 1 had it, so that the usual checks find and name that.
pub(crate) fn convert(document: &mut Table) {
    if let Some(Value::Table(training)) = document.get_mut("training") {
        training.get_mut("fit").and_then(join_ranges);
        let workloads = training.get_mut("workload").and_then(Value::as_array_mut).into_iter().flatten();
        workloads.filter_map(|workload| workload.get_mut("fit")).for_each(|fit| _ = join_ranges(fit));
    }
    // The first release recorded no spreads.
    if let Some(Value::Table(mut record)) = document.get("calibration").cloned().filter(|it| it.get("spread").is_none())
    {
        record.insert("spread".into(), spreads(document, &record).into());
        let coverage = coverage(document, &record).filter(|_| !record.contains_key("coverage"));
        record.extend(coverage.map(|coverage| ("coverage".into(), coverage.into())));
        if let Some(Value::Table(nccl)) = document.get_mut("nccl") {
            record.insert("outdated".into(), cancel_later_costs(nccl).into());
        }
        document.insert("calibration".into(), record.into());
    }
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
fn cancel_later_costs(nccl: &mut Table) -> Vec<String> {
    let mut cancelled = toml! {
        ll = { ramp_size = "1 KiB", network_step = "0 s", peer_bandwidth = "1000000 GB/s" }
        ll128 = { network_step = "0 s", peer_bandwidth = "1000000 GB/s" }
        simple = { network_step = "0 s", peer_bandwidth = "1000000 GB/s", fence = "0 s" }
        nvls = { network_step = "0 s", peer_step = "0 s", efficiency = 1.0 }
        p2p = { network_step = "0 s" }
        search = { all_pairs = { gpus = 0 } }
    };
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

/// The keys that the data determined count as certain, and the others as if no fit had looked at them.
fn spreads(document: &Table, record: &Table) -> Table {
    let levels = document.get("level").and_then(Value::as_array).into_iter().flatten();
    let levels = levels.filter_map(|level| Some((level.get("name")?.as_str()?, level.as_table()?)));
    let sections =
        ["device", "host", "nccl"].into_iter().filter_map(|name| Some((name, document.get(name)?.as_table()?)));
    let undetermined = Vec::from_iter(record.get("undetermined").and_then(Value::as_array).into_iter().flatten());
    let is_cost = |key: &String| {
        let costs =
            ["latency", "bandwidth", "efficiency", "time", "launch", "call", "sync", "event", "step", "ramp", "gap"];
        costs.iter().any(|cost| key.ends_with(cost))
    };
    let fitted = levels.chain(sections).flat_map(|(name, table)| keys(name, table)).filter(is_cost);
    fitted
        .filter(|key| !undetermined.iter().any(|it| it.as_str() == Some(key)))
        .map(|key| (key, vec![0].into()))
        .collect()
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
