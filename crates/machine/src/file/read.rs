//! From a document to a system.

use std::sync::Arc;

use collsim_base::{Result, Source};
use toml::{Table, Value};

use super::base::Merged;
use crate::fabric::Invalid;
use crate::system::{Origin, Spec, System, Unknown};
use crate::{Catalog, document};

impl System {
    /// `name` stands unless the file gives one.
    pub fn parse(name: &str, source: &Source, catalog: Arc<Catalog>) -> Result<Self> {
        let mut merged = Merged::read(source, &catalog)?;
        Self::read(name, std::mem::take(&mut merged.document), catalog).map_err(|invalid| merged.locate(invalid))
    }

    pub(super) fn read(name: &str, mut document: Table, catalog: Arc<Catalog>) -> Result<Self, Invalid> {
        let (mut whole, own) = (document.clone(), document.get("nccl").and_then(Value::as_table));
        whole.extend(own.map(|own| catalog.nccl_table(own)).transpose()?.map(|it| ("nccl".into(), it.into())));
        let mut spec: Spec = document::typed(whole)?;
        if spec.base.is_some() {
            return Err(Invalid::new("base", "only a file can have a base", "name that system instead"));
        }
        let lacks = |key: &str| own.is_none_or(|own| !own.contains_key(key));
        spec.unknown = Unknown { nccl_version: lacks("version"), cpu: lacks("cpu") };
        document.retain(|key, _| !["edited", "format"].contains(&key));
        let spec = Arc::new(spec);
        Self::new(name, spec.clone(), Origin { document, spec, catalog }.into())
    }

    pub fn schema() -> schemars::Schema {
        document::schema::<Spec>()
    }
}
