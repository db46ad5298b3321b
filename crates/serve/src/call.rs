//! One request of the library. Its answer is lines of JSON: progress and interim results, and then the whole or an error.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::body::{self, Body};
use axum::extract::rejection::BytesRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use collsim_facade::command::{Caller, Command, Format};
use collsim_facade::{Bytes, Error, Result};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::reproduce;

/// Of a request, with all its files.
pub const LARGEST: Bytes = Bytes::mib(32);
const COMMANDS: [&str; 11] =
    ["run", "verify", "show", "describe", "list", "schema", "check", "calibrate", "validate", "train", "design"];
const STACK: usize = 8 << 20;
const BETWEEN_REPORTS: Duration = Duration::from_millis(100);
const WIDTHS: [f64; 2] = [280.0, 1600.0];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    command: String,
    options: Map<String, Value>,
    /// Of the figures, in pixels, if it wants any.
    width: Option<f64>,
}

/// A browser that waits for an answer. It cancels by hanging up.
struct Browser {
    lines: UnboundedSender<String>,
    wants_figures: bool,
    notes: Mutex<Vec<String>>,
    reported: Mutex<Instant>,
}

impl Caller for Browser {
    fn note(&self, text: &str) {
        self.notes.note(text);
    }

    fn progress(&self, activity: &str, share: f64) {
        if let Ok(mut reported) = self.reported.try_lock()
            && reported.elapsed() >= BETWEEN_REPORTS
        {
            *reported = Instant::now();
            _ = self.lines.send(line("progress", json!({ "activity": activity, "share": share })));
        }
    }

    fn interim(&self, text: &str) {
        _ = self.lines.send(line("interim", text.into()));
    }

    fn is_cancelled(&self) -> bool {
        self.lines.is_closed()
    }

    fn format(&self) -> Option<Format> {
        (!self.wants_figures).then_some(Format::Json)
    }

    fn may_touch_files(&self) -> bool {
        false
    }
}

fn line(kind: &str, content: Value) -> String {
    format!("{}\n", json!({ kind: content }))
}

fn failure(error: Error) -> String {
    line("error", json!({ "text": error.to_string(), "key": error.key(), "file": error.file(), "line": error.line() }))
}

fn refused(status: StatusCode, text: String) -> Response {
    (status, failure(Error::new(text))).into_response()
}

pub async fn answer(bytes: Result<body::Bytes, BytesRejection>) -> Response {
    let request = match bytes.map(|bytes| serde_json::from_slice::<Request>(&bytes)) {
        Ok(Ok(request)) if COMMANDS.contains(&request.command.as_str()) => request,
        Ok(Ok(_)) => return refused(StatusCode::BAD_REQUEST, format!("the page has only {}", COMMANDS.join(", "))),
        Ok(Err(cause)) => return refused(StatusCode::BAD_REQUEST, cause.to_string()),
        Err(cause) => {
            return refused(cause.status(), format!("the request is cut off, or above the limit of {LARGEST}"));
        }
    };
    let (lines, mut sent) = unbounded_channel();
    tokio::task::spawn_blocking(move || {
        let (wants_figures, reported) = (request.width.is_some(), Instant::now().into());
        let browser = Browser { lines, wants_figures, notes: Mutex::default(), reported };
        let crashed = |_| Err(Error::new("collsim has a bug here, and the server's terminal shows where"));
        let result =
            catch_unwind(AssertUnwindSafe(|| on_own_threads(|| result(request, &browser)))).unwrap_or_else(crashed);
        _ = browser.lines.send(result.map_or_else(failure, |result| line("answer", result)));
    });
    let stream =
        futures_util::stream::poll_fn(move |context| sent.poll_recv(context).map(|it| it.map(Ok::<_, Infallible>)));
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(stream)).into_response()
}

/// In a pool that all requests shared, a small one would wait until a large one was done.
fn on_own_threads(work: impl FnOnce() -> Result<Value> + Send) -> Result<Value> {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK).build();
    pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?.install(work)
}

fn result(Request { command, options, width }: Request, browser: &Browser) -> Result<Value> {
    let (shell, python) = (reproduce::shell(&command, &options), reproduce::python(&command, &options));
    let report = Command::from_json(&command, options)?.call(browser)?;
    let figures = width.map(|width| report.figures(width.clamp(WIDTHS[0], WIDTHS[1]))).transpose()?;
    let plots = figures.as_ref().filter(|figures| figures.is_empty()).map(|_| report.plots()).transpose()?;
    Ok(json!({
        "result": serde_json::from_str::<Value>(&report.render(Format::Json)?).ok(),
        "text": report.render(Format::Table)?,
        "csv": report.render(Format::Csv)?,
        "figures": figures.unwrap_or_default(),
        "plots": plots.unwrap_or_default(),
        "notes": *browser.notes.lock().unwrap_or_else(PoisonError::into_inner),
        "shell": shell,
        "python": python,
    }))
}
