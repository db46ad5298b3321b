//! Reading what a design is asked: its goal, the work that it is timed on, and its ranges.

use collsim_base::{Source, Time, unknown_name};
use collsim_machine::{Fabric, Invalid, Setting};
use toml::{Table, Value};

use crate::Study;
use crate::axis::column;
use crate::goal::{Aim, Goal, Resource};
use crate::keys::NOT_FOR_TRAINING;
use crate::range::KeyRange;
use crate::study::{Brief, MixPart};

const KEYS_OF_PART: [&str; 17] = [
    "weight",
    "collective",
    "size",
    "tokens",
    "gating",
    "dtype",
    "algorithm",
    "schedule",
    "protocol",
    "queued",
    "workload",
    "parallel",
    "trace",
    "placement",
    "ranks",
    "seeds",
    "fidelity",
];
/// The other keys of the study hold for every part of the mix.
const OF_THE_DESIGN: [&str; 9] =
    ["goal", "mix", "set", "variant", "fault", "seed", "equal_wire", "compare", "tuner_file"];
const SYSTEMS_TO_TRY: usize = 2000;

impl Brief {
    /// `read` makes a study of a document.
    pub fn read(
        goal: Goal,
        document: &Table,
        ranges: Vec<KeyRange>,
        read: impl Fn(Table) -> Result<Study, Invalid>,
    ) -> Result<Self, Invalid> {
        goal.check()?;
        let entries = Vec::from_iter(
            document.get("mix").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_table),
        );
        let hint = r#"add [[mix]] with collective = "all_reduce" and size = "64 MiB", or with a workload or a trace"#;
        if entries.is_empty() {
            let key = if document.contains_key("mix") { "mix" } else { "goal" };
            return Err(Invalid::new(key, "the mix is empty, so there is nothing to time a design on", hint));
        }
        let is_several = |key: &&str| match document.get(*key) {
            Some(Value::Array(values)) => values.len() > 1,
            Some(Value::Table(named)) => named.len() > 1,
            _ => false,
        };
        if let Some(key) = ["fault", "seed", "ranks"].into_iter().find(is_several) {
            return Err(Invalid::new(
                key,
                format!("a design cannot choose its `{key}`"),
                "give one, and `seeds` to average over random draws; a sweep compares several",
            ));
        }
        let part = |(index, entry): (usize, &&Table)| {
            MixPart::read(entry, document, &read).map_err(|Invalid { key, error }| {
                let key = if key == "workload" && entry.contains_key("trace") { "trace".into() } else { key };
                let is_inherited = !entry.contains_key(&key) && document.contains_key(&key);
                Invalid { key: if is_inherited { key } else { format!("mix.{index}.{key}") }, error }
            })
        };
        let parts = entries.iter().enumerate().map(part).collect::<Result<Vec<_>, _>>()?;
        if parts.iter().all(|part| part.weight == 0.0) {
            return Err(Invalid::new(
                "mix.0.weight",
                "every weight of the mix is 0",
                "give some part a weight above 0",
            ));
        }
        Ok(Self { goal, parts, ranges })
    }

    /// The files that its parts name.
    pub fn inputs(&self) -> impl Iterator<Item = &Source> {
        self.parts.iter().flat_map(|part| &part.study.inputs)
    }

    /// Of its ranges, each at a place from 0 to 1.
    pub fn settings(&self, position: &[f64]) -> Vec<Setting> {
        self.ranges.iter().zip(position).map(|(range, &place)| range.at(place)).collect()
    }

    /// Refuses a goal that the systems of `study` give no figures for.
    pub fn check_prices(&self, study: &Study) -> Result<(), Invalid> {
        let (Goal { minimize, most, .. }, middle) = (self.goal, self.settings(&vec![0.5; self.ranges.len()]));
        let built =
            || (0..study.points().min(SYSTEMS_TO_TRY)).flat_map(|index| study.point(index).system_with(&middle));
        if let (None, Err(error)) = (built().next(), study.point(0).system_with(&middle)) {
            return Err(Invalid { key: error.key().map_or("set".into(), |key| format!("set.{key}")), error });
        }
        let need = |is_asked: bool, key: &str, keys: &str, is_known: fn(&Fabric) -> bool| match is_asked {
            true if !built().any(|system| is_known(system.fabric())) => Err(Invalid::new(
                key,
                format!("no level of the system has {keys}"),
                "add it to the system, or under [set]",
            )),
            _ => Ok(()),
        };
        let (prices, is_priced): (_, fn(&Fabric) -> bool) =
            ("a price: link_cost, port_cost or bandwidth_cost", |it| it.cost().is_some());
        need(most.get(Resource::Cost).is_some(), "goal.most.cost", prices, is_priced)?;
        need(minimize == Aim::Cost, "goal.minimize", prices, is_priced)?;
        need(most.get(Resource::Power).is_some(), "goal.most.power_w", "link_power or port_power", |it| {
            it.watts().is_some()
        })?;
        need(minimize == Aim::Energy, "goal.minimize", "energy, link_power or port_power", |it| {
            it.joules(&[], Time::ZERO).is_some()
        })
    }
}

