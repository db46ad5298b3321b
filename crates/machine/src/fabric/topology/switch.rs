use super::geometry::{Cables, Geometry, Rule, Way};
use crate::fabric::Level;

/// One link from each member to a non-blocking switch.
#[derive(Debug)]
pub struct Star {
    pub members: u32,
}

impl Geometry for Star {
    fn neighbours(&self, end: u32) -> Vec<u32> {
        if end < self.members { vec![self.members] } else { (0..self.members).collect() }
    }

    fn cables(&self, level: &Level) -> Vec<Cables> {
        vec![Cables { count: self.members.into(), bandwidth: level.bandwidth.least(), member_ends: 1 }]
    }

    fn switches(&self) -> u32 {
        1
    }

    fn switch_ports(&self) -> u64 {
        self.members.into()
    }

    fn home(&self, _: u32) -> Option<u32> {
        Some(self.members)
    }

    fn rule(&self) -> Option<&dyn Rule> {
        Some(self)
    }

    fn ways(&self, _: &Level, from: u32, to: u32) -> Option<Vec<Way>> {
        Some(vec![Way::new(from, self.members), Way::new(self.members, to)])
    }
}

impl Rule for Star {
    fn walk(&self, from: u32, to: u32, hop: &mut dyn FnMut(u32, u32)) {
        hop(from, self.members);
        hop(self.members, to);
    }

    fn bisection(&self, level: &Level) -> f64 {
        f64::from(self.members / 2) * level.bandwidth.least().bytes_per_second() as f64
    }
}
