//! The rows that a command prints.

use std::iter::successors;

use collsim_base::{Bytes, Dtype, Error, Op, Result, counted};

use super::Command;
use crate::limits;

const MOST_ROWS: usize = 100_000;
/// Each rank's block is rounded down to a multiple of this.
const BLOCK_ALIGNMENT: u64 = 16;

/// One row of a benchmark's table, before it is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BenchmarkCase {
    pub size: Bytes,
    /// Elements; of one rank's block, where the collective has blocks.
    pub count: u64,
    pub dtype: Dtype,
    /// `None` if the collective reduces nothing.
    pub op: Option<Op>,
    /// `None` if the collective has no root.
    pub root: Option<u32>,
    /// Counted from 1.
    pub cycle: u32,
}

impl Command {
    /// Every row that the command prints on `ranks` ranks, in order, all cycles included.
    pub fn cases(&self, ranks: u32) -> Result<Vec<BenchmarkCase>> {
        let ranks = limits::count("ranks", ranks.into())?;
        let roots = match self.root {
            Some(root) if root >= ranks => {
                return Err(Error::new(format!(
                    "there is no root {root} among {ranks}",
                    ranks = counted(ranks, "rank")
                )));
            }
            Some(root) => root..root + 1,
            None => 0..ranks,
        };
        let requests = self.requested_sizes(roots.len())?;
        let mut cases = Vec::new();
        for (&dtype, &op) in self.dtypes.iter().flat_map(|dtype| self.ops.iter().map(move |op| (dtype, op))) {
            for (root, cycle) in roots.clone().flat_map(|root| (1..=self.cycles).map(move |cycle| (root, cycle))) {
                let (op, root) = (self.collective.reduces().then_some(op), self.collective.has_root().then_some(root));
                cases.extend(requests.iter().map(|&request| {
                    let (size, count) = self.rounded(request, dtype, ranks);
                    BenchmarkCase { size, count, dtype, op, root, cycle }
                }));
            }
        }
        Ok(cases)
    }

    /// The sizes from `-b` to `-e`, unless there would be too many rows.
    pub(super) fn requested_sizes(&self, roots: usize) -> Result<Vec<Bytes>> {
        if self.min_bytes > self.max_bytes {
            return Err(Error::new(format!(
                "the first size, {}, is above the last, {}",
                self.min_bytes, self.max_bytes
            ))
            .with_hint("`-b` and `-e` are each 32M unless given"));
        }
        let next = |size: &Bytes| self.step.after(*size);
        if next(&self.min_bytes) == self.min_bytes {
            return Err(Error::new("the sweep never ends, because its size does not grow")
                .with_hint("give `-i` a step above 0, or start `-f` from a `-b` above 0"));
        }
        let repeats = [self.dtypes.len(), self.ops.len(), roots, self.cycles as usize];
        let most = repeats.into_iter().fold(MOST_ROWS, |most, repeat| most / repeat.max(1));
        let sizes = successors(Some(self.min_bytes), |size| Some(next(size)));
        let sizes: Vec<_> = sizes.take_while(|size| *size <= self.max_bytes).take(most + 1).collect();
        if sizes.len() > most {
            return Err(Error::too_large(format!("the sweep has more than {MOST_ROWS} rows"))
                .with_hint("step by a factor with `-f 2`, or ask for fewer cycles, types or roots"));
        }
        Ok(sizes)
    }

    fn rounded(&self, request: Bytes, dtype: Dtype, ranks: u32) -> (Bytes, u64) {
        let element = dtype.size().0;
        let (blocks, alignment) =
            if self.collective.has_block_per_rank() { (u64::from(ranks), BLOCK_ALIGNMENT) } else { (1, element) };
        let block = request.0 / blocks / alignment * alignment;
        (Bytes(block * blocks), block / element)
    }
}
