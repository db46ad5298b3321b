//! A system file whose faults wait, since they may name ranks that only the resized system has.

use std::sync::Arc;

use collsim_base::{Result, Source};

use super::Setting;
use super::base::Merged;
use crate::system::System;
use crate::{Catalog, document};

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
            System::read(name, std::mem::take(&mut merged.document), catalog).map_err(|it| merged.locate(it))?;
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
        let system = system.holding(ranks)?;
        let system = match &self.faults {
            _ if !faults.is_empty() => system.reread(self.with_faults(system.document()?), &faults, true),
            Some((_, source)) => {
                let mut document = self.with_faults(system.document()?);
                document.insert("edited".into(), system.spec().changes.clone().into());
                System::read(system.name(), document, system.catalog().clone())
                    .map_err(|it| document::locate(source, it))
            }
            None => Ok(system),
        };
        system?.holding(ranks)
    }

    pub fn to_toml(&self) -> Result<String> {
        Ok(self.with_faults(self.healthy.to_table()?).to_string())
    }

    fn with_faults(&self, mut document: toml::Table) -> toml::Table {
        document.extend(self.faults.as_ref().map(|(faults, _)| ("fault".into(), faults.clone())));
        document
    }
}

impl From<System> for SystemFile {
    fn from(healthy: System) -> Self {
        Self { healthy, faults: None }
    }
}
