//! Work runs on other threads, while the calling one watches for Ctrl-C without holding the GIL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use collsim::command::{Caller, Format};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// Cancelled work that takes longer to notice ends in the background, and writes nothing more.
const PATIENCE: Duration = Duration::from_millis(500);
/// As a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Each with its process, since a fork inherits a pool but not its threads. A call has a pool to itself, so that a short
/// one never waits behind a long one.
static IDLE_POOLS: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

#[derive(Default)]
pub struct Listener {
    format: Option<Format>,
    is_verbose: bool,
    program: Vec<String>,
    notes: Mutex<Vec<String>>,
    progress: Mutex<Option<(String, f64)>>,
    is_cancelled: AtomicBool,
    is_saving: AtomicBool,
}

impl Listener {
    pub fn new(format: Option<Format>, is_verbose: bool, program: Vec<String>) -> Arc<Self> {
        Arc::new(Self { format, is_verbose, program, ..Self::default() })
    }
}

impl Caller for Listener {
    fn note(&self, text: &str) {
        self.notes.note(text);
    }

    fn is_verbose(&self) -> Option<bool> {
        Some(self.is_verbose)
    }

    fn progress(&self, activity: &str, share: f64) {
        *lock(&self.progress) = Some((activity.into(), share));
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    fn saving(&self, has_begun: bool) {
        self.is_saving.store(has_begun, Ordering::Relaxed);
    }

    fn format(&self) -> Option<Format> {
        self.format
    }

    fn program(&self) -> Vec<String> {
        self.program.clone()
    }
}

/// What `work` gives, and its notes. An exception from a signal handler or from `progress` cancels it.
pub fn supervise<T: Send + 'static>(
    py: Python,
    listener: Arc<Listener>,
    progress: Option<Bound<PyAny>>,
    work: impl FnOnce(&dyn Caller) -> T + Send + 'static,
) -> PyResult<(T, Vec<String>)> {
    let (pool, caller, (sender, receiver)) = (idle_pool()?, Arc::clone(&listener), mpsc::channel());
    pool.spawn(move || _ = sender.send(work(&*caller)));
    let receiver = Mutex::new(receiver);
    let wait = |limit| py.detach(|| lock(&receiver).recv_timeout(limit));
    let look = || {
        py.check_signals()?;
        let news = lock(&listener.progress).take();
        progress.as_ref().zip(news).map_or(Ok(()), |(progress, news)| progress.call1(news).map(drop))
    };
    let result = loop {
        match wait(BETWEEN_LOOKS) {
            Ok(result) => break result,
            Err(mpsc::RecvTimeoutError::Disconnected) => return Err(PyRuntimeError::new_err("collsim has a bug")),
            Err(mpsc::RecvTimeoutError::Timeout) => look().inspect_err(|_| {
                listener.is_cancelled.store(true, Ordering::Relaxed);
                // The interpreter may end next, and must not while there are unfinished files.
                while wait(PATIENCE).err() == Some(mpsc::RecvTimeoutError::Timeout)
                    && listener.is_saving.load(Ordering::Relaxed)
                {}
            })?,
        }
    };
    lock(&IDLE_POOLS).push((std::process::id(), pool));
    look()?;
    Ok((result, std::mem::take(&mut lock(&listener.notes))))
}

fn idle_pool() -> PyResult<ThreadPool> {
    let own = lock(&IDLE_POOLS).pop_if(|(process, _)| *process == std::process::id());
    // Without a handler, a panic would end the interpreter.
    let new = || ThreadPoolBuilder::new().stack_size(STACK_BYTES).panic_handler(drop).build();
    own.map_or_else(new, |(_, pool)| Ok(pool)).map_err(|cause| PyRuntimeError::new_err(cause.to_string()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
