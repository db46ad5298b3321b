//! The topology XML that NCCL and RCCL dump, or that a cloud vendor supplies as a hint.

use std::collections::BTreeMap;

use collsim_base::{Bandwidth, Result};
use roxmltree::{Document, Node, ParsingOptions};

use super::{Distance, GpuPair, Interconnect, LinkKind, MOST_DEVICES, Nic, NodeTopology};
use crate::input::{DataFormat, DataInput, excerpt, parse_field};

pub const FORMAT: DataFormat<NodeTopology> = DataFormat { name: "NCCL topology XML", recognises, read };

const MOST_XML_NODES: u32 = 100_000;
/// The parser compares each attribute of an element with all the others.
const MOST_ATTRIBUTES: usize = 100;
const GPU_CLASSES: [&str; 2] = ["0x03", "0x12"];
const NIC_CLASS: &str = "0x02";
const NVSWITCH_CLASS: &str = "0x068000";

fn recognises(input: &DataInput) -> bool {
    input.text.trim_start().starts_with('<') && input.text.contains("<system")
}

fn read(input: &DataInput) -> Result<NodeTopology> {
    if input.text.split('<').any(|tag| !tag.starts_with('!') && tag.matches('=').count() > MOST_ATTRIBUTES) {
        return Err(input.error(1, format!("an XML element has more than {MOST_ATTRIBUTES} attributes")));
    }
    let options = ParsingOptions { nodes_limit: MOST_XML_NODES, ..ParsingOptions::default() };
    // The declaration must come first, and a pasted file often starts with a blank line.
    let text = input.text.trim_start();
    let blank_lines = input.text[..input.text.len() - text.len()].matches('\n').count();
    let document = Document::parse_with_options(text, options).map_err(|cause| {
        input.error(blank_lines + cause.pos().row as usize, format!("the XML cannot be read: {cause}"))
    })?;
    let mut gpus: Vec<_> = document.descendants().filter(|node| is_gpu(*node)).collect();
    gpus.sort_by_key(|pci| child(*pci, "gpu").and_then(|gpu| gpu.attribute("dev")?.parse::<u32>().ok()));
    let nics: Vec<_> = document.descendants().filter(|node| is_nic(*node)).collect();
    if gpus.is_empty() || gpus.len() + nics.len() > MOST_DEVICES {
        let message = format!("the topology must have a GPU, and at most {MOST_DEVICES} GPUs and NICs");
        return Err(input.error(blank_lines + 1, message));
    }
    Topology { input, blank_lines, gpus }.node(&document, &nics)
}

struct Topology<'a> {
    input: &'a DataInput<'a>,
    blank_lines: usize,
    /// Their `pci` elements.
    gpus: Vec<Node<'a, 'a>>,
}

