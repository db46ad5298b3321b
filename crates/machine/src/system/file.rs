//! A system file whose faults wait, since they may name ranks that only the resized system has.

use std::sync::Arc;

use collsim_base::{Result, Source};

use crate::system::base::Merged;
use crate::system::{Catalog, Setting, System, document};

#[derive(Clone, Debug)]
pub struct SystemFile {
    /// Without the faults.
    pub healthy: System,
    faults: Option<(toml::Value, Source)>,
}

impl SystemFile {
    /// `name` stands unless the file gives one.
    pub fn parse(name: &str, source: &Source, catalog: Arc<Catalog>) -> Result<Self> {
        let mut merged = Merged::read(source, &catalog)?;
        let faults = merged.document.remove("fault").map(|faults| (faults, source.clone()));
        let healthy =
            System::check(name, std::mem::take(&mut merged.document), catalog).map_err(|it| merged.locate(it))?;
        Ok(Self { healthy, faults })
    }

    /// `settings`, then `nodes`, and last the faults of the file and of the settings.
    pub fn configured(&self, settings: &[Setting], nodes: Option<u32>) -> Result<System> {
        self.for_ranks(settings, nodes, None)
    }

    /// The same, but without `nodes` it grows to hold `ranks`.
    pub fn for_ranks(&self, settings: &[Setting], nodes: Option<u32>, ranks: Option<u32>) -> Result<System> {
        let ranks = ranks.filter(|_| nodes.is_none()).unwrap_or(0);
        let is_fault = |setting: &Setting| setting.key.split('.').next() == Some("fault");
        let (faults, others): (Vec<_>, Vec<_>) = settings.iter().cloned().partition(is_fault);
        let mut system = if others.is_empty() { self.healthy.clone() } else { self.healthy.with(&others)? };
        if let Some(nodes) = nodes {
            system = system.with_nodes(nodes)?;
        }
        let system = self.add_faults(system.holding(ranks)?);
        let system = match &self.faults {
            _ if !faults.is_empty() => system.with(&faults),
            Some((_, source)) => System::check(&system.name, Arc::unwrap_or_clone(system.document), system.catalog)
                .map(|checked| System { edited: system.edited, ..checked })
                .map_err(|invalid| document::locate(source, invalid)),
            None => Ok(system),
        };
        system?.holding(ranks)
    }

    pub fn to_toml(&self) -> Result<String> {
        self.add_faults(self.healthy.clone()).to_toml()
    }

    /// To its document alone, unchecked.
    fn add_faults(&self, mut system: System) -> System {
        if let Some((faults, _)) = &self.faults {
            Arc::make_mut(&mut system.document).insert("fault".into(), faults.clone());
        }
        system
    }
}

impl From<System> for SystemFile {
    fn from(healthy: System) -> Self {
        Self { healthy, faults: None }
    }
}
