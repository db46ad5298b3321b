//! A request as a user would type it. A file's text goes by its name.

use serde_json::{Map, Value, json};

/// Where the command line must put what the page keeps.
const FITTED: &str = "fitted.toml";

const POSITIONAL: [&str; 4] = ["files", "study", "what", "kind"];

/// The options that are given, with lists kept and files named.
fn given(options: &Map<String, Value>) -> impl Iterator<Item = (&str, Value)> {
    fn named(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(named).collect(),
            Value::Object(file) => {
                let name = file.get("name").and_then(Value::as_str).unwrap_or("file");
                json!(if name.starts_with('-') { format!("./{name}") } else { name.into() })
            }
            other => other.clone(),
        }
    }
    let is_given = |value: &Value| !value.is_null() && *value != json!(false) && *value != json!([]);
    options.iter().filter(move |(_, value)| is_given(value)).map(|(key, value)| (key.as_str(), named(value)))
}

pub fn shell(command: &str, options: &Map<String, Value>) -> String {
    let mut words = vec!["collsim".to_owned(), command.into()];
    for (key, value) in given(options) {
        for item in value.as_array().cloned().unwrap_or(vec![value]) {
            words.extend((!POSITIONAL.contains(&key)).then(|| format!("--{}", key.replace('_', "-"))));
            words.extend((item != true).then(|| item.as_str().map_or(item.to_string(), String::from)));
        }
    }
    words.extend(["--out", FITTED].into_iter().filter(|_| command == "calibrate").map(String::from));
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// JSON's strings, numbers and lists are Python's too.
pub fn python(command: &str, options: &Map<String, Value>) -> String {
    let keyword =
        |(key, value): (&str, Value)| if value == true { format!("{key}=True") } else { format!("{key}={value}") };
    let out = (command == "calibrate").then(|| ("out", json!(FITTED)));
    format!("collsim.{command}({})", Vec::from_iter(given(options).chain(out).map(keyword)).join(", "))
}
