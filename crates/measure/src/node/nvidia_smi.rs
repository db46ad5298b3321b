//! The matrix that `nvidia-smi topo -m` prints.

use collsim_base::{Error, Result};

use super::{Distance, GpuPair, Interconnect, LinkKind, MOST_DEVICES, Nic, NodeTopology};
use crate::input::{DataFormat, DataInput, excerpt};
use crate::launcher;

pub const FORMAT: DataFormat<NodeTopology> =
    DataFormat { name: "`nvidia-smi topo -m`", recognises: |input| heading(input).is_some(), read };

/// No GPU has more, so a matrix that would need more shows a switch.
pub const MOST_NVLINKS: u32 = 18;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Path {
    Own,
    NvLinks(u32),
    Pcie(Distance),
}

/// The heading's line and the devices that it names.
fn heading<'a>(input: &'a DataInput) -> Option<(usize, Vec<&'a str>)> {
    input.lines().filter(|(_, text)| text.contains("GPU0")).find_map(|(line, text)| {
        let words = launcher::words(text).into_iter();
        let devices: Vec<_> = words.take_while(|word| !matches!(*word, "CPU" | "NUMA" | "GPU")).collect();
        let is_heading = devices.get(1).map_or(text.contains("Affinity"), |second| {
            *second == "GPU1" || (text.contains("Affinity") && *second != "X")
        });
        (devices.first() == Some(&"GPU0") && is_heading).then_some((line, devices))
    })
}

fn read(input: &DataInput) -> Result<NodeTopology> {
    let (line, devices) = heading(input).ok_or_else(|| input.error(1, "the matrix has no heading"))?;
    if devices.len() > MOST_DEVICES {
        return Err(input.error(line, format!("the matrix has more than {MOST_DEVICES} devices")));
    }
    let gpus = devices.iter().take_while(|name| name.starts_with("GPU")).count();
    let mut lines = input.lines().skip(line).filter(|(_, text)| !text.is_empty());
    let mut matrix = Vec::new();
    for device in &devices {
        let missing = || input.error(line, format!("the matrix has no row for {}", excerpt(device)));
        let (line, text) = lines.next().ok_or_else(|| missing().with_hint("is the file cut off?"))?;
        matrix.push(row(text, device, devices.len()).map_err(|error| input.locate(line, error))?);
    }
    if let Some((line, _)) = lines.find(|(_, text)| text.starts_with("GPU0")) {
        input.leave_out(line, "only the first matrix is read");
    }
    let mut nics = Vec::new();
    for paths in &matrix[gpus..] {
        let distances = paths[..gpus].iter().map(|path| path.distance());
        nics.push(Nic::placed(distances, &nics));
    }
    let pairs = (0..gpus).flat_map(|a| (a + 1..gpus).map(move |b| [a, b]));
    let pairs: Vec<_> = pairs.map(|[a, b]| ([a as u32, b as u32], matrix[a][b])).collect();
    let interconnect = interconnect(gpus as u32, &pairs);
    if let Interconnect::NvSwitch { links_per_gpu, .. } = interconnect {
        input.note(
            line,
            format_args!("NV{links_per_gpu} between all pairs is taken to be each GPU's links to a switch"),
        );
    }
    Ok(NodeTopology { gpus: gpus as u32, interconnect, nics, ..NodeTopology::default() })
}

/// Where a tab was lost, cells run together, as in `NODENODE`. No cell starts another, so that has one reading.
fn row(text: &str, device: &str, width: usize) -> Result<Vec<Path>> {
    let short = || {
        Error::new(format!("expected the row of {}, with {width} cells", excerpt(device)))
            .with_hint("is the matrix cut off, or are its lines wrapped?")
    };
    let words = launcher::words(text).join(" ");
    let mut rest =
        words.strip_prefix(device).filter(|it| !it.starts_with(|c: char| c.is_ascii_digit())).ok_or_else(short)?;
    let next = |_| {
        let path;
        (path, rest) = Path::starting(Some(rest.trim_start()).filter(|it| !it.is_empty()).ok_or_else(short)?)?;
        Ok(path)
    };
    (0..width).map(next).collect()
}

fn interconnect(gpus: u32, pairs: &[([u32; 2], Path)]) -> Interconnect {
    let linked = pairs.iter().filter_map(|&(gpus, path)| match path {
        Path::NvLinks(links) => Some(GpuPair { gpus, links }),
        Path::Own | Path::Pcie(_) => None,
    });
    let linked: Vec<_> = linked.collect();
    let Some(links) = linked.first().map(|pair| pair.links) else { return Interconnect::PcieOnly };
    let is_uniform = pairs.iter().all(|(_, path)| *path == Path::NvLinks(links));
    if is_uniform && links.saturating_mul(gpus - 1) > MOST_NVLINKS {
        return Interconnect::NvSwitch { links_per_gpu: links, link_bandwidth: None };
    }
    Interconnect::Direct { kind: LinkKind::NvLink, pairs: linked, link_bandwidth: None }
}

impl Path {
    /// The cell that `text` starts with, and what follows it.
    fn starting(text: &str) -> Result<(Self, &str)> {
        let named = [
            ("X", Self::Own),
            ("PIX", Self::Pcie(Distance::OneBridge)),
            ("PXB", Self::Pcie(Distance::SeveralBridges)),
            ("PHB", Self::Pcie(Distance::HostBridge)),
            ("NODE", Self::Pcie(Distance::SameNumaNode)),
            ("SYS", Self::Pcie(Distance::OtherNumaNode)),
            ("SOC", Self::Pcie(Distance::OtherNumaNode)),
        ];
        let linked = || {
            let number = text.strip_prefix("NV")?;
            let (links, rest) = number.split_at(number.find(|c: char| !c.is_ascii_digit()).unwrap_or(number.len()));
            // Against a list of CPUs, its digits would have several readings.
            let links = links.parse::<u8>().ok().filter(|&links| links > 0 && !rest.starts_with(['-', ',']))?;
            Some((Self::NvLinks(links.into()), rest))
        };
        let found = named.into_iter().find_map(|(name, path)| Some((path, text.strip_prefix(name)?)));
        found.or_else(linked).ok_or_else(|| {
            let cell = excerpt(text.split(' ').next().unwrap_or_default());
            Error::new(format!("`{cell}` is none of X, NV#, PIX, PXB, PHB, NODE and SYS"))
        })
    }

    fn distance(self) -> Distance {
        if let Self::Pcie(distance) = self { distance } else { Distance::OneBridge }
    }
}
