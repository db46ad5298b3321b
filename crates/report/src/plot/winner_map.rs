//! A grid of who wins: sizes across, cases down.

use std::collections::BTreeSet;

use collsim_base::Bytes;
use indexmap::{IndexMap, IndexSet};
use plotters::style::text_anchor::HPos;

use super::Plot;
use super::axis::Tick;
use super::drawing::{Drawing, MARGIN, Point};
use super::font::Font;
use super::legend::Key;
use super::palette::{colour, ink_on};

/// Cases go in order of appearance. A case and size without a win stays blank.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WinnerMap {
    pub title: String,
    /// These take the first colours, as a chart's groups would in the same order. May be empty.
    pub contenders: Vec<String>,
    pub wins: Vec<Win>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Win {
    pub case: String,
    pub size: Bytes,
    pub winner: String,
    /// The lead over the runner-up. Shown if all cells have room for theirs.
    pub margin_pct: Option<f64>,
}

const MARGIN_FONT: Font = Font { size: 9.5, ..Font::TICK };

impl Win {
    fn margin(&self) -> Option<String> {
        self.margin_pct.filter(|margin| margin.is_finite()).map(|margin| match margin {
            ..999.5 => format!("{margin:.0}"),
            _ => ">1k".into(),
        })
    }
}

impl Plot for WinnerMap {
    fn draw(&self, width: f64) -> Drawing {
        let mut drawing = Drawing::titled(&self.title, width);
        if self.wins.is_empty() {
            return drawing.excuse("No data to show");
        }
        let sizes = Vec::from_iter(self.wins.iter().map(|win| win.size).collect::<BTreeSet<_>>());
        let winners = self.wins.iter().map(|win| &win.winner);
        let contenders: IndexSet<&str> = self.contenders.iter().chain(winners).map(String::as_str).collect();
        let mut cases: IndexMap<&str, Vec<&Win>> = IndexMap::new();
        for win in &self.wins {
            cases.entry(&win.case).or_default().push(win);
        }

        let label_width = Font::TICK.widest(cases.keys());
        let labels_beside = label_width <= 0.3 * width;
        let left = if labels_beside { MARGIN + label_width + 6.0 } else { MARGIN };
        let cell_width = ((width - MARGIN - left) / sizes.len() as f64).min(90.0);
        let margins: Vec<String> = self.wins.iter().filter_map(Win::margin).collect();
        let show_margins = !margins.is_empty() && MARGIN_FONT.widest(&margins) + 1.0 <= cell_width;
        let cell_height = if show_margins { 30.0 } else { 20.0 };

        drawing.grow(6.0);
        for (case, wins) in cases {
            if labels_beside {
                drawing.text((left - 6.0, drawing.height + cell_height / 2.0), case, Font::TICK, HPos::Right);
            } else {
                drawing.paragraph(case, Font::TICK);
            }
            let top = drawing.grow(cell_height + 1.0);
            for win in wins {
                let x = left + sizes.partition_point(|&size| size < win.size) as f64 * cell_width;
                let winner = contenders.get_index_of(win.winner.as_str()).unwrap_or_default();
                let margin = win.margin().filter(|_| show_margins);
                add_cell(&mut drawing, (x, top), (cell_width, cell_height), winner, margin);
            }
        }
        let right = left + cell_width * sizes.len() as f64;
        drawing.axis_across(&size_ticks(&sizes, cell_width), "Size", (left, right), drawing.height);

        let mut keys = Key::swatches(contenders);
        keys.retain(|key| self.wins.iter().any(|win| win.winner == key.label));
        drawing.legend(&keys);
        if show_margins {
            drawing.paragraph("Numbers give the lead over the runner-up (%).", Font::TICK);
        }
        drawing
    }
}

fn add_cell(drawing: &mut Drawing, (x, y): Point, (width, height): Point, winner: usize, margin: Option<String>) {
    let (middle, ink) = (x + width / 2.0, ink_on(colour(winner)));
    let seam = (width / 20.0).min(0.5);
    drawing.rectangle((x + seam, y), (x + width - seam, y + height), colour(winner));
    let marker_y = y + if margin.is_some() { 9.0 } else { height / 2.0 };
    drawing.marker((middle, marker_y), (width / 4.0).min(3.0), winner, ink);
    if let Some(margin) = margin {
        drawing.text((middle, y + 22.0), &margin, Font { colour: ink, ..MARGIN_FONT }, HPos::Center);
    }
}

fn size_ticks(sizes: &[Bytes], cell_width: f64) -> Vec<Tick> {
    let room = Font::TICK.widest(sizes.iter().map(Bytes::to_string)) + 14.0;
    let tick = |(column, size): (usize, &Bytes)| Tick {
        fraction: (column as f64 + 0.5) / sizes.len() as f64,
        label: size.to_string(),
    };
    sizes.iter().enumerate().step_by((room / cell_width).ceil().max(1.0) as usize).map(tick).collect()
}
