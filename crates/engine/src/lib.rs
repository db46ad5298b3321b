//! Lanes, flows and shared resources in simulated time.
//!
//! A [`Program`] is a set of lanes, each running a short [`Code`] with loops. Lanes pass messages over FIFO
//! connections. While a message leaves, it is a flow that holds every resource on its connection's route at one
//! max-min fair rate, or a share of that where the route is spread over many paths. All arithmetic is on integers and
//! no result depends on the order of simultaneous events.

mod bundles;
mod code;
mod fold;
mod groups;
mod journal;
mod machine;
mod outcome;
mod prefetch;
mod program;
mod queue;
mod solver;
mod spreads;

pub use code::{Code, MeterId, Phase, PortId, Tag};
use fold::Folded;
pub use journal::{Activity, Span, Stretch};
use machine::Machine;
pub use outcome::{Awaited, Failure, Interval, Outcome, Waiter};
pub use program::{BarrierId, Connection, ConnectionId, Delivery, LaneId, Port, Program, ProgramBuilder, ResourceId};
pub use spreads::SpreadId;

/// How much of a run's history to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Record {
    #[default]
    Nothing,
    /// Fills [`Outcome::critical_path`].
    CriticalPath,
    /// Also fills [`Outcome::timeline`], and so takes no shortcut.
    Everything,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Simulate one of each class of lanes that behave alike.
    pub fold: bool,
    /// Jump over the periods of a state that repeats.
    pub fast_forward: bool,
    pub record: Record,
    /// Fills [`Outcome::intervals`], and so jumps over nothing.
    pub log_meters: bool,
    /// Give up on a run that has more flows than this left after the shortcuts.
    pub max_flows: u64,
    /// Called now and then with the share of the flows that is done.
    pub progress: Option<&'a (dyn Fn(f64) + Sync)>,
    /// Asked every few milliseconds.
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Default for Options<'_> {
    fn default() -> Self {
        let (record, log_meters, max_flows) = (Record::Nothing, false, u64::MAX);
        Self { fold: true, fast_forward: true, record, log_meters, max_flows, progress: None, is_cancelled: &|| false }
    }
}

/// Runs `program` until its last lane ends.
pub fn run(program: &Program, options: &Options) -> Result<Outcome, Failure> {
    let shortcuts = options.record != Record::Everything && !options.log_meters;
    let options = Options { fast_forward: options.fast_forward && shortcuts, ..*options };
    match (options.fold && shortcuts).then(|| Folded::of(program)).flatten() {
        Some(folded) => folded.unfold(Machine::new(&folded.program, &options).run(&options)),
        None => Machine::new(program, &options).run(&options),
    }
}
