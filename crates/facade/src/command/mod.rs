//! A request and a result for each command. Both are owned and serializable, and a result serializes as what
//! `--format json` prints.
//!
//! ```
//! use collsim::command::{Format, Report, Run};
//!
//! let mut run = Run::default();
//! run.system.system = Some("sip6".into());
//! run.size = Some("1KiB..4KiB".parse()?);
//! assert_eq!(run.call(&())?.render(Format::Csv)?.lines().count(), 4);
//! # Ok::<(), collsim::Error>(())
//! ```

pub(crate) mod calibrate;
mod check;
mod decode;
mod describe;
mod design;
mod import;
mod keywords;
mod list;
mod nccl_tests;
mod queues;
mod replay;
mod report;
mod run;
mod schema;
mod show;
pub(crate) mod sweep;
mod train;
pub(crate) mod usable;
mod validate;
mod verify;
mod words;

use collsim_base::Result;
#[doc(hidden)]
pub use collsim_base::printable;
pub use collsim_base::{Dtype, Fidelity, Gate, Op, Sizes};
pub use collsim_report::Format;
pub use collsim_workload::training::{Framework, Precision};
pub use report::{Report, Rows};
use serde::{Deserialize, Serialize};

use crate::options::given;
pub use crate::options::{
    CallOptions, DataOptions, Effort, ExpertOptions, JobOptions, Overwrite, Pictures, SystemOptions, WorkloadOptions,
};
use crate::task::Task;
pub use crate::task::{Caller, Input};

macro_rules! commands {
    ($($module:ident::$request:ident -> $result:ty,)+) => {
        $(pub use $module::$request;)+

        /// Any request.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
        #[cfg_attr(feature = "clap", derive(clap::Subcommand))]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        #[non_exhaustive]
        pub enum Command { $($request($request),)+ }

        impl Command {
            /// Carries it out.
            pub fn call(&self, caller: &dyn Caller) -> Result<Box<dyn Report>> {
                Ok(match self { $(Self::$request(request) => Box::new(request.call(caller)?),)+ })
            }
        }

        $(impl $request {
            /// Carries it out.
            pub fn call(&self, caller: &dyn Caller) -> Result<$result> {
                let task = Task::new(caller, given(self));
                let result = self.run(&task);
                task.note_idle(&["force"], result.is_ok() && !task.has_forced.get(), "where no file is in the way");
                task.tell_assumptions();
                // Work that was cut short may have been taken for a row without a result.
                task.options().proceed().and(result)
            }
        })+
    };
}

commands! {
    run::Run -> Predictions,
    sweep::Sweep -> Swept,
    design::Design -> Designed,
    calibrate::Calibrate -> Fit,
    validate::Validate -> Validated,
    check::Check -> Health,
    import::Import -> Imported,
    nccl_tests::NcclTests -> Benchmark,
    replay::Replay -> Replayed,
    train::Train -> Steps,
    decode::Decode -> Decoded,
    verify::Verify -> Proof,
    describe::Describe -> Description,
    list::List -> Rows,
    show::Show -> Shown,
    schema::Schema -> Shown,
}

pub use calibrate::Fit;
pub use check::Health;
pub use decode::Decoded;
pub use describe::Description;
pub use design::Designed;
pub use import::Imported;
pub use nccl_tests::Benchmark;
pub use replay::Replayed;
pub use run::Predictions;
pub use show::Shown;
pub use sweep::Swept;
pub use train::Steps;
pub use validate::Validated;
pub use verify::Proof;
