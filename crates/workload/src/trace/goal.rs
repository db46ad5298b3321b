//! GOAL (Hoefler, Siebert and Lumsdaine, 2009): one text for all ranks, of sends, receives and computing.

use collsim_base::{Error, Rank, Result, Time};
use rustc_hash::FxHashMap;

use crate::trace::recording::{ANY, NodeWork, RankPart, TraceCensus, TraceNode};
use crate::trace::{Proceed, Recording, TraceInput};

const STATEMENTS: &str =
    "write `a: calc 500`, `b: send 4096b to 1 tag 3`, `c: recv 4096b from 0 tag 3` or `b requires a`";

#[derive(Default)]
struct Block {
    part: RankPart,
    labels: FxHashMap<Box<str>, u32>,
    /// A node, and one whose start it waits for.
    after_starts: Vec<[u32; 2]>,
}

struct Reader<'a> {
    recording: &'a mut Recording,
    census: TraceCensus,
    block: Option<Block>,
    is_in_comment: bool,
}

pub(crate) fn starts(text: &str) -> bool {
    text.lines().map(Rest).any(|mut line| line.takes("num_ranks") && line.number().is_ok())
}

pub(crate) fn read(input: TraceInput, recording: &mut Recording, proceed: Proceed) -> Result<()> {
    let census = TraceCensus { file: input.name.clone(), ..TraceCensus::default() };
    let (mut reader, mut code) = (Reader { recording, census, block: None, is_in_comment: false }, String::new());
    input.for_lines(|line, number| {
        if number % 4096 == 0 {
            proceed()?;
        }
        reader.strip_comments(line, &mut code);
        code.split_inclusive(['{', '}']).try_for_each(|piece| reader.piece(piece, number))
    })?;
    let Reader { recording, census, block, .. } = reader;
    if let Some(Block { part: RankPart { file, rank, nodes, .. }, .. }) = block {
        let message = format!("{file} is cut off: the block of rank {rank} has no end after {} nodes", nodes.len());
        return Err(Error::new(message));
    }
    if recording.parts.is_empty() {
        return Err(Error::new(format!("{} has no rank's block", census.file)).with_hint("is it cut off?"));
    }
    recording.censuses.push(census);
    Ok(())
}

/// What is left of a statement. As in LogGOPSim, no space is needed between a word and a number.
struct Rest<'a>(&'a str);

impl Rest<'_> {
    /// Whether `word` comes next.
    fn takes(&mut self, word: &str) -> bool {
        self.0.trim_start().strip_prefix(word).map(|rest| self.0 = rest).is_some()
    }

    fn number(&mut self) -> Result<u64> {
        let text = self.0.trim_start();
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let number = digits.parse().map_err(|_| self.error("is not a whole number"))?;
        self.0 = rest;
        Ok(number)
    }

    /// About the next word.
    fn error(&self, problem: &str) -> Error {
        let word = self.0.split_whitespace().next().unwrap_or_default();
        Error::new(format!("`{}` {problem}", excerpt(word))).with_hint(STATEMENTS)
    }
}

