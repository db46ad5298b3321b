//! Rows of switches above a row of members, with what each row holds written beside it.

use plotters::style::text_anchor::HPos;

use super::links::{NetworkLayout, PlotLink};
use crate::plot::drawing::{Drawing, MARGIN, Point};
use crate::plot::font::Font;
use crate::plot::palette::{GRID, MUTED, PORT, colour, ink_on};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TreeRows {
    /// From the members up.
    pub rows: Vec<TreeRow>,
    pub parts: Vec<TreePart>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TreeRow {
    pub heading: String,
    pub detail: String,
    /// About the links that come from below.
    pub links: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TreePart {
    pub kind: PartKind,
    pub row: usize,
    /// The room that it may take, as shares of the width.
    pub span: (f64, f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartKind {
    /// It `has_port` if a link of the level after the tree leaves from it.
    Member { number: u32, has_port: bool },
    /// One of a member's several, on top of it.
    Port { rail: usize },
    /// With the rail that it serves, if that is one of several.
    Switch { rail: Option<usize> },
    /// Stands for more of the same.
    Ellipsis,
}

const ROW_PITCH: f64 = 112.0;
const BOX_HEIGHT: f64 = 20.0;
const PORT_HEIGHT: f64 = 7.0;
const WIDEST_SWITCH: f64 = 44.0;
const HEADING: Font = Font { bold: true, ..Font::LABEL };

impl TreeRows {
    pub(super) fn lay_out<'a>(&self, links: &'a [PlotLink], mut nodes: Drawing) -> NetworkLayout<'a> {
        let rise = ROW_PITCH * self.rows.len().saturating_sub(1) as f64;
        let bottom = nodes.grow(rise + 3.0 * BOX_HEIGHT) + rise + 1.25 * BOX_HEIGHT;
        let middle_of = |row: usize| bottom - row as f64 * ROW_PITCH;
        let beside = (0.3 * nodes.width).min(150.0);
        for (row, captions) in self.rows.iter().enumerate() {
            captions.add(&mut nodes, middle_of(row), beside - MARGIN);
        }
        let (left, width) = (MARGIN + beside, nodes.width - 2.0 * MARGIN - beside);
        let corners =
            |part: &TreePart| part.corners([part.span.0, part.span.1].map(|it| left + it * width), middle_of(part.row));
        let boxes = Vec::from_iter(self.parts.iter().map(corners));
        self.parts.iter().zip(&boxes).for_each(|(part, &corners)| part.add(&mut nodes, corners));
        let route = |link: &'a PlotLink| {
            let (lower, upper) = (boxes.get(link.ends[0])?, boxes.get(link.ends[1])?);
            let centre = |[from, to]: &[Point; 2]| f64::midpoint(from.0, to.0);
            Some((link, vec![(centre(lower), lower[0].1), (centre(upper), upper[1].1)]))
        };
        let is_from = |link: &PlotLink, row| self.parts.get(link.ends[0]).is_some_and(|part| part.row == row);
        let in_row = |row| links.iter().filter(|link| is_from(link, row)).count();
        let most_in_a_row = (0..self.rows.len()).map(in_row).max().unwrap_or_default();
        NetworkLayout {
            nodes,
            routes: links.iter().filter_map(route).collect(),
            thickest_link: (0.3 * width / most_in_a_row as f64).clamp(1.75, 4.0),
            cut_length: 12.0,
            has_ports: self.parts.iter().any(|part| matches!(part.kind, PartKind::Member { has_port: true, .. })),
            has_plain_switches: false,
        }
    }
}

impl TreeRow {
    fn add(&self, drawing: &mut Drawing, y: f64, width: f64) {
        drawing.text((MARGIN, y - 5.0), &HEADING.shorten(&self.heading, width), HEADING, HPos::Left);
        for (text, top) in [(&self.detail, y + 10.0), (&self.links, y + 0.45 * ROW_PITCH)] {
            for (line, count) in Font::TICK.wrap(text, width).iter().zip(0..) {
                drawing.text((MARGIN, top + 14.0 * f64::from(count)), line, Font::TICK, HPos::Left);
            }
        }
    }
}

impl TreePart {
    /// The top left and the bottom right.
    fn corners(&self, [left, right]: [f64; 2], y: f64) -> [Point; 2] {
        let (centre, top) = (f64::midpoint(left, right), y - BOX_HEIGHT / 2.0);
        let (width, top, bottom) = match self.kind {
            PartKind::Port { .. } => ((right - left - 1.0).max(0.5), top - PORT_HEIGHT, top),
            PartKind::Switch { .. } => ((0.85 * (right - left)).min(WIDEST_SWITCH), top, top + BOX_HEIGHT),
            PartKind::Member { .. } | PartKind::Ellipsis => (right - left, top, top + BOX_HEIGHT),
        };
        [(centre - width / 2.0, top), (centre + width / 2.0, bottom)]
    }

    fn add(&self, drawing: &mut Drawing, [from, to]: [Point; 2]) {
        let centre = (f64::midpoint(from.0, to.0), f64::midpoint(from.1, to.1));
        let (fill, label) = match self.kind {
            PartKind::Ellipsis => return drawing.text(centre, "…", Font::LABEL, HPos::Center),
            PartKind::Member { number, has_port } => (if has_port { PORT } else { GRID }, Some(number.to_string())),
            PartKind::Port { rail } => (colour(rail), None),
            PartKind::Switch { rail } => (rail.map_or(MUTED, colour), rail.map(|rail| rail.to_string())),
        };
        drawing.rectangle(from, to, fill);
        let font = Font { colour: ink_on(fill), ..Font::TICK };
        if let Some(label) = label.filter(|label| font.width(label) <= to.0 - from.0) {
            drawing.text(centre, &label, font, HPos::Center);
        }
    }
}
