//! A topology with the load on its links.

use std::f64::consts::PI;

use plotters::style::text_anchor::HPos;

use super::axis::{Axis, Ruler, Scale};
use super::drawing::{Drawing, MARGIN, Pen, Point};
use super::font::Font;
use super::legend::Key;
use super::palette::{ALARM, CUT, INK, MUTED, PAPER, PORT, heat};
use super::{Hotspot, Plot};

/// A link that would run through another node, as the wrap-around links of a torus do, is drawn as an arc.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkPlot {
    pub title: String,
    /// The colour bar.
    pub load: Axis,
    pub nodes: Vec<PlotNode>,
    pub links: Vec<PlotLink>,
}

/// Positions are in any unit, with `y` growing downwards.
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

/// Of several links between the same nodes, the busiest shows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlotLink {
    /// Indices into the nodes.
    pub ends: [usize; 2],
    pub load: f64,
    pub dead: bool,
    /// Whether it crosses the cut that sets the lower bound.
    pub is_cut: bool,
    /// What people call it, and what a program does.
    pub name: String,
    pub key: String,
}

/// Beyond this, nodes would merge into a blot.
const MOST_NODES: usize = 4096;
/// The share of the area that links may cover, and still be told apart.
const MOST_INK: f64 = 0.25;

impl Plot for NetworkPlot {
    fn draw(&self, width: f64) -> Drawing {
        let mut drawing = Drawing::titled(&self.title, width);
        if self.nodes.len() > MOST_NODES {
            return drawing.excuse(&format!("{} nodes are too many to draw", self.nodes.len()));
        }
        if self.nodes.is_empty() || self.nodes.iter().any(|node| !Scale::Linear.can_show(node.x.hypot(node.y))) {
            return drawing.excuse("No layout to show");
        }
        let layout = Layout::new(&self.nodes, &mut drawing);
        let ruler = Ruler::fit(self.load.scale, self.links.iter().filter(|link| !link.dead).map(|link| link.load));
        self.add_links(&mut drawing, &layout, &ruler);
        self.add_nodes(&mut drawing, &layout);
        self.add_labels(&mut drawing, &layout);
        self.add_legend(&mut drawing, &ruler);
        drawing
    }
}

impl NetworkPlot {
    fn add_links(&self, drawing: &mut Drawing, layout: &Layout, ruler: &Ruler) {
        let share = |link: &PlotLink| if self.load.scale.can_show(link.load) { ruler.fraction(link.load) } else { 0.0 };
        let mut links = self.links.clone();
        links.sort_by(|a, b| a.dead.cmp(&b.dead).then(share(a).total_cmp(&share(b))));
        let ends = |link: &PlotLink| Some((*layout.places.get(link.ends[0])?, *layout.places.get(link.ends[1])?));
        let length: f64 = links.iter().filter_map(ends).map(|(from, to)| distance(from, to)).sum();
        let thickest = (0.4 * layout.radius).max(3.0).min(MOST_INK * layout.area / length).max(0.5);
        let mut cuts = Vec::new();
        for link in links {
            let Some((from, to)) = ends(&link) else { continue };
            let route = layout.route(from, to);
            let (name, key, load) = (link.name.clone(), link.key.clone(), link.load);
            drawing.hotspots.push(Hotspot { name, key, load, points: route.clone() });
            cuts.extend(link.is_cut.then(|| stroke_across(&route, (0.5 * layout.spacing).clamp(6.0, 26.0))));
            if link.dead {
                drawing.line(route.clone(), Pen::solid(PAPER, thickest));
                drawing.line(route, Pen::dashed(ALARM, 2.0));
            } else {
                drawing.line(route, Pen::solid(heat(share(&link)), thickest * (0.3 + 0.7 * share(&link))));
            }
        }
        cuts.into_iter().for_each(|stroke| drawing.line(stroke, Pen::solid(CUT, 3.0)));
    }

