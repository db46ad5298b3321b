//! Ctrl-C, SIGTERM and SIGHUP end the process at once, unless it has files to clear away first.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Once};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// As POSIX numbers it. `signal_hook` lacks the name on Windows.
const SIGHUP: i32 = 1;

pub struct Interrupts {
    may_end: Arc<AtomicBool>,
    /// The signal's number, or 0.
    caught: Arc<AtomicUsize>,
    handled: Once,
}

impl Interrupts {
    pub fn new() -> Self {
        Self { may_end: Arc::new(true.into()), caught: Arc::default(), handled: Once::new() }
    }

    /// Until [`Self::release`], an interrupt is only noted. The handlers come no sooner than this, so that a job which
    /// was started to ignore interrupts does so while it computes.
    pub fn hold(&self) {
        self.may_end.store(false, SeqCst);
        self.handled.call_once(|| {
            for signal in heeded() {
                _ = flag::register_conditional_default(signal, Arc::clone(&self.may_end))
                    .and_then(|_| flag::register_usize(signal, Arc::clone(&self.caught), signal as usize));
            }
        });
    }

    pub fn is_caught(&self) -> bool {
        self.caught.load(SeqCst) != 0
    }

    /// Ends the process, as the signal would have, if one was caught.
    pub fn release(&self) {
        self.may_end.store(true, SeqCst);
        if self.is_caught() {
            _ = low_level::emulate_default_handler(self.caught.load(SeqCst) as i32);
        }
    }
}

/// A signal that is ignored, as SIGHUP is under `nohup`, stays so. Where the system does not tell which are, SIGHUP is
/// left alone.
fn heeded() -> Vec<i32> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let Some(ignored) = mask else { return vec![SIGINT, SIGTERM] };
    [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|signal| ignored & (1 << (signal - 1)) == 0).collect()
}
