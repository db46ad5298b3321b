//! Ctrl-C and SIGTERM end the process at once, unless it has files to clear away first.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Once};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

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
            for signal in [SIGINT, SIGTERM] {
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