fn excerpt(text: &str) -> String {
    collsim_base::printable(&text.trim().chars().take(60).collect::<String>())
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

    fn rank(&self, number: u64) -> Result<Rank> {
        let ranks = self.recording.ranks.ok_or_else(|| Error::new("`num_ranks` must come first"))?;
        let rank = Rank::try_from(number).ok().filter(|&rank| rank < ranks);
        rank.ok_or_else(|| Error::new(format!("there is no rank {number} among {ranks}")))
    }

    /// A statement, and the brace that may end it.
    fn piece(&mut self, piece: &str, line: u32) -> Result<()> {
        let text = piece.trim_end_matches(['{', '}']);
        let (label, statement) = text.split_once(':').map_or(("", text), |(label, rest)| (label.trim(), rest));
        let mut rest = Rest(statement);
        match self.block.take() {
            block if text.trim().is_empty() => self.block = block,
            None if rest.takes("num_ranks") => _ = self.recording.set_ranks(&self.census.file, rest.number()?)?,
            None if rest.takes("rank") => {
                let part = RankPart::new(&self.census.file, self.rank(rest.number()?)?);
                self.block = Some(Block { part, ..Block::default() });
            }
            None => {
                return Err(Error::new(format!("`{}` is outside a rank's block", excerpt(text))).with_hint(STATEMENTS));
            }
            Some(mut block) => {
                self.statement(&mut block, (label, line), rest)
                    .map_err(|error| error.about(format!("rank {}", block.part.rank)))?;
                self.recording
                    .admit(block.part.nodes.len(), block.part.dependencies.len() + block.after_starts.len())?;
                self.block = Some(block);
            }
        }
        if piece.ends_with('}') {
            self.recording.add(self.block.take().ok_or_else(|| Error::new("this `}` closes no block"))?.finish()?)?;
        }
        Ok(())
    }

    fn statement(&mut self, block: &mut Block, (label, line): (&str, u32), mut rest: Rest) -> Result<()> {
        let mut words = rest.0.split_whitespace();
        let [first, second] = [(); 2].map(|()| words.next().unwrap_or_default());
        if matches!(second, "requires" | "irequires") {
            let unknown =
                |label: &str| Error::new(format!("the node `{}` is not defined before this line", excerpt(label)));
            let [later, earlier] = [first, words.next().unwrap_or_default()]
                .map(|label| block.labels.get(label).copied().ok_or_else(|| unknown(label)));
            if second == "requires" { &mut block.part.dependencies } else { &mut block.after_starts }
                .push([later?, earlier?]);
            self.census.count(second);
            return Ok(());
        }
        let broken = || Rest(first).error("starts no whole statement");
        let verb = ["calc", "send", "recv"].into_iter().find(|verb| rest.takes(verb)).ok_or_else(broken)?;
        let number = rest.number()?;
        _ = verb != "calc" && (rest.takes("b") || rest.takes("B"));
        let (work, amount, with) = match verb {
            "calc" => (NodeWork::Compute, Time::from_ns(number).ps(), 0),
            "send" if rest.takes("to") => (NodeWork::Send, number, self.rank(rest.number()?)?),
            "recv" if rest.takes("from") => {
                (NodeWork::Receive, number, if rest.takes("-1") { ANY as Rank } else { self.rank(rest.number()?)? })
            }
            _ => return Err(broken()),
        };
        let (mut tag, mut cpu, mut nic) = (0, 0, 0);
        while !rest.0.trim_start().is_empty() {
            match ["tag", "cpu", "nic"].into_iter().find(|key| rest.takes(key)) {
                Some("tag") if work == NodeWork::Receive && rest.takes("-1") => tag = ANY,
                Some("tag") => tag = rest.number()?.min(ANY - 1),
                Some("cpu") => cpu = rest.number()? as u32,
                Some(_) => nic = rest.number()? as u32,
                None => return Err(rest.error("is not tag, cpu or nic")),
            }
        }
        let (unit, number) = if work == NodeWork::Compute { ("cpu", cpu) } else { ("nic", nic) };
        let queue = block.part.queue(unit, Some(number))?;
        let id = label.bytes().take(8).rev().fold(0, |id, byte| id << 8 | u64::from(byte));
        let index = block.part.add(TraceNode { work, queue, with, amount, tag, id, label: line }, []);
        if !label.is_empty() && block.labels.insert(label.into(), index).is_some() {
            return Err(Error::new(format!("two nodes are called `{}`", excerpt(label))));
        }
        self.census.count(verb);
        self.census.send(if work == NodeWork::Send { amount } else { 0 });
        Ok(())
    }
}

impl Block {
    /// A node whose start is awaited gets an empty one before it.
    fn finish(self) -> Result<RankPart> {
        let (mut part, mut starts) = (self.part, FxHashMap::default());
        for [later, earlier] in self.after_starts {
            let node = part.nodes[earlier as usize];
            // A receive starts when it is posted, and so waits for no other.
            let queue = if node.work == NodeWork::Receive { part.queue("posting", None)? } else { node.queue };
            let start = *starts
                .entry(earlier)
                .or_insert_with(|| part.add(TraceNode::compute(node.id, queue, node.label, Time::ZERO), []));
            part.dependencies.push([later, start]);
        }
        if !starts.is_empty() {
            part.put_before(starts);
        }
        Ok(part)
    }
}
