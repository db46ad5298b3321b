use std::borrow::Borrow;

use collsim_base::{Error, Result, counted};
use collsim_machine::{Setting, System, SystemFile};
use collsim_sim::{NcclDecision, PlanChange, Request};

use super::options;
use crate::task::{Input, Task};

options! {
    /// A system, and changes to it.
    pub struct SystemOptions {
        /// A bundled system or example (see `collsim list`), or a system file
        #[arg(long, value_name = "NAME|FILE")]
        pub system: Option<Input>,
        /// The number of nodes, which are the members of the system's outermost level; with a log that does not show it, the nodes that it ran on
        #[arg(long, value_name = "N")]
        pub nodes: Option<u32>,
        /// Change a key of the system, as in sip.topology=ring or NCCL_ALGO=Tree; no value removes it
        #[arg(long, visible_alias = "env", value_name = "KEY=VALUE")]
        pub set: Vec<String>,
    }
}

impl SystemOptions {
    pub(crate) fn load(&self, task: &Task) -> Result<System> {
        self.load_for(None, task)
    }

    /// Grown to hold `ranks`, unless the nodes are given.
    pub(crate) fn load_for(&self, ranks: Option<u32>, task: &Task) -> Result<System> {
        self.load_untimed(ranks, task).inspect(|system| task.notes(system.remarks()))
    }

    /// The same for a command that gives no times, and so no warnings about them.
    pub(crate) fn load_untimed(&self, ranks: Option<u32>, task: &Task) -> Result<System> {
        let file = self.file(task)?;
        let system = file.for_ranks(&self.settings()?, self.nodes, ranks)?;
        task.unchanged_system.replace((!self.set.is_empty()).then_some(file));
        task.notes(system.remarks_on_keys());
        if self.nodes.is_some() && system.hosts_per_node() > 1 {
            let (name, hosts, ranks) = (system.name(), system.hosts_per_node(), system.fabric().ranks());
            task.note(format!("a node of {name} is an NVLink domain of {hosts} hosts, so it has {ranks} ranks"));
        }
        Ok(system)
    }

    pub(crate) fn file(&self, task: &Task) -> Result<SystemFile> {
        let hint = "pass --system with a file, or a name from `collsim list systems`";
        let input = super::required(&self.system, "system").map_err(|error| error.with_hint(hint))?;
        task.system_file(input, "".as_ref())
    }

    /// Beside data, `nodes` counts the hosts that it is from.
    pub(crate) fn for_data(&self, file: &SystemFile, task: &Task) -> Result<System> {
        let nodes = self.nodes.map(|hosts| hosts.div_ceil(file.healthy.hosts_per_node()));
        file.for_ranks(&self.settings()?, nodes, None).inspect(|system| task.notes(system.remarks()))
    }

    fn settings(&self) -> Result<Vec<Setting>> {
        self.set.iter().map(|text| text.parse().map_err(|error: Error| error.blaming("set"))).collect()
    }

    /// Says if NCCL plans some of the `calls` otherwise on `system`, grown to hold `ranks`, than without the settings.
    pub(crate) fn note_plan_changes(
        &self,
        (system, ranks): (&System, Option<u32>),
        calls: impl IntoIterator<Item = impl Borrow<Request>>,
        task: &Task,
    ) {
        let file = task.unchanged_system.take();
        let Some(unchanged) = file.and_then(|file| file.for_ranks(&[], self.nodes, ranks).ok()) else { return };
        let changes = Vec::from_iter(calls.into_iter().filter_map(|call| {
            let call = call.borrow();
            let change = PlanChange::between(NcclDecision::of(&unchanged, call)?, NcclDecision::of(system, call)?)?;
            Some((call.collective, call.size.in_words(), change))
        }));
        let Some((collective, size, change)) = changes.iter().min_by_key(|(.., change)| change.likeness()) else {
            return;
        };
        let others = match changes.len() - 1 {
            0 => String::new(),
            count => format!(", and the plan differs for {} too", counted(count, "other call")),
        };
        task.note(format!(
            "the settings change NCCL's plan, which can move the time either way: {collective} of {size} goes {change}{others}"
        ));
    }
}
