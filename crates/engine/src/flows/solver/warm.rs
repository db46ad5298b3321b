//! The solver's part in fetching state ahead of the events that need it.

use super::Solver;
use crate::flows::bundles::BundleId;
use crate::ids::ResourceId;
use crate::prefetch::prefetch;

impl Solver {
    /// Fetches `resources` and their lists into the cache.
    pub fn warm_up_resources(&self, resources: &[ResourceId]) {
        let resources = || resources.iter().map(|&resource| &self.resources[resource as usize]);
        prefetch(resources());
        prefetch(resources().filter_map(|resource| self.users.get(resource.first as usize)));
    }

    /// Fetches the first two resources of each of `bundles` into the cache, and leaves `bundles` empty.
    pub fn warm_up_routes(&self, bundles: &mut Vec<BundleId>) {
        prefetch(bundles.iter().map(|&bundle| &self.routes[bundle as usize]));
        bundles.iter_mut().for_each(|bundle| *bundle = self.routes[*bundle as usize].crossings.start);
        prefetch(bundles.iter().filter_map(|&first| self.crossings.get(first as usize)));
        let resource = |at: u32| self.crossings.get(at as usize).map(|it| &self.resources[it.resource as usize]);
        let resources = || bundles.iter().flat_map(|&first| [first, first + 1]).filter_map(resource);
        prefetch(resources());
        prefetch(resources().filter_map(|resource| self.users.get(resource.first as usize)));
        bundles.clear();
    }
}
