use crate::{Bytes, Error, MAX_SIZE, Rank, Result};

/// The bytes that each rank of an uneven all-to-all sends to each. A row is a sender.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    ranks: Rank,
    cells: Vec<Bytes>,
}

impl Matrix {
    pub const MAX_RANKS: Rank = 4096;

    pub fn new(ranks: Rank, cell: impl Fn(Rank, Rank) -> Bytes) -> Result<Self> {
        Self::admit(ranks as usize)?;
        let pairs = (0..ranks).flat_map(|from| (0..ranks).map(move |to| (from, to)));
        let matrix = Self { ranks, cells: pairs.map(|(from, to)| cell(from, to)).collect() };
        match matrix.size() {
            size if size > MAX_SIZE => Err(Error::too_large(format!("a rank sends more than the limit of {MAX_SIZE}"))),
            _ => Ok(matrix),
        }
    }

    pub fn admit(ranks: usize) -> Result<()> {
        match ranks > Self::MAX_RANKS as usize {
            true => Err(Error::too_large(format!("a matrix has at most {} ranks, not {ranks}", Self::MAX_RANKS))),
            false => Ok(()),
        }
    }

    pub fn ranks(&self) -> Rank {
        self.ranks
    }

    pub fn between(&self, from: Rank, to: Rank) -> Bytes {
        self.cells[from as usize * self.ranks as usize + to as usize]
    }

    /// The most that a rank sends, to itself too.
    pub fn size(&self) -> Bytes {
        self.cells.chunks(self.ranks.max(1) as usize).map(|row| row.iter().copied().sum()).max().unwrap_or_default()
    }

    /// What the mean rank sends.
    pub fn mean_size(&self) -> Bytes {
        Bytes((self.cells.iter().map(|cell| u128::from(cell.0)).sum::<u128>() / u128::from(self.ranks.max(1))) as u64)
    }

    /// Whether most pairs exchange something, and no one message is much of a rank's traffic.
    pub fn is_dense(&self) -> bool {
        2 * self.cells.iter().filter(|cell| !cell.is_zero()).count() > self.cells.len()
            && self.largest_cell() * 8 <= self.mean_size()
    }

    pub fn largest_cell(&self) -> Bytes {
        self.cells.iter().copied().max().unwrap_or_default()
    }

    /// With the ranks numbered anew: `order` lists the old numbers.
    #[must_use]
    pub fn reordered(&self, order: &[Rank]) -> Self {
        let cells = order.iter().flat_map(|&from| order.iter().map(move |&to| self.between(from, to)));
        Self { ranks: order.len() as Rank, cells: cells.collect() }
    }
}
