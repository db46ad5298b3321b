use std::fmt;
use std::path::Path;
use std::str::FromStr;

use collsim_base::{Error, Result};
use serde::{Deserialize, Serialize};

/// Every `count`th point of a study. Dealing them round gives each shard its share of the slow ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    count: usize,
    /// From 1.
    number: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { count: 1, number: 1 };

    pub(crate) fn points(self, total: usize) -> impl Iterator<Item = usize> {
        (self.number - 1..total).step_by(self.count)
    }

    /// The shard of the same split that holds `point`.
    pub(crate) fn sibling_with(self, point: usize) -> Self {
        Self { number: point % self.count + 1, ..self }
    }

    pub(crate) fn file_name(self) -> String {
        format!("shard-{}-of-{}.jsonl", self.number, self.count)
    }

    /// Whether `path` is named as the journal of some shard.
    pub(crate) fn is_file(path: &Path) -> bool {
        let numbers = || path.file_name()?.to_str()?.strip_prefix("shard-")?.strip_suffix(".jsonl");
        numbers().is_some_and(|numbers| numbers.replace("-of-", "/").parse::<Self>().is_ok())
    }
}

impl FromStr for Shard {
    type Err = Error;

    /// Shard 0 is the last, so that job arrays may count from 0 or from 1.
    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split_once('/').and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)));
        match numbers {
            Some((0, count @ 1..)) => Ok(Self { count, number: count }),
            Some((number @ 1.., count)) if number <= count => Ok(Self { count, number }),
            _ => Err(Error::new(format!("`{text}` is no shard")).with_hint("write I/N with I from 1 to N, as in 2/3")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
