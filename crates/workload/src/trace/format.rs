//! The kinds of file that a trace comes in.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TraceFormat {
    Chakra,
    /// Chakra's file of communicator groups.
    Groups,
    Goal,
    /// PyTorch's.
    Profile,
    SimAi,
}
