//! The manual is true. With `COLLSIM_UPDATE_MANUAL=1`, these tests rewrite what is generated in it.

mod commands;
mod links;
mod reference;

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::root;

/// The Markdown files under `folder`.
fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = entries.flat_map(|path| if path.is_dir() { pages_in(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

fn pages() -> Vec<PathBuf> {
    let beside_docs = ["README.md", "CHANGELOG.md", "validation/README.md", "benches/packets/README.md"];
    beside_docs.iter().map(|page| root().join(page)).chain(pages_in(&root().join("docs"))).collect()
}

fn blocks<'a>(text: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    text.split("```").filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Of a page's links and pictures.
fn targets(text: &str) -> impl Iterator<Item = &str> {
    text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0))
}

fn assert_is_current(path: &Path, current: &[u8]) {
    if std::env::var_os("COLLSIM_UPDATE_MANUAL").is_some() {
        fs::write(path, current).unwrap();
    }
    let stored = fs::read(path).unwrap_or_default();
    let [old, new] = [&stored, current].map(String::from_utf8_lossy);
    let first = old.lines().zip(new.lines()).find(|(old, new)| old != new);
    assert!(stored == current, "{} is out of date, so run with COLLSIM_UPDATE_MANUAL=1: {first:#?}", path.display());
}
