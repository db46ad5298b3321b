//! What a block holds while a schedule runs on symbols.

use std::ops::Range;
use std::rc::Rc;

use collsim_base::Rank;

/// A block of the collective's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct BlockId {
    pub stripe: u32,
    pub copy: u32,
    pub block: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Contents {
    /// Nothing was ever written, or something was added to such a block.
    Garbage,
    /// Different blocks were added together.
    Mixed(BlockId, BlockId),
    /// The inputs of `ranks` at one place. Ranges ascend by start, and overlap where a rank is counted again.
    Sum { of: BlockId, ranks: Rc<[Range<Rank>]> },
}

impl Contents {
    pub fn input(of: BlockId, rank: Rank) -> Self {
        Self::Sum { of, ranks: Rc::from(std::slice::from_ref(&(rank..rank + 1))) }
    }

    pub fn plus(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Sum { of, .. }, Self::Sum { of: other, .. }) if of != other => Self::Mixed(*of, *other),
            (Self::Sum { of, ranks }, Self::Sum { ranks: more, .. }) => {
                Self::Sum { of: *of, ranks: merge(ranks, more) }
            }
            (Self::Sum { .. }, broken) | (broken, _) => broken.clone(),
        }
    }

    /// How this differs from the sum over `wanted` of the inputs at `place`, in words.
    pub fn difference(&self, place: BlockId, wanted: Range<Rank>) -> Option<String> {
        let ranks = match self {
            Self::Garbage => return Some("holds data that no rank sent".into()),
            Self::Mixed(a, b) => return Some(format!("holds a sum of different blocks, {} and {}", a.block, b.block)),
            Self::Sum { of, .. } if *of != place => return Some(format!("holds block {} in its place", of.block)),
            Self::Sum { ranks, .. } => ranks,
        };
        let missing = |rank: Rank| Some(format!("is missing the contribution of rank {rank}"));
        let mut next = wanted.start;
        for range in ranks.iter() {
            if range.start > next && next < wanted.end {
                return missing(next);
            }
            if let Some(stranger) = [range.start, range.end - 1].into_iter().find(|rank| !wanted.contains(rank)) {
                return Some(format!("holds the data of rank {stranger}, which does not belong there"));
            }
            if range.start < next {
                return Some(format!("counts the contribution of rank {} twice", range.start));
            }
            next = range.end;
        }
        if next < wanted.end { missing(next) } else { None }
    }
}

fn merge(a: &[Range<Rank>], b: &[Range<Rank>]) -> Rc<[Range<Rank>]> {
    let mut ranges = [a, b].concat();
    ranges.sort_by_key(|range| range.start);
    // One overlap proves the sum wrong. Keeping more would let a wrong schedule double the list at every step.
    let mut overlaps = 0;
    ranges.dedup_by(|next, last| {
        overlaps += u32::from(next.start < last.end);
        let join = next.start == last.end || (next.start < last.end && overlaps > 1);
        last.end = if join { last.end.max(next.end) } else { last.end };
        join
    });
    ranges.into()
}
