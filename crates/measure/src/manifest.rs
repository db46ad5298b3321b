//! The record of an experiment: `key=value` lines, among them numbered nccl-tests commands.

use std::collections::HashSet;

use collsim_base::{Error, Result};

use crate::input::{DataFormat, DataInput};
use crate::limits;
use crate::nccl_tests::Command;
use crate::nccl_tests::words::{is_unmodelled, only_test};

pub const FORMAT: DataFormat<Manifest> = DataFormat { name: "run manifest", recognises, read };

const MOST_COMMANDS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    /// In the file's order.
    pub commands: Vec<NumberedCommand>,
    /// The rank count, if the manifest states it.
    pub world_size: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumberedCommand {
    /// 7 for `command_07`.
    pub number: u32,
    pub command: Command,
    pub line: usize,
}

fn recognises(input: &DataInput) -> bool {
    input.lines().filter_map(|(_, text)| entry(text)).any(|(key, _)| command_number(key).is_some())
}

fn read(input: &DataInput) -> Result<Manifest> {
    let mut manifest = Manifest { commands: Vec::new(), world_size: None };
    let mut numbers = HashSet::new();
    for (line, text) in input.lines().filter(|(_, text)| !text.is_empty()) {
        let Some((key, value)) = entry(text).filter(|_| !text.starts_with('#')) else {
            input.leave_out(line, "it is a comment, or not of the form `key=value`");
            continue;
        };
        if let Some(number) = command_number(key) {
            if !numbers.insert(number) {
                return Err(input.error(line, format!("there is an earlier command {number}")));
            }
            if numbers.len() > MOST_COMMANDS {
                return Err(input.error(line, format!("there are more than {MOST_COMMANDS} commands")));
            }
            if let Some(test) = only_test(&Vec::from_iter(value.split_whitespace())).filter(|it| is_unmodelled(it)) {
                input.leave_out(line, format_args!("collsim does not model {test}_perf"));
                continue;
            }
            let command = command(value).map_err(|error| input.locate(line, error))?;
            manifest.commands.push(NumberedCommand { number, command, line });
        } else if key.eq_ignore_ascii_case("world_size") {
            let ranks = value.parse().map_err(|_| Error::new("world_size is not a whole number"));
            let ranks = ranks.and_then(|ranks| limits::count("world_size", ranks));
            manifest.world_size = Some(ranks.map_err(|error| input.locate(line, error))?);
        } else if key.to_lowercase().starts_with("command") {
            input.leave_out(line, "its key is not `command_` and a number");
        }
    }
    Ok(manifest)
}

fn entry(text: &str) -> Option<(&str, &str)> {
    text.split_once('=').map(|(key, value)| (key.trim(), value.trim()))
}

fn command_number(key: &str) -> Option<u32> {
    key.split_once('_').filter(|(word, _)| word.eq_ignore_ascii_case("command"))?.1.parse().ok()
}

fn command(text: &str) -> Result<Command> {
    let split = |text| shlex::split(text).ok_or_else(|| Error::new("the command has an unclosed quotation mark"));
    match &split(text)?[..] {
        // The whole command is in quotes.
        [only] => Command::parse(&split(only)?),
        words => Command::parse(words),
    }
}
