//! Finding a GPU generation in the catalog.

use collsim_base::{Bandwidth, Error, Result};
use collsim_machine::{Catalog, Gpu, TypicalNode};

#[derive(Clone, Debug)]
pub struct Generation {
    /// As `nccl.gpu` takes it.
    pub name: String,
    pub node: TypicalNode,
    pub has_gpu_links: bool,
}

impl Generation {
    /// By its own name, or by the longest known part of a device's. Of equally long parts the later one wins, since
    /// a variant follows the model.
    pub fn of_device(device: &str, catalog: &Catalog) -> Option<Self> {
        let device = device.to_lowercase();
        let matches = catalog.gpus().flat_map(|(name, gpu)| {
            let parts = gpu.names.iter().map(String::as_str).chain([name]);
            let found = parts.filter_map(|part| Some((part.len(), device.rfind(&part.to_lowercase())?)));
            found.max().map(|quality| (quality, (name, gpu)))
        });
        matches.max_by_key(|&(quality, _)| quality).map(|(_, entry)| Self::new(entry, catalog))
    }

    pub fn of_compute_capability(capability: u32, catalog: &Catalog) -> Option<Self> {
        catalog.gpus().find(|(_, gpu)| gpu.compute_capability.contains(&capability)).map(|it| Self::new(it, catalog))
    }

    /// The slowest whose links carry `rate`, of those that are always on a switch.
    pub fn carrying(rate: Bandwidth, catalog: &Catalog) -> Option<Self> {
        let able = catalog.gpus().filter(|(_, gpu)| gpu.node.bandwidth >= rate && gpu.node.direct_up_to == 0);
        able.min_by_key(|(_, gpu)| gpu.node.bandwidth).map(|entry| Self::new(entry, catalog))
    }

    /// The one that stands for all GPUs that have only PCIe.
    pub fn slowest(catalog: &Catalog) -> Result<Self> {
        slowest(catalog).map(|entry| Self::new(entry, catalog)).ok_or_else(no_gpu)
    }

    pub fn new((name, gpu): (&str, &Gpu), catalog: &Catalog) -> Self {
        Self { name: name.into(), node: gpu.node, has_gpu_links: slowest(catalog).is_some_and(|it| it.0 != name) }
    }
}

fn slowest(catalog: &Catalog) -> Option<(&str, &Gpu)> {
    catalog.gpus().min_by_key(|(_, gpu)| gpu.node.bandwidth.bytes_per_second())
}

pub(super) fn no_gpu() -> Error {
    Error::new("the catalog has no GPU to assume")
}
