//! Bundles: connections with one route and one limit, whose flows therefore all go at one rate.
//!
//! The solver and the clock deal with a bundle as one. A flow that starts on a crowded link then moves the ends of a
//! few bundles, and not of every flow.

use rustc_hash::FxHashMap;

use crate::ids::{ConnectionId, NONE};
use crate::program::{Port, Program, slice};

pub(crate) type BundleId = u32;

/// Numbered by sender, so that the state which one lane needs lies together.
pub(crate) struct Bundles {
    /// `NONE` for a connection that nothing sends on.
    pub of_connection: Vec<BundleId>,
    /// A connection of each bundle.
    pub examples: Vec<ConnectionId>,
}

impl Bundles {
    /// Unless `merge`, each connection is a bundle of its own.
    pub fn of(program: &Program, merge: bool) -> Self {
        let mut bundles = Self { of_connection: vec![NONE; program.wires.len()], examples: Vec::new() };
        let mut known = FxHashMap::default();
        for &port in &program.ports {
            let Port::Out(id) = port else { continue };
            let (wire, next) = (&program.wires[id as usize], bundles.examples.len() as u32);
            let bundle = match merge && !wire.hops.is_empty() {
                true => *known.entry((wire.connection.limit, slice(&program.hops, &wire.hops))).or_insert(next),
                false => next,
            };
            if bundle == next {
                bundles.examples.push(id);
            }
            bundles.of_connection[id as usize] = bundle;
        }
        bundles
    }
}
