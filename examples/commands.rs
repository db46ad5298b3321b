//! What the commands do, from a program: explain a call, and judge a log that is held in memory.

use std::sync::Mutex;

use collsim::Result;
use collsim::command::{Check, Format, Input, NcclTests, Report, Run};

fn main() -> Result<()> {
    let notes = Mutex::new(Vec::new());

    let mut run = Run::default();
    run.system.system = Some("sip6".into());
    run.system.set = vec!["sip.topology=mesh".into()];
    (run.size, run.explain) = (Some("1MiB".parse()?), true);
    println!("{}", run.call(&notes)?.render(Format::Table)?);

    let mut benchmark = NcclTests::default();
    benchmark.system.system = Some("v100x4".into());
    benchmark.command = vec!["all_reduce_perf -b 8 -e 128M -f 2 -g 4".into()];
    let mut check = Check::default();
    check.data.files = vec![Input::Text { text: benchmark.call(&notes)?.render(Format::Table)?, name: None }];
    println!("healthy: {}", check.call(&notes)?.is_yes());

    notes.into_inner().unwrap_or_default().iter().for_each(|note| println!("note: {note}"));
    Ok(())
}
