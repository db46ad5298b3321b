//! Timing whole processes on one thread. Needs GNU time.
#![allow(dead_code)]

use std::error::Error;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub const SWITCH: &str = "--system benches/switch.toml";

pub struct Timed {
    pub seconds: f64,
    pub mebibytes: f64,
    /// Null unless it printed JSON.
    pub output: Value,
}

pub fn once(program: &str, arguments: &str) -> Result<Timed> {
    let mut command = Command::new("time");
    command.args(["-f", "%M", program]).args(arguments.split(' ')).env("RAYON_NUM_THREADS", "1");
    let started = Instant::now();
    let output = command.current_dir(env!("CARGO_MANIFEST_DIR")).output()?;
    let (seconds, errors) = (started.elapsed().as_secs_f64(), String::from_utf8(output.stderr)?);
    let kibibytes: f64 = errors.lines().last().filter(|_| output.status.success()).ok_or(errors.as_str())?.parse()?;
    Ok(Timed {
        seconds,
        mebibytes: kibibytes / 1024.0,
        output: serde_json::from_slice(&output.stdout).unwrap_or_default(),
    })
}

/// The best of up to five runs; a slow one is run once.
pub fn timed(program: &str, arguments: &str) -> Result<Timed> {
    let first = once(program, arguments)?;
    (0..if first.seconds < 1.0 { 4 } else { 0 }).try_fold(first, |best, _| {
        once(program, arguments).map(|next| if next.seconds < best.seconds { next } else { best })
    })
}

pub fn collsim(arguments: &str) -> Result<Timed> {
    timed(env!("CARGO_BIN_EXE_collsim"), arguments)
}

pub fn run(arguments: &str) -> Result<Timed> {
    collsim(&format!("run --format json {arguments}"))
}
