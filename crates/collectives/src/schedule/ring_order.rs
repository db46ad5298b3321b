//! A ring through all ranks that goes from neighbour to neighbour.

use std::sync::Arc;

use collsim_base::Rank;

use crate::schedule::Hierarchy;

#[derive(Clone, Debug)]
pub struct RingOrder {
    ranks: Arc<[Rank]>,
    positions: Arc<[u32]>,
}

impl RingOrder {
    /// By rank number, except that it snakes through each mesh or torus, and follows a cycle where one is given.
    pub fn of(layout: &Hierarchy) -> Self {
        let mut ranks = vec![0];
        for tier in &layout.tiers {
            let snaking = || tier.dimensions.iter().fold(vec![0], |order, &width| snake(&order, width));
            let members = tier.cycle.clone().unwrap_or_else(snaking);
            let size = ranks.len() as u32;
            ranks = members.iter().flat_map(|member| ranks.iter().map(move |rank| member * size + rank)).collect();
        }
        let mut positions = vec![0; ranks.len()];
        ranks.iter().zip(0..).for_each(|(&rank, position)| positions[rank as usize] = position);
        Self { ranks: ranks.into(), positions: positions.into() }
    }

    /// The ranks in ring order.
    pub fn ranks(&self) -> Arc<[Rank]> {
        Arc::clone(&self.ranks)
    }

    pub fn position(&self, rank: Rank) -> i64 {
        self.positions[rank as usize].into()
    }

    /// The rank at `position`, wrapping round.
    pub fn at(&self, position: i64) -> Rank {
        self.ranks[position.rem_euclid(self.ranks.len() as i64) as usize]
    }
}

/// A cycle through `rows` copies of the path `line`: to and fro over all columns but the first, and home along that.
/// It closes without a wrap-around link if either side is even.
fn snake(line: &[u32], rows: u32) -> Vec<u32> {
    let columns = line.len() as u32;
    let rank = |column: u32, row: u32| row * columns + line[column as usize];
    let comb = |across: u32, down: u32| {
        let teeth = (0..down).flat_map(move |y| (1..across).map(move |x| (if y % 2 == 0 { x } else { across - x }, y)));
        [(0, 0)].into_iter().chain(teeth).chain((1..down).rev().map(|y| (0, y)))
    };
    match (columns, rows) {
        (1, _) => (0..rows).collect(),
        (_, 1) => line.to_vec(),
        _ if rows % 2 == 1 && columns.is_multiple_of(2) => {
            comb(rows, columns).map(|(row, column)| rank(column, row)).collect()
        }
        _ => comb(columns, rows).map(|(column, row)| rank(column, row)).collect(),
    }
}
