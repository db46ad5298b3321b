//! The commands in a page's `console` blocks work as shown, one after another in an empty folder.

use std::fs;
use std::io::Read;
use std::path::Path;

use rayon::prelude::*;

use super::{assert_is_current, blocks, pages, targets};
use crate::common::{Folder, root, system};

/// Both streams, in the order in which a terminal shows them.
fn printed(folder: &Folder, line: &str) -> String {
    let ((mut reader, writer), mut text) = (std::io::pipe().unwrap(), String::new());
    let words = line.strip_prefix("collsim ").unwrap();
    let mut child = folder.command(words).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    reader.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success() && !text.contains("has no effect"), "{line}: {text}");
    text
}

/// A command after `$ ` is followed by what it prints. A block without `$ ` shows only commands.
fn with_outputs(folder: &Folder, block: &str) -> String {
    if !block.starts_with("$ ") {
        block.lines().for_each(|line| _ = printed(folder, line));
        return block.into();
    }
    let commands = block.lines().filter_map(|line| line.strip_prefix("$ "));
    Vec::from_iter(commands.map(|line| format!("$ {line}\n{}", printed(folder, line)))).join("\n")
}

fn check(page: &Path) {
    let (folder, text) = (Folder::new(), fs::read_to_string(page).unwrap());
    // A file that the reader is to save starts with its name.
    for file in blocks(&text, "toml") {
        if let Some(name) = file.lines().next().unwrap().strip_prefix("# ") {
            folder.write(name, file);
        }
    }
    let current = |part: &str| match part.strip_prefix("console\n") {
        Some(block) => format!("console\n{}", with_outputs(&folder, block)),
        None => part.into(),
    };
    assert_is_current(page, Vec::from_iter(text.split("```").map(current)).join("```").as_bytes());
    for (_, name) in targets(&text).filter_map(|target| target.split_once("pictures/")) {
        if let Ok(drawn) = fs::read(folder.path(name)) {
            assert_is_current(&root().join("docs/pictures").join(name), &drawn);
        }
    }
}

#[test]
fn commands_print_and_draw_what_is_shown() {
    pages().par_iter().for_each(|page| check(page));
}

#[test]
fn shown_system_files_load() {
    let read = |page: &str| fs::read_to_string(root().join("docs/reference").join(page)).unwrap();
    let text = read("system-files.md") + &read("fabrics.md");
    assert_eq!(Vec::from_iter(blocks(&text, "toml").map(|file| system(file).fabric().ranks())), [96, 256, 128, 512]);
}
