//! Results go to standard output, and everything else to standard error.

use std::io::{self, Write};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::interrupts::Interrupts;
use crate::command::{Caller, Format, printable};
use crate::{Error, Result};

const STEPS: f64 = 1000.0;
const NOTICEABLE: Duration = Duration::from_secs(2);
/// Whoever has waited this long hears the notes at once, since one may be a reason to stop.
const LONG: Duration = Duration::from_secs(20);

pub struct Console {
    format: Format,
    is_verbose: bool,
    program: Vec<String>,
    /// Shown only on a terminal, and cleared when dropped.
    bar: OnceLock<ProgressBar>,
    /// Results that are shown only if the rest takes long.
    interim: Mutex<Vec<String>>,
    /// They wait, so that the answer comes first.
    notes: Mutex<Vec<String>>,
    interrupts: Interrupts,
}

impl Console {
    pub fn new(format: Format, is_verbose: bool, program: Vec<String>) -> Self {
        let (bar, interim, notes) = Default::default();
        Self { format, is_verbose, program, bar, interim, notes, interrupts: Interrupts::new() }
    }

    /// Clears the bar, and gives the notes that are still to be told.
    pub fn close(self) -> Vec<String> {
        self.take_notes()
    }

    fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.notes.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Caller for Console {
    fn note(&self, text: &str) {
        self.notes.note(text);
    }

    fn is_verbose(&self) -> Option<bool> {
        Some(self.is_verbose)
    }

    fn progress(&self, activity: &str, share: f64) {
        let bar = self.bar.get_or_init(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}");
            let bar = ProgressBar::new(STEPS as u64).with_finish(ProgressFinish::AndClear);
            bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            if !bar.is_hidden() {
                bar.enable_steady_tick(Duration::from_millis(250));
            }
            bar
        });
        if share == 0.0 {
            bar.set_message(activity.to_owned());
        }
        bar.set_position((share * STEPS) as u64);
        if bar.elapsed() > LONG {
            self.take_notes().iter().for_each(|text| bar.suspend(|| note(text)));
        }
    }

    fn interim(&self, text: &str) {
        let Some(bar) = self.bar.get() else { return };
        let mut waiting = self.interim.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.push(format!("so far: {text}"));
        if bar.elapsed() > NOTICEABLE {
            bar.suspend(|| waiting.drain(..).for_each(|line| say(&line)));
        }
    }

    fn is_cancelled(&self) -> bool {
        self.interrupts.is_caught()
    }

    fn saving(&self, has_begun: bool) {
        if has_begun { self.interrupts.hold() } else { self.interrupts.release() }
    }

    fn format(&self) -> Option<Format> {
        Some(self.format)
    }

    fn program(&self) -> Vec<String> {
        self.program.clone()
    }
}

/// A reader that has stopped reading is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = io::stdout().lock();
    match write(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::new(format!("cannot print: {cause}"))),
        _ => Ok(()),
    }
}

pub fn note(text: &str) {
    say(&format!("note: {text}"));
}

pub fn say(text: &str) {
    let lines: String = text.lines().map(|line| format!("{}\n", printable(line))).collect();
    // With standard error gone there is nobody left to tell.
    _ = io::stderr().write_all(lines.as_bytes());
}
