//! Nodes at given places. A link that would run through another node, as those that wrap round a torus do, is an arc.

use std::f64::consts::{PI, TAU};

use plotters::style::text_anchor::HPos;

use super::links::{NetworkLayout, PlotLink, Stub};
use crate::plot::axis::Scale;
use crate::plot::drawing::{Drawing, MARGIN, Point, distance};
use crate::plot::font::Font;
use crate::plot::palette::{INK, MUTED, PAPER, PORT};

/// Positions are in any unit, with `y` growing downwards.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeMap {
    pub nodes: Vec<PlotNode>,
    /// Each is written above the node with that index, such as the first of a plane.
    pub headings: Vec<(usize, String)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlotNode {
    pub x: f64,
    pub y: f64,
    /// Left out where there is no room.
    pub label: Option<String>,
    pub switch: bool,
    /// Whether a link of the next level leaves from it.
    pub has_port: bool,
}

/// Beyond this, nodes would merge into a blot.
const MOST_NODES: usize = 4096;
/// The share of the area that links may cover, and still be told apart.
const MOST_INK: f64 = 0.25;

/// In spacings, from a node's centre.
const STUB_LENGTH: f64 = 0.6;
/// The distances between nodes at which their labels fit, and at which few nodes stop spreading out.
const LEGIBLE_SPACING: f64 = 42.0;
const WIDEST_SPACING: f64 = 80.0;
const SMALLEST_TEXT: f64 = 7.0;
/// A map grows beyond the first of these heights only to stay legible.
const HEIGHTS: (f64, f64) = (780.0, 1800.0);

impl NodeMap {
    /// Or else why it cannot be drawn.
    pub(super) fn lay_out<'a>(&self, links: &'a [PlotLink], mut nodes: Drawing) -> Result<NetworkLayout<'a>, String> {
        if self.nodes.len() > MOST_NODES {
            return Err(format!("{} nodes are too many to draw", self.nodes.len()));
        }
        if self.nodes.is_empty() || self.nodes.iter().any(|node| !Scale::Linear.can_show(node.x.hypot(node.y))) {
            return Err("No layout to show".into());
        }
        nodes.grow(if self.headings.is_empty() { 0.0 } else { 12.0 });
        let scaled = Scaled::new(&self.nodes, links.iter().any(|link| link.stub.is_some()), &mut nodes);
        let routes = Vec::from_iter(links.iter().filter_map(|link| Some((link, scaled.route(link)?))));
        self.add_nodes(&mut nodes, &scaled);
        self.add_labels(&mut nodes, &scaled);
        self.add_headings(&mut nodes, &scaled);
        routes.iter().for_each(|(link, route)| scaled.add_stub_label(&mut nodes, link, route));
        let length: f64 = routes.iter().map(|(_, route)| distance(route[0], route[route.len() - 1])).sum();
        Ok(NetworkLayout {
            nodes,
            routes,
            thickest_link: (0.4 * scaled.radius).max(3.0).min(MOST_INK * scaled.area / length).max(0.5),
            cut_length: (0.3 * scaled.spacing).clamp(6.0, 26.0),
            has_ports: self.nodes.iter().any(|node| node.has_port),
            has_plain_switches: self.nodes.iter().any(|node| node.switch),
        })
    }

    fn add_headings(&self, drawing: &mut Drawing, scaled: &Scaled) {
        for (&(x, y), heading) in self.headings.iter().filter_map(|(at, text)| Some((scaled.places.get(*at)?, text))) {
            let at = (x - scaled.radius, y - 0.75 * STUB_LENGTH * scaled.spacing - 7.0);
            drawing.text(at, heading, Font { size: (0.3 * scaled.spacing).min(12.0), ..Font::LABEL }, HPos::Left);
        }
    }

    fn add_nodes(&self, drawing: &mut Drawing, scaled: &Scaled) {
        let radius = scaled.radius;
        for (node, &(x, y)) in self.nodes.iter().zip(&scaled.places) {
            if node.switch {
                let reach = radius.max(4.0);
                drawing.rectangle((x - reach, y - reach), (x + reach, y + reach), MUTED);
            } else {
                drawing.circle((x, y), radius, MUTED);
                drawing.circle((x, y), radius - (radius / 3.0).min(1.25), if node.has_port { PORT } else { PAPER });
            }
        }
    }

    /// A label goes inside its node if it fits, or else under it if that place is free.
    fn add_labels(&self, drawing: &mut Drawing, scaled: &Scaled) {
        let radius = scaled.radius;
        let mut taken: Vec<(Point, Point)> = scaled.places.iter().map(|&place| (place, (radius, radius))).collect();
        for (node, &(x, y)) in self.nodes.iter().zip(&scaled.places) {
            let Some(label) = &node.label else { continue };
            let shrunk = (1.9 * radius / scaled.font().width(label)).min(1.0);
            let inner = Font { size: shrunk * scaled.font().size, ..scaled.font() };
            if inner.size >= SMALLEST_TEXT {
                let colour = if node.switch { PAPER } else { INK };
                drawing.text((x, y), label, Font { colour, ..inner }, HPos::Center);
                continue;
            }
            let (y, half_width, half_height) = (y + radius.max(4.0) + 9.0, Font::TICK.width(label) / 2.0 + 2.0, 7.0);
            let clear_of = |&(centre, reach): &(Point, Point)| {
                (centre.0 - x).abs() >= reach.0 + half_width || (centre.1 - y).abs() >= reach.1 + half_height
            };
            if radius >= 7.0 && half_width <= x.min(drawing.width - x) && taken.iter().all(clear_of) {
                drawing.rectangle((x - half_width, y - half_height), (x + half_width, y + half_height), PAPER);
                drawing.text((x, y), label, Font { colour: INK, ..Font::TICK }, HPos::Center);
                taken.push(((x, y), (half_width, half_height)));
            }
        }
    }
}

