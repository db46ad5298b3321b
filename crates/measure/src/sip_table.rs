//! All-reduce latencies of systems in package (SIPs), where each processing element is a rank.

use collsim_base::{Collective, Dtype, Error, Result, same_name, unknown_name};

use crate::input::{DataFormat, DataInput};
use crate::table::{KnownColumn, Schema, TableRow};
use crate::timings::CallFacts;
use crate::{Measurement, Run, Timings, limits};

pub const FORMAT: DataFormat<Timings> =
    DataFormat { name: "SIP latency table", recognises: |input| SCHEMA.recognises(input), read };

const ALGORITHM: KnownColumn = KnownColumn::plain(&["algorithm"]);
const TOPOLOGY: KnownColumn = KnownColumn::plain(&["sip_topology"]);
const SIPS: KnownColumn = KnownColumn::plain(&["n_sips"]);
const ELEMENTS: KnownColumn = KnownColumn::plain(&["n_elem"]);
const BYTES_PER_RANK: KnownColumn = KnownColumn::size(&["bytes_per_pe"]);
const BYTES_PER_SIP: KnownColumn = KnownColumn::size(&["bytes_per_sip"]);
const LATENCY: KnownColumn = KnownColumn::time(&["latency", "time"]);

const SCHEMA: Schema =
    Schema { required: &[ALGORITHM, TOPOLOGY, SIPS, ELEMENTS, BYTES_PER_RANK, BYTES_PER_SIP, LATENCY], optional: &[] };

const TOPOLOGIES: [(&str, &str); 3] = [("ring_1d", "ring"), ("mesh_2d_no_wrap", "mesh"), ("torus_2d", "torus")];

fn read(input: &DataInput) -> Result<Timings> {
    let table = SCHEMA.read(input)?;
    let run = Run::of(table.header_line(), table.rows(measurement)?);
    input.note_unused_hints(&run);
    Ok(Timings { runs: vec![run] })
}

fn measurement(row: &TableRow) -> Result<Measurement> {
    let (sips, size) = (row.get(&SIPS)?.count()?, row.get(&BYTES_PER_RANK)?.size()?);
    let ranks_per_sip = exact_ratio(row.get(&BYTES_PER_SIP)?.size()?.0, size.0)
        .ok_or_else(|| Error::new("bytes_per_sip is not a whole multiple of bytes_per_pe"))?;
    let ranks = limits::count("ranks", ranks_per_sip.saturating_mul(sips.into()))?;
    let element = exact_ratio(size.0, row.get(&ELEMENTS)?.whole()?);
    let dtype = [Dtype::I8, Dtype::F16, Dtype::F32, Dtype::F64].into_iter().find(|it| Some(it.size().0) == element);
    let algorithm = row.get(&ALGORITHM)?.text.to_lowercase();
    let setting = CallFacts { collective: Some(Collective::AllReduce), ranks: Some(ranks), nodes: Some(sips) };
    Ok(Measurement {
        algorithm: Some(if algorithm.starts_with("lrab") { "lrab".into() } else { algorithm }),
        dtype: dtype.ok_or_else(|| Error::new("bytes_per_pe is not 1, 2, 4 or 8 times n_elem"))?,
        topology: Some(topology(row.get(&TOPOLOGY)?.text)?.into()),
        ..setting.measurement(size, row.get(&LATENCY)?.time()?, row.line)?
    })
}

fn exact_ratio(whole: u64, part: u64) -> Option<u64> {
    whole.checked_div(part).filter(|_| whole.is_multiple_of(part))
}

fn topology(name: &str) -> Result<&'static str> {
    let known = TOPOLOGIES.iter().find(|(long, short)| same_name(long, name) || same_name(short, name));
    known.map(|(_, short)| *short).ok_or_else(|| unknown_name("SIP topology", name, TOPOLOGIES.map(|(long, _)| long)))
}
