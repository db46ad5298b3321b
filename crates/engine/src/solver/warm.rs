//! The solver's part in fetching state ahead of the events that need it.

use super::Solver;
use crate::bundles::BundleId;
use crate::groups::touch;
use crate::program::ResourceId;

impl Solver {
    /// Fetches `resources` and their lists into the cache.
    pub fn warm_up_resources(&self, resources: &[ResourceId]) {
        touch(resources.iter().map(|&resource| self.users[self.resources[resource as usize].first as usize].into()));
    }

    /// Fetches the first two resources of each of `bundles` into the cache, and leaves `bundles` empty.
    pub fn warm_up_routes(&self, bundles: &mut Vec<BundleId>) {
        bundles.iter_mut().for_each(|bundle| *bundle = self.routes[*bundle as usize].crossings.start);
        let resource = |at: u32| self.crossings.get(at as usize).map(|it| &self.resources[it.resource as usize]);
        touch(bundles.iter().map(|&first| self.crossings.get(first as usize).map_or(0, |it| it.place.into())));
        let resources = || bundles.iter().flat_map(|&first| [first, first + 1]).filter_map(resource);
        touch(resources().map(|resource| resource.level));
        touch(resources().map(|resource| self.users.get(resource.first as usize).map_or(0, |&it| it.into())));
        bundles.clear();
    }
}
