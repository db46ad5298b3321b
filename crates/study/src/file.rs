//! From a study file to its axes.

use std::collections::HashSet;

use collsim_base::{Bytes, Collective, Dtype, Error, Result, Sizes, Source, listed_or_all, unknown_name};
use collsim_collectives::Algorithm;
use collsim_collectives::msccl::Loaded;
use collsim_machine::{Invalid, Setting, SystemFile, document};
use collsim_sim::Placement;
use collsim_workload::trace::Recording;
use collsim_workload::training::{Defaults, Layout, Workload};
use serde_json::json;
use toml::{Table, Value};

use crate::Study;
use crate::axis::{AxisValue, StudyAxis, column, label};
use crate::keys::{File, NOT_FOR_TRAINING, empty_list};
use crate::range::KeyRange;
use crate::study::Brief;
use crate::wire::Budget;

/// Keys of a system whose single value is a list, so that only a list of lists is an axis.
const LIST_VALUED: [&str; 4] = [".shape", ".port_ranks", ".links", ".link"];
/// Keys that shape the report and no result.
const PRESENTATION: [&str; 4] = ["title", "description", "compare", "tuner_file"];

const ADD_GOAL: &str = r#"add [goal] with minimize = "time", and run `collsim design`"#;

/// Finds what a study names.
pub trait Resolver {
    fn system(&self, name_or_path: &str) -> Result<SystemFile>;
    /// With the files that it is made from.
    fn workload(&self, name_or_path: &str) -> Result<(Workload, Vec<Source>)>;
    /// `None` if `path` is no trace, and no folder of traces.
    fn trace(&self, path: &str) -> Result<Option<Recording>>;
    fn training_defaults(&self) -> Result<Defaults>;
    fn file(&self, path: &str) -> Result<Source>;
}

impl Study {
    /// `name` stands for the title unless the file gives one.
    pub fn parse(name: &str, source: &Source, library: &dyn Resolver) -> Result<Self> {
        let document = document::parse(source)?;
        let study = Reader::new(library).read(name, source, document).map_err(|invalid| locate(source, invalid))?;
        study.check_size().map_err(|error| error.about(&source.name))?;
        study.check_systems().map_err(|invalid| locate(source, invalid))?;
        Ok(study)
    }
}

struct Reader<'a> {
    library: &'a dyn Resolver,
    axes: Vec<StudyAxis>,
    systems: Vec<SystemFile>,
    inputs: Vec<Source>,
}

type Labelled = (serde_json::Value, AxisValue);

impl<'a> Reader<'a> {
    fn new(library: &'a dyn Resolver) -> Self {
        Self { library, axes: Vec::new(), systems: Vec::new(), inputs: Vec::new() }
    }

    fn read(mut self, name: &str, source: &Source, mut document: Table) -> Result<Study, Invalid> {
        let file = File::read(&mut document)?;
        let ranges = self.add_system_axes(&file, &document)?;
        let (brief, only_form) = match file.goal {
            Some(goal) => {
                let brief =
                    Brief::read(goal, &document, ranges, |part| Self::new(self.library).read(name, source, part))?;
                for input in brief.inputs() {
                    self.inputs.extend((!self.inputs.iter().any(|it| it.name == input.name)).then(|| input.clone()));
                }
                (Some(brief), None)
            }
            None if document.contains_key("mix") => return Err(Invalid::new("mix", "a mix needs a goal", ADD_GOAL)),
            None => (None, self.add_work_axes(&file, &document)?),
        };
        let compare = file.compare.iter().map(|key| self.column_to_compare(key)).collect::<Result<_>>();
        let wire = file.equal_wire.as_ref().map(|level| Budget::of(&self.systems[0].healthy, level));
        document.retain(|key, _| !PRESENTATION.contains(&key));
        Ok(Study {
            title: file.title.clone().unwrap_or_else(|| name.into()),
            compare: compare.map_err(at("compare"))?,
            source: Source::new(format!("{name}.toml"), &source.text),
            definition: document.to_string(),
            inputs: self.inputs,
            systems: self.systems,
            axes: self.axes,
            only_form,
            brief,
            wire: wire.transpose().map_err(at("equal_wire"))?,
            training: self.library.training_defaults().map_err(at("workload"))?,
            keys: file,
        })
    }

