use std::sync::Arc;

use collsim_base::Rank;

/// Groups of equal size. A rank is in at most one; in pairs for messages, once as a sender and once as a receiver.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Communicator {
    size: usize,
    ranks: Arc<[Rank]>,
}

impl Communicator {
    /// `ranks` lists one group after the other.
    pub fn new(size: u32, ranks: impl IntoIterator<Item = Rank>) -> Self {
        Self { size: size.max(1) as usize, ranks: ranks.into_iter().collect() }
    }

    /// Splits all `ranks` into groups of `size` whose members lie `stride` apart.
    pub fn strided(ranks: Rank, stride: u32, size: u32) -> Self {
        let leaders = (0..ranks).filter(|rank| (rank / stride).is_multiple_of(size));
        Self::new(size, leaders.flat_map(|leader| (0..size).map(move |member| leader + member * stride)))
    }

    /// Splits all `ranks` into `group` and shifted copies of it, if they can be.
    pub fn tiled(group: &[Rank], ranks: Rank) -> Option<Self> {
        let least = *group.iter().min()?;
        let (mut is_taken, mut all) = (vec![false; ranks as usize], Vec::new());
        for first in 0..ranks {
            if is_taken[first as usize] {
                continue;
            }
            for member in group {
                let rank = *all.push_mut(first.checked_add(member - least)?);
                *is_taken.get_mut(rank as usize).filter(|is_taken| !**is_taken)? = true;
            }
        }
        Some(Self::new(group.len() as u32, all)).filter(|tiled| tiled.groups().any(|own| own == group))
    }

    pub fn size(&self) -> u32 {
        self.size as u32
    }

    pub fn groups(&self) -> impl ExactSizeIterator<Item = &[Rank]> {
        self.ranks.chunks_exact(self.size)
    }
}
