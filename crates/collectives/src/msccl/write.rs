//! From a program to text.

use std::fmt::{self, Display};

use collsim_base::printable;

use crate::msccl::program::{AREAS, Area, COLLECTIVES, MscclInstruction, MscclProgram, OPERATIONS, ThreadBlock};

fn name_of<T: PartialEq>(names: &[(&'static str, T)], item: T) -> &'static str {
    names.iter().find(|(_, known)| *known == item).map_or("", |(name, _)| name)
}

fn or_none(number: Option<impl Display>) -> String {
    number.map_or("-1".into(), |number| number.to_string())
}

fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl MscclProgram {
    fn write_gpu(&self, f: &mut fmt::Formatter, rank: usize, blocks: &[ThreadBlock]) -> fmt::Result {
        let steps = || blocks.iter().flat_map(|block| &block.steps);
        let in_scratch = steps().filter(|step| step.target.area == Area::Scratch);
        let scratch = in_scratch.map(|step| step.target.chunk + step.count).max().unwrap_or(0);
        let [input, output] = [Area::Input, Area::Output]
            .map(|area| if self.in_place && area != self.whole_area() { 0 } else { self.chunks });
        writeln!(f, r#"  <gpu id="{rank}" i_chunks="{input}" o_chunks="{output}" s_chunks="{scratch}">"#)?;
        for (block, ThreadBlock { send, receive, channel, steps }) in blocks.iter().enumerate() {
            let [send, receive] = [send, receive].map(|peer| or_none(*peer));
            writeln!(f, r#"    <tb id="{block}" send="{send}" recv="{receive}" chan="{channel}">"#)?;
            for (step, instruction) in steps.iter().enumerate() {
                let MscclInstruction { operation, source, target, count, after, signals, .. } = *instruction;
                write!(f, r#"      <step s="{step}" type="{}""#, name_of(&OPERATIONS, operation))?;
                for (end, address) in [("src", source), ("dst", target)] {
                    write!(f, r#" {end}buf="{}" {end}off="{}""#, name_of(&AREAS, address.area), address.chunk)?;
                }
                let [depid, deps] = [after.map(|it| it.block), after.map(|it| it.step)].map(or_none);
                let hasdep = u8::from(signals);
                writeln!(f, r#" cnt="{count}" depid="{depid}" deps="{deps}" hasdep="{hasdep}"/>"#)?;
            }
            writeln!(f, "    </tb>")?;
        }
        writeln!(f, "  </gpu>")
    }

    /// In place, the buffer that holds the other.
    pub(crate) fn whole_area(&self) -> Area {
        if self.is_one_share(Area::Input) { Area::Output } else { Area::Input }
    }
}

/// The XML.
impl Display for MscclProgram {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let channels = self.gpus.iter().flatten().map(|block| block.channel + 1).max().unwrap_or(1);
        let (name, coll) = (escaped(&self.name), name_of(&COLLECTIVES, self.collective));
        write!(f, r#"<algo name="{name}" proto="Simple" nchannels="{channels}" nchunksperloop="{}""#, self.chunks)?;
        write!(f, r#" ngpus="{}" coll="{coll}" inplace="{}""#, self.ranks(), u8::from(self.in_place))?;
        let (least, most) = (self.sizes.start().0, self.sizes.end().0);
        writeln!(f, r#" outofplace="{}" minBytes="{least}" maxBytes="{most}">"#, u8::from(!self.in_place))?;
        self.gpus.iter().enumerate().try_for_each(|(rank, blocks)| self.write_gpu(f, rank, blocks))?;
        writeln!(f, "</algo>")
    }
}

/// The algorithm's name, if `xml` starts as a [`MscclProgram`] is written.
pub fn exported_name(xml: &str) -> Option<&str> {
    let (name, rest) = xml.lines().next()?.strip_prefix(r#"<algo name=""#)?.split_once(r#"" proto="Simple" "#)?;
    (rest.contains(" maxBytes=") && !rest.contains(r#" maxBytes="0""#)).then_some(name)
}
