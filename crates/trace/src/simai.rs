//! SimAI's workloads: a row for each layer, which all ranks run.

use collsim_graph::Kind;
use collsim_terms::{Collective, Error, Result};
use collsim_units::Time;

use crate::recording::{Census, Group, Node, Part, Work};
use crate::{Input, Recording};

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
    /// Forward, for the input's gradient, and for the weights'.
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
        Ok::<_, Error>(Pass {
            time: time(at)?,
            collective: words[at + 1].to_uppercase(),
            bytes: number(words[at + 2])?,
        })
    };
    Ok(Row { line, name: words[0].into(), passes: [pass(2)?, pass(5)?, pass(8)?], update: time(11)? })
}

pub(crate) fn read(input: Input, recording: &mut Recording) -> Result<()> {
    let (file, mut header, mut declared, mut rows) = (input.name.clone(), Vec::new(), None, Vec::new());
    input.for_lines(|line, at| {
        match &Vec::from_iter(line.split_whitespace())[..] {
            [] => {}
            words if header.is_empty() => header.extend(words.iter().map(|word| word.trim_end_matches(':').to_owned())),
            [count] if declared.is_none() => declared = Some(number(count)?),
            words => rows.push(row(words, at)?),
        }
        recording.admit(7 * rows.len(), 0)
    })?;
    if declared != Some(rows.len() as u64) {
        let declared = declared.map_or("no count of".into(), |count| count.to_string());
        return Err(
            Error::new(format!("{file} declares {declared} rows and has {}", rows.len())).with_hint("is it cut off?")
        );
    }
    let given =
        |key: &str| header.array_windows().find(|[name, _]| name == key).map(|[_, value]| number(value)).transpose();
    let degree = |key: &str| {
        Ok::<_, Error>(given(key).map_err(|error| error.about(&file))?.unwrap_or(1).clamp(1, 1 << 24) as u32)
    };
    let (tp, ep, pp) = (degree("model_parallel_NPU_group")?, degree("ep")?, degree("pp")?);
    given("all_gpus")?.map(|ranks| recording.set_ranks(&file, ranks)).transpose()?;
    if pp > 1 {
        let bubble = 100.0 * f64::from(pp - 1) / f64::from(degree("ga")?) / f64::from(degree("vpp")?);
        recording.note(&format!("{file} has no pipeline's messages, so each stage runs by itself; SimAI's formula adds a bubble of {bubble:.1}%"));
    }
    if given("checkpoints")? > Some(0) {
        recording.note(&format!("the checkpoints of {file} are not recomputed"));
    }
    let groups = [(1, Some(tp)), (tp, None), (tp, Some(ep)), (tp.saturating_mul(ep), None)];
    let groups = groups.map(|(stride, size)| recording.group(Group::Strided { stride, size, stages: pp }));
    let census = Census { file: file.clone(), ..Census::default() };
    Writer { recording, groups, census, part: Part { file, ..Part::default() }, last: None }.write(&rows)
}

struct Writer<'a> {
    recording: &'a mut Recording,
    /// Tensor, data, expert, and the data group of an expert.
    groups: [u32; 4],
    census: Census,
    part: Part,
    /// What the device did last.
    last: Option<u32>,
}

impl Writer<'_> {
    /// Only the weights' gradients are reduced beside what follows.
    fn write(mut self, rows: &[Row]) -> Result<()> {
        let (device, mut overlapped) = (self.part.queue("device", None)?, Vec::new());
        for (row, pass) in rows.iter().map(|row| (row, 0)).chain(rows.iter().rev().flat_map(|row| [(row, 1), (row, 2)]))
        {
            let label = self.recording.label(&row.name, Kind::Compute);
            self.last =
                Some(self.part.add(Node::compute(row.line.into(), device, label, row.passes[pass].time), self.last));
            match self.collective(row, pass)? {
                call if pass == 2 => overlapped.extend(call),
                call => self.last = call.or(self.last),
            }
        }
        let update = Node::compute(
            0,
            device,
            self.recording.label("update", Kind::Compute),
            rows.iter().map(|row| row.update).sum(),
        );
        self.part.add(update, overlapped.into_iter().chain(self.last));
        self.census.counts.insert("rows".into(), rows.len() as u64);
        self.recording.censuses.push(self.census);
        self.recording.add(self.part)
    }

    fn collective(&mut self, row: &Row, pass: usize) -> Result<Option<u32>> {
        let Pass { collective: name, bytes, .. } = &row.passes[pass];
        if name == "NONE" {
            return Ok(None);
        }
        self.census.collective(name, *bytes);
        let (collective, group) = match name.split_once('_') {
            Some((collective, "EP")) => (collective, 2),
            Some((collective, "DP_EP")) => (collective, 3),
            _ => (name.as_str(), usize::from(pass == 2)),
        };
        let collective = match collective {
            "ALLREDUCE" => Collective::AllReduce,
            "ALLGATHER" => Collective::AllGather,
            "REDUCESCATTER" => Collective::ReduceScatter,
            "ALLTOALL" => Collective::AllToAll,
            _ => {
                self.recording.note("collectives other than ALLREDUCE, ALLGATHER, REDUCESCATTER and ALLTOALL are skipped, as SimAI does");
                return Ok(None);
            }
        };
        let queue =
            if pass == 2 { self.part.queue("gradients", Some(group as u32)) } else { self.part.queue("device", None) }?;
        let label = self.recording.label(collective.name(), Kind::Communication);
        let node = Node {
            work: Work::Collective(collective),
            queue,
            with: self.groups[group],
            amount: *bytes,
            tag: 0,
            id: row.line.into(),
            label,
        };
        Ok((*bytes > 0).then(|| self.part.add(node, self.last)))
    }
}
