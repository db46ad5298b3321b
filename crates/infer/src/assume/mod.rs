//! A system to start from, given only measurements, the topology of a node, or another simulator's network.

mod adjust;
mod gpu;
mod machine;
mod network;
mod node;
mod sound;
mod usual;
pub mod wire;

use std::sync::Arc;

use collsim_base::{Assumption, Error, OptionName, Result, Source};
use collsim_collectives::Algorithm;
use collsim_machine::{Catalog, System, Topology};
use collsim_measure::{Library, Measurement, Run};
pub use gpu::Generation;
pub(crate) use machine::in_bits;
use machine::{AssumedMachine, NodeLinks};
pub use network::file_of_network;
pub use node::file_of_node;
pub use sound::sound;
pub(crate) use usual::machines_for;
pub use usual::{Candidate, Grade};

/// For MPI, whose own choice no log shows. The first with a form for every measured collective is taken.
const TEXTBOOK: [&str; 5] = ["halving-doubling", "recursive-doubling", "bruck", "tree", "ring"];

/// How much faster than the catalog's a GPU on PCIe can be.
const NEWER_PCIE: f64 = 4.0;

/// Where a fit on the `seen` rows of `runs` starts: the `given` system, or else an assumed one.
pub fn given_or_assumed(
    given: Option<&System>,
    runs: &[&Run],
    seen: &[&Measurement],
    catalog: Arc<Catalog>,
) -> Result<(System, Vec<Assumption>)> {
    given.map_or_else(|| assume(runs, seen, catalog), |system| Ok((system.clone(), Vec::new())))
}

/// The usual machine for the GPU and job that `runs` show, with other links where the times of the `seen` rows
/// rule the usual ones out, and what was assumed.
pub fn assume(runs: &[&Run], seen: &[&Measurement], catalog: Arc<Catalog>) -> Result<(System, Vec<Assumption>)> {
    let seen = &Vec::from_iter(seen.iter().copied().filter(|row| !row.is_fused()));
    let (mut machine, mut assumed) = usual_machine(runs, &rows(runs)?, seen, &catalog)?;
    let joined = runs.iter().all(|run| run.domain.is_none()).then(|| adjust::domain(&mut machine, seen)).flatten();
    let by_node: Vec<_> = seen.iter().map(|row| wire::by_domain(row, machine.hosts_per_node())).collect();
    let changes = [adjust::node_links, adjust::bridges, adjust::nics].map(|adjust| adjust(&mut machine, &by_node));
    assumed.extend(machine.assumptions());
    assumed.extend(joined.into_iter().chain(changes.into_iter().flatten()));
    // The GPUs of one generation differ in memory and speed.
    let device =
        runs.iter().find_map(|run| run.gpu.clone()).filter(|it| machine.gpu.as_ref().is_some_and(|gpu| gpu != it));
    Ok((system(&machine, catalog)?.edit(|spec| spec.training.device = device)?, assumed))
}

fn rows<'a>(runs: &[&'a Run]) -> Result<Vec<&'a Measurement>> {
    let rows: Vec<_> = runs.iter().flat_map(|run| &run.rows).collect();
    if rows.is_empty() {
        return Err(Error::new("there is no timed row to assume a system from"));
    }
    if rows.iter().any(|row| row.topology.as_deref().is_some_and(|name| name != Topology::Switch.name())) {
        return Err(Error::new(
            "rows with a topology other than `switch` are not of a GPU cluster, so no system can be assumed",
        )
        .with_hint(format!(
            "name one to start from with {}; `collsim list systems` has a package of SIPs",
            OptionName::System
        )));
    }
    Ok(rows)
}

