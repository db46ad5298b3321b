//! SimAI's workloads: a row for each layer, which all ranks run.

use std::collections::{BTreeMap, BTreeSet};

use collsim_base::{Collective, Error, Result, Time, counted};

use crate::graph::TimeKind;
use crate::trace::gap::Gap;
use crate::trace::recording::{NodeWork, RankGroup, RankPart, TraceCensus, TraceNode};
use crate::trace::{Recording, TraceInput};

const TENSOR_KEY: &str = "model_parallel_NPU_group";
/// The passes of a row.
const FORWARD: usize = 0;
const INPUT_GRADIENT: usize = 1;
const WEIGHT_GRADIENT: usize = 2;
const FIELDS: usize = 12;

/// What a layer does in one of its three passes.
struct Pass {
    time: Time,
    collective: String,
    bytes: u64,
}

struct Row {
    line: u32,
    name: String,
    passes: [Pass; 3],
    update: Time,
}

fn number(word: &str) -> Result<u64> {
    let whole = word.parse::<f64>().ok().filter(|number| (0.0..1e18).contains(number));
    whole
        .map(|number| number as u64)
        .ok_or_else(|| Error::new(format!("`{}` is not a time or a size", word.chars().take(40).collect::<String>())))
}

fn row(words: &[&str], line: u32) -> Result<Row> {
    if words.len() != FIELDS {
        return Err(Error::new(format!("a row has {FIELDS} fields, and this one {}", words.len()))
            .with_hint("is the file cut off?"));
    }
    let time = |at: usize| number(words[at]).map(|ns| Time::from_ns(1) * ns);
    let pass = |at: usize| {
        let collective = words[at + 1].to_uppercase();
        Ok::<_, Error>(Pass { time: time(at)?, collective, bytes: number(words[at + 2])? })
    };
    Ok(Row { line, name: words[0].into(), passes: [pass(2)?, pass(5)?, pass(8)?], update: time(11)? })
}

/// Whether `text` starts with a workload's header: a policy with the tensor groups, or a policy and the count of rows.
pub(crate) fn starts(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let [header, count] = [(); 2].map(|()| lines.next().unwrap_or_default());
    let is_policy =
        ["MICRO", "DATA", "MODEL", "HYBRID_", "DISTRIBUTED_INFERENCE"].iter().any(|it| header.starts_with(it));
    header.contains(TENSOR_KEY) || (is_policy && count.parse::<u64>().is_ok())
}

/// The words of the first line: a policy, and keys with their values.
#[derive(Default)]
struct Header(Vec<String>);

impl Header {
    /// The numbers from the one after `key` on.
    fn after(&self, key: &str) -> impl Iterator<Item = Result<u64>> {
        self.0.iter().skip_while(move |word| *word != key).skip(1).map(|word| number(word))
    }

    fn given(&self, key: &str) -> Result<Option<u64>> {
        self.after(key).next().transpose()
    }

    fn degree(&self, key: &str) -> Result<u32> {
        Ok(self.given(key)?.unwrap_or(1).clamp(1, 1 << 24) as u32)
    }

    /// A count, and then so many rows.
    fn rows(&self, key: &str) -> Result<BTreeSet<usize>> {
        let count = self.given(key)?.unwrap_or(0) as usize;
        self.after(key).skip(1).take(count).map(|row| Ok(row? as usize)).collect()
    }

    /// Tensor, data, expert, and the data group of an expert.
    fn groups(&self) -> Result<[RankGroup; 4]> {
        let policy = self.0.first().map_or("", String::as_str);
        if policy == "MICRO" || self.given(TENSOR_KEY)?.is_none() {
            return Ok(
                [(); 4].map(|()| if policy.starts_with("HYBRID") { RankGroup::Unstated } else { RankGroup::Whole })
            );
        }
        let (tp, ep, stages) = (self.degree(TENSOR_KEY)?, self.degree("ep")?, self.degree("pp")?);
        let groups = [(1, Some(tp)), (tp, None), (tp, Some(ep)), (tp.saturating_mul(ep), None)];
        Ok(groups.map(|(stride, size)| RankGroup::Strided { stride, size, stages }))
    }
}

pub(crate) fn read(input: TraceInput, recording: &mut Recording) -> Result<()> {
    let (file, mut header, mut declared, mut rows) = (input.name.clone(), Header::default(), None, Vec::new());
    input.for_lines(|line, at| {
        match &Vec::from_iter(line.split_whitespace())[..] {
            [] => {}
            words if header.0.is_empty() => {
                header.0.extend(words.iter().map(|word| word.trim_end_matches(':').to_owned()))
            }
            [count] if declared.is_none() => declared = Some(number(count)?),
            words => rows.push(row(words, at)?),
        }
        recording.admit(7 * rows.len(), 0)
    })?;
    if declared != Some(rows.len() as u64) {
        let declared = declared.map_or("no count of".into(), |count| count.to_string());
        return Err(Error::new(format!(
            "{file} declares {declared} and has {}",
            rows.len(),
            declared = counted(declared, "row")
        ))
        .with_hint("is it cut off?"));
    }
    let counts = [("rows".into(), rows.len() as u64)].into();
    let mut census = TraceCensus { file: file.clone(), counts, ..TraceCensus::default() };
    let calls = rows.iter().flat_map(|row| &row.passes).filter(|pass| pass.collective != "NONE");
    calls.for_each(|pass| census.collective(&pass.collective, pass.bytes));
    recording.censuses.push(census);
    Writer::write(&file, &header, &rows, recording).map_err(|error| error.about(&file))
}

