//! Errors that know their key.

use collsim_base::Error;

/// A fault in a description, and the dotted key (such as `level.1.ports`) that holds it.
#[derive(Debug)]
pub struct Invalid {
    pub key: String,
    pub error: Error,
}

impl Invalid {
    pub fn new(key: impl Into<String>, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { key: key.into(), error: Error::new(message).with_hint(hint) }
    }

    pub(super) fn within(self, table: &str, index: usize) -> Self {
        Self { key: format!("{table}.{index}.{}", self.key), ..self }
    }
}