impl Topology<'_> {
    fn node(&self, document: &Document, ports: &[Node]) -> Result<NodeTopology> {
        let gpu = self.gpus.iter().find_map(|pci| child(*pci, "gpu"));
        // RCCL fills `sm` too, with a number that is no compute capability.
        let nvidia_gpu = gpu.filter(|gpu| !gpu.has_attribute("gcn"));
        let compute_capability = nvidia_gpu.map(|gpu| self.number(gpu, "sm")).transpose()?.flatten();
        let interconnect = if gpu.is_some() {
            self.interconnect(compute_capability.and_then(nvlink_bandwidth))?
        } else {
            self.input
                .note(self.line(self.gpus[0]), "GPUs and NICs are known only by PCI class, and NVLinks not at all");
            Interconnect::Unstated
        };
        let places: Vec<_> = self.gpus.iter().map(|gpu| Place::of(*gpu)).collect();
        let mut nics = Vec::new();
        for port in ports {
            nics.push(self.nic(*port, &places, &nics)?);
        }
        let cpu = document.descendants().find(|node| node.has_tag_name("cpu"));
        Ok(NodeTopology {
            gpus: self.gpus.len() as u32,
            compute_capability,
            architecture: gpu.and_then(|gpu| gpu.attribute("gcn")).map(|name| excerpt(name).into()),
            interconnect,
            pcie_bandwidth: self.gpus.iter().filter_map(|pci| pcie_bandwidth(*pci)).min(),
            nics,
            cpu_vendor: cpu.and_then(|cpu| cpu.attribute("vendor")).map(|vendor| excerpt(vendor).into()),
        })
    }

    fn interconnect(&self, link_bandwidth: Option<Bandwidth>) -> Result<Interconnect> {
        let mut to_switch = vec![0; self.gpus.len()];
        let mut direct = BTreeMap::new();
        let (mut kind, mut stray) = (LinkKind::NvLink, None);
        for (from, pci) in self.gpus.iter().enumerate() {
            let links = child(*pci, "gpu").into_iter().flat_map(|gpu| gpu.children());
            for link in links.filter(|node| node.has_tag_name("nvlink") || node.has_tag_name("xgmi")) {
                let count = u32::from(self.number::<u8>(link, "count")?.unwrap_or(1));
                let target = link.attribute("target").unwrap_or_default();
                let is_target = |pci: &Node| pci.attribute("busid").is_some_and(|id| id.eq_ignore_ascii_case(target));
                if link.has_tag_name("xgmi") {
                    kind = LinkKind::Xgmi;
                }
                match self.gpus.iter().position(is_target) {
                    _ if count == 0 => {}
                    _ if link.attribute("tclass") == Some(NVSWITCH_CLASS) => to_switch[from] += count,
                    Some(to) if to != from => _ = direct.insert([from.min(to) as u32, from.max(to) as u32], count),
                    _ => _ = stray.get_or_insert(link),
                }
            }
        }
        if let Some(link) = stray {
            self.input.leave_out(self.line(link), "this link, and any like it, leads to no other GPU or switch");
        }
        let pairs: Vec<_> = direct.into_iter().map(|(gpus, links)| GpuPair { gpus, links }).collect();
        Ok(match to_switch.into_iter().filter(|&links| links > 0).min() {
            Some(links_per_gpu) => Interconnect::NvSwitch { links_per_gpu, link_bandwidth },
            None if pairs.is_empty() => Interconnect::PcieOnly,
            None => Interconnect::Direct { kind, pairs, link_bandwidth },
        })
    }

    fn nic(&self, port: Node, gpus: &[Place], earlier: &[Nic]) -> Result<Nic> {
        let pci = port.ancestors().find(|node| node.has_tag_name("pci"));
        let megabits = self.number::<i32>(port, "speed")?.and_then(|speed| u64::try_from(speed).ok());
        let place = Place::of(pci.unwrap_or(port));
        let bandwidth = megabits.filter(|&speed| speed > 0).map(|it| Bandwidth::from_bytes_per_second(it * 125_000));
        Ok(Nic { bandwidth, ..Nic::placed(gpus.iter().map(|gpu| place.distance(gpu)), earlier) })
    }

    fn number<T: std::str::FromStr>(&self, node: Node, attribute: &str) -> Result<Option<T>> {
        let text = node.attribute(attribute).map(str::trim).filter(|text| !text.is_empty());
        let number = text.map(|text| parse_field(attribute, text)).transpose();
        number.map_err(|error| self.input.locate(self.line(node), error))
    }

    fn line(&self, node: Node) -> usize {
        self.blank_lines + node.document().text_pos_at(node.range().start).row as usize
    }
}

/// Where a device hangs in the PCIe tree.
struct Place {
    cpu: Option<roxmltree::NodeId>,
    /// The bridge that it is on, and the one that joins its branch to the CPU.
    bridges: Option<[roxmltree::NodeId; 2]>,
}

impl Place {
    fn of(device: Node) -> Self {
        let above = |name| device.ancestors().skip(1).filter(move |node| node.has_tag_name(name)).map(|node| node.id());
        Self { cpu: above("cpu").next(), bridges: above("pci").next().zip(above("pci").last()).map(Into::into) }
    }

    fn distance(&self, other: &Self) -> Distance {
        match self.bridges.zip(other.bridges) {
            Some(([own, _], [others, _])) if own == others => Distance::OneBridge,
            Some(([_, own], [_, others])) if own == others => Distance::SeveralBridges,
            _ if self.cpu == other.cpu => Distance::HostBridge,
            _ => Distance::OtherNumaNode,
        }
    }
}

fn child<'a>(node: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    node.children().find(|child| child.has_tag_name(name))
}

fn has_class(node: Node, class: &str) -> bool {
    node.has_tag_name("pci") && node.attribute("class").is_some_and(|own| own.starts_with(class))
}

fn is_gpu(node: Node) -> bool {
    child(node, "gpu").is_some() || GPU_CLASSES.iter().any(|class| has_class(node, class))
}

/// A `net`, or a device of the NIC class that lists none.
fn is_nic(node: Node) -> bool {
    node.has_tag_name("net")
        || (has_class(node, NIC_CLASS) && child(node, "nic").and_then(|nic| child(nic, "net")).is_none())
}

/// NCCL reckons on 12 GB/s for 16 lanes at 8 GT/s.
fn pcie_bandwidth(pci: Node) -> Option<Bandwidth> {
    let gigatransfers = pci.attribute("link_speed")?.split_whitespace().next()?.parse::<f64>().ok();
    let lanes = pci.attribute("link_width").and_then(|width| width.parse::<u8>().ok()).filter(|&lanes| lanes > 0);
    let gigatransfers = gigatransfers.filter(|speed| (1.0..=1024.0).contains(speed))?;
    Some(Bandwidth::from_gb_s(12.0 * gigatransfers / 8.0 * f64::from(lanes.unwrap_or(16)) / 16.0))
}

/// What NCCL reckons on for one NVLink.
fn nvlink_bandwidth(compute_capability: u32) -> Option<Bandwidth> {
    let gb_s = match compute_capability {
        60..70 => 18.0,
        86 => 12.0,
        70..90 => 20.0,
        90..100 => 20.6,
        100..120 => 40.1,
        _ => return None,
    };
    Some(Bandwidth::from_gb_s(gb_s))
}
