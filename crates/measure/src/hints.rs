//! What the user says of a file.

use collsim_base::Collective;

/// What the user knows and a file may not say. What a file does say is never overridden.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// `--collective`
    pub collective: Option<Collective>,
    /// `--ranks`
    pub ranks: Option<u32>,
    /// `--nodes`
    pub nodes: Option<u32>,
    /// `--column NAME=HEADER`: the column headed `HEADER` is read as if it were headed `NAME`.
    pub columns: Vec<(String, String)>,
    /// For a table that is silent where the options are too.
    pub system: Option<WholeSystem>,
}

/// The usual call on all of a system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WholeSystem {
    pub collective: Collective,
    pub ranks: u32,
    pub nodes: u32,
}
