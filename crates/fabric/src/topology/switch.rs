use super::Geometry;

/// One link from each member to a non-blocking switch.
#[derive(Debug)]
pub struct Switch {
    pub members: u32,
}

impl Geometry for Switch {
    fn neighbours(&self, end: u32) -> Vec<u32> {
        if end < self.members { vec![self.members] } else { (0..self.members).collect() }
    }

    fn walk(&self, from: u32, to: u32, hop: &mut dyn FnMut(u32, u32)) {
        hop(from, self.members);
        hop(self.members, to);
    }

    fn exits(&self) -> u64 {
        self.members.into()
    }

    fn switches(&self) -> u32 {
        1
    }
}