fn usual_machine(
    runs: &[&Run],
    rows: &[&Measurement],
    seen: &[&Measurement],
    catalog: &Arc<Catalog>,
) -> Result<(AssumedMachine, Vec<Assumption>)> {
    let per_node = rows.iter().map(|row| wire::ranks_per_node(row)).max().unwrap_or(1);
    let nodes = rows.iter().map(|row| row.nodes).max().unwrap_or(1);
    let any_of = |library| runs.iter().any(|run| run.library == Some(library));
    if any_of(Library::Mpi) && !any_of(Library::Nccl) {
        let has_forms = |it: &Algorithm| rows.iter().all(|row| it.collectives().contains(&row.collective));
        let algorithm = TEXTBOOK.into_iter().find(|name| name.parse().is_ok_and(|it| has_forms(&it)));
        let name = algorithm.map_or("a textbook algorithm".into(), |name| format!("`{name}`"));
        let said = Assumption::new(
            format!("{name} as MPI's algorithm"),
            format!("MPI does not say which algorithm it used, so {name} is assumed"),
        );
        return Ok((AssumedMachine { algorithm, ..AssumedMachine::of_cpus(per_node, nodes) }, vec![said]));
    }
    let (generation, said) = generation(runs, seen, catalog)?;
    let mut assumed = vec![said];
    let version = runs.iter().find_map(|run| run.nccl_version).filter(|version| version.major == 2);
    if version.is_none() {
        let sentence = "the data shows no NCCL version, so the default one's tuner is assumed";
        assumed.push(Assumption::new("the default version of NCCL", sentence));
    }
    let gpus_per_process = rows.iter().find_map(|row| row.gpus_per_process).filter(|&gpus| gpus > 1);
    let [usual_hosts, usual_gpus] = generation.node.rack.unwrap_or([1, 1]);
    let mut machine = AssumedMachine::of_gpus(&generation, per_node.max(usual_gpus), nodes);
    let hosts = runs.iter().find_map(|run| run.domain).unwrap_or(usual_hosts);
    if hosts > 1 {
        machine.join_hosts(hosts);
    }
    Ok((AssumedMachine { version, gpus_per_process, ..machine }, assumed))
}

fn generation(runs: &[&Run], seen: &[&Measurement], catalog: &Arc<Catalog>) -> Result<(Generation, Assumption)> {
    let mut devices = runs.iter().filter_map(|run| run.gpu.as_deref());
    let Some(device) = devices.next() else {
        let usual = Generation::usual(catalog)?;
        let said = format!("the data names no GPU ({} does), so NCCL on `{}` is assumed", OptionName::Gpu, usual.name);
        let gist = format!("`{}` GPUs, since the data names none", usual.name);
        return Ok((usual, Assumption::new(gist, said)));
    };
    let (generation, how) = match Generation::of_device(device, catalog) {
        Some(known) => (known, "is taken for".into()),
        None => {
            let (slowest, rate) =
                (Generation::slowest(catalog)?, seen.iter().map(|row| wire::through_gpu_links(row)).max());
            let faster = rate.filter(|&rate| rate > slowest.node.bandwidth.scaled(NEWER_PCIE));
            let guess = faster.and_then(|rate| Generation::carrying(rate, catalog)).unwrap_or(slowest);
            (guess, format!("is no GPU that collsim knows ({} names one), and is taken for", OptionName::Gpu))
        }
    };
    let is_other = |other: &&str| {
        *other != device && Generation::of_device(other, catalog).is_none_or(|it| it.name != generation.name)
    };
    if let Some(other) = devices.find(is_other) {
        return Err(Error::new(format!(
            "the data is from {device} and from {other}, and one system cannot stand for both"
        ))
        .with_hint("calibrate them apart or, if they are alike, name the GPU that stands for both"));
    }
    let doubt = if Generation::of_device(device, catalog).is_some() {
        String::new()
    } else {
        format!(" for the unknown {device}")
    };
    let name = &generation.name;
    let said = Assumption::new(format!("`{name}` GPUs{doubt}"), format!("{device} {how} `{name}`"));
    Ok((generation, said))
}

fn system(machine: &AssumedMachine, catalog: Arc<Catalog>) -> Result<System> {
    System::parse("assumed", &Source::new("the assumed system", machine.to_string()), catalog)
}
