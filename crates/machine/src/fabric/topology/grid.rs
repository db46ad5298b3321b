use collsim_base::{Bandwidth, Time};

use super::geometry::{Cables, Geometry, Rule};
use crate::fabric::Level;

/// A mesh or, if it wraps, a torus or ring. A dimension of width 2 has one link either way.
#[derive(Debug)]
pub struct Grid {
    pub widths: Vec<u32>,
    pub wraps: bool,
}

/// For each dimension: its width, and the difference in number between neighbours along it.
pub fn axes(widths: &[u32]) -> impl Iterator<Item = (u32, u32)> {
    widths.iter().scan(1, |stride, &width| Some((width, std::mem::replace(stride, *stride * width))))
}

impl Grid {
    /// The links of one line along a dimension.
    fn in_line(&self, width: u32) -> u32 {
        if self.wraps && width > 2 { width } else { width - 1 }
    }

    pub fn lines(&self, width: u32) -> u32 {
        self.widths.iter().product::<u32>() / width
    }
}

impl Geometry for Grid {
    fn neighbours(&self, end: u32) -> Vec<u32> {
        let along = |(width, stride): (u32, u32)| {
            let (at, wraps) = (end / stride % width, self.wraps && width > 2);
            let ahead = (at + 1 < width || wraps).then_some((at + 1) % width);
            let behind = (at > 0 || wraps).then_some((at + width - 1) % width);
            ahead.into_iter().chain(behind).map(move |next| end - at * stride + next * stride)
        };
        axes(&self.widths).flat_map(along).collect()
    }

    fn cables(&self, level: &Level) -> Vec<Cables> {
        let along = |(dimension, &width): (usize, &u32)| {
            let count = (self.in_line(width) * self.lines(width)).into();
            Cables { count, bandwidth: level.bandwidth.of(|| dimension), member_ends: 2 }
        };
        self.widths.iter().enumerate().map(along).collect()
    }

    fn link(&self, level: &Level, from: u32, to: u32) -> (Bandwidth, Time) {
        let differs = |(width, stride): (u32, u32)| from / stride % width != to / stride % width;
        let dimension = || axes(&self.widths).position(differs).unwrap_or(0);
        (level.bandwidth.of(dimension), level.latency.of(dimension))
    }

    fn rule(&self) -> Option<&dyn Rule> {
        Some(self)
    }
}

impl Rule for Grid {
    /// Dimension by dimension, the shorter way round.
    fn walk(&self, from: u32, to: u32, hop: &mut dyn FnMut(u32, u32)) {
        let mut here = from;
        for (width, stride) in axes(&self.widths) {
            let (mut at, goal) = (from / stride % width, to / stride % width);
            let forward = if self.wraps { 2 * ((goal + width - at) % width) <= width } else { goal > at };
            while at != goal {
                let next = (at + if forward { 1 } else { width - 1 }) % width;
                let there = here - at * stride + next * stride;
                hop(here, there);
                (here, at) = (there, next);
            }
        }
    }

    fn bisection(&self, level: &Level) -> f64 {
        let across = |(dimension, &width): (usize, &u32)| {
            let links = self.lines(width) * if self.in_line(width) == width { 2 } else { 1 };
            f64::from(links) * level.bandwidth.of(|| dimension).bytes_per_second() as f64
        };
        self.widths.iter().enumerate().filter(|(_, width)| **width > 1).map(across).reduce(f64::min).unwrap_or(0.0)
    }

    fn has_choices(&self) -> bool {
        let sides = self.widths.iter().filter(|&&width| width > 1);
        sides.clone().count() > 1 || sides.into_iter().any(|width| self.wraps && *width > 2 && width % 2 == 0)
    }

    fn distance(&self, from: u32, to: u32) -> u32 {
        let along = |(width, stride): (u32, u32)| {
            let apart = (from / stride % width).abs_diff(to / stride % width);
            if self.wraps { apart.min(width - apart) } else { apart }
        };
        axes(&self.widths).map(along).sum()
    }

    fn opposite(&self, from: u32) -> u32 {
        let along = |(width, stride): (u32, u32)| match from / stride % width {
            at if self.wraps => (at + width / 2) % width * stride,
            at if 2 * at < width => (width - 1) * stride,
            _ => 0,
        };
        axes(&self.widths).map(along).sum()
    }
}
