//! What an input left open, and collsim filled in.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assumption {
    /// A few words that can stand in a list, such as `80 GiB a device`.
    pub gist: String,
    /// With the reason, and the way to say otherwise.
    pub sentence: String,
}

impl Assumption {
    pub fn new(gist: impl Into<String>, sentence: impl Into<String>) -> Self {
        Self { gist: gist.into(), sentence: sentence.into() }
    }
}