impl MixPart {
    fn read(entry: &Table, design: &Table, read: impl Fn(Table) -> Result<Study, Invalid>) -> Result<Self, Invalid> {
        if let Some(key) = entry.keys().find(|key| !KEYS_OF_PART.contains(&key.as_str())) {
            return Err(Invalid { key: key.clone(), error: unknown_name("key of a mix", key, KEYS_OF_PART) });
        }
        let weight =
            entry.get("weight").map_or(Some(1.0), |it| it.as_float().or(it.as_integer().map(|whole| whole as f64)));
        let weight = weight.filter(|weight| (0.0..1e15).contains(weight));
        let weight =
            weight.ok_or_else(|| Invalid::new("weight", "a weight is a number from 0 up", "write weight = 0.7"))?;
        if entry.contains_key("trace") && entry.contains_key("workload") {
            return Err(Invalid::new(
                "trace",
                "a part of the mix is a workload or a trace",
                "give each its own [[mix]]",
            ));
        }
        let study = read(document_of(entry, design))?;
        let works = [column::SIZE, column::COLLECTIVE, column::WORKLOAD, column::FAILURE, column::RANKS];
        if let Some(axis) =
            study.axes.iter().find(|axis| axis.choices.len() > 1 && works.contains(&axis.column.as_str()))
        {
            return Err(Invalid::new(
                &axis.key,
                format!("a part of the mix has one `{}`", axis.key),
                "give each its own [[mix]]",
            ));
        }
        let words = ["collective", "size", "tokens", "workload", "trace", "placement"]
            .into_iter()
            .filter_map(|key| entry.get(key));
        let name = Vec::from_iter(words.map(|it| it.as_str().map_or_else(|| it.to_string(), String::from))).join(" ");
        Ok(Self { name, weight, study })
    }
}

/// The study of one `entry` of the mix, on one system that stands for all.
fn document_of(entry: &Table, design: &Table) -> Table {
    let (mut document, is_trace) = (design.clone(), entry.contains_key("trace"));
    let is_job = is_trace || entry.contains_key("workload");
    document.retain(|key, value| {
        if let ("system" | "nodes", Value::Array(values)) = (key, &mut *value) {
            values.truncate(1);
        }
        let is_all = value.as_array().is_some_and(|names| names.iter().any(|it| it.as_str() == Some("all")));
        let is_of_calls = NOT_FOR_TRAINING.contains(&key) || (key == "algorithm" && (is_all || is_trace));
        !(OF_THE_DESIGN.contains(&key) || (is_job && is_of_calls))
    });
    let own = entry.clone().into_iter().filter(|(key, _)| key != "weight");
    document.extend(own.map(|(key, value)| (if key == "trace" { "workload".into() } else { key }, value)));
    document
}
