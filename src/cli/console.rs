//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::time::Duration;

use collsim_report::{Format, Table};
use collsim_terms::{Error, Result, printable};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// A reader that has stopped reading is no error.
pub fn print(text: impl AsRef<str>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_ref().as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Error::new(format!("cannot print: {cause}"))),
        _ => Ok(()),
    }
}

/// Prints `rows`. The terminal table leaves out the `details` columns, to stay readable.
pub fn print_rows(rows: impl IntoIterator<Item = impl Serialize>, details: &[&str], format: Format) -> Result<()> {
    print(Table::of(rows)?.without(if format == Format::Table { details } else { &[] }).render(format))
}

pub fn say(text: impl Display) {
    let lines: String = text.to_string().lines().map(|line| format!("{}\n", printable(line))).collect();
    // With standard error gone there is nobody left to tell.
    _ = std::io::stderr().write_all(lines.as_bytes());
}

pub fn note(text: impl Display) {
    say(format!("note: {text}"));
}

/// A bar of `steps` steps, shown only on a terminal and cleared when dropped.
pub fn progress(label: &'static str, steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}");
    let bar = ProgressBar::new(steps).with_message(label).with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar
}
