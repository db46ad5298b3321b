//! One machine, timed on the mix.

use collsim_base::{Error, Result};
use collsim_machine::{Setting, System};
use collsim_sim::Options;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::axis::{column, label};
use crate::goal::Amounts;
use crate::outcome::{ERROR, Fields, Packer, StudyRow};
use crate::point::Point;
use crate::study::{Brief, MixPart};

/// Times and energy are the weighted sums over the mix. A design that was not timed has none.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Evaluation {
    pub system: String,
    /// What sets it apart from the others.
    pub design: String,
    /// These two make it from the system, as the options of those names do.
    pub set: Fields,
    pub nodes: Option<u64>,
    pub time_us: Option<f64>,
    pub time_low_us: Option<f64>,
    pub time_high_us: Option<f64>,
    pub time_p5_us: Option<f64>,
    pub time_p95_us: Option<f64>,
    #[serde(flatten)]
    pub amounts: Amounts,
    pub energy_j: Option<f64>,
    pub parts: Vec<PartTime>,
    /// Why it cannot be built, or cannot do the work.
    pub error: Option<String>,
    /// The number of its choices, and its place in each range.
    pub point: usize,
    pub position: Vec<f64>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PartTime {
    pub work: String,
    pub weight: f64,
    /// The algorithm or layout that is best on this design.
    pub best: String,
    pub time_us: f64,
    pub energy_j: Option<f64>,
    pub fidelity: String,
    pub extrapolated: bool,
}

impl Evaluation {
    /// With all that needs no run.
    pub(super) fn untimed(point: &Point, brief: &Brief, position: &[f64], built: &Result<System>) -> Self {
        let ranges = brief.settings(position);
        let text = |Setting { key, value }: &Setting| (key.clone(), value.as_ref().map_or("".into(), label));
        let design = Vec::from_iter(point.distinctions().chain(ranges.iter().map(Setting::to_string))).join(", ");
        let system = point.label(column::SYSTEM).and_then(|it| it.as_str()).unwrap_or_default().to_owned();
        Self {
            design: if design.is_empty() { system.clone() } else { design },
            system,
            set: point.settings().iter().chain(&ranges).map(text).collect(),
            nodes: point.label(column::NODES).and_then(|it| it.as_u64()),
            amounts: built.as_ref().map(|system| Amounts::of(system.fabric())).unwrap_or_default(),
            error: built.as_ref().err().map(|error| error.message().into()),
            point: point.index,
            position: position.into(),
            ..Self::default()
        }
    }

    pub(super) fn timed(self, brief: &Brief, system: &System, options: &Options) -> Self {
        let parts = Vec::from_iter(brief.parts.iter().filter(|part| part.weight > 0.0));
        let rows: Vec<_> = parts.par_iter().map(|part| best_row(part, system, options)).collect();
        let rows = match rows.into_iter().collect::<Result<Vec<_>>>() {
            Ok(rows) => rows,
            Err(error) => return Self { error: Some(error.message().into()), ..self },
        };
        let time = |row: &StudyRow| row.time().map_or(0.0, |time| time.0);
        // A part without such a column counts with what it has `otherwise`, unless none has one.
        let sum = |columns: &[&str], otherwise: &dyn Fn(&StudyRow) -> f64| {
            let own = |row: &StudyRow| columns.iter().find_map(|column| row.number(column));
            let weighted =
                parts.iter().zip(&rows).map(|(part, row)| part.weight * own(row).unwrap_or_else(|| otherwise(row)));
            rows.iter().any(|row| own(row).is_some()).then(|| weighted.sum())
        };
        let part = |(part, row): (&&MixPart, &StudyRow)| PartTime {
            work: part.name.clone(),
            weight: part.weight,
            best: row.name(&["algorithm", column::PROTOCOL, column::PARALLEL]),
            time_us: time(row),
            energy_j: row.number("energy_j"),
            fidelity: row.text("fidelity").unwrap_or_default().into(),
            extrapolated: row.is_extrapolated(),
        };
        // Without a calibration, a call's interval holds only the error of an estimate, which would pass for certainty.
        let known = if system.spec().calibration.is_some() { 2 } else { 1 };
        Self {
            time_us: sum(&["time_us", "step_us"], &time),
            time_low_us: sum(&["step_low_us", "time_low_us"][..known], &time),
            time_high_us: sum(&["step_high_us", "time_high_us"][..known], &time),
            time_p5_us: sum(&["time_p5_us"], &time),
            time_p95_us: sum(&["time_p95_us"], &time),
            energy_j: sum(&["energy_j"], &|_| 0.0),
            parts: parts.iter().zip(&rows).map(part).collect(),
            ..self
        }
    }

    /// Infinite if it has none.
    pub(super) fn time(&self) -> f64 {
        self.time_us.unwrap_or(f64::INFINITY)
    }
}

fn best_row(MixPart { name, study, .. }: &MixPart, system: &System, options: &Options) -> Result<StudyRow> {
    let (system, options) = (Ok(system.clone()), Options { fidelity: study.keys.fidelity, ..*options });
    let rows: Vec<Fields> =
        (0..study.points()).into_par_iter().flat_map(|it| study.point(it).rows(&system, &options)).collect();
    let mut packer = Packer::default();
    let (timed, others): (Vec<_>, Vec<_>) =
        rows.into_iter().map(|row| packer.pack(0, row)).partition(|row| row.time().is_some());
    let time = |row: &StudyRow| row.time().map_or(0.0, |time| time.0);
    timed.into_iter().min_by(|a, b| time(a).total_cmp(&time(b))).ok_or_else(|| {
        let is_too_large = others.iter().any(StudyRow::is_too_large);
        let reason = others.iter().find_map(|row| row.text(ERROR)).filter(|_| !is_too_large);
        Error::new(reason.unwrap_or("no layout fits in memory")).about(name)
    })
}
