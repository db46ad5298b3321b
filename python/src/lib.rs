//! The native part of the Python module. Requests and results cross as JSON, so it knows no command.

mod worker;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use collsim::command::{Caller, Command, Format};
    use collsim::{Error, Result};
    use pyo3::prelude::*;
    use serde_json::json;

    use crate::worker::{Listener, supervise};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// What is printed, the plots, the notes, and the error as JSON if there is one.
    type Answer = (String, Vec<String>, Vec<String>, Option<String>);

    /// What a caller wants beside the result.
    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct Wishes {
        verbose: bool,
        show: bool,
    }

    #[pyfunction]
    fn call(
        py: Python,
        name: String,
        options: String,
        format: String,
        wishes: Wishes,
        program: Vec<String>,
        progress: Option<Bound<PyAny>>,
    ) -> PyResult<Answer> {
        let listener = Listener::new(format.parse().ok(), wishes.verbose, program);
        let work = move |caller: &dyn Caller| -> Result<_> {
            let format: Format = format.parse().map_err(|error: Error| error.blaming("format"))?;
            let options = serde_json::from_str(&options).map_err(|cause| Error::new(cause.to_string()))?;
            let report = Command::from_json(&name, options)?.call(caller)?;
            Ok((report.render(format)?, if wishes.show { report.plots()? } else { Vec::new() }))
        };
        let (result, notes) = supervise(py, listener, progress, work)?;
        Ok(match result {
            Ok((text, plots)) => (text, plots, notes, None),
            Err(error) => (String::new(), Vec::new(), notes, Some(fields(&error))),
        })
    }

    fn fields(error: &Error) -> String {
        let (text, kind) = (error.to_string(), error.kind().to_string());
        let (hint, key, file, line) = (error.hint(), error.key(), error.file(), error.line());
        json!({ "text": text, "kind": kind, "hint": hint, "key": key, "file": file, "line": line }).to_string()
    }

    /// What a command does, and the key and help of each of its options.
    #[pyfunction]
    fn help(name: &str) -> Option<(String, Vec<(String, String)>)> {
        let parser = collsim::cli::parser();
        let command = parser.find_subcommand(name)?;
        let options =
            command.get_arguments().filter_map(|it| Some((it.get_id().to_string(), it.get_help()?.to_string())));
        Some((command.get_about()?.to_string(), options.collect()))
    }

    #[pyfunction]
    fn main(py: Python, program: Vec<String>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| collsim::cli::main(program, arguments))
    }
}
