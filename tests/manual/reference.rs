//! Two pages are generated: the commands from their help, and the keys from the schemas.

use serde_json::Value;

use super::assert_is_current;
use crate::common::{collsim, root};

const COMMANDS: &str = "# Commands

This page is generated from `collsim COMMAND --help`. The [README](../../README.md#manual) lists the pages that explain each command.
";

const KEYS: &str = "# Keys

This page is generated from the schemas that `collsim schema` prints. Sizes, rates and times are written
[with their units](system-files.md#units). The tables that only `calibrate` writes, and those with NCCL's own constants, are left to the
schemas.
";

const LEFT_TO_SCHEMAS: [&str; 7] =
    ["calibration", "training.fit", "training.gpu", "training.workload", "nccl.rules", "nccl.search", "nccl.tuner"];
/// Longer lists are mostly other spellings.
const MOST_CHOICES: usize = 12;

#[test]
fn the_page_of_commands_is_their_help() {
    let mut parser = collsim::cli::parser().term_width(110).disable_help_subcommand(true);
    parser.build();
    let section = |command: &mut clap::Command| {
        let help = command.render_help().to_string();
        format!("\n## `{}`\n\n```text\n{}\n```\n", command.get_name(), help.trim_end())
    };
    let page = COMMANDS.to_owned() + &String::from_iter(parser.get_subcommands_mut().map(section));
    assert_is_current(&root().join("docs/reference/commands.md"), page.as_bytes());
}

/// What a schema stands for, behind its references and its being optional.
fn resolved<'a>(schema: &'a Value, file: &'a Value) -> &'a Value {
    let referred = schema["$ref"].as_str().and_then(|path| file.pointer(&path[1..]));
    let wrapped = schema.pointer("/allOf/0").or(schema.pointer("/anyOf/0"));
    referred.or(wrapped).map_or(schema, |inner| resolved(inner, file))
}

fn choices<'a>(schema: &'a Value, file: &'a Value) -> Vec<&'a str> {
    let (schema, list) = (resolved(schema, file), |list: &'a Value| list.as_array().into_iter().flatten());
    let own = list(&schema["enum"]).chain([&schema["const"]]).filter_map(Value::as_str);
    own.chain(list(&schema["oneOf"]).chain(schema.get("items")).flat_map(|it| choices(it, file))).collect()
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

/// A table of a file, with the headings of all that have the same keys.
struct Section {
    headings: Vec<String>,
    text: String,
}

fn add_sections(sections: &mut Vec<Section>, heading: String, prefix: &str, table: &Value, file: &Value) {
    let keys = table["properties"].as_object().unwrap();
    let row = |(key, schema): (&String, &Value)| {
        assert!(description(schema).ends_with('.'), "{prefix}{key} needs a sentence that describes it");
        let names = Vec::from_iter(choices(schema, file).iter().map(|name| format!("`{name}`")));
        let values = (1..=MOST_CHOICES).contains(&names.len()).then(|| format!(" Values: {}.", names.join(", ")));
        format!("| `{key}` | {}{} |\n", description(schema), values.unwrap_or_default())
    };
    let rows = format!("| key | meaning |\n|---|---|\n{}", String::from_iter(keys.iter().map(row)));
    match sections.iter_mut().find(|section| section.text.ends_with(&rows)) {
        // Its description is of one table, and would not suit the others.
        Some(same) => {
            same.text = rows;
            same.headings.push(heading);
        }
        None => sections.push(Section { headings: vec![heading], text: format!("{}\n\n{rows}", description(table)) }),
    }
    for (key, schema) in keys {
        let (path, schema) = (format!("{prefix}{key}"), resolved(schema, file));
        let forms = [
            (format!("`[{path}]`"), schema),
            (format!("`[[{path}]]`"), resolved(&schema["items"], file)),
            (format!("`[{path}.NAME]`"), resolved(&schema["additionalProperties"], file)),
        ];
        let inner = forms.into_iter().find(|(_, inner)| inner["properties"].is_object());
        if let Some((heading, inner)) = inner.filter(|_| !LEFT_TO_SCHEMAS.contains(&path.as_str())) {
            add_sections(sections, heading, &format!("{path}."), inner, file);
        }
    }
}

#[test]
fn the_page_of_keys_describes_each_key_of_the_schemas() {
    let mut page = KEYS.to_owned();
    let kinds = [("system", "System"), ("study", "Study"), ("workload", "Workload"), ("jobs", "Jobs")];
    for (kind, title) in kinds {
        let (file, mut sections) = (collsim(&format!("schema {kind}")).json(), Vec::new());
        add_sections(&mut sections, format!("{title} files"), "", &file, &file);
        for (index, Section { headings, text }) in sections.iter().enumerate() {
            page += &format!(
                "\n{} {}\n\n{}",
                if index == 0 { "##" } else { "###" },
                headings.join(", "),
                text.trim_start()
            );
        }
    }
    assert_is_current(&root().join("docs/reference/keys.md"), page.as_bytes());
}
