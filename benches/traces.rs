//! Generated traces of ten million operations, and of a tenth of that. Needs what `peers` needs.

#[path = "../tests/common/chakra.rs"]
mod chakra;
mod common;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use common::{Result, SWITCH, Timed, collsim, timed};

const RANKS: u64 = 1000;

/// Differs between ranks and rounds, so that nothing folds or repeats.
fn micros(rank: u64, round: u64) -> u64 {
    50 + (rank * 7919 + round * round * 104_729 + rank * round) % 101
}

/// Each round computes, and passes a message on round a ring.
fn goal(folder: &Path, operations: u64) -> Result<()> {
    let mut file = BufWriter::new(File::create(folder.join("ring.goal"))?);
    writeln!(file, "num_ranks {RANKS}")?;
    for rank in 0..RANKS {
        writeln!(file, "rank {rank} {{")?;
        for round in 0..operations.div_ceil(3 * RANKS) {
            let [next, previous] = [1, RANKS - 1].map(|step| (rank + step) % RANKS);
            writeln!(file, "c{round}: calc {}000", micros(rank, round))?;
            writeln!(file, "s{round}: send 65536b to {next} tag {round}\ns{round} requires c{round}")?;
            writeln!(file, "r{round}: recv 65536b from {previous} tag {round}")?;
            round.checked_sub(1).map(|last| writeln!(file, "c{round} requires r{last}")).transpose()?;
        }
        writeln!(file, "}}")?;
    }
    Ok(file.flush()?)
}

/// Every fourth node is an all-reduce.
fn chakra(folder: &Path, operations: u64) -> Result<()> {
    for rank in 0..RANKS {
        let mut trace = chakra::Trace::new();
        for id in 0..operations / RANKS {
            let after = Vec::from_iter(id.checked_sub(1));
            match id % 4 {
                3 => trace.collective(id, &after, chakra::ALL_REDUCE, 1 << (20 + id % 3), ""),
                _ => trace.compute(id, &after, micros(rank, id)),
            };
        }
        std::fs::write(folder.join(format!("trace.{rank}.et")), trace.0)?;
    }
    Ok(())
}

fn replayed(write: fn(&Path, u64) -> Result<()>, operations: u64) -> Result<Timed> {
    let folder = tempfile::tempdir()?;
    write(folder.path(), operations)?;
    collsim(&format!("replay {SWITCH} --format json {}", folder.path().display()))
}

fn main() -> Result<()> {
    timed("benches/simgrid/run", "ring 2 67108864")?;
    let unit = timed("benches/simgrid/run", "ring 1024 67108864")?.seconds;
    println!("| 10 million operations | fidelity | seconds | MiB | in T | times a tenth |\n|---|---|--:|--:|--:|--:|");
    for (case, write) in
        [("GOAL, a ring of messages", goal as fn(&Path, u64) -> _), ("Chakra, with all-reduces", chakra)]
    {
        let (tenth, Timed { seconds, mebibytes, output }) = (replayed(write, 1_000_000)?, replayed(write, 10_000_000)?);
        let fidelity = output[0]["fidelity"].as_str().unwrap_or_default();
        let (in_units, growth) = (seconds / unit, seconds / tenth.seconds);
        println!("| {case} | {fidelity} | {seconds:.1} | {mebibytes:.0} | {in_units:.2} | {growth:.1} |");
    }
    Ok(())
}
