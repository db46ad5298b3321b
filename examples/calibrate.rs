//! From measurements to a prediction at scale. Takes logs or tables as arguments, or else a bundled table.

use collsim::{Bytes, HoldOut, Measurements, Request, Result};

fn main() -> Result<()> {
    let mut files: Vec<_> = std::env::args_os().skip(1).collect();
    if files.is_empty() {
        files.push(concat!(env!("CARGO_MANIFEST_DIR"), "/validation/sophia-a100/sophia-a100.csv").into());
    }
    let measured = Measurements::read(files)?;
    let fit = measured.calibrate(None, HoldOut::Sizes)?;
    measured.notes().iter().chain(&fit.notes).for_each(|note| println!("note: {note}"));
    if let Some(errors) = fit.held_out {
        println!("held out: {errors}");
    }
    let prediction = fit.system.with_nodes(64)?.simulate(&Request::new(Bytes::gib(1)).queued(true))?;
    println!("1 GiB on 64 nodes: {:.0} us", prediction.time.us());
    Ok(())
}
