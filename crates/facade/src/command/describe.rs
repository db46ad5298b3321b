use std::path::PathBuf;

use collsim_base::{Rank, Result, counted, in_series, printable, rounded};
use collsim_report::{Content, Figure, NetworkPlot, Plot};
use serde::Serialize;

use super::report::{Report, aligned, csv};
use super::words;
use crate::options::{Overwrite, Pictures, SystemOptions, options};
use crate::task::Task;

options! {
    /// Count a system's links and switches, and give its diameter, bisection, cost and power
    pub struct Describe {
        #[command(flatten)]
        pub system: SystemOptions,
        /// Draw each level, as .svg or .png
        #[arg(long, value_name = "FILE")]
        pub plot: Option<PathBuf>,
        #[command(flatten)]
        pub overwrite: Overwrite,
    }
}

/// What a system is built of.
#[derive(Clone, Debug, Serialize)]
pub struct Description {
    system: String,
    ranks: Rank,
    cost: f64,
    power_w: f64,
    wire_gb_s: f64,
    levels: Vec<LevelRow>,
    #[serde(skip)]
    in_words: String,
    #[serde(skip)]
    drawings: Vec<NetworkPlot>,
}

#[derive(Clone, Debug, Serialize)]
struct LevelRow {
    name: String,
    topology: String,
    members: u32,
    ports: u32,
    links: u64,
    switches: u64,
    diameter: Option<u32>,
    bisection_gb_s: f64,
    cost: f64,
    power_w: f64,
    wire_gb_s: f64,
}

impl Describe {
    pub(super) fn run(&self, task: &Task) -> Result<Description> {
        let system = self.system.load_untimed(None, task)?;
        let pictures = Pictures { plot: self.plot.clone(), trace: None };
        pictures.claim(task)?;
        let (fabric, mut levels) = (system.fabric(), Vec::new());
        for (level, tier) in fabric.tiers().iter().enumerate() {
            let (census, name) = (fabric.census(level), tier.level.name.clone());
            let is_unpriced = fabric.cost().is_some() && !tier.is_priced() && census.links > 0;
            task.notes(
                is_unpriced
                    .then(|| format!("`{name}` has no port_cost, link_cost or bandwidth_cost, so it counts as free")),
            );
            if !tier.has_closed_form() && tier.members > 1 {
                let caveat = "is the narrowest of the cuts that were tried; a narrower one may exist";
                task.note(format!("the bisection of `{name}` {caveat}"));
            }
            levels.push(LevelRow {
                name,
                topology: tier.kind(),
                members: tier.members,
                ports: tier.planes(),
                links: census.links,
                switches: census.switches,
                diameter: tier.diameter(),
                bisection_gb_s: tier.bisection() / 1e9,
                cost: census.cost,
                power_w: census.watts,
                wire_gb_s: census.wire / 1e9,
            });
            task.options().proceed()?;
        }
        task.notes(fabric.has_faults().then_some("the figures are those of the design, without its faults"));
        let drawings = collsim_report::topology(fabric);
        pictures.draw(&Vec::from_iter(drawings.iter().map(|it| Box::new(it.clone()) as Box<dyn Plot>)), task)?;
        let (ranks, cost) = (fabric.ranks(), fabric.cost().unwrap_or(0.0));
        let (power_w, wire_gb_s) = (fabric.watts().unwrap_or(0.0), fabric.wire_gb_s());
        let in_words = words::levels(&system);
        Ok(Description { system: system.name().into(), ranks, cost, power_w, wire_gb_s, levels, in_words, drawings })
    }
}

impl Report for Description {
    fn answer(&self) -> Option<String> {
        let sum = |count: fn(&LevelRow) -> u64| self.levels.iter().map(count).fold(0, u64::saturating_add);
        let parts = [(self.ranks.into(), "rank"), (sum(|it| it.links), "link"), (sum(|it| it.switches), "switch")];
        let parts = in_series(parts.map(|(count, noun)| counted(count, noun)));
        let cost = match self.cost {
            0.0 => "no level has a price".into(),
            cost => format!("they cost {}, or {} a rank", rounded(cost), rounded(cost / f64::from(self.ranks))),
        };
        let power = if self.power_w > 0.0 { format!("; they draw {} W", rounded(self.power_w)) } else { String::new() };
        Some(format!("{} has {parts}; {cost}{power}.", self.system))
    }

    fn text(&self) -> Result<Content<'_>> {
        let unknown = [("cost", self.cost), ("power_w", self.power_w)].into_iter().filter(|it| it.1 == 0.0);
        let table = aligned(&self.levels, &Vec::from_iter(unknown.map(|it| it.0)))?;
        Ok(format!("{table}\n{}\n", printable(&self.in_words)).into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        csv(&self.levels)
    }

    fn figures(&self, width: f64) -> Result<Vec<Figure>> {
        self.drawings.iter().map(|it| it.figure(width)).collect()
    }
}
