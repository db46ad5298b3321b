use crate::named_enum;

named_enum! {
    /// How the members of one level are linked.
    pub enum Topology as "topology" {
        Ring = "ring",
        Mesh = "mesh",
        Torus = "torus",
        /// One link from each member to a non-blocking switch.
        Switch = "switch",
        /// A link between every two members.
        Full = "full",
        /// The links that a list names.
        Graph = "graph",
    }
}

impl Topology {
    /// Whether the dimensions of the level's shape matter, and not only their product.
    pub fn is_grid(self) -> bool {
        matches!(self, Self::Mesh | Self::Torus)
    }
}
