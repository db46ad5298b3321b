//! How to run a program.

/// How much of a run's history to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Record {
    #[default]
    Nothing,
    /// Fills [`crate::Ending::critical_path`].
    CriticalPath,
    /// Also fills [`crate::Ending::timeline`], and so takes no shortcut.
    Everything,
}

#[derive(Clone, Copy)]
pub struct Controls<'a> {
    /// Simulate one of each class of lanes that behave alike.
    pub fold: bool,
    /// Jump over the periods of a state that repeats.
    pub fast_forward: bool,
    pub record: Record,
    /// Fills [`crate::Ending::intervals`], and so jumps over nothing.
    pub log_meters: bool,
    /// Give up on a run that has more flows than this left after the shortcuts.
    pub max_flows: u64,
    /// And once the flows and the work of sharing among them have taken as long as so many flows.
    pub max_effort: u64,
    /// And on routes that cross more resources in all.
    pub max_hops: u64,
    /// Called now and then with the share of the flows that is done.
    pub progress: Option<&'a (dyn Fn(f64) + Sync)>,
    /// Asked every few milliseconds.
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Default for Controls<'_> {
    fn default() -> Self {
        Self {
            fold: true,
            fast_forward: true,
            record: Record::Nothing,
            log_meters: false,
            max_flows: u64::MAX,
            max_effort: u64::MAX,
            max_hops: u64::MAX,
            progress: None,
            is_cancelled: &|| false,
        }
    }
}
