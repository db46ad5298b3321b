//! From an nccl-tests command to the simulations that stand for it.

use std::collections::HashMap;

use collsim_base::{Bytes, Collective, Dtype, Error, Method, Op, Result, counted};
use collsim_collectives::nccl::Environment;
use collsim_machine::{Setting, System};
use collsim_measure::nccl_tests::{BenchmarkCase, Command, CommunicatorSplit};
use collsim_sim::{CallRow, Options, Placement, Request, Scenario};
use rayon::prelude::*;

/// A command on the ranks that it runs on.
pub struct BenchmarkJob<'a> {
    command: &'a Command,
    pub system: System,
    pub ranks_by_node: Vec<u32>,
    pub cases: Vec<BenchmarkCase>,
    /// Of the communicator that is timed.
    placement: Placement,
    /// What was assumed or ignored.
    pub notes: Vec<String>,
}

/// All that a row's time depends on, given the system.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    variables: &'a [(String, String)],
    ranks_by_node: &'a [u32],
    gpus_per_process: u32,
    is_cyclic: bool,
    method: Method,
    call: (Collective, Bytes, Dtype, Option<Op>, Option<u32>),
}

impl<'a> BenchmarkJob<'a> {
    /// `world_size` stands in for a launcher's rank count.
    pub fn new(system: &System, command: &'a Command, world_size: Option<u32>) -> Result<Self> {
        let (ranks, nodes, assumed) = shape(system, command, world_size)?;
        let ranks_by_node = ranks_by_node(command, ranks, nodes);
        let fullest = ranks_by_node.iter().copied().max().unwrap_or(1);
        let (known, unknown): (Vec<_>, Vec<_>) =
            command.launch.variables.iter().partition(|(name, value)| Environment::knows(name) && !value.is_empty());
        let settings = known.iter().map(|(name, value)| format!("{name}={value}").parse());
        let (known_remarks, seats) = (Vec::from_iter(system.nccl().env.remarks()), fullest.saturating_mul(nodes));
        let system = system.with(&settings.collect::<Result<Vec<Setting>>>()?)?.for_job(seats, nodes)?;
        let remarks = Vec::from_iter(system.nccl().env.remarks().filter(|it| !known_remarks.contains(it)));
        let names = unknown
            .into_iter()
            .map(|(name, _)| name)
            .filter(|name| !CommunicatorSplit::VARIABLES.contains(&name.as_str()));
        let names = names.chain(&command.launch.other_variables);
        let idle: Vec<_> = command.ignored_flags.iter().chain(names).map(String::as_str).collect();
        let idle = (!idle.is_empty()).then(|| format!("no effect on a simulation: {}", idle.join(", ")));
        let devices = Vec::from_iter(command.timed_seats(&ranks_by_node).map(|it| it.node * fullest + it.device));
        let (timed, is_packed) = (devices.len() as u32, devices.iter().copied().eq(0..seats));
        let alone = (timed < ranks).then(|| {
            format!(
                "the times are of the first group's {timed} alone: the other groups' traffic is not simulated",
                timed = counted(timed, "rank")
            )
        });
        Ok(Self {
            command,
            system,
            ranks_by_node,
            cases: command.cases(timed)?,
            placement: if is_packed { Placement::Packed } else { Placement::Listed(devices.into()) },
            notes: command.notes.iter().cloned().chain(remarks).chain(assumed).chain(alone).chain(idle).collect(),
        })
    }

    fn identity(&self, case: &BenchmarkCase) -> Identity<'_> {
        Identity {
            variables: &self.command.launch.variables,
            ranks_by_node: &self.ranks_by_node,
            gpus_per_process: self.command.gpus_per_process(),
            is_cyclic: self.command.launch.is_cyclic,
            method: self.command.method,
            call: (self.command.collective, case.size, case.dtype, case.op, case.root),
        }
    }

    pub fn request(&self, case: &BenchmarkCase) -> Request {
        Request {
            dtype: case.dtype,
            op: case.op.unwrap_or_default(),
            root: case.root.unwrap_or(0),
            placement: self.placement.clone(),
            queued: Some(self.command.method),
            gpus_per_process: Some(self.command.gpus_per_process()),
            ..Request::new(&self.system, self.command.collective, case.size, None)
        }
    }

    fn simulate(&self, case: &BenchmarkCase, options: &Options) -> Result<CallRow> {
        let request = self.request(case);
        let (run, timings) = Scenario::of_call(&self.system, &request).over_seeds(options, |run| vec![run.time])?;
        Ok(CallRow::new(&self.system, &request, &run, timings[0]))
    }
}

