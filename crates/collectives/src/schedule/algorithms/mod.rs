//! The textbook and package algorithms, a file each. To add one, write its file and list it in [`ALL`].

mod bruck;
mod bucket;
mod circuit;
mod custom;
mod direct;
mod halving_doubling;
mod hierarchical;
mod level_choice;
mod lrab;
mod nest;
mod pairwise;
mod recursive_doubling;
mod ring;
mod survivors;
mod swing;
mod textbook;
mod tree;

pub use custom::Custom;
pub use direct::DIRECT;
pub use ring::RING;
pub use textbook::{Textbook, check_form, only_even};
pub use tree::TREE;

pub const ALL: &[Textbook] = &[
    lrab::LRAB,
    ring::RING,
    ring::BIDIRECTIONAL_RING,
    tree::TREE,
    recursive_doubling::RECURSIVE_DOUBLING,
    halving_doubling::HALVING_DOUBLING,
    direct::DIRECT,
    bucket::BUCKET,
    swing::SWING,
    swing::SWING_LATENCY,
    hierarchical::HIERARCHICAL,
    pairwise::PAIRWISE,
    bruck::BRUCK,
];
