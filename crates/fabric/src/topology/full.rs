use super::Geometry;

/// A link between every two members.
#[derive(Debug)]
pub struct Full {
    pub members: u32,
}

impl Geometry for Full {
    fn neighbours(&self, end: u32) -> Vec<u32> {
        (0..self.members).filter(|&other| other != end).collect()
    }

    fn walk(&self, from: u32, to: u32, hop: &mut dyn FnMut(u32, u32)) {
        hop(from, to);
    }

    fn exits(&self) -> u64 {
        u64::from(self.members) * u64::from(self.members - 1)
    }
}
