//! A network with the load on its links.

mod links;
mod map;
mod tree;

use links::NetworkLayout;
pub use links::{PlotLink, Stub};
pub use map::{NodeMap, PlotNode};
pub use tree::{PartKind, TreePart, TreeRow, TreeRows};

use super::Plot;
use super::axis::{Axis, Ruler};
use super::drawing::{Drawing, MARGIN};
use super::font::Font;
use super::legend::Key;
use super::palette::{ALARM, CUT, MUTED, PORT, heat};

#[derive(Clone, Debug, PartialEq)]
pub struct NetworkPlot {
    pub title: String,
    /// The colour bar. Without one, links have the colours of their rails.
    pub load: Option<Axis>,
    pub nodes: Arrangement,
    pub links: Vec<PlotLink>,
    /// How to read it.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Arrangement {
    Map(NodeMap),
    Tree(TreeRows),
}

impl Plot for NetworkPlot {
    fn draw(&self, width: f64) -> Drawing {
        let mut drawing = Drawing::titled(&self.title, width);
        let layout = match &self.nodes {
            Arrangement::Map(map) => map.lay_out(&self.links, drawing.layer()),
            Arrangement::Tree(tree) => Ok(tree.lay_out(&self.links, drawing.layer())),
        };
        let mut layout = match layout {
            Ok(layout) => layout,
            Err(reason) => return drawing.excuse(&reason),
        };
        let loads = || self.links.iter().filter(|link| !link.dead).map(|link| link.load);
        let ruler = self.load.as_ref().map(|axis| Ruler::fit(axis, loads()));
        layout.add_links(&mut drawing, ruler.as_ref());
        let keys = self.keys(&layout);
        drawing.inset((0.0, 0.0), layout.nodes);
        ruler.iter().for_each(|ruler| add_colour_bar(&mut drawing, ruler));
        drawing.legend(&keys);
        drawing.paragraph(&self.notes.join(" "), Font::TICK);
        drawing.grow(MARGIN);
        drawing
    }
}

impl NetworkPlot {
    fn keys(&self, layout: &NetworkLayout) -> Vec<Key<'static>> {
        let (square, circle) = (1, 0);
        let dead = Key { label: "dead link", colour: ALARM, dashes: true, ..Key::default() };
        let faulty = Key { label: "link whose rate a fault changes", colour: ALARM, line: true, ..Key::default() };
        let cut = Key { label: "the cut that sets the bound", colour: CUT, line: true, ..Key::default() };
        let keys = [
            layout.has_plain_switches.then(|| Key::marker("switch", square, MUTED)),
            layout.has_ports.then(|| Key::marker("port to the next level", circle, PORT)),
            self.links.iter().any(|link| link.dead).then_some(dead),
            self.links.iter().any(|link| link.is_faulty && !link.dead).then_some(faulty),
            self.links.iter().any(|link| link.is_cut).then_some(cut),
        ];
        keys.into_iter().flatten().collect()
    }
}

fn add_colour_bar(drawing: &mut Drawing, ruler: &Ruler) {
    let length = (drawing.width - 8.0 * MARGIN).min(400.0);
    let (left, top) = ((drawing.width - length) / 2.0, drawing.grow(10.0));
    for step in (0..64).map(|step| f64::from(step) / 64.0) {
        // Each step runs to the end and is painted over, which leaves no seams.
        drawing.rectangle((left + step * length, top), (left + length, top + 10.0), heat(step));
    }
    drawing.axis_across(&ruler.ticks_across(length), &ruler.axis.caption, (left, left + length), top + 10.0);
}