struct Writer<'a> {
    recording: &'a mut Recording,
    groups: [u32; 4],
    part: RankPart,
    /// What the device did last.
    last: Option<u32>,
    /// The reductions of the weights' gradients, which run beside what follows.
    overlapped: Vec<u32>,
}

impl Writer<'_> {
    fn write(file: &str, header: &Header, rows: &[Row], recording: &mut Recording) -> Result<()> {
        header.given("all_gpus")?.map(|ranks| recording.set_ranks(file, ranks)).transpose()?;
        let (groups, part) = (header.groups()?.map(|it| recording.group(it)), RankPart::new(file, 0));
        let mut writer = Writer { recording, groups, part, last: None, overlapped: Vec::new() };
        if let stages @ 2.. = header.degree("pp")? {
            let chunks = f64::from(header.degree("ga")?) * f64::from(header.degree("vpp")?);
            writer.bubble(rows, f64::from(stages - 1) / chunks)?;
            writer.part.gaps.entry(Gap::BetweenStages).or_default().untimed += 2.0 * chunks;
        }
        rows.iter().try_for_each(|row| writer.pass(row, FORWARD))?;
        let (checkpoints, recomputing) = (header.rows("checkpoints")?, header.rows("checkpoint_initiates")?);
        for (index, row) in rows.iter().enumerate().rev() {
            let saved = checkpoints.range(..=index).last().filter(|_| recomputing.contains(&index));
            rows[*saved.unwrap_or(&index)..index].iter().try_for_each(|row| writer.pass(row, FORWARD))?;
            writer.pass(row, INPUT_GRADIENT)?;
            writer.pass(row, WEIGHT_GRADIENT)?;
        }
        let update = writer.compute("update", 0, rows.iter().map(|row| row.update).sum())?;
        writer.part.dependencies.extend(writer.overlapped.iter().map(|&call| [update, call]));
        writer.recording.add(writer.part)
    }

    /// While the pipeline fills and drains, a stage waits for the others to do this `share` of the passes.
    fn bubble(&mut self, rows: &[Row], share: f64) -> Result<()> {
        let time = rows.iter().flat_map(|row| &row.passes).map(|pass| pass.time).sum::<Time>();
        self.compute("pipeline bubble", 0, time.scaled(share))?;
        self.recording.admit((2.0 * share * rows.len() as f64).min(1e15) as usize, 0)?;
        let mut counts = BTreeMap::<_, f64>::new();
        let blocking = rows.iter().flat_map(|row| &row.passes[..WEIGHT_GRADIENT]);
        blocking.for_each(|pass| *counts.entry((&pass.collective, pass.bytes)).or_default() += 1.0);
        for ((name, bytes), count) in counts.into_iter().filter(|((name, bytes), _)| *name != "NONE" && *bytes > 0) {
            let (whole, rest) = ((count * share) as usize, (count * share).fract());
            for bytes in std::iter::repeat_n(bytes, whole).chain([(bytes as f64 * rest) as u64]) {
                self.collective(name, 0, bytes, FORWARD)?;
            }
        }
        Ok(())
    }

    fn pass(&mut self, row: &Row, pass: usize) -> Result<()> {
        let Pass { time, collective, bytes } = &row.passes[pass];
        self.compute(&row.name, row.line, *time)?;
        self.collective(collective, row.line, *bytes, pass)
    }

    fn compute(&mut self, name: &str, line: u32, time: Time) -> Result<u32> {
        let (queue, label) = (self.part.queue("device", None)?, self.recording.label(name, TimeKind::Compute));
        let node = self.add(TraceNode::compute(line.into(), queue, label, time))?;
        Ok(*self.last.insert(node))
    }

    fn collective(&mut self, name: &str, line: u32, bytes: u64, pass: usize) -> Result<()> {
        if name == "NONE" || bytes == 0 {
            return Ok(());
        }
        let (collective, group) = match name.split_once('_') {
            Some((collective, "EP")) => (collective, 2),
            Some((collective, "DP_EP")) => (collective, 3),
            _ => (name, usize::from(pass == WEIGHT_GRADIENT)),
        };
        let collective = match collective {
            "ALLREDUCE" => Collective::AllReduce,
            "ALLGATHER" => Collective::AllGather,
            "REDUCESCATTER" => Collective::ReduceScatter,
            "ALLTOALL" => Collective::AllToAll,
            _ => {
                self.part.gaps.entry(Gap::UnknownToSimAi).or_default().untimed += 1.0;
                return Ok(());
            }
        };
        let queue = match pass {
            WEIGHT_GRADIENT => self.part.queue("gradients", Some(group as u32)),
            _ => self.part.queue("device", None),
        }?;
        let (label, with) = (self.recording.label(collective.name(), TimeKind::Communication), self.groups[group]);
        let work = NodeWork::Collective(collective);
        let node = self.add(TraceNode { work, queue, with, amount: bytes, tag: 0, id: line.into(), label })?;
        match pass {
            WEIGHT_GRADIENT => self.overlapped.push(node),
            _ => self.last = Some(node),
        }
        Ok(())
    }

    fn add(&mut self, node: TraceNode) -> Result<u32> {
        self.recording.admit(self.part.nodes.len(), 0)?;
        Ok(self.part.add(node, self.last))
    }
}
