//! From text to a program. Whatever one element shows to be wrong is refused here, with its line.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::ops::{Range, RangeInclusive};

use collsim_base::{Bytes, Error, MAX_SIZE, Rank, Result, Source, counted, unknown_name};
use roxmltree::{Document, Node};

use crate::msccl::program::{
    AREAS, Address, Area, COLLECTIVES, MscclInstruction, MscclProgram, OPERATIONS, StepId, ThreadBlock,
};

/// Every count and number in a file is below this.
pub(crate) const NUMBER_LIMIT: u32 = 1 << 24;
/// On one GPU; each pair of them needs a channel number.
pub(crate) const MAX_THREAD_BLOCKS: usize = 1 << 15;
/// What microsoft/msccl takes for a missing `maxBytes`.
const USUAL_MAX_BYTES: Bytes = Bytes::mib(128);

pub fn read(source: &Source) -> Result<MscclProgram> {
    let document = Document::parse(&source.text).map_err(|cause| {
        Error::new(format!("this is not well-formed XML: {cause}")).at(source.line(cause.pos().row as usize))
    })?;
    let liberties = RefCell::default();
    let algo = Element { node: document.root_element(), source, liberties: &liberties };
    algo.expect("algo")?;
    algo.choice("proto", &[("Simple", ()), ("LL", ()), ("LL128", ())])?;
    let (ranks, channels) = (algo.number("ngpus", 1..NUMBER_LIMIT)?, algo.number("nchannels", 1..NUMBER_LIMIT)?);
    let gpus = algo.children("gpu", "id")?;
    if gpus.len() != ranks as usize {
        return Err(algo.error(format!("`ngpus` is {ranks}, but there are {} <gpu> elements", gpus.len())));
    }
    let mut program = MscclProgram {
        name: algo.text("name")?.into(),
        collective: algo.choice("coll", &COLLECTIVES)?,
        chunks: algo.number("nchunksperloop", 1..NUMBER_LIMIT)?,
        in_place: algo.number("inplace", 0..2)? == 1,
        sizes: sizes(algo),
        gpus: vec![Vec::new(); gpus.len()],
        liberties: Vec::new(),
    };
    if program.collective.has_block_per_rank() && !program.chunks.is_multiple_of(ranks) {
        return Err(algo.error(format!("{} needs `nchunksperloop` to be a multiple of `ngpus`", program.collective)));
    }
    for (gpu, rank) in gpus.into_iter().zip(0..) {
        program.gpus[rank as usize] = thread_blocks(gpu, rank, channels, &program)?;
    }
    for attribute in ["minBytes", "maxBytes", "outofplace"].into_iter().filter(|&it| !algo.node.has_attribute(it)) {
        algo.tolerate(format!("Azure's executor requires `{attribute}`"));
    }
    for (mark, what) in [("\t", "tabs"), ("<?", "`<?xml?>` line")] {
        if source.text.contains(mark) {
            algo.tolerate(format!("the runtimes' parsers take no {what}"));
        }
    }
    Ok(MscclProgram { liberties: liberties.take().into_iter().collect(), ..program })
}

fn sizes(algo: Element) -> RangeInclusive<Bytes> {
    let bound = |attribute: &str| {
        let number = algo.node.attribute(attribute)?.trim().parse().map(Bytes);
        number.map_err(|_| algo.tolerate(format!("`{attribute}` must be a plain number of bytes"))).ok()
    };
    // Files for the later runtimes write 0 for no limit.
    let most = bound("maxBytes").map_or(USUAL_MAX_BYTES, |most| if most.is_zero() { MAX_SIZE } else { most });
    bound("minBytes").unwrap_or(Bytes::ZERO)..=most
}

fn thread_blocks(gpu: Element, rank: Rank, channels: u32, program: &MscclProgram) -> Result<Vec<ThreadBlock>> {
    let length = |attribute: &str, area: Area| {
        let whole = if program.is_one_share(area) { program.share() } else { program.chunks };
        match gpu.number(attribute, 0..NUMBER_LIMIT)? {
            length if length == 0 || length == whole => Ok(whole),
            length => Err(gpu.error(format!("`{attribute}` is {length}, and must be {whole} or 0"))),
        }
    };
    let lengths =
        [length("i_chunks", Area::Input)?, length("o_chunks", Area::Output)?, gpu.number("s_chunks", 0..NUMBER_LIMIT)?];
    let elements = gpu.children("tb", "id")?;
    if elements.len() > MAX_THREAD_BLOCKS {
        return Err(gpu.error(format!("a GPU may have at most {MAX_THREAD_BLOCKS} thread blocks")));
    }
    let steps = elements.iter().map(|block| block.children("step", "s")).collect::<Result<Vec<_>>>()?;
    let mut connections = HashSet::new();
    let thread_block = |(element, own_steps): (&Element, &Vec<Element>)| {
        let channel = element.number("chan", 0..channels)?;
        let mut peer = |attribute: &'static str| match element.optional_number(attribute, 0..program.ranks())? {
            Some(peer) if peer == rank => Err(element.error(format!("`{attribute}` names the GPU itself"))),
            Some(peer) if !connections.insert((attribute, peer, channel)) => Err(element
                .error(format!("two thread blocks of gpu {rank} have `{attribute}` {peer} on channel {channel}"))),
            peer => Ok(peer),
        };
        let block = ThreadBlock { send: peer("send")?, receive: peer("recv")?, channel, steps: Vec::new() };
        let own_steps = own_steps.iter().map(|&step| instruction(step, &block, lengths, &steps));
        Ok(ThreadBlock { steps: own_steps.collect::<Result<_>>()?, ..block })
    };
    elements.iter().zip(&steps).map(thread_block).collect()
}

