use std::path::Path;
use std::{fmt, io};

use crate::UnitError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, where, and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    key: Option<Box<str>>,
    message: String,
    place: Option<Box<Place>>,
    hint: Option<String>,
}

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option, or what a file holds, is wrong.
    Input,
    /// A file cannot be read or written.
    File,
    /// The work or an input is larger than a stated limit.
    Limit,
    /// A schedule that was to be timed gives wrong results.
    WrongSchedule,
    /// The caller has asked to stop.
    Cancelled,
}

/// A line of an input file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    pub text: String,
}

impl Error {
    #[doc(hidden)]
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Input, key: None, message: message.into(), place: None, hint: None }
    }

    #[doc(hidden)]
    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(message).counted_as(ErrorKind::Limit)
    }

    #[doc(hidden)]
    pub fn cannot(verb: &str, path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        move |cause| {
            Self::new(format!("cannot {verb} {}: {cause}", path.as_ref().display())).counted_as(ErrorKind::File)
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn blaming(self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn at(self, place: Place) -> Self {
        Self { place: Some(Box::new(place)), ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn counted_as(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Puts `subject` (a file, a row, an option) in front of the message.
    #[doc(hidden)]
    #[must_use]
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    /// The message and the hint, for where only text can pass.
    #[doc(hidden)]
    pub fn in_one_line(&self) -> String {
        format!("{}; {}", self.message, self.hint().unwrap_or_default())
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The option, or the key of a system, that is at fault, where one is known.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// The input file that is at fault, where a line of it is.
    pub fn file(&self) -> Option<&str> {
        self.place.as_ref().map(|place| place.file.as_str())
    }

    /// The line of that file, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.place.as_ref().map(|place| place.line)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n  --> {}:{}\n   | {}", place.file, place.line, place.text)?;
        }
        match &self.hint {
            Some(hint) => write!(f, "\n  hint: {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

impl From<UnitError> for Error {
    fn from(error: UnitError) -> Self {
        Self::new(error.message).with_hint(error.hint)
    }
}
