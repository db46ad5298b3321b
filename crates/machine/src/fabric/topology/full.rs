use super::geometry::{Cables, Geometry, Rule, Way};
use crate::fabric::Level;

/// A link between every two members.
#[derive(Debug)]
pub struct Full {
    pub members: u32,
}

impl Geometry for Full {
    fn neighbours(&self, end: u32) -> Vec<u32> {
        (0..self.members).filter(|&other| other != end).collect()
    }

    fn cables(&self, level: &Level) -> Vec<Cables> {
        let count = u64::from(self.members) * u64::from(self.members - 1) / 2;
        vec![Cables { count, bandwidth: level.bandwidth.least(), member_ends: 2 }]
    }

    fn rule(&self) -> Option<&dyn Rule> {
        Some(self)
    }

    fn ways(&self, _: &Level, from: u32, to: u32) -> Option<Vec<Way>> {
        Some(vec![Way::new(from, to)])
    }
}

impl Rule for Full {
    fn walk(&self, from: u32, to: u32, hop: &mut dyn FnMut(u32, u32)) {
        hop(from, to);
    }

    fn bisection(&self, level: &Level) -> f64 {
        let links = f64::from(self.members / 2) * f64::from(self.members.div_ceil(2));
        links * level.bandwidth.least().bytes_per_second() as f64
    }
}