/// Where the nodes are in the drawing.
struct Scaled {
    places: Vec<Point>,
    /// Between the closest two nodes.
    spacing: f64,
    radius: f64,
    area: f64,
}

impl Scaled {
    fn new(nodes: &[PlotNode], has_stubs: bool, drawing: &mut Drawing) -> Self {
        let extent = |of: fn(&PlotNode) -> f64| {
            let least = nodes.iter().map(of).fold(f64::INFINITY, f64::min);
            (least, nodes.iter().map(|node| of(node) - least).fold(0.0, f64::max))
        };
        let ((x0, across), (y0, down)) = (extent(|node| node.x), extent(|node| node.y));
        // Proportions are kept, except that thin rows with whole lines between them are stretched.
        let thinnest = if has_stubs { 0.0 } else { 0.35 };
        let shown = |span: f64| if span > 0.0 { (span / across.max(down)).max(thinnest) } else { 0.0 };
        let (width, height) = (shown(across), shown(down));
        let part = |offset: f64, span: f64| if span > 0.0 { offset / span } else { 0.0 };
        let unit = |node: &PlotNode| (part(node.x - x0, across) * width, part(node.y - y0, down) * height);
        let places: Vec<Point> = nodes.iter().map(unit).collect();

        let pairs = places.iter().enumerate().flat_map(|(at, a)| places[..at].iter().map(|b| distance(*a, *b)));
        let closest = pairs.filter(|&apart| apart > 0.0).fold(1.0, f64::min);
        // Half a spacing on every side holds the arcs. Stubs and their labels need more, on the right and below.
        let spare = if has_stubs { 0.7 * closest } else { 0.0 };
        let (outer_width, outer_height) = (width + closest + spare, height + closest + spare);
        let in_height = (LEGIBLE_SPACING / closest).max(HEIGHTS.0 / outer_height).min(HEIGHTS.1 / outer_height);
        let scale = ((drawing.width - 2.0 * MARGIN) / outer_width).min(in_height).min(WIDEST_SPACING / closest);
        let spacing = closest * scale;
        let left = (drawing.width - (width + spare) * scale) / 2.0;
        let top = drawing.grow(outer_height * scale + 24.0) + spacing / 2.0 + 8.0;
        let places = places.iter().map(|(x, y)| (left + x * scale, top + y * scale)).collect();
        let area = outer_width * outer_height * scale * scale;
        Self { places, spacing, radius: (0.26 * spacing).clamp(1.5, 17.0), area }
    }

    /// Of the labels in nodes.
    fn font(&self) -> Font {
        Font { size: (0.85 * self.radius).min(12.0), ..Font::LABEL }
    }

    fn add_stub_label(&self, drawing: &mut Drawing, link: &PlotLink, route: &[Point]) {
        let Some(Stub { turns, label: Some(label) }) = &link.stub else { return };
        let (font, (sin, cos), (x, y)) = (self.font(), (TAU * turns).sin_cos(), route[route.len() - 1]);
        if font.size >= SMALLEST_TEXT {
            let at = (x + cos * (font.width(label) / 2.0 + 2.0), y + sin * 0.8 * font.size);
            drawing.text(at, label, font, HPos::Center);
        }
    }

    fn route(&self, link: &PlotLink) -> Option<Vec<Point>> {
        let from = *self.places.get(link.ends[0])?;
        let Some(stub) = &link.stub else { return Some(self.line(from, *self.places.get(link.ends[1])?)) };
        let (sin, cos) = (TAU * stub.turns).sin_cos();
        Some([self.radius, STUB_LENGTH * self.spacing].map(|far| (from.0 + far * cos, from.1 + far * sin)).into())
    }

    fn line(&self, a: Point, b: Point) -> Vec<Point> {
        // Both directions of a link bend the same way: upwards, or to the left.
        let (from, to) = if (a.0, -a.1) < (b.0, -b.1) { (a, b) } else { (b, a) };
        let length = distance(from, to);
        let (cos, sin) = ((to.0 - from.0) / length, (to.1 - from.1) / length);
        let in_the_way = |place: &Point| {
            let (x, y) = (place.0 - from.0, place.1 - from.1);
            let (along, aside) = (x * cos + y * sin, x * sin - y * cos);
            aside.abs() < self.radius / 4.0 && (self.radius..length - self.radius).contains(&along)
        };
        if !self.places.iter().any(in_the_way) {
            return vec![from, to];
        }
        // Longer arcs stand further off, and all stay flat enough to pass between two rows.
        let bulge = self.spacing * (0.55 - 0.35 * self.spacing / length);
        let point = |step: u8| {
            let angle = PI * f64::from(step) / 32.0;
            let (along, aside) = (length * (1.0 - angle.cos()) / 2.0, bulge * angle.sin().abs().sqrt());
            (from.0 + along * cos + aside * sin, from.1 + along * sin - aside * cos)
        };
        (0..=32).map(point).collect()
    }
}
