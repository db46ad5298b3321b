use crate::named_enum;

named_enum! {
    /// How NCCL signals that data has arrived.
    #[non_exhaustive]
    pub enum Protocol as "protocol" {
        Ll = "ll",
        Ll128 = "ll128",
        Simple = "simple",
    }
}
