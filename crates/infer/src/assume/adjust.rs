//! Other links for a machine whose usual ones the measurements rule out.

use std::collections::BTreeMap;

use collsim_base::{Assumption, Bandwidth, Collective};
use collsim_measure::Measurement;

use super::{AssumedMachine, NodeLinks, wire};

const STANDARD_NICS_GBIT_S: [f64; 6] = [10.0, 25.0, 100.0, 200.0, 400.0, 800.0];
/// Links that no large message fills beyond this are faster than the real ones.
const IDLE_LOAD: f64 = 0.5;
/// What a collective usually gets of the nominal rate of a GPU's links.
const USUAL_LOAD: f64 = 0.75;

/// More ranks get less than this share of the bandwidth of fewer only if they cross something narrower.
const NARROWER: f64 = 0.7;

/// What no NICs can carry went over GPU links that span hosts. Says what changed, if anything, as do the others.
pub fn domain(machine: &mut AssumedMachine, rows: &[&Measurement]) -> Option<Assumption> {
    let most = f64::from(machine.ranks_per_node) * highest(STANDARD_NICS_GBIT_S.into_iter()) / 8.0;
    let hosts =
        rows.iter().filter(|row| row.nodes > 1 && wire::through_nics(row).gb_s() > most).map(|row| row.nodes).max();
    let hosts = hosts.filter(|_| machine.gpu.is_some() && machine.gpus_per_host.is_none())?;
    machine.join_hosts(hosts);
    let sentence = format!("runs on {hosts} hosts are faster than any NICs allow, so GPU links must join those");
    Some(Assumption::new("GPU links between hosts", sentence))
}

/// On PCIe, a job that spans more switches or sockets is slower.
pub fn bridges(machine: &mut AssumedMachine, rows: &[Measurement]) -> Option<Assumption> {
    let mut best = BTreeMap::<u32, f64>::new();
    for row in rows.iter().filter(|row| row.nodes == 1 && wire::is_large(row) && machine.links == NodeLinks::Pcie) {
        best.entry(row.ranks).and_modify(|it| *it = it.max(wire::busbw(row).gb_s())).or_insert(wire::busbw(row).gb_s());
    }
    let steps = best.iter().zip(best.iter().skip(1)).filter(|((_, fewer), (_, more))| **more < NARROWER * **fewer);
    machine.bridges =
        steps.map(|((&ranks, _), (_, more))| (ranks, Bandwidth::from_gb_s(more / USUAL_LOAD))).take(3).collect();
    let runs: Vec<_> = machine.bridges.iter().map(|(ranks, _)| ranks.to_string()).collect();
    (!runs.is_empty()).then(|| {
        let sets = runs.join(" and each ");
        Assumption::new(
            format!("a PCIe switch or a socket for each {sets} GPUs"),
            format!("more GPUs get far less bandwidth, so each {sets} are taken to share a PCIe switch or a socket"),
        )
    })
}

pub fn node_links(machine: &mut AssumedMachine, rows: &[Measurement]) -> Option<Assumption> {
    let rows: Vec<_> = rows.iter().filter(|row| row.nodes == 1 && row.ranks > 1).collect();
    let load = |rate: fn(&Measurement) -> Bandwidth| {
        let links = |row: &Measurement| if machine.links == NodeLinks::Full { row.ranks - 1 } else { 1 };
        highest(rows.iter().map(|row| rate(row).gb_s() / f64::from(links(row)) / machine.link.gb_s()))
    };
    let (least, as_ring) = (load(wire::through_gpu_links), load(wire::busbw));
    let (load, verdict) = match least > 1.0 {
        true => (least, "faster than"),
        false if as_ring < IDLE_LOAD && rows.iter().any(|row| wire::is_large(row)) => (as_ring, "far slower than"),
        false => return None,
    };
    let usual = machine.link;
    machine.link = Bandwidth::from_gb_s((usual.gb_s() * load / USUAL_LOAD).ceil());
    let link = machine.link;
    Some(Assumption::new(
        format!("links that are not the usual {usual}"),
        format!("runs on one node are {verdict} the usual links of {usual} allow, so the fit starts from {link}"),
    ))
}

pub fn nics(machine: &mut AssumedMachine, rows: &[Measurement]) -> Option<Assumption> {
    let rows: Vec<_> = rows.iter().filter(|row| row.nodes > 1).collect();
    let (gpus, usual) = (machine.ranks_per_node, (machine.nics, machine.nic));
    let load = |(count, rate): (u32, Bandwidth)| {
        let in_use = |row: &Measurement| match row.collective {
            Collective::SendRecv => 1.0,
            _ => (f64::from(count) * f64::from(wire::fewest_ranks_per_node(row)) / f64::from(gpus)).ceil(),
        };
        highest(rows.iter().map(|row| wire::through_nics(row).gb_s() / in_use(row) / rate.gb_s()))
    };
    let verdict = match load(usual) {
        load if load > 1.0 => "faster than",
        load if load < IDLE_LOAD && rows.iter().any(|row| wire::is_large(row)) => "far slower than",
        _ => return None,
    };
    let counts = [1, 2, 4, 8, 16].into_iter().filter(|&count| count <= gpus).chain([usual.0, gpus]);
    let standard = counts.flat_map(|count| STANDARD_NICS_GBIT_S.map(|rate| (count, Bandwidth::from_gb_s(rate / 8.0))));
    let nearest = standard
        .filter(|&option| load(option) <= 1.0)
        .min_by_key(|&(count, rate)| (rate.bytes_per_second() * u64::from(count), count.abs_diff(usual.0)));
    let best = nearest?;
    let before = machine.nics_in_words();
    (machine.nics, machine.nic) = best;
    let after = machine.nics_in_words();
    (best != usual).then(|| {
        Assumption::new(
            format!("NICs that are not the usual {before}"),
            format!("runs across nodes are {verdict} the usual {before} allow, so the fit starts from {after}"),
        )
    })
}

fn highest(loads: impl Iterator<Item = f64>) -> f64 {
    loads.fold(0.0, f64::max)
}
