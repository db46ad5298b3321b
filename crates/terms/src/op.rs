use crate::named_enum;

named_enum! {
    /// How a reduction combines elements.
    #[derive(Default)]
    pub enum Op as "reduction operation" {
        #[default]
        Sum = "sum",
        Prod = "prod",
        Max = "max",
        Min = "min",
        Avg = "avg",
        MulSum = "mulsum",
    }
}