    /// Returns the collective of the first schedule file.
    fn add_work_axes(&mut self, file: &File, document: &Table) -> Result<Option<Collective>, Invalid> {
        let listed = listed_or_all(&file.algorithm).map_err(at("algorithm"))?;
        let schedules = self.schedules(file).map_err(at("schedule"))?;
        let all = listed.is_none().then(|| (json!("all"), AxisValue::AllAlgorithms));
        let named = listed.iter().flatten().chain(&schedules);
        let named = named.map(|it| (json!(it.name()), AxisValue::Algorithm(it.clone())));
        self.add_request_axes(file, all.into_iter().chain(named).collect())?;
        self.add_training_axes(file, document, listed.is_none())?;
        self.check_protocols(file, &listed.unwrap_or_default())?;
        Ok(schedules.first().and_then(Algorithm::only_form))
    }

    /// These come first, so that neighbouring points share their system. Returns the ranges, which are no axes.
    fn add_system_axes(&mut self, file: &File, document: &Table) -> Result<Vec<KeyRange>, Invalid> {
        let systems = self.systems(&file.system).map_err(at("system"))?;
        self.add("system", column::SYSTEM, systems)?;
        let mut ranges = Vec::new();
        for (key, mut value) in flattened(&file.set) {
            if KeyRange::is_in(&value) {
                if file.goal.is_none() {
                    return Err(Invalid::new(
                        format!("set.{key}"),
                        "a range needs a goal",
                        format!("list its values, or {ADD_GOAL}"),
                    ));
                }
                let range = KeyRange::read(&key, &value).map_err(at(&format!("set.{key}")))?;
                let Some(few) = range.listed() else {
                    ranges.push(range);
                    continue;
                };
                value = few.into();
            }
            let choice = |value: Value| (label(&value), AxisValue::Settings(vec![setting((key.clone(), value))]));
            let choices = values_of(&key, value).map_err(at(&format!("set.{key}")))?.into_iter().map(choice);
            self.add(&format!("set.{key}"), &key, choices)?;
        }
        let named = |key: &str| document.get(key).and_then(Value::as_table).into_iter().flatten();
        let settings = |keys: &Value| keys.as_table().into_iter().flat_map(flattened).map(setting).collect();
        let variants = named("variant").map(|(name, keys)| (json!(name), AxisValue::Settings(settings(keys))));
        self.add("variant", column::VARIANT, variants)?;
        self.add("nodes", column::NODES, file.nodes.iter().map(|&nodes| (json!(nodes), AxisValue::Nodes(nodes))))?;
        self.add("ranks", column::RANKS, file.ranks.iter().map(|&ranks| (json!(ranks), AxisValue::Ranks(ranks))))?;
        self.add("seed", column::SEED, file.seed.iter().map(|&seed| (json!(seed), AxisValue::Seed(seed))))?;
        let faults = named("fault").map(|(name, _)| (json!(name), AxisValue::Faults(file.fault[name].clone())));
        self.add("fault", column::FAULT, faults).map(|()| ranges)
    }

    fn add_request_axes(&mut self, file: &File, algorithms: Vec<Labelled>) -> Result<(), Invalid> {
        self.add("failure", column::FAILURE, file.failure.iter().map(|&it| (json!(it), AxisValue::Failure(it))))?;
        let placements =
            file.placement.iter().map(|name| Ok((json!(name), AxisValue::Placement(self.placement(name)?))));
        let placements = placements.collect::<Result<Vec<_>>>().map_err(at("placement"))?;
        self.add("placement", column::PLACEMENT, placements)?;
        let collectives = file.collective.iter().map(|&it| (json!(it), AxisValue::Collective(it)));
        self.add("collective", column::COLLECTIVE, collectives)?;
        self.add("algorithm", column::ALGORITHM, algorithms)?;
        self.add("protocol", column::PROTOCOL, file.protocol.iter().map(|&it| (json!(it), AxisValue::Protocol(it))))?;
        self.add("size", column::SIZE, sizes(&file.size, Bytes(1)).map_err(at("size"))?)?;
        let is_of_experts = |collective: &Collective| collective.is_of_experts();
        match file.gating {
            Some(gating) if file.collective.iter().all(is_of_experts) && !file.collective.is_empty() => {
                let token = gating.size(1, file.dtype.unwrap_or(Dtype::Bf16));
                self.add("tokens", column::SIZE, sizes(&file.tokens, token).map_err(at("tokens"))?)
            }
            None if file.tokens.is_empty() && !file.collective.iter().any(is_of_experts) => Ok(()),
            _ => Err(Invalid::new(
                "collective",
                "dispatch and combine, and only they, take `tokens` and `gating`",
                "write gating = { hidden = 7168, top_k = 8, experts = 256 }, and give them a study of their own",
            )),
        }
    }