/// Ranks and nodes, and what was assumed to get them.
fn shape(system: &System, command: &Command, world_size: Option<u32>) -> Result<(u32, u32, Option<String>)> {
    let (all, in_node) = (system.fabric().ranks(), system.ranks_per_host());
    let in_process = command.gpus_per_process();
    let per_node = command.launch.processes_per_node.map(|processes| processes.saturating_mul(in_process));
    let (ranks, assumed) = match (command.ranks().or(world_size), command.launch.nodes, per_node) {
        (Some(ranks), ..) => (ranks, None),
        (None, Some(nodes), _) => (nodes.saturating_mul(in_process), Some("srun's default of one on each node")),
        (None, None, Some(each)) => (system.hosts().saturating_mul(each), Some("every node of the system")),
        (None, None, None) if all > in_node => (all, Some("the whole system")),
        (None, None, None) if in_process > 1 => (in_process, Some("one process")),
        (None, None, None) => (all, Some("one process for each GPU")),
    };
    let fewest = ranks.div_ceil(per_node.unwrap_or(in_node));
    // Without a list of hosts, processes are dealt round the system's.
    let dealt_to = system.hosts().min(ranks / in_process).max(fewest);
    let nodes =
        command.launch.nodes.unwrap_or(if command.launch.is_cyclic && per_node.is_none() { dealt_to } else { fewest });
    let needed = ranks_by_node(command, ranks, nodes).into_iter().fold(in_process, u32::max);
    if needed > in_node {
        return Err(Error::new(format!(
            "the command needs {needed} GPUs in a node, and {} has {in_node}",
            system.name()
        )));
    }
    if !ranks.is_multiple_of(in_process) || ranks / in_process < nodes {
        let message = format!(
            "processes of {in_process} do not make {ranks} on {nodes}",
            in_process = counted(in_process, "GPU"),
            ranks = counted(ranks, "rank"),
            nodes = counted(nodes, "node")
        );
        return Err(Error::new(message).with_hint("name the processes, as in `mpirun -np 2 all_reduce_perf …`"));
    }
    let said = assumed.map(|what| {
        format!("no launcher names the processes, so {what} is assumed: {ranks}", ranks = counted(ranks, "rank"))
    });
    Ok((ranks, nodes, said))
}

/// As the launcher fills the nodes, or else as evenly as whole processes allow.
fn ranks_by_node(command: &Command, ranks: u32, nodes: u32) -> Vec<u32> {
    let (in_process, processes) = (command.gpus_per_process(), ranks / command.gpus_per_process());
    let even = |node| processes / nodes + u32::from(node < processes % nodes);
    let own = |node| command.launch.processes_by_node.get(node as usize).copied().unwrap_or_else(|| even(node));
    (0..nodes).map(|node| own(node) * in_process).collect()
}

/// A row for each case of each job. Cases that cannot differ are simulated once.
/// `done` is told, after each of those, how many there are.
pub fn simulate_jobs(
    jobs: &[&BenchmarkJob],
    options: &Options,
    done: &(dyn Fn(usize) + Sync),
) -> Result<Vec<Vec<CallRow>>> {
    let (mut places, mut distinct) = (HashMap::new(), Vec::new());
    for (job, case) in jobs.iter().flat_map(|job| job.cases.iter().map(move |case| (job, case))) {
        places.entry(job.identity(case)).or_insert_with(|| {
            distinct.push((job, case));
            distinct.len() - 1
        });
    }
    let rows: Vec<_> =
        distinct.par_iter().map(|(job, case)| job.simulate(case, options)).inspect(|_| done(distinct.len())).collect();
    jobs.iter().map(|job| job.cases.iter().map(|case| rows[places[&job.identity(case)]].clone()).collect()).collect()
}
