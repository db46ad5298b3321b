use collsim_base::{Error, Result};
use collsim_machine::{System, SystemFile};

use super::options;
use crate::task::{Input, Task};

options! {
    /// A system, and changes to it.
    pub struct SystemOptions {
        /// A bundled system or example (see `collsim list`), or a system file
        #[arg(long, value_name = "NAME|FILE")]
        pub system: Option<Input>,
        /// Resize the outermost level; for a log that does not show it, the nodes that it ran on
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
        let system = self.configure(&self.file(task)?, self.nodes, ranks, task)?;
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
        self.configure(file, self.nodes.map(|hosts| hosts.div_ceil(file.healthy.hosts_per_node())), None, task)
    }

    fn configure(&self, file: &SystemFile, nodes: Option<u32>, ranks: Option<u32>, task: &Task) -> Result<System> {
        let settings = self.set.iter().map(|text| text.parse().map_err(|error: Error| error.blaming("set")));
        let system = file.for_ranks(&settings.collect::<Result<Vec<_>>>()?, nodes, ranks)?;
        task.notes(system.remarks());
        Ok(system)
    }
}
