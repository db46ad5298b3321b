use std::sync::Arc;

use collsim_base::{Bandwidth, Time};

use super::geometry::{Cables, Geometry};
use super::grid::{Grid, axes};
use crate::fabric::{Invalid, Level};

/// A torus whose wrap-around links also move along other dimensions.
#[derive(Debug)]
struct Twisted {
    plain: Grid,
    /// What each dimension's wrap-around adds to the coordinates, from 0 to below their widths.
    twist: Vec<Vec<u32>>,
}

pub fn torus(level: &Level) -> Result<Arc<dyn Geometry>, Invalid> {
    let (plain, count) = (Grid { widths: level.shape.clone(), wraps: true }, level.shape.len());
    if !level.twist.is_empty() && (level.twist.len() != count || level.twist.iter().any(|row| row.len() != count)) {
        let message = format!("the twist of {count} dimensions is {count} lists of {count} numbers");
        let hint = "a 4x4x8 torus takes twist = [[0, 0, 4], [0, 0, 4], [0, 0, 0]], and 8x4 [[0, 0], [4, 0]]";
        return Err(Invalid::new("twist", message, hint));
    }
    for (dimension, row) in level.twist.iter().enumerate().filter(|(_, row)| row.iter().any(|&step| step != 0)) {
        let key = format!("twist.{dimension}");
        if row[dimension] != 0 || level.shape[dimension] == 1 {
            let hint = "a wrap-around moves along other dimensions, and needs a width of 2 or more";
            return Err(Invalid::new(key, format!("dimension {dimension} cannot be twisted by {row:?}"), hint));
        }
        if let Some((step, width)) = row.iter().zip(&level.shape).find(|(step, width)| step.unsigned_abs() >= **width) {
            let message = format!("a twist of {step} does not fit a dimension of width {width}");
            return Err(Invalid::new(key, message, format!("keep it below {width}; half the width is usual")));
        }
    }
    let twist = level.twist_steps();
    Ok(if twist.is_empty() { Arc::new(plain) } else { Arc::new(Twisted { plain, twist }) })
}

impl Level {
    /// Its `twist`, from 0 to below each width. Empty if it moves nothing.
    fn twist_steps(&self) -> Vec<Vec<u32>> {
        let step = |(&step, &width): (&i32, &u32)| i64::from(step).rem_euclid(width.into()) as u32;
        let rows = self.twist.iter().map(|row| row.iter().zip(&self.shape).map(step).collect());
        rows.filter(|_| self.twist.iter().flatten().any(|&step| step != 0)).collect()
    }
}

impl Twisted {
    /// The next member along a dimension, and the one before.
    fn beside(&self, member: u32, dimension: usize) -> [u32; 2] {
        let moved = |is_forward: bool| {
            let (width, stride) = axes(&self.plain.widths).nth(dimension).unwrap_or((1, 1));
            let wraps = member / stride % width == if is_forward { width - 1 } else { 0 };
            let coordinate = |(other, (width, stride)): (usize, (u32, u32))| {
                let step = if wraps { self.twist[dimension][other] } else { 0 } + u32::from(other == dimension);
                (member / stride % width + if is_forward { step } else { width - step }) % width * stride
            };
            axes(&self.plain.widths).enumerate().map(coordinate).sum()
        };
        [true, false].map(moved)
    }
}

impl Geometry for Twisted {
    fn neighbours(&self, end: u32) -> Vec<u32> {
        let mut found: Vec<_> = (0..self.twist.len()).flat_map(|dimension| self.beside(end, dimension)).collect();
        found.sort_unstable();
        found.dedup();
        found.retain(|&other| other != end);
        found
    }

    /// A twisted dimension of width 2 has its wrap-around link too.
    fn cables(&self, level: &Level) -> Vec<Cables> {
        let mut cables = self.plain.cables(level);
        for ((cables, row), &width) in cables.iter_mut().zip(&self.twist).zip(&self.plain.widths) {
            if row.iter().any(|&step| step != 0) {
                cables.count = (width * self.plain.lines(width)).into();
            }
        }
        cables
    }

    fn link(&self, level: &Level, from: u32, to: u32) -> (Bandwidth, Time) {
        let dimension = || (0..self.twist.len()).position(|it| self.beside(from, it).contains(&to)).unwrap_or(0);
        (level.bandwidth.of(dimension), level.latency.of(dimension))
    }

    fn successors(&self) -> Vec<Vec<u32>> {
        let members = 0..self.plain.widths.iter().product();
        let along = |dimension| members.clone().map(|member| self.beside(member, dimension)[0]).collect();
        (0..self.twist.len()).filter(|_| self.viewpoints() == 1).map(along).collect()
    }

    /// Members differ only where a twisted dimension is itself moved along.
    fn viewpoints(&self) -> u32 {
        let is_twisted = |dimension: usize| self.twist[dimension].iter().any(|&step| step != 0);
        let is_moved = |dimension: usize| self.twist.iter().any(|row| row[dimension] != 0);
        if (0..self.twist.len()).any(|it| is_twisted(it) && is_moved(it)) { u32::MAX } else { 1 }
    }
}