fn instruction(
    step: Element,
    block: &ThreadBlock,
    lengths: [u32; 3],
    all: &[Vec<Element>],
) -> Result<MscclInstruction> {
    let operation = step.choice("type", &OPERATIONS)?;
    let count = step.number("cnt", 0..NUMBER_LIMIT)?;
    let signals = step.number("hasdep", 0..2)? == 1;
    for (needed, peer, attribute) in
        [(operation.sends(), block.send, "send"), (operation.receives(), block.receive, "recv")]
    {
        if needed && peer.is_none() {
            return Err(step.error(format!("this step needs a peer, but its thread block has `{attribute}` -1")));
        }
    }
    let address = |buffer: &str, offset: &str, is_used: bool| {
        if !is_used {
            return step.text(buffer).and(step.text(offset)).map(|_| Address::default());
        }
        let (area, chunk) = (step.choice(buffer, &AREAS)?, step.number(offset, 0..NUMBER_LIMIT)?);
        match lengths[area as usize] {
            length if chunk + count <= length => Ok(Address { area, chunk }),
            length => Err(step.error(format!(
                "`{offset}` and `cnt` reach past the {length} of the buffer",
                length = counted(length, "chunk")
            ))),
        }
    };
    Ok(MscclInstruction {
        operation,
        source: address("srcbuf", "srcoff", operation.reads())?,
        target: address("dstbuf", "dstoff", operation.writes())?,
        count,
        after: dependency(step, all)?,
        signals,
        offset: step.node.range().start,
    })
}

fn dependency(waiter: Element, all: &[Vec<Element>]) -> Result<Option<StepId>> {
    let Some(block) = waiter.optional_number("depid", 0..all.len() as u32)? else {
        return waiter.text("deps").map(|_| None);
    };
    let steps = &all[block as usize];
    let step = waiter.number("deps", 0..steps.len() as u32)? as usize;
    if steps[step].number("hasdep", 0..2)? == 0 {
        let message = "another step waits for this one, which the runtime may never signal";
        return Err(steps[step].error(message.into()).with_hint(r#"write hasdep="1""#));
    }
    Ok(Some(StepId { block: block as usize, step }))
}

#[derive(Clone, Copy)]
struct Element<'a> {
    node: Node<'a, 'a>,
    source: &'a Source,
    liberties: &'a RefCell<BTreeSet<String>>,
}

impl<'a> Element<'a> {
    fn error(self, message: String) -> Error {
        self.placed(Error::new(message))
    }

    /// For what has one meaning, but is not as a runtime wants it.
    fn tolerate(self, liberty: String) {
        self.liberties.borrow_mut().insert(liberty);
    }

    fn placed(self, error: Error) -> Error {
        error.at(self.source.line_at(self.node.range().start))
    }

    fn expect(self, tag: &str) -> Result<()> {
        match self.node.tag_name().name() {
            found if found == tag => Ok(()),
            found => Err(self.error(format!("MSCCL XML has <{tag}> here, not <{found}>"))),
        }
    }

    /// In the order of the attribute `id`, which must count from 0.
    fn children(self, tag: &str, id: &str) -> Result<Vec<Self>> {
        let children = self.node.children().filter(Node::is_element).map(|node| Self { node, ..self });
        let mut sorted = vec![None; children.clone().count()];
        for child in children {
            child.expect(tag)?;
            let number = child.number(id, 0..sorted.len() as u32)?;
            if sorted[number as usize].replace(child).is_some() {
                return Err(child.error(format!("two <{tag}> elements have `{id}` {number}")));
            }
        }
        Ok(sorted.into_iter().flatten().collect())
    }

    fn text(self, attribute: &str) -> Result<&'a str> {
        let missing = || self.error(format!("<{}> lacks the attribute `{attribute}`", self.node.tag_name().name()));
        self.node.attribute(attribute).ok_or_else(missing)
    }

    fn number(self, attribute: &str, range: Range<u32>) -> Result<u32> {
        let wrong = || match range.end.checked_sub(1) {
            Some(last) => self.error(format!("`{attribute}` must be a number from {} to {last}", range.start)),
            None => self.error(format!("`{attribute}` names something that does not exist")),
        };
        self.text(attribute)?.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(wrong)
    }

    /// -1 stands for none.
    fn optional_number(self, attribute: &str, range: Range<u32>) -> Result<Option<u32>> {
        (self.text(attribute)?.trim() != "-1").then(|| self.number(attribute, range)).transpose()
    }

    fn choice<T: Copy>(self, attribute: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text(attribute)?;
        let unknown = || self.placed(unknown_name(attribute, text, choices.iter().map(|(name, _)| name)));
        let &(name, choice) =
            choices.iter().find(|(name, _)| collsim_base::same_name(name, text)).ok_or_else(unknown)?;
        // The runtimes disagree on the spelling of that one collective.
        if text != name && text != "reduce_scatter" {
            self.tolerate(format!("the runtimes take `{attribute}` only as `{name}`, not `{}`", text.escape_debug()));
        }
        Ok(choice)
    }
}