    fn add_nodes(&self, drawing: &mut Drawing, layout: &Layout) {
        let radius = layout.radius;
        for (node, &(x, y)) in self.nodes.iter().zip(&layout.places) {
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
    fn add_labels(&self, drawing: &mut Drawing, layout: &Layout) {
        let radius = layout.radius;
        let inner = Font { size: (0.85 * radius).min(12.0), ..Font::LABEL };
        let mut taken: Vec<(Point, Point)> = layout.places.iter().map(|&place| (place, (radius, radius))).collect();
        for (node, &(x, y)) in self.nodes.iter().zip(&layout.places) {
            let Some(label) = &node.label else { continue };
            if inner.size >= 7.5 && inner.width(label) <= 1.85 * radius {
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

    fn add_legend(&self, drawing: &mut Drawing, ruler: &Ruler) {
        let length = (drawing.width - 8.0 * MARGIN).min(400.0);
        let (left, top) = ((drawing.width - length) / 2.0, drawing.grow(10.0));
        for step in (0..64).map(|step| f64::from(step) / 64.0) {
            // Each step runs to the end and is painted over, which leaves no seams.
            drawing.rectangle((left + step * length, top), (left + length, top + 10.0), heat(step));
        }
        drawing.axis_across(&ruler.ticks_across(length), &self.load.caption(), (left, left + length), top + 10.0);

        let square = Some(1);
        let switch = Key { label: "switch", colour: MUTED, marker: square, ..Key::default() };
        let dead = Key { label: "dead link", colour: ALARM, dashes: true, ..Key::default() };
        let switch = self.nodes.iter().any(|node| node.switch).then_some(switch);
        let dead = self.links.iter().any(|link| link.dead).then_some(dead);
        let port = Key { label: "port to the next level", colour: PORT, marker: Some(0), ..Key::default() };
        let cut = Key { label: "the cut that sets the bound", colour: CUT, line: true, ..Key::default() };
        let port = self.nodes.iter().any(|node| node.has_port).then_some(port);
        let cut = self.links.iter().any(|link| link.is_cut).then_some(cut);
        drawing.legend(&Vec::from_iter([switch, port, dead, cut].into_iter().flatten()));
    }
}

/// Where the nodes are in the drawing.
struct Layout {
    places: Vec<Point>,
    /// Between the closest two nodes.
    spacing: f64,
    radius: f64,
    area: f64,
}

impl Layout {
    /// The distance at which few nodes stop spreading out.
    const WIDEST_SPACING: f64 = 110.0;

    fn new(nodes: &[PlotNode], drawing: &mut Drawing) -> Self {
        let extent = |of: fn(&PlotNode) -> f64| {
            let least = nodes.iter().map(of).fold(f64::INFINITY, f64::min);
            (least, nodes.iter().map(|node| of(node) - least).fold(0.0, f64::max))
        };
        let ((x0, across), (y0, down)) = (extent(|node| node.x), extent(|node| node.y));
        // Proportions are kept, except that a thin layout, such as the tiers of a fat tree, is stretched.
        let shown = |span: f64| if span > 0.0 { (span / across.max(down)).max(0.35) } else { 0.0 };
        let (width, height) = (shown(across), shown(down));
        let part = |offset: f64, span: f64| if span > 0.0 { offset / span } else { 0.0 };
        let unit = |node: &PlotNode| (part(node.x - x0, across) * width, part(node.y - y0, down) * height);
        let places: Vec<Point> = nodes.iter().map(unit).collect();

        let pairs = places.iter().enumerate().flat_map(|(at, a)| places[..at].iter().map(|b| distance(*a, *b)));
        let closest = pairs.filter(|&apart| apart > 0.0).fold(1.0, f64::min);
        // Half a spacing on every side holds the arcs.
        let scale = ((drawing.width - 2.0 * MARGIN) / (width + closest))
            .min(780.0 / (height + closest))
            .min(Self::WIDEST_SPACING / closest);
        let spacing = closest * scale;
        let left = (drawing.width - width * scale) / 2.0;
        let top = drawing.grow(height * scale + spacing + 24.0) + spacing / 2.0 + 8.0;
        let places = places.iter().map(|(x, y)| (left + x * scale, top + y * scale)).collect();
        let area = (width * scale + spacing) * (height * scale + spacing);
        Self { places, spacing, radius: (0.24 * spacing).clamp(1.5, 17.0), area }
    }

    fn route(&self, a: Point, b: Point) -> Vec<Point> {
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

fn distance(a: Point, b: Point) -> f64 {
    (a.0 - b.0).hypot(a.1 - b.1)
}

/// Of some `length`, at the middle of a `route`.
fn stroke_across(route: &[Point], length: f64) -> [Point; 2] {
    let (a, b) = (route[route.len() / 2 - 1], route[route.len().div_ceil(2)]);
    let (middle, scale) = ((f64::midpoint(a.0, b.0), f64::midpoint(a.1, b.1)), length / 2.0 / distance(a, b).max(1e-9));
    [-scale, scale].map(|by| (middle.0 + by * (b.1 - a.1), middle.1 - by * (b.0 - a.0)))
}
