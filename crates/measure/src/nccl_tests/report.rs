//! The reports that rccl-tests writes beside its log, as CSV or JSON.

use std::collections::HashMap;

use collsim_base::{Bytes, Error, Result, counted};
use serde_json::{Map, Value};

use super::words::is_unmodelled;
use crate::input::{DataFormat, DataInput, excerpt, parse_field};
use crate::timings::{CallFacts, micros};
use crate::{Library, Measurement, Run, Timings, WrongResults, limits};

pub const FORMAT: DataFormat<Timings> = DataFormat { name: "rccl-tests report", recognises, read };

/// One result, under names in lower case.
struct Entry {
    line: usize,
    fields: HashMap<String, String>,
}

fn recognises(input: &DataInput) -> bool {
    input.text.trim_start().trim_start_matches('"').starts_with("numCycle")
        || (is_json(input) && input.text.contains("\"numCycle\""))
}

fn is_json(input: &DataInput) -> bool {
    input.text.trim_start().starts_with(['[', '{'])
}

fn read(input: &DataInput) -> Result<Timings> {
    let entries = if is_json(input) { of_json(input) } else { of_csv(input) }?;
    let is_in_place = |entry: &Entry| entry.get(&["inplace"]).is_ok_and(|flag| flag != "0");
    let only_in_place = entries.iter().all(is_in_place);
    if only_in_place {
        input.note(1, "the report has only in-place times, so those are read");
    }
    let mut runs = Vec::new();
    for entries in entries.chunk_by(|a, b| a.test().ok() == b.test().ok()) {
        let (line, mut rows, mut wrong_results) = (entries[0].line, Vec::new(), Vec::new());
        if let Some(test) = entries[0].test().ok().filter(|test| is_unmodelled(test)) {
            input.leave_out(line, format_args!("collsim does not model {test}"));
            continue;
        }
        for entry in entries {
            let row = entry.measurement().map_err(|error| input.locate(entry.line, error))?;
            let count = entry.number(&["wrong", "#wrong"]).ok().filter(|&count| count > 0);
            wrong_results.extend(count.map(|_| WrongResults { size: row.size, count, line: row.line }));
            rows.extend((only_in_place || !is_in_place(entry)).then_some(row));
        }
        wrong_results.dedup_by_key(|wrong| wrong.size);
        runs.push(Run { library: Some(Library::Nccl), wrong_results, ..Run::of(line, rows) });
    }
    runs.iter().for_each(|run| input.note_unused_hints(run));
    input.timings(runs)
}

/// A list of objects or, from earlier releases, one object after another.
fn of_json(input: &DataInput) -> Result<Vec<Entry>> {
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let entry = |object: Map<String, Value>| Entry {
        line: 1,
        fields: object.into_iter().map(|(name, value)| (name.to_lowercase(), text(value))).collect(),
    };
    let objects: serde_json::Result<Vec<_>> = match input.text.trim_start().starts_with('[') {
        true => serde_json::from_str(&input.text),
        false => serde_json::Deserializer::from_str(&input.text).into_iter().collect(),
    };
    let objects = objects.map_err(|cause| input.error(cause.line(), excerpt(&cause.to_string())))?;
    limits::rows(objects.len())?;
    Ok(objects.into_iter().map(entry).collect())
}

fn of_csv(input: &DataInput) -> Result<Vec<Entry>> {
    let (mut names, mut entries) = (Vec::new(), Vec::new());
    for (line, text) in input.lines().filter(|(_, text)| text.contains(char::is_alphanumeric)) {
        let mut cells = Vec::from_iter(text.split([',', ';', '\t']).map(|cell| cell.trim().trim_matches('"')));
        if cells[0] == "numCycle" {
            names = cells.into_iter().map(str::to_lowercase).collect();
            continue;
        }
        // With MPI the third cell is the node count, which has no heading.
        let nodes =
            (cells.len() == names.len() + 1 && cells.len() > 2).then(|| ("nodes".into(), cells.remove(2).into()));
        if cells.len() != names.len() {
            return Err(input.error(
                line,
                format!("the row has {} but the header has {}", counted(cells.len(), "cell"), names.len()),
            ));
        }
        let fields = names.iter().cloned().zip(cells.into_iter().map(String::from)).chain(nodes).collect();
        entries.push(Entry { line, fields });
        limits::rows(entries.len()).map_err(|error| input.locate(line, error))?;
    }
    Ok(entries)
}

impl Entry {
    fn get(&self, names: &[&str]) -> Result<&str> {
        let found = names.iter().find_map(|name| self.fields.get(*name));
        found.map(String::as_str).ok_or_else(|| Error::new(format!("the result has no `{}`", names[0])))
    }

    fn test(&self) -> Result<&str> {
        self.get(&["name", "collective"])
    }

    fn number(&self, names: &[&str]) -> Result<u64> {
        parse_field(format_args!("`{}`", names[0]), self.get(names)?)
    }

    /// The report's ranks are MPI's processes. Without MPI it has neither those nor nodes.
    fn measurement(&self) -> Result<Measurement> {
        let count = |name| self.get(&[name]).map_or(Ok(1), |_| self.number(&[name]));
        let (gpus, processes) = (limits::count("GPUs", self.number(&["gpusperrank", "gpus"])?)?, count("ranks")?);
        let nodes =
            self.number(&["nodes"]).or_else(|_| count("rankspernode").map(|each| processes.div_ceil(each.max(1))));
        let setting = CallFacts {
            collective: Some(self.test()?.parse()?),
            ranks: Some(limits::count("ranks", processes.saturating_mul(gpus.into()))?),
            nodes: Some(limits::count("nodes", nodes?)?),
        };
        Ok(Measurement {
            dtype: self.get(&["type"])?.parse()?,
            op: self.get(&["redop"])?.parse().unwrap_or_default(),
            gpus_per_process: Some(gpus),
            ..setting.measurement(Bytes(self.number(&["size"])?), micros(self.get(&["time"])?, 0), self.line)?
        })
    }
}
