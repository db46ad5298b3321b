//! The commands that the manual shows in `console` blocks work as shown, in an empty folder.

use crate::common::{Folder, root};

const PAGES: [&str; 16] = [
    "docs/design.md",
    "README.md",
    "docs/system-files.md",
    "docs/fabrics.md",
    "docs/estimates.md",
    "docs/calibration.md",
    "docs/library.md",
    "docs/traces.md",
    "docs/packets.md",
    "docs/experts.md",
    "docs/guides/serving.md",
    "docs/guides/architect.md",
    "docs/guides/network-architect.md",
    "docs/guides/cluster-engineer.md",
    "docs/guides/library-tuner.md",
    "docs/guides/training-engineer.md",
];

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(root().join(page)).unwrap();
    text.split("```").filter_map(|block| Some(block.strip_prefix(language)?.trim().to_owned())).collect()
}

#[test]
fn shown_commands_run() {
    for page in PAGES {
        let (folder, blocks) = (Folder::new(), blocks(page, "console"));
        assert!(!blocks.is_empty(), "{page}");
        // A file that the reader is to save starts with its name.
        for file in self::blocks(page, "toml") {
            if let Some(name) = file.lines().next().unwrap().strip_prefix("# ") {
                folder.write(name, &file);
            }
        }
        for line in blocks.iter().flat_map(|block| block.lines()) {
            let output = folder.collsim(line.strip_prefix("collsim ").unwrap());
            assert!(
                output.status == 0 && !output.out.is_empty() && !output.err.contains("has no effect"),
                "{line}: {output:?}"
            );
        }
    }
}

#[test]
fn shown_system_files_load() {
    let files = ["docs/system-files.md", "docs/fabrics.md"].map(|page| blocks(page, "toml")).concat();
    assert_eq!(
        Vec::from_iter(files.iter().map(|text| crate::common::system(text).fabric().ranks())),
        [96, 256, 128, 512]
    );
}

#[test]
fn the_architects_guide_names_the_bottlenecks_that_its_command_finds() {
    let (folder, page) = (Folder::new(), "docs/guides/architect.md");
    let command = blocks(page, "console")[0].lines().next().unwrap().replacen("collsim ", "", 1);
    let rows = folder.write("design.toml", &blocks(page, "toml")[0]).collsim(&(command + " --format json")).json();
    let [small, large] = [0, 1].map(|row| rows[row]["explanation"]["what_if"][0]["key"].as_str().unwrap());
    let [small, large] = [small, large].map(|key| key.strip_prefix("board.").unwrap());
    let claim = format!("the board's {small} matters most at 1 KiB, and its {large} at 1 MiB");
    assert!(std::fs::read_to_string(root().join(page)).unwrap().contains(&claim), "{claim}");
}
