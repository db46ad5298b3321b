//! GOAL (Hoefler, Siebert and Lumsdaine, 2009): one text for all ranks, of sends, receives and computing.

use collsim_terms::{Error, Rank, Result};
use collsim_units::Time;
use rustc_hash::FxHashMap;

use crate::recording::{ANY, Census, Node, Part, Work};
use crate::{Input, Proceed, Recording};

const STATEMENTS: &str =
    "write `a: calc 500`, `b: send 4096b to 1 tag 3`, `c: recv 4096b from 0 tag 3` or `b requires a`";

#[derive(Default)]
struct Block {
    part: Part,
    labels: FxHashMap<Box<str>, u32>,
    /// A node, and one whose start it waits for.
    after_starts: Vec<[u32; 2]>,
}

struct Reader<'a> {
    recording: &'a mut Recording,
    census: Census,
    block: Option<Block>,
    is_in_comment: bool,
}

pub(crate) fn read(input: Input, recording: &mut Recording, proceed: Proceed) -> Result<()> {
    let census = Census { file: input.name.clone(), ..Census::default() };
    let (mut reader, mut code) = (Reader { recording, census, block: None, is_in_comment: false }, String::new());
    input.for_lines(|line, number| {
        if number % 4096 == 0 {
            proceed()?;
        }
        reader.strip_comments(line, &mut code);
        code.split_inclusive(['{', '}']).try_for_each(|piece| reader.piece(piece, number))
    })?;
    let Reader { recording, census, block, .. } = reader;
    if let Some(Block { part: Part { file, rank, nodes, .. }, .. }) = block {
        return Err(Error::new(format!(
            "{file} is cut off: the block of rank {rank} has no end after {} nodes",
            nodes.len()
        )));
    }
    if recording.parts.is_empty() {
        return Err(Error::new(format!("{} has no rank's block", census.file)).with_hint("is it cut off?"));
    }
    recording.censuses.push(census);
    Ok(())
}

fn number(word: &str) -> Result<u64> {
    word.parse().map_err(|_| Error::new(format!("`{}` is not a whole number", excerpt(word))).with_hint(STATEMENTS))
}

fn excerpt(text: &str) -> String {
    collsim_terms::printable(&text.trim().chars().take(60).collect::<String>())
}

