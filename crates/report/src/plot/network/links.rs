//! The links of a network, and the lines that show them.

use crate::plot::axis::Ruler;
use crate::plot::drawing::{Drawing, Hotspot, Pen, Point, distance};
use crate::plot::palette::{ALARM, CUT, MUTED, PAPER, colour, heat};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlotLink {
    /// Indices into the nodes of a map, or the parts of a tree.
    pub ends: [usize; 2],
    /// Stands in for the whole line, at the first end.
    pub stub: Option<Stub>,
    pub rail: Option<usize>,
    pub load: f64,
    pub dead: bool,
    /// Whether a fault changes its rate, or has killed it.
    pub is_faulty: bool,
    /// Whether it crosses the cut that sets the lower bound.
    pub is_cut: bool,
    /// What people call it, and what a program does.
    pub name: String,
    pub key: String,
}

/// The start of a link whose whole line would cross many others.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stub {
    /// Its direction, clockwise from the right.
    pub turns: f64,
    /// Where it lands. Left out where there is no room.
    pub label: Option<String>,
}

/// An arrangement of nodes at its size, and the ways of the links between them.
pub struct NetworkLayout<'a> {
    /// Goes on top of the links.
    pub nodes: Drawing,
    pub routes: Vec<(&'a PlotLink, Vec<Point>)>,
    pub thickest_link: f64,
    pub cut_length: f64,
    pub has_ports: bool,
    pub has_plain_switches: bool,
}

impl NetworkLayout<'_> {
    pub fn add_links(&mut self, drawing: &mut Drawing, ruler: Option<&Ruler>) {
        let share = |link: &PlotLink| {
            ruler.map(|it| if it.axis.scale.can_show(link.load) { it.fraction(link.load) } else { 0.0 })
        };
        let depth = |link: &PlotLink| share(link).unwrap_or_default();
        self.routes.sort_by(|(a, _), (b, _)| {
            (a.dead, a.is_faulty).cmp(&(b.dead, b.is_faulty)).then(depth(a).total_cmp(&depth(b)))
        });
        for (link, route) in &self.routes {
            let (name, key, load) = (link.name.clone(), link.key.clone(), link.load);
            drawing.hotspots.push(Hotspot { name, key, load, points: route.clone() });
            let pen = match share(link) {
                _ if link.dead => {
                    drawing.line(route.clone(), Pen::solid(PAPER, self.thickest_link.max(4.0)));
                    Pen::dashed(ALARM, 2.0)
                }
                Some(share) => Pen::solid(heat(share), self.thickest_link * (0.3 + 0.7 * share)),
                None => Pen::solid(link.rail.map_or(MUTED, colour), 0.5 * self.thickest_link),
            };
            if link.is_faulty && !link.dead {
                drawing.line(route.clone(), Pen::solid(ALARM, pen.width + 3.0));
            }
            drawing.line(route.clone(), pen);
        }
        for (_, route) in self.routes.iter().filter(|(link, _)| link.is_cut) {
            drawing.line(stroke_across(route, self.cut_length), Pen::solid(CUT, 3.0));
        }
    }
}

/// Of some `length`, at the middle of a `route`.
fn stroke_across(route: &[Point], length: f64) -> [Point; 2] {
    let (a, b) = (route[route.len() / 2 - 1], route[route.len().div_ceil(2)]);
    let (middle, scale) = ((f64::midpoint(a.0, b.0), f64::midpoint(a.1, b.1)), length / 2.0 / distance(a, b).max(1e-9));
    [-scale, scale].map(|by| (middle.0 + by * (b.1 - a.1), middle.1 - by * (b.0 - a.0)))
}
