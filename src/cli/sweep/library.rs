//! Finding what a study names.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use collsim_study::Library;
use collsim_system::System;
use collsim_terms::{Result, Source};
use collsim_training::{Defaults, Workload};

use crate::bundled;
use crate::cli::train;

/// What is bundled, and files by their path from the study's folder.
pub struct Beside<'a> {
    study: &'a Path,
    inputs: RefCell<Vec<PathBuf>>,
}

impl<'a> Beside<'a> {
    pub fn new(study: &'a Path) -> Self {
        Self { study, inputs: vec![study.into()].into() }
    }

    /// The study and the files that it named.
    pub fn into_inputs(self) -> Vec<PathBuf> {
        self.inputs.into_inner()
    }

    fn path(&self, written: &str) -> PathBuf {
        let path = self.study.parent().unwrap_or(self.study).join(written);
        self.inputs.borrow_mut().push(path.clone());
        path
    }

    /// A plain word that names no file stays a name, so that a misspelt one gets its suggestion.
    fn name_or_path(&self, folder: &str, written: &str) -> String {
        let path = self.path(written);
        let is_bundled = bundled::names_in(folder).any(|name| name == written);
        let is_name = is_bundled || !(path.exists() || written.contains(['.', '/']));
        if is_name { written.into() } else { path.to_string_lossy().into() }
    }
}

impl Library for Beside<'_> {
    fn system(&self, name_or_path: &str) -> Result<System> {
        bundled::system(&self.name_or_path(bundled::SYSTEMS, name_or_path))
    }

    fn workload(&self, name_or_path: &str) -> Result<(Workload, Source)> {
        let (name, source) =
            bundled::find("workload", train::WORKLOADS, &self.name_or_path(train::WORKLOADS, name_or_path))?;
        Ok((Workload::parse(&name, &source)?, source))
    }

    fn training_defaults(&self) -> Result<Defaults> {
        Ok(train::setup()?.defaults)
    }

    fn file(&self, path: &str) -> Result<Source> {
        Source::read(&self.path(path))
    }
}
