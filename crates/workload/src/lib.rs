//! What a job asks of a machine, as a graph of kernels and calls: built from a model, or read from traces.

pub mod graph;
pub mod serving;
pub mod trace;
pub mod training;