impl Reader<'_> {
    fn strip_comments(&mut self, mut line: &str, code: &mut String) {
        code.clear();
        loop {
            if self.is_in_comment {
                let Some((_, rest)) = line.split_once("*/") else { return };
                (self.is_in_comment, line) = (false, rest);
            }
            let slash = line.match_indices('/').map(|(at, _)| at).find(|&at| line[at + 1..].starts_with(['/', '*']));
            code.push_str(&line[..slash.unwrap_or(line.len())]);
            match slash.and_then(|at| line[at..].strip_prefix("/*")) {
                Some(rest) => (self.is_in_comment, line) = (true, rest),
                None => return,
            }
            code.push(' ');
        }
    }

    fn rank(&self, word: &str) -> Result<Rank> {
        let ranks = self.recording.ranks.ok_or_else(|| Error::new("`num_ranks` must come first"))?;
        let rank = Rank::try_from(number(word)?).ok().filter(|&rank| rank < ranks);
        rank.ok_or_else(|| Error::new(format!("there is no rank {word} among {ranks}")))
    }

    /// A statement, and the brace that may end it.
    fn piece(&mut self, piece: &str, line: u32) -> Result<()> {
        let text = piece.trim_end_matches(['{', '}']);
        let (label, statement) = text.split_once(':').map_or(("", text), |(label, rest)| (label.trim(), rest));
        let mut words = statement.split_whitespace();
        match (words.next(), self.block.take()) {
            (None, block) if label.is_empty() => self.block = block,
            (Some("num_ranks"), None) => {
                _ = self.recording.set_ranks(&self.census.file, number(words.next().unwrap_or_default())?)?
            }
            (Some("rank"), None) => {
                let part = Part {
                    file: self.census.file.clone(),
                    rank: self.rank(words.next().unwrap_or_default())?,
                    ..Part::default()
                };
                self.block = Some(Block { part, ..Block::default() });
            }
            (Some(first), Some(mut block)) => {
                self.statement(&mut block, (label, line), first, words)
                    .map_err(|error| error.about(format!("rank {}", block.part.rank)))?;
                self.recording
                    .admit(block.part.nodes.len(), block.part.dependencies.len() + block.after_starts.len())?;
                self.block = Some(block);
            }
            _ => {
                return Err(Error::new(format!("`{}` is outside a rank's block, or no statement", excerpt(text)))
                    .with_hint(STATEMENTS));
            }
        }
        match piece.ends_with('}') {
            true => {
                self.recording.add(self.block.take().ok_or_else(|| Error::new("this `}` closes no block"))?.finish()?)
            }
            false => Ok(()),
        }
    }

    fn statement<'w>(
        &mut self,
        block: &mut Block,
        (label, line): (&str, u32),
        first: &str,
        mut words: impl Iterator<Item = &'w str>,
    ) -> Result<()> {
        let mut next = || words.next().unwrap_or_default();
        let second = next();
        if matches!(second, "requires" | "irequires") {
            let unknown =
                |label: &str| Error::new(format!("the node `{}` is not defined before this line", excerpt(label)));
            let [later, earlier] =
                [first, next()].map(|label| block.labels.get(label).copied().ok_or_else(|| unknown(label)));
            if second == "requires" { &mut block.part.dependencies } else { &mut block.after_starts }
                .push([later?, earlier?]);
            self.census.count(second);
            return Ok(());
        }
        let size = || number(second.trim_end_matches(['b', 'B']));
        let (work, amount, with) = match (first, if first == "calc" { ["", ""] } else { [next(), next()] }) {
            ("calc", _) => (Work::Compute, (Time::from_ns(1) * number(second)?).ps(), 0),
            ("send", ["to", peer]) => (Work::Send, size()?, self.rank(peer)?),
            ("recv", ["from", "-1"]) => (Work::Receive, size()?, ANY as Rank),
            ("recv", ["from", peer]) => (Work::Receive, size()?, self.rank(peer)?),
            _ => {
                return Err(Error::new(format!("`{}` starts no whole statement", excerpt(first))).with_hint(STATEMENTS));
            }
        };
        let (mut tag, mut cpu, mut nic) = (0, 0, 0);
        loop {
            match [next(), next()] {
                ["", _] => break,
                ["tag", "-1"] if work == Work::Receive => tag = ANY,
                ["tag", word] => tag = number(word)?.min(ANY - 1),
                ["cpu", word] => cpu = number(word)? as u32,
                ["nic", word] => nic = number(word)? as u32,
                [word, _] => {
                    return Err(Error::new(format!("`{}` is not tag, cpu or nic", excerpt(word))).with_hint(STATEMENTS));
                }
            }
        }
        let queue = if work == Work::Compute {
            block.part.queue("cpu", Some(cpu))
        } else {
            block.part.queue("nic", Some(nic))
        }?;
        let id = label.bytes().take(8).rev().fold(0, |id, byte| id << 8 | u64::from(byte));
        let index = block.part.add(Node { work, queue, with, amount, tag, id, label: line }, []);
        if !label.is_empty() && block.labels.insert(label.into(), index).is_some() {
            return Err(Error::new(format!("two nodes are called `{}`", excerpt(label))));
        }
        self.census.count(first);
        self.census.send(if work == Work::Send { amount } else { 0 });
        Ok(())
    }
}

impl Block {
    /// A node whose start is awaited gets an empty one before it, which takes over its dependencies.
    fn finish(self) -> Result<Part> {
        let (mut part, mut starts) = (self.part, FxHashMap::default());
        for [later, earlier] in self.after_starts {
            let node = part.nodes[earlier as usize];
            // A receive starts when it is posted, and so waits for no other.
            let queue = if node.work == Work::Receive { part.queue("posting", None)? } else { node.queue };
            let start = *starts
                .entry(earlier)
                .or_insert_with(|| part.add(Node::compute(node.id, queue, node.label, Time::ZERO), []));
            part.dependencies.push([later, start]);
        }
        if !starts.is_empty() {
            part.dependencies.iter_mut().for_each(|[later, _]| *later = starts.get(later).copied().unwrap_or(*later));
            part.dependencies.extend(starts.into_iter().map(|(node, start)| [node, start]));
        }
        Ok(part)
    }
}