    /// A study times either collectives or training steps.
    fn add_training_axes(&mut self, file: &File, document: &Table, all_algorithms: bool) -> Result<(), Invalid> {
        if file.workload.is_empty() {
            return match (file.parallel.is_empty(), file.size.is_empty() && file.tokens.is_empty()) {
                (false, _) => Err(Invalid::new("parallel", "a layout needs a workload", "add a line `workload = …`")),
                (_, true) => Err(Invalid::new("", "the key `size` is missing", r#"add a line size = "1KiB..1MiB""#)),
                _ => Ok(()),
            };
        }
        if let Some(key) = NOT_FOR_TRAINING.into_iter().find(|&key| document.contains_key(key)) {
            let message = format!("`{key}` has no effect on a training step");
            return Err(Invalid::new(key, message, "remove it, or `workload`"));
        }
        if all_algorithms {
            return Err(Invalid::new("algorithm", "a training step cannot try `all` algorithms", "list them by name"));
        }
        let workloads = file.workload.iter().map(|name| self.workload(name)).collect::<Result<Vec<_>>>();
        let workloads = workloads.map_err(at("workload"))?;
        let traces = workloads.iter().filter(|(_, choice)| matches!(choice, AxisValue::Trace(_))).count();
        let stranger = ["parallel", "algorithm"].into_iter().find(|&key| document.contains_key(key));
        if let Some(key) = stranger.or((traces < workloads.len()).then_some("workload")).filter(|_| traces > 0) {
            let message = "a trace has its own layout and the system's algorithms";
            return Err(Invalid::new(key, message, "give traces a study of their own"));
        }
        self.add("workload", column::WORKLOAD, workloads)?;
        let layouts = layouts(&file.parallel).map_err(at("parallel"))?;
        self.add("parallel", column::PARALLEL, layouts.into_iter().filter(|_| traces == 0))
    }

    fn workload(&mut self, written: &str) -> Result<Labelled> {
        if let Some(recording) = self.library.trace(written)? {
            self.inputs.push(Source::new(written, recording.digest()));
            return Ok((json!(written), AxisValue::Trace(recording.into())));
        }
        let (workload, sources) = self.library.workload(written)?;
        self.inputs.extend(sources);
        Ok((json!(workload.name), AxisValue::Workload(workload.into())))
    }

    fn schedules(&mut self, file: &File) -> Result<Vec<Algorithm>> {
        let schedule = |path: &String| {
            let source = self.library.file(path)?;
            self.inputs.push(Source::new(path, &source.text));
            Loaded::read(&source)?.unless_wrong(file.root).map(|custom| Algorithm::Custom(custom.named(path)))
        };
        file.schedule.iter().map(schedule).collect()
    }

    fn check_protocols(&self, file: &File, listed: &[Algorithm]) -> Result<(), Invalid> {
        let by_system = self.systems.iter().any(|it| it.healthy.has_gpus());
        if file.protocol.is_empty() || by_system || listed.iter().any(Algorithm::is_nccl) {
            return Ok(());
        }
        let hint = "they belong to the nccl algorithms, and to any schedule on GPUs";
        Err(Invalid::new("protocol", "no algorithm of this study has protocols", hint))
    }

    /// An axis without choices is none.
    fn add(&mut self, key: &str, column: &str, choices: impl IntoIterator<Item = Labelled>) -> Result<(), Invalid> {
        let (choices, mut seen) = (Vec::from_iter(choices), HashSet::new());
        if let Some((twice, _)) = choices.iter().find(|(label, _)| !seen.insert(label)) {
            return Err(Invalid::new(key, format!("`{key}` lists {twice} twice"), "list each value once"));
        }
        if !choices.is_empty() {
            if self.axes.iter().any(|axis| axis.column == column) {
                return Err(Invalid::new(key, format!("`{column}` is varied twice"), "keep one of the two"));
            }
            self.axes.push(StudyAxis { key: key.into(), column: column.into(), choices });
        }
        Ok(())
    }

    /// A system goes by its name or, if another has the same, as the study writes it.
    fn systems(&mut self, written: &[String]) -> Result<Vec<Labelled>> {
        self.systems = written.iter().map(|name| self.library.system(name)).collect::<Result<_>>()?;
        let mut choices = Vec::new();
        for (index, (system, written)) in self.systems.iter().zip(written).enumerate() {
            let name = system.healthy.name();
            let is_unique = self.systems.iter().filter(|other| other.healthy.name() == name).count() == 1;
            choices.push((json!(if is_unique { name } else { written }), AxisValue::System(index)));
            self.inputs.push(Source::new(written, system.to_toml()?));
        }
        Ok(choices)
    }

    fn placement(&mut self, name: &str) -> Result<Placement> {
        Placement::named(name, |path| {
            self.library.file(path).inspect(|it| self.inputs.push(Source::new(path, &it.text)))
        })
    }

    fn column_to_compare(&self, key: &str) -> Result<String> {
        let axes = self.axes.iter().filter(|axis| axis.column != column::SIZE);
        let named = axes.map(|axis| (axis.key.strip_prefix("set.").unwrap_or(&axis.key), &axis.column));
        let found = named.clone().find(|&(name, _)| name == key).map(|(_, column)| column.clone());
        found.ok_or_else(|| unknown_name("axis to compare", key, named.map(|(name, _)| name)))
    }
}

fn at(key: &str) -> impl FnOnce(Error) -> Invalid {
    |error| Invalid { key: key.into(), error }
}

/// An error within another file keeps its place there, and a key of `[set]` may be one quoted word.
fn locate(source: &Source, invalid: Invalid) -> Error {
    let quoted = invalid.key.strip_prefix("set.").and_then(|key| {
        let starts_with_key = |line: &str| line.trim_start().split(['"', '\'']).take(2).eq(["", key]);
        source.text.lines().position(starts_with_key)
    });
    match quoted {
        _ if invalid.error.line().is_some() => invalid.error,
        Some(index) => invalid.error.at(source.line(index + 1)),
        None => document::locate(source, invalid),
    }
}

/// Dotted keys, whether they were written in quotes or as tables.
fn flattened(table: &Table) -> Vec<(String, Value)> {
    let entries = table.iter().flat_map(|(key, value)| match value {
        Value::Table(inner) if !KeyRange::is_in(value) => {
            flattened(inner).into_iter().map(|(rest, it)| (format!("{key}.{rest}"), it)).collect()
        }
        _ => vec![(key.clone(), value.clone())],
    });
    entries.collect()
}

fn values_of(key: &str, value: Value) -> Result<Vec<Value>> {
    let takes_list = LIST_VALUED.iter().any(|end| key.ends_with(end));
    let is_list_of_numbers = |item: &Value| item.get(0).is_some_and(Value::is_integer);
    match value {
        Value::Array(items) if items.is_empty() => Err(empty_list()),
        Value::Array(items) if key.ends_with(".twist") && items.iter().all(is_list_of_numbers) => {
            Ok(vec![items.into()])
        }
        Value::Array(items) if !takes_list || items.iter().any(Value::is_array) => Ok(items),
        single => Ok(vec![single]),
    }
}

/// Empty text removes the key, as it does in `--set`.
fn setting((key, value): (String, Value)) -> Setting {
    Setting { key, value: (value.as_str() != Some("")).then_some(value) }
}

fn layouts(names: &[String]) -> Result<Vec<Labelled>> {
    Ok(match listed_or_all::<Layout>(names)?.filter(|listed| !listed.is_empty()) {
        Some(listed) => listed.into_iter().map(|it| (json!(it), AxisValue::Layout(Some(it)))).collect(),
        None => vec![(json!("all"), AxisValue::Layout(None))],
    })
}

/// Ascending, from counts of a `unit`. Ranges may overlap.
fn sizes(written: &[Value], unit: Bytes) -> Result<Vec<Labelled>> {
    let mut sizes = std::collections::BTreeSet::new();
    for value in written {
        sizes.extend(value.as_str().map_or_else(|| value.to_string(), String::from).parse::<Sizes>()?.0);
    }
    Ok(sizes.into_iter().map(|count| unit * count.0).map(|size| (json!(size.0), AxisValue::Size(size))).collect())
}
