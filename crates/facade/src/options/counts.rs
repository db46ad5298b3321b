//! `--job`: the ranks and nodes of single data files.

use std::path::Path;

use collsim_base::{Error, Result};

/// Of one file, or of those under one folder.
pub(crate) struct Counts<'a> {
    path: &'a Path,
    pub ranks: u32,
    pub nodes: u32,
}

impl<'a> Counts<'a> {
    pub fn parse(texts: &'a [String]) -> Result<Vec<Self>> {
        let one = |text: &'a str| {
            let (path, counts) = text.rsplit_once('=').filter(|(path, _)| !path.is_empty())?;
            let (ranks, nodes) = counts.split_once('/')?;
            let path = Path::new(path).strip_prefix(".").unwrap_or(path.as_ref());
            Some(Self { path, ranks: ranks.trim().parse().ok()?, nodes: nodes.trim().parse().ok()? })
        };
        let hint = "write it like osu-2.log=16/2";
        let wrong = |text| Error::new(format!("`{text}` is not FILE=RANKS/NODES")).with_hint(hint).blaming("job");
        texts.iter().map(|text| one(text).ok_or_else(|| wrong(text))).collect()
    }

    /// Refuses those of `texts` that are for none of the `files`.
    pub fn check(texts: &'a [String], files: &[String]) -> Result<()> {
        let idle = Self::parse(texts)?.into_iter().find(|counts| !files.iter().any(|file| counts.covers(file)));
        let refusal =
            |idle: Self| Error::new(format!("--job names {}, which is not among the data", idle.path.display()));
        idle.map_or(Ok(()), |idle| Err(refusal(idle).blaming("job")))
    }

    /// The folders above it need not be named.
    pub fn covers(&self, file: &str) -> bool {
        Path::new(file).ancestors().any(|path| path.ends_with(self.path))
    }
}
