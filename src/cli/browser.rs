//! Opening the page in the user's browser.

use std::time::{Duration, Instant};

use super::interrupts::Interrupts;

/// For a browser to start and read the file.
const PATIENCE: Duration = Duration::from_secs(120);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// Returns when the file that leads there is gone again. Without a browser nothing happens, and the user opens the
/// printed address.
pub fn open(address: &str) {
    let interrupts = Interrupts::new();
    interrupts.hold();
    if let Ok(doorway) = collsim_serve::doorway(address)
        && open::that_detached(doorway.path()).is_ok()
    {
        let start = Instant::now();
        while !interrupts.is_caught() && start.elapsed() < PATIENCE {
            std::thread::sleep(BETWEEN_LOOKS);
        }
    }
    interrupts.release();
}
